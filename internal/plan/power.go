package plan

import (
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/redact"
	"github.com/metalsync/metalsync/inventory"
)

// mendPower returns the power step that the host needs in its goal's state, or nil.
func (s *Situation) mendPower() *Step {
	r, spec := s.Record, s.spec()
	want, ironic, actual := drift.WantedPower(spec), s.Node.Power(), s.power()
	differs := want != "" && (ironic != "" && ironic != want || actual != "" && actual != want)
	// The machine's power shows a shutdown whose record went with its node.
	shutDown := r.SoftFailed || actual == "off" && r.Reboot != spec.Reboot
	midReboot := shutDown && r.Outage != nil && strings.HasPrefix(r.Outage.Change, rebootChange)
	switch {
	case differs && want == "off":
		return s.asRepair(s.asStop(s.powerOff()))
	case midReboot && want != "off" && (ironic == "off" || r.Reboot != spec.Reboot):
		return s.reboot()
	case differs:
		step := powerOn("")
		if actual == "off" {
			// A machine that starts afresh needs no reboot as well.
			step.effect.Token = spec.Reboot
			s.protectUse(step)
		}
		return s.asRepair(step)
	case s.Node.ProvisionState == active && s.misrecorded():
		return s.asRepair(recordPower())
	case r.Reboot == spec.Reboot || actual == "off":
		s.Record.Reboot = spec.Reboot
		return nil
	}
	return s.reboot()
}

func powerOn(detail string) *Step {
	step := newStep(drift.PowerOn, drift.Disruptive, PowerFailed, detail)
	step.Verb = "power on"
	return step
}

// misrecorded reports whether Ironic's power sync would switch the running machine off.
func (s *Situation) misrecorded() bool {
	return s.Node.Power() == "off" && s.witness().Power() == "on"
}

// recordPower changes only Ironic's record, since Ironic leaves a machine that is on as it is.
func recordPower() *Step { return powerOn("have Ironic note that the machine is on") }

// needsShield reports whether only maintenance keeps Ironic from stopping a machine that is in use.
func (s *Situation) needsShield() bool {
	return s.ours() && s.contents().InUse && !stateOf(s.Node).phase.holdsSystem() && AtRest(s.Node) && s.misrecorded()
}

// shield returns the step that gives it that, or nil.
func (s *Situation) shield() *Step {
	goal := s.spec().State
	if !s.needsShield() || s.Node.Maintenance || s.Record.Pending != nil || goal == inventory.Abandoned || goal == inventory.Released {
		return nil
	}
	return setMaintenance("the machine is in use, and the power sync would switch it off")
}

// unshieldFirst puts the record right before a step that needs the node out of maintenance.
func (s *Situation) unshieldFirst(step *Step) *Step {
	if !step.lasts() || step.Action == drift.PowerOn || !s.needsShield() {
		return step
	}
	return step.first(recordPower())
}

const rebootChange = "reboot "

// reboot asks the system to shut down, and then starts the machine whether or not it did. Ironic
// takes a soft reboot for done when the machine is on, even if the system ignored it.
func (s *Situation) reboot() *Step {
	step := newStep(drift.ShutDown, drift.Disruptive, PowerFailed, "ask the system to shut down")
	switch token := s.spec().Reboot; {
	case s.Record.SoftFailed || s.power() == "off":
		step = newStep(drift.Reboot, drift.Disruptive, PowerFailed, "start it again, by a reset if it has not shut down")
		step.Verb, step.effect.Token = "rebooting", token
	case s.spec().DisablePowerOff:
		step = newStep(drift.SoftReboot, drift.Disruptive, PowerFailed, "ask the system to restart")
		step.Verb = "soft rebooting"
		step.effect.Soft = true
		step.effect.Token = token
	default:
		step.Verb, step.effect.Soft = "soft power off", true
	}
	step.Change = rebootChange + clip(s.spec().Reboot)
	return step
}

func (s *Situation) powerOff() *Step {
	step := newStep(drift.PowerOff, drift.Disruptive, PowerFailed, "")
	step.Verb = "power off"
	if s.inService() && s.power() != "off" {
		step.Change = "power off"
		if !s.Record.SoftFailed {
			step.Verb = "soft power off"
			step.Detail = "ask the system to shut down"
			step.effect.Soft = true
		}
	}
	s.protectUse(step)
	return step
}

// ejectSince is the microversion from which Ironic's Redfish driver ejects on request.
const ejectSince = 90

// ejectRamdisk returns the step that removes the ISO which fast track leaves in a machine that
// Ironic has powered off, or nil. Anyone else's media stay.
func (s *Situation) ejectRamdisk() *Step {
	if s.Machine.Power() != "off" || stateOf(s.Node).phase != idle || !s.may(nodespec.DetachMedia, ejectSince) {
		return nil
	}
	iso := redact.URL(nodespec.Text(s.Node.DriverInfo["deploy_iso"]))
	ramdisk := func(m drift.Media) bool {
		return m.Inserted && m.Image != "" && (m.Image == iso || strings.Contains(m.Image, s.Node.UUID))
	}
	if !slices.ContainsFunc(s.Machine.Media, ramdisk) {
		return nil
	}
	return newStep(drift.EjectMedia, drift.Disruptive, UpdateFailed, "take the ramdisk's ISO out")
}
