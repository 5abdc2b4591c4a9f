package scenario

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/sim"
)

// convertImage does to a node what a conductor does that serves a qcow2 image as raw.
func convertImage(node *sim.Node) {
	info := node.InstanceInfo
	info["image_disk_format"] = "raw"
	info["image_checksum"] = nil
	info["image_url"] = "http://conductor.example.com/agent_images/" + node.UUID
	info["image_os_hash_algo"] = "sha256"
	info["image_os_hash_value"] = strings.Repeat("ab", 32)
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

func TestAnAdoptedHostSaysHowItCanGetAnotherImage(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	a.ExternallyProvisioned, a.Image = true, w.Image("v2.qcow2")
	report := w.Apply()
	w.Expect(report, verdicts{"a": "drifted needs-reimage"})
	if remedy := report.Host("a").Remedy; !strings.Contains(remedy, "remove externallyProvisioned") {
		t.Error(remedy)
	}
	a.ExternallyProvisioned = false
	w.Grant()
	w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
}

func TestARunningAgentNoticesAnImageThatIsPublishedLate(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	a.Image = w.Image("v2.qcow2")
	w.Fleet.Images().Set("v2.qcow2", sim.ImageMissing)
	w.Grant()
	engine := w.Engine()
	defer engine.Close()
	runFor := func(d time.Duration) *drift.Report {
		for end := w.Now().Add(d); w.Now().Before(end); {
			progress, err := engine.Round(t.Context())
			w.Must(err)
			engine.Wait(t.Context(), journal.Earliest(progress.Next, end))
		}
		return engine.Snapshot().Report
	}
	w.Expect(runFor(10*time.Minute), verdicts{"a": "blocked image-unreachable"})
	w.Fleet.Images().Set("v2.qcow2", sim.ImageGood)
	w.Expect(runFor(10*time.Minute), verdicts{"a": "in-sync"})
}
