package route

import (
	"cmp"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/compare"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/goal"
	"github.com/metalsync/metalsync/internal/plan/grant"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/internal/plan/reason"
	"github.com/metalsync/metalsync/internal/plan/track"
	"github.com/metalsync/metalsync/inventory"
)

const tenantsRemedy = "The deployment is a tenant's, so metalsync leaves it as it is. Have the tenant try again or give the machine back, and check the BMC if that fails too."

// poolAtWork judges work that someone else began on a node in a pool, and never cuts it off. work is what moving made of it.
func poolAtWork(f *facts.Facts, notes *track.Notes, work Choice) Choice {
	if f.Ours() && f.State().Kind == provision.Waiting && strings.HasPrefix(f.Node.MaintenanceReason, maintenancePrefix+"held") {
		// The hold has been lifted, and Ironic does not hear the ramdisk while its maintenance lasts.
		return take(clearMaintenance(drift.ReasonUpdateFailed))
	}
	if work.Reason == drift.ReasonOverdue {
		if work.Step != nil && f.Tenant() {
			work.Remedy = tenantsRemedy
		}
		notes.Overdue = ""
		return Choice{Status: work.Status}
	}
	c, is := unverified(f)
	switch {
	case is:
	case f.State().Kind == provision.Failed:
		// A change of power repairs nothing.
		c = failedInPool(f)
	case !f.Ours():
		c.Status = watched(f)
	case f.Tenant() && f.State().Phase != provision.Deleting:
		c.Status = cmp.Or(waitForTenant(f), differences(f))
	case waitForTenant(f).Reason != "":
		// The node is about to be free, and we stay to be first.
		return work
	default:
		c.Status = differences(f)
	}
	c.Wake = work.Wake
	return c
}

func differences(f *facts.Facts) reason.Status {
	status, _ := remaining(f)
	return status
}

// withTenant is for a node of ours that is at rest, and that a tenant has.
func withTenant(f *facts.Facts, notes *track.Notes) Choice {
	node := f.Node
	if step := besideTenant(f, notes); step != nil {
		return take(step)
	}
	if provision.HasFailed(node) {
		c := failedInPool(f)
		c.Remedy = tenantsRemedy
		return c
	}
	if !f.State().Phase.HasDeployment() && node.ProvisionState != provision.Available {
		c := because(drift.ReasonHandsOff, "the instance %s has reserved its node, which is in %s and cannot be deployed", reason.Clip(node.InstanceUUID), node.ProvisionState)
		c.Since, c.Remedy = f.Record.Clock.Since, "Have the tenant delete that instance or allocation. If it is gone already, clear it with `baremetal node unset --instance-uuid`."
		return c
	}
	if _, err := prepare(f); err != nil && f.Pooled() {
		return because(drift.ReasonUnsupported, "%v", err)
	}
	notes.Settled = true
	wait := waitForTenant(f)
	return Choice{Status: wait, AtGoal: wait.Reason == ""}
}

// besideTenant returns the step that keeps up our own part of a tenant's node, or nil.
func besideTenant(f *facts.Facts, notes *track.Notes) *action.Step {
	node := f.Node
	switch {
	case f.State().Kind == provision.Paused:
		// Ironic takes no patch in the middle of a verb.
		return nil
	case node.ProvisionState == provision.Active && (f.Spec().ExternallyProvisioned || joinIsReverted(f)):
		return offer(f, tagOutOfPool(f))
	case node.Protected && !f.Tag.Pooled && f.Tag.Stamp.Equal(node.ProvisionUpdatedAt):
		// We protected this system when we adopted it. From now on any protection is the tenant's.
		return action.Update(nodespec.Change{Path: journal.TagPath, Value: wantedTag(f)}, nodespec.Change{Path: "/protected", Value: false})
	}
	step := cmp.Or(offer(f, wantedTag(f)), reconcileFields(f), confirmLogin(f), reconcileTraits(f))
	// The cleaning after the tenant finds the node by a port.
	if port := reconcilePorts(f, notes); step == nil && port != nil && sparesTenants(port) {
		return port
	}
	if step == nil && (node.Fault == provision.PowerFault || strings.HasPrefix(node.MaintenanceReason, maintenancePrefix)) {
		return leaveMaintenance(f)
	}
	return step
}

// joinIsReverted reports whether the host again asks for the very system that it brought into its pool.
func joinIsReverted(f *facts.Facts) bool {
	joined := f.Tag.Joined
	return f.Spec().State == inventory.Active && f.RunsWantedImage() && !joined.IsZero() && joined.Equal(f.Node.ProvisionUpdatedAt)
}

// waitForTenant says what is to be done once the node is free. It is zero if nothing is.
func waitForTenant(f *facts.Facts) reason.Status {
	if !f.Pooled() {
		return reason.Because(drift.ReasonWaitingTenant, "it becomes %s once its tenant has left", f.Spec().State)
	}
	if waiting := compare.FixedWhenIdle(f); len(waiting) > 0 {
		return reason.Because(drift.ReasonWaitingTenant, "it differs in %s, which is changed once its tenant has left", compare.Subjects(waiting))
	}
	return reason.Status{}
}

func failedInPool(f *facts.Facts) Choice {
	c := because(f.State().Stage, "the node is in %s: %s", f.Node.ProvisionState, lastError(f))
	c.Since = f.Record.Clock.Since
	return c
}

// leftUnclean keeps a cleaning that failed after a tenant in view as a failure, for as long as we
// may not run it again: what is left on the disks is the tenant's.
func leftUnclean(f *facts.Facts) (Choice, bool) {
	if !f.InPool() || f.Node.ProvisionState != provision.CleanFailed || !f.Record.Disks.WipeOwed() {
		return Choice{}, false
	}
	retry := leaveFailure(f)
	retry.Needs = goal.Cost(f)
	if _, missing := grant.Permit(f, retry.Needs); missing == nil {
		return Choice{}, false
	}
	if step := reconcileFields(f); step != nil {
		return take(step), true
	}
	c := failedInPool(f)
	c.Step, c.Purpose = retry, Recover
	c.Remedy = "Find out why the ramdisk does not boot or finish. The disks may hold a tenant's data, so to clean them again, commit the output of `metalsync grant` for this host."
	return c, true
}
