//go:build e2e

package e2e

import (
	"testing"

	"github.com/metalsync/metalsync/internal/lab"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

func TestAnIronicWithFastTrackAndIPMI(t *testing.T) {
	t.Parallel()
	tellTogether(t, "[deploy]\nfast_track = true\n"+lab.EnableIPMI, nil, map[string]story{
		"our spare waits in the ramdisk, and is deployed":      ourSpareWaitsInTheRamdisk,
		"their spare is in sync, and is taken over":            theirSpareIsTakenOver,
		"Metal3's hosts are handed over and reimaged":          metal3sHostsAreHandedOverAndReimaged,
		"a retirement leaves no ISO":                           retirementLeavesNoISO,
		"an IPMI host goes from enrolment to retirement":       ipmiFromEnrolmentToRetirement,
		"an IPMI password that is wrong is stuck until mended": ipmiPasswordIsWrong,
	})
}

func expectInTheRamdisk(s *site, h *host) {
	s.t.Helper()
	if m := h.machine.State(); m.Running != sim.Ramdisk || m.Media == "" {
		s.t.Fatalf("fast track did not leave %s in the ramdisk: %+v", h.name, m)
	}
}

// applyUntilEjected applies a change that leaves a machine off, with the ramdisk's ISO in its drive.
// Ironic 21.4 has no request to eject that, so a person is told to.
func applyUntilEjected(s *site, h *host) {
	s.t.Helper()
	if s.ironic.Release == lab.Ironic21 {
		s.apply().expect("drifted desynced", h)
		h.machine.SetMedia("")
	}
	s.converge()
}

func ourSpareWaitsInTheRamdisk(s *site, _ func()) {
	h := s.addQuick("a", "")
	h.AutomatedCleaningMode = inventory.CleanMetadata
	s.converge()
	expectInTheRamdisk(s, h)
	s.quiet()

	h.Image, h.Online = s.image("v1.qcow2"), new(true)
	s.converge()
	s.expectVerbs(h, "manage", "provide", "active")
	s.expectRunning(h, h.Image.URL)
	s.quiet()
}

func theirSpareIsTakenOver(s *site, _ func()) {
	h := foreignNode(s, "spare")
	s.person.patch(h.name, "/automated_clean", true)
	s.person.provision(h.name, "provide", "available")
	expectInTheRamdisk(s, h)
	h.BMC, h.BootMACAddress = inventory.BMC{Address: h.machine.Address(), CredentialsName: "bmc"}, h.machine.State().MACs[0]
	h.InspectionMode = inventory.InspectDisabled
	s.declare(h)
	s.converge()
	s.expectNoWrites()

	// The ramdisk is not a running system.
	h.TakeOver, h.Online = true, new(false)
	applyUntilEjected(s, h)
	if m := h.machine.State(); m.On || m.Media != "" {
		s.t.Errorf("on: %t, with media %q", m.On, m.Media)
	}

	// The agent saw no cleaning, so it does not know what the disks hold.
	h.Image, h.Online = s.image("v1.qcow2"), new(true)
	s.apply().expect("blocked wipe-not-granted", h)
	s.grant()
	s.converge()
	s.expectRunning(h, h.Image.URL)
	s.quiet()
}

func retirementLeavesNoISO(s *site, _ func()) {
	h := s.addRunning("a")
	s.converge()
	h.State, h.ExternallyProvisioned, h.Online = inventory.Retired, false, nil
	s.grant()
	applyUntilEjected(s, h)
	if m := h.machine.State(); m.On || m.Media != "" || m.Root != "" || m.Data != "" || s.person.hasNode(h.name) {
		s.t.Errorf("the machine is left as %+v; its node is left: %t", m, s.person.hasNode(h.name))
	}
	s.quiet()
}
