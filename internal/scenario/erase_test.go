package scenario

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

// toErase returns a world whose one host, a, runs with the drives D1 and D2, and is to be retired.
func toErase(t *testing.T, method inventory.EraseMode, nvme bool, options sim.IronicOptions) (*World, *Host) {
	t.Helper()
	w := New(t, options)
	a := w.Add("a", "v1.qcow2", sim.MachineSpec{NVMe: nvme, DiskSerials: []string{"D1", "D2"}})
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	a.State, a.Online, a.Erase = inventory.Retired, nil, method
	return w, a
}

// applyUntilStep applies until the node of the host a is in a clean step, and the journal has seen that.
func applyUntilStep(w *World, step string) {
	w.T.Helper()
	for range 100 {
		w.ApplyFor(3 * time.Second)
		if node, _ := w.Ironic.Node("a"); node.CleanStep["step"] == step {
			w.ApplyFor(time.Second)
			return
		}
	}
	w.T.Fatalf("%s never began: %q", step, w.Writes(0))
}

func expectSanitised(t *testing.T, h *Host, how sim.Sanitising) {
	t.Helper()
	if got := h.Machine.State().Sanitised; !maps.Equal(got, map[string]sim.Sanitising{"D1": how, "D2": how}) {
		t.Errorf("the drives are %v, want both %s", got, how)
	}
}

func expectPhrases(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is missing from %q", phrase, text)
		}
	}
}

func expectRetired(w *World, report *drift.Report) (erased string) {
	w.T.Helper()
	w.Expect(report, verdicts{"a": "in-sync"})
	if len(report.Ended) != 1 || len(w.Ironic.Nodes()) > 0 {
		w.T.Fatalf("the records are %+v", report.Ended)
	}
	return report.Ended[0].Erased
}

func expectNotRetired(w *World, verdict, cause string) {
	w.T.Helper()
	report := w.Apply()
	w.Expect(report, verdicts{"a": verdict})
	if message := report.Host("a").Message; !strings.Contains(message, cause) || len(report.Ended) > 0 {
		w.T.Fatalf("want %q in %q, and no record in %+v", cause, message, report.Ended)
	}
	w.Quiet()
}

func TestARetirementRecordsTheErasureThatRan(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		method  inventory.EraseMode
		nvme    bool
		options sim.EraseOptions
		truth   sim.Sanitising
		record  string
	}{
		"full":               {inventory.EraseFull, false, sim.EraseOptions{}, sim.Overwritten, "full, by deploy.erase_devices: each disk that the ramdisk found was overwritten (1 random pass, then zeros)"},
		"secure":             {inventory.EraseSecure, true, sim.EraseOptions{}, sim.Formatted, "secure, by deploy.erase_devices: each NVMe drive was formatted"},
		"full, of NVMe":      {inventory.EraseFull, true, sim.EraseOptions{}, sim.Formatted, "secure, by"},
		"full, may fallback": {inventory.EraseFull, true, sim.EraseOptions{FallBack: true}, sim.Formatted, "full, by"},
	} {
		t.Run(name, func(t *testing.T) {
			w, a := toErase(t, c.method, c.nvme, sim.IronicOptions{Erase: c.options})
			expectPhrases(t, w.Grant()[0].Loses, "every disk", "beyond recovery (erase: "+string(c.method))
			erased := expectRetired(w, applyAsPlanned(w))
			if !strings.HasPrefix(erased, c.record) || !strings.HasSuffix(erased, "the BMC listed D1, D2") {
				t.Errorf("the record says %q", erased)
			}
			expectSanitised(t, a, c.truth)
			expectPhrases(t, string(filesIn(w, w.Status())["ended.md"]), "`D1`, `D2`")
			w.Quiet()
		})
	}
}

func TestTheRecordNamesEveryDriveOfALargeServer(t *testing.T) {
	t.Parallel()
	w, a := toErase(t, inventory.EraseFull, false, sim.IronicOptions{})
	var serials []string
	for n := range 60 {
		serials = append(serials, fmt.Sprintf("S4EVNX0R%012d", n))
	}
	a.Machine.Change(func(s *sim.State) { s.Disks, s.DiskSerials = slices.Repeat([]int{480}, len(serials)), serials })
	w.Grant()
	expectRetired(w, w.Apply())
	expectPhrases(t, string(filesIn(w, w.Status())["ended.md"]), serials...)
}

func TestTheRecordNamesTheDrivesOfABMCThatNoLongerShowsTheirSerials(t *testing.T) {
	t.Parallel()
	w, a := toErase(t, inventory.EraseFull, false, sim.IronicOptions{})
	a.Machine.SetFaults(sim.Faults{HideDiskSerials: true})
	w.Grant()
	expectPhrases(t, expectRetired(w, w.Apply()), "the BMC had earlier listed D1, D2")
}

func TestAGrantForALesserErasureDoesNotCoverIt(t *testing.T) {
	t.Parallel()
	w, a := toErase(t, "", true, sim.IronicOptions{})
	harmless(w)
	unset := w.Grant()[0].Token
	a.Erase = inventory.EraseMetadata
	w.Grants = nil
	if got := w.Grant()[0].Token; got != unset {
		t.Error("naming the default changes the token")
	}
	for _, a.Erase = range []inventory.EraseMode{inventory.EraseFull, inventory.EraseSecure} {
		expectNotRetired(w, "blocked wipe-not-granted", "beyond recovery")
		w.Grant()
	}
}

func TestEraseLeavesTheTokenOfARootReimageAlone(t *testing.T) {
	t.Parallel()
	w, a := running(t, sim.IronicOptions{})
	a.Image = w.Image("v2.qcow2")
	w.Grant()
	a.Erase = inventory.EraseFull
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	if data := a.Machine.State().Data; data != "ceph" {
		t.Errorf("the data disk holds %q", data)
	}
}

func TestAReimageThatIsCalledOffAfterItsUndeployErasesNothing(t *testing.T) {
	t.Parallel()
	bootMode := func(_ *World, a *Host, on bool) { a.BootMode = map[bool]inventory.BootMode{true: inventory.Legacy}[on] }
	template := func(w *World, _ *Host, on bool) { setTemplate(w, joinTemplate+map[bool]string{true: "more: 1\n"}[on]) }
	secret := func(w *World, _ *Host, on bool) {
		w.SetSecret("cluster", "token", map[bool]string{false: "hunter2: x\n", true: "another"}[on])
	}
	for name, c := range map[string]struct {
		edit func(w *World, a *Host, on bool)
		// commits says whether each commit after the undeploy has the edit.
		commits []bool
		want    string
	}{
		"a field":            {bootMode, []bool{false}, "blocked wipe-not-granted"},
		"a template":         {template, []bool{false}, "blocked wipe-not-granted"},
		"a secret":           {secret, []bool{false}, "blocked wipe-not-granted"},
		"between two passes": {bootMode, []bool{false, true}, "blocked wipe-not-granted"},
		"only retry changes": {bootMode, []bool{true}, "in-sync"},
	} {
		t.Run(name, func(t *testing.T) {
			w, a := templated(t)
			a.Machine.Change(func(s *sim.State) { s.Data = "ceph" })
			a.Reimage, a.Erase = inventory.ReimageFull, inventory.EraseFull
			c.edit(w, a, true)
			grantOffered(w, "a")
			dieAfter(w, "a deleted")
			a.Retry = "1"
			for _, on := range c.commits {
				c.edit(w, a, on)
				w.Commit()
			}
			w.Expect(w.Apply(), verdicts{"a": c.want})
			if kept := a.Machine.State().Data == "ceph"; kept == (c.want == "in-sync") {
				t.Errorf("the data is kept: %t", kept)
			}
		})
	}
}

func TestEditsFromBeforeAReimageBeganDoNotEndIt(t *testing.T) {
	t.Parallel()
	w, a := running(t, sim.IronicOptions{})
	a.Reimage, a.Erase, a.BootMode = inventory.ReimageFull, inventory.EraseFull, inventory.Legacy
	grantOffered(w, "a")
	for _, a.Description = range []string{"", "a note"} {
		w.Commit()
	}
	a.Description = ""
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
}

func TestAMachineThatIsEmptyOrWasNeverOursStillNeedsItsErasure(t *testing.T) {
	t.Parallel()
	for _, before := range []inventory.State{inventory.Available, inventory.Pooled, inventory.Retired} {
		t.Run(string(before), func(t *testing.T) {
			w := New(t, sim.IronicOptions{})
			a := w.Add("a", "", sim.MachineSpec{DiskSerials: []string{"D1", "D2"}})
			a.State, a.Erase = before, inventory.EraseFull
			w.Apply()
			a.State = inventory.Retired
			expectNotRetired(w, "blocked wipe-not-granted", "beyond recovery")
			w.Grant()
			expectRetired(w, w.Apply())
			expectSanitised(t, a, sim.Overwritten)
		})
	}
}

func TestNothingIsTakenDownForAnErasureThatCannotBeConfirmed(t *testing.T) {
	t.Parallel()
	for cause, change := range map[string]func(*Host){
		"and so not of D1, D2": func(a *Host) { a.Erase = inventory.EraseSecure },
		"no drive is listed": func(a *Host) {
			a.Erase = inventory.EraseSecure
			a.Machine.Change(func(s *sim.State) { s.Disks = nil })
		},
		"lists as failed D2": func(a *Host) { a.Machine.SetFaults(sim.Faults{DeadDisk: true}) },
		"keeps D2 from the ramdisk": func(a *Host) {
			_ = a.Machine.Overlay(sim.SystemPath+"/Storage/1/Drives/1", `{"HotspareType": "Global"}`)
		},
		"has no volume on D3": func(a *Host) {
			a.Machine.Change(func(s *sim.State) {
				s.Disks, s.DiskSerials = []int{480, 480, 480}, []string{"D1", "D2", "D3"}
				s.Volumes = []sim.Volume{{ID: "1", Level: "RAID1", Bytes: 480 << 30}}
			})
		},
		"needs the raid interface agent": func(a *Host) { a.Ironic.Interfaces = map[string]string{"raid": "redfish"} },
		"skip_block_devices": func(a *Host) {
			a.Ironic.Properties = map[string]any{"skip_block_devices": []any{map[string]any{"serial": "D2"}}}
		},
	} {
		t.Run(cause, func(t *testing.T) {
			w, a := toErase(t, inventory.EraseFull, false, sim.IronicOptions{})
			change(a)
			harmless(w)
			w.Grant()
			expectNotRetired(w, "blocked unsupported", cause)
		})
	}
}

func TestAnErasureThatProvesTooLittleRetiresNothing(t *testing.T) {
	t.Parallel()
	for cause, c := range map[string]struct {
		method  inventory.EraseMode
		options sim.EraseOptions
		faults  sim.Faults
	}{
		"erase_skip_read_only":                {inventory.EraseFull, sim.EraseOptions{SkipReadOnly: true}, sim.Faults{ReadOnlyDisk: true}},
		"nothing is overwritten":              {inventory.EraseFull, sim.EraseOptions{NoPasses: true, NoNVMe: true}, sim.Faults{}},
		"continue_if_disk_secure_erase_fails": {inventory.EraseSecure, sim.EraseOptions{FallBack: true}, sim.Faults{RefusesFormat: true}},
		"enable_nvme_secure_erase":            {inventory.EraseSecure, sim.EraseOptions{NoNVMe: true}, sim.Faults{}},
	} {
		t.Run(cause, func(t *testing.T) {
			w, a := toErase(t, c.method, true, sim.IronicOptions{Erase: c.options})
			a.Machine.SetFaults(c.faults)
			w.Grant()
			expectNotRetired(w, "stuck erase-unconfirmed", cause)
			if c.method == inventory.EraseSecure {
				a.Erase = inventory.EraseFull
				expectPhrases(t, expectRetired(w, w.Apply()), "full, by")
			}
			if got := timesAsked(w, "a clean") + timesAsked(w, "clean"); got != 1 {
				t.Errorf("it was erased %d times", got)
			}
		})
	}
}

func TestADriveThatRefusesItsErasureRetiresNothing(t *testing.T) {
	t.Parallel()
	w, a := toErase(t, inventory.EraseSecure, true, sim.IronicOptions{})
	a.Machine.SetFaults(sim.Faults{RefusesFormat: true})
	w.Grant()
	expectNotRetired(w, "stuck clean-failed", "Failed to nvme format")
	a.Machine.SetFaults(sim.Faults{})
	a.Retry = "1"
	expectRetired(w, w.Apply())
	expectSanitised(t, a, sim.Formatted)
}

func TestAFailureThatSomeoneClearedAwayIsNoErasure(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ aborts, noHistory bool }{"failed": {noHistory: true}, "aborted": {aborts: true}} {
		t.Run(name, func(t *testing.T) {
			w, a := toErase(t, inventory.EraseFull, false, sim.IronicOptions{NoHistory: c.noHistory})
			a.Machine.SetFaults(sim.Faults{ReadOnlyDisk: true})
			w.Grant()
			applyUntilStep(w, "erase_devices")
			node := nodeOf(w, "a")
			if c.aborts {
				w.Must(w.Client().Provision(t.Context(), node.UUID, ironic.Provision{Verb: "abort"}))
			}
			w.Sleep(10 * time.Minute)
			w.Must(w.Client().Provision(t.Context(), node.UUID, ironic.Provision{Verb: "manage"}))
			w.Sleep(time.Minute)
			w.Ironic.Change("a", func(n *sim.Node) {
				n.Maintenance, n.MaintenanceReason, n.Fault = false, "", ""
				if !c.aborts {
					n.LastError = ""
				}
			})
			expectNotRetired(w, "stuck clean-failed", "read-only")
		})
	}
}

func TestAFullReimageErasesUnderSoftwareRAIDAndBuildsItAgain(t *testing.T) {
	t.Parallel()
	w := New(t, sim.IronicOptions{})
	a := w.Add("a", "v1.qcow2", sim.MachineSpec{DiskSerials: []string{"D1", "D2"}})
	a.RAID = &inventory.RAID{SoftwareRAIDVolumes: []inventory.SoftwareVolume{{Level: "1"}}}
	a.Reimage, a.Erase = inventory.ReimageFull, inventory.EraseFull
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})

	a.Image = w.Image("v2.qcow2")
	w.Grant()
	// The deployment would hide what the erasure did.
	if applyUntilKilled(w, func() bool { return timesAsked(w, "a clean") == 3 }) != nil {
		t.Fatalf("the array was not built again: %q", w.Writes(0))
	}
	expectSanitised(t, a, sim.Overwritten)
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	if s := a.Machine.State(); len(s.Volumes) != 1 || s.Running != a.Image.URL || timesAsked(w, "a clean") != 3 {
		t.Errorf("it has %v and runs %s, after %q", s.Volumes, s.Running, w.Writes(0))
	}
	w.Quiet()
}

func TestAnArrayThatIronicNeverBuiltIsErasedToo(t *testing.T) {
	t.Parallel()
	w, a := toErase(t, inventory.EraseFull, false, sim.IronicOptions{})
	a.Machine.Change(func(s *sim.State) {
		s.Volumes = []sim.Volume{{ID: "md", Level: "RAID1", Bytes: 100 << 30, Software: true}}
	})
	w.Grant()
	expectRetired(w, w.Apply())
	expectSanitised(t, a, sim.Overwritten)
}

func TestAnErasureOfLargeDrivesIsNotCutOffAfterThreeDays(t *testing.T) {
	t.Parallel()
	w, a := toErase(t, inventory.EraseFull, false, sim.IronicOptions{})
	a.Machine.Change(func(s *sim.State) { s.Disks = []int{8000, 8000} })
	w.Grant()
	applyUntilStep(w, "erase_devices")
	a.Machine.SetFaults(sim.Faults{HangInStep: true})
	w.Sleep(100 * time.Hour)
	w.Expect(w.ApplyFor(time.Second), verdicts{"a": "working in-progress"})
	w.Sleep(100 * time.Hour)
	if report := w.ApplyFor(5 * time.Minute); timesAsked(w, "a abort") != 1 {
		t.Errorf("one that hangs is never cut off: %+v", report.Host("a"))
	}
}

func TestAnErasureSurvivesAKillAtAnyMoment(t *testing.T) {
	t.Parallel()
	afterEveryKill(t, func() (*World, func(*drift.Report)) {
		w, a := toErase(t, inventory.EraseFull, false, sim.IronicOptions{})
		w.Grant()
		return w, func(report *drift.Report) {
			expectPhrases(t, expectRetired(w, report), "full, by", "D1, D2")
			expectSanitised(t, a, sim.Overwritten)
		}
	})
}

func TestADriveThatChangesDuringTheErasureRetiresNothing(t *testing.T) {
	t.Parallel()
	for cause, change := range map[string]func(*sim.Machine){
		"now lists as failed D2":                            func(m *sim.Machine) { m.SetFaults(sim.Faults{DeadDisk: true}) },
		"no longer lists D2, and the BMC newly lists SPARE": func(m *sim.Machine) { m.ReplaceDisk(1) },
		"no longer lists D2": func(m *sim.Machine) {
			m.Change(func(s *sim.State) { s.Disks, s.DiskSerials = s.Disks[:1], s.DiskSerials[:1] })
		},
	} {
		t.Run(cause, func(t *testing.T) {
			w, a := toErase(t, inventory.EraseFull, false, sim.IronicOptions{})
			w.Grant()
			applyUntilStep(w, "erase_devices")
			change(a.Machine)
			expectNotRetired(w, "stuck erase-unconfirmed", cause)

			a.Machine.SetFaults(sim.Faults{})
			a.Retry = "1"
			if strings.Contains(cause, "SPARE") {
				expectNotRetired(w, "blocked wipe-not-granted", "beyond recovery")
				w.Grant()
			}
			want := "listed " + strings.Join(a.Machine.State().DiskSerials, ", ")
			if len(a.Machine.State().Disks) == 1 {
				want += "; the BMC had earlier listed D2"
			}
			if erased := expectRetired(w, w.Apply()); !strings.HasSuffix(erased, want) {
				t.Errorf("the record says %q", erased)
			}
		})
	}
}

func TestTheRecordSaysThatTheDrivesWereNotSeenAfterwards(t *testing.T) {
	t.Parallel()
	w, a := toErase(t, inventory.EraseFull, false, sim.IronicOptions{})
	w.Grant()
	applyUntilStep(w, "erase_devices")
	w.Must(a.Machine.Refuse(sim.SystemPath+"/Storage", http.StatusServiceUnavailable, "{}"))
	expectPhrases(t, expectRetired(w, w.Apply()), "D1, D2; it did not list them afterwards")
}

func TestAFullReimageOnHardwareRAIDDeletesSoftwareArraysToo(t *testing.T) {
	t.Parallel()
	w := New(t, sim.IronicOptions{})
	a := w.Add("a", "v1.qcow2", sim.MachineSpec{DiskSerials: []string{"D1", "D2"}})
	a.RAID = &inventory.RAID{HardwareRAIDVolumes: []inventory.HardwareVolume{{Level: "1"}}}
	a.Reimage, a.Erase = inventory.ReimageFull, inventory.EraseFull
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	a.Machine.Change(func(s *sim.State) {
		s.Volumes = append(slices.Clone(s.Volumes), sim.Volume{ID: "md", Level: "RAID0", Bytes: 100 << 30, Software: true})
	})

	a.Image = w.Image("v2.qcow2")
	w.Grant()
	applyUntilKilled(w, func() bool { return len(a.Machine.State().Sanitised) > 0 })
	if len(a.Machine.State().Sanitised) == 0 {
		t.Fatalf("the volume was not erased: %q", w.Writes(0))
	}
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	if s := a.Machine.State(); len(s.Volumes) != 1 || s.Running != a.Image.URL || len(nodeOf(w, "a").RAIDConfig) == 0 {
		t.Errorf("it has %v and runs %s, after %q", s.Volumes, s.Running, w.Writes(0))
	}
	w.Quiet()
}

func TestAnErasureDoesNotLoseTheOnlyChoiceOfRootDisk(t *testing.T) {
	t.Parallel()
	w, a := toErase(t, inventory.EraseFull, false, sim.IronicOptions{})
	w.Ironic.Change("a", func(n *sim.Node) {
		n.Properties = maps.Clone(n.Properties)
		n.Properties["root_device"] = map[string]any{"serial": "D1"}
	})
	a.State, a.Online, a.Reimage, a.Image = inventory.Active, new(true), inventory.ReimageFull, w.Image("v2.qcow2")
	expectNotRetired(w, "blocked unsupported", "declare that in rootDeviceHints")
	a.RootDeviceHints = &inventory.RootDeviceHints{SerialNumber: "D1"}
	w.Grant()
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
}

func TestAHostInRescueIsErasedOnlyUnderItsGrant(t *testing.T) {
	t.Parallel()
	w, a := rescued(t)
	w.Fleet.OnHarm(func(sim.Harm) {})
	a.State, a.Online, a.Erase = inventory.Retired, nil, inventory.EraseFull
	expectNotRetired(w, "blocked wipe-not-granted", "beyond recovery")
	if state := nodeOf(w, "a").ProvisionState; state != "rescue" {
		t.Errorf("it waits in %s", state)
	}
	w.Grant()
	expectPhrases(t, expectRetired(w, w.Apply()), a.Machine.State().DiskSerials...)
}
