package nodespec

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/inventory"
)

// Step is an Ironic clean, service or deploy step.
type Step struct {
	Interface, Step string
	Priority        int
	Args            map[string]any
}

// customDeployPriority is where Ironic's own step writes the image.
const customDeployPriority = 80

// DeploySteps returns the steps that a deploy adds to Ironic's own.
func DeploySteps(spec *inventory.Spec) []Step {
	var steps []Step
	if spec.CustomDeploy != nil {
		steps = append(steps, Step{Interface: "deploy", Step: spec.CustomDeploy.Method, Priority: customDeployPriority})
	}
	for _, s := range spec.DeploySteps {
		steps = append(steps, Step{s.Interface, s.Step, s.Priority, s.Args})
	}
	return steps
}

// BIOSStep applies settings. Ironic passes values on as they are, so those of typed attributes go
// as numbers and booleans.
func BIOSStep(settings map[string]string, typed map[string]bool) Step {
	var list []any
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		var value any = settings[name]
		if literal := json.RawMessage(strings.ToLower(settings[name])); typed[name] && json.Valid(literal) {
			value = literal
		}
		list = append(list, map[string]any{"name": name, "value": value})
	}
	return Step{Interface: "bios", Step: "apply_configuration", Args: map[string]any{"settings": list}}
}

// FirmwareStep flashes components.
func FirmwareStep(updates []inventory.Firmware) Step {
	var list []any
	for _, update := range updates {
		list = append(list, map[string]any{"component": update.Component, "url": update.URL})
	}
	return Step{Interface: "firmware", Step: "update", Args: map[string]any{"settings": list}}
}

// RAID is a host's volumes as Ironic takes them.
type RAID struct {
	// Target is the node's target_raid_config. It is empty when the volumes are only to be cleared.
	Target   map[string]any
	Software bool
}

// RAIDOf renders the volumes of a host. It returns nil when RAID is to be left alone.
func RAIDOf(spec *inventory.Spec) *RAID {
	declared := spec.RAID
	if declared == nil || declared.HardwareRAIDVolumes == nil && len(declared.SoftwareRAIDVolumes) == 0 {
		return nil
	}
	var disks []any
	for i, volume := range declared.HardwareRAIDVolumes {
		disks = append(disks, hardwareDisk(volume, i == 0 && spec.RootDeviceHints == nil))
	}
	hasRoot := spec.RootDeviceHints != nil || declared.NamesRoot()
	for i, volume := range declared.SoftwareRAIDVolumes {
		volume.RootVolume = volume.RootVolume || i == 0 && !hasRoot
		disks = append(disks, softwareDisk(volume))
	}
	raid := &RAID{Target: map[string]any{}, Software: len(declared.SoftwareRAIDVolumes) > 0}
	if len(disks) > 0 {
		raid.Target["logical_disks"] = disks
	}
	return raid
}

// Steps rebuild the volumes from nothing.
func (r *RAID) Steps() []Step {
	steps := []Step{{Interface: "raid", Step: "delete_configuration"}}
	if r.Software {
		// The ramdisk refuses to build on disks that have partitions.
		steps = append(steps, Step{Interface: "deploy", Step: "erase_devices_metadata"})
	}
	if len(r.Target) > 0 {
		steps = append(steps, Step{Interface: "raid", Step: "create_configuration"})
	}
	return steps
}

func logicalDisk(level string, gibibytes int, root bool) map[string]any {
	disk := map[string]any{"raid_level": level, "size_gb": "MAX"}
	if gibibytes > 0 {
		disk["size_gb"] = gibibytes
	}
	if root {
		disk[rootVolume] = true
	}
	return disk
}

func hardwareDisk(volume inventory.HardwareVolume, root bool) map[string]any {
	disk := logicalDisk(volume.Level, volume.SizeGibibytes, root)
	if volume.Name != "" {
		disk["volume_name"] = volume.Name
	}
	if volume.Rotational != nil {
		disk["disk_type"] = "ssd"
		if *volume.Rotational {
			disk["disk_type"] = "hdd"
		}
	}
	if volume.NumberOfPhysicalDisks > 0 {
		disk["number_of_physical_disks"] = volume.NumberOfPhysicalDisks
	}
	if volume.Controller != "" {
		disk["controller"] = volume.Controller
	}
	if len(volume.PhysicalDisks) > 0 {
		disk["physical_disks"] = volume.PhysicalDisks
	}
	return disk
}

func softwareDisk(volume inventory.SoftwareVolume) map[string]any {
	disk := logicalDisk(volume.Level, volume.SizeGibibytes, volume.RootVolume)
	disk["controller"] = "software"
	var members []any
	for _, hints := range volume.PhysicalDisks {
		members = append(members, RootDevice(&hints))
	}
	if members != nil {
		disk["physical_disks"] = members
	}
	return disk
}
