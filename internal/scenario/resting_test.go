package scenario

import (
	"fmt"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/sim"
)

// restingSite is one agent that lives on, beside hosts that are in sync. The world's audit holds
// each of its rounds against a full one.
type restingSite struct {
	*World
	agent *engine.Engine
	// fewest is the least number of hosts that a round has passed over.
	fewest int
}

const restingHosts = 8

func newRestingSite(t *testing.T) *restingSite {
	s := &restingSite{World: New(t, sim.IronicOptions{})}
	for i := range restingHosts {
		s.Add(fmt.Sprint("h", i), "v1.qcow2", sim.MachineSpec{})
	}
	s.Apply()
	s.agent = s.Engine(func(o *engine.Options) {
		o.Audit = func(resting int, difference error) {
			s.fewest = min(s.fewest, resting)
			s.Options.Audit(resting, difference)
		}
	})
	t.Cleanup(s.agent.Close)
	s.pass(engine.Full)
	return s
}

func (s *restingSite) pass(trigger engine.Trigger) *drift.Report {
	s.T.Helper()
	s.Commit()
	s.fewest = restingHosts + 1
	s.agent.Wake(trigger)
	snapshot, err := s.agent.Apply(s.T.Context(), s.Now().Add(time.Hour))
	s.Must(err)
	return snapshot.Report
}

func TestAnEditWakesOnlyItsHost(t *testing.T) {
	s := newRestingSite(t)
	s.Hosts["h3"].Online = new(false)
	if report := s.pass(engine.Changes); !report.Settled() || s.Hosts["h3"].Machine.State().On || s.fewest != restingHosts-1 {
		t.Errorf("settled is %t, and a round passed over %d of %d hosts", report.Settled(), s.fewest, restingHosts)
	}
}

func TestARestingHostWakesForAStrangerAtItsBMC(t *testing.T) {
	s := newRestingSite(t)
	seedNode(s.World, "h2", "manageable", func(node *sim.Node) { node.Name, node.MACs, node.UpdatedAt = "stranger", nil, s.Now() })
	for range 2 {
		s.Files["notes.txt"] += "more\n"
		if host := s.pass(engine.Changes).Host("h2"); host.ReasonCode() != drift.ReasonNodeConflict {
			t.Fatalf("h2 is %s: %s", host.Verdict, host.Message)
		}
	}
}

func TestAHostWithADeadlineAheadDoesNotRest(t *testing.T) {
	s := newRestingSite(t)
	for range s.Options.Policy.RepairLimit() {
		s.Hosts["h1"].Machine.Change(func(state *sim.State) { state.On = false })
		s.pass(engine.Power)
	}
	s.Sleep(time.Minute)
	s.pass(engine.Full)
	repaired := s.Journal().Records["h1"].Repairs
	for range 3 {
		s.Sleep(30 * 24 * time.Hour)
		s.Hosts["h5"].Online = new(!*s.Hosts["h5"].Online)
		s.pass(engine.Changes)
	}
	if later := s.Journal().Records["h1"].Repairs; len(repaired.Counts) == 0 || len(later.Counts) > 0 {
		t.Errorf("the repairs were counted as %v, and months later as %v", repaired, later)
	}
}
