package engine

import (
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/inventory"
)

var noon = time.Date(2030, 1, 7, 12, 0, 0, 0, time.UTC)

func TestALateAnswerDoesNotUndoAChangeOfTheSameSecond(t *testing.T) {
	for settled, wantKept := range map[time.Time]bool{noon: true, noon.Add(-time.Second): false} {
		polled := &drift.Node{UUID: "u", UpdatedAt: noon, Maintenance: true}
		c := &nodeCache{o: &Options{Now: func() time.Time { return noon }}, listing: listing{
			byUUID: map[string]*drift.Node{"u": polled}, outdated: map[string]bool{}, settled: settled,
		}}
		c.noteWrite(&stepJob{node: polled, step: &action.Step{Step: drift.Step{Action: drift.Update}}},
			stepResult{Outcome: action.Outcome{Result: action.Accepted}, node: &drift.Node{UUID: "u", UpdatedAt: noon}})
		// An answer may be taken only while the next poll would list the node again.
		if kept := c.byUUID["u"] == polled; kept != wantKept || c.outdated["u"] != wantKept {
			t.Errorf("settled at %s: kept %t, outdated %t", settled, kept, c.outdated["u"])
		}
	}
}

func TestAReadingIsOutdatedByAnUpdateOfTheSameSecond(t *testing.T) {
	for updated, want := range map[time.Time]bool{noon: true, noon.Add(-time.Second): false} {
		p := &bmcPoller{nodes: &nodeCache{polled: noon.Add(time.Second)}}
		h := &polledHost{host: &inventory.Host{Name: "a"}, reading: &reading{machine: &drift.Machine{}}, stamp: unknownStamp, began: noon.Add(200 * time.Millisecond)}
		p.compareStamp(h, &drift.Node{ProvisionState: "active", UpdatedAt: updated})
		if h.outdated != want {
			t.Errorf("updated at %s: outdated %t", updated, h.outdated)
		}
	}
}
