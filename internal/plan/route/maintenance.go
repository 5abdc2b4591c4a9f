package route

import (
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/internal/plan/reason"
	"github.com/metalsync/metalsync/internal/plan/track"
	"github.com/metalsync/metalsync/inventory"
)

// maintenancePrefix marks the maintenance that we set, and so may clear.
const maintenancePrefix = "metalsync: "

func setMaintenance(why string) *action.Step {
	step := action.New(drift.SetMaintenance, drift.Safe, drift.ReasonUpdateFailed, reason.Clip(why))
	step.Text = maintenancePrefix + step.Detail
	return step
}

func clearMaintenance(stage drift.Reason) *action.Step {
	return action.New(drift.ClearMaintenance, drift.Safe, stage, "")
}

// maintenanceIsIronics reports whether maintenance comes from a fault alone. A person who sets it
// over a fault leaves the fault, and replaces the reason.
func maintenanceIsIronics(f *facts.Facts) bool {
	node, why := f.Node, f.Node.MaintenanceReason
	// These outlast last_error, and an Ironic may keep no history.
	ownWords := strings.HasPrefix(why, "During sync_power_state") || strings.HasPrefix(why, "Redfish BIOS apply_configuration step failed")
	return node.Fault != "" && why != "" && (why == node.LastError || reason.Clip(why) == f.Record.Trouble.Last || ownWords)
}

// leaveMaintenance is for maintenance that is ours or Ironic's.
func leaveMaintenance(f *facts.Facts) *action.Step {
	switch {
	case !f.Node.Maintenance || needsShield(f):
		return nil
	case f.Node.Fault == provision.PowerFault:
		return clearMaintenance(drift.ReasonPowerFailed)
	case f.Node.Fault != "" && f.Record.Trouble.Stage != "":
		// It is cleared only for another attempt.
		return clearMaintenance(f.Record.Trouble.Stage)
	}
	return clearMaintenance(drift.ReasonUpdateFailed)
}

func onHold(f *facts.Facts, notes *track.Notes) Choice {
	hold := f.Spec().Hold
	c := Choice{Status: reason.Status{Reason: drift.ReasonOnHold, Message: hold.Reason, Wake: hold.Until}}
	if hold.Owner != "" {
		c.Message += " (" + hold.Owner + ")"
	}
	if !hold.Until.IsZero() {
		c.Message += ", until " + hold.Until.UTC().Format(time.RFC3339)
	}
	switch {
	case !f.Ours() || hold.Maintenance == f.Node.Maintenance:
	case !hold.Maintenance:
		if strings.HasPrefix(f.Node.MaintenanceReason, maintenancePrefix+"held") && f.Record.Pending == nil && !mayNeedShield(f) {
			return take(clearMaintenance(drift.ReasonUpdateFailed))
		}
	case f.Record.Pending != nil || !provision.AtRest(f.Node):
		// Maintenance stops Ironic's timeouts, so work that has begun ends first.
		if work, is := moving(f, notes); is {
			work.Paused, work.Message = true, "maintenance waits: "+work.Message
			return work
		}
		c.Message += "; maintenance waits until the node leaves " + f.Node.ProvisionState
	default:
		return take(setMaintenance("held: " + hold.Reason))
	}
	return c
}

// needsShield reports whether only maintenance keeps Ironic from stopping a machine that is in use.
func needsShield(f *facts.Facts) bool {
	return f.Ours() && f.Contents().InUse && !f.HoldsSystem() && !f.Tenant() && provision.AtRest(f.Node) && onButRecordedOff(f)
}

// mayNeedShield is also true while no reading shows that it does not.
func mayNeedShield(f *facts.Facts) bool {
	return needsShield(f) || f.Awaited || f.Unread() && f.Contents().InUse && !f.HoldsSystem() && f.Node.Power() == "off"
}

// shield returns the step that sets that maintenance, or nil.
func shield(f *facts.Facts) *action.Step {
	if state := f.Spec().State; !needsShield(f) || f.Node.Maintenance || f.Record.Pending != nil || state == inventory.Abandoned || state == inventory.Released {
		return nil
	}
	return setMaintenance("the machine is in use, and the power sync would switch it off")
}

// unshieldFirst corrects Ironic's record of the power before a step that needs the node out of maintenance.
func unshieldFirst(f *facts.Facts, step *action.Step) *action.Step {
	if !step.Request().Lasts() || step.Action == drift.PowerOn || !needsShield(f) {
		return step
	}
	return step.PreparedBy(recordPower())
}
