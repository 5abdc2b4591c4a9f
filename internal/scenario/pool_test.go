package scenario

import (
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/convert"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/render"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

func TestATenancyIsInSyncThroughoutAndAsksForNoWrite(t *testing.T) {
	t.Parallel()
	w := pool(t, "a")
	a, nova := w.Hosts["a"], tenant{w, "a"}
	state := func(name string) func() bool {
		return func() bool { return w.Ironic.Change("a", func(n *sim.Node) { n.ProvisionState = name }) }
	}
	for _, stage := range []struct {
		name string
		do   func() bool
		use  drift.Use
	}{
		{"reserved", nova.reserve, drift.Used},
		{"deploying", nova.startDeploy, drift.Used},
		{"active", func() bool { w.Sleep(5 * time.Minute); return nodeOf(w, "a").ProvisionState == "active" }, drift.Used},
		{"leased", func() bool { return nova.patch(nodespec.Change{Path: "/lessee", Value: "blue"}) }, drift.Used},
		{"shut down from inside", func() bool { a.Machine.Change(func(s *sim.State) { s.On = false }); return true }, drift.Used},
		{"rebuilding", func() bool { return nova.verb("rebuild") }, drift.Used},
		{"protected", func() bool {
			w.Sleep(5 * time.Minute)
			return nova.patch(nodespec.Change{Path: "/protected", Value: true})
		}, drift.Used},
		{"in rescue", state("rescue"), drift.Used},
		{"out of rescue", state("active"), drift.Used},
		{"deleting", func() bool {
			return nova.patch(nodespec.Change{Path: "/protected", Value: false}) && nova.verb("deleted")
		}, drift.Used},
		{"cleaning", func() bool { w.Sleep(20 * time.Second); return nodeOf(w, "a").ProvisionState == "clean wait" }, drift.Busy},
		{"given back", func() bool { w.Sleep(5 * time.Minute); return true }, drift.Free},
	} {
		nova.must(stage.do())
		began := w.Now()
		host := applyReadOnly(w).Host("a")
		if host.Verdict != drift.InSync || len(host.Findings) > 0 || host.Pool.Use != stage.use || w.Now().Sub(began) > 5*time.Second {
			t.Fatalf("%s: after %v it is %+v, and %+v", stage.name, w.Now().Sub(began), host, host.Pool)
		}
	}
	w.Quiet()
}

func TestTheReportCountsAPoolByResourceClass(t *testing.T) {
	t.Parallel()
	w := pool(t, "free", "used", "broken", "big")
	w.Hosts["big"].Ironic.ResourceClass = "large"
	w.Add("ours", "v1.qcow2", sim.MachineSpec{})
	used := moveIn(w, "used")
	w.Hosts["broken"].Machine.SetFaults(sim.Faults{FailDeployStep: true})
	if (tenant{w, "broken"}).deploy() {
		t.Fatal("the deployment did not fail")
	}
	report := w.Apply()
	want := []drift.Pool{{ResourceClass: "large", Free: 1}, {ResourceClass: "small", Free: 1, Used: 1, Broken: 1}}
	expectPools(t, report, want...)
	if got := report.Host("used").Pool.Instance; got != used.instance() || report.Host("ours").Pool != nil {
		t.Errorf("the instance is %q, and our own host is %+v", got, report.Host("ours").Pool)
	}
	stored, err := render.ReadStatus(w.Status())
	w.Must(err)
	expectPools(t, stored, want...)
	readme, err := fs.ReadFile(w.Status(), "README.md")
	w.Must(err)
	var terminal strings.Builder
	w.Must(render.Plan(&terminal, report, render.Style{}))
	if !strings.Contains(string(readme), "| `small` | 1 | 1 | 0 | 1 |") || !strings.Contains(terminal.String(), "small  1 free, 1 used, 0 busy, 1 broken") {
		t.Errorf("the counts are not in\n%s\nand\n%s", readme, &terminal)
	}
	w.Quiet()
}

func TestATenantsFailureIsStuckAndLeftAlone(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		faults        sim.Faults
		verdict, says string
	}{
		{sim.Faults{HangInStep: true}, "stuck overdue", "overdue in wait call-back"},
		{sim.Faults{HangOnInsert: true}, "stuck overdue", "holds its lock"},
		{sim.Faults{FailDeployStep: true}, "stuck deploy-failed", "write_image"},
	} {
		w := pool(t, "a")
		nova := tenant{w, "a"}
		w.Hosts["a"].Machine.SetFaults(c.faults)
		nova.must(nova.reserve() && nova.startDeploy())
		w.Sleep(time.Minute)
		applyReadOnly(w)
		w.Sleep(2 * time.Hour)
		report := applyReadOnly(w)
		w.Expect(report, verdicts{"a": c.verdict})
		expectCause(t, report.Host("a"), c.says)
		expectPools(t, report, drift.Pool{ResourceClass: "small", Broken: 1})
		if host := report.Host("a"); host.Grant != nil || len(host.Steps) > 0 {
			t.Errorf("it proposes to end a tenant's deployment: %+v", host)
		}
		w.Hosts["a"].Machine.SetFaults(sim.Faults{})
		w.Sleep(10 * time.Minute)
		nova.must(nova.leave())
		w.Expect(applyReadOnly(w), verdicts{"a": "in-sync"})
	}
}

// failCleaningAfterTenant leaves the node of a in clean failed, with its tenant's data.
func failCleaningAfterTenant(w *World) {
	nova, machine := moveIn(w, "a"), w.Hosts["a"].Machine
	machine.SetFaults(sim.Faults{FailCleanStep: true})
	nova.must(nova.leave())
	machine.SetFaults(sim.Faults{})
}

func TestACleaningThatFailsAfterATenantIsStuckUntilItIsGranted(t *testing.T) {
	t.Parallel()
	w := pool(t, "a")
	failCleaningAfterTenant(w)
	report := applyReadOnly(w)
	w.Expect(report, verdicts{"a": "stuck clean-failed"})
	expectCause(t, report.Host("a"), "erase_devices_metadata failed")
	expectPools(t, report, drift.Pool{ResourceClass: "small", Broken: 1})
	w.Quiet()

	if grants := w.Grant(); len(grants) != 1 || grants[0].Loses != "every disk, data included" {
		t.Fatalf("the grants are %+v", grants)
	}
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	expectOffered(w, "a")
	if data := w.Hosts["a"].Machine.State().Data; data != "" {
		t.Errorf("the next tenant finds %q", data)
	}
	w.Quiet()
}

func TestANodeTakenOutOfAFailedCleaningByHandIsNotOfferedDirty(t *testing.T) {
	t.Parallel()
	w := pool(t, "a")
	failCleaningAfterTenant(w)
	w.Must(w.Client().ClearMaintenance(t.Context(), nodeOf(w, "a").UUID))
	person := tenant{w, "a"}
	person.must(person.verb("manage"))
	w.Expect(applyReadOnly(w), verdicts{"a": "blocked wipe-not-granted"})
}

func TestAStaleReservationIsNotShownAsFine(t *testing.T) {
	t.Parallel()
	w := pool(t, "a")
	nova := tenant{w, "a"}
	nova.must(nova.reserve() && nova.verb("manage"))
	w.Expect(applyReadOnly(w), verdicts{"a": "blocked hands-off"})
}

func TestOnlyOurOwnPartOfATenantsNodeIsKeptUp(t *testing.T) {
	t.Parallel()
	w := pool(t, "a")
	a, nova := w.Hosts["a"], moveIn(w, "a")
	a.Machine.Change(func(s *sim.State) { s.Password = "rotated" })
	w.SetSecret("bmc", "password", "rotated")
	a.Ironic = inventory.NodeSettings{ResourceClass: "large", Traits: []string{"CUSTOM_GPU"}, Owner: "ops", Lessee: "blue"}
	a.BootMode = inventory.Legacy
	writes := a.Machine.State().Writes
	report := w.Apply()
	w.Expect(report, verdicts{"a": "working waiting-tenant"})
	expectCause(t, report.Host("a"), "resource_class, owner, lessee, properties.capabilities")
	if n := nodeOf(w, "a"); n.DriverInfo["redfish_password"] != "rotated" || len(n.Traits) != 1 || n.Lessee != "" || n.Protected || a.Machine.State().Writes != writes {
		t.Fatalf("the node is %+v", n)
	}
	w.Quiet()

	nova.must(nova.leave())
	before := len(w.Ironic.Writes())
	w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
	expectOffered(w, "a")
	n := nodeOf(w, "a")
	if n.ResourceClass != "large" || n.Owner != "ops" || n.Lessee != "blue" || n.Properties["capabilities"] != "boot_mode:bios" || len(w.Writes(before)) != 2 {
		t.Errorf("%q made the node %+v", w.Writes(before), n)
	}
	w.Quiet()
}

func TestALeaseEndsWithItsDeclaration(t *testing.T) {
	t.Parallel()
	w := New(t, sim.IronicOptions{})
	pooled, deployed := addPooled(w, "a"), w.Add("b", "v1.qcow2", sim.MachineSpec{})
	pooled.Ironic.Owner, pooled.Ironic.Lessee, deployed.Ironic.Lessee = "ops", "blue", "blue"
	w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync", "b": "in-sync"})
	nova := moveIn(w, "a")
	pooled.Ironic.Lessee, deployed.Ironic.Lessee = "", ""
	w.Expect(w.Apply(), verdicts{"a": "working waiting-tenant", "b": "in-sync"})
	if a, b := nodeOf(w, "a"), nodeOf(w, "b"); a.Owner != "ops" || a.Lessee != "blue" || b.Lessee != "" {
		t.Fatalf("a is owned by %q and leased to %q, and b is leased to %q", a.Owner, a.Lessee, b.Lessee)
	}
	nova.must(nova.leave())
	w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
	if lessee := nodeOf(w, "a").Lessee; lessee != "" {
		t.Errorf("it is still leased to %q", lessee)
	}
	w.Quiet()
}

func TestAHostJoinsAPoolOnlyWithAGrantForEveryDisk(t *testing.T) {
	t.Parallel()
	for _, mode := range []inventory.CleaningMode{inventory.CleanMetadata, inventory.CleanDisabled} {
		w, a := running(t, sim.IronicOptions{})
		unknown := addPooled(w, "b")
		seedNode(w, "b", "manageable", nil)
		unknown.TakeOver, unknown.AutomatedCleaningMode = true, mode
		a.State, a.AutomatedCleaningMode = inventory.Pooled, mode
		report := w.Apply()
		w.Expect(report, verdicts{"a": "blocked wipe-not-granted", "b": "blocked wipe-not-granted"})
		if report.Host("a").Loss != drift.LosesEveryDisk || report.Host("b").Loss != drift.LosesEveryDisk || !nodeOf(w, "a").Protected || nodeOf(w, "b").ProvisionState != "manageable" {
			t.Fatalf("with cleaning %s: %+v", mode, report.Hosts)
		}
		w.Grant()
		w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync", "b": "in-sync"})
		expectOffered(w, "a")
		expectOffered(w, "b")
		if kept := a.Machine.State().Data != ""; kept != (mode == inventory.CleanDisabled) {
			t.Errorf("with cleaning %s, the data is kept: %t", mode, kept)
		}
		w.Quiet()
	}
}

func TestAnAdoptedSystemBecomesItsTenants(t *testing.T) {
	t.Parallel()
	w := New(t, sim.IronicOptions{})
	a := w.Add("a", "", sim.MachineSpec{On: true, Root: "theirs"})
	a.ExternallyProvisioned = true
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	untouched(w)
	for _, pooled := range []bool{true, false} {
		a.ExternallyProvisioned, a.State = !pooled, map[bool]inventory.State{true: inventory.Pooled}[pooled]
		report := applyAsPlanned(w)
		w.Expect(report, verdicts{"a": "in-sync"})
		if protected := nodeOf(w, "a").Protected; protected == pooled || (report.Host("a").Pool != nil) != pooled {
			t.Errorf("pooled is %t, protected %t, and its pool %+v", pooled, protected, report.Host("a").Pool)
		}
		w.Quiet()
	}
}

func TestAHostLeavesItsPoolAfterItsTenant(t *testing.T) {
	t.Parallel()
	for goal, grants := range map[inventory.State]int{inventory.Available: 0, inventory.Manageable: 0, inventory.Active: 1, inventory.Retired: 1} {
		w := pool(t, "a")
		a, nova := w.Hosts["a"], tenant{w, "a"}
		if a.State = goal; goal == inventory.Active {
			// Not even the tenant's own image makes its deployment ours.
			a.Image, a.Online = w.Image("tenant.qcow2"), new(true)
		}
		for _, move := range []func() bool{nova.reserve, nova.deploy} {
			nova.must(move())
			w.Expect(applyReadOnly(w), verdicts{"a": "working waiting-tenant"})
		}
		nova.must(nova.leave())
		if grants > 0 {
			w.Expect(applyReadOnly(w), verdicts{"a": "blocked wipe-not-granted"})
		}
		if got := w.Grant(); len(got) != grants {
			t.Fatalf("%s takes the grants %+v", goal, got)
		}
		report := applyAsPlanned(w)
		w.Expect(report, verdicts{"a": "in-sync"})
		if n, found := w.Ironic.Node("a"); found == (goal == inventory.Retired) || found && n.ProvisionState != string(goal) || n.InstanceUUID != "" || report.Pools != nil {
			t.Errorf("%s: the node is %+v, and the pools %+v", goal, n, report.Pools)
		}
		w.Quiet()
	}
}

func TestALostNodeIsNotOfferedWithWhatATenantLeft(t *testing.T) {
	t.Parallel()
	w := pool(t, "seen", "unseen")
	moveIn(w, "seen")
	w.Apply()
	moveIn(w, "unseen")
	w.Hosts["unseen"].Machine.Change(func(s *sim.State) { s.On = false })
	harmless(w)
	for name := range w.Hosts {
		uuid := nodeOf(w, name).UUID
		w.Must(w.Client().SetMaintenance(t.Context(), uuid, ""))
		w.Must(w.Client().Delete(t.Context(), uuid))
	}
	w.Expect(w.Apply(), verdicts{"seen": "in-sync", "unseen": "blocked wipe-not-granted"})
	if seen, unseen := nodeOf(w, "seen"), nodeOf(w, "unseen"); seen.ProvisionState != "active" || seen.Protected || unseen.ProvisionState != "manageable" {
		t.Errorf("the nodes are %+v and %+v", seen, unseen)
	}
	w.Quiet()
}

func TestImportOfAnIronicWithTenantsPlansToNothing(t *testing.T) {
	t.Parallel()
	w := New(t, sim.IronicOptions{AutomatedClean: true})
	for name, state := range map[string]string{"free": "available", "reserved": "available", "used": "available", "deploying": "available", "spare": "manageable"} {
		w.Add(name, "", sim.MachineSpec{})
		seedNode(w, name, state, func(n *sim.Node) {
			n.ResourceClass, n.Owner, n.DriverInfo["deploy_iso"] = "small", "ops", w.Fleet.Images().DeployISO()
		})
	}
	used, reserved, deploying := moveIn(w, "used"), tenant{w, "reserved"}, tenant{w, "deploying"}
	w.Ironic.Change("used", func(n *sim.Node) { n.Lessee, n.DriverInternalInfo = "blue", map[string]any{"automatic_lessee": true} })
	used.must(reserved.reserve() && reserved.patch(nodespec.Change{Path: "/lessee", Value: "green"}) && deploying.startDeploy())
	nodes, err := w.Client().Nodes(t.Context())
	w.Must(err)
	imported, err := convert.Import(nodes)
	w.Must(err)
	files := fstest.MapFS{}
	for _, file := range imported.Files {
		w.Files[file.Path], files[file.Path] = string(file.Data), &fstest.MapFile{Data: file.Data}
	}
	inv, err := inventory.Load(files)
	if err != nil || len(inv.Hosts) != 5 || len(inv.Problems)+len(imported.Warnings) > 0 {
		t.Fatalf("%v: %+v, %q", err, inv, imported.Warnings)
	}
	for _, host := range inv.Hosts {
		lessee := map[string]string{"reserved": "green"}[host.Name]
		if s := host.Spec; (s.State == inventory.Pooled) == (host.Name == "spare") || s.Hold != nil || s.Ironic.Owner != "ops" || s.Ironic.Lessee != lessee {
			t.Errorf("%s is %+v", host.Name, s)
		}
	}
	w.SetSecret("bmc-admin", "username", "admin")
	w.SetSecret("bmc-admin", "password", "sim-bmc-secret")
	clear(w.Hosts)
	report := applyReadOnly(w)
	w.Expect(report, verdicts{"free": "in-sync", "reserved": "in-sync", "used": "in-sync", "deploying": "in-sync", "spare": "in-sync"})
	expectPools(t, report, drift.Pool{ResourceClass: "small", Free: 1, Used: 3})
}

// clusterAPIPool is a BareMetalHost without an image, whose node is as Metal3 leaves a free one.
func clusterAPIPool(t *testing.T, annotations string) (*World, tenant) {
	w := New(t, sim.IronicOptions{})
	h := w.Add("capi~a", "", sim.MachineSpec{})
	seedNode(w, "capi~a", "manageable", func(n *sim.Node) {
		n.AutomatedClean, n.DriverInfo["deploy_iso"] = new(true), w.Fleet.Images().DeployISO()
	})
	delete(w.Hosts, "capi~a")
	w.SetSecret("capi/bmc", "username", "admin")
	w.SetSecret("capi/bmc", "password", "sim-bmc-secret")
	w.Files["a.yaml"] = "{apiVersion: metal3.io/v1alpha1, kind: BareMetalHost, metadata: {name: a, namespace: capi, annotations: {" + annotations +
		"}}, spec: {online: false, bootMode: UEFI, bootMACAddress: '" + h.BootMACAddress + "', bmc: {address: '" + h.BMC.Address + "', credentialsName: bmc}}}"
	return w, tenant{w, "capi~a"}
}

func TestAPoolThatClusterAPIConsumesIsWatchedWithoutDrift(t *testing.T) {
	t.Parallel()
	for _, annotations := range []string{"", "metalsync.io/state: pooled"} {
		w, metal3 := clusterAPIPool(t, annotations)
		w.Options.Policy.Tenants = annotations == ""
		expectPools(t, applyReadOnly(w), drift.Pool{Free: 1})
		for _, move := range []func() bool{
			func() bool { return metal3.patch(nodespec.Change{Path: "/instance_uuid", Value: metal3.instance()}) },
			func() bool { return metal3.verb("provide") },
			metal3.startDeploy,
			func() bool { return metal3.verb("deleted") },
			func() bool { return metal3.verb("manage") },
			func() bool { return metal3.verb("inspect") },
		} {
			metal3.must(move())
			for range 10 {
				if host := applyReadOnly(w).Host("capi~a"); host.Verdict != drift.InSync || len(host.Findings) > 0 {
					t.Fatalf("in %s it is %+v", host.Node.ProvisionState, host)
				}
				w.Sleep(15 * time.Second)
			}
		}
		w.Fleet.Machines()[0].Change(func(s *sim.State) { s.Health = "Critical" })
		report := applyReadOnly(w)
		w.Expect(report, verdicts{"capi~a": "drifted watched"})
		expectPools(t, report, drift.Pool{Broken: 1})
	}
}

func TestTenantsAreAssumedOnlyOfWatchedHostsWithoutAnImage(t *testing.T) {
	t.Parallel()
	w := New(t, sim.IronicOptions{})
	w.Add("ours", "", sim.MachineSpec{})
	w.Add("imaged", "v1.qcow2", sim.MachineSpec{})
	bare := w.Add("bare", "", sim.MachineSpec{On: true})
	seedNode(w, "imaged", "available", nil)
	seedNode(w, "bare", "active", nil)
	w.Expect(w.Apply(), verdicts{"ours": "in-sync", "imaged": "drifted watched", "bare": "drifted watched"})
	w.Options.Policy.Tenants = true
	report := applyReadOnly(w)
	w.Expect(report, verdicts{"ours": "in-sync", "imaged": "drifted watched", "bare": "in-sync"})
	expectPools(t, report, drift.Pool{Used: 1})

	harmless(w)
	bare.TakeOver = true
	w.Expect(applyAsPlanned(w), verdicts{"bare": "working waiting-tenant"})
}
