package scenario

import (
	"testing"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

func TestRAIDNeedsAGrantOnlyOnAHostWithContents(t *testing.T) {
	for name, raid := range map[string]*inventory.RAID{
		"hardware": {HardwareRAIDVolumes: []inventory.HardwareVolume{{Level: "1", SizeGibibytes: 100}}},
		"software": {SoftwareRAIDVolumes: []inventory.SoftwareVolume{{Level: "1", SizeGibibytes: 100}}},
	} {
		t.Run(name, func(t *testing.T) {
			w, a := running(t, sim.IronicOptions{})
			fresh := w.Add("fresh", "v1.qcow2", sim.MachineSpec{})
			fresh.RAID = raid
			w.Expect(applyAsPlanned(w), verdicts{"fresh": "in-sync"})
			a.RAID = raid
			report := w.Apply()
			w.Expect(report, verdicts{"a": "blocked wipe-not-granted"})
			if report.Host("a").Loses != drift.AllDisks || a.Machine.State().Data != "ceph" {
				t.Fatalf("loses %q", report.Host("a").Loses)
			}
			w.Grant()
			w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
			for _, host := range []*Host{a, fresh} {
				got := host.Machine.State()
				if len(got.Volumes) != 1 || got.Volumes[0].Level != "RAID1" || got.Volumes[0].Software != (name == "software") || got.Running != host.Image.URL {
					t.Errorf("%s has %+v and runs %q", got.Name, got.Volumes, got.Running)
				}
			}
			w.Quiet()

			// A new image leaves the volumes, and what else is on them, alone.
			a.Machine.Change(func(s *sim.State) { s.Data = "ceph" })
			a.Image = w.Image("v2.qcow2")
			w.Grant()
			w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
			if a.Machine.State().Data != "ceph" {
				t.Error("the data is gone")
			}
		})
	}
}

func TestEmptyRAIDListDeletesTheVolumes(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	a := w.Add("a", "", sim.MachineSpec{})
	a.RAID = &inventory.RAID{HardwareRAIDVolumes: []inventory.HardwareVolume{{Level: "1"}}}
	w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
	a.RAID = nil
	w.Apply()
	if len(a.Machine.State().Volumes) != 1 {
		t.Fatal("volumes that are not declared are left alone")
	}
	a.RAID = &inventory.RAID{HardwareRAIDVolumes: []inventory.HardwareVolume{}}
	w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
	if len(a.Machine.State().Volumes) != 0 {
		t.Error(a.Machine.State().Volumes)
	}
	w.Quiet()
}

func TestRAIDThatDoesNotFitIsStuck(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	a := w.Add("a", "v1.qcow2", sim.MachineSpec{})
	a.RAID = &inventory.RAID{HardwareRAIDVolumes: []inventory.HardwareVolume{{Level: "6"}}}
	w.Expect(w.Apply(), verdicts{"a": "stuck settings-failed"})
	if got := timesAsked(w, "a clean"); got != 3 || a.Machine.State().Installs != 0 {
		t.Fatalf("%q", w.Writes(0))
	}
	w.Quiet()
	a.RAID.HardwareRAIDVolumes[0].Level = "1"
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	w.Quiet()
}

func TestBootModeAndSecureBootAreSetByADeployment(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	for _, mode := range []inventory.BootMode{inventory.UEFI, inventory.UEFISecureBoot, inventory.Legacy} {
		w.Add(string(mode), "v1.qcow2", sim.MachineSpec{}).BootMode = mode
	}
	expectModes := func() {
		t.Helper()
		report := applyAsPlanned(w)
		for name, host := range w.Hosts {
			got := host.Machine.State()
			w.Expect(report, verdicts{name: "in-sync"})
			if got.SecureBoot != (host.BootMode == inventory.UEFISecureBoot) || (got.BootMode == "Legacy") != (host.BootMode == inventory.Legacy) {
				t.Errorf("%s boots by %s, secure boot %v", name, got.BootMode, got.SecureBoot)
			}
		}
		w.Quiet()
	}
	expectModes()

	// A system that was installed for one mode does not boot in the other.
	w.Hosts["legacy"].BootMode = inventory.UEFISecureBoot
	w.Hosts["UEFI"].BootMode = inventory.Legacy
	w.Expect(w.Apply(), verdicts{"legacy": "drifted needs-reimage", "UEFI": "drifted needs-reimage"})
	grantOffered(w, "legacy")
	grantOffered(w, "UEFI")
	expectModes()
}

// Ironic's request changes the setting and no more, and firmware reads it only as it starts.
func TestWithoutServicingSecureBootWaitsForAReimage(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	for _, mode := range []inventory.BootMode{inventory.UEFISecureBoot, inventory.UEFI} {
		resets := a.Machine.State().Resets
		a.BootMode = mode
		w.Expect(w.Apply(), verdicts{"a": "drifted needs-reimage"})
		if a.Machine.State().Resets != resets {
			t.Fatal("a running host was reset")
		}
		grantOffered(w, "a")
		w.Expect(w.Apply(), verdicts{"a": "in-sync"})
		if a.Machine.State().SecureBoot != (mode == inventory.UEFISecureBoot) {
			t.Fatalf("%s did not take", mode)
		}
	}
}

func TestSecureBootOfARunningHostComesWithAReboot(t *testing.T) {
	c := newCluster(t, 1, 1, withServicing)
	host := c.Hosts["h000"]
	for _, mode := range []inventory.BootMode{inventory.UEFISecureBoot, inventory.UEFI} {
		host.BootMode, c.events = mode, nil
		c.expectAll(applyAsPlanned(c.World), "in-sync")
		if got := host.Machine.State(); got.SecureBoot != (mode == inventory.UEFISecureBoot) || got.Installs != 1 || c.story("h000") != "drain harm health" {
			t.Errorf("%s: %s, secure boot %v", mode, c.story("h000"), got.SecureBoot)
		}
		c.Quiet()
	}
}

func TestSecureBootThatNeverTakesIsStuck(t *testing.T) {
	w, a := running(t, withServicing)
	a.BootMode = inventory.UEFISecureBoot
	w.Fleet.OnHarm(func(sim.Harm) { a.Machine.Change(func(s *sim.State) { s.SecureBoot = false }) })
	w.Expect(w.Apply(), verdicts{"a": "stuck settings-failed"})
	if timesAsked(w, "a rebooting") != 3 {
		t.Errorf("%q", w.Writes(0))
	}
	w.Quiet()
}

func TestCustomDeployAndDeploySteps(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	custom, stepped := w.Add("custom", "", sim.MachineSpec{}), w.Add("stepped", "v1.qcow2", sim.MachineSpec{})
	custom.CustomDeploy = &inventory.CustomDeploy{Method: sim.CustomDeployStep}
	custom.Online = new(true)
	stepped.DeploySteps = []inventory.DeployStep{{Interface: "bios", Step: "apply_configuration", Priority: 150, Args: map[string]any{
		"settings": []any{map[string]any{"name": "LogicalProc", "value": "Disabled"}},
	}}}
	w.Expect(applyAsPlanned(w), verdicts{"custom": "in-sync", "stepped": "in-sync"})
	if got := custom.Machine.State().Running; got != "custom:"+sim.CustomDeployStep || stepped.Machine.State().BIOS["LogicalProc"] != "Disabled" {
		t.Errorf("custom runs %q, and stepped has %v", got, stepped.Machine.State().BIOS)
	}
	w.Quiet()
	custom.CustomDeploy.Method, stepped.DeploySteps = "no_such_step", nil
	w.Expect(w.Apply(), verdicts{"custom": "blocked wipe-not-granted", "stepped": "drifted needs-reimage"})
	w.Grant()
	w.Expect(w.Apply(), verdicts{"custom": "stuck deploy-failed"})
	w.Quiet()
}

func TestLostHardwareIsAFinding(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	a := w.Add("a", "v1.qcow2", sim.MachineSpec{Model: "R650", MemoryGiB: 64, CPUs: 2, MACs: []string{"00:00:5e:00:53:01", "00:00:5e:00:53:02"}})
	a.Expect = inventory.Expect{Model: "R650", MemoryGiB: 64, CPUs: 2, Disks: 2, NICs: 2}
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	a.Machine.LoseDIMM()
	a.Machine.LoseDisk()
	a.Machine.Change(func(s *sim.State) { s.Model, s.CPUs, s.MACs = "R640", 1, s.MACs[:1] })
	before := len(w.Ironic.Writes())
	report := w.Apply()
	w.Expect(report, verdicts{"a": "drifted desynced"})
	if len(w.Writes(before)) > 0 {
		t.Errorf("wrote %q", w.Writes(before))
	}
	for field, values := range map[string][2]string{"model": {"R650", "R640"}, "memoryGiB": {"64", "48"}, "cpus": {"2", "1"}, "disks": {"2", "1"}, "nics": {"2", "1"}} {
		expectFinding(t, report.Host("a"), drift.Finding{Code: "hardware", Field: field, Git: values[0], BMC: values[1]})
	}
	w.Quiet()
}
