package scenario

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/sim"
)

// Pull requests are previewed beside the loop. Without -race this only checks the preview.
func TestASnapshotIsNotWrittenToByLaterRounds(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	// The newest node is read again with each poll, and a's must stay the one that the snapshot holds.
	w.Sleep(time.Minute)
	w.Add("b", "", sim.MachineSpec{})
	w.Apply()
	a.Machine.Change(func(s *sim.State) { s.MACs = append(s.MACs, "52:54:00:ff:ff:01") })
	agent := w.Engine()
	defer agent.Close()
	snapshot, err := agent.Plan(t.Context())
	w.Must(err)
	a.BootMACAddress = "52:54:00:ff:ff:01"
	w.Commit()
	agent.Wake(engine.Changes)
	previewed := make(chan *drift.Report, 1)
	applying, applied := context.WithCancel(t.Context())
	go func() {
		var report *drift.Report
		for report == nil || applying.Err() == nil {
			report, _ = snapshot.Preview(snapshot.Inventory, nil)
		}
		previewed <- report
	}()
	_, err = agent.Apply(t.Context(), w.Now().Add(time.Hour))
	applied()
	w.Must(err)
	w.Expect(<-previewed, verdicts{"a": "in-sync"})
	if node, _ := w.Ironic.Node("a"); !slices.Contains(node.MACs, a.BootMACAddress) {
		t.Fatalf("no port was added: %q", w.Writes(0))
	}
}
