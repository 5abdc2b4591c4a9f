package scenario

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

var inspects = sim.IronicOptions{Microversion: sim.NewestMicroversion}

// withUnseenDrive returns a host that is stuck after an erasure that passed over D2.
func withUnseenDrive(t *testing.T) (*World, *Host) {
	t.Helper()
	w, a := toErase(t, inventory.EraseFull, false, inspects)
	a.Machine.SetFaults(sim.Faults{UnseenDisk: true})
	w.Grant()
	expectNotRetired(w, "stuck erase-unconfirmed", "did not find D2 in slot 1")
	return w, a
}

func TestADriveThatTheRamdiskNeverSawIsErasedOnceItCanBe(t *testing.T) {
	t.Parallel()
	w, a := withUnseenDrive(t)
	a.Machine.SetFaults(sim.Faults{})
	a.Retry = "1"
	expectPhrases(t, expectRetired(w, w.Apply()), "found the serial of D1 in slot 0, D2 in slot 1")
	expectSanitised(t, a, sim.Overwritten)
}

func TestAnUnconfirmedDriveCanBeAcceptedWithoutAnotherErasure(t *testing.T) {
	t.Parallel()
	w, a := withUnseenDrive(t)
	a.UnconfirmedDrives = []string{"D1"}
	expectNotRetired(w, "stuck erase-unconfirmed", "D2 in slot 1")
	a.UnconfirmedDrives = []string{"d2"}
	expectPhrases(t, expectRetired(w, w.Apply()), "may still hold data: D2 in slot 1; an inspection afterwards found the serial of D1 in slot 0;")
	expectPhrases(t, string(filesIn(w, w.Status())["ended.md"]), "may still hold data")
	if got := timesAsked(w, "clean"); got != 1 {
		t.Errorf("it was erased %d times", got)
	}
}

func TestALesserErasureDoesNotHideAnUnconfirmedDrive(t *testing.T) {
	t.Parallel()
	w, a := withUnseenDrive(t)
	a.Erase = inventory.EraseMetadata
	w.Grant()
	if erased := expectRetired(w, w.Apply()); !strings.Contains(erased, "did not find D2") {
		t.Errorf("the record says %q", erased)
	}
}

func TestASwapIsSeenThoughTheBMCListsNoDriveAfterwards(t *testing.T) {
	t.Parallel()
	w, a := toErase(t, inventory.EraseFull, false, inspects)
	w.Grant()
	applyUntilStep(w, "erase_devices")
	w.Must(a.Machine.Refuse(sim.SystemPath+"/Storage", http.StatusServiceUnavailable, "{}"))
	a.Machine.ReplaceDisk(1)
	expectNotRetired(w, "stuck erase-unconfirmed", "did not find D2")
}

func TestWithoutSerialsTheDrivesAreCounted(t *testing.T) {
	t.Parallel()
	w, a := toErase(t, inventory.EraseFull, false, inspects)
	a.Machine.Change(func(s *sim.State) { s.Disks = []int{480, 960} })
	a.Machine.SetFaults(sim.Faults{HideDiskSerials: true, UnseenDisk: true})
	w.Grant()
	expectNotRetired(w, "stuck erase-unconfirmed", "did not find a drive without a serial in slot 1")
	a.UnconfirmedDrives = []string{"1"}
	expectPhrases(t, expectRetired(w, w.Apply()), "only a disk of the same size for a drive without a serial in slot 0")
}

func TestABMCThatListsNoDriveNeedsNoInspection(t *testing.T) {
	t.Parallel()
	w := New(t, inspects)
	a := w.Add("a", "", sim.MachineSpec{})
	w.Must(a.Machine.Overlay(sim.SystemPath, `{"Storage": null, "SimpleStorage": null}`))
	a.State, a.Erase = inventory.Retired, inventory.EraseFull
	w.Apply()
	w.Grant()
	expectPhrases(t, expectRetired(w, w.Apply()), "no drive was listed")
	if timesAsked(w, "inspect") > 0 {
		t.Errorf("it was inspected: %q", w.Writes(0))
	}
}

// failInspections lets the erasure end, and no ramdisk boot after it.
func failInspections(w *World, a *Host) {
	applyUntilKilled(w, func() bool { return len(a.Machine.State().Sanitised) > 0 })
	w.Sleep(10 * time.Minute)
	a.Machine.SetFaults(sim.Faults{FailInsert: true})
}

func TestTheRecordSaysWhyTheDrivesWereNotChecked(t *testing.T) {
	t.Parallel()
	for cause, c := range map[string]struct {
		options sim.IronicOptions
		change  func(*Host)
	}{
		"this Ironic cannot inspect with a ramdisk": {sim.IronicOptions{}, func(*Host) {}},
		"inspectionMode is disabled":                {inspects, func(a *Host) { a.InspectionMode = inventory.InspectDisabled }},
		"ironic.interfaces.inspect is redfish":      {inspects, func(a *Host) { a.Ironic.Interfaces = map[string]string{"inspect": "redfish"} }},
	} {
		t.Run(cause, func(t *testing.T) {
			w, a := toErase(t, inventory.EraseFull, false, c.options)
			c.change(a)
			w.Grant()
			expectPhrases(t, expectRetired(w, w.Apply()), "not checked against the disks that the ramdisk found, because "+cause)
			expectSanitised(t, a, sim.Overwritten)
		})
	}
}

// inspected returns a host to retire, which the ramdisk inspected with some faults when it was new.
func inspected(t *testing.T, faults sim.Faults) (*World, *Host) {
	t.Helper()
	w := New(t, inspects)
	a := w.Add("a", "v1.qcow2", sim.MachineSpec{DiskSerials: []string{"D1", "D2"}})
	a.Machine.SetFaults(faults)
	a.InspectionMode = inventory.InspectAgent
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	a.State, a.Online, a.Erase = inventory.Retired, nil, inventory.EraseFull
	return w, a
}

func TestAnEarlierInspectionThatFoundEachDriveSparesAnother(t *testing.T) {
	t.Parallel()
	w, _ := inspected(t, sim.Faults{})
	w.Grant()
	expectPhrases(t, expectRetired(w, applyAsPlanned(w)), "an earlier inspection found the serial of D1 in slot 0, D2 in slot 1")
	if got := timesAsked(w, "inspect"); got != 1 {
		t.Errorf("it was inspected %d times", got)
	}
}

func TestNothingIsTakenDownForADriveThatTheOnlyInspectionLacks(t *testing.T) {
	t.Parallel()
	w, a := inspected(t, sim.Faults{UnseenDisk: true})
	a.InspectionMode = inventory.InspectDisabled
	harmless(w)
	expectNotRetired(w, "blocked unsupported", "an earlier inspection did not find D2 in slot 1")
}

func TestADriveThatAnEarlierInspectionLacksStaysUnconfirmedIfNoOtherSucceeds(t *testing.T) {
	t.Parallel()
	w, a := inspected(t, sim.Faults{UnseenDisk: true})
	w.Grant()
	failInspections(w, a)
	expectNotRetired(w, "stuck inspect-failed", "")
	a.InspectionMode = inventory.InspectDisabled
	expectNotRetired(w, "stuck erase-unconfirmed", "an earlier inspection did not find D2")
	// The failed inspections have taken the date off the node, and left its inventory.
	a.Retry = "1"
	a.Machine.SetFaults(sim.Faults{UnseenDisk: true})
	expectNotRetired(w, "blocked unsupported", "an earlier inspection did not find D2")
}

func TestAFailedCheckIsTriedAgainWithoutAnotherErasure(t *testing.T) {
	t.Parallel()
	w, a := toErase(t, inventory.EraseFull, false, inspects)
	w.Grant()
	failInspections(w, a)
	expectNotRetired(w, "stuck inspect-failed", "")
	a.Retry = "1"
	a.Machine.SetFaults(sim.Faults{})
	expectPhrases(t, expectRetired(w, w.Apply()), "an inspection afterwards found the serial of D1 in slot 0, D2")
	if got := timesAsked(w, "clean"); got != 1 {
		t.Errorf("it was erased %d times", got)
	}
}

func TestADriveThatTheBMCNoLongerListsIsStillLookedFor(t *testing.T) {
	t.Parallel()
	for name, drives := range map[string]string{"none": `[]`, "one": `[{"@odata.id": "` + sim.SystemPath + `/Storage/1/Drives/0"}]`} {
		t.Run(name, func(t *testing.T) {
			w, a := toErase(t, inventory.EraseFull, false, inspects)
			a.State, a.Online = inventory.Active, new(false)
			w.Apply()
			w.Must(a.Machine.Overlay(sim.SystemPath+"/Storage/1", `{"Drives": `+drives+`}`))
			a.Machine.SetFaults(sim.Faults{UnseenDisk: true})
			a.State, a.Online = inventory.Retired, nil
			w.Grant()
			expectNotRetired(w, "stuck erase-unconfirmed", "did not find D2")
		})
	}
}

func TestAnotherDiskDoesNotPassForAVolume(t *testing.T) {
	t.Parallel()
	w, a := toErase(t, inventory.EraseFull, false, inspects)
	a.Machine.Change(func(s *sim.State) { s.Volumes = []sim.Volume{{ID: "1", Level: "RAID1", Bytes: 16 << 30}} })
	w.Must(a.Machine.Overlay(sim.SystemPath+"/Storage/1/Volumes/1", `{"CapacityBytes": 400000000000}`))
	w.Grant()
	expectNotRetired(w, "stuck erase-unconfirmed", "did not find D1 in slot 0, D2 in slot 1")
}

func TestADoubtAboutTheConductorDoesNotBlameADrive(t *testing.T) {
	t.Parallel()
	options := inspects
	options.Erase.SkipReadOnly = true
	w := New(t, options)
	a := w.Add("a", "v1.qcow2", sim.MachineSpec{DiskSerials: []string{"D1", "D2"}})
	a.InspectionMode = inventory.InspectAgent
	w.Apply()
	a.State, a.Online, a.Erase = inventory.Retired, nil, inventory.EraseFull
	w.Grant()
	expectNotRetired(w, "stuck erase-unconfirmed", "erase_skip_read_only")
	if remedy := w.Apply().Host("a").Remedy; strings.Contains(remedy, "unconfirmedDrives") {
		t.Errorf("the remedy is %q", remedy)
	}
}

func TestThePlanOfAnErasureHasItsInspection(t *testing.T) {
	t.Parallel()
	w, _ := toErase(t, inventory.EraseSecure, true, inspects)
	w.Grant()
	expectPhrases(t, expectRetired(w, applyAsPlanned(w)), "secure, by", "an inspection afterwards found the serial of D1")
}

func TestTheCheckOfAnErasureSurvivesAKillAtAnyMoment(t *testing.T) {
	t.Parallel()
	afterEveryKill(t, func() (*World, func(*drift.Report)) {
		w, _ := toErase(t, inventory.EraseFull, false, inspects)
		w.Grant()
		return w, func(report *drift.Report) {
			expectPhrases(t, expectRetired(w, report), "an inspection afterwards found the serial of D1 in slot 0, D2")
		}
	})
}

func TestAFullReimageIsCheckedBeforeItsDeployment(t *testing.T) {
	t.Parallel()
	w, a := toErase(t, inventory.EraseFull, false, inspects)
	a.State, a.Online, a.Reimage, a.Image = inventory.Active, new(true), inventory.ReimageFull, w.Image("v2.qcow2")
	a.Machine.SetFaults(sim.Faults{UnseenDisk: true})
	w.Grant()
	expectNotRetired(w, "stuck erase-unconfirmed", "did not find D2")
	a.UnconfirmedDrives = []string{"D2"}
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	w.Quiet()
}

func TestAFailedDriveCanBeAcceptedBeforehand(t *testing.T) {
	t.Parallel()
	w, a := toErase(t, inventory.EraseFull, false, inspects)
	a.Machine.SetFaults(sim.Faults{DeadDisk: true})
	a.UnconfirmedDrives = []string{"D2"}
	w.Grant()
	expectPhrases(t, expectRetired(w, w.Apply()), "may still hold data: D2 in slot 1")
}
