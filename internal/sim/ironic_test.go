package sim_test

import (
	"fmt"
	"net/http"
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
	hung.SetFaults(sim.Faults{Hang: true})
	waiting.SetFaults(sim.Faults{NoCallback: true})
	hung.order(object{"target": "active"})
	waiting.move("active", "wait call-back")
	a.ok("PUT", waiting.path+"/states/power", object{"target": "rebooting"})
	a.ironic.RestartConductor()
	hung.SetFaults(sim.Faults{})
	waiting.SetFaults(sim.Faults{})
	waiting.settle("active")
	hung.failedWith(hung.settle("deploy failed"), "can't be resumed")

	waiting.order(object{"target": "deleted"})
	a.ironic.EraseDatabase()
	a.tick()
	same(t, "nodes and power", []any{len(a.ironic.Nodes()), waiting.State().On}, "[0 true]")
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
	h := a.available(used, fields)
	h.move("active", "active")
	same(t, "machine", []string{h.IPMIAddress(), h.State().Running}, []string{"ipmi://127.1.0.1", a.fleet.Images().URL("os.img")})
}

func TestTheNewestRelease(t *testing.T) {
	a := api{simulated(sim.IronicOptions{Microversion: sim.NewestMicroversion}), t}
	h := a.managed(used, object{"inspect_interface": "agent"})
	h.move("inspect", "inspect wait")
	h.settle("manageable")
	h.clean("clean hold", object{"interface": "deploy", "step": "hold"}, biosStep("LogicalProc", "Disabled"))
	h.move("unhold", "manageable")
	h.power(object{"target": "power on"})
	h.set("/disable_power_off", true)
	h.move("adopt", "active")
	a.expect(500, "Failed to set node power state", "PUT", h.path+"/states/power", object{"target": "power off"})

	flash := func(file string) {
		settings := []object{{"component": "bios", "url": a.fleet.Images().URL(file)}}
		h.order(object{"target": "service", "service_steps": []object{{"interface": "firmware", "step": "update", "args": object{"settings": settings}}}})
	}
	flash("bios-2.1.0.bin")
	h.settle("service wait")
	h.settle("active")
	a.fleet.Images().Set("bios-3.bin", sim.ImageBad)
	flash("bios-3.bin")
	h.has(h.settle("service failed"), object{"fault": "service failure"})
	h.move("abort", "active")
	same(t, "machine", []string{h.State().Firmware["bios"], h.State().BIOS["LogicalProc"], h.State().Running}, "[2.1.0 Disabled old system]")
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
