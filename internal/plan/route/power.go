package route

import (
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/goal"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/internal/plan/reason"
	"github.com/metalsync/metalsync/internal/plan/track"
)

// reconcilePower returns the power step that the host needs in its goal's state, or nil.
func reconcilePower(f *facts.Facts, notes *track.Notes) *action.Step {
	r, spec := &f.Record, f.Spec()
	want, ironic, actual := drift.WantedPower(spec), f.Node.Power(), f.Power()
	differs := want != "" && (ironic != "" && ironic != want || actual != "" && actual != want)
	rebootOwed := r.Requests.Reboot != spec.Reboot
	// The machine's power shows a shutdown whose record went with its node.
	shutDown := r.Restart.Shutdown == journal.Hard || actual == "off" && rebootOwed
	switch {
	case differs && want == "off":
		return asRepair(f, asStop(f, powerOff(f)))
	case shutDown && r.Service.Rebooting() && want != "off" && (ironic == "off" || rebootOwed):
		return reboot(f)
	case differs:
		step := powerOn("")
		if actual == "off" {
			// A machine that starts afresh needs no reboot as well.
			step.Effect.Token = spec.Reboot
			protectUse(f, step)
		}
		return asRepair(f, step)
	case r.Watch.PowerUnsynced && want == "on":
		return powerOn("unless it is on, which Ironic did not check during maintenance")
	case !rebootOwed || actual == "off":
		notes.RebootServed = true
		return nil
	}
	return reboot(f)
}

// asStop makes a step wait for the grant that limits.stopsPerChange may ask for.
func asStop(f *facts.Facts, step *action.Step) *action.Step {
	if f.Record.Service.StopNeedsGrant {
		step.Needs = step.Needs.And(disks.Cost{Scope: disks.Stop})
	}
	return step
}

func powerOn(detail string) *action.Step {
	return action.New(drift.PowerOn, drift.Disruptive, drift.ReasonPowerFailed, detail)
}

// onButRecordedOff reports whether Ironic's power sync would switch the running machine off.
func onButRecordedOff(f *facts.Facts) bool { return f.Node.Power() == "off" && f.FreshPower() == "on" }

// recordPower changes only Ironic's record, since Ironic leaves a machine that is on as it is.
func recordPower() *action.Step { return powerOn("have Ironic note that the machine is on") }

// reboot asks the system to shut down, and then starts the machine whether or not it did. Ironic
// takes a soft reboot for done when the machine is on, even if the system ignored it.
func reboot(f *facts.Facts) (step *action.Step) {
	token := f.Spec().Reboot
	switch {
	case f.Record.Restart.Shutdown == journal.Hard || f.Power() == "off":
		step = action.New(drift.Reboot, drift.Disruptive, drift.ReasonPowerFailed, "start it again, by a reset if it has not shut down")
		step.Effect.Token = token
	case f.Spec().DisablePowerOff:
		step = action.New(drift.SoftReboot, drift.Disruptive, drift.ReasonPowerFailed, "ask the system to restart")
		step.Effect.Soft, step.Effect.Token = true, token
	default:
		step = action.New(drift.ShutDown, drift.Disruptive, drift.ReasonPowerFailed, "ask the system to shut down")
		step.Effect.Soft, step.Effect.Token = true, token
	}
	step.Change = journal.RebootChange(reason.Clip(token))
	return step
}

func powerOff(f *facts.Facts) *action.Step {
	step := action.New(drift.PowerOff, drift.Disruptive, drift.ReasonPowerFailed, "")
	if f.InService() && f.Power() != "off" {
		step.Change = "power off"
		if f.Record.Restart.Shutdown == journal.Soft {
			step.Verb, step.Detail, step.Effect.Soft = action.SoftPowerOff, "ask the system to shut down", true
		}
	}
	protectUse(f, step)
	return step
}

// ejectSince is the microversion from which Ironic's Redfish driver ejects on request.
const ejectSince = 90

// ejectRamdisk returns the step that removes the ISO which fast track leaves in a machine that
// Ironic has powered off, or nil. Anyone else's media stay.
func ejectRamdisk(f *facts.Facts) *action.Step {
	if f.Machine.Power() != "off" || f.State().Phase != provision.Idle || !f.May(nodespec.DetachMedia, ejectSince) {
		return nil
	}
	if goal.KeepsRamdisk(f) || !slices.ContainsFunc(f.Machine.Media, func(m drift.Media) bool { return goal.IsRamdisk(f.Node, m) }) {
		return nil
	}
	return action.New(drift.EjectMedia, drift.Disruptive, drift.ReasonUpdateFailed, "take the ramdisk's ISO out")
}
