package compare

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/identity"
	"github.com/metalsync/metalsync/internal/plan/reason"
	"github.com/metalsync/metalsync/inventory"
)

// Unread words what the BMC did not say, so that the findings may be too few. It is empty if nothing is missing.
func Unread(f *facts.Facts) string { return Doubt(f).Message }

// Doubt says why a host without findings is still not known to be in sync, or is zero.
func Doubt(f *facts.Facts) reason.Status {
	m := f.Machine
	if m == nil {
		return reason.Status{}
	}
	status := Missing(f, func(part drift.Part) bool { return !Dispensable(f, part) })
	switch {
	case status.Reason != "":
	case f.PoolAtWork():
		// Someone else's deployment or cleaning switches the machine on and off.
	case m.Power() == "":
		status = partial("Wait for it, or look at the machine's console and power supply.", "the machine is neither on nor off: the BMC says %s", m.PowerState)
	case m.Unsettled():
		status = partial("Wait for it. If that lasts, look at the machine's console.", "the BMC gives the system's state as %s", m.State)
	case len(m.UnlistedFirmware) > 0 && m.Power() == "on":
		status = partial("Correct the component, or remove its version. A NIC is nic: and the Id or serial number of its network adapter.",
			"the BMC gives no firmware version for %s", strings.Join(m.UnlistedFirmware, ", "))
	}
	return status
}

// Missing is what keeps a reading from being acted on: in the system itself, or in the parts that count.
func Missing(f *facts.Facts, counts func(drift.Part) bool) reason.Status {
	m := f.Machine
	switch {
	case m == nil:
		return reason.Status{}
	case m.PowerState == "":
		return partial("Restart the BMC, and check that the machine is seated and has power.", "the BMC gives no power state that Redfish defines")
	case m.State == "Updating":
		return partial("Wait for the update to end. Nothing is done to the machine until then.", "the BMC gives the system's state as Updating")
	case identity.Unconfirmed(f) != "":
		return partial("Expect a value that this BMC gives.", "the host expects %s, and the BMC gives nothing to compare that with", identity.Unconfirmed(f))
	}
	for _, part := range slices.Sorted(maps.Keys(m.Unread)) {
		if counts(part) {
			return UnreadPart(m, part)
		}
	}
	return reason.Status{}
}

// UnreadPart gives the BMC's words for one part, and the remedy that fits them.
func UnreadPart(m *drift.Machine, part drift.Part) reason.Status {
	return partial(m.Refusals[part].Remedy(), "the BMC's %s could not be read: %s", part, m.Unread[part])
}

func partial(remedy, format string, args ...any) reason.Status {
	status := reason.Because(drift.ReasonBMCPartial, format, args...)
	status.Remedy = remedy
	return status
}

// Dispensable reports whether the BMC refuses a part for good, and the host declares nothing that
// only this part could confirm. A failure that may pass is never taken lightly.
func Dispensable(f *facts.Facts, part drift.Part) bool {
	if !f.Machine.Refusals[part].Lasts() {
		return false
	}
	switch spec := f.Spec(); part {
	case drift.PartNICs:
		return spec.Expect.NICs == 0
	case drift.PartMedia:
		return !nodespec.Live(spec) || spec.ExternallyProvisioned || spec.State != inventory.Active || !BootsFromMedia(f)
	case drift.PartSecureBoot:
		return spec.BootMode != inventory.UEFISecureBoot
	case drift.PartBootMode, drift.PartProcessors, drift.PartMemory, drift.PartDrives, drift.PartAdapters, drift.PartPowerSupplies, drift.PartLog,
		drift.PartVolumes:
		return true
	case drift.PartBIOS, drift.PartFirmware, drift.PartDisks:
	}
	return false
}

// BootsFromMedia reports whether Ironic boots the host's node through a virtual drive.
func BootsFromMedia(f *facts.Facts) bool {
	return f.Node != nil && strings.HasSuffix(f.Node.Interfaces["boot"], "virtual-media")
}

// Undeployable says what the BMC refuses that a deployment needs, or is zero: the settings that go
// before it, or the licence for the drive that it boots from. So does a declared NIC that it lacks.
func Undeployable(f *facts.Facts) reason.Status {
	return cmp.Or(refused(f, "deployed", drift.PartBIOS, drift.PartFirmware, drift.PartMedia), lacksNIC(f))
}

// Unofferable says which of the settings that an idle machine is to be offered with cannot be read, or is zero.
func Unofferable(f *facts.Facts) reason.Status {
	return refused(f, "made available", drift.PartBIOS, drift.PartFirmware)
}

func refused(f *facts.Facts, becoming string, parts ...drift.Part) reason.Status {
	if f.Machine == nil {
		return reason.Status{}
	}
	for _, part := range parts {
		// Ironic's account may have rights that ours lacks, but no other licence.
		unlicensed := f.Machine.Refusals[part] == drift.RefusalLicence && BootsFromMedia(f)
		if f.Machine.Unread[part] != "" && (part != drift.PartMedia || unlicensed) {
			status := UnreadPart(f.Machine, part)
			status.Reason, status.Message = drift.ReasonUnsupported, "it cannot be "+becoming+", because "+status.Message
			return status
		}
	}
	return reason.Status{}
}
