package discovery

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/convert"
	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan"
	"github.com/metalsync/metalsync/internal/redfish"
	"github.com/metalsync/metalsync/internal/secrets"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

const (
	macA = "00:00:5e:00:53:0a"
	macB = "00:00:5e:00:53:0b"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rack has machines from 127.1.0.1 up, which are reached without a socket.
type rack struct {
	t        *testing.T
	machines []*sim.Machine
	o        Options
	site     engine.Declared
	now      time.Time
}

func newRack(t *testing.T, specs ...sim.MachineSpec) *rack {
	r, fleet, dir := &rack{t: t, now: time.Unix(1e9, 0)}, sim.NewFleet(time.Now), t.TempDir()
	for name, login := range map[string][2]string{"factory": {"admin", "sim-bmc-secret"}, "own": {"admin", "own-secret"}, "third": {"admin", "third-secret"}} {
		must(t, os.Mkdir(filepath.Join(dir, name), 0o700))
		must(t, os.WriteFile(filepath.Join(dir, name, "username"), []byte(login[0]), 0o600))
		must(t, os.WriteFile(filepath.Join(dir, name, "password"), []byte(login[1]), 0o600))
	}
	store, err := secrets.New(secrets.Options{Dir: dir, Site: "lab"})
	must(t, err)
	allow, err := redfish.ParseAllow([]string{"127.1.0.0/24", "*.invalid"})
	must(t, err)
	r.site = engine.Declared{Inventory: &inventory.Inventory{}, Seen: map[string]engine.SeenMachine{}, Logins: map[string]journal.Logins{}, Secrets: store.View(nil, nil)}
	r.o = Options{
		HTTP: true, Port: 8000, Credentials: []string{"factory"}, Logins: 2, Now: func() time.Time { return r.now },
		BMCs:   redfish.NewReader(redfish.Options{Allow: allow, Base: fleet}),
		LookUp: func(context.Context, string) ([]string, error) { return nil, os.ErrNotExist },
	}
	for i, spec := range specs {
		r.machines = append(r.machines, fleet.Add(spec))
		r.o.Addresses = append(r.o.Addresses, netip.MustParseAddr(fmt.Sprint("127.1.0.", i+1)))
	}
	return r
}

// declare takes "name address rest of the spec" for each host. An address that is a number is a machine's.
func (r *rack) declare(hosts ...string) {
	var text string
	for _, host := range hosts {
		parts := strings.SplitN(host+" ", " ", 3)
		if !strings.Contains(parts[1], "://") {
			parts[1] = "redfish+http://127.1.0." + parts[1] + ":8000" + sim.SystemPath
		}
		text += fmt.Sprintf("---\n{apiVersion: metalsync/v1, kind: Host, metadata: {name: %s}, spec: {bmc: {address: %q, credentialsName: factory}, %s}}\n", parts[0], parts[1], parts[2])
	}
	var err error
	r.site.Inventory, err = inventory.Load(fstest.MapFS{"hosts.yaml": {Data: []byte(text)}})
	must(r.t, err)
}

var shorter = strings.NewReplacer("redfish-virtualmedia+", "", "redfish+", "", "http://127.1.0.", "", ":8000", "", sim.SystemPath, "")

// run keeps the counts of logins for the next, and gives what was found in short.
func (r *rack) run() (*Result, []string) {
	r.t.Helper()
	var mu sync.Mutex
	var count []func()
	r.o.OnLogin = func(account plan.Account, failure *redfish.Error) {
		mu.Lock()
		defer mu.Unlock()
		count = append(count, func() {
			if failure == nil {
				delete(r.site.Logins, account.Key)
			} else {
				r.site.Logins[account.Key] = account.Refused(r.site.Logins[account.Key], failure.Logins, r.now)
			}
		})
	}
	result, err := Run(r.t.Context(), r.o, &r.site)
	must(r.t, err)
	for _, enter := range count {
		enter()
	}
	var lines []string
	for _, h := range result.Hosts {
		lines = append(lines, "new "+h.Address+" "+h.Name)
	}
	for _, m := range result.Moves {
		lines = append(lines, "move "+m.Host+" "+m.To)
	}
	for _, n := range slices.Concat(result.Conflicts, result.PassedOver) {
		lines = append(lines, n.Address+": "+n.Message)
	}
	for i := range lines {
		lines[i] = shorter.Replace(lines[i])
	}
	return result, lines
}

func TestWhoseMachineItIs(t *testing.T) {
	a, b := sim.MachineSpec{Serial: "A", MACs: []string{macA}}, sim.MachineSpec{Serial: "B", MACs: []string{macB}}
	twin, double := sim.MachineSpec{Serial: "A", MACs: []string{macB}}, a
	double.UUID = "4c4c4544-0000-4000-8000-000000000001"
	const isA = `expect: {serial: A}, bootMACAddress: "` + macA + `"`
	type machines = []sim.MachineSpec
	asDPU := func(r *rack) { must(t, r.machines[0].Overlay(sim.SystemPath, `{"SystemType": "DPU"}`)) }
	for name, c := range map[string]struct {
		machines machines
		hosts    []string
		adjust   func(*rack)
		want     string
	}{
		"a move by serial": {machines{a}, []string{"a 9 expect: {serial: a}"}, nil, "move a 1"},
		"a move by MAC":    {machines{a}, []string{"a 9 bootMACAddress: '" + macA + "'"}, nil, "move a 1"},
		"a move by a NIC":  {machines{a}, []string{"a 9 network: {ethernets: {eth1: {macAddress: '" + macA + "'}}}"}, nil, "move a 1"},
		"a move by the journal": {machines{a}, []string{"a 9"}, func(r *rack) {
			r.site.Seen["a"] = engine.SeenMachine{Identity: journal.Identity{Serial: "A"}, MACs: []string{macA}}
		}, "move a 1"},
		"a move by service tag": {machines{{Manufacturer: "Dell Inc."}}, []string{"a 9 expect: {serviceTag: 7EXMPL3}"}, func(r *rack) {
			must(t, r.machines[0].Overlay(sim.SystemPath, `{"SKU": "7EXMPL3"}`))
		}, "move a 1"},
		"a swap": {machines{a, b}, []string{"a 2 " + isA, "b 1 expect: {serial: B}"}, nil, "move a 1|move b 2"},
		"a move to an address that is taken": {machines{a}, []string{"a 9 " + isA, "b 1 expect: {serial: B}"}, nil,
			"1: this is the machine of a, but b has this address"},
		"a stranger at a host's address": {machines{b}, []string{"a 1 " + isA}, nil,
			"1: the machine with serial B has the address of a, and does not fit what is known of that host"},
		"a new machine at a retired host's address": {machines{b}, []string{"a 1 state: retired, " + isA}, nil, "new 1 node-b"},
		"a retired machine":                         {machines{a}, []string{"a 9 state: retired, " + isA}, nil, "1: this is the machine of a, which is retired"},
		"a new board at a new address": {machines{{Serial: "B", MACs: []string{macA}}}, []string{"a 9 " + isA}, nil,
			"1: the machine with serial B has some of the serial, UUID and MACs of a, and not the rest"},
		"the twin of a machine that is there": {machines{a, twin}, []string{"a 1 " + isA}, nil, "new 2 node-127-1-0-2-8000-1"},
		"the twin of a machine outside the scan": {machines{a, twin}, []string{"a 1 expect: {serial: A}"},
			func(r *rack) { r.o.Addresses = r.o.Addresses[1:] }, "new 2 node-127-1-0-2-8000-1"},
		"the twin of a machine that is gone": {machines{twin}, []string{"a 9 " + isA}, nil,
			"1: the machine with serial A has some of the serial, UUID and MACs of a, and not the rest"},
		"twins for one host": {machines{a, twin}, []string{"a 9 expect: {serial: A}"}, nil,
			"1: the machine with serial A is one of 2 that could be that of a|2: the machine with serial A is one of 2 that could be that of a"},
		"one machine for two hosts": {machines{a}, []string{"a 8 expect: {serial: A}", "b 9 expect: {serial: A}"}, nil,
			"1: the machine with serial A could be that of a or of b"},
		"a new machine with two addresses": {machines{double, double}, nil, nil, "new 1 node-a|2: it is the same machine as 1"},
		"a second address, when the first is outside the scan": {machines{double, double}, []string{"a 1 " + isA},
			func(r *rack) { r.o.Addresses = r.o.Addresses[1:] }, "2: it is the same machine as 1"},
		"an IPMI host's machine": {machines{a}, []string{"a ipmi://127.1.0.9 " + isA}, nil, "1: this is the machine of a, which has no Redfish address"},
		"an IPMI host's BMC":     {machines{a}, []string{"a ipmi://127.1.0.1"}, func(r *rack) { r.o.Port = 80 }, ""},
		"a name that leads nowhere": {machines{a}, []string{"a redfish://a.invalid " + isA}, nil,
			"1: this is the machine of a, which names its BMC a.invalid, and that does not lead here"},
		"a name that leads to it": {machines{a}, []string{"a redfish+http://a.invalid:8000"}, func(r *rack) {
			r.o.LookUp = func(context.Context, string) ([]string, error) { return []string{"127.1.0.1"}, nil }
		}, ""},
		"a DPU":                {machines{a, b}, nil, asDPU, "new 2 node-b|1: it is a DPU with serial A, a card in another server; to have a host for it, list it in a manifest"},
		"a DPU that has moved": {machines{a}, []string{"a 9 " + isA}, asDPU, "move a 1"},
		"a name that is taken": {machines{a}, []string{"node-a 9"}, nil, "new 1 node-127-1-0-1-8000-1"},
		"NICs that cannot be read for now": {machines{a}, nil, func(r *rack) {
			must(t, r.machines[0].Refuse(sim.SystemPath+"/EthernetInterfaces", 503, `{}`))
		}, ""},
	} {
		r := newRack(t, c.machines...)
		r.declare(c.hosts...)
		if c.adjust != nil {
			c.adjust(r)
		}
		result, got := r.run()
		if strings.Join(got, "|") != c.want || name == "an IPMI host's BMC" && len(result.Unread) > 0 {
			t.Errorf("%s: got %q, want %q; %v", name, got, c.want, result.Unread)
		}
	}
}

func TestSecretsOfOneUserShareABudget(t *testing.T) {
	r := newRack(t, sim.MachineSpec{Password: "third-secret"})
	r.o.Credentials = []string{"factory", "factory", "own", "third"}
	for range 2 {
		result, _ := r.run()
		const want = "the BMC refuses the credentials factory, own, which leaves no login for third yet"
		if failed := r.machines[0].State().FailedLogins; failed != 2 || !strings.HasPrefix(result.Unread[0].Message, want) {
			t.Fatalf("%d failed logins, and %+v", failed, result)
		}
	}
	r.now = r.now.Add(time.Hour)
	if result, _ := r.run(); len(result.Hosts) != 1 || result.Hosts[0].Credentials != "third" || r.machines[0].State().FailedLogins != 2 {
		t.Errorf("got %+v", result)
	}
}

func TestRowsThatFitSeveralMachinesNameNone(t *testing.T) {
	r := newRack(t, sim.MachineSpec{Serial: "A", MACs: []string{macA}}, sim.MachineSpec{Serial: "A", MACs: []string{macB}}, sim.MachineSpec{Serial: "C"})
	for sheet, want := range map[string]string{
		"serial,name\nA,a\n":                             "new 1 node-127-1-0-1-8000-1|new 2 node-127-1-0-2-8000-1|new 3 node-c 0",
		"serial,name,mac\nA,b," + macB + "\nA,a," + macA: "new 1 a|new 2 b|new 3 node-c 0",
		"bmc,name\n127.1.0.2,b\n127.1.0.4,d\n":           "new 1 node-127-1-0-1-8000-1|new 2 b|new 3 node-c 1",
		"bmc,name,serial\n127.1.0.3,d,D\n":               "new 1 node-127-1-0-1-8000-1|new 2 node-127-1-0-2-8000-1|new 3 node-c 1",
	} {
		var err error
		r.o.Manifest, err = convert.ReadManifest("order.csv", []byte(sheet))
		must(t, err)
		if result, got := r.run(); fmt.Sprint(strings.Join(got, "|"), " ", len(result.Missing)) != want || result.Hosts[0].UUID == "" {
			t.Errorf("%q: got %q, and %d missing", sheet, got, len(result.Missing))
		}
	}
}

func TestBootMAC(t *testing.T) {
	const local = "02:00:00:00:00:01"
	a, b := redfish.NIC{ID: "NIC.10", MAC: macA}, redfish.NIC{ID: "NIC.2", MAC: macB}
	linked, ranked := func(n redfish.NIC) redfish.NIC { n.LinkUp = true; return n }, func(n redfish.NIC) redfish.NIC { n.BootRank = 1; return n }
	for _, c := range []struct {
		nics          []redfish.NIC
		ordered, want string
	}{
		{[]redfish.NIC{a, b}, "", macB + " NIC.2 is the first of 2; none shows a link, so check it"},
		{[]redfish.NIC{{ID: "/", MAC: macA}}, "", macA + " NIC " + macA + " is the only one"},
		{[]redfish.NIC{linked(a), ranked(b)}, "", macA + " NIC.10 is the only one of 2 with a link"},
		{[]redfish.NIC{linked(ranked(a)), linked(b)}, "", macA + " NIC.10 is first in the boot order, of 2 with a link"},
		{[]redfish.NIC{ranked(a), b}, "", macA + " NIC.10 is first in the boot order; none shows a link"},
		{[]redfish.NIC{a, {ID: "1", MAC: local, LinkUp: true}}, "", macA + " NIC.10 is the only one"},
		{[]redfish.NIC{a}, macB, macA + " NIC.10 is the only one"},
		{nil, macB, macB + " the manifest names it"},
		{nil, "", " the BMC lists no NIC"},
	} {
		m := &machine{System: &redfish.System{Machine: drift.Machine{}, NICs: c.nics}}
		for _, nic := range c.nics {
			m.MACs = append(m.MACs, nic.MAC)
		}
		if mac, why := bootMAC(m, c.ordered, func(string) bool { return false }); mac+" "+why != c.want {
			t.Errorf("got %s %s, want %s", mac, why, c.want)
		}
	}
}

func TestWhatABMCOrASheetSaysStaysText(t *testing.T) {
	for _, text := range []string{"a: b\nstate: retired", `"#\`, "no", "1e3", "~", "é\u2028"} {
		h := Host{
			Name: "a", Labels: map[string]string{"rack": text}, Address: "redfish://[::1]/redfish/v1/Systems/1", Credentials: "factory",
			Serial: "x" + text + "x", Model: text, WhyBootMAC: text, Remarks: []string{text},
		}
		inv, err := inventory.Load(fstest.MapFS{"a.yaml": {Data: h.Document()}})
		must(t, err)
		if len(inv.Problems) > 0 || inv.Hosts[0].Labels["rack"] != text || inv.Hosts[0].Spec.Expect.Serial != h.Serial || inv.Hosts[0].Spec.State != inventory.Available {
			t.Errorf("%v in\n%s", inv.Problems, h.Document())
		}
	}
}
