package scenario

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/pass"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

// convertImage does to a node what a conductor does that serves a qcow2 image as raw.
func convertImage(node *sim.Node) {
	info := node.InstanceInfo
	info["image_disk_format"], info["image_checksum"], info["image_url"] = "raw", nil, "http://conductor.example.com/agent_images/"+node.UUID
	info["image_os_hash_algo"], info["image_os_hash_value"] = "sha256", strings.Repeat("ab", 32)
}

// rewriteOnceActive changes a node after its deployment, and before the agent sees that end.
func rewriteOnceActive(w *World, name string, change func(*sim.Node)) {
	done := false
	w.Ironic.SetHooks(sim.Hooks{Before: func(r sim.Request) sim.Interference {
		if node, _ := w.Ironic.Node(name); r.Method == http.MethodGet && node.ProvisionState == "active" && !done {
			done = w.Ironic.Change(name, change)
		}
		return sim.Interference{}
	}})
}

func TestAnImageThatTheConductorConvertedIsStillTheSame(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	w.Add("ours", "v1.qcow2", sim.MachineSpec{})
	theirs := w.Add("theirs", "v1.qcow2", sim.MachineSpec{On: true, Root: "v1"})
	seedNode(w, "theirs", "active", func(node *sim.Node) {
		node.InstanceInfo = map[string]any{"image_source": theirs.Image.URL}
		convertImage(node)
	})
	rewriteOnceActive(w, "ours", convertImage)
	w.Expect(w.Apply(), verdicts{"ours": "in-sync", "theirs": "in-sync"})
	w.Quiet()
	w.Hosts["ours"].Image.Checksum = strings.Repeat("cd", 32)
	w.Expect(w.Apply(), verdicts{"ours": "blocked wipe-not-granted"})
}

func TestAnImageThatIronicWasRedirectedToIsStillTheSame(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	a := w.Add("a", "v1.qcow2", sim.MachineSpec{})
	a.Image.Checksum = a.Image.URL + ".sha256"
	moved := w.Image("moved/v1.qcow2").URL
	rewriteOnceActive(w, "a", func(node *sim.Node) { node.InstanceInfo["image_source"] = moved })
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	w.Quiet()
}

func TestRetiringAMachineThatLeftUnwipedWipesIt(t *testing.T) {
	for _, left := range []inventory.State{inventory.Abandoned, inventory.Released} {
		t.Run(string(left), func(t *testing.T) {
			w, a := running(t, sim.IronicOptions{})
			if a.State = left; left == inventory.Abandoned {
				a.Reason = "dead"
			}
			w.Expect(w.Apply(), verdicts{"a": "in-sync"})
			w.Ironic.EraseDatabase()
			a.State, a.Reason = inventory.Retired, ""
			w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
			w.Grant()
			report := w.Apply()
			if w.Expect(report, verdicts{"a": "in-sync"}); len(report.Ended) != 2 {
				t.Fatalf("%+v", report.Ended)
			}
			if got := a.Machine.State(); got.On || got.Data != "" {
				t.Fatalf("%+v", got)
			}
			w.Quiet()
		})
	}
}

func TestAnotherOwnersFailureEndsWithItsNextDeployment(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	a := w.Add("a", "v1.qcow2", sim.MachineSpec{On: true, Root: "v1", Data: "ceph"})
	seedNode(w, "a", "clean failed", nil)
	w.Expect(w.Apply(), verdicts{"a": "stuck clean-failed"})
	w.Sleep(time.Hour)
	w.Ironic.Change("a", func(node *sim.Node) {
		node.ProvisionState, node.InstanceInfo = "active", map[string]any{"image_source": a.Image.URL}
	})
	if host := w.Apply().Host("a"); host.Verdict != drift.InSync || host.WipeOwed || host.FirstError != "" {
		t.Errorf("%+v", host)
	}
	a.TakeOver, a.Image = true, w.Image("v2.qcow2")
	w.Apply()
	w.Grant()
	if w.Expect(w.Apply(), verdicts{"a": "in-sync"}); a.Machine.State().Data != "ceph" {
		t.Fatal("a root reimage erased the data disks")
	}
}

func TestAMissingRamdiskNetworkIsNotPassedOver(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	a := w.Add("a", "", sim.MachineSpec{})
	a.PreprovisioningNetworkDataName = "net"
	if w.Expect(w.Apply(), verdicts{"a": "unknown secret-unreadable"}); a.Machine.State().Resets > 0 {
		t.Fatal("the ramdisk was booted without its network")
	}
}

func TestAHoldOnAPausedDeploymentIsNotInSync(t *testing.T) {
	w := New(t, sim.IronicOptions{Microversion: sim.NewestMicroversion})
	a := w.Add("a", "v1.qcow2", sim.MachineSpec{})
	a.AutomatedCleaningMode = inventory.CleanDisabled
	a.Machine.SetFaults(sim.Faults{NoCallback: true})
	w.ApplyFor(time.Minute)
	w.Ironic.Change("a", func(node *sim.Node) { node.ProvisionState = "deploy hold" })
	a.Hold = &inventory.Hold{Reason: "repair", Maintenance: true}
	w.Expect(w.Apply(), verdicts{"a": "held on-hold"})
}

func TestRefusedIPMILoginsCountOnlyInARow(t *testing.T) {
	w := New(t, sim.IronicOptions{IPMI: true})
	a := w.Add("a", "", sim.MachineSpec{})
	a.BMC.Address, a.Online = a.Machine.IPMIAddress(), new(false)
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	for range 3 {
		a.Online = new(!*a.Online)
		a.Machine.SetPassword("for a moment")
		w.ApplyFor(20 * time.Second)
		if len(w.Journal().Logins) == 0 {
			t.Fatalf("the refusal was not counted: %+v", w.Journal().Records["a"].Trouble)
		}
		a.Machine.SetPassword("sim-bmc-secret")
		w.Sleep(61 * time.Minute)
		w.Expect(w.Apply(), verdicts{"a": "in-sync"})
		w.Quiet()
	}
}

// Pull requests are previewed beside the loop. Without -race this only checks the preview.
func TestASnapshotIsNotWrittenToByLaterRounds(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	// The newest node is read again with each poll, and a's must stay the one that the snapshot holds.
	w.Sleep(time.Minute)
	w.Add("b", "", sim.MachineSpec{})
	w.Apply()
	a.Machine.Change(func(s *sim.State) { s.MACs = append(s.MACs, "52:54:00:ff:ff:01") })
	engine := w.Engine()
	defer engine.Close()
	snapshot, err := engine.Plan(t.Context())
	w.Must(err)
	a.BootMACAddress = "52:54:00:ff:ff:01"
	w.Commit()
	engine.Wake(pass.Changes)
	previewed := make(chan *drift.Report, 1)
	applying, applied := context.WithCancel(t.Context())
	go func() {
		var report *drift.Report
		for report == nil || applying.Err() == nil {
			report, _ = snapshot.Preview(snapshot.Inventory, nil)
		}
		previewed <- report
	}()
	_, err = engine.Apply(t.Context(), w.Now().Add(time.Hour))
	applied()
	w.Must(err)
	w.Expect(<-previewed, verdicts{"a": "in-sync"})
	if node, _ := w.Ironic.Node("a"); !slices.Contains(node.MACs, a.BootMACAddress) {
		t.Fatalf("no port was added: %q", w.Writes(0))
	}
}
