package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/metalsync/metalsync/agent"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

// rack is a site whose BMCs share a port, from 127.1.0.1 up.
type rack struct {
	*site
	machines []*sim.Machine
	port     string
}

func newRack(t *testing.T, listen sim.ListenOptions, specs ...sim.MachineSpec) *rack {
	t.Parallel()
	r := &rack{site: newSite(t, sim.IronicOptions{})}
	_, err := r.fleet.Listen(listen)
	must(t, err)
	for _, spec := range specs {
		r.machines = append(r.machines, r.fleet.Add(spec))
	}
	r.port = portOf(t, r.machines[0].Origin())
	r.settings["bmc"], r.settings["cacheDir"] = "{allow: [127.0.0.1, 127.1.0.0/16]}", "cache"
	r.write("secrets/factory/username", "admin")
	r.write("secrets/factory/password", "sim-bmc-secret")
	r.write("hosts/profile.yaml", "apiVersion: metalsync/v1\nkind: Profile\nmetadata: {name: worker}\nspec: {state: manageable}\n")
	r.commit()
	return r
}

func portOf(t *testing.T, origin string) string {
	u, err := url.Parse(origin)
	must(t, err)
	return u.Port()
}

// discover probes the address of each machine.
func (r *rack) discover(more ...string) result {
	args := append([]string{"--credentials", "factory", "--port", r.port}, more...)
	if strings.HasPrefix(r.machines[0].Origin(), "http:") {
		args = append(args, "--http")
	}
	for i := range r.machines {
		args = append(args, fmt.Sprint("127.1.0.", i+1))
	}
	return r.run("discover", args...)
}

func (r result) hosts() []inventory.Host {
	r.t.Helper()
	inv, err := inventory.Load(fstest.MapFS{"found.yaml": {Data: []byte(r.stdout)}})
	must(r.t, err)
	if len(inv.Problems) > 0 {
		r.t.Fatalf("%v in\n%s", inv.Problems, r.stdout)
	}
	return inv.Hosts
}

func TestDiscoveredHostsAreEnrolledAsTheyArePrinted(t *testing.T) {
	r := newRack(t, sim.ListenOptions{}, sim.MachineSpec{Name: "old", Password: "rotated-secret"}, sim.MachineSpec{Serial: "0123"}, sim.MachineSpec{})
	r.write("secrets/bmc/password", "rotated-secret")
	r.declare(r.machines[0], "state: manageable")
	r.commit()
	var found result
	r.writesNothing(func() {
		found = r.discover("--profile", "worker").exits(0).logs("Probed 3 addresses: 2 new hosts, 1 declared already.")
	})
	want := fmt.Sprintf(`---
# Simulated Sim 1000
apiVersion: metalsync/v1
kind: Host
metadata:
  name: node-0123
spec:
  profile: worker
  bmc:
    address: %s
    credentialsName: factory
  # Boot MAC: NIC 0 is the only one
  bootMACAddress: "52:54:00:00:00:02"
  expect:
    serial: "0123"
---
`, r.machines[1].Address())
	if !strings.HasPrefix(found.stdout, want) || strings.Contains(found.stderr, "warning") || r.machines[0].State().FailedLogins != 0 {
		t.Errorf("after %d failed logins, got\n%s%s", r.machines[0].State().FailedLogins, found.stdout, found.stderr)
	}
	r.discover("--profile", "wroker").exits(0).logs(`warning: the inventory has no Profile "wroker"`)

	r.write("hosts/found.yaml", found.stdout)
	r.discover("--dir", r.path("hosts")).exits(0).logs("0 new hosts, 3 declared already")
	r.commit()
	if report := r.run("apply", "-o", "json").exits(0).report(); len(report.Hosts) != 3 {
		t.Errorf("got %+v", report.Hosts)
	}
	if again := r.discover().exits(0); again.stdout != "" {
		t.Errorf("got\n%s", again.stdout)
	}

	r.fleet.SwapAddresses(r.machines[1], r.machines[2])
	var moved agent.Discovered
	r.discover("-o", "json").exits(0).decode(&moved)
	if want := (agent.DiscoveredMove{Host: "node-0123", From: r.machines[2].Address(), To: r.machines[1].Address()}); len(moved.Moves) != 2 || moved.Moves[1] != want || len(moved.Hosts) > 0 {
		t.Errorf("got %+v", moved)
	}
}

func TestDiscoverTakesWhatIsLeftOutFromTheConfiguration(t *testing.T) {
	r := newRack(t, sim.ListenOptions{}, sim.MachineSpec{Password: "another-secret"})
	r.settings["discovery"] = "{networks: [127.1.0.1], credentialsName: factory, otherCredentials: [second], profile: worker, scheme: redfish, http: true, port: " + r.port + "}"
	r.run("check").exits(1).prints("discovery: the secret second was not found")
	r.write("secrets/second/username", "admin")
	r.write("secrets/second/password", "another-secret")
	r.run("discover").exits(0).prints("profile: worker", "credentialsName: second", "address: redfish+http://127.1.0.1:")
}

func TestDiscoverSaysNothingOfAnEmptyAddress(t *testing.T) {
	r := newRack(t, sim.ListenOptions{}, sim.MachineSpec{})
	must(t, r.machines[0].Listen())
	r.settings["bmc"] = "{allow: [127.0.0.0/30]}"
	found := r.run("discover", "--credentials", "factory", "--http", "--port", portOf(t, r.machines[0].Origin()), "127.0.0.1", "127.0.0.2").exits(0)
	if found.stderr != "Probed 2 addresses: 1 new host.\n" {
		t.Errorf("got %s", found.stderr)
	}
}

func TestDiscoverStaysWithinTheLoginBudgetOverAllRuns(t *testing.T) {
	r := newRack(t, sim.ListenOptions{}, sim.MachineSpec{Password: "another-secret"}, sim.MachineSpec{})
	for _, want := range []int{1, 2, 2, 2} {
		found := r.discover().exits(0).logs("not read: " + r.machines[0].Origin() + ": the BMC refuses the credentials factory")
		if got := r.machines[0].State().FailedLogins; got != want || len(found.hosts()) != 1 || strings.Contains(found.stderr, "-secret") {
			t.Fatalf("%d failed logins, want %d\n%s%s", got, want, found.stdout, found.stderr)
		}
	}
	r.write("secrets/factory/password", "another-secret")
	r.discover().exits(0).prints(r.machines[0].Address())
}

func TestDiscoverSendsNoCredentialsPastAnUntrustedCertificate(t *testing.T) {
	r := newRack(t, sim.ListenOptions{TLS: true}, sim.MachineSpec{})
	found := r.discover().exits(0).logs("certificate is not trusted", "--insecure")
	if requests := r.machines[0].Requests(); len(requests) > 0 || found.stdout != "" {
		t.Errorf("got %v, and\n%s", requests, found.stdout)
	}
	r.discover("--http").exits(0).logs("0 new hosts")
	if hosts := r.discover("--insecure").exits(0).hosts(); len(hosts) != 1 || !hosts[0].Spec.BMC.DisableCertificateVerification {
		t.Errorf("got %+v", hosts)
	}
}

func TestDiscoverSendsNoCredentialsToWhatIsNoBMC(t *testing.T) {
	r := newRack(t, sim.ListenOptions{}, sim.MachineSpec{})
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{200, "<html>A printer</html>", "it is no Redfish service"},
		{200, `{"status": "ok"}`, "it is no Redfish service"},
		{404, "", "it is no Redfish service"},
		{401, "", "it demands a login before it shows"},
		{200, `{"RedfishVersion": "1.9.0", "PowerEquipment": {}}`, "a Redfish service without systems"},
	} {
		var logins atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			if request.Header.Get("Authorization") != "" || request.Method != http.MethodGet {
				logins.Add(1)
			}
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		}))
		r.run("discover", "--credentials", "factory", "--http", "--port", portOf(t, server.URL), "127.0.0.1").exits(0).logs(c.want, "0 new hosts")
		server.Close()
		if logins.Load() > 0 {
			t.Errorf("what answers %d %s was sent credentials", c.status, c.body)
		}
	}
}

func TestDiscoverProbesOnlyWithinAllow(t *testing.T) {
	r := newRack(t, sim.ListenOptions{}, sim.MachineSpec{}, sim.MachineSpec{})
	r.settings["bmc"] = "{allow: [127.1.0.1]}"
	discover := func(more ...string) result {
		return r.run("discover", append([]string{"--http", "--port", r.port}, more...)...)
	}
	for line, message := range map[string]string{
		"--credentials factory 127.1.0.2":                     "127.1.0.2/32 is not in bmc.allow",
		"--credentials factory 127.1.0.0/17":                  "too large: the limit of one scan is 16,384 addresses",
		"--credentials factory 127.1.0.1/33":                  "expected a network",
		"--credentials factory":                               "name a network",
		"127.1.0.1":                                           "--credentials NAME",
		"--credentials absent 127.1.0.1":                      "absent",
		"--credentials factory --scheme ipmi 127.1.0.1":       "the scheme of a Redfish address",
		"--credentials factory --manifest none.csv 127.1.0.1": "none.csv",
	} {
		discover(strings.Fields(line)...).fails(message)
	}
	if requests := r.machines[0].Requests(); len(requests) > 0 {
		t.Errorf("a command that was refused sent %v", requests)
	}
	found := discover("--credentials", "factory", "127.1.0.0/30").exits(0).logs("bmc.allow lacks 3 of these addresses", "Probed 1 address: 1 new host.")
	if requests := r.machines[1].Requests(); len(requests) > 0 || len(found.hosts()) != 1 {
		t.Errorf("got %v, and\n%s", requests, found.stdout)
	}
	r.write("hosts/broken.yaml", "apiVersion: metalsync/v1\nkind: Host\nmetadata: {name: [")
	r.commit()
	discover("--credentials", "factory", "127.1.0.1").fails("hosts/broken.yaml cannot be read")
}

func TestDiscoverHoldsTheDeliveryAgainstTheOrder(t *testing.T) {
	r := newRack(t, sim.ListenOptions{},
		sim.MachineSpec{Serial: "CN001", Manufacturer: "Dell Inc.", MACs: []string{"00:00:5e:00:53:01", "00:00:5e:00:53:02"}},
		sim.MachineSpec{Serial: "00777"}, sim.MachineSpec{Serial: "EXTRA1"})
	must(t, r.machines[0].Overlay(sim.SystemPath, `{"SKU": "7EXMPL3"}`))
	sheet := r.write("order.csv", "Order 4711\n\nSerial #;Hostname;Rack;PXE MAC;Password\n"+
		"7exmpl3;r3-01;03;00-00-5E-00-53-02;hunter2\n777;r3-02;03;;hunter2\nLOST1;r3-03;03;;hunter2\n")
	found := r.discover("--manifest", sheet).exits(0).prints("# Boot MAC: the manifest names it", "# It was not ordered",
		"# NICs: 00:00:5e:00:53:01 0, 00:00:5e:00:53:02 1").logs(
		"order.csv:6: r3-03 LOST1 was ordered, and not found", "not ordered: "+r.machines[2].Address()+": EXTRA1", `the column "Password"`,
		"3 new hosts, 1 not ordered, 1 missing")
	var got []string
	for _, h := range found.hosts() {
		got = append(got, fmt.Sprint(h.Name, " ", h.Labels, " ", h.Spec.Expect.Serial, " ", h.Spec.Expect.ServiceTag, " ", h.Spec.BootMACAddress))
	}
	want := []string{"node-extra1 map[] EXTRA1  52:54:00:00:00:03", "r3-01 map[rack:03] CN001 7EXMPL3 00:00:5e:00:53:02", "r3-02 map[rack:03] 00777  52:54:00:00:00:02"}
	if !slices.Equal(got, want) || strings.Contains(found.stdout+found.stderr, "hunter2") {
		t.Errorf("got %q\n%s", got, found.stderr)
	}
	r.write("hosts/found.yaml", found.stdout)
	r.commit()
	r.discover("--manifest", sheet).exits(0).logs("0 new hosts, 3 declared already, 1 missing.")
}

// The servers of each capture, with the NIC that is to be chosen by its last two octets.
var capturedServers = map[string]map[string]string{
	"ami-nvidia-dgx-h100":       {"DGX": "6e:52"},
	"dell-idrac9-r750-fw6":      {"System.Embedded.1": "52:dc"},
	"dell-idrac9-r750-fw7":      {"System.Embedded.1": "ab:92"},
	"dmtf-public-bladed":        {"529QB9450R6": "", "529QB9451R6": "", "529QB9452R6": "", "529QB9453R6": ""},
	"dmtf-public-composability": {"ComposedSystem": "", "ComposedSystem2": "ee:ff", "SystemAfterAddResourceAction": ""},
	"dmtf-public-rackmount1":    {"437XR1138R2": "04:11"},
	"hpe-ilo5-dl385":            {"1": "f2:a6"},
	"hpe-ilo7-dl380a-gen12":     {"1": "a8:e2"},
	"lenovo-xcc-sr670v2":        {"1": "28:4e"},
	"nvidia-bluefield3":         {"Bluefield": "f3:62"},
	"nvidia-gb200":              {"System_0": ""},
	"supermicro-sys-821ge":      {"1": "fb:22"},
	"supermicro-x10":            {"1": "a4:5a"},
}

func TestDiscoverGivesOneHostForEachCapturedServer(t *testing.T) {
	dir := sharedData(t, "redfish")
	var trees map[string]struct{ Systems map[string]capturedSystem }
	must(t, json.Unmarshal([]byte(readFile(t, filepath.Join(dir, "expected.json"))), &trees))
	for file, tree := range trees {
		t.Run(file, func(t *testing.T) {
			r := newRack(t, sim.ListenOptions{}, sim.MachineSpec{})
			args := []string{"--credentials", "factory", "--http", "--port", portOf(t, serveCapture(t, filepath.Join(dir, file))), "127.0.0.1/32"}
			if file == "nvidia-bluefield3.json" {
				if card := r.run("discover", args...).exits(0).logs("it is a DPU", "0 new hosts"); card.stdout != "" {
					t.Errorf("a card has a host:\n%s", card.stdout)
				}
				args = append(args, "--manifest", r.write("cards.csv", "bmc,name\n127.0.0.1,card\n"))
			}
			found, got := r.run("discover", args...).exits(0), map[string]string{}
			for _, h := range found.hosts() {
				mac, want := h.Spec.BootMACAddress, tree.Systems[h.Address.System]
				got[path.Base(h.Address.System)] = mac[max(len(mac)-5, 0):]
				if h.Spec.Expect.Serial != strings.TrimSpace(want.Serial) || mac != "" && !slices.Contains(want.MACs, mac) || h.Spec.Expect == (inventory.Expect{}) {
					t.Errorf("got %+v for %+v", h.Spec, want)
				}
			}
			if want := capturedServers[strings.TrimSuffix(file, ".json")]; !maps.Equal(got, want) || strings.Contains(found.stderr, "not read") {
				t.Errorf("got %v, want %v\n%s%s", got, want, found.stdout, found.stderr)
			}
			r.write("hosts/found.yaml", found.stdout)
			r.commit()
			r.run("discover", args...).exits(0).logs(fmt.Sprintf("0 new hosts, %d declared already.", len(got)))
			for _, host := range r.run("plan", "-o", "json").exits(2).report().Hosts {
				if strings.Contains(host.Reason, "mismatch") || host.Machine == nil {
					t.Errorf("%s is %s: %s", host.Name, host.Reason, host.Message)
				}
			}
		})
	}
}
