package scenario

import (
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

func TestALiveISOStaysUpForRAIDWithoutARamdisk(t *testing.T) {
	w := New(t, sim.IronicOptions{Microversion: sim.Ironic29Microversion})
	w.Options.Policy.DriverInfo = nil
	a := w.Add("a", "live.iso", sim.MachineSpec{})
	a.AutomatedCleaningMode = inventory.CleanDisabled
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	harmless(w)
	a.RAID = mirror()
	w.Grant()
	w.Expect(w.Apply(), verdicts{"a": "blocked deploy-would-fail"})
}

// adoptedByIPMI returns a world with one host, a, that was found running and may now be reimaged.
func adoptedByIPMI(t *testing.T, change func(*Host)) (*World, *Host) {
	t.Helper()
	w := New(t, sim.IronicOptions{IPMI: true})
	a := w.Add("a", "", sim.MachineSpec{On: true, Root: "their-os"})
	a.BMC.Address, a.ExternallyProvisioned = a.Machine.IPMIAddress(), true
	change(a)
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	a.ExternallyProvisioned, a.Image = false, w.Image("v1.qcow2")
	return w, a
}

func TestAHostStaysUpForANetworkBootWithoutAPort(t *testing.T) {
	w, a := adoptedByIPMI(t, func(a *Host) { a.BootMACAddress = "" })
	w.Grant()
	report := w.Apply()
	w.Expect(report, verdicts{"a": "blocked deploy-would-fail"})
	if message := report.Host("a").Message; !strings.Contains(message, "port") || a.Machine.State().Running != "their-os" {
		t.Fatalf("%q, after %q", message, w.Writes(0))
	}
	a.BootMACAddress = a.Machine.State().MACs[0]
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
}

func TestAHostStaysUpForAnInspectionThatIronicLacks(t *testing.T) {
	w, a := adoptedByIPMI(t, func(*Host) {})
	harmless(w)
	a.Reinspect = "now"
	w.Grant()
	w.Expect(w.Apply(), verdicts{"a": "blocked unsupported"})
}
