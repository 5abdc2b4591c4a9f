package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/inventory"
)

// Parts returns what must be read of a host's machine besides the system itself.
func Parts(host *inventory.Host) []drift.Part {
	spec := &host.Spec
	if spec.State == inventory.Abandoned || spec.State == inventory.Released {
		return nil
	}
	parts := []drift.Part{drift.PartNICs, drift.PartMedia}
	add := func(part drift.Part, needed bool) {
		if needed {
			parts = append(parts, part)
		}
	}
	add(drift.PartDisks, spec.Expect.Disks > 0)
	add(drift.PartBIOS, len(spec.BIOS) > 0)
	add(drift.PartFirmware, len(spec.FirmwareVersions) > 0)
	add(drift.PartSecureBoot, spec.BootMode == inventory.UEFI || spec.BootMode == inventory.UEFISecureBoot)
	return parts
}

// decideUnverified stops a host whose machine is unread, or is another one.
func (s *Situation) decideUnverified() (Decision, bool) {
	if s.Awaited {
		return Decision{Reason: InProgress, Message: "reading the BMC"}, true
	}
	if cause := s.Unreadable; cause != nil {
		return s.evenSo(cause.decision()), true
	}
	if wrong := s.checkIdentity(); wrong != nil {
		d := wrong.decision()
		d.Remedy = wrong.remedy
		// Ironic's power sync would act on a stranger.
		if s.ours() && !s.Node.Maintenance && s.drivesStranger(wrong) && AtRest(s.Node) {
			gated := s.gate(setMaintenance("another machine answers at its BMC address"))
			d.Step, d.Wake = gated.Step, gated.Wake
		}
		d.Edit = wrong.edit
		if s.machineOf != "" {
			// To accept it would give this host the other's disks.
			d.Message = d.Message + "; that machine is the host " + s.machineOf + "'s"
			d.Edit = nil
			d.Remedy = "Correct bmc.address, or whatever gives the BMCs their addresses."
		}
		return d, true
	}
	if part := s.unreadPart(s.essentialPart); part != "" {
		return s.evenSo(because(BMCPartial, "%s", part)), true
	}
	return Decision{}, false
}

// evenSo keeps a failure in view when the BMC cannot be read either.
func (s *Situation) evenSo(d Decision) Decision {
	if now := stateOf(s.Node); now.pace == failed {
		return Decision{Reason: now.stage, Since: s.Record.Clock.Since, Remedy: d.Reason.Remedy(),
			Message: fmt.Sprintf("the node is in %s (%s), and cannot be recovered: %s", s.Node.ProvisionState, s.lastError(), d.Message)}
	}
	return d
}

func anyPart(drift.Part) bool { return true }

// essentialPart reports whether no step can be chosen without a part of the machine.
func (s *Situation) essentialPart(part drift.Part) bool {
	known := s.Record.Owned && s.likeness(&s.Record) == journal.Alike || s.serialVouches()
	return part == drift.PartBIOS || part == drift.PartFirmware || part == drift.PartNICs && !known
}

// unreadPart words what could not be read of the system itself, or of a part that counts.
func (s *Situation) unreadPart(counts func(drift.Part) bool) string {
	machine := s.Machine
	if machine == nil {
		return ""
	}
	if machine.PowerState == "" {
		return "the BMC gives no power state"
	}
	expected := journal.Identity{Serial: s.spec().Expect.Serial, UUID: s.spec().Expect.UUID}
	if expected != (journal.Identity{}) && !expected.Matches(IdentityOf(machine)) {
		return "the host expects " + describeIdentity(expected) + ", and the BMC gives nothing to compare that with"
	}
	for _, part := range slices.Sorted(maps.Keys(machine.Unread)) {
		if counts(part) {
			return fmt.Sprintf("the BMC's %s could not be read: %s", part, machine.Unread[part])
		}
	}
	return ""
}
