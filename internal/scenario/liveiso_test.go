package scenario

import (
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

func mirror() *inventory.RAID {
	return &inventory.RAID{HardwareRAIDVolumes: []inventory.HardwareVolume{{Level: "1", SizeGibibytes: 100}}}
}

// runningLive returns a world with one host, a, that runs a live ISO.
func runningLive(t *testing.T, cleaning inventory.CleaningMode) (*World, *Host) {
	t.Helper()
	w := New(t, sim.IronicOptions{Microversion: sim.Ironic29Microversion})
	a := w.Add("a", "live.iso", sim.MachineSpec{})
	a.AutomatedCleaningMode = cleaning
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	return w, a
}

func TestALiveISOThatIsNeverCleanedGetsTheRamdiskBeforeItsDeployment(t *testing.T) {
	w := New(t, sim.IronicOptions{Microversion: sim.Ironic29Microversion})
	for name, declare := range map[string]func(*Host){
		"bios":      func(h *Host) { h.BIOS = map[string]string{"SriovGlobalEnable": "Enabled"} },
		"raid":      func(h *Host) { h.RAID = mirror() },
		"inspected": func(h *Host) { h.InspectionMode = inventory.InspectAgent },
	} {
		h := w.Add(name, "live.iso", sim.MachineSpec{})
		h.AutomatedCleaningMode = inventory.CleanDisabled
		declare(h)
	}
	w.Expect(applyAsPlanned(w), verdicts{"bios": "in-sync", "raid": "in-sync", "inspected": "in-sync"})
	w.Quiet()
}

func TestALiveISOComesBackFromNewRAIDVolumes(t *testing.T) {
	w, a := runningLive(t, inventory.CleanMetadata)
	a.RAID = mirror()
	w.Grant()
	w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
	w.Quiet()
}

func TestALiveISOStaysUpWhereItsDeployInterfaceRulesOutTheRamdisk(t *testing.T) {
	w, a := runningLive(t, inventory.CleanMetadata)
	harmless(w)
	a.RAID, a.Ironic.Interfaces = mirror(), map[string]string{"deploy": "ramdisk"}
	w.Grant()
	w.Expect(w.Apply(), verdicts{"a": "blocked unsupported"})
}

func TestALiveISOIsServicedOnlyIfItsNodeIsCleaned(t *testing.T) {
	w, a := runningLive(t, inventory.CleanDisabled)
	resets := a.Machine.State().Resets
	a.BIOS = map[string]string{"SriovGlobalEnable": "Enabled"}
	report := w.Apply()
	w.Expect(report, verdicts{"a": "drifted needs-reimage"})
	if message := report.Host("a").Message; !strings.Contains(message, "cleaning") || a.Machine.State().Resets != resets {
		t.Errorf("%q, after %q", message, w.Writes(0))
	}
	a.AutomatedCleaningMode = inventory.CleanMetadata
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
}
