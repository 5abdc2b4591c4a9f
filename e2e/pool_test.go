//go:build e2e

package e2e

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/lab"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

// tenant is python3-ironicclient, logged in to a project.
type tenant struct {
	mu      sync.Mutex
	orders  io.Writer
	answers *bufio.Scanner
}

func (o *openStack) startTenant(t *testing.T, l lab.Login) *tenant {
	cmd := exec.Command("/usr/bin/python3", "testdata/tenant.py", o.URL, o.ironic.URL, l.ID, lab.KeystonePassword, l.Project)
	// An inherited proxy would divert it.
	cmd.Env, cmd.Stderr = []string{"LANG=C.UTF-8", "HOME=" + t.TempDir()}, os.Stderr
	orders, err := cmd.StdinPipe()
	must(t, err)
	answers, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return &tenant{orders: orders, answers: bufio.NewScanner(answers)}
}

// do returns "ok", or why not. Any goroutine may call it.
func (t *tenant) do(order ...any) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if json.NewEncoder(t.orders).Encode(order) != nil || !t.answers.Scan() {
		return "the tenant has exited"
	}
	return t.answers.Text()
}

// poolNode is what tells who has a node.
type poolNode struct {
	node
	Lessee     string
	Instance   string `json:"instance_uuid"`
	Allocation string `json:"allocation_uuid"`
}

func (p *person) poolNode(h *host) (n poolNode) {
	p.site.t.Helper()
	p.api(http.MethodGet, "/nodes/"+h.name, nil, &n)
	return n
}

// testPool changes a BIOS setting across a pool, with a tenant who tries just before each write.
func (o *openStack) testPool(t *testing.T) {
	s := o.newSite(t)
	o.logIn(s, "admin", "")
	s.configure("rollout: {canary: 5}")
	project := o.NewProject(t, s.name)
	lessee := o.startTenant(t, o.NewLogin(t, s.name+"-tenant", "manager", project))
	add := func(name string) *host {
		h := s.addQuick(name, "")
		h.State, h.Ironic.ResourceClass, h.Ironic.Lessee = inventory.Pooled, s.name, project
		return h
	}
	allocated, nova, beforeClaim, beforeManage, contested := add("allocated"), add("nova"), add("before-claim"), add("before-manage"), add("contested")
	allocated.Ironic.Owner, nova.Ironic.Lessee, contested.AutomatedCleaningMode = o.NewProject(t, s.name+"-owner"), "", inventory.CleanMetadata
	s.apply().expect("in-sync", s.hosts...)

	uuids, bmcWrites := map[string]string{}, map[*host]int{}
	for _, h := range s.hosts {
		uuids[h.name], h.BIOS = s.person.node(h.name).UUID, map[string]string{"LogicalProc": "Disabled"}
	}
	for _, h := range []*host{nova, beforeClaim, beforeManage} {
		// It deploys without a ramdisk, and so sooner.
		s.person.patch(h.name, "/deploy_interface", "ramdisk")
	}
	disk := s.image("tenant.qcow2")
	live, written := object{"boot_iso": s.image("tenant.iso").URL}, object{"image_source": disk.URL, "image_checksum": disk.Checksum}
	const instance = "7e4a4700-0000-4000-8000-000000000001"
	var mu sync.Mutex
	var keptOff []string
	s.proxy.forget()
	s.proxy.setHooks(func(e exchange) http.HandlerFunc {
		if !e.isWrite() {
			return nil
		}
		mu.Lock()
		defer mu.Unlock()
		uuid, earlier, answer := uuids[e.node], s.proxy.actions(e.node), "ok"
		switch {
		case e.node == allocated.name:
			answer = lessee.do("allocate", uuid, s.name)
		case e.node == nova.name:
			// Nova reserves a node with a login of its own.
			if _, err := s.person.tryAPI(http.MethodPatch, "/nodes/"+uuid, []object{{"op": "add", "path": "/instance_uuid", "value": instance}}, nil); err != nil {
				answer = err.Error()
			}
		case e.node == beforeClaim.name && len(earlier) == 0, e.node == beforeManage.name && e.action() == "manage":
			answer = lessee.do("deploy", uuid, live)
		case e.node == contested.name && len(earlier) > 0:
			keptOff = append(keptOff, e.action())
			if got := lessee.do("allocate", uuid, s.name); !strings.Contains(got, "none of the requested nodes are available") {
				answer = "an allocation gave: " + got
			} else if slices.Contains(earlier, "provide") {
				answer = lessee.do("deploy", uuid, written)
			} else if slices.Contains(earlier, "manage") && !strings.Contains(lessee.do("deploy", uuid, written), `while it is in state "manageable"`) {
				answer = "it was not refused for the node's state"
			}
		}
		if answer != "ok" {
			t.Errorf("the tenant, before %s: %s", e, answer)
		}
		return nil
	}, nil)
	s.apply().expect("working waiting-tenant", allocated, nova, beforeClaim, beforeManage).expect("in-sync", contested)
	s.proxy.setHooks(nil, nil)
	if want := []string{"manage", "clean", "patch nodes", "provide", "patch nodes"}; !slices.Equal(slices.Compact(keptOff), want) {
		t.Errorf("the tenant tried before %q, want %q", keptOff, want)
	}
	for h, want := range map[*host]poolNode{
		allocated:   {node: node{ProvisionState: "available"}, Instance: s.person.poolNode(allocated).Allocation},
		nova:        {node: node{ProvisionState: "available"}, Instance: instance},
		beforeClaim: {node: node{ProvisionState: "active"}}, beforeManage: {node: node{ProvisionState: "active"}}, contested: {node: node{ProvisionState: "active"}},
	} {
		n := s.person.poolNode(h)
		if n.ProvisionState != want.ProvisionState || n.Instance != want.Instance || n.Protected || n.Maintenance || h != contested && len(s.proxy.verbs(h.name)) > 0 {
			t.Errorf("%s is %+v after %q", h.name, n, s.proxy.actions(h.name))
		}
		bmcWrites[h] = h.machine.State().Writes
	}

	s.person.patch(nova.name, "/instance_info", object{"boot_iso": live["boot_iso"], "project_id": project})
	s.person.provision(nova.name, "active", "active")
	bmcWrites[nova] = nova.machine.State().Writes
	s.expectImportedWithoutLessee(nova, project)

	contested.machine.SetFaults(sim.Faults{FailCleanStep: true})
	for _, h := range []*host{beforeManage, contested} {
		if answer := lessee.do("undeploy", uuids[h.name]); answer != "ok" {
			t.Fatal(answer)
		}
	}
	s.person.awaitState(beforeManage.name, "available")
	report := s.apply().expect("in-sync", beforeManage).expect("working waiting-tenant", allocated, nova, beforeClaim)
	if bios := beforeManage.machine.State().BIOS["LogicalProc"]; bios != "Disabled" || report.of(beforeManage).Pool.Use != drift.Free {
		t.Errorf("after its tenant, LogicalProc is %s and the host %+v", bios, report.of(beforeManage).Pool)
	}
	s.person.awaitState(contested.name, "clean failed")
	report = s.apply().expect("stuck clean-failed", contested)
	mentions(t, report.of(contested).Message, "erase_devices_metadata")
	if want := []drift.Pool{{ResourceClass: s.name, Free: 1, Used: 3, Broken: 1}}; !slices.Equal(report.Pools, want) {
		t.Errorf("the pools are %+v", report.Pools)
	}
	for _, h := range []*host{allocated, nova, beforeClaim} {
		if h.machine.State().Writes != bmcWrites[h] {
			t.Errorf("the BMC of %s was written to while a tenant had it", h.name)
		}
	}
}

// expectImportedWithoutLessee is for a host whose lessee Ironic has taken from its deployment.
func (s *site) expectImportedWithoutLessee(h *host, project string) {
	s.t.Helper()
	if lessee := s.person.poolNode(h).Lessee; lessee != project {
		s.t.Fatalf("Ironic has leased %s to %q", h.name, lessee)
	}
	s.run("import", "--out", s.path("imported")).exits(0)
	imported, err := inventory.Load(os.DirFS(s.path("imported")))
	must(s.t, err)
	i := slices.IndexFunc(imported.Hosts, func(other inventory.Host) bool { return other.Name == h.name })
	if i < 0 || imported.Hosts[i].Spec.State != inventory.Pooled || imported.Hosts[i].Spec.Ironic.Lessee != "" {
		s.t.Errorf("%s is not imported as pooled, without a lessee: %+v", h.name, imported.Hosts)
	}
}
