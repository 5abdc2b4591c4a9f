package forecast

import (
	"cmp"
	"maps"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/goal"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/inventory"
)

// predictPending supposes that what is under way ends well.
func predictPending(f *facts.Facts) {
	p := f.Record.Pending
	f.Record.Pending = nil
	if p != nil && action.Of(p.Action).Request.Lasts() && f.Node != nil {
		f.Record.Pending = new(*p)
		f.Record.Pending.Accepted = true
		predict(f, &action.Step{Step: drift.Step{Action: p.Action}, On: f.Spec().BootMode == inventory.UEFISecureBoot})
	}
}

// predict replaces the node and the machine with what they will be after the pending step.
func predict(f *facts.Facts, step *action.Step) {
	var node drift.Node
	if f.Node != nil {
		node = *f.Node
	}
	node.Reservation, node.TargetPowerState = "", ""
	switch request := step.Request(); request {
	case action.CreateNode:
		node = nodespec.Apply(drift.Node{UUID: "predicted", ProvisionState: provision.Enroll, Owner: f.Capabilities.Access.Project}, step.Changes)
		node.Interfaces = merged(f.Capabilities.Drivers[node.Driver].Default, node.Interfaces)
	case action.PatchNode:
		node, f.NameHeld = nodespec.Apply(node, step.Changes), false
	case action.DeleteNode:
		f.Node = nil
		return
	case action.WritePort, action.WritePortGroup:
		node = step.Rewired(node)
	case action.SetTraits:
		node.Traits = step.Traits
	case action.SetRAID:
		node.TargetRAIDConfig = step.RAID
	case action.SetMaintenance, action.ClearMaintenance:
		node.Maintenance, node.MaintenanceReason, node.Fault = request == action.SetMaintenance, step.Text, ""
	case action.Provision:
		predictState(f, &node, step.Action)
		predictPower(f, &node, step)
	case action.Power, action.SetSecureBoot, action.EjectMedia:
		predictPower(f, &node, step)
	case action.CheckBMC, action.DrainHook, action.HealthHook, action.RecoverHook, action.Unknown:
	}
	f.Node = &node
}

func merged(base, over map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, base)
	maps.Copy(all, over)
	return all
}

// afterAbort is where an abort leaves a node, by the work that it cuts off.
//
//exhaustive:ignore // Nothing else can be aborted.
var afterAbort = map[provision.Phase]string{
	provision.Cleaning: provision.CleanFailed, provision.Inspecting: provision.InspectFailed, provision.Servicing: provision.Active,
	provision.Rescuing: provision.RescueFailed,
}

func predictState(f *facts.Facts, node *drift.Node, verb drift.Action) {
	end := action.Of(verb).Ends[0]
	if verb == drift.Abort {
		end = afterAbort[provision.Of(node).Phase]
	}
	node.ProvisionState, node.Step, node.ProvisionUpdatedAt = end, "", node.ProvisionUpdatedAt.Add(time.Second)
	if verb == drift.Undeploy {
		node.InstanceInfo, node.InstanceUUID = nil, ""
	}
	if verb == drift.Inspect && f.Record.ErasureCheck != nil {
		node.InspectionFinishedAt = node.ProvisionUpdatedAt
	}
	if p := *f.Record.Pending; p.Erases {
		p.Ran, f.Record.Pending = []string{disks.MetadataErase}, &p
	}
	if f.Record.Pending.Vouches() {
		// These are the conductor's defaults.
		node.CleanSteps, node.Erasing = nil, drift.EraseSettings{RandomPasses: 1, Zeros: true, NVMe: true, ATA: true}
	}
}

func predictPower(f *facts.Facts, node *drift.Node, step *action.Step) {
	power := cmp.Or(f.Power(), "off")
	if f.Record.Pending.Risk != drift.Safe {
		power = cmp.Or(action.Of(step.Action).Power, power)
	}
	node.PowerState, node.LastError = "power "+power, ""
	if f.Machine != nil {
		machine := predictMachine(f, step)
		machine.PowerState = map[string]string{"on": "On", "off": "Off"}[power]
		f.Machine = &machine
	}
}

func predictMachine(f *facts.Facts, step *action.Step) drift.Machine {
	machine, p := *f.Machine, f.Record.Pending
	switch row := action.Of(step.Action); {
	case row.ResetsBoot:
		machine.Media, machine.BootOverride, machine.BootMode, machine.SecureBoot = nil, "", "", nil
	case row.Request == action.EjectMedia:
		machine.Media = nil
	case row.Request == action.SetSecureBoot:
		machine.SecureBoot = &step.On
	case row.Configures && len(p.Flashes) > 0:
		machine.Firmware = merged(machine.Firmware, nil)
		for _, update := range goal.FirmwareUpdates(f) {
			machine.Firmware[update.Component] = update.Version
		}
	case row.Configures && p.RAID == "" && !p.Erases && !p.BurnsIn:
		machine.BIOS, machine.PendingBIOS = f.Spec().BIOS, nil
	}
	return machine
}
