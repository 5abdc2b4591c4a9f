// Package authorise is the planner's fourth stage. It says whether one host's chosen step may be
// sent now: whether attempts are left, the login may send it, the kernel permits its cost, and what
// follows it can succeed. It does not look at other hosts.
package authorise

import (
	"cmp"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/phrase"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/compare"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/goal"
	"github.com/metalsync/metalsync/internal/plan/grant"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/internal/plan/reason"
	"github.com/metalsync/metalsync/internal/plan/route"
	"github.com/metalsync/metalsync/inventory"
)

// Decision is what becomes of a host in a round.
type Decision struct {
	// Status has no reason for a host in sync.
	reason.Status
	// Step may be sent now. Withheld is the step that comes once the reason has gone.
	Step, Withheld *action.Step
	// Grant is the one that Withheld needs. Offer is one that would allow a reimage that no
	// change of image asks for.
	Grant, Offer *inventory.Grant
	Edit         *drift.Edit

	// Moving and AwaitsErase are the choice's.
	Moving, AwaitsErase bool
	// CheckImage asks for the image to be looked for, and Asked for whatever else was missing.
	CheckImage bool
	Asked      facts.Asked
	// LoginRefused counts against the BMC account's budget.
	LoginRefused bool
	// Deferred is set if the record has not taken in this round's facts.
	Deferred bool
}

// Postpone withholds the step for one of the site's limits, or until Ironic has validated the node.
func (d *Decision) Postpone(wait reason.Status, validating bool) {
	d.Step, d.Withheld, d.Wake = nil, d.Step, journal.Earliest(d.Wake, wait.Wake)
	if d.Reason == drift.ReasonStepsPlanned {
		d.Reason, d.Message = wait.Reason, wait.Message
	}
	for i := range d.Asked.Questions {
		d.Asked.Questions[i].Optional = d.Asked.Questions[i].Optional && !validating
	}
}

// Lookahead returns the steps that a host takes from here if all goes well and every grant is given.
type Lookahead func(facts.Facts) []*action.Step

// Decide lets a choice's step go, or withholds it.
func Decide(f facts.Facts, c route.Choice, ahead Lookahead) Decision {
	d := Decision{Status: c.Status, Withheld: c.Advice, Edit: c.Edit, Moving: c.Moving, AwaitsErase: c.AwaitsErase}
	if c.Step != nil {
		switch checked := check(&f, new(*c.Step), ahead); c.Purpose {
		case route.Forward:
			d = checked
		case route.Protect, route.LastResort:
			d.Step, d.Wake = checked.Step, checked.Wake
		case route.Recover:
			d.Withheld, d.Grant = checked.Withheld, checked.Grant
		case route.EndWait:
			d.Step, d.Withheld, d.Wake, d.Grant = checked.Step, checked.Withheld, checked.Wake, checked.Grant
			d.Remedy = overdueRemedy(d.Remedy, checked.Status)
		}
	}
	if c.Paused {
		d.Step = nil
	}
	d.Asked = f.Asked
	return d
}

// overdueRemedy adds to a remedy what keeps us from ending the wait ourselves.
func overdueRemedy(remedy string, obstacle reason.Status) string {
	if obstacle.Verdict() == drift.Stuck {
		return strings.TrimSuffix(cmp.Or(remedy, drift.ReasonOverdue.Remedy()), phrase.OrAbandon) + phrase.ThenRetry + phrase.OrAbandon
	}
	if obstacle.Verdict() == drift.Blocked {
		return "Ending it needs a decision: " + obstacle.Message + ". " + obstacle.Reason.Remedy()
	}
	return remedy
}

// check fills in the step's Clearance.
func check(f *facts.Facts, step *action.Step, ahead Lookahead) Decision {
	step.BeginsOutage = step.Change != "" && f.Record.Service.Outage == nil && f.InRollouts()
	if d := withhold(f, step, ahead); d != nil {
		d.Withheld = step
		return *d
	}
	// A tenant may take a node in a pool at any moment.
	step.Journaled, step.Guarded = mustJournal(f, step), mustGuard(step) || f.InPool()
	return Decision{Status: reason.Status{Reason: drift.ReasonStepsPlanned, Message: "next: " + string(step.Action)}, Step: step}
}

func because(code drift.Reason, format string, args ...any) *Decision {
	return &Decision{Status: reason.Because(code, format, args...)}
}

// withhold returns the first reason against a step, or nil. What a person must act on comes before what passes by itself.
func withhold(f *facts.Facts, step *action.Step, ahead Lookahead) *Decision {
	if f.AttemptsSpent(step.Stage) {
		return failed(f, step.Stage, step.Stage)
	}
	if d := forbidden(f, step, ahead); d != nil {
		return d
	}
	if d := cmp.Or(repairRepeats(f, step), nodeUnfit(f, step)); d != nil {
		return d
	}
	ungranted := permit(f, step)
	if objection := validate(f, step); objection != "" {
		d := because(drift.ReasonDeployWouldFail, "Ironic objects to what would follow, so it stays as it is: %s", objection)
		if ungranted != nil {
			d.Grant = ungranted.Grant
		}
		return d
	}
	return cmp.Or(rescueUnready(f, step), ungranted, deploymentUnready(f, step), offerUnready(f, step), backOff(f, step))
}

func failed(f *facts.Facts, code, stage drift.Reason) *Decision {
	t := &f.Record.Trouble
	d := because(code, "attempt %d of %d failed: %s", min(t.Failures[stage], f.Attempts), f.Attempts, t.Last)
	d.Since = t.Since
	return d
}

// repairRepeats stops a repair that does not last, before its host is drained for it.
func repairRepeats(f *facts.Facts, step *action.Step) *Decision {
	step = cmp.Or(step.Prepares, step)
	repairs := &f.Record.Repairs
	if step.Effect.Repair == "" || step.Effect.Repair != repairs.For || repairs.Counts[step.Signature()] < f.RepairLimit() {
		return nil
	}
	what := string(step.Action)
	if step.Detail != "" {
		what += " (" + step.Detail + ")"
	}
	d := because(drift.ReasonRepairRepeats, "it needs %s again, after %d times that did not last", what, f.RepairLimit())
	d.Since = repairs.Last
	return d
}

// nodeUnfit holds back what would go wrong for the way that Ironic has the node.
func nodeUnfit(f *facts.Facts, step *action.Step) *Decision {
	reuses := step.Action == drift.Provide || step.Needs.Scope >= disks.System
	switch {
	case f.SelfParent != "" && len(step.Changes) > 0:
		return because(drift.ReasonSelfParent, "no node is created or changed while the node %s is its own parent", f.SelfParent)
	case f.Node != nil && f.Node.Retired && reuses && (f.Spec().State == inventory.Active || f.Spec().State == inventory.Available || f.Pooled()):
		return because(drift.ReasonNodeRetired, "someone has marked its node as retired in Ironic, which keeps it from being used again")
	}
	return nil
}

// permit gives a step the kernel's permit, or names the grant that it lacks.
func permit(f *facts.Facts, step *action.Step) *Decision {
	var missing *inventory.Grant
	var d *Decision
	switch step.Permit, missing = grant.Permit(f, step.Needs); {
	case missing == nil && step.Spends() && f.Frozen != "":
		return because(drift.ReasonGrantsFrozen, "no granted operation starts while %s cannot be parsed", f.Frozen)
	case missing == nil:
		return unapproved(f, step)
	case step.Needs.Scope == disks.Stop:
		d = because(drift.ReasonStopNotGranted, "it would be %s, along with more running hosts than limits.stopsPerChange (%d) allows", missing.Becomes, *f.StopsPerChange)
	default:
		d = because(drift.ReasonWipeNotGranted, "to become %s, it would lose %s (contents: %s)", missing.Becomes, missing.Loses, missing.Contents)
		if f.Contents().InUse && f.Spec().State == inventory.Active {
			d.Remedy = "To keep what runs there, set externallyProvisioned: true. If the loss is meant, commit the output of `metalsync grant` for this host."
		}
	}
	d.Grant = missing
	return d
}

// deploymentUnready keeps a host up, and a machine untouched, unless its deployment can follow.
func deploymentUnready(f *facts.Facts, step *action.Step) *Decision {
	spec := f.Spec()
	destroys := step.Needs.Scope >= disks.System || step.Needs.Scope == disks.Interruption && f.Contents().InUse
	switch {
	case f.State().InTransition():
	case f.Secrets.RamdiskLacks && step.Request() == action.Provision && step.Touches():
		return because(drift.ReasonSecretUnreadable, "%s", f.Secrets.Missing)
	case spec.State != inventory.Active || spec.ExternallyProvisioned || !destroys:
	case f.Secrets.Missing != "":
		return because(drift.ReasonSecretUnreadable, "%s", f.Secrets.Missing)
	case goal.RefusedSecret(f) != "":
		d := because(drift.ReasonUnsupported, "%s", goal.RefusedSecret(f))
		d.Remedy = "Name secrets of the host's own namespace, with the network in OpenStack's form under the key networkData."
		return d
	case compare.Undeployable(f).Reason != "":
		return &Decision{Status: compare.Undeployable(f)}
	case f.Image.Forbidden != "":
		return because(drift.ReasonImageForbidden, "%s", f.Image.Forbidden)
	case !f.InService() && !step.Spends() && (spec.Image == nil || spec.Image.OCIAuthSecretName == ""):
		// Nothing is lost by trying. Ironic's own error says enough, except for a registry login that it cannot use.
	case f.Image.Unreachable != "":
		return &Decision{Status: reason.Status{Reason: drift.ReasonImageUnreachable, Message: f.Image.Unreachable, Wake: f.Image.DueAt}, CheckImage: f.Image.Due}
	case f.Image.Due:
		return &Decision{Status: reason.Because(drift.ReasonInProgress, "looking for the image"), CheckImage: true}
	}
	return nil
}

// offerUnready keeps a node from becoming available to others with settings that nobody could check.
func offerUnready(f *facts.Facts, step *action.Step) *Decision {
	final := cmp.Or(step.Prepares, step).Action
	offers := (f.Spec().State == inventory.Available || f.Pooled()) && (final == drift.Provide || final == drift.Undeploy)
	if status := compare.Unofferable(f); offers && status.Reason != "" && !f.State().InTransition() {
		return &Decision{Status: status}
	}
	return nil
}

// backOff spaces out the tries at a BMC that refuses logins, at a stage that failed, and at a busy Ironic.
func backOff(f *facts.Facts, step *action.Step) (d *Decision) {
	switch t, busy := &f.Record.Trouble, f.Record.Busy; {
	case f.LoginsSpent && (step.Request().Lasts() || step.Effect.Login != ""):
		d = because(drift.ReasonBMCLoginRefused, "the BMC refuses the credentials %s, which Ironic needs", f.Spec().BMC.CredentialsName)
	case t.Failures[step.Stage] > 0 && f.Now.Before(t.RetryAt):
		d = failed(f, drift.ReasonRetrying, step.Stage)
		d.Wake = t.RetryAt
	case busy != nil && f.Now.Before(busy.Until):
		d = because(drift.ReasonInProgress, "Ironic has not taken %s: %s", step.Action, busy.Message)
		d.Since, d.Wake = journal.Instant(busy.Since), busy.Until
		if f.Now.Sub(busy.Since) >= provision.LockDeadline {
			d.Reason = drift.ReasonIronicBusy
		}
	}
	return d
}

// mustGuard reports whether a change to the node since it was read could make the step harmful.
func mustGuard(step *action.Step) bool {
	return step.Touches() || step.Request() == action.DeleteNode || step.Request() == action.Provision && step.Action != drift.Manage
}

// mustJournal reports whether an agent that knew nothing of the step could go wrong.
func mustJournal(f *facts.Facts, step *action.Step) bool {
	r := &f.Record
	if step.Risk != drift.Safe || action.Of(step.Action).Journaled || step.Spends() || step.BeginsOutage || r.Trouble.Failures[step.Stage] > 0 || r.Node.Lost() {
		return true
	}
	// A claim counts as proof that no tenant has come since the last push, and a fingerprint that we have changed nothing.
	setsClaim := func(c nodespec.Change) bool { return c.Path == "/instance_uuid" && c.Value != nil }
	if f.InPool() && slices.ContainsFunc(step.Changes, setsClaim) || step.Action == drift.Update && r.Node.Fingerprint != "" {
		return true
	}
	// A node that leaves available unexplained may have been deployed.
	return step.Request() == action.Provision && (f.Node.ProvisionState == provision.Available || r.Inspection.Requested())
}
