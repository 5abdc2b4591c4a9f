package scenario

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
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
	repaired := s.Journal().Records.Of("h1").Repairs
	for range 3 {
		s.Sleep(30 * 24 * time.Hour)
		s.Hosts["h5"].Online = new(!*s.Hosts["h5"].Online)
		s.pass(engine.Changes)
	}
	if later := s.Journal().Records.Of("h1").Repairs; len(repaired.Counts) == 0 || len(later.Counts) > 0 {
		t.Errorf("the repairs were counted as %v, and months later as %v", repaired, later)
	}
}

// listsLate holds back the answer to each listing of all nodes, after Ironic has given it.
type listsLate struct {
	engine.Scheduler
	hold bool
	held []func()
}

func (l *listsLate) Start(ctx context.Context, lane engine.Lane, job func() func()) {
	if l.hold && lane == engine.StepLane {
		l.hold, l.held = false, append(l.held, job())
		return
	}
	l.Scheduler.Start(ctx, lane, job)
}

func TestAPushDoesNotWaitForARoutineListingOrGoBackToIt(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	scheduler := &listsLate{}
	agent := w.Engine(func(o *engine.Options) { o.Scheduler, scheduler.Scheduler = scheduler, o.Scheduler })
	defer agent.Close()
	pass := func(trigger engine.Trigger) *drift.HostReport {
		agent.Wake(trigger)
		snapshot, err := agent.Apply(t.Context(), w.Now().Add(10*time.Minute))
		w.Must(err)
		return snapshot.Report.Host("a")
	}
	pass(engine.Full)
	// The listing differs from the cache in a port, which no poll shows.
	_, err := w.Client().CreatePort(t.Context(), drift.Port{NodeUUID: nodeOf(w, "a").UUID, MAC: "52:54:00:aa:bb:cc"})
	w.Must(err)
	w.Sleep(time.Minute)
	pass(engine.Changes)
	scheduler.hold = true
	pass(engine.Routine)

	a.Online = new(false)
	w.Commit()
	if pass(engine.Changes); len(scheduler.held) != 1 || a.Machine.State().On {
		t.Fatalf("%d listings are out, and the machine's power is %t", len(scheduler.held), a.Machine.State().On)
	}
	scheduler.Post(scheduler.held[0])
	before, _ := w.Ironic.Counts()
	host := pass(0)
	if after, _ := w.Ironic.Counts(); host.Verdict != drift.InSync || host.Node.PowerState != "power off" || after != before {
		t.Errorf("the late listing leaves %s, with %s, after %d more reads", host.Verdict, host.Node.PowerState, after-before)
	}
	if host := pass(engine.Routine); len(host.Node.MACs) != 2 {
		t.Errorf("the next listing leaves the ports %v", host.Node.MACs)
	}
}

func TestARoutineListingFindsANodeThatHasGone(t *testing.T) {
	s := newRestingSite(t)
	seedNode(s.World, "h2", "manageable", func(node *sim.Node) { node.Name, node.MACs = "stranger", nil })
	if host := s.pass(engine.Routine).Host("h2"); host.ReasonCode() != drift.ReasonNodeConflict {
		t.Fatalf("beside a new node, h2 is %s: %s", host.Verdict, host.Message)
	}
	s.Must(s.Client().Delete(t.Context(), nodeOf(s.World, "stranger").UUID))
	if report := s.pass(engine.Routine); !report.Settled() || len(report.Hosts) != restingHosts {
		t.Errorf("once it has gone, h2 is %s among %d hosts", report.Host("h2").Verdict, len(report.Hosts))
	}
}

// passesOf returns a function that commits, and makes a pass of one agent that lives on.
func passesOf(w *World, adjust ...func(*engine.Options)) func(engine.Trigger) *drift.Report {
	agent := w.Engine(adjust...)
	w.T.Cleanup(agent.Close)
	return func(trigger engine.Trigger) *drift.Report {
		w.T.Helper()
		w.Commit()
		agent.Wake(trigger)
		snapshot, err := agent.Apply(w.T.Context(), w.Now().Add(time.Hour))
		w.Must(err)
		return snapshot.Report
	}
}

func TestAnAgentThatLivesOnSeesWhatANewOneWould(t *testing.T) {
	t.Run("the end of a hold that an unreadable tag outranks", func(t *testing.T) {
		c := newCluster(t, 4, 2, sim.IronicOptions{})
		c.Options.Policy.PerLabel = []facts.LabelLimit{{Label: "rack", AtOnce: 1}}
		c.Hosts["h000"].Hold = &inventory.Hold{Reason: "new power supply", Until: c.Now().Add(3 * time.Hour).Truncate(time.Second)}
		c.Hosts["h000"].Machine.PowerOff()
		c.Ironic.Change("h000", func(n *sim.Node) { n.PowerState, n.Extra = "power off", map[string]any{"metalsync": "garbled"} })
		pass := passesOf(c.World)
		pass(engine.Full)
		if held := pass(engine.Full).Host("h000"); held.ReasonCode() != drift.ReasonTagUnreadable {
			t.Fatalf("h000 is %s: %s", held.Verdict, held.Message)
		}
		c.Sleep(4 * time.Hour)
		c.reimage("v2.qcow2", "h002")
		c.Expect(pass(engine.Routine), verdicts{"h002": "working waiting-turn"})
	})

	t.Run("a template that a kustomization leaves out", func(t *testing.T) {
		w, _ := templated(t)
		w.Files["templates/t.yaml"] = w.Files["template.yaml"]
		delete(w.Files, "template.yaml")
		w.Files["templates/other.yaml"] = "{apiVersion: v1, kind: ConfigMap, metadata: {name: other}}"
		pass := passesOf(w)
		w.Expect(pass(engine.Full), verdicts{"a": "in-sync"})
		w.Files["templates/kustomization.yaml"] = "resources: [other.yaml]"
		if a := pass(engine.Changes).Host("a"); a.ReasonCode() != drift.ReasonInvalidHost {
			t.Errorf("without its template, a is %s: %s", a.Verdict, a.Message)
		}
		delete(w.Files, "templates/kustomization.yaml")
		w.Expect(pass(engine.Changes), verdicts{"a": "in-sync"})
	})

	t.Run("a broken file that is taken away", func(t *testing.T) {
		w, _ := templated(t)
		w.Files["template.yaml"] = "apiVersion: metalsync/v1\nkind: Template\nspec: [\n"
		pass := passesOf(w)
		before := pass(engine.Full).Host("a").Message
		delete(w.Files, "template.yaml")
		if after := pass(engine.Changes).Host("a").Message; after == before {
			t.Errorf("it still says: %s", after)
		}
	})

	for name, trigger := range map[string]engine.Trigger{"a full pass": engine.Routine, "a power sweep": engine.Power} {
		t.Run("the first node of another conductor group, in "+name, func(t *testing.T) {
			w := New(t, sim.IronicOptions{ConductorGroups: []string{"east", "west"}})
			a := w.Add("a", "v1.qcow2", sim.MachineSpec{})
			a.Ironic.ConductorGroup = "east"
			a.Machine.SetFaults(sim.Faults{Down: true})
			client, err := ironic.New(ironic.Options{URL: w.Ironic.URL(), Base: w.Ironic, ConductorGroup: "east"})
			w.Must(err)
			pass := passesOf(w, func(o *engine.Options) { o.Ironic = client })
			pass(engine.Full)
			seedNode(w, "a", "active", func(n *sim.Node) { n.Name, n.MACs, n.ConductorGroup = "theirs", nil, "west" })
			a.Machine.SetFaults(sim.Faults{})
			if pass(trigger); len(w.Ironic.Nodes()) != 1 || a.Machine.State().Installs != 0 {
				t.Errorf("another group's machine was taken for new: %q", w.Writes(0))
			}
		})
	}
}
