package route

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/phrase"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/internal/plan/reason"
	"github.com/metalsync/metalsync/internal/plan/track"
)

// UnderWay is the choice for a host whose step is out, or whose node is being read.
func UnderWay(r *journal.Record) Choice {
	c := Choice{Status: reason.Status{Reason: drift.ReasonInProgress, Message: "it is being read"}, Moving: true}
	if p := r.Pending; p != nil {
		c.Message, c.Since = string(p.Action)+" is under way", journal.Instant(p.At)
	}
	if r.Recovery.Open() {
		c.Message, c.Since = "the recover hook is running", r.Recovery.At
	}
	if r.Busy != nil {
		c.Message += "; Ironic's last answer was: " + r.Busy.Message
	}
	return c
}

// moving is for a node that Ironic is at work on, or may be about to be.
func moving(f *facts.Facts, notes *track.Notes) (Choice, bool) {
	p, now := f.Record.Pending, f.State()
	if p != nil && mayYetArrive(f, p) {
		c := UnderWay(&f.Record)
		c.Wake = p.LastArrival()
		return c, true
	}
	if f.Node == nil || now.Kind == provision.Paused {
		return Choice{}, false
	}
	stillFailing := now.Kind == provision.Failed && f.Node.Reservation != ""
	if provision.AtRest(f.Node) && p == nil && !stillFailing {
		return Choice{}, false
	}
	clock := f.Record.Clock
	offSince, look, sure := checkPower(f)
	clock.OffSince, notes.Clock = offSince, &clock
	since, due := deadline(f, clock)
	doing := "in " + f.Node.ProvisionState
	if !now.InTransition() {
		doing = "in a " + cmp.Or(f.Node.TargetPowerState, "locked") + " operation"
	}
	if !f.Now.Before(due) && sure {
		c := overdue(f, notes, doing)
		c.Since = since
		return c, true
	}
	wake := journal.Earliest(look, due)
	if !wake.After(f.Now) {
		wake = look
	}
	// Ironic forgets at the end of a cleaning which steps it ran, and only those show an erasure.
	awaitsErase := p != nil && p.Erases && len(p.Ran) == 0
	return Choice{Status: reason.Status{Reason: drift.ReasonInProgress, Message: "the node is " + doing, Since: since, Wake: wake}, Moving: true, AwaitsErase: awaitsErase}, true
}

// mayYetArrive reports whether a step that has left no trace on the node could still take effect.
func mayYetArrive(f *facts.Facts, p *journal.Pending) bool {
	return !p.Arrived && (!p.Accepted || !action.Of(p.Action).Request.Lasts() || f.State().InTransition()) && !p.Expired(f.Now)
}

const (
	// powerInterval is how often the BMC is asked while Ironic waits for a silent ramdisk.
	powerInterval = 30 * time.Second
	// longestOff outlasts any reset that Ironic makes between two steps.
	longestOff = time.Minute
	// longestErase bounds a full erase for as long as the ramdisk keeps calling back.
	longestErase = 72 * time.Hour
	// slowestErase, in bytes a second, extends that for large drives: two passes over one slow disk at a time.
	slowestErase = 25_000_000
)

// checkPower notices a machine that has lost its power while Ironic waits for its ramdisk, which
// Ironic itself does only at its timeout. sure is false while one that was off is being asked again.
func checkPower(f *facts.Facts) (offSince, next time.Time, sure bool) {
	if f.State().Kind != provision.Waiting || f.Machine == nil || !f.Declared() || !f.Ours() || f.Node.Power() != "on" || endWait(f) == nil {
		return time.Time{}, time.Time{}, true
	}
	if heard := journal.Earliest(f.Node.ProvisionUpdatedAt, f.Now); f.Now.Sub(heard) < powerInterval {
		return time.Time{}, heard.Add(powerInterval), true
	}
	slot := f.Now.Truncate(powerInterval)
	answer, known := f.Answer(facts.Question{Topic: facts.AboutPower, Key: slot.String()})
	if offSince = f.Record.Clock.OffSince; answer.Power == "on" {
		offSince = time.Time{}
	} else if answer.Power == "off" && offSince.IsZero() {
		offSince = journal.Instant(f.Now)
	}
	return offSince, slot.Add(powerInterval), known || offSince.IsZero() || f.Record.Counted.Overdue()
}

// deadline is when the node's present state or power change is overdue.
func deadline(f *facts.Facts, clock journal.Clock) (since, due time.Time) {
	node := f.Node
	if !f.State().InTransition() {
		since = cmp.Or(journal.Instant(node.UpdatedAt), clock.Since)
		if p := f.Record.Pending; p != nil {
			since = journal.Instant(p.At)
		}
		return since, since.Add(provision.LockDeadline)
	}
	allowed, from := cmp.Or(f.Overdue[node.ProvisionState], f.State().Deadline), clock.Since
	if clock.Progress.After(from) {
		from = clock.Progress
	}
	due = from.Add(allowed + nodespec.StressTime(node))
	if silent := node.ProvisionUpdatedAt.Add(allowed); node.Step == disks.FullErase && silent.After(due) {
		longest := max(allowed, longestErase)
		if p := f.Record.Pending; p != nil && p.Erasure != nil {
			longest = max(longest, time.Duration(p.Erasure.Bytes/slowestErase)*time.Second)
		}
		due = journal.Earliest(silent, from.Add(longest))
	}
	if !clock.OffSince.IsZero() {
		due = journal.Earliest(due, clock.OffSince.Add(longestOff))
	}
	return clock.Since, due
}

func overdue(f *facts.Facts, notes *track.Notes, doing string) Choice {
	node := f.Node
	c := because(drift.ReasonOverdue, "the node is overdue %s", doing)
	if !notes.Clock.OffSince.IsZero() {
		c.Message = "the BMC says that the machine is off, while Ironic waits for it " + doing
		c.Remedy = "Check the machine's power supply, and whether someone switched it off." + phrase.OrAbandon
	}
	if node.Step != "" {
		c.Message += ", at step " + node.Step
	}
	if f.State().Kind != provision.Waiting {
		cause, remedy := lockedBy(node.Reservation)
		c.Message, c.Remedy = c.Message+"; "+cause, "No request is legal in this state. "+remedy
		if f.State().Phase == provision.Deleting && f.State().Kind == provision.Locked {
			c.Remedy += " An Ironic that cleans by runbook also stops here if the node lacks that runbook's trait: add it to ironic.traits."
		}
		return withLastResort(f, c)
	}
	step := endWait(f)
	if step == nil {
		c.Remedy = "This work is never cut off unasked. Check the BMC's job queue, then abort it in Ironic or let Ironic's own timeout fail it."
	} else if _, is := unverified(f); is || !f.Ours() || !f.Declared() || node.Maintenance {
		c.Advice = step
	} else {
		c.Step, c.Purpose, notes.Overdue, notes.OverdueStage = step, EndWait, c.Message, step.Stage
	}
	return c
}

// lockedBy explains work that hangs. When a conductor dies, another frees its locks, but fails only
// deployments, cleanings and power changes. The rest waits until a conductor starts.
func lockedBy(conductor string) (cause, remedy string) {
	if conductor == "" {
		return "no conductor holds its lock, so the one that began this has died or given up", "Restart the conductor that now serves the node."
	}
	return fmt.Sprintf("the conductor %s holds its lock", conductor), "It ends when the BMC answers or is reset, or when that conductor is restarted."
}

// endWait returns the verb that ends a wait for the ramdisk, or nil where that could do harm.
func endWait(f *facts.Facts) *action.Step {
	stage := f.State().Stage
	switch kind, _, _ := strings.Cut(f.Node.Step, "."); {
	case f.Node.ProvisionState == provision.WaitCallBack && f.Ours() && !f.Tenant() && joining(f) != nil:
		// Ironic takes no patch here, so the tag could not say that the undeploy leads to a pool.
		return nil
	case f.Node.ProvisionState == provision.WaitCallBack:
		return undeployStep(f, drift.ReasonDeployFailed, f.Node.AutomatedClean)
	case f.State().Phase == provision.Servicing, f.InRescue() && !f.Record.Service.Rescued, slices.Contains([]string{"bios", "firmware", "management", "raid"}, kind):
		return nil
	case f.Record.Pending != nil && f.Record.Pending.Stage == drift.ReasonSettingsFailed:
		stage = drift.ReasonSettingsFailed
	}
	return action.New(drift.Abort, drift.Disruptive, stage, "stop waiting for the ramdisk")
}
