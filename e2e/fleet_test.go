//go:build e2e

package e2e

import (
	"encoding/json"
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
func (s *site) foreignNode(name string, spec sim.MachineSpec) *host {
	s.t.Helper()
	h := &host{name: s.name + "-" + name, machine: s.newMachine(strings.ReplaceAll(name, "~", "-"), spec)}
	s.enrol(h.name, h.machine)
	s.provision(h.name, "manage", "manageable")
	return h
}

// prepareAsMetal3 gives a node what the baremetal-operator sets before it deploys a live ISO.
func (s *site) prepareAsMetal3(h *host, instance int) {
	s.t.Helper()
	s.provision(h.name, "provide", "available")
	s.api(http.MethodPatch, "/nodes/"+h.name, []object{
		{"op": "add", "path": "/deploy_interface", "value": "ramdisk"},
		{"op": "add", "path": "/automated_clean", "value": false},
		{"op": "add", "path": "/properties", "value": object{"capabilities": "boot_mode:uefi", "cpu_arch": "x86_64"}},
		{"op": "add", "path": "/instance_uuid", "value": s.instanceUUID(instance)},
		{"op": "add", "path": "/instance_info", "value": object{"boot_iso": s.image("live.iso").URL, "capabilities": object{}}},
	}, nil)
}

// deployAsNova deploys a disk image with what Nova's driver sets.
func (s *site) deployAsNova(h *host, instance int) {
	s.t.Helper()
	image := s.image("v1.qcow2")
	s.provision(h.name, "provide", "available")
	s.api(http.MethodPatch, "/nodes/"+h.name, []object{
		{"op": "add", "path": "/resource_class", "value": "baremetal"},
		{"op": "add", "path": "/instance_uuid", "value": s.instanceUUID(instance)},
		{"op": "add", "path": "/instance_info", "value": object{
			"image_source": image.URL, "image_checksum": image.Checksum, "root_gb": "100", "swap_mb": "0",
			"display_name": "tenant-db", "vcpus": "2", "memory_mb": "65536", "local_gb": "480", "nova_host_id": "compute-1",
		}},
	}, nil)
	s.provision(h.name, "active", "active")
}

func (s *site) instanceUUID(n int) string {
	return fmt.Sprintf("0b5e0000-%04x-4000-8000-%012x", s.number, n)
}

// declareBareMetalHost writes a manifest with its Secret beside it.
func (s *site) declareBareMetalHost(h *host, spec string) {
	metadata := "name: " + h.name
	if namespace, name, found := strings.Cut(h.name, "~"); found {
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
`, metadata, bmcPassword, h.machine.State().MACs[0], h.machine.Address(), h.name[strings.Index(h.name, "~")+1:], spec)
}

func TestNodesOfMetal3AndNovaAreWatchedAndNeverWrittenTo(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{config: "limits: {overdue: {deploying: 1s}}"})
	running, hung := s.foreignNode("metal3~running", sim.MachineSpec{}), s.foreignNode("metal3~hung", sim.MachineSpec{})
	nova := s.foreignNode("nova", sim.MachineSpec{})
	hung.machine.SetFaults(sim.Faults{HangOnInsert: true})
	defer hung.machine.SetFaults(sim.Faults{})
	for i, h := range []*host{running, hung} {
		s.prepareAsMetal3(h, i)
		s.provision(h.name, "active", "deploying")
		s.declareBareMetalHost(h, fmt.Sprintf("automatedCleaningMode: disabled\n  image: {url: %q, format: live-iso}", s.image("live.iso").URL))
	}
	s.deployAsNova(nova, 2)
	s.declareBareMetalHost(nova, "externallyProvisioned: true")
	s.awaitState(running.name, "active")

	eventually(t, "the hung deploy is overdue", func() bool { return s.apply().of(hung).Verdict == "stuck" })
	r := s.apply().expect("in-sync", running, nova).expect("stuck overdue", hung)
	if entry := r.of(hung); !entry.Watched || entry.Node.LockedBy == "" || entry.Since.IsZero() || r.code != 2 {
		t.Errorf("exit code %d, with %+v", r.code, entry)
	}

	running.machine.PowerOff()
	nova.machine.PowerOff()
	s.apply().expect("drifted watched", running, nova)
	if writes := s.proxy.writes(); len(writes) > 0 || running.machine.State().On || nova.machine.State().On {
		t.Errorf("Ironic was sent %q", writes)
	}
}

// These are the two ways that docs/metal3.md gives.
func TestMetal3HostsAreHandedOverWithoutTouchingTheirMachines(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	kept, detached := s.foreignNode("metal3~kept", sim.MachineSpec{}), s.foreignNode("metal3~detached", sim.MachineSpec{})
	both := []*host{kept, detached}
	live := fmt.Sprintf("automatedCleaningMode: disabled\n  image: {url: %q, format: live-iso}", s.image("live.iso").URL)
	for i, h := range both {
		s.prepareAsMetal3(h, i)
		s.provision(h.name, "active", "active")
		s.declareBareMetalHost(h, live)
	}
	s.apply().expect("in-sync", both...)
	machines := machineWrites(both)

	s.api(http.MethodPut, "/nodes/"+detached.name+"/maintenance", object{}, nil)
	s.api(http.MethodDelete, "/nodes/"+detached.name, nil, nil)
	s.plan().expect("blocked node-vanished", detached)

	s.declareBareMetalHost(detached, live+"\n  externallyProvisioned: true")
	for path, text := range s.files {
		s.files[path] = strings.Replace(text, "BareMetalHost\nmetadata: {", `BareMetalHost
metadata: {annotations: {metalsync.io/take-over: "true"}, `, 1)
	}
	r := s.apply().expect("in-sync", both...)
	if keptVerbs, verbs := s.proxy.verbs(kept.name), s.proxy.verbs(detached.name); len(keptVerbs) > 0 || !slices.Equal(verbs, []string{"manage", "adopt"}) {
		t.Errorf("Ironic was sent %q and %q", keptVerbs, verbs)
	}
	for _, h := range both {
		if r.of(h).Watched || !s.node(h.name).Protected || machineWrites(both) != machines {
			t.Errorf("after %d changes through the BMCs: %+v", machineWrites(both)-machines, r.of(h))
		}
	}
	s.quiet()
}

func TestImportThenTakeOverOnAnIronicWithBasicAuth(t *testing.T) {
	t.Parallel()
	const password = "ironic-secret"
	// The test's own requests take the login from the URL. The agent's must bring theirs.
	ironic := *lab.StartIronic(t, lab.IronicOptions{User: "agent", Password: password, ExtraConf: noPowerSync}).IronicServer
	ironic.URL = strings.Replace(ironic.URL, "//", "//agent:"+password+"@", 1)
	s := newSite(t, siteOptions{ironic: &ironic})
	live, disk := s.foreignNode("live", sim.MachineSpec{}), s.foreignNode("disk", sim.MachineSpec{})
	spare, parked := s.foreignNode("spare", sim.MachineSpec{}), s.foreignNode("parked", sim.MachineSpec{})
	s.prepareAsMetal3(live, 0)
	s.provision(live.name, "active", "deploying")
	s.deployAsNova(disk, 1)
	s.provision(spare.name, "provide", "available")
	s.awaitState(live.name, "active")
	all := []*host{live, disk, spare, parked}

	s.commit()
	s.run("plan").exits(1)
	s.configure("ironic: {username: agent, passwordFile: %q}", s.write("ironic-password", "not-the-"+password))
	if out := s.run("check").exits(1).stdout; !strings.Contains(out, "FAILED   ironic") || !strings.Contains(out, "ironic.passwordFile") || strings.Contains(out, password) {
		t.Errorf("check says\n%s", out)
	}
	s.write("ironic-password", password+"\n")

	if out := s.run("import", "--out", s.path("imported")).exits(0).stdout; !strings.Contains(out, `bmc-admin: user "admin", 4 hosts`) {
		t.Errorf("import says\n%s", out)
	}
	must(t, os.Rename(s.path("secrets", "bmc"), s.path("secrets", "bmc-admin")))
	s.declareImported(func(text string) string { return text })
	for _, entry := range s.plan().expect("in-sync", all...).Hosts {
		if len(entry.Steps) > 0 || !entry.Watched {
			t.Errorf("%+v", entry)
		}
	}
	s.run("check").exits(0)
	if s.apply(); len(s.proxy.writes()) > 0 {
		t.Fatalf("Ironic was sent %q", s.proxy.writes())
	}

	machines := machineWrites(all)
	s.declareImported(func(text string) string {
		if !strings.Contains(text, "kind: Host") {
			return text
		}
		return strings.Replace(text, "\nspec:\n", "\nspec:\n  takeOver: true\n", 1)
	})
	s.apply().expect("in-sync", all...)
	for _, h := range all {
		active, paths := h == live || h == disk, patchedPaths(t, s.proxy, h.name)
		paths = slices.DeleteFunc(paths, func(path string) bool { return active && strings.HasPrefix(path, "/protected") })
		if n := s.node(h.name); !slices.Equal(paths, []string{"/extra/metalsync"}) || n.Protected != active {
			t.Errorf("%s: protected is %t, after writes to %q", h.name, n.Protected, paths)
		}
	}
	if now := machineWrites(all); now != machines {
		t.Errorf("the BMCs were asked for %d changes", now-machines)
	}
	s.quiet()
}

func (s *site) declareImported(edit func(string) string) {
	entries, err := os.ReadDir(s.path("imported"))
	must(s.t, err)
	for _, entry := range entries {
		text, err := os.ReadFile(s.path("imported", entry.Name()))
		must(s.t, err)
		s.files["hosts/"+entry.Name()] = edit(string(text))
	}
}

func machineWrites(hosts []*host) (writes int) {
	for _, h := range hosts {
		writes += h.machine.State().Writes
	}
	return writes
}

// patchedPaths lists the fields of a node that Ironic changed for the agent, and any other kind of write.
func patchedPaths(t *testing.T, p *proxy, node string) (paths []string) {
	for _, e := range p.writes() {
		if e.node != node || e.status == http.StatusConflict {
			continue
		}
		if e.action() != "patch nodes" {
			paths = append(paths, e.action())
			continue
		}
		var changes []struct{ Path string }
		must(t, json.Unmarshal([]byte(e.body), &changes))
		for _, change := range changes {
			paths = append(paths, change.Path)
		}
	}
	return paths
}

func TestRotatedPasswordReachesIronicOnceAndTheHostLeftBehindIsListed(t *testing.T) {
	t.Parallel()
	const rotated = "rotated-bmc-secret"
	s := newSite(t, siteOptions{})
	changed, behind := s.addRunning("changed"), s.addRunning("behind")
	s.converge()
	s.proxy.forget()
	changed.machine.SetPassword(rotated)
	s.setSecret("bmc", "password", rotated)

	s.apply().expect("in-sync", changed).expect("unknown bmc-login-refused", behind)
	passwords := func(h *host) int {
		return strings.Count(strings.Join(patchedPaths(t, s.proxy, h.name), " "), "redfish_password")
	}
	// Reading the boot device makes Ironic log in to the BMC.
	confirmed := slices.ContainsFunc(s.proxy.requests(), func(e exchange) bool {
		return e.node == changed.name && strings.HasSuffix(e.path, "/management/boot_device") && e.status == http.StatusOK
	})
	if passwords(changed) != 1 || !confirmed || len(s.proxy.actions(behind.name)) > 0 {
		t.Errorf("confirmed is %t, after %q", confirmed, s.proxy.writes())
	}
	// Ironic keeps the password that still works there.
	s.api(http.MethodGet, "/nodes/"+behind.name+"/management/boot_device", nil, nil)
	s.quiet()
	if page := s.statusFile("README.md"); !strings.Contains(page, behind.name) || strings.Contains(page, rotated) || behind.machine.State().FailedLogins > 2 {
		t.Errorf("%d failed logins, and the page says\n%s", behind.machine.State().FailedLogins, page)
	}

	behind.machine.SetPassword(rotated)
	behind.Retry = "1"
	s.converge()
	if passwords(changed) != 1 || passwords(behind) != 1 {
		t.Errorf("Ironic was sent %q", s.proxy.writes())
	}
	s.quiet()
}

func TestCheckTellsAReadOnlyGitTokenWithoutPushing(t *testing.T) {
	t.Parallel()
	gitea := lab.StartGitea(t)
	url := gitea.CreateRepo("fleet")
	s := newSite(t, siteOptions{gitURL: strings.Replace(url, "//", "//"+gitea.User+":"+gitea.Token+"@", 1)})
	s.commit()
	s.configure("git: {url: %q, username: %q, tokenFile: %q}", url, gitea.User, s.write("token", gitea.Token))
	s.configure("forge: {kind: gitea, url: %q, repo: %s/fleet, tokenFile: token}", gitea.URL, gitea.User)
	s.writesNothing(func() { s.run("check").exits(0) })

	s.configure("git: {tokenFile: %q}", s.write("read-only-token", readOnlyToken(t, gitea)))
	if out := s.run("check").exits(1).stdout; !strings.Contains(out, "FAILED   git push") || strings.Count(out, "FAILED") != 1 {
		t.Errorf("check says\n%s", out)
	}
}

// readOnlyToken logs in with the password, as Gitea demands for making tokens.
func readOnlyToken(t *testing.T, gitea *lab.Gitea) string {
	request, err := http.NewRequest(http.MethodPost, gitea.URL+"/api/v1/users/"+gitea.User+"/tokens", strings.NewReader(`{"name": "reader", "scopes": ["read:repository"]}`))
	must(t, err)
	request.Header.Set("Content-Type", "application/json")
	request.SetBasicAuth(gitea.User, gitea.Password)
	response, err := personClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	var token struct{ SHA1 string }
	must(t, json.NewDecoder(response.Body).Decode(&token))
	return token.SHA1
}
