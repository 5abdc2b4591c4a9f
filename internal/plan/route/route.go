// Package route is the planner's third stage. From the node's state and the host's goal it chooses
// the one next step, or says why there is none. It writes nothing, and knows nothing of backoffs,
// permissions or limits.
package route

import (
	"cmp"
	"errors"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/compare"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/internal/plan/reason"
	"github.com/metalsync/metalsync/internal/plan/track"
	"github.com/metalsync/metalsync/inventory"
)

// Choice is what the route comes to.
type Choice struct {
	// Status is why there is no step, or what is wrong in spite of one that is not Forward.
	reason.Status
	// Step is still to be authorised. Advice is one that is only shown, for a person to take.
	Step, Advice *action.Step
	Purpose      Purpose
	// Paused marks a step that is checked, and is not sent because the host is on hold.
	Paused bool
	// AtGoal is set if no step is left. Once the notes are in the record, Remaining says what still differs.
	AtGoal bool

	// Moving is set while Ironic is at work on the node, and AwaitsErase while its cleaning has yet
	// to be seen erasing. That step shows only for a short while, so the node is read often.
	Moving, AwaitsErase bool
	// Edit would settle the status, if a person agrees.
	Edit  *drift.Edit
	Notes track.Notes
	Asked facts.Asked
}

// Purpose is what a step is for.
type Purpose uint8

// The purposes.
const (
	// Forward leads to the goal.
	Forward Purpose = iota
	// Protect keeps Ironic from acting on a wrong machine.
	Protect
	// EndWait cuts off work that is overdue.
	EndWait
	// Recover would end a failure, and is only shown with the grant that it lacks.
	Recover
	// LastResort is the site's hook for a node that no request can free.
	LastResort
)

// Next chooses a host's next step.
func Next(f facts.Facts) Choice {
	var notes track.Notes
	c := choose(&f, &notes)
	if c.Step != nil && c.Purpose == Forward {
		if locked, is := lockedOut(&f); is {
			c = locked
		}
	}
	if c.Step != nil {
		countFight(&f, c.Step)
		c.Step = drainFirst(&f, unshieldFirst(&f, c.Step.PricedOn(f.Node)))
	}
	c.Notes, c.Asked = notes, f.Asked
	return c
}

func take(step *action.Step) Choice { return Choice{Step: step} }

func because(code drift.Reason, format string, args ...any) Choice {
	return Choice{Status: reason.Because(code, format, args...)}
}

// choose goes through what can stand in a host's way, the weightiest first.
func choose(f *facts.Facts, notes *track.Notes) Choice {
	switch {
	case f.Host == nil:
		return undeclared(f)
	case len(f.Host.Errors) > 0:
		problem := f.Host.Errors[0]
		return because(drift.ReasonInvalidHost, "%s:%d: %s", problem.File, problem.Line, problem.Message)
	case f.TagErr != nil:
		return because(drift.ReasonTagUnreadable, "%v", f.TagErr)
	case f.Leaving:
		return leaving(f, notes)
	case f.Record.Ended != nil:
		return Choice{Status: ended(f)}
	case f.Conflict != nil:
		return Choice{Status: *f.Conflict}
	case f.Tag != nil && !f.Ours() && f.Tag.Site != "":
		return because(drift.ReasonClaimedElsewhere, "its node belongs to the site %s", f.Tag.Site)
	case f.Node != nil && f.Node.Parent == f.Node.UUID:
		return because(drift.ReasonSelfParent, "its node is its own parent, as the Ironic of Debian 13 makes each node that is patched")
	}
	if step := shield(f); step != nil {
		return take(step)
	}
	if f.OnHold() {
		return recallDespite(f, onHold(f, notes))
	}
	if step := cmp.Or(letGo(f), callOffRescue(f)); step != nil {
		return take(step)
	}
	if c, is := moving(f, notes); is && f.PoolAtWork() {
		return poolAtWork(f, notes, c)
	} else if is {
		return c
	}
	if f.Node != nil && !f.Ours() {
		return foreign(f)
	}
	if c, is := unverified(f); is {
		return recallDespite(f, c)
	}
	if known := &f.Record.Node; f.Node == nil && known.UUID != "" && !known.Owned && !f.Spec().TakeOver {
		return because(drift.ReasonNodeVanished, "its node %s, which we did not own, is gone from Ironic", known.UUID)
	}
	if c, is := obstructed(f); is {
		return c
	}
	if c, is := nothingToRescue(f); is {
		return c
	}
	if f.Tenant() {
		return withTenant(f, notes)
	}
	if step := recall(f); step != nil {
		return take(step)
	}
	if c, is := leftUnclean(f); is {
		return c
	}
	return owned(f, notes)
}

func undeclared(f *facts.Facts) Choice {
	if r := &f.Record; f.Unparsed[r.File] && r.Ended == nil {
		return because(drift.ReasonFileUnreadable, "%s, which declared this host, cannot be parsed", r.File)
	}
	if f.Node == nil {
		return Choice{}
	}
	c := because(drift.ReasonUndeclared, "no host declares this node, which is in %s and is left alone", f.Node.ProvisionState)
	if since, due := deadline(f, f.Record.Clock); f.State().InTransition() && !f.Now.Before(due) {
		c.Message, c.Since = "no host declares this node, which is overdue in "+f.Node.ProvisionState, since
	}
	return c
}

// foreign is for a node that someone else made.
func foreign(f *facts.Facts) Choice {
	node, spec := f.Node, f.Spec()
	claims := spec.TakeOver || f.Tag != nil
	if claims && spec.State == inventory.Abandoned {
		return take(takeOver(f))
	}
	if c, is := unverified(f); is {
		return c
	}
	switch {
	case claims:
		return take(takeOver(f))
	case provision.HasFailed(node):
		c := because(f.State().Stage, "the node is in %s: %s", node.ProvisionState, lastError(f))
		c.Since, c.Advice, c.Remedy = f.Record.Clock.Since, leaveFailure(f), throughItsOwner
		return c
	case node.Fault == provision.PowerFault:
		c := because(drift.ReasonPowerFailed, "Ironic cannot read its power: %s", reason.Clip(node.MaintenanceReason))
		c.Remedy = "Check that Ironic can reach the BMC, and has the right password."
		return c
	case handsOff(f):
		return unmanagedState(f)
	case spec.State.Ends():
		return because(drift.ReasonNotOwned, "it is to be %s, but its node is not ours", spec.State)
	}
	if c, is := ownerGaveUp(f); is {
		return c
	}
	return Choice{Status: watched(f)}
}

// watched says what differs on a node that is not ours.
func watched(f *facts.Facts) reason.Status {
	if doubt := compare.Doubt(f); doubt.Reason != "" {
		return doubt
	}
	if findings := compare.Findings(f); len(findings) > 0 {
		return reason.Because(drift.ReasonWatched, "it differs in %s, and its node is not ours to correct", compare.Subjects(findings))
	}
	return reason.Status{}
}

// owned is for a verified host whose node is ours and at rest, or is still to be made.
func owned(f *facts.Facts, notes *track.Notes) Choice {
	switch step, err := towardsGoal(f, notes); {
	case errors.Is(err, errOffline):
		notes.Settled = true
		return because(drift.ReasonOffline, "%v", err)
	case errors.Is(err, errListingDisks):
		return because(drift.ReasonInProgress, "%v", err)
	case errors.Is(err, errDrivesUnread):
		return because(drift.ReasonBMCPartial, "%v", err)
	case errors.Is(err, errDeployOwed):
		return because(drift.ReasonDeployOwed, "%v", err)
	case err != nil:
		return because(drift.ReasonUnsupported, "%v", err)
	case step != nil:
		return take(outOfPool(f, step))
	case f.Machine != nil && f.Machine.Power() == "":
		// It may yet fall back, and then its last step has not taken effect.
		return Choice{Status: compare.Doubt(f)}
	case owesHealthCheck(f):
		return take(action.New(drift.CheckHealth, drift.Safe, drift.ReasonHealthFailed, "run the health hook"))
	}
	notes.Settled = !facts.RescueOfCasualty(f)
	return Choice{AtGoal: true}
}

// drainFirst puts the drain hook before a step that takes a running host down.
func drainFirst(f *facts.Facts, step *action.Step) *action.Step {
	outage := f.Record.Service.Outage
	if !f.Drain || step.Change == "" || !f.InService() || f.InRescue() || f.Power() == "off" || outage != nil && outage.Hooks == journal.Drained {
		return step
	}
	drain := step.PreparedBy(action.New(drift.Drain, drift.Disruptive, drift.ReasonDrainFailed, "run the drain hook"))
	drain.Stage = drift.ReasonDrainFailed
	return drain
}

// owesHealthCheck reports whether a running host has been out of service, and the hook has yet to pass it.
func owesHealthCheck(f *facts.Facts) bool {
	service := &f.Record.Service
	unchecked := service.Outage != nil && service.Outage.Hooks != journal.Healthy || service.Drained || facts.OwesSoakCheck(f)
	return f.Health && unchecked && f.Node.ProvisionState == provision.Active && f.Power() != "off"
}
