package sim_test

import (
	"fmt"
	"net/http"

	"github.com/metalsync/metalsync/internal/sim"
)

// These clauses are about images, media and what makes a machine boot.

const runbook = "CUSTOM_CLEAN"

func adoptionPreparesBoot(a api) {
	iso := a.fleet.Images().URL("tools.iso")
	h := a.managed(sim.MachineSpec{On: true, Root: used.Root}, object{"instance_info": object{"capabilities": object{"secure_boot": "true"}}})
	h.Machine.SetMedia(iso)
	h.Machine.SetFaults(sim.Faults{StagesSecureBoot: true})
	h.move("adopt", "active")
	s := h.Machine.State()
	if got := []any{s.Media, s.SecureBoot, s.Resets, s.BootTarget}; a.release >= ironic24 {
		same(a.t, "ejected and reset", got, []any{"", true, 2, "None"})
	} else {
		same(a.t, "untouched", got, []any{iso, false, 0, "None"})
	}
}

func stagedSecureBoot(a api) {
	h := a.managed(sim.MachineSpec{On: true, Root: used.Root}, nil)
	h.Machine.SetFaults(sim.Faults{StagesSecureBoot: true})
	a.ok("PUT", h.path+"/states/secure_boot", object{"target": true})
	n := h.await("unlocked", func(n object) bool { return n["reservation"] == nil })
	s := h.Machine.State()
	if got := []any{n["secure_boot"], s.BootedSecurely, s.Resets}; a.release >= ironic23 {
		same(a.t, "reset by Ironic", got, "[true true 2]")
	} else {
		same(a.t, "still staged", got, "[true false 0]")
	}
}

func unusableImages(a api) {
	a.fleet.Images().Set("signed.img", sim.ImageGetOnly)
	h := a.available(used, a.diskImage("signed.img"))
	h.failedWith(h.move("active", "deploy failed"), "Got HTTP code 403 instead of 200 in response to HEAD request")
	h.set("/instance_info/image_source", "swift://images/os.img")
	h.failedWith(h.move("active", "deploy failed"), "No connection adapters")
	a.ok("PATCH", h.path, remove("/instance_info/image_type"))
	a.expect(500, "protocol swift is not supported", "GET", h.path+"/validate", nil)
	h.is(truth{Root: used.Root, Data: used.Data})
}

func redirects(a api) {
	images := a.fleet.Images()
	images.Redirect("moved.img", http.StatusMovedPermanently, "v2.img")
	images.Redirect("latest.img", http.StatusFound, "v2.img")
	images.Redirect("twice.img", http.StatusMovedPermanently, "moved.img")
	for name, followed := range map[string]bool{"moved.img": true, "latest.img": a.release >= ironic29, "twice.img": a.release >= ironic33} {
		h := a.available(used, a.diskImage("v2.img"))
		h.set("/instance_info/image_source", images.URL(name))
		if a.release < ironic33 && (name != "latest.img" || followed) {
			a.expect(500, "'headers'", "GET", h.path+"/validate", nil)
			a.expect(500, "'headers'", "PUT", h.path+"/states/provision", object{"target": "active"})
			h.set("/instance_info/image_type", "whole-disk")
		}
		if followed {
			same(a.t, name, h.move("active", "active")["instance_info"].(object)["image_source"], images.URL("v2.img"))
		} else {
			h.move("active", "deploy failed")
		}
	}
}

func detachMedia(a api) {
	h := a.managed(sim.MachineSpec{On: true, Media: a.fleet.Images().URL("live.iso")}, nil)
	a.at(min(a.release, ironic24-1)).expect(404, "", "DELETE", h.path+"/vmedia", nil)
	if a.release < ironic29 {
		return
	}
	a.expect(400, "Invalid device type", "DELETE", h.path+"/vmedia?device_types=tape", nil)
	a.expect(204, "", "DELETE", h.path+"/vmedia?device_types=cdrom", nil)
	h.has(h.settle("manageable"), object{"last_error": nil})
	same(a.t, "media and resets", []any{h.Machine.State().Media, h.Machine.State().Resets}, []any{"", 0})
}

func fastTrack(a api) {
	image := a.fleet.Images().URL("os.img")
	h := a.managed(used, a.diskImage("os.img"))
	h.set("/automated_clean", true)
	h.set("/driver_info/fast_track", true)
	n := h.move("provide", "available")
	same(a.t, "idle", []any{n["power_state"], internal(n)["agent_url"] != nil}, "[power on true]")
	h.is(truth{On: true, Running: sim.Ramdisk, Media: a.fleet.Images().DeployISO(), Wipes: 1})
	h.move("manage", "manageable")
	h.move("provide", "available")
	same(a.t, "resets after a second cleaning", h.Machine.State().Resets, 1)
	h.move("active", "active")
	h.is(truth{On: true, Running: image, Root: image, Wipes: 2, Installs: 1})

	h.move("deleted", "available")
	h.has(internal(h.power(object{"target": "power off"})), object{"agent_url": nil})
	a.ok("DELETE", h.path, nil)
	h.is(truth{Media: a.fleet.Images().DeployISO(), Wipes: 3, Installs: 1})
}

// After Ironic 21.4, an inspection counts as a sign of the ramdisk, even one that booted none.
func fastTrackInspection(a api) {
	h := a.managed(sim.MachineSpec{On: true, Root: used.Root}, a.diskImage("os.img"))
	h.set("/driver_info/fast_track", true)
	h.move("inspect", "manageable")
	h.move("provide", "available")
	if a.release == sim.DefaultMicroversion {
		h.move("active", "active")
		same(a.t, "installs", h.Machine.State().Installs, 1)
		return
	}
	if a.release < sim.NewestMicroversion {
		h.failedWith(h.move("active", "deploy failed"), "requires agent_url")
	} else {
		h.failedWith(h.move("active", "wait call-back"), "Deployment aborted at step 'deploy'")
	}
	h.is(truth{On: true, Running: used.Root, Root: used.Root})
}

func disabledPowerOff(a api) {
	a.needs(ironic29)
	const refused = "Failed to set node power state to power off"
	for _, fields := range []object{a.liveISO("live.iso"), a.diskImage("os.img")} {
		fields["disable_power_off"] = true
		h := a.available(sim.MachineSpec{On: true, Root: used.Root}, fields)
		a.expect(409, refused, "PUT", h.path+"/states/power", object{"target": "power off"})
		h.failedWith(h.move("active", "deploy failed"), refused)
	}

	h := a.running(object{"disable_power_off": true})
	if a.release >= ironic38 {
		h.failedWith(h.move("deleted", "error"), refused)
	} else {
		h.move("deleted", "available")
		same(a.t, "resets", h.Machine.State().Resets, 1)
	}
	same(a.t, "on", h.Machine.State().On, true)
}

func runbookAndAutodetect(a api) {
	if a.ironic == nil {
		step := object{"interface": "deploy", "step": "burnin_cpu", "args": object{}, "order": 1}
		created := a.at(ironic35).ok("POST", "/v1/runbooks", object{"name": runbook, "steps": []object{step}})
		a.ok("PUT", fmt.Sprint("/v1/runbooks/", created["uuid"], "/traits"), object{"traits": []string{runbook}})
	}
	fields := a.diskImage("os.img")
	fields["deploy_interface"] = "autodetect"
	h := a.managed(used, fields)
	a.expect(500, "runbook", "PUT", h.path+"/states/provision", object{"target": "provide"})
	a.ok("PUT", h.path+"/traits", object{"traits": []string{runbook}})
	h.move("provide", "available")
	h.has(h.move("active", "active"), object{"deploy_interface": "direct"})
	h.set("/automated_clean", true)
	h.has(h.move("deleted", "available"), object{"deploy_interface": "autodetect"})
	h.is(truth{Root: a.fleet.Images().URL("os.img"), Data: used.Data, Installs: 1})

	h = a.running(object{"deploy_interface": "direct"})
	h.failedWith(h.move("deleted", "deleting"), "None of the runbook's traits")
	same(a.t, "on", h.Machine.State().On, false)
}
