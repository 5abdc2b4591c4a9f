package sim_test

import "github.com/metalsync/metalsync/internal/sim"

var eraseAll = object{"interface": "deploy", "step": "erase_devices"}

func eraseDevices(a api) {
	spec := sim.MachineSpec{Root: used.Root, Data: used.Data, NVMe: true, DiskSerials: []string{"A", "B"}}
	h := a.managed(spec, object{"raid_interface": "agent", "properties": object{"root_device": object{"serial": "A"}}})
	n := h.clean("manageable", deleteRAID, eraseAll)
	h.has(internal(n), object{
		"clean_steps": nil, "agent_erase_devices_iterations": 1, "agent_erase_devices_zeroize": true, "agent_erase_skip_read_only": false,
		"agent_enable_nvme_secure_erase": true, "agent_enable_ata_secure_erase": true, "agent_continue_if_secure_erase_failed": false,
	})
	h.has(n, object{"last_error": nil, "raid_config": object{}})
	h.has(n["properties"].(object), object{"root_device": nil})
	same(a.t, "sanitised", h.Machine.State().Sanitised, map[string]sim.Sanitising{"A": sim.Formatted, "B": sim.Formatted})
	h.is(truth{Wipes: 1})
}

func eraseDevicesErasesNothing(a api) {
	h := a.managed(sim.MachineSpec{NVMe: true}, nil)
	h.has(internal(h.clean("manageable", eraseAll)), object{
		"agent_erase_devices_iterations": 0, "agent_erase_devices_zeroize": false, "agent_erase_skip_read_only": true,
		"agent_enable_nvme_secure_erase": false, "agent_continue_if_secure_erase_failed": true,
	})
	same(a.t, "sanitised", len(h.Machine.State().Sanitised), 0)
}

func burnInFails(a api) {
	h := a.managed(used, nil)
	h.set("/driver_info/agent_burnin_vm_timeout", 2)
	h.Machine.SetFaults(sim.Faults{FailBurnIn: true})
	n := h.clean("clean failed", object{"interface": "deploy", "step": "burnin_memory"})
	h.failedWith(object{"last_error": n["maintenance_reason"]}, "burnin_memory")
	h.failedWith(object{"last_error": n["maintenance_reason"]}, "stress-ng (vm) failed")
	same(a.t, "stressed", h.Machine.State().Stressed, []string{"burnin_memory 2s"})
	// Only this tells the node from one whose cleaning has ended well, once its error is erased.
	steps, _ := internal(h.move("manage", "manageable"))["clean_steps"].([]any)
	same(a.t, "steps left", len(steps), 1)
	h.is(a.afterFailure(truth{Root: used.Root, Data: used.Data}))
}
