package scenario

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/sim"
)

type verdicts = map[string]string

// running returns a world with one host, a, that we have deployed and that has data.
func running(t *testing.T, options sim.IronicOptions) (*World, *Host) {
	t.Helper()
	w := New(t, options)
	a := w.Add("a", "v1.qcow2", sim.MachineSpec{})
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	a.Machine.Change(func(s *sim.State) { s.Data = "ceph" })
	return w, a
}

// applyAsPlanned applies, and fails unless each host's steps are those of the plan before it.
func applyAsPlanned(w *World) *drift.Report {
	w.T.Helper()
	w.Commit()
	planned, taken := w.Plan().Report, map[string][]string{}
	w.Options.OnStep = func(host string, step drift.Step, _ action.Outcome) {
		taken[host] = append(taken[host], string(step.Action))
	}
	report := w.Apply()
	w.Options.OnStep = nil
	for i := range planned.Hosts {
		host := &planned.Hosts[i]
		if got := strings.Join(taken[host.Name], " "); got != actions(host) {
			w.T.Fatalf("%s: planned %q, took %q (now %+v)", host.Name, actions(host), got, report.Host(host.Name))
		}
	}
	return report
}

func actions(host *drift.HostReport) string {
	var names []string
	for _, step := range host.Steps {
		names = append(names, string(step.Action))
	}
	return strings.Join(names, " ")
}

// harmless fails the test if anything is lost, switched off or restarted from now on.
func harmless(w *World) {
	w.Fleet.OnHarm(func(harm sim.Harm) { w.T.Errorf("%s: %s (%s)", harm.Machine.Name(), harm.Kind, harm.Lost) })
}

// seedNode gives a host's machine a node that someone else made.
func seedNode(w *World, name, state string, change func(*sim.Node)) {
	w.T.Helper()
	node := sim.NodeFor(w.Hosts[name].Machine)
	node.Name, node.ProvisionState = name, state
	if change != nil {
		change(&node)
	}
	_, err := w.Ironic.Seed(node)
	w.Must(err)
}

// untouched fails the test if any BMC is written to from now on.
func untouched(w *World) {
	before := map[*sim.Machine]int{}
	for _, machine := range w.Fleet.Machines() {
		before[machine] = machine.State().Writes
	}
	w.T.Cleanup(func() {
		for machine, writes := range before {
			if got := machine.State().Writes; got != writes {
				w.T.Errorf("%s: its BMC was written to %d times; Ironic got %q", machine.Name(), got-writes, w.Writes(0))
			}
		}
	})
}

// timesAsked counts the provision and power requests of one kind, such as "a clean".
func timesAsked(w *World, write string) int {
	return len(slices.DeleteFunc(w.Writes(0), func(other string) bool { return other != write }))
}

// grantOffered commits the grant for a reimage that no change of image asks for.
func grantOffered(w *World, name string) {
	w.T.Helper()
	w.Commit()
	offer, ok := w.Plan().Offers[name]
	if !ok {
		w.T.Fatalf("no reimage is offered for %s", name)
	}
	w.Grants = append(w.Grants, offer)
}

func expectFinding(t *testing.T, host *drift.HostReport, want drift.Finding) {
	t.Helper()
	if !slices.Contains(host.Findings, want) {
		t.Errorf("%s lacks the finding %+v: %+v", host.Name, want, host.Findings)
	}
}

// rebuildByHand is a person who puts another image on an active node through Ironic.
func rebuildByHand(w *World, name string) {
	w.T.Helper()
	other := w.Image("by-hand.qcow2")
	w.Ironic.Change(name, func(n *sim.Node) {
		n.Protected = false
		n.InstanceInfo = map[string]any{"image_source": other.URL, "image_os_hash_algo": "sha256", "image_os_hash_value": other.Checksum}
	})
	node, _ := w.Ironic.Node(name)
	w.Must(w.Client().Provision(w.T.Context(), node.UUID, ironic.Provision{Verb: "rebuild"}))
	w.Sleep(10 * time.Minute)
}

// backUpStatus returns what puts the status branch back as it is now.
func backUpStatus(w *World) (restore func()) {
	files := filesIn(w, w.Status())
	return func() {
		w.DeleteRef(StatusRef)
		commit, err := w.Person.Commit(gitrepo.Commit{Files: files, Message: "Restore", Time: w.Now()})
		w.Must(err)
		w.Must(w.Person.Push(w.T.Context(), StatusRef, "", commit))
	}
}

// dieAfter is an apply that is killed as soon as Ironic has had one write, such as "a adopt".
func dieAfter(w *World, write string) {
	w.T.Helper()
	if applyUntilKilled(w, func() bool { return timesAsked(w, write) > 0 }) != nil {
		w.T.Fatalf("%q was never sent: %q", write, w.Writes(0))
	}
}
