package sim

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

func (co *conductor) inspect(n *node) error {
	if n.Interfaces["inspect"] == "no-inspect" {
		return n.errUnsupported("inspect")
	}
	if err := n.checkPowerInfo(); err != nil {
		return err
	}
	inBand := n.Interfaces["inspect"] == "agent"
	if err := co.config.checkManagedInspection(n); inBand && err != nil {
		return err
	}
	j := co.begin(n, inspecting)
	n.InspectionStartedAt = n.ProvisionUpdatedAt
	n.InspectionFinishedAt = time.Time{}
	j.fail = j.failInspection
	if inBand {
		j.inspectInBand()
	}
	j.then(j.bmc.onBMC(func(m *Machine) error {
		if m.faults.NoProcessors && !inBand {
			return failf("The attribute Processors/@odata.id is missing from the resource %s", SystemPath)
		}
		co.db.recordHardware(n, m)
		if inBand {
			n.inventory = inRamdisk{m}.ramdiskInventory()
		} else if co.config.has(sinceRedfishInventory) && n.Interfaces["inspect"] == "redfish" {
			n.inventory = co.config.redfishInventory(m)
		}
		return nil
	}), j.finish(manageable))
	return nil
}

func (j *job) failInspection(err error) {
	j.giveUp(inspectFailed, "Failed to inspect hardware. Reason: "+err.Error())
}

// inspectInBand boots a ramdisk even if one runs. Under fast track it leaves that on, without its ISO.
func (j *job) inspectInBand() {
	// Ironic first makes the ports that the BMC knows of, to recognise the ramdisk by.
	j.then(j.bmc.onBMC(func(m *Machine) error {
		if j.node.Interfaces["management"] == "redfish" {
			j.conductor.db.recordPorts(j.node, m)
		}
		return nil
	}))
	j.bootRamdisk(inspectWait)
	j.then(j.enter(inspecting))
	j.do(j.node.forgetRamdisk)
	j.then(j.bmc.cleanUpRamdisk)
	if !j.conductor.config.fastTrackEnabled(j.node) {
		j.then(j.bmc.powerOffIfAllowed)
	}
}

// ramdiskInventory has the disks that the ramdisk sees.
func (m inRamdisk) ramdiskInventory() object {
	disks := []object{}
	for _, d := range m.storage.devices() {
		disks = append(disks, d.document())
	}
	inventory := m.inventory(disks)
	for _, nic := range inventory["interfaces"].([]object) {
		if cable, plugged := m.state.Cables[text(nic["mac_address"])]; plugged {
			// A chassis ID that is a MAC, a port ID that is a name, and the system's name.
			nic["lldp"] = []any{[]any{1, "0400005e005300"}, []any{2, fmt.Sprintf("05%x", cable[1])}, []any{5, fmt.Sprintf("%x", cable[0])}}
		}
	}
	return inventory
}

// redfishInventory has the drives that the BMC lists, also those inside a volume.
func (cfg *config) redfishInventory(m *Machine) object {
	disks := make([]object, len(m.state.Disks))
	for at := range disks {
		drive := m.storage.drive(at)
		disks[at] = object{"name": strconv.Itoa(at), "size": drive["CapacityBytes"]}
		if cfg.has(sinceRedfishSerials) {
			disks[at] = merged(disks[at], object{"serial": drive["SerialNumber"], "model": diskModel, "vendor": nil, "rotational": false})
		}
	}
	return m.inventory(disks)
}

func (m *Machine) inventory(disks []object) object {
	s, nics := &m.state, []object{}
	for at, mac := range s.MACs {
		nics = append(nics, object{"name": "eth" + strconv.Itoa(at), "mac_address": mac})
	}
	return object{
		"disks": disks, "interfaces": nics, "memory": object{"physical_mb": s.MemoryGiB * 1024},
		"cpu":           object{"count": s.CPUs * threadsPerCPU, "architecture": "x86_64"},
		"boot":          object{"current_boot_mode": bootModes[s.BootMode]},
		"system_vendor": object{"manufacturer": s.Manufacturer, "product_name": s.Model, "serial_number": s.Serial},
	}
}

func (a *restAPI) getInventory(c *call) (reply, error) {
	if c.node.inventory == nil {
		return reply{}, refuse(http.StatusNotFound, "Node inventory record for node %s could not be found.", c.node.UUID)
	}
	return ok(object{"inventory": c.node.inventory, "plugin_data": object{}}), nil
}

func (db *store) recordHardware(n *node, m *Machine) {
	s := &m.state
	// Ironic gives the sizes as text, and keeps 1 GiB of the disk for partitioning.
	found := object{
		"cpus": s.CPUs * threadsPerCPU, "cpu_arch": "x86_64",
		"memory_mb": strconv.Itoa(s.MemoryGiB * 1024), "local_gb": "0",
	}
	if db.config.has(sinceNoCPUCount) || n.Interfaces["inspect"] == "agent" {
		delete(found, "cpus")
	}
	if len(s.Disks) > 0 {
		found["local_gb"] = strconv.Itoa(slices.Min(s.Disks) - 1)
	}
	if capabilities := text(n.Properties["capabilities"]); !strings.Contains(capabilities, "boot_mode:") {
		n.noteBootMode(m)
		found["capabilities"] = strings.TrimSuffix("boot_mode:"+n.BootMode+","+capabilities, ",")
	}
	n.Properties = merged(n.Properties, found)
	n.InspectionFinishedAt = db.stamp(n.InspectionStartedAt)
	n.InspectionStartedAt = time.Time{}
	db.recordPorts(n, m)
}

func (db *store) recordPorts(n *node, m *Machine) {
	for _, mac := range m.state.MACs {
		_ = db.insertPort(&port{node: n, address: strings.ToLower(mac), pxe: true}) // one that exists is left alone
	}
}
