package route

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan/compare"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/identity"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/internal/plan/reason"
)

// unverified stops a host whose machine is unread, or is another one.
func unverified(f *facts.Facts) (Choice, bool) {
	if f.Awaited {
		return because(drift.ReasonInProgress, "reading the BMC"), true
	}
	if f.Unreadable != nil {
		return keepFailureVisible(f, *f.Unreadable), true
	}
	if wrong := identity.Check(f); wrong != nil {
		c := Choice{Status: wrong.Status, Edit: wrong.Edit}
		// Maintenance stops Ironic's power sync.
		if f.Ours() && !f.Node.Maintenance && wrong.NodeDrivesStranger(f) && provision.AtRest(f.Node) {
			c.Step, c.Purpose = setMaintenance("another machine answers at its BMC address"), Protect
		}
		if f.MachineOf != "" {
			// To accept it would give this host the other's disks.
			c.Message += "; that machine is the host " + f.MachineOf + "'s"
			c.Edit, c.Remedy = nil, "Correct bmc.address, or whatever gives the BMCs their addresses."
		}
		return c, true
	}
	if missing := compare.Missing(f, func(part drift.Part) bool { return essential(f, part) }); missing.Reason != "" {
		return keepFailureVisible(f, missing), true
	}
	return Choice{}, false
}

// essential reports whether no step can be chosen without a part of the machine.
func essential(f *facts.Facts, part drift.Part) bool {
	known := f.Record.Node.Owned && identity.Likeness(f.Machine, &f.Record) == journal.Alike || identity.SerialVouches(f)
	refusal := f.Machine.Refusals[part]
	// A refusal of the settings that lasts stops only a deployment.
	return (part == drift.PartBIOS || part == drift.PartFirmware) && !refusal.Lasts() || part == drift.PartNICs && !known && !refusal.Absent()
}

// keepFailureVisible reports a failed node as failed, although its BMC cannot be read either.
func keepFailureVisible(f *facts.Facts, unread reason.Status) Choice {
	if f.State().Kind != provision.Failed {
		return Choice{Status: unread}
	}
	c := because(f.State().Stage, "the node is in %s (%s), and cannot be recovered: %s", f.Node.ProvisionState, lastError(f), unread.Message)
	c.Since, c.Remedy = f.Record.Clock.Since, cmp.Or(unread.Remedy, unread.Reason.Remedy())
	return c
}

func lastError(f *facts.Facts) string {
	return cmp.Or(reason.Clip(f.Node.LastError), f.Record.Trouble.Last, "Ironic gives no error")
}

// obstructed stops a host whose node is ours, but in a condition that a person must end.
func obstructed(f *facts.Facts) (Choice, bool) {
	switch node, now, spec := f.Node, f.State(), f.Spec(); {
	case node == nil:
	case handsOff(f):
		return unmanagedState(f), true
	case othersRescue(f) && now.Kind == provision.Failed:
		c := because(drift.ReasonRescueFailed, "the node is in %s: %s", node.ProvisionState, lastError(f))
		c.Since, c.Remedy = f.Record.Clock.Since, "Someone began a rescue in Ironic. End it there with unrescue."
		return c, true
	case node.Maintenance && !strings.HasPrefix(node.MaintenanceReason, maintenancePrefix) && !maintenanceIsIronics(f):
		c := because(drift.ReasonMaintenance, "someone has put its node in maintenance: %s", cmp.Or(reason.Clip(node.MaintenanceReason), "no reason given"))
		c.Remedy = maintenanceRemedy(node)
		if now.Kind == provision.Failed {
			c.Message += "; it is in " + node.ProvisionState + ": " + lastError(f)
		}
		return c, true
	case f.Record.Disks.WipeOwed() && spec.ExternallyProvisioned && !spec.State.Ends() && !now.Phase.HoldsSystem():
		return because(drift.ReasonWipeOwed, "its cleaning did not finish, so it cannot be adopted"), true
	}
	if c, is := burnInFailed(f); is {
		return c, true
	}
	return erasureUnconfirmed(f)
}

// handsOff reports whether a person must move the node on. A tenant may keep its own in rescue, or on hold.
func handsOff(f *facts.Facts) bool {
	if othersRescue(f) && f.Node.ProvisionState == provision.Rescue {
		return !f.Tenant()
	}
	return f.State().Unmanaged() && (f.State().Kind != provision.Paused || !f.Tenant())
}

func unmanagedState(f *facts.Facts) Choice {
	c := because(drift.ReasonHandsOff, "the node is in %s, which someone asked Ironic for", f.Node.ProvisionState)
	if f.State().Kind == provision.Unlisted {
		c.Message = fmt.Sprintf("the node is in %q, a state that this metalsync does not know", reason.Clip(f.Node.ProvisionState))
	}
	c.Since = f.Record.Clock.Since
	return c
}
