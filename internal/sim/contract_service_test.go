package sim_test

import (
	"fmt"
	"strings"

	"github.com/metalsync/metalsync/internal/sim"
)

var stillRunning = truth{On: true, Running: used.Root, Root: used.Root, Data: used.Data}

func (a api) flashStep(files ...string) object {
	var settings []object
	for _, file := range files {
		component, _, _ := strings.Cut(file, "-")
		settings = append(settings, object{"component": component, "url": a.fleet.Images().URL(file)})
	}
	return object{"interface": "firmware", "step": "update", "args": object{"settings": settings}}
}

// serviceable turns fast track on where the ramdisk could not look its node up otherwise.
func (a api) serviceable(h host) host {
	if a.release < ironic35 {
		h.set("/driver_info/fast_track", "on")
	}
	return h
}

func serviceLookup(a api) {
	a.needs(ironic23)
	h := a.running(nil)
	if a.release >= ironic35 {
		h.service("active", burnIn)
		return
	}
	n := h.service("service failed", burnIn)
	h.failedWith(n, "Timeout reached while servicing")
	h.has(n, object{"maintenance": false})
	h.is(stillRunning)
}

func biosService(a api) {
	a.needs(ironic23)
	h := a.serviceable(a.running(nil))
	if a.release < ironic34 {
		a.expect(400, "disable_ramdisk", "PUT", h.path+"/states/provision", object{"target": "service", "service_steps": []object{burnIn}, "disable_ramdisk": true})
	}
	n := h.service("active", biosStep("LogicalProc", "Disabled"))
	same(a.t, "setting", h.Machine.State().BIOS["LogicalProc"], "Disabled")
	same(a.t, "booted the ramdisk", internal(n)["agent_last_heartbeat"] != nil, a.release < ironic35)
	h.is(stillRunning)
	h.service("active", burnIn)
	h.is(stillRunning)
}

func firmwareService(a api) {
	a.needs(ironic29)
	h := a.serviceable(a.running(nil))
	h.has(h.service("active", a.flashStep("bios-2.1.0.bin")), object{"last_error": nil})
	resets := h.Machine.State().Resets
	h.service("active", a.flashStep("bmc-3.0.bin"))
	same(a.t, "firmware", h.Machine.State().Firmware, "map[bios:2.1.0 bmc:3.0]")
	same(a.t, "the BMC's own flash reset the machine", h.Machine.State().Resets > resets, a.release < ironic34)
	h.is(stillRunning)
}

func flashFails(a api) {
	a.needs(ironic29)
	h := a.serviceable(a.running(nil))
	h.Machine.SetFaults(sim.Faults{FailFlash: true})
	n := h.service("service failed", a.flashStep("bios-2.1.0.bin"))
	h.has(n, object{"maintenance": true, "fault": "service failure"})
	h.failedWith(n, "Firmware update failed for node")
	h.is(a.afterFailure(truth{Root: used.Root, Data: used.Data}))

	abort := object{"target": "abort"}
	if a.release >= ironic32 {
		a.expect(409, "while it is in maintenance mode", "PUT", h.path+"/states/provision", abort)
	}
	a.ok("DELETE", h.path+"/maintenance", nil)
	if a.release >= ironic32 {
		h.failedWith(h.move("abort", "active"), "aborted")
	} else {
		a.expect(400, wrongState, "PUT", h.path+"/states/provision", abort)
		h.service("active", object{"interface": "power", "step": "power_on"})
	}
	h.is(stillRunning)
	same(a.t, "firmware", h.Machine.State().Firmware["bios"], "1.0.0")
}

func serviceAborted(a api) {
	a.needs(ironic23)
	h := a.serviceable(a.running(nil))
	h.Machine.SetFaults(sim.Faults{NoCallback: true})
	h.service("service wait", burnIn)
	if a.release >= ironic32 {
		h.failedWith(h.move("abort", "active"), "aborted")
		h.is(stillRunning)
		return
	}
	h.has(h.move("abort", "service failed"), object{"last_error": nil, "maintenance": false})
	h.is(truth{On: true, Running: sim.Ramdisk, Media: a.fleet.Images().DeployISO(), Root: used.Root, Data: used.Data})
}

// A password takes effect and never reads back, so its step cannot succeed.
func biosPassword(a api) {
	a.needs(ironic23)
	start := func(faults sim.Faults) host {
		h := a.managed(sim.MachineSpec{On: true, Root: used.Root, BIOS: map[string]string{"SetupPassword": ""}}, nil)
		h.move("adopt", "active")
		a.serviceable(h).Machine.SetFaults(faults)
		h.order(object{"target": "service", "service_steps": []object{biosStep("SetupPassword", "new")}})
		return h
	}
	endless, h := start(sim.Faults{ReportsBootProgress: true}), start(sim.Faults{})
	n := h.settle("service failed")
	same(a.t, "password", h.Machine.State().BIOS["SetupPassword"], "new")
	h.has(n, object{"fault": "service failure"})
	if a.release < ironic35 {
		// Ironic goes on to finish the servicing that it has just failed, and that error soon replaces the first.
		if text := fmt.Sprint(n["last_error"]); !strings.Contains(text, "from state 'service failed' on event 'done'") {
			h.failedWith(n, "are not updated")
		}
		return
	}
	h.failedWith(n, "Timeout reached while servicing")
	endless.settle("service wait")
	endless.order(object{"target": "abort"})
	a.ticks(5)
	endless.has(endless.node(), object{"provision_state": "service wait"})
}

// Ironic documents these steps, and then drops them.
func reservedSteps(a api) {
	a.needs(ironic23)
	h := a.managed(used, nil)
	h.clean("manageable", object{"interface": "deploy", "step": "hold"}, burnIn)
}
