package scenario

import (
	"context"
	"encoding/json"
	"flag"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/render"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

// Each directory of testdata/releases is a site as one release left it: its inventory, its status
// branch, and its nodes with their tags. They are never rewritten. A release that changes a stored
// format adds one.
var newRelease = flag.String("new-release", "", "write testdata/releases/NAME from this version")

const releases = "testdata/releases"

// hardware is what a fixture holds besides Git.
type hardware struct {
	Now      time.Time
	Nodes    []sim.Node
	Machines []sim.State
}

func TestEveryReleasesSiteOpens(t *testing.T) {
	if *newRelease != "" {
		writeRelease(t, filepath.Join(releases, *newRelease))
	}
	entries, err := os.ReadDir(releases)
	if err != nil || len(entries) == 0 {
		t.Fatalf("no fixture: %v", err)
	}
	for _, entry := range entries {
		t.Run(entry.Name(), func(t *testing.T) { openRelease(t, filepath.Join(releases, entry.Name())) })
	}
}

func openRelease(t *testing.T, dir string) {
	w := restoreRelease(t, dir)
	stored := filesIn(w, os.DirFS(filepath.Join(dir, "status")))
	rewritten, err := w.Journal().Files(nil)
	w.Must(err)
	for name, data := range stored {
		if strings.HasPrefix(name, "journal/") {
			var was, is map[string]any
			w.Must(json.Unmarshal(data, &was))
			w.Must(json.Unmarshal(rewritten[name], &is))
			if w.Journal().Site.Version == 1 {
				toFormat1(is)
			}
			if diff := cmp.Diff(was, is); diff != "" {
				t.Errorf("%s does not open whole:\n%s", name, diff)
			}
		}
	}
	then, err := render.ReadStatus(w.Status())
	w.Must(err)
	want := verdicts{}
	for _, host := range then.Hosts {
		want[host.Name] = strings.TrimSpace(string(host.Verdict) + " " + host.Reason)
	}
	// Release 1 promised to keep the data disks of hosts whose root disk it did not know.
	corrected := verdicts{}
	if filepath.Base(dir) == "1" {
		corrected = verdicts{"granted": "blocked wipe-not-granted"}
	}
	maps.Copy(want, corrected)
	w.Options.Policy.WipesPerHour = 0
	report := w.Apply()
	w.Expect(report, want)
	if len(w.Ironic.Writes()) > 0 || len(report.Ended) != len(then.Ended) || len(report.Ended) == 0 {
		t.Fatalf("wrote %q, and kept %d records of ended hosts", w.Writes(0), len(report.Ended))
	}

	// A grant from then still fits, and the tags alone still give back what each host runs.
	w.Options.Policy.WipesPerHour = 10
	want = verdicts{"granted": "in-sync", "ungranted": "blocked wipe-not-granted"}
	maps.Copy(want, corrected)
	w.Expect(w.Apply(), want)
	w.DeleteRef(StatusRef)
	w.Expect(w.Apply(), verdicts{"disk": "in-sync", "live": "in-sync", "adopted": "in-sync"})
}

// toFormat1 undoes the migration of one file of the journal, and leaves out what that works out.
func toFormat1(file map[string]any) {
	if file["version"] != nil {
		file["version"] = 1.0
		delete(file, "check")
	}
	for _, entry := range file {
		record, _ := entry.(map[string]any)
		if state, ok := record["disks"].(map[string]any); ok {
			maps.Copy(record, state)
			delete(record, "disks")
		}
		delete(record, "leftOff")
		for part, derived := range map[string]string{"contents": "root", "pending": "cost"} {
			fields, _ := record[part].(map[string]any)
			delete(fields, derived)
		}
	}
}

func restoreRelease(t *testing.T, dir string) *World {
	w := New(t, sim.IronicOptions{})
	w.SetSecret("cloud", "userData", "#cloud-config\n")
	data, err := os.ReadFile(filepath.Join(dir, "hardware.json"))
	w.Must(err)
	var h hardware
	w.Must(json.Unmarshal(data, &h))
	w.Wait(h.Now)
	for _, state := range h.Machines {
		w.Fleet.Add(state.MachineSpec).Change(func(s *sim.State) { *s = state })
	}
	for _, node := range h.Nodes {
		_, err := w.Ironic.Seed(node)
		w.Must(err)
	}
	for name, data := range filesIn(w, os.DirFS(filepath.Join(dir, "inventory"))) {
		w.Files[name] = string(data)
	}
	commit, err := w.Person.Commit(gitrepo.Commit{Files: filesIn(w, os.DirFS(filepath.Join(dir, "status"))), Message: "Restore", Time: w.Now()})
	w.Must(err)
	w.Must(w.Person.Push(context.Background(), StatusRef, "", commit))
	return w
}

func filesIn(w *World, tree fs.FS) map[string][]byte {
	files := map[string][]byte{}
	w.Must(fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name], err = fs.ReadFile(tree, name)
		}
		return err
	}))
	return files
}

// writeRelease brings a site into many different states, and stores it.
func writeRelease(t *testing.T, dir string) {
	w := New(t, sim.IronicOptions{})
	w.SetSecret("cloud", "userData", "#cloud-config\n")
	for _, name := range []string{"disk", "granted", "ungranted", "retired", "abandoned", "held", "locked-out", "halted"} {
		w.Add(name, "v1.qcow2", sim.MachineSpec{}).Labels = map[string]string{"rack": "r1"}
	}
	w.Add("live", "live.iso", sim.MachineSpec{})
	w.Add("adopted", "", sim.MachineSpec{On: true, Root: "theirs"}).ExternallyProvisioned = true
	w.Add("dirty", "", sim.MachineSpec{}).Machine.SetFaults(sim.Faults{FailCleanStep: true})
	hosts := maps.Clone(w.Hosts)
	hosts["disk"].UserData = &inventory.SecretRef{Name: "cloud"}
	hosts["disk"].RootDeviceHints = &inventory.RootDeviceHints{DeviceName: "/dev/sda"}
	w.Apply()
	hosts["retired"].State = inventory.Retired
	hosts["abandoned"].State = inventory.Abandoned
	hosts["abandoned"].Reason = "dead"
	hosts["held"].Hold = &inventory.Hold{Reason: "a repair", Maintenance: true}
	hosts["locked-out"].Machine.SetPassword("another")
	hosts["halted"].Image = w.Image("v3.qcow2")
	hosts["halted"].Machine.SetFaults(sim.Faults{FailDeployStep: true})
	w.Grant()
	w.Apply()
	w.Options.Policy.WipesPerHour = 0
	hosts["granted"].Image = w.Image("v2.qcow2")
	w.Grant()
	hosts["ungranted"].Image = w.Image("v2.qcow2")
	if report := w.Apply(); report.Host("granted").Verdict != drift.Working {
		t.Fatalf("%+v", report.Host("granted"))
	}

	h := hardware{Now: w.Now(), Nodes: w.Ironic.Nodes()}
	for _, machine := range w.Fleet.Machines() {
		h.Machines = append(h.Machines, machine.State())
	}
	data, err := json.Marshal(h)
	w.Must(err)
	main, err := w.Person.Tree(w.Ref(MainRef))
	w.Must(err)
	// CopyFS refuses to overwrite.
	w.Must(os.CopyFS(filepath.Join(dir, "inventory"), main))
	w.Must(os.CopyFS(filepath.Join(dir, "status"), w.Status()))
	w.Must(os.WriteFile(filepath.Join(dir, "hardware.json"), append(data, '\n'), 0o644))
}

// Release 1 was stopped with two hosts undeployed under their grants, and three grants unspent.
func TestTheGrantsOfRelease1KeepWorkingWhereTheyWereTrue(t *testing.T) {
	w := restoreRelease(t, "testdata/grants-of-release-1")
	w.Options.Policy.Canary, w.Options.Policy.MaxFailures = 0, 5
	w.Expect(w.Apply(), verdicts{"unspent": "in-sync", "half-way": "in-sync", "full": "in-sync", "settings": "in-sync", "unhinted": "blocked wipe-not-granted"})
	for _, machine := range w.Fleet.Machines() {
		got, name := machine.State(), machine.Name()
		if (got.Installs == 2) != (name != "unhinted") || (got.Data == "ceph") != (name != "full") {
			t.Errorf("%s has had %d installs, and its data disk holds %q", name, got.Installs, got.Data)
		}
	}
	w.Quiet()
}

func TestASpareThatWasPutToUseUnderRelease1IsNotDeployedOver(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	a := w.Add("a", "", sim.MachineSpec{})
	w.Apply()
	files := map[string][]byte{}
	for name, data := range filesIn(w, w.Status()) {
		var content map[string]any
		if strings.HasPrefix(name, "journal/") {
			w.Must(json.Unmarshal(data, &content))
			if toFormat1(content); name == "journal/site.json" {
				content["version"] = 1
			}
			files[name], _ = json.Marshal(content)
		}
	}
	w.DeleteRef(StatusRef)
	w.DeleteRef(StatusRef + ".mark")
	commit, err := w.Person.Commit(gitrepo.Commit{Files: files, Message: "Start the journal", Time: w.Now()})
	w.Must(err)
	w.Must(w.Person.Push(t.Context(), StatusRef, "", commit))

	a.Machine.Change(func(s *sim.State) { s.On, s.Root, s.Running = true, "theirs", "theirs" })
	w.Ironic.Change("a", func(n *sim.Node) { n.PowerState = "power on" })
	harmless(w)
	a.Image, a.Online = w.Image("v1.qcow2"), new(true)
	if w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"}); w.Journal().Site.Epoch != 1 {
		t.Error("the journal was not taken for one of release 1")
	}
}
