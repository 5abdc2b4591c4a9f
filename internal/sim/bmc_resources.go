package sim

import (
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
)

func (b *bmc) get(target string) (reply, error) {
	overlay := b.overlays[target]
	if overlay.status != 0 {
		return reply{status: overlay.status, body: overlay.fields}, nil
	}
	doc := overlay.over(b.document(target))
	if doc == nil {
		return reply{}, errNoResource
	}
	id := path.Base(target)
	doc["@odata.id"], doc["Id"], doc["Name"] = target, id, id
	if doc["TaskState"] == "Running" {
		// A task is its own monitor.
		return reply{status: http.StatusAccepted, body: doc}, nil
	}
	return ok(doc), nil
}

// document returns nil for a path at which there is nothing.
func (b *bmc) document(target string) object {
	if doc := b.resource(target); doc != nil {
		return b.withParts(target, doc)
	}
	if doc := b.partResource(target); doc != nil {
		return doc
	}
	if ids, isCollection := b.members(target); isCollection {
		return object{"Members": links(target, ids), "Members@odata.count": len(ids)}
	}
	collection, id := path.Dir(target), path.Base(target)
	if ids, _ := b.members(collection); slices.Contains(ids, id) {
		return b.member(collection, id)
	}
	return nil
}

func link(target string) object { return object{"@odata.id": target} }

func links(parent string, ids []string) []object {
	list := make([]object, len(ids))
	for i, id := range ids {
		list[i] = link(parent + "/" + id)
	}
	return list
}

func numbered(count int) []string {
	ids := make([]string, count)
	for i := range ids {
		ids[i] = strconv.Itoa(i)
	}
	return ids
}

var (
	healthy   = object{"State": "Enabled", "Health": "OK"}
	raidTypes = []string{"RAID0", "RAID1", "RAID5", "RAID6", "RAID10"}
)

// resource returns the documents that have a fixed path.
func (b *bmc) resource(target string) object {
	s := &b.machine.state
	switch target {
	case SystemPath:
		return b.system()
	case rootPath:
		return object{
			"RedfishVersion": "1.11.0", "Systems": link(rootPath + "/Systems"), "Managers": link(rootPath + "/Managers"),
			"SessionService": link(rootPath + "/SessionService"), "UpdateService": link(rootPath + "/UpdateService"),
			"Chassis": link(path.Dir(chassisPath)), "Tasks": link(path.Dir(tasksPath)),
			"Links": object{"Sessions": link(sessionsPath)},
		}
	case rootPath + "/SessionService":
		return object{"ServiceEnabled": true, "Sessions": link(sessionsPath)}
	case rootPath + "/UpdateService":
		return object{"ServiceEnabled": true, "FirmwareInventory": link(firmwarePath), "Actions": object{
			"#UpdateService.SimpleUpdate": object{"target": updatePath},
		}}
	case path.Dir(tasksPath):
		return object{"ServiceEnabled": true, "Tasks": link(tasksPath)}
	case chassisPath:
		return object{"ChassisType": "RackMount", "Links": object{"ComputerSystems": []object{link(SystemPath)}}}
	case managerPath:
		return object{
			"ManagerType": "BMC", "FirmwareVersion": s.Firmware["bmc"], "VirtualMedia": link(path.Dir(slotPath)), "Actions": object{},
		}
	case slotPath:
		return object{
			"MediaTypes": []string{"CD", "DVD"}, "Inserted": s.Media != "", "Image": s.Media, "WriteProtected": true,
			"Actions": object{
				"#VirtualMedia.InsertMedia": object{"target": insertPath},
				"#VirtualMedia.EjectMedia":  object{"target": ejectPath},
			},
		}
	case SystemPath + "/SecureBoot":
		current := "Disabled"
		if s.BootedSecurely {
			current = "Enabled"
		}
		return object{"SecureBootEnable": s.SecureBoot, "SecureBootCurrentBoot": current}
	case biosPath:
		return object{"Attributes": attributes(s.BIOS), "@Redfish.Settings": object{
			"SettingsObject": link(biosPath + "/Settings"), "SupportedApplyTimes": []string{"OnReset"},
		}}
	case biosPath + "/Settings":
		return object{"Attributes": attributes(s.PendingBIOS)}
	case storagePath:
		levels := raidTypes
		if s.NVMe {
			levels = []string{}
		}
		return object{
			"Drives": links(storagePath+"/Drives", numbered(len(s.Disks))), "Volumes": link(volumesPath), "Status": healthy,
			"StorageControllers": []object{{"MemberId": "0", "Name": "RAID controller", "SupportedRAIDTypes": levels}},
		}
	}
	return nil
}

func (b *bmc) system() object {
	s := &b.machine.state
	doc := object{
		"@odata.type":  "#ComputerSystem.v1_13_0.ComputerSystem",
		"Manufacturer": s.Manufacturer, "Model": s.Model, "SerialNumber": s.Serial, "UUID": s.UUID,
		"PowerState": "Off", "BiosVersion": s.Firmware["bios"],
		"Status":           object{"State": "Enabled", "Health": s.Health, "HealthRollup": s.Health},
		"MemorySummary":    object{"TotalSystemMemoryGiB": s.MemoryGiB},
		"ProcessorSummary": object{"Count": s.CPUs},
		"Boot": object{
			"BootSourceOverrideTarget": s.BootTarget, "BootSourceOverrideEnabled": s.BootEnabled, "BootSourceOverrideMode": s.BootMode,
			"BootSourceOverrideTarget@Redfish.AllowableValues": []string{"None", "Pxe", "Cd", "Hdd"},
		},
		"Actions": object{"#ComputerSystem.Reset": object{"target": resetPath, "ResetType@Redfish.AllowableValues": resetTypes}},
		"Links":   object{"ManagedBy": []object{link(managerPath)}, "Chassis": []object{link(chassisPath)}},
	}
	for _, part := range []string{"Bios", "EthernetInterfaces", "Processors", "SecureBoot", "Storage"} {
		doc[part] = link(SystemPath + "/" + part)
	}
	if b.machine.faults.NoProcessors {
		delete(doc, "Processors")
	}
	if s.On {
		doc["PowerState"] = "On"
	}
	if b.machine.faults.ReportsBootProgress {
		doc["BootProgress"] = object{"LastState": map[bool]string{true: "OSRunning", false: "None"}[s.On]}
	}
	return doc
}

func (b *bmc) members(collection string) (ids []string, exists bool) {
	switch collection {
	case rootPath + "/Systems", rootPath + "/Managers", path.Dir(chassisPath), SystemPath + "/Storage":
		return []string{"1"}, true
	case path.Dir(slotPath):
		return []string{path.Base(slotPath)}, true
	case tasksPath:
		return numbered(len(b.machine.tasks)), true
	case sessionsPath:
		return slices.Sorted(maps.Values(b.sessions)), true
	case firmwarePath:
		return slices.Sorted(maps.Keys(b.machine.state.Firmware)), true
	case SystemPath + "/EthernetInterfaces":
		return numbered(len(b.machine.state.MACs)), true
	case SystemPath + "/Processors":
		return numbered(b.machine.state.CPUs), true
	case storagePath + "/Drives":
		return numbered(len(b.machine.state.Disks)), true
	case volumesPath:
		for _, v := range b.machine.state.Volumes {
			if !v.Software {
				ids = append(ids, v.ID)
			}
		}
		return ids, true
	}
	return nil, false
}

const threadsPerCPU = 16

func (b *bmc) member(collection, id string) object {
	s := &b.machine.state
	index, _ := strconv.Atoi(id)
	switch collection {
	case tasksPath:
		return b.machine.tasks[index].document()
	case firmwarePath:
		return object{"Version": s.Firmware[id], "Updateable": true}
	case SystemPath + "/EthernetInterfaces":
		return object{"MACAddress": s.MACs[index], "Status": healthy}
	case SystemPath + "/Processors":
		return object{
			"ProcessorType": "CPU", "ProcessorArchitecture": "x86", "InstructionSet": "x86-64",
			"TotalThreads": threadsPerCPU, "Status": healthy,
		}
	case storagePath + "/Drives":
		return b.machine.storage.drive(index)
	case volumesPath:
		v := s.Volumes[slices.IndexFunc(s.Volumes, func(v Volume) bool { return v.ID == id })]
		drives := slices.DeleteFunc(numbered(len(s.Disks)), func(drive string) bool {
			at, _ := strconv.Atoi(drive)
			return b.machine.storage.volumeOf(at) != id
		})
		return object{
			"RAIDType": v.Level, "CapacityBytes": v.Bytes, "Status": healthy, "Links": object{"Drives": links(storagePath+"/Drives", drives)},
		}
	}
	return object{}
}
