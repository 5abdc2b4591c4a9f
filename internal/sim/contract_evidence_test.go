package sim_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/metalsync/metalsync/internal/sim"
)

// These clauses are about what Ironic shows of its work, before and after.

func stepNames(steps any) (list []any) {
	items, _ := steps.([]any)
	for _, s := range items {
		list = append(list, s.(object)["step"])
	}
	return list
}

// objection is why an interface fails validation, and empty if it passes.
func (h host) objection(kind string) string {
	h.t.Helper()
	result := h.ok("GET", h.path+"/validate", nil)[kind].(object)
	reason, _ := result["reason"].(string)
	same(h.t, kind+" result", result["result"], reason == "")
	return reason
}

func (h host) objects(kind, phrase string) {
	h.t.Helper()
	if got := h.objection(kind); !strings.Contains(got, phrase) || phrase == "" && got != "" {
		h.t.Errorf("validation of %s says %q, want %q", kind, got, phrase)
	}
}

func validation(a api) {
	const noRamdisk = "Error validating Redfish virtual media. Some parameters were missing in node's driver_info. " +
		"Missing are: ['deploy_kernel', 'deploy_ramdisk']"
	h := a.enrol(used, nil)
	h.Machine.SetFaults(sim.Faults{Down: true})
	h.objects("power", "")
	h.objects("boot", "")
	h.objects("console", "does not support console")
	h.objects("deploy", "Missing are: ['instance_info.image_source']")
	a.fleet.Images().Set("unchecked.img", sim.ImageMissing)
	h.set("/instance_info", a.diskImage("unchecked.img")["instance_info"])
	h.objects("deploy", "")
	h.set("/properties/root_device", object{"colour": "red"})
	h.objects("deploy", "Failed to validate the root device hints")

	a.ok("PATCH", h.path, remove("/driver_info/deploy_iso"))
	h.set("/driver_info/deploy_ramdisk", a.fleet.Images().URL("initrd"))
	h.objects("boot", noRamdisk)
	h.objects("deploy", noRamdisk)

	// A live ISO needs the ramdisk only to be cleaned.
	h.set("/deploy_interface", "ramdisk")
	if a.release < ironic35 {
		h.objects("deploy", "Missing are: ['kernel', 'ramdisk']")
	} else {
		h.objects("deploy", "")
	}
	h.set("/instance_info/boot_iso", a.fleet.Images().URL("live.iso"))
	h.objects("deploy", "may not be specified at the same time")
	h.set("/instance_info", a.liveISO("live.iso")["instance_info"])
	h.objects("deploy", "")
	h.set("/automated_clean", true)
	h.objects("deploy", noRamdisk)
}

func heartbeats(a api) {
	h := a.managed(used, object{"automated_clean": true})
	h.Machine.SetFaults(sim.Faults{NoCallback: true})
	h.has(internal(h.move("provide", "clean wait")), object{"agent_url": nil, "agent_last_heartbeat": nil, "clean_steps": nil})
	h.Machine.SetFaults(sim.Faults{HangInStep: true})
	n := h.await("erasing", func(n object) bool { return n["clean_step"].(object)["step"] == "erase_devices_metadata" })
	same(a.t, "steps", stepNames(internal(n)["clean_steps"]), "[erase_devices_metadata]")
	same(a.t, "has a URL", internal(n)["agent_url"] != nil, true)
	h.await("heard again", func(later object) bool {
		return internal(later)["agent_last_heartbeat"] != internal(n)["agent_last_heartbeat"]
	})

	h.Machine.SetFaults(sim.Faults{})
	info := internal(h.settle("available"))
	h.has(info, object{"agent_url": nil, "clean_steps": nil, "clean_step_index": nil})
	_, err := time.Parse("2006-01-02T15:04:05.999999", fmt.Sprint(info["agent_last_heartbeat"]))
	must(a.t, err)
}

func powerCut(a api) {
	h := a.available(used, a.diskImage("os.img"))
	h.Machine.SetFaults(sim.Faults{NoCallback: true})
	h.move("active", "wait call-back")
	h.Machine.PowerOff()
	a.ticks(10)
	h.has(h.node(), object{"provision_state": "wait call-back", "power_state": "power on", "last_error": nil})
	same(a.t, "on", h.Machine.State().On, false)
}

func (h host) history(query string) (entries []object) {
	h.t.Helper()
	for _, e := range h.ok("GET", h.path+"/history?"+query, nil)["history"].([]any) {
		entries = append(entries, e.(object))
	}
	return entries
}

// lastInHistory is the text of the latest error.
func (h host) lastInHistory() (event string) {
	h.t.Helper()
	for _, e := range h.history("detail=true") {
		if e["severity"] == "ERROR" {
			event = e["event"].(string)
		}
	}
	return event
}

// stepFailed is failedWith for a deploy step. From Ironic 38 the clean-up erases last_error.
func (h host) stepFailed(n object, phrase string) {
	h.t.Helper()
	if h.release < ironic38 {
		h.failedWith(n, phrase)
		return
	}
	h.has(n, object{"last_error": nil})
	h.failedWith(object{"last_error": h.lastInHistory()}, phrase)
}

func history(a api) {
	h := a.available(used, a.diskImage(strings.Repeat("long", 50)+".img"))
	same(a.t, "at first", len(h.history("")), 0)
	a.at(77).expect(404, "", "GET", h.path+"/history", nil)
	a.fleet.Images().Set(strings.Repeat("long", 50)+".img", sim.ImageMissing)
	failure := h.move("active", "deploy failed")["last_error"].(string)
	h.power(object{"target": "power on"})
	entries := h.history("detail=true")
	h.has(entries[len(entries)-1], object{"event": failure, "severity": "ERROR", "event_type": "deploying"})
	h.has(h.history("")[len(entries)-1], object{"event": failure[:251] + "...", "event_type": nil})
}

// failInspection leaves an error on the node, and gives power sync time to come by.
func (h host) failInspection() {
	h.Machine.SetFaults(sim.Faults{NoProcessors: true})
	h.move("inspect", "inspect failed")
	h.ticks(10)
}

func erasedError(a api) {
	h := a.managed(used, nil)
	h.failInspection()
	if a.release >= ironic31 {
		h.await("erased", func(n object) bool { return n["last_error"] == nil })
	} else {
		h.failedWith(h.node(), "Processors")
	}
	same(a.t, "history", strings.Contains(h.lastInHistory(), "Processors"), true)
}

func noHistory(a api) {
	h := a.managed(used, nil)
	h.failInspection()
	h.failedWith(h.node(), "Processors")
	same(a.t, "history", len(h.history("")), 0)
}

func recordedPower(a api) {
	h := a.managed(used, nil)
	h.Machine.PowerOn()
	h.await("recorded", func(n object) bool { return n["power_state"] == "power on" })
	same(a.t, "writes", h.Machine.State().Writes, 0)
}

func (h host) inventoryDisks(key string) (values []any) {
	h.t.Helper()
	for _, disk := range h.ok("GET", h.path+"/inventory", nil)["inventory"].(object)["disks"].([]any) {
		values = append(values, disk.(object)[key])
	}
	return values
}

func agentInspection(a api) {
	h := a.managed(used, nil)
	a.expect(404, "", "GET", h.path+"/inventory", nil)
	h.move("inspect", "manageable")
	if a.release < ironic23 {
		a.expect(404, "", "GET", h.path+"/inventory", nil)
		return
	}
	if serials := h.inventoryDisks("serial"); a.release < sim.NewestMicroversion {
		same(a.t, "serials through the BMC", serials, "[<nil> <nil>]")
	} else {
		same(a.t, "serials through the BMC", serials, h.Machine.State().DiskSerials)
	}
	h.set("/inspect_interface", "agent")
	h.move("inspect", "manageable")
	same(a.t, "serials from the ramdisk", h.inventoryDisks("serial"), h.Machine.State().DiskSerials)
	h.is(truth{Root: used.Root, Data: used.Data})
}
