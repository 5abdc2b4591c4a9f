package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/inventory"
)

// Decide updates the situation's record from what was observed, and picks at most one step.
func Decide(s *Situation) Decision {
	s.tag, s.tagErr, s.loginRefused = nil, nil, false
	if s.Node != nil {
		s.tag, s.tagErr = journal.ReadTag(s.Node)
	}
	var d Decision
	if s.Sending {
		d = s.underWay()
	} else {
		s.observe()
		d = s.decide()
	}
	d.Record, d.LoginRefused = s.Record, s.loginRefused
	d.Verdict, d.Remedy = cmp.Or(d.Verdict, d.Reason.Verdict()), cmp.Or(d.Remedy, d.Reason.Remedy())
	return d
}

func because(reason Reason, format string, args ...any) Decision {
	return Decision{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func (c Cause) decision() Decision { return Decision{Reason: c.Reason, Message: c.Message} }

// decide goes through what can stand in a host's way, the weightiest first.
func (s *Situation) decide() Decision {
	switch {
	case s.Host == nil:
		return s.decideUndeclared()
	case len(s.Host.Errors) > 0:
		problem := s.Host.Errors[0]
		return because(InvalidHost, "%s:%d: %s", problem.File, problem.Line, problem.Message)
	case s.tagErr != nil:
		return because(TagUnreadable, "%v", s.tagErr)
	case s.Leaving:
		return s.decideLeaving()
	case s.Record.Ended != nil:
		return s.decideEnded()
	case s.Conflict != nil:
		return s.Conflict.decision()
	case s.tag != nil && !s.ours() && s.tag.Site != "":
		return because(ClaimedElsewhere, "its node belongs to the site %s", s.tag.Site)
	}
	if d, held := s.decideHold(); held {
		return d
	}
	if s.ours() && (s.spec().State == inventory.Abandoned || s.spec().State == inventory.Released) && !s.lockedOrUnsettled() {
		if s.spec().State == inventory.Abandoned {
			return s.gate(s.abandon())
		}
		if !stateOf(s.Node).inTransition() {
			return s.gate(s.release())
		}
	}
	if d, moving := s.decideMoving(); moving {
		return d
	}
	if s.Node != nil && !s.ours() {
		return s.decideForeign()
	}
	if d, stopped := s.decideUnverified(); stopped {
		return d
	}
	if s.Node == nil && s.Record.Node != "" && !s.Record.Owned && !s.spec().TakeOver {
		return because(NodeVanished, "its node %s, which we did not own, is gone from Ironic", s.Record.Node)
	}
	return s.decideOwned()
}

// lockedOrUnsettled reports whether a write would be refused, or could cross one of ours.
func (s *Situation) lockedOrUnsettled() bool {
	p := s.Record.Pending
	return stateOf(s.Node).pace == locked || s.Node.TargetPowerState != "" || p != nil && !p.Arrived || s.Awaited
}

func (s *Situation) underWay() Decision {
	d := Decision{Reason: InProgress, Message: "it is being read", Moving: true}
	if p := s.Record.Pending; p != nil {
		d.Message, d.Since = string(p.Action)+" is under way", instant(p.At)
	}
	return d
}

func (s *Situation) decideUndeclared() Decision {
	r := s.Record
	if s.Unparsed[r.File] && r.Ended == nil {
		return because(FileUnreadable, "%s, which declared this host, cannot be parsed", r.File)
	}
	if s.Node == nil {
		return Decision{}
	}
	d := because(Undeclared, "no host declares this node, which is in %s and is left alone", s.Node.ProvisionState)
	if since, deadline := s.deadline(); stateOf(s.Node).inTransition() && !s.Now.Before(deadline) {
		d.Message, d.Since = fmt.Sprintf("no host declares this node, which is overdue in %s", s.Node.ProvisionState), since
	}
	return d
}

func (s *Situation) decideLeaving() Decision {
	if !s.ours() {
		// It no longer counts against this site's limits.
		s.Record.Outage, s.Record.Operation, s.Record.Labels = nil, nil, nil
		return Decision{}
	}
	if d, moving := s.decideMoving(); moving {
		d.Step = nil
		return d
	}
	return s.gate(s.handOver())
}

const maintenancePrefix = "metalsync: "

func setMaintenance(why string) *Step {
	step := newStep(drift.SetMaintenance, drift.Safe, UpdateFailed, clip(why))
	step.Text = maintenancePrefix + step.Detail
	return step
}

func (s *Situation) ourMaintenance() bool {
	return s.Node.Maintenance && strings.HasPrefix(s.Node.MaintenanceReason, maintenancePrefix)
}

// Held reports whether a host is paused now. The host may be nil.
func Held(host *inventory.Host, now time.Time) bool {
	return host != nil && host.Spec.Hold != nil && (host.Spec.Hold.Until.IsZero() || now.Before(host.Spec.Hold.Until))
}

func (s *Situation) decideHold() (Decision, bool) {
	if !Held(s.Host, s.Now) {
		return Decision{}, false
	}
	hold := s.spec().Hold
	d := Decision{Reason: OnHold, Message: hold.Reason, Wake: hold.Until}
	if hold.Owner != "" {
		d.Message += " (" + hold.Owner + ")"
	}
	if !hold.Until.IsZero() {
		d.Message += ", until " + hold.Until.UTC().Format(time.RFC3339)
	}
	if !s.ours() || hold.Maintenance == s.Node.Maintenance {
		return d, true
	}
	switch {
	case !hold.Maintenance:
		if strings.HasPrefix(s.Node.MaintenanceReason, maintenancePrefix+"held") && s.Record.Pending == nil {
			return s.gate(clearMaintenance(UpdateFailed)), true
		}
	case s.Record.Pending != nil || !AtRest(s.Node):
		// Maintenance stops Ironic's timeouts, so work that has begun ends first.
		if moving, is := s.decideMoving(); is {
			moving.Step, moving.Message = nil, "maintenance waits: "+moving.Message
			return moving, true
		}
		d.Message += "; maintenance waits until the node leaves " + s.Node.ProvisionState
	default:
		return s.gate(setMaintenance("held: " + hold.Reason)), true
	}
	return d, true
}

// decideMoving is for a node that Ironic is at work on, or may be about to be.
func (s *Situation) decideMoving() (Decision, bool) {
	r, now := &s.Record, stateOf(s.Node)
	if p := r.Pending; p != nil && !p.Arrived && (!p.Accepted || !lasts(p.Action) || now.inTransition()) && !s.expired(p) {
		d := s.underWay()
		d.Wake = p.Expires.Add(stepGrace)
		return d, true
	}
	if s.Node == nil || now.pace == paused || AtRest(s.Node) && r.Pending == nil && (now.pace != failed || s.Node.Reservation == "") {
		return Decision{}, false
	}
	since, deadline := s.deadline()
	doing := "in " + s.Node.ProvisionState
	if !now.inTransition() {
		doing = "in a " + cmp.Or(s.Node.TargetPowerState, "locked") + " operation"
	}
	if s.Now.Before(deadline) {
		return Decision{Reason: InProgress, Message: "the node is " + doing, Since: since, Wake: deadline, Moving: true}, true
	}
	d := s.decideOverdue(doing)
	d.Since = since
	return d, true
}

func (s *Situation) decideOverdue(doing string) Decision {
	r, node, now := &s.Record, s.Node, stateOf(s.Node)
	d := because(Overdue, "the node is overdue %s", doing)
	if node.Step != "" {
		d.Message += ", at step " + node.Step
	}
	if now.pace != waiting {
		d.Message += fmt.Sprintf("; the conductor %s holds its lock", cmp.Or(node.Reservation, "that began it"))
		d.Remedy = "No request is legal in this state. It ends when the BMC answers or is reset, or when that conductor is restarted."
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
	d.Step, d.Withheld, d.Wake, d.Grant = gated.Step, gated.Withheld, gated.Wake, gated.Grant
	if gated.Verdict = gated.Reason.Verdict(); gated.Verdict == drift.Stuck {
		d.Remedy = strings.TrimSuffix(Overdue.Remedy(), orAbandon) + thenRetry + orAbandon
	} else if gated.Verdict == drift.Blocked {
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

// decideUnverified stops a host whose machine is unread, or is another one.
func (s *Situation) decideUnverified() (Decision, bool) {
	if s.Awaited {
		return Decision{Reason: InProgress, Message: "reading the BMC"}, true
	}
	if cause := s.Unreadable; cause != nil {
		return s.evenSo(cause.decision()), true
	}
	if wrong := s.checkIdentity(); wrong != nil {
		d := wrong.decision()
		d.Remedy = wrong.remedy
		// Ironic's power sync would act on a stranger.
		if s.ours() && !s.Node.Maintenance && s.drivesStranger(wrong) && AtRest(s.Node) {
			gated := s.gate(setMaintenance("another machine answers at its BMC address"))
			d.Step, d.Wake = gated.Step, gated.Wake
		}
		if d.Edit = wrong.edit; s.machineOf != "" {
			// To accept it would give this host the other's disks.
			d.Message, d.Edit = d.Message+"; that machine is the host "+s.machineOf+"'s", nil
			d.Remedy = "Correct bmc.address, or whatever gives the BMCs their addresses."
		}
		return d, true
	}
	if part := s.unreadPart(true); part != "" {
		return s.evenSo(because(BMCPartial, "%s", part)), true
	}
	return Decision{}, false
}

// evenSo keeps a failure in view when the BMC cannot be read either.
func (s *Situation) evenSo(d Decision) Decision {
	if now := stateOf(s.Node); now.pace == failed {
		return Decision{Reason: now.stage, Since: s.Record.Clock.Since, Remedy: d.Reason.Remedy(),
			Message: fmt.Sprintf("the node is in %s (%s), and cannot be recovered: %s", s.Node.ProvisionState, s.lastError(), d.Message)}
	}
	return d
}

func (s *Situation) lastError() string {
	return cmp.Or(clip(s.Node.LastError), s.Record.Trouble.Last, "Ironic gives no error")
}

// unreadPart words what could not be read of the machine. With essential, only what no step
// can be chosen without.
func (s *Situation) unreadPart(essential bool) string {
	machine := s.Machine
	if machine == nil {
		return ""
	}
	if machine.PowerState == "" {
		return "the BMC gives no power state"
	}
	expected := journal.Identity{Serial: s.spec().Expect.Serial, UUID: s.spec().Expect.UUID}
	if expected != (journal.Identity{}) && !expected.Matches(IdentityOf(machine)) {
		return "the host expects " + describeIdentity(expected) + ", and the BMC gives nothing to compare that with"
	}
	for _, part := range slices.Sorted(maps.Keys(machine.Unread)) {
		known := s.Record.Owned && s.Record.Identity.Matches(IdentityOf(machine)) || s.serialVouches()
		if !essential || part == drift.PartBIOS || part == drift.PartFirmware || part == drift.PartNICs && !known {
			return fmt.Sprintf("the BMC's %s could not be read: %s", part, machine.Unread[part])
		}
	}
	return ""
}

// decideForeign is for a node that someone else made.
func (s *Situation) decideForeign() Decision {
	node, now, spec := s.Node, stateOf(s.Node), s.spec()
	claims := spec.TakeOver || s.tag != nil
	if claims && spec.State == inventory.Abandoned {
		return s.gate(s.claim())
	}
	if d, stopped := s.decideUnverified(); stopped {
		return d
	}
	switch {
	case claims:
		return s.gate(s.claim())
	case now.pace == failed || failedVerification(node):
		return Decision{Reason: now.stage, Since: s.Record.Clock.Since, Withheld: s.wayOut(),
			Message: fmt.Sprintf("the node is in %s: %s", node.ProvisionState, s.lastError()),
			Remedy:  "We do not own this node. Recover it through its owner, or set takeOver: true."}
	case node.Fault == powerFault:
		return Decision{Reason: PowerFailed, Message: "Ironic cannot read its power: " + clip(node.MaintenanceReason),
			Remedy: "Check that Ironic can reach the BMC, and has the right password."}
	case now.pace == unlisted || now.pace == paused:
		return s.handsOff()
	case spec.State.Ends():
		return because(NotOwned, "it is to be %s, but its node is not ours", spec.State)
	}
	if part := s.unreadPart(false); part != "" {
		return because(BMCPartial, "%s", part)
	}
	if findings := s.findings(); len(findings) > 0 {
		return because(Watched, "it differs in %s, and its node is not ours to mend", codesOf(findings))
	}
	return Decision{}
}

func (s *Situation) handsOff() Decision {
	d := because(HandsOff, "the node is in %s, which someone asked Ironic for", s.Node.ProvisionState)
	if stateOf(s.Node).pace == unlisted {
		d.Message = fmt.Sprintf("the node is in %q, a state that this metalsync does not know", clip(s.Node.ProvisionState))
	}
	d.Since = s.Record.Clock.Since
	return d
}
