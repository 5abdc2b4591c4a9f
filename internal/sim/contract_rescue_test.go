package sim_test

import (
	"github.com/metalsync/metalsync/internal/sim"
)

var (
	rescueOrder = object{"target": "rescue", "rescue_password": "open-sesame"}
	inRescue    = truth{On: true, Running: sim.Ramdisk, Root: used.Root, Data: used.Data}
	switchedOff = truth{Root: used.Root, Data: used.Data}
)

// rescuable is a running host that boots from the network.
func (a api) rescuable(fields object) host {
	a.t.Helper()
	fields["boot_interface"] = "ipxe"
	h := a.running(fields)
	h.Machine.OfferRamdisk()
	for _, key := range []string{"deploy_kernel", "deploy_ramdisk", "rescue_kernel", "rescue_ramdisk"} {
		h.set("/driver_info/"+key, a.fleet.Images().URL(key))
	}
	return h
}

func (h host) rescue(state string) object { h.t.Helper(); h.order(rescueOrder); return h.settle(state) }

func (h host) objectsToRescue(phrase string) {
	h.t.Helper()
	verdict := h.ok("GET", h.path+"/validate", nil)["rescue"].(object)
	h.failedWith(object{"last_error": verdict["reason"]}, phrase)
}

func rescueAndBack(a api) {
	h := a.rescuable(object{})
	verbs := h.path + "/states/provision"
	h.set("/protected", true)
	a.expect(500, "Failed to rescue instance", "PUT", verbs, rescueOrder)
	a.expect(409, "maintenance mode", "PATCH", h.path, add("/rescue_interface", "agent"))
	a.ok("PUT", h.path+"/maintenance", object{})
	h.set("/rescue_interface", "agent")
	a.expect(400, "maintenance mode", "PUT", verbs, rescueOrder)
	a.ok("DELETE", h.path+"/maintenance", nil)
	h.objectsToRescue("instance_info/rescue_password")
	a.expect(400, "rescue_password", "PUT", verbs, object{"target": "rescue"})
	a.expect(400, wrongState, "PUT", verbs, object{"target": "unrescue"})
	h.is(stillRunning)

	n := h.rescue("rescue")
	h.has(n, object{"protected": true, "power_state": "power on", "target_provision_state": nil})
	same(a.t, "password", n["instance_info"].(object)["rescue_password"], nil)
	h.is(inRescue)
	h.refusesAllBut("deleted")
	h.set("/extra/a", "b")
	h.move("unrescue", "active")
	h.is(stillRunning)
}

func rescueFails(a api) {
	h := a.rescuable(object{"rescue_interface": "agent"})
	h.Machine.SetFaults(sim.Faults{FailRescue: true})
	h.failedWith(h.rescue("rescue failed"), "Node failed to perform rescue operation")
	h.is(switchedOff)

	h.Machine.SetFaults(sim.Faults{NoCallback: true})
	same(a.t, "password", h.rescue("rescue wait")["instance_info"].(object)["rescue_password"], "******")
	h.has(h.move("abort", "rescue failed"), object{"last_error": nil, "maintenance": false})
	h.is(inRescue)

	h.Machine.SetFaults(sim.Faults{FailForceOff: true})
	h.failedWith(h.move("unrescue", "unrescue failed"), "Failed to unrescue")
	h.Machine.SetFaults(sim.Faults{})
	h.move("unrescue", "active")
	h.is(stillRunning)

	a.ok("PATCH", h.path, remove("/driver_info/rescue_kernel"))
	h.objectsToRescue("rescue_kernel")
}

func rescueTimeout(a api) {
	h := a.rescuable(object{"rescue_interface": "agent"})
	h.Machine.SetFaults(sim.Faults{NoCallback: true})
	h.failedWith(h.rescue("rescue failed"), "Timeout reached while waiting for rescue ramdisk")
	h.is(switchedOff)
}

func rescueByMedia(a api) {
	h := a.running(object{"boot_interface": "redfish-virtual-media", "rescue_interface": "agent"})
	if a.release < sim.NewestMicroversion {
		h.objectsToRescue("validate_rescue")
		a.expect(500, "validate_rescue", "PUT", h.path+"/states/provision", rescueOrder)
		h.is(stillRunning)
		return
	}
	// No validation shows that there is no rescue ramdisk.
	h.objectsToRescue("instance_info/rescue_password")
	h.failedWith(h.rescue("rescue failed"), "rescue_kernel")
	h.is(switchedOff)

	iso := a.fleet.Images().DeployISO()
	h.set("/driver_info/rescue_iso", iso)
	same(a.t, "power without fast track", h.rescue("rescue")["power_state"], "power off")
	h.set("/driver_info/fast_track", "on")
	h.rescue("rescue")
	h.is(truth{On: true, Running: sim.Ramdisk, Media: iso, Root: used.Root, Data: used.Data})
	h.move("unrescue", "active")
	h.is(stillRunning)
}
