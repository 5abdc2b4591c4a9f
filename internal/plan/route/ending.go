package route

import (
	"cmp"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/goal"
	"github.com/metalsync/metalsync/internal/plan/identity"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/internal/plan/reason"
	"github.com/metalsync/metalsync/internal/plan/track"
	"github.com/metalsync/metalsync/inventory"
)

const abandonedPrefix = "abandoned: "

// letGo returns the step that abandons or releases a node of ours, or nil. Neither needs the BMC,
// nor a node that is at rest.
func letGo(f *facts.Facts) *action.Step {
	p, now := f.Record.Pending, f.State()
	// A write would be refused, or could cross one of ours.
	if !f.Ours() || now.Kind == provision.Locked || f.Node.TargetPowerState != "" || p != nil && !p.Arrived || f.Awaited {
		return nil
	}
	// Ironic neither deletes a protected node, nor lets one be changed while it works on it.
	switch state := f.Spec().State; {
	case state == inventory.Abandoned && (!now.InTransition() || !f.Node.Protected):
		return asStop(f, abandon(f))
	case now.InTransition() && strings.HasPrefix(f.Node.MaintenanceReason, maintenancePrefix+abandonedPrefix):
		// In maintenance, the work would neither go on nor time out.
		return clearMaintenance(drift.ReasonUpdateFailed)
	case state == inventory.Released && !now.InTransition():
		step := action.New(drift.Release, drift.Safe, drift.ReasonUpdateFailed, "remove our tag, and leave node and machine as they are")
		step.Changes, step.Effect.Ending = append(nodespec.Changes(f.Node, unclaimed(f)), nodespec.Change{Path: journal.TagPath}), goal.Ending(f)
		return step
	}
	return nil
}

// abandon deletes the node without touching the machine. In maintenance, Ironic deletes a node
// in any state, and does not clean it.
func abandon(f *facts.Facts) *action.Step {
	if f.Node.Protected {
		return action.Update(nodespec.Change{Path: "/protected", Value: false})
	}
	if !f.Node.Maintenance {
		return setMaintenance(abandonedPrefix + f.Spec().Reason)
	}
	return remove(f, "without cleaning")
}

func remove(f *facts.Facts, how string) *action.Step {
	step := action.New(drift.Delete, drift.Safe, drift.ReasonUpdateFailed, "remove the node and its ports "+how)
	step.Effect.Ending = goal.Ending(f)
	return step
}

// finishRetirement is for an idle node that has been cleaned as configured.
func finishRetirement(f *facts.Facts) *action.Step {
	step := remove(f, "now that it is off").Requiring(f.Node, nodespec.Field{Path: "/instance_uuid"})
	if f.Power() != "off" && !f.Spec().DisablePowerOff {
		step = powerOff(f)
	} else if eject := ejectRamdisk(f); eject != nil && !f.AttemptsSpent(eject.Stage) {
		step = eject
	}
	step.Needs, step.Change = disks.Cost{Scope: disks.System}, ""
	if f.Record.Service.Outage != nil || f.Contents().InUse {
		step.Change = goal.Change(f)
	}
	return step
}

// ended is for a host that has left management.
func ended(f *facts.Facts) reason.Status {
	ending := f.Record.Ended
	same := !identity.Likeness(f.Machine, &f.Record).Other() && !f.SeenBefore
	switch {
	case f.Awaited && !f.Spec().State.Ends():
		return reason.Because(drift.ReasonInProgress, "reading the BMC")
	case ending.State == inventory.Released && f.Node != nil && provision.HasFailed(f.Node):
		status := reason.Because(f.State().Stage, "it is released, and its node is in %s: %s", f.Node.ProvisionState, lastError(f))
		status.Remedy = "Recover the node through its new owner. To stop watching it, delete the host."
		return status
	case ending.State == inventory.Released:
	case f.Node != nil:
		status := reason.Because(drift.ReasonCameBack, "it was %s, but Ironic has a node for it again: %s", ending.State, f.Node.UUID)
		status.Remedy = "Remove that node, or declare the host again."
		return status
	case same && f.Machine.Power() == "on" && (ending.State == inventory.Retired || ending.Power != "on"):
		return reason.Because(drift.ReasonCameBack, "it is %s, but the machine is on", ending.State)
	case same && ending.State == inventory.Retired && f.Machine != nil:
		if i := slices.IndexFunc(f.Machine.Media, func(m drift.Media) bool { return m.Inserted }); i >= 0 {
			status := reason.Because(drift.ReasonDesynced, "it is retired, but its virtual drive still holds %s", cmp.Or(f.Machine.Media[i].Image, "an image"))
			status.Remedy = "Eject it at the BMC."
			return status
		}
	}
	return reason.Status{}
}

// leaving hands a node over to the shard that now selects its host.
func leaving(f *facts.Facts, notes *track.Notes) Choice {
	if !f.Ours() {
		notes.HandedOver = true
		return Choice{}
	}
	if c, is := moving(f, notes); is {
		return c
	}
	tag, contents := wantedTag(f), f.Contents()
	tag.Site, tag.From, tag.Stamp = "", f.Policy.Site, f.Node.ProvisionUpdatedAt.UTC()
	tag.Handed, tag.Pin, tag.RootDevice, tag.Drained = &contents, f.Record.Pin, contents.RootDevice, f.Record.Service.LeftDrained()
	step := action.New(drift.Release, drift.Safe, drift.ReasonUpdateFailed, "hand the node over to the shard that selects it")
	step.Changes = []nodespec.Change{{Path: journal.TagPath, Value: tag}}
	for _, change := range nodespec.Changes(f.Node, f.Rendering().Declared()) {
		if change.Path == "/conductor_group" || change.Path == "/shard" {
			step.Changes = append(step.Changes, change)
		}
	}
	return take(warnOfNewConductor(f, step))
}
