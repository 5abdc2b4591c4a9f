//go:build e2e

package e2e

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

// addUnprovided declares a host that stops at manageable, where settings are applied.
func addUnprovided(s *site, name string, bios map[string]string) *host {
	h := s.add(name, "", sim.MachineSpec{BIOS: bios})
	h.State, h.InspectionMode = inventory.Manageable, inventory.InspectDisabled
	return h
}

// bmcWasSent reports whether a BMC got such a request. Only Ironic writes to one.
func bmcWasSent(h *host, method, pathEnd string) bool {
	return slices.ContainsFunc(h.machine.Requests(), func(r sim.Request) bool { return r.Method == method && strings.HasSuffix(r.Path, pathEnd) })
}

func TestBIOSAndRAIDReachTheBMCThroughIronic(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	bios := addUnprovided(s, "bios", map[string]string{"SriovGlobalEnable": "Disabled", "PowerOnDelay": "60", "QuietBoot": "true"})
	bios.BIOS = map[string]string{"SriovGlobalEnable": "Enabled", "PowerOnDelay": "120", "QuietBoot": "false"}
	hardware, software := addUnprovided(s, "hardware", nil), addUnprovided(s, "software", nil)
	hardware.RAID = &inventory.RAID{HardwareRAIDVolumes: []inventory.HardwareVolume{{Level: "1", SizeGibibytes: 100}}}
	software.RAID = &inventory.RAID{SoftwareRAIDVolumes: []inventory.SoftwareVolume{{Level: "1", SizeGibibytes: 100}}}
	s.converge()
	if got := bios.machine.State().BIOS; !maps.Equal(got, bios.BIOS) || !bmcWasSent(bios, http.MethodPatch, "/Bios/Settings") {
		t.Errorf("the BIOS has %v", got)
	}
	for _, h := range []*host{hardware, software} {
		got := h.machine.State().Volumes
		if len(got) != 1 || got[0].Level != "RAID1" || got[0].Bytes != 100<<30 || bmcWasSent(h, http.MethodPost, "/Volumes") != (h == hardware) {
			t.Errorf("%s has %+v", h.name, got)
		}
	}
	for _, h := range s.hosts {
		s.expectVerbs(h, "manage", "clean")
	}
	s.quiet()
}

func TestIncident20BIOSSettingThatNeverTakesIsStuck(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{config: "limits: {attempts: 2}"})
	h := addUnprovided(s, "a", map[string]string{"SriovGlobalEnable": "Disabled", "SetupPassword": "old"})
	h.BIOS = map[string]string{"SriovGlobalEnable": "Enabled", "SetupPassword": "hunter2hunter2"}
	h.machine.SetFaults(sim.Faults{BIOSNeverApplies: true})
	s.apply()
	entry := s.quiet().expect("stuck settings-failed", h).of(h)
	mentions(t, entry.Message, "SriovGlobalEnable")
	if cleans := slices.DeleteFunc(s.proxy.verbs(h.name), func(verb string) bool { return verb != "clean" }); len(cleans) != 2 {
		t.Errorf("want two attempts in %q", s.proxy.verbs(h.name))
	}
	if node := s.person.node(h.name); !strings.Contains(node.LastError+node.MaintenanceReason, "hunter2") {
		t.Errorf("Ironic did not quote the password, so nothing was there to hide: %+v", node)
	}
	if said := entry.Message + s.repository.git("log", "--patch", s.repository.fetchStatus()); strings.Contains(said, "hunter2") {
		t.Error("the password was printed")
	}
}

func TestRebootOfARunningHost(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	h := s.addRunning("a")
	s.converge()
	s.proxy.forget()
	h.Reboot = "1"
	s.converge()
	s.expectVerbs(h, "soft power off", "rebooting")
	s.expectRunning(h, "their-os")
	if resets := h.machine.State().Resets; resets != 2 {
		t.Errorf("the machine had %d resets", resets)
	}
	s.quiet()
}

func TestSecureBootIsTurnedOffForANewDeployment(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	h := s.addQuick("a", "live.iso")
	h.BootMode = inventory.UEFI
	h.machine.Change(func(state *sim.State) { state.SecureBoot = true })
	s.converge()
	if h.machine.State().SecureBoot || !slices.Contains(s.proxy.verbs(h.name), "put secure_boot") {
		t.Errorf("%q left it on", s.proxy.verbs(h.name))
	}
	s.quiet()
}
