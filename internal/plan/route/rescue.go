package route

import (
	"cmp"
	"fmt"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/goal"
	"github.com/metalsync/metalsync/internal/plan/grant"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/internal/plan/track"
	"github.com/metalsync/metalsync/inventory"
)

// nothingToRescue stops a host that is to be rescued and has no system of ours. Nothing is deployed
// for a rescue's sake: that would write the disks which it is meant to keep.
func nothingToRescue(f *facts.Facts) (Choice, bool) {
	switch phase := f.State().Phase; {
	case !f.WantsRescue():
		return Choice{}, false
	case f.InPool():
		c := because(drift.ReasonNotDeployed, "its node is in a pool, where only a tenant deploys and rescues")
		c.Remedy = "Declare it pooled again."
		return c, true
	case phase.HoldsSystem(), adopts(f) && (phase.BeforeCleaning() || phase == provision.Adopting):
		return Choice{}, false
	case f.Node == nil:
		return because(drift.ReasonNotDeployed, "only a deployed host can be rescued, and it has no node"), true
	}
	c := because(drift.ReasonNotDeployed, "only a deployed host can be rescued, and its node is in %s", f.Node.ProvisionState)
	if provision.HasFailed(f.Node) {
		c.Message += ": " + lastError(f)
	}
	return c, true
}

// enableRescue returns the step towards a rescue interface, or nil. Ironic's default cannot rescue,
// and it changes that of a deployed node only in maintenance.
func enableRescue(f *facts.Facts) (*action.Step, error) {
	if !f.WantsRescue() || !f.HoldsSystem() {
		return nil, nil
	}
	name, err := f.Rendering().RescueInterface()
	if err = cmp.Or(err, f.Rendering().CannotBootRamdisk()); err != nil || name == f.Node.Interfaces["rescue"] {
		return nil, err
	}
	// A login that may not finish this is stopped before the maintenance.
	if !f.Node.Maintenance && (f.Capabilities.Access.Hypothetical || f.May(nodespec.UpdateInterfaces, 0)) {
		return setMaintenance("to change the rescue interface"), nil
	}
	return action.Update(nodespec.Change{Path: "/rescue_interface", Value: name}), nil
}

// rescue returns the next step of a deployed host towards the rescue ramdisk, or nil if it runs that.
func rescue(f *facts.Facts) (*action.Step, error) {
	inRescue := f.Node.ProvisionState == provision.Rescue
	switch {
	case inRescue && onButRecordedOff(f):
		return asRepair(f, recordPower()), nil
	case inRescue && f.Power() != "off":
		return nil, nil
	case f.Node.ProvisionState == provision.Active && !f.Node.Protected:
		return action.Update(nodespec.Change{Path: "/protected", Value: true}), nil
	}
	// One that has been switched off is rescued again, since it would start from its disks.
	step := asRepair(f, action.New(drift.Rescue, drift.Disruptive, drift.ReasonRescueFailed, "cut the power and boot the rescue ramdisk; the disks are kept"))
	if facts.RescueOfCasualty(f) {
		step.Change = f.Record.Service.Outage.Change
	} else if !f.InRescue() {
		step.Change = journal.RescueChange
	}
	asStop(f, step)
	switch site := f.DriverInfo["fast_track"]; {
	case !f.Rendering().RescueNeedsFastTrack() || nodespec.Equal(true, f.Node.DriverInfo["fast_track"]):
		return step, nil
	case site != nil:
		return nil, fmt.Errorf("this Ironic keeps a rescue ramdisk from virtual media running only with fast track, and ironic.driverInfo sets fast_track to %v", site)
	}
	return step.Requiring(f.Node, nodespec.Field{Path: fastTrackPath, Value: ourFastTrack}), nil
}

// leaveRescue is for a rescue of ours that is no longer wanted. A system that is to go is not started first.
func leaveRescue(f *facts.Facts, notes *track.Notes) (*action.Step, error) {
	if f.Spec().State != inventory.Active || goal.DemandsReimage(f) && granted(f) {
		return fromActive(f, notes)
	}
	return action.New(drift.Unrescue, drift.Disruptive, drift.ReasonRescueFailed, "cut the power and boot its own system"), nil
}

func granted(f *facts.Facts) bool {
	_, missing := grant.Permit(f, goal.Cost(f))
	return missing == nil
}

// callOffRescue returns the step that stops waiting for a ramdisk that is no longer wanted, or nil.
func callOffRescue(f *facts.Facts) *action.Step {
	p := f.Record.Pending
	if !f.Record.Service.Rescued || f.WantsRescue() || f.Node == nil || f.Node.ProvisionState != provision.RescueWait || p != nil && !p.Arrived || f.Node.Maintenance {
		return nil
	}
	if _, is := unverified(f); is {
		return nil
	}
	return action.New(drift.Abort, drift.Disruptive, drift.ReasonRescueFailed, "stop waiting for the rescue ramdisk")
}

// leaveForgottenRescue returns the reboot of a machine that was in rescue when Ironic lost its node
// or went back to a backup, or nil. Ironic takes no unrescue for a node that it calls active.
func leaveForgottenRescue(f *facts.Facts) *action.Step {
	if !f.Record.Service.Rescued || facts.LiveISOLostToRescue(f) || f.Node.ProvisionState != provision.Active || drift.WantedPower(f.Spec()) == "off" {
		return nil
	}
	step := action.New(drift.Reboot, drift.Disruptive, drift.ReasonRescueFailed, "leave the rescue ramdisk, which Ironic has forgotten")
	step.Effect.Token = f.Spec().Reboot
	return step
}

// othersRescue reports whether the node is in a rescue that Git did not ask for.
func othersRescue(f *facts.Facts) bool {
	return f.InRescue() && !f.Record.Service.Rescued && (!f.WantsRescue() || f.InPool())
}
