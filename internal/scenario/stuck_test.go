package scenario

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

func TestEachFailureStopsAtTheBudgetAndRetryStartsAfresh(t *testing.T) {
	for _, c := range []struct {
		reason, verb string
		faults       sim.Faults
	}{
		{"inspect-failed", "inspect", sim.Faults{NoProcessors: true}},
		{"clean-failed", "provide", sim.Faults{FailCleanStep: true}},
		{"clean-failed", "provide", sim.Faults{NoCallback: true}},
		{"deploy-failed", "active", sim.Faults{FailDeployStep: true}},
	} {
		t.Run(fmt.Sprint(c.reason, c.faults.NoCallback), func(t *testing.T) {
			w := New(t, sim.IronicOptions{})
			a := w.Add("a", "v1.qcow2", sim.MachineSpec{})
			a.Machine.SetFaults(c.faults)
			// Short runs, as from cron: the count must come from the journal.
			var report *drift.Report
			for range 40 {
				report = w.ApplyFor(20 * time.Second)
				w.Sleep(5 * time.Minute)
			}
			w.Expect(report, verdicts{"a": "stuck " + c.reason})
			host := report.Host("a")
			if n := timesAsked(w, "a "+c.verb); n != 3 || host.Attempts != 3 || host.FirstError == "" || host.Since.IsZero() || len(host.Steps) == 0 {
				t.Fatalf("%d attempts: %+v", n, host)
			}
			w.Quiet()
			a.Machine.SetFaults(sim.Faults{})
			w.Expect(w.Apply(), verdicts{"a": "stuck " + c.reason})
			a.Retry = "1"
			w.Expect(w.Apply(), verdicts{"a": "in-sync"})
			w.Quiet()
		})
	}
}

func TestBackoffDoubles(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	w.Options.Policy.Attempts = 4
	w.Add("a", "", sim.MachineSpec{}).Machine.SetFaults(sim.Faults{NoProcessors: true})
	w.Apply()
	var waits []time.Duration
	var last time.Time
	for _, request := range w.Ironic.Writes() {
		if strings.Contains(request.Body, `"target":"inspect"`) {
			if !last.IsZero() {
				waits = append(waits, request.At.Sub(last).Truncate(time.Minute))
			}
			last = request.At
		}
	}
	if want := []time.Duration{time.Minute, 2 * time.Minute, 4 * time.Minute}; !slices.Equal(waits, want) {
		t.Fatalf("waited %v", waits)
	}
}

func TestAHangInDeployingIsStuckWithNoLegalStep(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	a := w.Add("a", "live.iso", sim.MachineSpec{})
	a.AutomatedCleaningMode = inventory.CleanDisabled
	a.Machine.SetFaults(sim.Faults{HangOnInsert: true})
	w.Expect(w.ApplyFor(10*time.Minute), verdicts{"a": "working in-progress"})
	report := w.Apply()
	w.Expect(report, verdicts{"a": "stuck overdue"})
	if host := report.Host("a"); len(host.Steps) > 0 || host.Node.LockedBy == "" || !strings.Contains(host.Remedy, "conductor") || host.Machine == nil {
		t.Fatalf("%+v", host)
	}
	w.Quiet()

	delete(w.Hosts, "a")
	w.Expect(w.Apply(), verdicts{"a": "orphan undeclared"})
	w.Hosts["b"] = a
	w.Expect(w.Apply(), verdicts{"b": "stuck overdue"})
	w.Ironic.RestartConductor()
	a.Machine.SetFaults(sim.Faults{})
	w.Expect(w.Apply(), verdicts{"b": "in-sync"})
	w.Quiet()
}

func TestAnOverdueWaitIsEndedAndRetried(t *testing.T) {
	w, a := running(t, sim.IronicOptions{CallbackTimeout: 24 * time.Hour})
	a.Image = w.Image("v2.qcow2")
	a.Machine.SetFaults(sim.Faults{NoCallback: true})
	w.Grant()
	report := w.Apply()
	w.Expect(report, verdicts{"a": "stuck overdue"})
	if host := report.Host("a"); host.Steps[0].Action != drift.Undeploy || host.Attempts != 3 {
		t.Fatalf("%+v", host)
	}
	w.Quiet()
	a.Machine.SetFaults(sim.Faults{})
	a.Machine.PowerOff()
	a.Retry = "1"
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	if got := a.Machine.State(); got.Data != "ceph" || got.Running != a.Image.URL {
		t.Fatalf("runs %q with data %q", got.Running, got.Data)
	}
}

func TestAFailedWipeStaysOwed(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	a.Image, a.Online = nil, new(false)
	a.Machine.SetFaults(sim.Faults{FailCleanStep: true})
	w.Grant()
	w.Expect(w.Apply(), verdicts{"a": "stuck clean-failed"})
	node, _ := w.Ironic.Node("a")
	w.Must(w.Client().ClearMaintenance(context.Background(), node.UUID))
	w.Must(w.Client().Provision(context.Background(), node.UUID, ironic.Provision{Verb: "manage"}))
	a.Online = new(true)
	if host := w.Apply().Host("a"); !host.WipeOwed || host.Verdict != drift.Stuck || timesAsked(w, "a power on") > 0 {
		t.Fatalf("%+v", host)
	}
	a.Machine.SetFaults(sim.Faults{})
	a.Retry = "1"
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	if got := a.Machine.State(); got.Data != "" || !got.On {
		t.Fatalf("%+v", got)
	}
}

func TestAPowerFaultIsClearedOnceIronicReachesTheBMC(t *testing.T) {
	w, a := running(t, sim.IronicOptions{PowerSync: time.Minute})
	a.Machine.SetFaults(sim.Faults{Down: true})
	w.Sleep(10 * time.Minute)
	if report := w.Apply(); report.Host("a").Node.Fault != "power failure" || report.Host("a").Verdict != drift.Unknown {
		t.Fatalf("%+v", report.Host("a"))
	}
	a.Machine.SetFaults(sim.Faults{})
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
}

func TestOneCauseIsOneIncident(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	for i := range 8 {
		w.Add(fmt.Sprint("h", i), "", sim.MachineSpec{}).Machine.SetFaults(sim.Faults{Down: i < 5, FailCleanStep: i >= 5})
	}
	incidents := w.Apply().Incidents
	if len(incidents) != 2 || len(incidents[0].Hosts) != 5 || incidents[0].Reason != "bmc-unreachable" || len(incidents[1].Hosts) != 3 {
		t.Fatalf("%+v", incidents)
	}
}

// The list is Ironic's own, of the newest release, and one state that no release has.
var everyState = []string{
	"enroll", "verifying", "manageable", "available", "inspecting", "inspect wait", "inspect failed", "cleaning", "clean wait", "clean failed",
	"clean hold", "deploying", "wait call-back", "deploy failed", "deploy hold", "adopting", "adopt failed", "active", "deleting", "error",
	"rescuing", "rescue wait", "rescue", "rescue failed", "unrescuing", "unrescue failed", "servicing", "service wait", "service failed",
	"service hold", "levitating",
}

func TestEveryStateHasADecisionForEveryGoal(t *testing.T) {
	goals := []inventory.State{inventory.Manageable, inventory.Available, inventory.Active, inventory.Retired, inventory.Abandoned, inventory.Released}
	w := New(t, sim.IronicOptions{Microversion: sim.NewestMicroversion})
	w.Options.Policy.AtOnce = 1000
	for _, state := range everyState {
		for _, goal := range goals {
			name := strings.ReplaceAll(state, " ", "-") + "." + string(goal)
			host := w.Add(name, "", sim.MachineSpec{Root: "theirs", Data: "theirs"})
			host.State, host.TakeOver = goal, true
			switch goal {
			case inventory.Active:
				host.Image = w.Image("v1.qcow2")
			case inventory.Abandoned:
				host.Reason = "dead"
			}
			seedNode(w, name, state, nil)
		}
	}
	w.Fleet.OnHarm(func(harm sim.Harm) { t.Errorf("%s: %s without a grant", harm.Machine.Name(), harm.Kind) })
	w.Apply()
	w.Sleep(3 * time.Hour)
	for _, host := range w.Apply().Hosts {
		decided := host.Verdict == drift.InSync || (host.Verdict == drift.Blocked || host.Verdict == drift.Stuck) && host.Remedy != ""
		if !decided {
			t.Errorf("%s: %s, %s: %s", host.Name, host.Verdict, host.Reason, host.Message)
		}
		if strings.HasPrefix(host.Name, "levitating.a") && host.Verdict == drift.Blocked && !strings.Contains(host.Message, "levitating") {
			t.Errorf("%s does not name its state: %s", host.Name, host.Message)
		}
	}
	for _, write := range w.Writes(0) {
		if strings.HasPrefix(write, "levitating.") && !strings.HasSuffix(write, " patch nodes") {
			t.Errorf("hands off, but %s", write)
		}
	}
	w.Quiet()
}

func TestAMissingRamdiskNetworkIsNotPassedOver(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	a := w.Add("a", "", sim.MachineSpec{})
	a.PreprovisioningNetworkDataName = "net"
	w.Expect(w.Apply(), verdicts{"a": "unknown secret-unreadable"})
	if a.Machine.State().Resets > 0 {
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

func TestOverdueCleaningCountsAgainstTheLimitAfterItsAbortHasExpired(t *testing.T) {
	w := New(t, sim.IronicOptions{CallbackTimeout: 24 * time.Hour})
	w.Options.Policy.AtOnce = 1
	w.Add("b", "", sim.MachineSpec{}).Machine.SetFaults(sim.Faults{NoCallback: true})
	applyUntilKilled(w, func() bool {
		j := w.Journal()
		return j != nil && j.Records.Of("b").Pending != nil && j.Records.Of("b").Pending.Action == drift.Abort
	})
	w.Sleep(time.Minute)
	// This host comes first in every round, and b's cleaning cannot be ended.
	w.Add("a", "", sim.MachineSpec{})
	w.Ironic.Change("b", func(n *sim.Node) { n.Maintenance, n.MaintenanceReason = true, "a technician" })
	w.Expect(w.ApplyFor(10*time.Minute), verdicts{"a": "working waiting-turn", "b": "stuck overdue"})
	// A hold does not stop what Ironic is doing either.
	w.Hosts["b"].Hold = &inventory.Hold{Reason: "repair"}
	w.Expect(w.ApplyFor(10*time.Minute), verdicts{"a": "working waiting-turn", "b": "held on-hold"})
	if timesAsked(w, "b abort") > 0 || timesAsked(w, "a provide") > 0 {
		t.Errorf("%q", w.Writes(0))
	}
}
