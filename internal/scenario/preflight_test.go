package scenario

import (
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
