package scenario

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

var tenMinutes = inventory.BurnIn{CPU: inventory.StressTime(10 * time.Minute), Memory: inventory.StressTime(5 * time.Minute)}

// toBurnIn returns a world with one new host, a, that asks for a burn-in.
func toBurnIn(t *testing.T, goal inventory.State, machine sim.MachineSpec) (*World, *Host) {
	w := New(t, sim.IronicOptions{})
	a := w.Add("a", "", machine)
	if a.State, a.BurnIn = goal, tenMinutes; goal == inventory.Active {
		a.Image, a.Online = w.Image("v1.qcow2"), new(true)
	}
	return w, a
}

func expectBurnIns(t *testing.T, h *Host, times int) {
	t.Helper()
	if got := h.Machine.State().Stressed; !slices.Equal(got, slices.Repeat([]string{"burnin_cpu 10m0s", "burnin_memory 5m0s"}, times)) {
		t.Errorf("want %d burn-ins, got %q", times, got)
	}
}

func TestANewMachineIsBurntInOnceBeforeAnyoneGetsIt(t *testing.T) {
	t.Parallel()
	for _, goal := range []inventory.State{inventory.Active, inventory.Available, inventory.Pooled} {
		t.Run(string(goal), func(t *testing.T) {
			w, a := toBurnIn(t, goal, sim.MachineSpec{})
			w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
			if writes := w.Writes(0); slices.Index(writes, "a clean") > slices.Index(writes, "a provide") {
				t.Errorf("it was offered first: %q", writes)
			}
			w.Quiet()
			a.State, a.Image, a.Online, a.Reimage = inventory.Active, w.Image("v2.qcow2"), new(true), inventory.ReimageFull
			w.Grant()
			w.Expect(w.Apply(), verdicts{"a": "in-sync"})
			expectBurnIns(t, a, 1)
		})
	}
}

func TestAFailedBurnInKeepsTheMachineOutUntilARetry(t *testing.T) {
	t.Parallel()
	for _, goal := range []inventory.State{inventory.Active, inventory.Pooled} {
		t.Run(string(goal), func(t *testing.T) {
			w, a := toBurnIn(t, goal, sim.MachineSpec{})
			a.Machine.SetFaults(sim.Faults{FailBurnIn: true})
			report := w.Apply()
			w.Expect(report, verdicts{"a": "stuck burn-in-failed"})
			expectPhrases(t, report.Host("a").Message, "burn-in: stress-ng: fail: [2] vm: detected 3 bit errors")
			w.Quiet()

			// The fault hides, and an edit comes that would renew the attempts at anything else.
			a.Machine.SetFaults(sim.Faults{})
			a.Ironic.ResourceClass = "small"
			w.Expect(w.Apply(), verdicts{"a": "stuck burn-in-failed"})
			if expectBurnIns(t, a, 1); timesAsked(w, "a provide") > 0 {
				t.Fatalf("it was offered: %q", w.Writes(0))
			}
			a.Retry = "1"
			w.Expect(w.Apply(), verdicts{"a": "in-sync"})
			expectBurnIns(t, a, 2)
		})
	}
}

func TestAMachineThatFailedIsNotLetOffForHavingBeenUsed(t *testing.T) {
	t.Parallel()
	w, a := toBurnIn(t, inventory.Active, sim.MachineSpec{})
	a.Machine.SetFaults(sim.Faults{FailBurnIn: true})
	w.Apply()
	a.Machine.SetFaults(sim.Faults{Down: true})
	w.ApplyFor(time.Second)
	w.Sleep(2 * time.Hour)
	a.Machine.SetFaults(sim.Faults{})
	a.Retry = "1"
	w.Grant()
	report := w.Apply()
	w.Expect(report, verdicts{"a": "blocked unsupported"})
	expectPhrases(t, report.Host("a").Message, "no longer known to be empty")
	a.Reimage = inventory.ReimageFull
	w.Grant()
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	expectBurnIns(t, a, 2)
}

func TestALongBurnInIsNotOverdueButOneThatHangsHasFailed(t *testing.T) {
	t.Parallel()
	w, a := toBurnIn(t, inventory.Available, sim.MachineSpec{})
	a.BurnIn = inventory.BurnIn{CPU: inventory.StressTime(3 * time.Hour)}
	applyUntilStep(w, "burnin_cpu")
	a.Machine.SetFaults(sim.Faults{HangInStep: true})
	w.Sleep(3*time.Hour + 30*time.Minute)
	w.Expect(w.ApplyFor(time.Second), verdicts{"a": "working in-progress"})
	w.Sleep(time.Hour)
	report := w.Apply()
	w.Expect(report, verdicts{"a": "stuck burn-in-failed"})
	expectPhrases(t, report.Host("a").Message, "overdue", "burnin_cpu")
}

func TestARamdiskThatDoesNotBootIsNoFailedBurnIn(t *testing.T) {
	t.Parallel()
	w, a := toBurnIn(t, inventory.Available, sim.MachineSpec{})
	a.Machine.SetFaults(sim.Faults{NoCallback: true})
	w.ApplyFor(31 * time.Minute)
	a.Machine.SetFaults(sim.Faults{})
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	if expectBurnIns(t, a, 1); timesAsked(w, "a clean") != 2 {
		t.Errorf("want two attempts: %q", w.Writes(0))
	}
}

func TestOnlyAMachineThatIsKnownToBeEmptyIsBurntIn(t *testing.T) {
	t.Parallel()
	used := sim.MachineSpec{Root: "theirs", Data: "ceph", DiskSerials: []string{"D1", "D2"}}
	t.Run("one that keeps its data goes without, with a warning", func(t *testing.T) {
		w, a := toBurnIn(t, inventory.Active, used)
		w.Options.Policy.DistrustNew, a.RootDeviceHints = true, &inventory.RootDeviceHints{SerialNumber: "D1"}
		expectPhrases(t, strings.Join(w.Apply().Host("a").Warnings, "\n"), "it gets no burn-in")
		w.Grant()
		w.Expect(w.Apply(), verdicts{"a": "in-sync"})
		if expectBurnIns(t, a, 0); a.Machine.State().Data != "ceph" {
			t.Error("its data is gone")
		}
	})
	t.Run("one that is cleaned anyway gets it after that, and before any tenant", func(t *testing.T) {
		w, a := toBurnIn(t, inventory.Pooled, used)
		w.Options.Policy.DistrustNew = true
		w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
		expectBurnIns(t, a, 0)
		a.Machine.SetFaults(sim.Faults{FailBurnIn: true})
		w.Grant()
		w.Expect(w.Apply(), verdicts{"a": "stuck burn-in-failed"})
		if expectBurnIns(t, a, 1); a.Machine.State().Data != "" || timesAsked(w, "a provide") > 0 {
			t.Errorf("it holds %q after %q", a.Machine.State().Data, w.Writes(0))
		}
	})
}

func TestBurnInThatIsAddedLateLeavesWhatIsInUseAlone(t *testing.T) {
	t.Parallel()
	w, a := running(t, sim.IronicOptions{})
	pooled, spare := addPooled(w, "pooled"), w.Add("spare", "", sim.MachineSpec{})
	w.Apply()
	a.BurnIn, pooled.BurnIn, spare.BurnIn = tenMinutes, tenMinutes, tenMinutes
	applyReadOnly(w)

	a.Image, a.Reimage = w.Image("v2.qcow2"), inventory.ReimageFull
	spare.Image, spare.Online = a.Image, new(true)
	w.Grant()
	w.Expect(w.Apply(), verdicts{"a": "in-sync", "pooled": "in-sync", "spare": "in-sync"})
	expectBurnIns(t, a, 0)
	expectBurnIns(t, pooled, 0)
	expectBurnIns(t, spare, 1)
}
