package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
)

func (s *Situation) underWay() Decision {
	d := Decision{Reason: InProgress, Message: "it is being read", Moving: true}
	if p := s.Record.Pending; p != nil {
		d.Message, d.Since = string(p.Action)+" is under way", instant(p.At)
	}
	if busy := s.Record.Busy; busy != nil {
		d.Message += "; Ironic's last answer was: " + busy.Message
	}
	return d
}

// decideMoving is for a node that Ironic is at work on, or may be about to be.
func (s *Situation) decideMoving() (Decision, bool) {
	r, now := &s.Record, stateOf(s.Node)
	if p := r.Pending; p != nil && s.mayYetArrive(p) {
		d := s.underWay()
		d.Wake = p.Expires.Add(stepGrace)
		return d, true
	}
	if s.Node == nil || now.pace == paused {
		return Decision{}, false
	}
	stillFailing := now.pace == failed && s.Node.Reservation != ""
	if AtRest(s.Node) && r.Pending == nil && !stillFailing {
		return Decision{}, false
	}
	look, sure := s.watchPower()
	since, deadline := s.deadline()
	doing := "in " + s.Node.ProvisionState
	if !now.inTransition() {
		doing = "in a " + cmp.Or(s.Node.TargetPowerState, "locked") + " operation"
	}
	if s.Now.Before(deadline) || !sure {
		wake := Earliest(look, deadline)
		if !wake.After(s.Now) {
			wake = look
		}
		return Decision{Reason: InProgress, Message: "the node is " + doing, Since: since, Wake: wake, Moving: true, Keen: s.awaitsErasure()}, true
	}
	d := s.decideOverdue(doing)
	d.Since = since
	return d, true
}

// awaitsErasure reports whether a cleaning has yet to show which steps it runs. Ironic forgets that at the end.
func (s *Situation) awaitsErasure() bool {
	p := s.Record.Pending
	return p != nil && p.Erases && len(p.Ran) == 0
}

const (
	// powerWatch is how often the BMC is asked while Ironic waits for a silent ramdisk.
	powerWatch = 30 * time.Second
	// longestOff outlasts any reset that Ironic makes between two steps.
	longestOff = time.Minute
)

// watchPower notices a machine that has lost its power while Ironic waits for its ramdisk, which
// Ironic itself does only at its timeout. It returns when to look again, and false while a machine
// that was off is being asked once more.
func (s *Situation) watchPower() (next time.Time, sure bool) {
	node, clock := s.Node, &s.Record.Clock
	if stateOf(node).pace != waiting || s.Machine == nil || !s.declared() || !s.ours() || node.Power() != "on" || s.escape() == nil {
		clock.OffSince = time.Time{}
		return time.Time{}, true
	}
	if heard := Earliest(node.ProvisionUpdatedAt, s.Now); s.Now.Sub(heard) < powerWatch {
		clock.OffSince = time.Time{}
		return heard.Add(powerWatch), true
	}
	slot := s.Now.Truncate(powerWatch)
	answer, known := s.answer(Question{Topic: AboutPower, Key: slot.String()})
	if answer.Power == "on" {
		clock.OffSince = time.Time{}
	} else if answer.Power == "off" && clock.OffSince.IsZero() {
		clock.OffSince = instant(s.Now)
	}
	counted := strings.HasPrefix(s.Record.Counted, "overdue")
	return slot.Add(powerWatch), known || clock.OffSince.IsZero() || counted
}

// mayYetArrive reports whether a step that has left no trace on the node could still take effect.
func (s *Situation) mayYetArrive(p *journal.Pending) bool {
	return !p.Arrived && (!p.Accepted || !lasts(p.Action) || stateOf(s.Node).inTransition()) && !s.expired(p)
}

func (s *Situation) decideOverdue(doing string) Decision {
	r, node, now := &s.Record, s.Node, stateOf(s.Node)
	d := because(Overdue, "the node is overdue %s", doing)
	if !r.Clock.OffSince.IsZero() {
		d.Message = "the BMC says that the machine is off, while Ironic waits for it " + doing
		d.Remedy = "Check the machine's power supply, and whether someone switched it off." + orAbandon
	}
	if node.Step != "" {
		d.Message += ", at step " + node.Step
	}
	if now.pace != waiting {
		d.Message += fmt.Sprintf("; the conductor %s holds its lock", cmp.Or(node.Reservation, "that began it"))
		d.Remedy = "No request is legal in this state. It ends when the BMC answers or is reset, or when that conductor is restarted."
		if node.ProvisionState == "deleting" {
			d.Remedy += " An Ironic that cleans by runbook also stops here if the node lacks that runbook's trait: add it to ironic.traits."
		}
		return d
	}
	step := s.escape()
	if step == nil {
		d.Remedy = "This work is never cut off unasked. Check the BMC's job queue, then abort it in Ironic or let Ironic's own timeout fail it."
		return d
	}
	if _, stopped := s.decideUnverified(); stopped || !s.ours() || !s.declared() || node.Maintenance {
		d.Withheld = step
		return d
	}
	if key := "overdue " + r.Clock.Since.Format(time.RFC3339); r.Counted != key {
		s.fail(step.stage, d.Message)
		r.Counted = key
	}
	gated := s.gate(step)
	d.Step = gated.Step
	d.Withheld = gated.Withheld
	d.Wake = gated.Wake
	d.Grant = gated.Grant
	switch gated.Reason.Verdict() {
	case drift.Stuck:
		d.Remedy = strings.TrimSuffix(cmp.Or(d.Remedy, Overdue.Remedy()), orAbandon) + thenRetry + orAbandon
	case drift.Blocked:
		d.Remedy = "Ending it needs a decision: " + gated.Message + ". " + gated.Reason.Remedy()
	}
	return d
}

// escape returns the verb that ends a wait, or nil where ending it could harm the hardware.
func (s *Situation) escape() *Step {
	node, now := s.Node, stateOf(s.Node)
	kind, _, _ := strings.Cut(node.Step, ".")
	ourSettings := s.Record.Pending != nil && s.Record.Pending.Stage == string(SettingsFailed)
	switch {
	case node.ProvisionState == waitCallBack:
		return s.undeployAsItIs(DeployFailed)
	case now.phase == servicing, now.phase == rescuing, slices.Contains([]string{"bios", "firmware", "management", "raid"}, kind):
		return nil
	case ourSettings:
		return verb(drift.Abort, drift.Disruptive, SettingsFailed, "stop waiting for the ramdisk")
	}
	return verb(drift.Abort, drift.Disruptive, now.stage, "stop waiting for the ramdisk")
}
