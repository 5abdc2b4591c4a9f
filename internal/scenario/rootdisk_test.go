package scenario

import (
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

var ironic29 = sim.IronicOptions{Microversion: sim.Ironic29Microversion}

func expectLoss(w *World, name string, loss drift.Loss, phrases ...string) {
	w.T.Helper()
	w.Commit()
	host := w.Plan().Report.Host(name)
	if host.Loss != loss || host.Grant == nil {
		w.T.Fatalf("it loses %q, want %q: %+v", host.Loss, loss, host)
	}
	for _, phrase := range phrases {
		if !strings.Contains(host.Grant.Loses, phrase) {
			w.T.Errorf("the grant lacks %q: %s", phrase, host.Grant.Loses)
		}
	}
}

func reimageKeepsData(w *World, a *Host) {
	w.T.Helper()
	w.Grant()
	w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
	if got := a.Machine.State(); got.Root != a.Image.URL || got.Data != "ceph" {
		w.T.Errorf("the disks hold %q and %q", got.Root, got.Data)
	}
	w.Quiet()
}

func TestAnAdoptedHostMayLoseAnyDiskUntilAHintNamesItsRoot(t *testing.T) {
	w := New(t, ironic29)
	a := w.Add("a", "", sim.MachineSpec{On: true, Root: "theirs", Data: "ceph", Disks: []int{960, 480}, DiskSerials: []string{"ROOT", "DATA"}})
	a.ExternallyProvisioned = true
	w.Apply()
	a.ExternallyProvisioned, a.Image = false, w.Image("v2.qcow2")
	expectLoss(w, "a", drift.LosesAnyDisk, "any disk", "rootDeviceHints.serialNumber", "ROOT (960 GiB), DATA (480 GiB)")
	a.RootDeviceHints = &inventory.RootDeviceHints{SerialNumber: "ROOT"}
	expectLoss(w, "a", drift.LosesNamedDisk, "serial ROOT")
	reimageKeepsData(w, a)
}

func TestLaterDeploymentsAreHeldToTheFirstOnesDisk(t *testing.T) {
	for name, declare := range map[string]func(*Host){
		"listed by the BMC": func(h *Host) { h.InspectionMode = inventory.InspectFast },
		"named, and inspected": func(h *Host) {
			h.InspectionMode, h.RootDeviceHints = inventory.InspectAgent, &inventory.RootDeviceHints{DeviceName: "/dev/sda"}
		},
	} {
		for _, lose := range []string{"nothing", "the journal", "the database"} {
			t.Run(name+", losing "+lose, func(t *testing.T) {
				w := New(t, ironic29)
				a := w.Add("a", "v1.qcow2", sim.MachineSpec{DiskSerials: []string{"ROOT", "DATA"}})
				declare(a)
				w.Expect(w.Apply(), verdicts{"a": "in-sync"})
				a.Machine.Change(func(s *sim.State) { s.Data = "ceph" })
				a.Machine.SetFaults(sim.Faults{SwapDiskNames: true})
				switch lose {
				case "the journal":
					w.DeleteRef(StatusRef)
				case "the database":
					w.Ironic.EraseDatabase()
				}
				w.Expect(w.Apply(), verdicts{"a": "in-sync"})
				a.Image = w.Image("v2.qcow2")
				expectLoss(w, "a", drift.LosesRootDisk, "the root disk, serial ROOT; data disks are kept")
				reimageKeepsData(w, a)
			})
		}
	}
}

func TestARootDiskThatCannotBeLearntIsNotPromised(t *testing.T) {
	for name, c := range map[string]struct {
		faults sim.Faults
		hints  *inventory.RootDeviceHints
	}{
		"no serials":                   {faults: sim.Faults{HideDiskSerials: true}},
		"other serials than the disks": {faults: sim.Faults{OtherDiskSerials: true}},
		"a name that no BMC knows":     {hints: &inventory.RootDeviceHints{DeviceName: "/dev/sda"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := New(t, sim.IronicOptions{})
			w.Options.Policy.Attempts = 1
			a := w.Add("a", "v1.qcow2", sim.MachineSpec{})
			a.RootDeviceHints = c.hints
			a.Machine.SetFaults(c.faults)
			w.Expect(w.Apply(), verdicts{"a": "in-sync"})
			a.Image = w.Image("v2.qcow2")
			expectLoss(w, "a", drift.LosesAnyDisk)
		})
	}
}

func TestAHintThatMatchesNothingCostsNoSecondGrant(t *testing.T) {
	for name, correct := range map[string]func(*Host, *World){
		"removed":  func(a *Host, _ *World) { a.RootDeviceHints = nil },
		"reverted": func(a *Host, w *World) { a.RootDeviceHints, a.Image = nil, w.Image("v1.qcow2") },
		"adopted":  func(a *Host, _ *World) { a.RootDeviceHints, a.Image, a.ExternallyProvisioned = nil, nil, true },
	} {
		t.Run(name, func(t *testing.T) {
			w, a := running(t, ironic29)
			w.Options.Policy.Attempts = 1
			a.Image, a.RootDeviceHints = w.Image("v2.qcow2"), &inventory.RootDeviceHints{SerialNumber: "TYPO"}
			expectLoss(w, "a", drift.LosesNamedDisk, "serial TYPO, which may hold data")
			w.Grant()
			// The failure is first seen only after the correction.
			dieAfter(w, "a deleted")
			before := timesAsked(w, "a active")
			applyUntilKilled(w, func() bool { return timesAsked(w, "a active") > before })
			w.Sleep(10 * time.Minute)
			correct(a, w)
			w.Expect(w.Apply(), verdicts{"a": "in-sync"})
			if got := a.Machine.State(); got.Data != "ceph" || !got.On {
				t.Errorf("%+v", got)
			}
		})
	}
}

func TestAHalfWrittenDiskIsNotAdopted(t *testing.T) {
	w, a := running(t, ironic29)
	a.Image = w.Image("v2.qcow2")
	a.Machine.SetFaults(sim.Faults{FailDeployStep: true})
	w.Grant()
	w.Expect(w.Apply(), verdicts{"a": "stuck deploy-failed"})
	a.ExternallyProvisioned = true
	w.Expect(w.Apply(), verdicts{"a": "blocked deploy-owed"})
	w.Quiet()
}

func TestOnlyErasureThatWasSeenIsRecorded(t *testing.T) {
	retire := func(w *World, a *Host) string {
		a.State = inventory.Retired
		w.Grant()
		report := w.Apply()
		w.Expect(report, verdicts{"a": "in-sync"})
		return report.Ended[0].Erased
	}
	t.Run("an Ironic that erases nothing", func(t *testing.T) {
		w, a := running(t, sim.IronicOptions{NoEraseSteps: true})
		if erased := retire(w, a); a.Machine.State().Data != "" || !strings.HasPrefix(erased, "every disk, by") {
			t.Errorf("the data disk holds %q after: %s", a.Machine.State().Data, erased)
		}
	})
	t.Run("a disk that is skipped", func(t *testing.T) {
		w, a := running(t, ironic29)
		serial := a.Machine.State().DiskSerials[1]
		a.Ironic.Properties = map[string]any{"skip_block_devices": []any{map[string]any{"serial": serial}}}
		a.State = inventory.Available
		expectLoss(w, "a", drift.LosesEveryDisk, "even the partitions", serial)
		w.Grant()
		w.Expect(w.Apply(), verdicts{"a": "in-sync"})
		a.Ironic.Properties["skip_block_devices"] = []any{}
		a.State, a.RootDeviceHints = "", &inventory.RootDeviceHints{SerialNumber: serial}
		w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
		a.Ironic.Properties["skip_block_devices"] = []any{map[string]any{"serial": serial}}
		if erased := retire(w, a); a.Machine.State().Data != "ceph" || !strings.Contains(erased, "except") || !strings.Contains(erased, serial) {
			t.Errorf("the data disk holds %q after: %s", a.Machine.State().Data, erased)
		}
	})
}

func TestAPowerCutDuringADeploymentIsNoticedInMinutes(t *testing.T) {
	w := New(t, ironic29)
	w.Options.Policy.Attempts = 1
	a := w.Add("a", "v1.qcow2", sim.MachineSpec{})
	dieAfter(w, "a active")
	w.Sleep(15 * time.Second)
	a.Machine.PowerOff()
	report := w.ApplyFor(3 * time.Minute)
	if host := report.Host("a"); host.Verdict != drift.Stuck || !strings.Contains(host.Message, "the machine is off") {
		t.Errorf("%+v", host)
	}
}

func TestFastTrackIsNoDriftAndLeavesNoISOBehind(t *testing.T) {
	w := New(t, sim.IronicOptions{Microversion: sim.Ironic29Microversion, FastTrack: true})
	a := w.Add("a", "", sim.MachineSpec{})
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	if got := a.Machine.State(); !got.On || got.Media == "" {
		t.Fatalf("it is not on fast track: %+v", got)
	}
	w.Sleep(time.Hour)
	w.Quiet()
	a.State = inventory.Retired
	w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
	if got := a.Machine.State(); got.On || got.Media != "" {
		t.Errorf("%+v", got)
	}
}

func TestADiskThatIsSkippedToGetPastAFailedWipeIsNotRecordedAsErased(t *testing.T) {
	w, a := running(t, ironic29)
	a.State = inventory.Retired
	a.Machine.SetFaults(sim.Faults{FailCleanStep: true})
	w.Grant()
	w.Expect(w.Apply(), verdicts{"a": "stuck clean-failed"})
	a.Machine.SetFaults(sim.Faults{})
	serial := a.Machine.State().DiskSerials[1]
	a.Ironic.Properties = map[string]any{"skip_block_devices": []any{map[string]any{"serial": serial}}}
	report := w.Apply()
	w.Expect(report, verdicts{"a": "in-sync"})
	if erased := report.Ended[0].Erased; a.Machine.State().Data != "ceph" || !strings.Contains(erased, "except") || !strings.Contains(erased, serial) {
		t.Errorf("the data disk holds %q after: %s", a.Machine.State().Data, erased)
	}
}
