//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/lab"
	"github.com/metalsync/metalsync/internal/sim"
)

// foreignNode is a host whose node someone else has made and verified. Nothing declares it yet.
func foreignNode(s *site, name string) *host {
	s.t.Helper()
	h := &host{name: s.name + "-" + name, machine: s.newMachine(strings.ReplaceAll(name, "~", "-"), sim.MachineSpec{})}
	s.person.enrol(h.name, h.machine)
	s.person.provision(h.name, "manage", "manageable")
	return h
}

// prepareAsMetal3 gives a node what the baremetal-operator sets before it deploys a live ISO.
func prepareAsMetal3(s *site, h *host, instance int) {
	s.t.Helper()
	s.person.provision(h.name, "provide", "available")
	s.person.api(http.MethodPatch, "/nodes/"+h.name, []object{
		{"op": "add", "path": "/deploy_interface", "value": "ramdisk"},
		{"op": "add", "path": "/automated_clean", "value": false},
		{"op": "add", "path": "/properties", "value": object{"capabilities": "boot_mode:uefi", "cpu_arch": "x86_64"}},
		{"op": "add", "path": "/instance_uuid", "value": instanceUUID(s, instance)},
		{"op": "add", "path": "/instance_info", "value": object{"boot_iso": s.image("live.iso").URL, "capabilities": object{}}},
	}, nil)
}

// deployAsNova deploys a disk image with what Nova's driver sets.
func deployAsNova(s *site, h *host, instance int) {
	s.t.Helper()
	image := s.image("v1.qcow2")
	s.person.provision(h.name, "provide", "available")
	s.person.api(http.MethodPatch, "/nodes/"+h.name, []object{
		{"op": "add", "path": "/resource_class", "value": "baremetal"},
		{"op": "add", "path": "/instance_uuid", "value": instanceUUID(s, instance)},
		{"op": "add", "path": "/instance_info", "value": object{
			"image_source": image.URL, "image_checksum": image.Checksum, "root_gb": "100", "swap_mb": "0",
			"display_name": "tenant-db", "vcpus": "2", "memory_mb": "65536", "local_gb": "480", "nova_host_id": "compute-1",
		}},
	}, nil)
	s.person.provision(h.name, "active", "active")
}

func instanceUUID(s *site, n int) string {
	return fmt.Sprintf("0b5e0000-%04x-4000-8000-%012x", s.number, n)
}

// declareBareMetalHost writes a manifest with its Secret beside it.
func declareBareMetalHost(s *site, h *host, spec string) {
	metadata, secret := "name: "+h.name, h.name
	if namespace, name, found := strings.Cut(h.name, "~"); found {
		secret = name
		metadata = fmt.Sprintf("name: %s, namespace: %s", name, namespace)
	}
	s.files["hosts/"+h.machine.Name()+".yaml"] = fmt.Sprintf(`apiVersion: v1
kind: Secret
metadata: {%[1]s}
stringData: {username: admin, password: %[2]s}
---
apiVersion: metal3.io/v1alpha1
kind: BareMetalHost
metadata: {%[1]s}
spec:
  online: true
  bootMACAddress: %[3]q
  bmc: {address: %[4]q, credentialsName: %[5]s}
  %[6]s
`, metadata, bmcPassword, h.machine.State().MACs[0], h.machine.Address(), secret, spec)
}

func TestNodesOfMetal3AndNovaAreWatchedAndNeverWrittenTo(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{config: "limits: {overdue: {deploying: 1s}}"})
	running, hung := foreignNode(s, "metal3~running"), foreignNode(s, "metal3~hung")
	nova := foreignNode(s, "nova")
	hung.machine.SetFaults(sim.Faults{HangOnInsert: true})
	defer hung.machine.SetFaults(sim.Faults{})
	for i, h := range []*host{running, hung} {
		prepareAsMetal3(s, h, i)
		s.person.provision(h.name, "active", "deploying")
		declareBareMetalHost(s, h, fmt.Sprintf("automatedCleaningMode: disabled\n  image: {url: %q, format: live-iso}", s.image("live.iso").URL))
	}
	deployAsNova(s, nova, 2)
	declareBareMetalHost(s, nova, "externallyProvisioned: true")
	s.person.awaitState(running.name, "active")

	eventually(t, "the hung deploy is overdue", func() bool { return s.apply().of(hung).Verdict == "stuck" })
	r := s.apply().expect("in-sync", running, nova).expect("stuck overdue", hung)
	if entry := r.of(hung); !entry.Watched || entry.Node.LockedBy == "" || entry.Since.IsZero() || r.code != 2 {
		t.Errorf("exit code %d, with %+v", r.code, entry)
	}

	running.machine.PowerOff()
	nova.machine.PowerOff()
	s.apply().expect("drifted watched", running, nova)
	s.expectNoWrites()
	if running.machine.State().On || nova.machine.State().On {
		t.Error("a watched machine was powered on")
	}
}

// These are the two ways that docs/metal3.md gives.
func TestMetal3HostsAreHandedOverWithoutTouchingTheirMachines(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	kept, detached := foreignNode(s, "metal3~kept"), foreignNode(s, "metal3~detached")
	both := []*host{kept, detached}
	live := fmt.Sprintf("automatedCleaningMode: disabled\n  image: {url: %q, format: live-iso}", s.image("live.iso").URL)
	for i, h := range both {
		prepareAsMetal3(s, h, i)
		s.person.provision(h.name, "active", "active")
		declareBareMetalHost(s, h, live)
	}
	s.apply().expect("in-sync", both...)
	untouched := s.watch(both...)

	s.person.api(http.MethodPut, "/nodes/"+detached.name+"/maintenance", object{}, nil)
	s.person.api(http.MethodDelete, "/nodes/"+detached.name, nil, nil)
	s.plan().expect("blocked node-vanished", detached)

	declareBareMetalHost(s, detached, live+"\n  externallyProvisioned: true")
	for path, text := range s.files {
		s.files[path] = strings.Replace(text, "BareMetalHost\nmetadata: {", `BareMetalHost
metadata: {annotations: {metalsync.io/take-over: "true"}, `, 1)
	}
	r := s.apply().expect("in-sync", both...)
	untouched()
	s.expectVerbs(kept)
	s.expectVerbs(detached, "manage", "adopt")
	for _, h := range both {
		if r.of(h).Watched || !s.person.node(h.name).Protected {
			t.Errorf("it is still watched, or not protected: %+v", r.of(h))
		}
	}
	s.quiet()
}

func TestImportThenTakeOverOnAnIronicWithBasicAuth(t *testing.T) {
	t.Parallel()
	const password = "ironic-secret"
	// The test's own requests take the login from the URL. The agent's must bring theirs.
	ironic := *lab.StartIronic(t, lab.IronicOptions{User: "agent", Password: password, ExtraConf: noPowerSync}).IronicServer
	ironic.URL = withLogin(ironic.URL, "agent", password)
	s := newSite(t, siteOptions{ironic: &ironic})
	live, disk := foreignNode(s, "live"), foreignNode(s, "disk")
	spare, parked := foreignNode(s, "spare"), foreignNode(s, "parked")
	prepareAsMetal3(s, live, 0)
	s.person.provision(live.name, "active", "deploying")
	deployAsNova(s, disk, 1)
	s.person.provision(spare.name, "provide", "available")
	s.person.awaitState(live.name, "active")
	for _, h := range []*host{live, disk} {
		// With an instance they would be tenants', and be imported as a pool.
		s.person.api(http.MethodPatch, "/nodes/"+h.name, []object{{"op": "remove", "path": "/instance_uuid"}}, nil)
	}
	all := []*host{live, disk, spare, parked}
	describeAndBond(s, parked)

	s.commit()
	s.run("plan").exits(1)
	s.configure("ironic: {username: agent, passwordFile: %q}", s.write("ironic-password", "not-the-"+password))
	checked := s.run("check").exits(1).stdout
	mentions(t, checked, "FAILED ironic", "ironic.passwordFile")
	if strings.Contains(checked, password) {
		t.Errorf("check printed the password:\n%s", checked)
	}
	s.write("ironic-password", password+"\n")

	imported := s.run("import", "--out", s.path("imported")).exits(0)
	mentions(t, imported.stdout, `bmc-admin: user "admin", 4 hosts`)
	mentions(t, imported.stderr, parked.name+`": "extra.asset" stays on the node`, `a port's "extra.slot" stays`, `a port group's "properties.miimon" stays`,
		parked.name+`": a volume connector stays`, parked.name+`": a volume target stays`)
	for _, never := range []string{"cannot be listed", "is_smartnic", "standalone", "volume-secret"} {
		if strings.Contains(imported.stderr, never) {
			t.Errorf("import speaks of %s:\n%s", never, imported.stderr)
		}
	}
	mentions(t, readFile(t, s.path("imported", parked.name+".yaml")), "description: By the door", "mode: 802.3ad", "switch: leaf-1", "port: Ethernet1/1")
	must(t, os.Rename(s.path("secrets", "bmc"), s.path("secrets", "bmc-admin")))
	declareImported(s, "")
	for _, entry := range s.plan().expect("in-sync", all...).Hosts {
		if len(entry.Steps) > 0 || !entry.Watched {
			t.Errorf("%+v", entry)
		}
	}
	s.run("check").exits(0)
	s.apply()
	s.expectNoWrites()

	untouched := s.watch(all...)
	declareImported(s, "  takeOver: true\n")
	s.apply().expect("in-sync", all...)
	for _, h := range all {
		active := h == live || h == disk
		paths := slices.DeleteFunc(s.patchedPaths(h), func(path string) bool { return active && strings.HasPrefix(path, "/protected") })
		if n := s.person.node(h.name); !slices.Equal(paths, []string{"/extra/metalsync"}) || n.Protected != active {
			t.Errorf("%s: protected is %t, after writes to %q", h.name, n.Protected, paths)
		}
	}
	untouched()
	s.quiet()
}

// describeAndBond gives a node a description, extra, and a cabled port in a port group.
func describeAndBond(s *site, h *host) {
	add := func(path string, value any) object { return object{"op": "add", "path": path, "value": value} }
	var node, group struct{ UUID string }
	s.person.api(http.MethodPatch, "/nodes/"+h.name, []object{add("/description", "By the door"), add("/extra/asset", "A-17")}, &node)
	s.person.api(http.MethodPost, "/portgroups", object{"node_uuid": node.UUID, "mode": "802.3ad", "properties": object{"miimon": 100}}, &group)
	s.person.api(http.MethodPost, "/volume/connectors", object{"node_uuid": node.UUID, "type": "iqn", "connector_id": "iqn.2030-01.example:" + h.name}, nil)
	s.person.api(http.MethodPost, "/volume/targets", object{
		"node_uuid": node.UUID, "volume_type": "iscsi", "volume_id": "data", "boot_index": 1, "properties": object{"auth_password": "volume-secret"},
	}, nil)
	var listed struct{ Ports []struct{ UUID string } }
	s.person.api(http.MethodGet, "/ports?node_uuid="+node.UUID, nil, &listed)
	link := object{"switch_id": "00:00:5e:00:53:aa", "switch_info": "leaf-1", "port_id": "Ethernet1/1"}
	s.person.api(http.MethodPatch, "/ports/"+listed.Ports[0].UUID, []object{add("/portgroup_uuid", group.UUID), add("/local_link_connection", link), add("/extra/slot", 1)}, nil)
}

// declareImported declares what import wrote, with further lines in the spec of each host.
func declareImported(s *site, specLines string) {
	entries, err := os.ReadDir(s.path("imported"))
	must(s.t, err)
	for _, entry := range entries {
		text := readFile(s.t, s.path("imported", entry.Name()))
		if strings.Contains(text, "kind: Host") {
			text = strings.Replace(text, "\nspec:\n", "\nspec:\n"+specLines, 1)
		}
		s.files["hosts/"+entry.Name()] = text
	}
}
