package scenario

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/changelog"
	"github.com/metalsync/metalsync/internal/hooks"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

// recoverHook is a site's last resort.
type recoverHook struct {
	mu sync.Mutex
	// cures says whether it ends the machine's faults, or fails.
	cures bool
	calls []recoverInput
}

type recoverInput struct {
	Hook string
	Host struct{ Name string }
	BMC  struct{ Address, CredentialsName string }
	Node struct{ ProvisionState, LockedBy string }
}

// newRecoverHook also fails the test if the hook runs before the journal says so.
func newRecoverHook(w *World) *recoverHook {
	h := &recoverHook{}
	server := httptest.NewServer(http.HandlerFunc(func(answer http.ResponseWriter, r *http.Request) {
		h.mu.Lock()
		defer h.mu.Unlock()
		var input recoverInput
		if err := json.NewDecoder(r.Body).Decode(&input); err != nil || !w.Journal().Records.Of(input.Host.Name).Recovery.Open() {
			w.T.Errorf("the hook ran for %+v, and is not in the journal (%v)", input, err)
		}
		if h.calls = append(h.calls, input); h.cures {
			w.Hosts[input.Host.Name].Machine.SetFaults(sim.Faults{})
		} else {
			http.Error(answer, "the PDU does not answer", http.StatusBadGateway)
		}
	}))
	w.T.Cleanup(server.Close)
	w.Options.Recover, w.Options.Policy.Recover = hooks.Hook{URL: server.URL}, true
	w.Options.Policy.Overdue = map[string]time.Duration{"deploying": 5 * time.Minute}
	return h
}

func (h *recoverHook) expectCalls(t *testing.T, want int) {
	t.Helper()
	if len(h.calls) != want {
		t.Fatalf("the hook ran %d times, want %d: %+v", len(h.calls), want, h.calls)
	}
}

// addHanging declares a host whose deployment hangs in its BMC.
func addHanging(w *World, name string) *Host {
	host := w.Add(name, "live.iso", sim.MachineSpec{})
	host.AutomatedCleaningMode = inventory.CleanDisabled
	host.Machine.SetFaults(sim.Faults{HangOnInsert: true})
	return host
}

func TestTheRecoverHookFreesEachHangAndTheDeploymentGoesOn(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	hook, a := newRecoverHook(w), addHanging(w, "a")
	hook.cures = true
	w.Expect(w.ApplyFor(4*time.Minute), verdicts{"a": "working in-progress"})
	w.Sleep(10 * time.Minute)
	if planned := w.Plan().Report.Host("a"); actions(planned) != "recover" {
		t.Fatalf("%+v", planned)
	}
	hook.expectCalls(t, 0)
	w.Apply()
	w.Sleep(time.Minute)
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	hook.expectCalls(t, 1)
	call := hook.calls[0]
	if call.Hook != "recover" || call.BMC.Address != a.Machine.Origin()+sim.SystemPath || call.Node.ProvisionState != "deploying" || call.Node.LockedBy == "" || timesAsked(w, "a active") != 1 {
		t.Fatalf("%+v after %q", call, w.Writes(0))
	}
	w.Quiet()

	a.Image = w.Image("live-2.iso")
	a.Machine.SetFaults(sim.Faults{HangOnInsert: true})
	w.Grant()
	w.Apply()
	hook.expectCalls(t, 2)

	source := changelog.Source{Repo: w.Person, Inventory: w.Ref(MainRef), Status: w.Ref(StatusRef), Selects: func(*inventory.Host) bool { return true }}
	w.Must(w.Person.Fetch(t.Context(), source.Inventory))
	w.Must(w.Person.Fetch(t.Context(), source.Status))
	log, err := source.Read(t.Context(), time.Time{}, time.Time{})
	w.Must(err)
	told := 0
	for _, change := range log.Changes {
		if slices.ContainsFunc(change.Hosts[0].Steps, func(s drift.Step) bool { return s.Action == drift.Recover }) {
			told++
		}
	}
	if told != 2 {
		t.Errorf("the history has the hook in %d changes", told)
	}
}

func TestTheRecoverHookRunsOnceForAnIncident(t *testing.T) {
	for _, journal := range []string{"kept", "restored", "lost"} {
		w := New(t, sim.IronicOptions{})
		hook, a := newRecoverHook(w), addHanging(w, "a")
		w.ApplyFor(2 * time.Minute)
		restore := backUpStatus(w)
		report := w.Apply()
		w.Expect(report, verdicts{"a": "stuck overdue"})
		expectWarning(t, report.Host("a"), "the PDU does not answer")
		w.Quiet()
		switch journal {
		case "restored":
			restore()
		case "lost":
			w.DeleteRef(StatusRef)
		}
		a.Retry = "1"
		w.Sleep(24 * time.Hour)
		report = w.Apply()
		w.Expect(report, verdicts{"a": "stuck overdue"})
		expectWarning(t, report.Host("a"), "not run again")
		hook.expectCalls(t, 1)
	}
}

func TestTheRecoverHookNeverRunsTwiceWhereverTheAgentDies(t *testing.T) {
	afterEveryKill(t, func() (*World, func(*drift.Report)) {
		w := New(t, sim.IronicOptions{})
		hook := newRecoverHook(w)
		addHanging(w, "a")
		w.ApplyFor(2 * time.Minute)
		w.Sleep(time.Hour)
		return w, func(report *drift.Report) {
			if expectWarning(t, report.Host("a"), "not run again"); len(hook.calls) > 1 {
				t.Errorf("%+v", hook.calls)
			}
		}
	})
}

func TestTheRecoverHookRunsForABMCThatCannotBeRead(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	hook, a := newRecoverHook(w), addHanging(w, "a")
	w.ApplyFor(2 * time.Minute)
	a.Machine.Change(func(s *sim.State) { s.Password = "changed" })
	w.Sleep(time.Hour)
	if host := w.Apply().Host("a"); host.BMCError == "" {
		t.Fatalf("%+v", host)
	}
	hook.expectCalls(t, 1)
}

func TestTheRecoverHookIsWithheld(t *testing.T) {
	for name, change := range map[string]func(*World, *Host){
		"on hold":         func(_ *World, a *Host) { a.Hold = &inventory.Hold{Reason: "repair", Maintenance: true} },
		"paused":          func(w *World, _ *Host) { w.Options.Paused = func() bool { return true } },
		"another machine": func(_ *World, a *Host) { a.Expect.Serial = "OTHER" },
		"another address": func(w *World, a *Host) { a.BMC.Address = "redfish-virtualmedia+http://127.0.0.1:9" + sim.SystemPath },
		"a technician":    func(w *World, _ *Host) { w.Ironic.Change("a", func(n *sim.Node) { n.Maintenance = true }) },
		"not ours":        func(w *World, _ *Host) { w.Ironic.Change("a", func(n *sim.Node) { n.Extra = nil }) },
		"flashing": func(w *World, _ *Host) {
			w.Ironic.Change("a", func(n *sim.Node) { n.DeployStep = map[string]any{"interface": "firmware", "step": "update"} })
		},
		"just moved": func(w *World, _ *Host) { w.Ironic.Change("a", func(n *sim.Node) { n.ProvisionUpdatedAt = w.Now() }) },
	} {
		t.Run(name, func(t *testing.T) {
			w := New(t, sim.IronicOptions{})
			hook, a := newRecoverHook(w), addHanging(w, "a")
			w.ApplyFor(2 * time.Minute)
			w.Sleep(time.Hour)
			if change(w, a); name != "just moved" {
				w.ApplyFor(time.Minute)
				w.Sleep(time.Hour)
			}
			w.ApplyFor(time.Minute)
			hook.expectCalls(t, 0)
		})
	}
}

func TestTheRecoverHookIsNotForWhatARequestCanEnd(t *testing.T) {
	w := New(t, sim.IronicOptions{CallbackTimeout: 24 * time.Hour})
	hook := newRecoverHook(w)
	w.Options.Policy.Attempts, w.Options.Policy.Overdue["clean wait"] = 1, 5*time.Minute
	w.Add("silent", "", sim.MachineSpec{}).Machine.SetFaults(sim.Faults{NoCallback: true})
	w.Add("failed", "", sim.MachineSpec{}).Machine.SetFaults(sim.Faults{FailCleanStep: true})
	w.Expect(w.Apply(), verdicts{"silent": "stuck overdue", "failed": "stuck clean-failed"})
	hook.expectCalls(t, 0)
}

func TestRecoverHooksKeepToTheLimit(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	hook := newRecoverHook(w)
	for _, name := range []string{"a", "b", "c"} {
		addHanging(w, name)
	}
	w.ApplyFor(2 * time.Minute)
	w.Sleep(time.Hour)
	w.Options.Policy.AtOnce = 1
	applyUntilKilled(w, func() bool {
		open := 0
		for _, record := range w.Journal().Records {
			if record.Recovery.Open() {
				open++
			}
		}
		if open > 1 {
			t.Errorf("%d hooks run together", open)
		}
		return false
	})
	hook.expectCalls(t, 3)
}

func TestALockOnARunningHostGetsTheRecoverHookWithinItsLabelsLimit(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	b := w.Add("b", "v1.qcow2", sim.MachineSpec{})
	a.Labels, b.Labels = map[string]string{"rack": "1"}, map[string]string{"rack": "1"}
	w.Apply()
	b.Online = new(false)
	w.Apply()
	hook := newRecoverHook(w)
	w.Options.Policy.PerLabel = []facts.LabelLimit{{Label: "rack", AtOnce: 1}}
	w.Ironic.Change("a", func(n *sim.Node) { n.Reservation = "conductor-1" })
	a.Ironic.Traits = []string{"CUSTOM_GPU"}
	w.Expect(w.ApplyFor(time.Hour), verdicts{"a": "stuck ironic-busy"})
	hook.expectCalls(t, 0)
	b.Online = new(true)
	w.ApplyFor(time.Hour)
	w.Sleep(time.Hour)
	w.Expect(w.ApplyFor(time.Hour), verdicts{"a": "stuck ironic-busy"})
	hook.expectCalls(t, 1)
}
