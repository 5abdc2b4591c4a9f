package sim_test

import "github.com/metalsync/metalsync/internal/sim"

var used = sim.MachineSpec{Root: "old system", Data: "old data"}

const someInstance = "11111111-0000-4000-8000-00000000000"

func liveISOLifecycle(a api) {
	iso := a.fleet.Images().URL("live.iso")
	h := a.available(used, a.liveISO("live.iso"))
	same(a.t, "writes before the deploy", h.Machine.State().Writes, 0)
	h.set("/instance_uuid", someInstance+"1")
	h.has(h.move("active", "active"), object{"power_state": "power on", "target_provision_state": nil, "last_error": nil, "deploy_step": object{}})
	h.is(truth{On: true, Running: iso, Media: iso, Root: used.Root, Data: used.Data})
	h.has(a.ok("GET", h.path+"/management/boot_device", nil), object{"boot_device": "cdrom", "persistent": true})
	h.refusesAllBut("deleted", "rebuild")
	a.expect(409, "is associated with instance", "DELETE", h.path, nil)
	a.expect(409, "can not have deploy_interface updated", "PATCH", h.path, add("/deploy_interface", "direct"))

	h.set("/protected", true)
	for _, verb := range []string{"deleted", "rebuild"} {
		a.expect(403, "is protected", "PUT", h.path+"/states/provision", object{"target": verb})
	}
	h.set("/protected", false)
	h.has(h.move("deleted", "available"), object{"instance_info": object{}, "instance_uuid": nil, "power_state": "power off"})
	h.is(truth{Root: used.Root, Data: used.Data})
	same(a.t, "resets", h.Machine.State().Resets, 2)
	a.expect(204, "", "DELETE", h.path, nil)
	a.expect(404, "could not be found", "GET", h.path, nil)
}

func directLifecycle(a api) {
	image := a.fleet.Images().URL("os.img")
	h := a.available(used, a.diskImage("os.img"))
	n := h.move("active", "active")
	same(a.t, "image_url", n["instance_info"].(object)["image_url"], "******")
	h.is(truth{On: true, Running: image, Root: image, Data: used.Data, Installs: 1})
	h.has(a.ok("GET", h.path+"/management/boot_device", nil), object{"boot_device": "disk", "persistent": true})
	h.move("rebuild", "active")
	h.is(truth{On: true, Running: image, Root: image, Data: used.Data, Installs: 2})
	h.set("/automated_clean", true)
	h.has(h.move("deleted", "available"), object{"power_state": "power off", "clean_step": object{}})
	h.is(truth{Installs: 2, Wipes: 1})
}

func customDeploy(a api) {
	h := a.available(used, object{"deploy_interface": "custom-agent"})
	h.order(object{"target": "active", "deploy_steps": []object{{"interface": "deploy", "step": sim.CustomDeployStep, "priority": 80, "args": object{}}}})
	h.settle("active")
	h.is(truth{On: true, Running: "custom:install_coreos", Root: "custom:install_coreos", Data: used.Data, Installs: 1})
}

func inspection(a api) {
	h := a.managed(sim.MachineSpec{MACs: []string{"52:54:01:00:00:01", "52:54:01:00:00:02"}}, nil)
	h.Machine.SetFaults(sim.Faults{NoProcessors: true})
	h.failedWith(h.move("inspect", "inspect failed"), "Processors")
	h.refusesAllBut("manage", "inspect")
	a.expect(409, "Can not delete node", "DELETE", h.path, nil)

	h.Machine.SetFaults(sim.Faults{})
	n := h.move("inspect", "manageable")
	found := object{"cpu_arch": "x86_64", "memory_mb": "131072", "local_gb": "479", "capabilities": "boot_mode:uefi", "vendor": "Simulated"}
	if a.release < ironic32 {
		found["cpus"] = 32
	}
	h.has(n, object{"last_error": nil, "inspection_started_at": nil, "boot_mode": "uefi", "secure_boot": false, "properties": found})
	same(a.t, "inspected", n["inspection_finished_at"] != nil, true)
	same(a.t, "ports", len(a.ok("GET", "/v1/ports?node="+h.uuid, nil)["ports"].([]any)), 2)
	same(a.t, "writes", h.Machine.State().Writes, 0)
}

func adoption(a api) {
	h := a.managed(sim.MachineSpec{On: true, Root: "production"}, object{"deploy_interface": "ramdisk"})
	h.has(h.move("adopt", "adopt failed"), object{"power_state": nil, "target_provision_state": "active"})
	h.move("manage", "manageable")
	h.set("/deploy_interface", "direct")
	h.move("adopt", "active")
	a.expect(409, "Can not delete node", "DELETE", h.path, nil)
	a.ok("PUT", h.path+"/maintenance", object{"reason": "leaving"})
	a.expect(400, "because it's in maintenance mode", "PUT", h.path+"/states/provision", object{"target": "rebuild"})
	a.expect(204, "", "DELETE", h.path, nil)
	h.is(truth{On: true, Running: "production", Root: "production"})
	same(a.t, "writes", h.Machine.State().Writes, 0)
}

func biosStep(name, value string) object {
	return object{"interface": "bios", "step": "apply_configuration", "args": object{"settings": []object{{"name": name, "value": value}}}}
}

func biosSettings(a api) {
	h := a.managed(used, nil)
	h.has(h.clean("manageable", biosStep("LogicalProc", "Disabled")), object{"last_error": nil, "maintenance": false})
	same(a.t, "setting", h.Machine.State().BIOS["LogicalProc"], "Disabled")
	if a.release < ironic35 {
		h.is(truth{Root: used.Root, Data: used.Data})
	} else {
		// With no ramdisk to tear down, the reboot leaves whatever is on the disk running.
		h.is(truth{On: true, Running: used.Root, Root: used.Root, Data: used.Data})
	}

	h.order(object{"target": "clean", "clean_steps": []object{biosStep("LogicalProc", "Enabled")}, "disable_ramdisk": true})
	if a.release >= ironic35 {
		h.settle("manageable")
		same(a.t, "setting", h.Machine.State().BIOS["LogicalProc"], "Enabled")
		return
	}
	n := h.settle("clean failed")
	h.has(n, object{"target_provision_state": "manageable", "maintenance": false})
	h.failedWith(n, "requires booting a ramdisk")
}

func biosNotApplied(a api) {
	h := a.managed(used, nil)
	h.Machine.SetFaults(sim.Faults{BIOSNeverApplies: true})
	h.order(object{"target": "clean", "clean_steps": []object{burnIn, biosStep("LogicalProc", "Disabled")}})
	n := h.await("faulty", func(n object) bool { return n["fault"] != nil && n["reservation"] == nil })
	h.has(n, object{"provision_state": "manageable", "maintenance": true, "fault": "clean failure"})
	// From Ironic 31 a power sync may have erased last_error by now.
	h.failedWith(object{"last_error": h.lastInHistory()}, "Attributes {'LogicalProc': 'Disabled'} are not updated")
	same(a.t, "pending", h.Machine.State().PendingBIOS["LogicalProc"], "Disabled")
	h.is(a.afterFailure(truth{Root: used.Root, Data: used.Data}))
}

var (
	burnIn     = object{"interface": "deploy", "step": "burnin_cpu"}
	deleteRAID = object{"interface": "raid", "step": "delete_configuration"}
	createRAID = object{"interface": "raid", "step": "create_configuration"}
)

func hardwareRAID(a api) {
	h := a.managed(used, nil)
	a.expect(400, "RAID config validation error", "PUT", h.path+"/states/raid", object{"logical_disks": []object{{"size_gb": 100}}})
	a.ok("PUT", h.path+"/states/raid", object{"logical_disks": []object{{"raid_level": "1", "size_gb": 100, "is_root_volume": true}}})
	for range 2 {
		disks := h.clean("manageable", deleteRAID, createRAID)["raid_config"].(object)["logical_disks"].([]any)
		volumes := h.Machine.State().Volumes
		if len(disks) != 1 || len(volumes) != 1 {
			a.t.Fatalf("Ironic has %v and the machine %v, want one volume", disks, volumes)
		}
		h.has(disks[0].(object), object{"raid_level": "1", "size_gb": 100, "controller": "1"})
		same(a.t, "volume", []any{volumes[0].Level, volumes[0].Bytes}, []any{"RAID1", 100 << 30})
	}
	h.is(truth{})
}

func softwareRAID(a api) {
	h := a.managed(used, object{"raid_interface": "agent"})
	disks := []object{{"raid_level": "1", "size_gb": "MAX", "controller": "software"}}
	a.ok("PUT", h.path+"/states/raid", object{"logical_disks": disks})
	n := h.clean("manageable", deleteRAID, object{"interface": "deploy", "step": "erase_devices_metadata"}, createRAID)
	same(a.t, "raid_config", n["raid_config"].(object)["logical_disks"], disks)
	same(a.t, "volumes", len(h.Machine.State().Volumes), 1)
	h.is(truth{Wipes: 1})
}

func powerAndSecureBoot(a api) {
	h := a.managed(used, nil)
	h.has(h.power(object{"target": "power on"}), object{"power_state": "power on", "target_power_state": nil})
	h.is(truth{On: true, Running: used.Root, Root: used.Root, Data: used.Data})
	h.Machine.SetFaults(sim.Faults{IgnoreGracefulShutdown: true})
	n := h.power(object{"target": "soft power off", "timeout": 1})
	h.has(n, object{"power_state": "power on", "target_power_state": nil})
	h.failedWith(n, "Failed to change power state to 'power off' by 'soft power off'")
	h.Machine.SetFaults(sim.Faults{})
	h.has(h.power(object{"target": "soft power off"}), object{"power_state": "power off", "last_error": nil})

	a.ok("PUT", h.path+"/states/secure_boot", object{"target": true})
	h.await("secure", func(n object) bool { return n["secure_boot"] == true })
	same(a.t, "secure boot", h.Machine.State().SecureBoot, true)
}

func wrongPassword(a api) {
	h := a.enrol(sim.MachineSpec{}, nil)
	h.Machine.SetPassword("rotated")
	h.failedWith(h.move("manage", "enroll"), "Failed to get power state")
	a.expect(500, "401", "GET", h.path+"/management/boot_device", nil)
	same(a.t, "the BMC counted the failures", h.Machine.State().FailedLogins >= 2, true)
	h.set("/driver_info/redfish_password", "rotated")
	h.has(h.move("manage", "manageable"), object{"last_error": nil, "power_state": "power off"})
}
