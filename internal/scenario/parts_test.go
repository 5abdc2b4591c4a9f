package scenario

import (
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/parts"
	"github.com/metalsync/metalsync/internal/render"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

// withParts returns a world whose running host, a, has 24 parts.
func withParts(t *testing.T) (*World, *sim.Machine) {
	w := New(t, sim.IronicOptions{})
	a := w.Add("a", "v1.qcow2", sim.MachineSpec{Parts: sim.ServerParts(1)})
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	return w, a.Machine
}

func partChanges(w *World, host string) (lines []string) {
	changes, err := parts.Changes(w.Status())
	w.Must(err)
	for _, change := range changes[host] {
		lines = append(lines, change.At.Format("Jan 2: ")+change.String())
	}
	return lines
}

// requestsOf counts what a BMC is asked during a call.
func requestsOf(m *sim.Machine, call func()) int {
	before := m.State().Reads
	call()
	return m.State().Reads - before
}

func TestAFailedDIMMIsNamedAndItsReplacementDated(t *testing.T) {
	w, m := withParts(t)
	harmless(w)
	serial := m.State().Parts[2].Serial
	m.Log("OK", "The system was powered on")
	m.FailPart("DIMM A3", "Uncorrectable error in DIMM_A3, password sim-bmc-secret")
	report := w.Apply()
	w.Expect(report, verdicts{"a": "drifted desynced"})
	a := report.Host("a")
	expectFinding(t, a, drift.Finding{Code: "part", Field: "memory DIMM A3", BMC: "Critical, serial " + serial})
	if a.Message != "its memory DIMM A3 (serial "+serial+") is Critical" || len(a.BMCLog) != 1 ||
		!strings.HasPrefix(a.BMCLog[0].Message, "Uncorrectable error in DIMM_A3") || strings.Contains(a.BMCLog[0].Message, "sim-bmc-secret") {
		t.Errorf("%s, %v", a.Message, a.BMCLog)
	}

	// What the BMC goes on to log is no news, and a dead BMC repairs nothing.
	m.Log("Warning", "Fan 2 is slow")
	w.Options.AllParts = true
	w.Quiet()
	w.Options.AllParts = false
	m.SetFaults(sim.Faults{Down: true})
	if a := w.Apply().Host("a"); len(a.FailedParts) != 1 {
		t.Errorf("with the BMC down: %+v", a)
	}
	m.SetFaults(sim.Faults{})

	w.Sleep(48 * time.Hour)
	m.ReplacePart("DIMM A3", "SPARE1")
	report = w.Apply()
	w.Expect(report, verdicts{"a": "in-sync"})
	was := "memory DIMM A3 (serial " + serial + ")"
	want := []string{"Jan 7: " + was + " failed: Critical", "Jan 9: " + was + " was replaced by serial SPARE1"}
	if got := partChanges(w, "a"); !slices.Equal(got, want) || len(report.Host("a").BMCLog) > 0 {
		t.Errorf("got %q and %v", got, report.Host("a").BMCLog)
	}
	w.Quiet()
}

func TestAQuietPassAsksForNoParts(t *testing.T) {
	w, m := withParts(t)
	for _, health := range []string{"well", "ailing"} {
		with := requestsOf(m, w.Quiet)
		planning := requestsOf(m, func() {
			if listed := w.Plan().Report.Host("a").Machine.Parts; len(listed) != 24 {
				t.Errorf("the plan lists %v", listed)
			}
		})
		w.Options.PartsEvery = 0
		if without := requestsOf(m, func() { w.Plan() }); with != without || planning != without {
			t.Errorf("%s: an apply makes %d requests and a plan %d, where %d do without parts", health, with, planning, without)
		}
		w.Options.PartsEvery = 24 * time.Hour
		m.FailPart("PSU 1", "No input")
		w.Apply()
	}
	for _, file := range []string{"report.json", render.HostFile("a"), "journal/site.json"} {
		if data, err := fs.ReadFile(w.Status(), file); err != nil || strings.Contains(string(data), "DIMM") {
			t.Errorf("%s: %v\n%s", file, err, data)
		}
	}
}

func TestASilentSwapIsFoundOnceADay(t *testing.T) {
	for _, daemon := range []bool{true, false} {
		w, m := withParts(t)
		agent := w.Engine()
		defer agent.Close()
		day := func() (reads int) {
			for range 24 {
				w.Sleep(time.Hour)
				before := len(m.Requests())
				if daemon {
					agent.Wake(engine.Full)
					_, err := agent.Apply(t.Context(), w.Now().Add(time.Minute))
					w.Must(err)
				} else {
					w.ApplyFor(time.Minute)
				}
				if slices.ContainsFunc(m.Requests()[before:], func(r sim.Request) bool { return strings.HasSuffix(r.Path, "/Memory") }) {
					reads++
				}
			}
			return reads
		}
		day()
		status := w.Ref(StatusRef)
		if reads := day(); reads != 1 || w.Ref(StatusRef) != status {
			t.Errorf("daemon %t: a quiet day had %d readings, and moved the branch: %t", daemon, reads, w.Ref(StatusRef) != status)
		}
		m.ReplacePart("PCIe 2", "NEW")
		day()
		if got := partChanges(w, "a"); len(got) != 1 || !strings.HasSuffix(got[0], "was replaced by serial NEW") {
			t.Errorf("daemon %t: %q", daemon, got)
		}
	}
}

func TestPartsAreReadAfterWork(t *testing.T) {
	w, m := withParts(t)
	m.ReplacePart("PSU 2", "NEW")
	w.Hosts["a"].Online = new(false)
	w.Apply()
	if got := partChanges(w, "a"); len(got) != 1 {
		t.Errorf("got %q", got)
	}
	w.Quiet()
}

func TestAFailedPartIsSoughtUntilTheBMCListsIt(t *testing.T) {
	w, m := withParts(t)
	m.FailPart("DIMM A1", "ECC")
	w.Must(m.Refuse(sim.SystemPath+"/Memory", http.StatusServiceUnavailable, "{}"))
	a := w.Apply().Host("a")
	if a.Verdict != drift.Drifted || len(a.Machine.Parts) != 24 || a.Machine.UnreadParts[drift.KindMemory] == "" || len(partChanges(w, "a")) > 0 {
		t.Errorf("%s with %d parts, unread: %v", a.Verdict, len(a.Machine.Parts), a.Machine.UnreadParts)
	}
	w.Quiet()
	w.Must(m.Overlay(sim.SystemPath+"/Memory", "{}"))
	if a := w.Apply().Host("a"); len(a.FailedParts) != 1 || len(a.Machine.UnreadParts) > 0 {
		t.Errorf("failed: %v, unread: %v", a.FailedParts, a.Machine.UnreadParts)
	}
}

func TestADriveThatComesIntoAnEmptyMachineNeedsAGrant(t *testing.T) {
	for _, planFirst := range []bool{true, false} {
		w := New(t, sim.IronicOptions{})
		a := w.Add("a", "", sim.MachineSpec{})
		w.Expect(w.Apply(), verdicts{"a": "in-sync"})
		a.Machine.ReplaceDisk(0)
		a.Machine.Change(func(s *sim.State) { s.Root = "someone's system" })
		a.Image, a.Online = w.Image("v1.qcow2"), new(true)
		if planFirst && len(w.Grant()) != 1 {
			t.Fatal("the plan asks for no grant")
		} else if !planFirst {
			w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
			if root := a.Machine.State().Root; root != "someone's system" {
				t.Fatalf("the new drive holds %q", root)
			}
			w.Quiet()
			w.Grant()
		}
		w.Expect(w.Apply(), verdicts{"a": "in-sync"})
		if got := partChanges(w, "a"); len(got) != 1 || a.Machine.State().Root != a.Image.URL {
			t.Errorf("changes %q, root %q", got, a.Machine.State().Root)
		}
	}
}

func TestANewDriveVoidsAGrant(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	a.State = inventory.Retired
	w.Grant()
	a.Machine.ReplaceDisk(1)
	a.Machine.Change(func(s *sim.State) { s.Data = "another host's data" })
	w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
	if s := a.Machine.State(); s.Data == "" || s.Running == "" {
		t.Fatalf("the old grant was acted on: %q", w.Writes(0))
	}
	w.Grant()
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
}

func TestADaemonOffersAGrantForTheDrivesThatAreThere(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	a.State = inventory.Retired
	w.Commit()
	daemon := w.Engine()
	offered := func() string {
		daemon.Wake(engine.Full)
		snapshot, err := daemon.Apply(t.Context(), w.Now().Add(time.Minute))
		w.Must(err)
		return snapshot.Report.Host("a").Grant.Token
	}
	before := offered()
	a.Machine.ReplaceDisk(1)
	if offered() == before {
		t.Error("the grant on offer is for a drive that has gone")
	}
	w.Quiet()
}

func TestASystemLeavesWithItsRootDisk(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	w.Options.AllParts = true
	a.Machine.ReplaceDisk(1)
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	a.Machine.ReplaceDisk(0)
	w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
	w.Options.AllParts = false
	w.Grant()
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	if s := a.Machine.State(); s.Root != a.Image.URL && s.Data != a.Image.URL {
		t.Errorf("no disk holds the image: %+v", s)
	}
}

func TestAHostKeepsItsLastKnownFacts(t *testing.T) {
	w, m := withParts(t)
	m.SetFaults(sim.Faults{Down: true})
	died := w.Now().Truncate(time.Second)
	w.Expect(w.Apply(), verdicts{"a": "unknown bmc-unreachable"})
	w.Sleep(72 * time.Hour)
	w.Quiet()
	stored, err := render.HostOf(w.Status(), "a")
	w.Must(err)
	planned := w.Plan().Report.Host("a")
	for _, a := range []*drift.HostReport{stored, planned} {
		if known := a.LastKnown; a.Machine != nil || known == nil || known.Machine.Serial != m.State().Serial || known.Until.Sub(died).Abs() > time.Minute {
			t.Fatalf("it died at %v: %+v", died, known)
		}
	}
	if len(planned.LastKnown.Machine.Parts) != 24 {
		t.Errorf("its parts were %v", planned.LastKnown.Machine.Parts)
	}
	m.SetFaults(sim.Faults{})
	if a := w.Apply().Host("a"); a.LastKnown != nil {
		t.Errorf("it is read again, yet has %+v", a.LastKnown)
	}
}

func TestTheOutlierOfAProfileIsPointedOut(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	w.Files["profile.yaml"] = "{apiVersion: metalsync/v1, kind: Profile, metadata: {name: worker}, spec: {state: manageable}}"
	for name, spec := range map[string]sim.MachineSpec{
		"a": {}, "b": {}, "c": {}, "d": {}, "e": {},
		"odd":      {MemoryGiB: 96, Disks: []int{480}, Firmware: map[string]string{"bios": "0.9", "bmc": "0.8"}},
		"declared": {MemoryGiB: 512},
		"newer":    {Model: "Sim 2000", Firmware: map[string]string{"bios": "7", "bmc": "7"}},
	} {
		w.Add(name, "", spec).Profile = "worker"
	}
	w.Hosts["declared"].Expect.MemoryGiB = 512
	w.Add("alone", "", sim.MachineSpec{MemoryGiB: 8})
	report := w.Apply()
	for _, host := range report.Hosts {
		var want []string
		if host.Name == "odd" {
			want = []string{"it differs from most hosts of the profile worker: BIOS 0.9, not 1.0.0; BMC firmware 0.8, not 1.0.0; " +
				"memory 96 GiB, not 128 GiB; disks 1 x 520 GB, not 2 x 520 GB"}
		}
		if !slices.Equal(host.Warnings, want) || host.Verdict != drift.InSync {
			t.Errorf("%s is %s: %q", host.Name, host.Verdict, host.Warnings)
		}
	}
	w.Quiet()
}

func TestAPlanOfALargeSiteReadsOnlyThePartsOfAilingHosts(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	for i := range 101 {
		w.Add(fmt.Sprint("h", i), "", sim.MachineSpec{Parts: sim.ServerParts(i)})
	}
	w.Commit()
	w.Hosts["h7"].Machine.FailPart("DIMM B1", "ECC")
	well := w.Hosts["h8"].Machine
	var report *drift.Report
	with := requestsOf(well, func() { report = w.Plan().Report })
	if h := report.Host("h7"); len(h.FailedParts) != 1 || len(h.Machine.Parts) != 24 || report.Host("h8").Machine.Parts != nil {
		t.Errorf("%+v", h)
	}
	w.Options.AllParts = true
	if listed := w.Plan().Report.Host("h8").Machine.Parts; len(listed) != 24 {
		t.Errorf("asked for, they are %v", listed)
	}
	w.Options.PartsEvery = 0
	if without := requestsOf(well, func() { w.Plan() }); with != without {
		t.Errorf("%d requests, and %d without parts", with, without)
	}
}

func TestAListOfPartsThatCannotBeReadStopsNothing(t *testing.T) {
	for text, rewritten := range map[string]bool{"{": true, `{"version":2}`: false} {
		w, m := withParts(t)
		tip := w.Ref(StatusRef)
		w.Status()
		commit, err := w.Person.Commit(gitrepo.Commit{Parent: tip, Files: map[string][]byte{parts.File("a"): []byte(text)}, Message: "Edit", Time: w.Now()})
		w.Must(err)
		w.Must(w.Person.Push(t.Context(), StatusRef, tip, commit))
		m.FailPart("DIMM A1", "ECC")
		a := w.Apply().Host("a")
		if data, _ := fs.ReadFile(w.Status(), parts.File("a")); len(a.FailedParts) != 1 || (string(data) != text) != rewritten {
			t.Errorf("%s became %s, with %v", text, data, a.FailedParts)
		}
	}
}

func TestARunningHostIsNotWipedWhileItsBMCFailsToListTheDrives(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	a.State = inventory.Retired
	w.Grant()
	a.Machine.ReplaceDisk(1)
	a.Machine.Change(func(s *sim.State) { s.Data = "another host's data" })
	w.Must(a.Machine.Refuse(sim.SystemPath+"/Storage", http.StatusServiceUnavailable, "{}"))
	host := w.ApplyFor(20 * time.Minute).Host("a")
	if s := a.Machine.State(); s.Data == "" || s.Running == "" || !strings.Contains(host.Message, "could not list the drives") {
		t.Fatalf("%s, after %q", host.Message, w.Writes(0))
	}
	w.Must(a.Machine.Overlay(sim.SystemPath+"/Storage", "{}"))
	w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
}

func TestAMachineThatIsOffWaitsOnlyAWhileForItsDrives(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	a := w.Add("a", "", sim.MachineSpec{})
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	w.Must(a.Machine.Refuse(sim.SystemPath+"/Storage", http.StatusServiceUnavailable, "{}"))
	a.Image, a.Online = w.Image("v1.qcow2"), new(true)
	if w.ApplyFor(time.Minute); timesAsked(w, "a active") > 0 {
		t.Fatal("it did not wait")
	}
	if w.Expect(w.Apply(), verdicts{"a": "in-sync"}); timesAsked(w, "a active") != 1 {
		t.Errorf("it was not deployed: %q", w.Writes(0))
	}
}

func TestADriveThatTheBMCCouldNeverShowHoldsNothingUp(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	a := w.Add("a", "v1.qcow2", sim.MachineSpec{})
	w.Must(a.Machine.Refuse(sim.SystemPath+"/Storage/1/Drives/1", http.StatusInternalServerError, "{}"))
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	a.State = inventory.Retired
	w.Grant()
	expectRetired(w, w.Apply())
}
