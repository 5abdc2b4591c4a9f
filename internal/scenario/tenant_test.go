package scenario

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

// pool returns a world whose hosts are pooled, and free.
func pool(t *testing.T, names ...string) *World {
	t.Helper()
	w := New(t, sim.IronicOptions{})
	for _, name := range names {
		addPooled(w, name)
	}
	report := applyAsPlanned(w)
	for _, name := range names {
		w.Expect(report, verdicts{name: "in-sync"})
		expectOffered(w, name)
	}
	return w
}

func addPooled(w *World, name string) *Host {
	h := w.Add(name, "", sim.MachineSpec{BIOS: map[string]string{"Turbo": "Off"}})
	h.State, h.Ironic.ResourceClass = inventory.Pooled, "small"
	return h
}

func nodeOf(w *World, name string) sim.Node {
	w.T.Helper()
	node, found := w.Ironic.Node(name)
	if !found {
		w.T.Fatalf("%s has no node", name)
	}
	return node
}

// expectOffered fails the test unless a scheduler would take the node, and Ironic would clean it afterwards as declared.
func expectOffered(w *World, name string) {
	w.T.Helper()
	n, cleans := nodeOf(w, name), w.Hosts[name].AutomatedCleaningMode != inventory.CleanDisabled
	if n.ProvisionState != "available" || n.InstanceUUID != "" || n.Maintenance || *n.AutomatedClean != cleans {
		w.T.Fatalf("%s is %s, with the instance %q, maintenance %t and cleaning %t; writes: %q", name, n.ProvisionState, n.InstanceUUID, n.Maintenance, *n.AutomatedClean, w.Writes(0))
	}
}

// tenant uses one node through Ironic's API. Each method reports whether Ironic let it.
type tenant struct {
	w    *World
	name string
}

func (t tenant) instance() string { return "7e4a4700" + nodeOf(t.w, t.name).UUID[8:] }

func (t tenant) patch(changes ...nodespec.Change) bool {
	_, err := t.w.Client().Patch(t.w.T.Context(), nodeOf(t.w, t.name).UUID, changes)
	return err == nil
}

func (t tenant) verb(verb string) bool {
	return t.w.Client().Provision(t.w.T.Context(), nodeOf(t.w, t.name).UUID, ironic.Provision{Verb: verb}) == nil
}

// reserve is what Nova and an allocation do first.
func (t tenant) reserve() bool {
	return nodeOf(t.w, t.name).ProvisionState == "available" && t.patch(nodespec.Change{Path: "/instance_uuid", Value: t.instance()})
}

func (t tenant) startDeploy() bool {
	image := t.w.Image("tenant.qcow2")
	return nodeOf(t.w, t.name).ProvisionState == "available" && t.patch(
		nodespec.Change{Path: "/instance_info/image_source", Value: image.URL},
		nodespec.Change{Path: "/instance_info/image_checksum", Value: image.Checksum},
	) && t.verb("active")
}

// deploy also puts data on the machine.
func (t tenant) deploy() bool {
	if !t.startDeploy() {
		return false
	}
	t.w.Sleep(3 * time.Minute)
	t.w.Hosts[t.name].Machine.Change(func(s *sim.State) { s.Data = "tenant" })
	return nodeOf(t.w, t.name).ProvisionState == "active"
}

func (t tenant) leave() bool {
	left := t.verb("deleted")
	t.w.Sleep(3 * time.Minute)
	return left
}

func (t tenant) must(done bool) {
	t.w.T.Helper()
	if !done {
		t.w.T.Fatalf("the tenant could not use its node: %+v", nodeOf(t.w, t.name))
	}
}

// moveIn is a tenant that reserves a node and deploys it.
func moveIn(w *World, name string) tenant {
	w.T.Helper()
	t := tenant{w, name}
	t.must(t.reserve() && t.deploy())
	return t
}

// applyReadOnly fails the test if the apply writes to Ironic.
func applyReadOnly(w *World) *drift.Report {
	w.T.Helper()
	before := len(w.Ironic.Writes())
	report := w.Apply()
	if writes := w.Writes(before); len(writes) > 0 {
		w.T.Fatalf("it wrote %q, and reports %+v", writes, report.Hosts)
	}
	return report
}

func expectPools(t *testing.T, report *drift.Report, want ...drift.Pool) {
	t.Helper()
	if !slices.Equal(report.Pools, want) {
		t.Errorf("the pools are %+v, want %+v", report.Pools, want)
	}
}

func expectCause(t *testing.T, host *drift.HostReport, cause string) {
	t.Helper()
	if !strings.Contains(host.Message, cause) {
		t.Errorf("the cause is %q, want %q", host.Message, cause)
	}
}

func turbo(h *Host) string { return h.Machine.State().BIOS["Turbo"] }
