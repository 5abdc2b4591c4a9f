package sim_test

import (
	"slices"
	"strings"

	"github.com/metalsync/metalsync/internal/sim"
)

const (
	locked       = "is locked by host"
	inTransition = "can not be updated while a state transition is in progress"
	wrongState   = "can not be performed on node"
)

var allVerbs = []string{"deleted", "abort", "manage", "provide", "active", "rebuild", "adopt", "inspect"}

func (h host) refusesAllBut(accepted ...string) {
	h.t.Helper()
	for _, verb := range allVerbs {
		if !slices.Contains(accepted, verb) {
			h.expect(400, wrongState, "PUT", h.path+"/states/provision", object{"target": verb})
		}
	}
}

func stuckDeploying(a api) {
	h := a.available(used, a.liveISO("live.iso"))
	h.Machine.SetFaults(sim.Faults{HangOnInsert: true})
	h.order(object{"target": "active"})
	for _, verb := range allVerbs {
		a.expect(409, locked, "PUT", h.path+"/states/provision", object{"target": verb})
	}
	a.expect(409, inTransition, "PATCH", h.path, add("/extra/a", "b"))
	a.expect(409, locked, "PUT", h.path+"/states/power", object{"target": "power off"})
	a.expect(409, locked, "PUT", h.path+"/maintenance", object{})
	a.expect(409, locked, "DELETE", h.path, nil)
	for range 5 {
		a.tick()
	}
	h.has(h.node(), object{"provision_state": "deploying", "target_provision_state": "active"})
	h.Machine.SetFaults(sim.Faults{})
	h.settle("active")
}

func stuckWaitingForCallback(a api) {
	h := a.available(used, a.diskImage("os.img"))
	h.Machine.SetFaults(sim.Faults{NoCallback: true})
	h.move("active", "wait call-back")
	h.is(truth{On: true, Running: sim.Ramdisk, Media: a.fleet.Images().DeployISO(), Root: used.Root, Data: used.Data})
	if a.release < ironic35 {
		h.refusesAllBut("deleted")
	} else {
		h.refusesAllBut("deleted", "abort")
	}
	a.expect(409, inTransition, "PATCH", h.path, add("/extra/a", "b"))
	a.expect(409, "Can not delete node", "DELETE", h.path, nil)
	h.has(h.power(object{"target": "power off"}), object{"provision_state": "wait call-back", "power_state": "power off"})
	h.move("deleted", "available")
	h.is(truth{Root: used.Root, Data: used.Data})
}

func stuckCleaning(a api) {
	h := a.managed(used, object{"automated_clean": true, "instance_uuid": someInstance + "2"})
	h.Machine.SetFaults(sim.Faults{NoCallback: true})
	h.move("provide", "clean wait")
	h.refusesAllBut("abort")
	a.expect(409, inTransition, "PATCH", h.path, remove("/instance_uuid"))
	a.expect(400, wrongState, "PUT", h.path+"/states/power", object{"target": "power off"})
	a.expect(409, "is associated with instance", "DELETE", h.path, nil)
	a.ok("PUT", h.path+"/maintenance", object{"reason": "looking"})
	a.expect(409, inTransition, "PATCH", h.path, add("/extra/a", "b"))
	a.expect(200, "", "PATCH", h.path, remove("/instance_uuid"))
	a.ok("DELETE", h.path+"/maintenance", nil)

	n := h.move("abort", "clean failed")
	h.has(n, object{"maintenance": false, "target_provision_state": "available", "last_error": "By request, the clean operation was aborted"})
	h.is(truth{Root: used.Root, Data: used.Data})
	h.refusesAllBut("manage")
	a.expect(409, "Can not delete node", "DELETE", h.path, nil)
	h.failedWith(h.move("manage", "manageable"), "aborted")
}

func cleanStepFails(a api) {
	h := a.managed(used, object{"automated_clean": true})
	h.Machine.SetFaults(sim.Faults{FailCleanStep: true})
	n := h.move("provide", "clean failed")
	h.has(n, object{"maintenance": true, "fault": "clean failure", "clean_step": object{}, "maintenance_reason": n["last_error"]})
	h.failedWith(n, "Clean step deploy.erase_devices_metadata failed on node")
	h.is(a.afterFailure(truth{Root: used.Root, Data: used.Data}))
	same(a.t, "steps that were due", stepNames(internal(n)["clean_steps"]), "[erase_devices_metadata]")

	// In maintenance, cleaning starts and then ignores the ramdisk.
	h.Machine.SetFaults(sim.Faults{})
	h.move("manage", "manageable")
	h.move("provide", "clean wait")
	for range 8 {
		a.tick()
	}
	same(a.t, "wipes in maintenance", h.Machine.State().Wipes, 0)
	a.ok("DELETE", h.path+"/maintenance", nil)
	h.has(h.settle("available"), object{"fault": nil, "maintenance_reason": nil})
	h.is(truth{Wipes: 1})
}

func badImages(a api) {
	images := a.fleet.Images()
	images.Set("doomed.img", sim.ImageMissing)
	h := a.available(used, a.diskImage("doomed.img"))
	h.failedWith(h.move("active", "deploy failed"), "Got HTTP code 404")
	h.is(truth{Root: used.Root, Data: used.Data})

	images.Set("doomed.img", sim.ImageBad)
	n := h.move("active", "deploy failed")
	h.stepFailed(n, "Deploy step deploy.write_image failed on node")
	h.has(n, object{"maintenance": false, "target_provision_state": "active"})
	h.is(a.afterFailure(truth{Root: sim.Rejected + images.URL("doomed.img"), Data: used.Data}))
}

func insertFails(a api) {
	h := a.available(used, a.liveISO("live.iso"))
	h.Machine.SetFaults(sim.Faults{FailInsert: true})
	h.stepFailed(h.move("active", "deploy failed"), "500")
	h.refusesAllBut("deleted", "active", "rebuild")
	h.set("/extra/a", "b")
	h.Machine.SetFaults(sim.Faults{})
	h.has(h.move("active", "active"), object{"last_error": nil})
}

func undeployFails(a api) {
	iso := a.fleet.Images().URL("live.iso")
	h := a.available(used, a.liveISO("live.iso"))
	h.move("active", "active")
	h.Machine.SetFaults(sim.Faults{FailForceOff: true, FailEject: true})
	n := h.move("deleted", "error")
	h.has(n, object{"instance_info": object{}, "target_provision_state": nil})
	h.failedWith(n, "Failed to tear down")
	h.refusesAllBut("deleted", "rebuild")
	if rebuild := (object{"target": "rebuild"}); a.release < ironic29 {
		a.expect(400, "Failed to validate deploy or power info", "PUT", h.path+"/states/provision", rebuild)
	} else {
		a.expect(500, "auto_lessee", "PUT", h.path+"/states/provision", rebuild)
	}
	h.Machine.SetFaults(sim.Faults{FailEject: true})
	h.move("deleted", "available")
	h.is(truth{Media: iso, Root: used.Root, Data: used.Data})
}

func cleanTimeout(a api) {
	h := a.managed(used, object{"automated_clean": true})
	h.Machine.SetFaults(sim.Faults{NoCallback: true})
	h.order(object{"target": "provide"})
	n := h.await("timed out", hasFailed)
	h.has(n, object{"provision_state": "clean failed", "maintenance": false, "last_error": "Timeout reached while cleaning the node. " +
		"Please check if the ramdisk responsible for the cleaning is running on the node. Failed on step {}."})
	h.is(truth{Root: used.Root, Data: used.Data})
}

func deployTimeout(a api) {
	h := a.available(used, a.diskImage("os.img"))
	h.Machine.SetFaults(sim.Faults{NoCallback: true})
	h.order(object{"target": "active"})
	n := h.await("timed out", hasFailed)
	h.has(n, object{"provision_state": "deploy failed"})
	h.failedWith(n, "Timeout reached while waiting for callback")
	h.is(a.afterFailure(truth{Root: used.Root, Data: used.Data}))
}

func powerSync(a api) {
	h := a.managed(used, nil)
	h.Machine.PowerOn()
	h.await("switched off again", func(object) bool { return !h.Machine.State().On && h.node()["reservation"] == nil })
	h.Machine.SetFaults(sim.Faults{Down: true})
	n := h.await("faulty", func(n object) bool { return n["fault"] != nil })
	h.has(n, object{"fault": "power failure", "maintenance": true, "power_state": nil, "provision_state": "manageable"})
	h.Machine.SetFaults(sim.Faults{})
	n = h.await("recovered", func(n object) bool { return n["fault"] == nil && n["power_state"] != nil })
	h.has(n, object{"maintenance": false, "power_state": "power off"})
	same(a.t, "history", strings.Contains(h.lastInHistory(), "max retries exceeded"), true)
}
