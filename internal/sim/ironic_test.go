package sim_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/sim"
)

func TestHarmIsReportedOnlyForWhatWasInUse(t *testing.T) {
	a := api{simulated(sim.IronicOptions{}), t}
	var harms []string
	a.fleet.OnHarm(func(h sim.Harm) { harms = append(harms, fmt.Sprint(h.Machine.Name(), " ", h.Kind, ": ", h.Lost)) })
	a.available(sim.MachineSpec{}, object{"automated_clean": true})
	a.available(sim.MachineSpec{On: true, Root: "system", Data: "data"}, object{"automated_clean": true})
	same(t, "harms", harms, []string{"host-002 powered off: system", "host-002 root destroyed: system", "host-002 data destroyed: data"})
}

func TestTheSameRequestsGiveTheSameWorld(t *testing.T) {
	run := func() string {
		a := api{simulated(sim.IronicOptions{PowerSync: time.Second}), t}
		directLifecycle(a)
		return a.do("GET", "/v1/nodes/detail", nil).raw + fmt.Sprint(a.ironic.Writes())
	}
	same(t, "second run", run(), run())
}

func TestNextEventLeadsAClockToTheEnd(t *testing.T) {
	now := epoch
	fleet := sim.NewFleet(func() time.Time { return now })
	ironic := sim.NewIronic(fleet, sim.IronicOptions{AutomatedClean: true, PowerSync: time.Minute})
	a := api{&world{fleet: fleet, ironic: ironic, url: ironic.URL(), client: &http.Client{Transport: ironic}, version: "1.82"}, t}
	m := fleet.Add(used)
	m.SetFaults(sim.Faults{NoCallback: true})
	seed := sim.NodeFor(m)
	seed.ProvisionState = "manageable"
	seed.DriverInfo["deploy_iso"] = "http://images.example.com/agent.iso"
	uuid, err := ironic.Seed(seed)
	must(t, err)
	a.ok("PUT", "/v1/nodes/"+uuid+"/states/provision", object{"target": "provide"})
	waiting, _ := ironic.Node(uuid)
	same(t, "two changes at one instant", []any{waiting.ProvisionState, waiting.ProvisionUpdatedAt.Sub(epoch)}, "[clean wait 2µs]")
	for at, pending := ironic.NextEvent(); pending; at, pending = ironic.NextEvent() {
		now = at
	}
	n, _ := ironic.Node(m.Name())
	same(t, "end", []any{n.ProvisionState, now.Sub(epoch)}, "[clean failed 30m0s]")
}

func TestHooksStopRequestsAndLoseReplies(t *testing.T) {
	a := api{simulated(sim.IronicOptions{}), t}
	a.ironic.SetHooks(sim.Hooks{Before: func(sim.Request) sim.Interference { return sim.Interference{Status: 503, Message: "busy"} }})
	a.expect(503, "busy", "POST", "/v1/nodes", object{"driver": "redfish"})
	same(t, "nodes and writes", []int{len(a.ironic.Nodes()), len(a.ironic.Writes())}, "[0 0]")
	a.ironic.SetHooks(sim.Hooks{After: func(r sim.Request) sim.Interference {
		return sim.Interference{Drop: r.Status == 201 && len(a.ironic.Nodes()) == 1}
	}})
	_, err := post(t.Context(), a.ironic, a.url+"/v1/nodes", "", object{"driver": "redfish"})
	same(t, "lost, yet done", []any{err != nil, a.ironic.Writes()}, `[true [POST /v1/nodes {"driver":"redfish"}]]`)
}

func TestRestartAndErasure(t *testing.T) {
	a := api{simulated(sim.IronicOptions{}), t}
	hung, waiting := a.available(used, a.liveISO("live.iso")), a.available(used, a.diskImage("os.img"))
	hung.Machine.SetFaults(sim.Faults{Hang: true})
	waiting.Machine.SetFaults(sim.Faults{NoCallback: true})
	hung.order(object{"target": "active"})
	waiting.move("active", "wait call-back")
	a.ok("PUT", waiting.path+"/states/power", object{"target": "rebooting"})
	a.ironic.RestartConductor()
	hung.Machine.SetFaults(sim.Faults{})
	waiting.Machine.SetFaults(sim.Faults{})
	waiting.settle("active")
	hung.failedWith(hung.settle("deploy failed"), "can't be resumed")

	waiting.order(object{"target": "deleted"})
	a.ironic.EraseDatabase()
	a.tick()
	same(t, "nodes and power", []any{len(a.ironic.Nodes()), waiting.Machine.State().On}, "[0 true]")
}

func TestLimitsAndAuthentication(t *testing.T) {
	a := api{simulated(sim.IronicOptions{MaxConcurrentClean: 1}), t}
	for name, state := range map[string]string{"a": "clean wait", "b": "active"} {
		_, err := a.ironic.Seed(sim.Node{Name: name, Driver: "fake-hardware", ProvisionState: state})
		must(t, err)
	}
	a.expect(500, "concurrent action limit", "PUT", "/v1/nodes/b/states/provision", object{"target": "deleted"})
	a.ironic.Change("a", func(n *sim.Node) { n.ProvisionState = "available" })
	a.expect(202, "", "PUT", "/v1/nodes/b/states/provision", object{"target": "deleted"})

	a = api{simulated(sim.IronicOptions{Username: "admin", Password: "right"}), t}
	for password, want := range map[string]int{"right": 201, "wrong": 401} {
		status, err := post(t.Context(), a.ironic, a.url+"/v1/nodes", password, object{"driver": "redfish"})
		must(t, err)
		same(t, password, status, want)
	}
}

func TestIPMIDeploysOverTheNetwork(t *testing.T) {
	a := api{simulated(sim.IronicOptions{IPMI: true}), t}
	fields := a.diskImage("os.img")
	fields["driver"] = "ipmi"
	fields["driver_info"] = object{"ipmi_address": "127.1.0.1", "ipmi_username": "admin", "ipmi_password": "sim-bmc-secret"}
	bare := api{simulated(sim.IronicOptions{IPMI: true, NoRamdisk: true}), t}
	same(t, "without a ramdisk", strings.HasPrefix(bare.available(used, fields).objection("boot"), "Cannot validate PXE bootloader"), true)
	h := a.available(used, fields)
	h.move("active", "active")
	same(t, "machine", []string{h.Machine.IPMIAddress(), h.Machine.State().Running}, []string{"ipmi://127.1.0.1", a.fleet.Images().URL("os.img")})
}

func TestARestoredDatabaseKnowsNothingOfLaterWork(t *testing.T) {
	a := api{simulated(sim.IronicOptions{CallbackTimeout: time.Minute}), t}
	idle, waiting := a.available(used, a.diskImage("os.img")), a.available(used, a.diskImage("os.img"))
	waiting.move("active", "wait call-back")
	backup := a.ironic.BackUpDatabase()
	waiting.settle("active")
	for range 2 {
		idle.move("active", "active")
		a.enrol(sim.MachineSpec{}, nil)
		a.ironic.RestoreDatabase(backup)
		idle.has(idle.node(), object{"provision_state": "available", "power_state": "power off"})
		same(t, "nodes, ports and power", []any{len(a.ironic.Nodes()), len(a.ok("GET", "/v1/ports", nil)["ports"].([]any)), idle.Machine.State().On}, "[2 2 true]")
		waiting.failedWith(waiting.settle("deploy failed"), "Timeout reached")
	}
}

func TestARegistryGetsAUserNameOnlyFromIronic34(t *testing.T) {
	const image = "oci://registry.example.com/os:1"
	for _, c := range []struct {
		release       int
		secret, state string
	}{
		{ironic34, "robot:word", "active"},
		{ironic34, "cm9ib3Q6d29yZA==", "deploy failed"},
		{ironic33, "robot:word", "deploy failed"},
	} {
		a := api{simulated(sim.IronicOptions{Microversion: c.release}), t}
		a.fleet.Images().RequireLogin(image, "robot", "word")
		a.available(used, object{"instance_info": object{"image_source": image, "image_pull_secret": c.secret}}).move("active", c.state)
	}
}

func TestALongStepIsHeardFromUntilThePowerIsCut(t *testing.T) {
	now := epoch
	fleet := sim.NewFleet(func() time.Time { return now })
	ironic := sim.NewIronic(fleet, sim.IronicOptions{Durations: sim.Durations{Step: time.Hour}})
	a := api{&world{
		fleet: fleet, ironic: ironic, url: ironic.URL(), client: &http.Client{Transport: ironic}, version: "1.82",
		tick: func() { now = now.Add(time.Minute) }, attach: func(*sim.Machine) error { return nil },
	}, t}
	h := a.available(used, a.diskImage("os.img"))
	h.move("active", "wait call-back")
	a.ticks(11)
	h.Machine.PowerOff()
	a.ticks(11)
	n := h.node()
	same(t, "last heartbeat", internal(n)["agent_last_heartbeat"], "2026-01-01T00:10:00.000000")
	same(t, "provision_updated_at", n["provision_updated_at"], "2026-01-01T00:10:00.000000+00:00")
}

func seeded(t testing.TB, count int) api {
	a := api{simulated(sim.IronicOptions{}), t}
	for range count {
		n := sim.NodeFor(a.fleet.Add(sim.MachineSpec{On: true, Root: "production"}))
		n.ProvisionState = "active"
		_, err := a.ironic.Seed(n)
		must(t, err)
	}
	return a
}

func (a api) walk(query string) (all []string, pages int) {
	for marker := ""; ; {
		page := a.ok("GET", "/v1/nodes?limit=5000&"+query+marker, nil)
		all = append(all, names(page)...)
		pages++
		if page["next"] == nil {
			return all, pages
		}
		marker = "&marker=" + all[len(all)-1]
	}
}

func TestASortedListingFollowsChanges(t *testing.T) {
	a := seeded(t, 2500)
	const latestFirst = "sort_key=updated_at&sort_dir=desc"
	all, pages := a.walk(latestFirst)
	same(t, "listing", []any{len(all), pages, all[0]}, "[2500 3 host-2500]")
	a.ok("PUT", "/v1/nodes/host-2500/maintenance", nil)
	a.ok("DELETE", "/v1/nodes/host-2500", nil)
	a.ok("PATCH", "/v1/nodes/host-007", add("/extra/a", "b"))
	all, _ = a.walk(latestFirst)
	same(t, "after changes", []any{len(all), all[:2]}, "[2499 [host-007 host-2499]]")
}

func BenchmarkSeed100000(b *testing.B) {
	for b.Loop() {
		seeded(b, 100_000)
	}
}

func BenchmarkList(b *testing.B) {
	for _, count := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			a := seeded(b, count)
			for b.Loop() {
				a.walk("sort_key=updated_at&fields=uuid,name,provision_state,power_state,driver_info")
			}
		})
	}
}

func BenchmarkLifecycle(b *testing.B) {
	for b.Loop() {
		directLifecycle(api{simulated(sim.IronicOptions{}), b})
	}
}
