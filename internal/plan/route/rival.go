package route

import (
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/provision"
)

// countFight makes a repair of an update that undoes someone else's write, so that it is not made without end.
func countFight(f *facts.Facts, step *action.Step) {
	intrusion := f.Record.Node.Intrusion
	if intrusion == nil || step.Action != drift.Update || step.Effect.Repair != "" || step.Prepares != nil {
		return
	}
	if slices.ContainsFunc(step.Changes, func(c nodespec.Change) bool { return slices.Contains(intrusion.Fields, nodespec.FieldName(c.Path)) }) {
		asRepair(f, step)
	}
}

// maintenanceRemedy knows the maintenance that Metal3 sets before it deletes a node. For any other it is empty.
func maintenanceRemedy(node *drift.Node) string {
	if !strings.Contains(node.MaintenanceReason, "baremetal-operator") {
		return ""
	}
	return "Metal3 is trying to delete this node. Pause its BareMetalHost, remove the finalizer and delete it; then clear the maintenance in Ironic."
}

// ownerGaveUp is for a watched node that is idle after failed deployments. Its owner clears the
// failure from the node before each new try, and after the last.
func ownerGaveUp(f *facts.Facts) (Choice, bool) {
	trouble := &f.Record.Trouble
	if trouble.Failures[drift.ReasonDeployFailed] == 0 || !f.Deployable() || f.State().Phase != provision.Idle {
		return Choice{}, false
	}
	c := because(drift.ReasonDeployFailed, "the node is back in %s after a deployment that failed: %s", f.Node.ProvisionState, trouble.Last)
	c.Since, c.Remedy = trouble.Since, throughItsOwner
	return c, true
}

const throughItsOwner = "We do not own this node. Recover it through its owner, or set takeOver: true."
