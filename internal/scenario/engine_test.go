package scenario

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

func TestARefusedCommitIsActedOnOnceItsKeyIsAdded(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	var refusal error
	agent := w.Engine(func(o *engine.Options) { o.Verify = func(string) error { return refusal } })
	defer agent.Close()
	apply := func() *drift.Report {
		agent.Wake(engine.Changes)
		snapshot, err := agent.Apply(t.Context(), w.Now().Add(time.Hour))
		w.Must(err)
		return snapshot.Report
	}
	apply()
	a.Online, refusal = new(false), errors.New("its key is not listed")
	w.Commit()
	if report := apply(); len(report.Notices) != 1 || !a.Machine.State().On {
		t.Fatalf("the commit was not refused: %q", report.Notices)
	}
	refusal = nil
	if report := apply(); len(report.Notices) > 0 || a.Machine.State().On {
		t.Errorf("the commit is still refused: %q", report.Notices)
	}
}

// delayed is a scheduler whose steps never start.
type delayed struct {
	engine.Scheduler
	steps int
}

func (d *delayed) Start(ctx context.Context, lane engine.Lane, job func() func()) {
	if lane == engine.StepLane {
		d.steps++
	} else {
		d.Scheduler.Start(ctx, lane, job)
	}
}

func TestAnEnrolmentTakesOnePlaceInTheQueue(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	scheduler := &delayed{}
	agent := w.Engine(func(o *engine.Options) { o.Writes, o.Scheduler, scheduler.Scheduler = 1, scheduler, o.Scheduler })
	defer agent.Close()
	for i := range 20 {
		w.Add(fmt.Sprint("h", i), "", sim.MachineSpec{})
		w.Commit()
		agent.Wake(engine.Changes)
		_, err := agent.Round(t.Context())
		w.Must(err)
	}
	if scheduler.steps != 16 {
		t.Errorf("%d steps are out, in a queue of 16", scheduler.steps)
	}
}

// watchful is a scheduler that counts how often the sweeps are slowed.
type watchful struct {
	engine.Scheduler
	slowed int
}

func (w *watchful) Hurry() (done func()) {
	w.slowed++
	return w.Scheduler.Hurry()
}

func TestOnlyARoundThatSomeoneWaitsForSlowsTheSweeps(t *testing.T) {
	w, _ := running(t, sim.IronicOptions{})
	scheduler := &watchful{}
	agent := w.Engine(func(o *engine.Options) { o.Scheduler, scheduler.Scheduler = scheduler, o.Scheduler })
	defer agent.Close()
	_, err := agent.Apply(t.Context(), w.Now().Add(time.Hour))
	w.Must(err)
	slows := func() bool {
		before := scheduler.slowed
		_, err := agent.Round(t.Context())
		w.Must(err)
		return scheduler.slowed > before
	}
	if slows() {
		t.Error("a round with nothing urgent slowed them")
	}
	if agent.Wake(engine.Changes); !slows() {
		t.Error("a push did not slow them")
	}
}

func TestAHostIsNotRestartedForASettingThatItHasBeenGivenMeanwhile(t *testing.T) {
	w, a := running(t, withServicing)
	harmless(w)
	a.BIOS = sriovOn()
	w.Commit()
	paused := true
	agent := w.Engine(func(o *engine.Options) { o.Paused = func() bool { return paused } })
	defer agent.Close()
	_, err := agent.Apply(t.Context(), w.Now().Add(time.Hour))
	w.Must(err)
	a.Machine.Change(func(s *sim.State) { maps.Copy(s.BIOS, a.BIOS) })
	paused = false
	agent.Wake(engine.Changes)
	snapshot, err := agent.Apply(t.Context(), w.Now().Add(time.Hour))
	w.Must(err)
	w.Expect(snapshot.Report, verdicts{"a": "in-sync"})
}

func TestAStepThatWasNotSentDoesNotExplainAMachineBeingOn(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	a := w.Add("a", "", sim.MachineSpec{})
	w.Apply()
	harmless(w)
	a.Image, a.Online = w.Image("live.iso"), new(true)
	w.Commit()
	// Between the decision and the request, someone puts the machine to use, and Ironic notes that it is on.
	w.Remote.SetHook(func(e gitrepo.Event) error {
		if e.Ref == StatusRef && !a.Machine.State().On {
			a.Machine.Change(func(s *sim.State) { s.On, s.Root, s.Running = true, "theirs", "theirs" })
			w.Ironic.Change("a", func(n *sim.Node) { n.PowerState = "power on" })
		}
		return nil
	})
	w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
}

func TestAGrantForARunningMachineDiesIfThatIsSwitchedOffAndOnAgain(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	a := w.Add("a", "v1.qcow2", sim.MachineSpec{On: true, Root: "theirs"})
	w.Options.Policy.WipesPerHour = 0
	w.Grant()
	w.Expect(w.Apply(), verdicts{"a": "working wipe-limit"})
	a.Machine.PowerOff()
	w.Ironic.Change("a", func(n *sim.Node) { n.PowerState = "power off" })
	w.Apply()
	a.Machine.Change(func(s *sim.State) { s.On, s.Root, s.Running = true, "another", "another" })
	harmless(w)
	w.Options.Policy.WipesPerHour = 1
	w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
}

func TestAProvideThatCleansNothingDoesNotExplainAMachineBeingOn(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	a := w.Add("a", "", sim.MachineSpec{})
	a.State, a.AutomatedCleaningMode = inventory.Manageable, inventory.CleanDisabled
	w.Apply()
	harmless(w)
	a.State = inventory.Available
	w.Ironic.Change("a", func(n *sim.Node) { n.ProvisionState, n.ProvisionUpdatedAt = "cleaning", w.Now() })
	w.ApplyFor(time.Second)
	a.Machine.Change(func(s *sim.State) { s.On, s.Root, s.Running = true, "theirs", "theirs" })
	w.Ironic.Change("a", func(n *sim.Node) {
		n.ProvisionState, n.PowerState, n.ProvisionUpdatedAt = "available", "power on", w.Now()
	})
	a.State, a.Image, a.Online = "", w.Image("live.iso"), new(true)
	w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
}
