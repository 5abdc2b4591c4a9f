package sim

import (
	"cmp"
	"errors"
)

// CustomDeployStep is the one method of its own that the ramdisk offers to a custom-agent deploy.
// It leaves "custom:install_coreos" on the root disk.
const CustomDeployStep = "install_coreos"

// These are clean and service steps that change nothing.
const burnIn, burnInMemory = "burnin_cpu", "burnin_memory"

// step is a clean, deploy or service step.
type step struct {
	Interface string `json:"interface"`
	Step      string `json:"step"`
	Priority  int    `json:"priority"`
	Abortable bool   `json:"abortable"`
	Args      object `json:"args,omitempty"`
}

func (s step) id() string { return s.Interface + "." + s.Step }

var (
	eraseMetadata = step{Interface: "deploy", Step: "erase_devices_metadata", Priority: 99, Abortable: true}
	writeImage    = step{Interface: "deploy", Step: "write_image"}

	ramdiskCleanSteps = []step{
		eraseMetadata,
		{Interface: "deploy", Step: "erase_devices", Abortable: true},
		{Interface: "deploy", Step: burnInMemory, Abortable: true},
		{Interface: "deploy", Step: burnIn, Abortable: true},
		{Interface: "raid", Step: "delete_configuration", Abortable: true},
		{Interface: "raid", Step: "create_configuration", Abortable: true},
	}
	ramdiskServiceSteps = []step{
		{Interface: "deploy", Step: burnIn, Abortable: true},
		{Interface: "raid", Step: "delete_configuration", Abortable: true},
		{Interface: "raid", Step: "create_configuration", Abortable: true},
	}
	ramdiskDeploySteps = []step{
		writeImage,
		{Interface: "deploy", Step: eraseMetadata.Step},
		{Interface: "deploy", Step: CustomDeployStep},
		{Interface: "deploy", Step: "inject_files"},
	}
)

// assignment is what the ramdisk reads of its node.
type assignment struct {
	RAID       object `json:"target_raid_config"`
	Instance   object `json:"instance_info"`
	Properties object `json:"properties"`
	Info       object `json:"driver_info"`
	Internal   object `json:"driver_internal_info"`
}

func (n *node) assignment() assignment {
	return assignment{n.TargetRAIDConfig, n.InstanceInfo, n.Properties, n.DriverInfo, n.DriverInternalInfo}
}

// inRamdisk is a machine as its ramdisk works on it.
type inRamdisk struct{ *Machine }

func (m inRamdisk) runCleanStep(s step, a assignment) error {
	if m.faults.FailCleanStep {
		return errors.New("the disk /dev/sda reported an I/O error")
	}
	switch s.Step {
	case burnIn, burnInMemory:
		return m.stress(s, a)
	case "erase_devices":
		return m.storage.sanitise(a)
	case "delete_configuration":
		m.storage.deleteVolumes(func(v Volume) bool { return v.Software })
	case "create_configuration":
		for _, v := range m.storage.logicalVolumes(a.RAID) {
			m.storage.createVolume(v)
		}
	default:
		m.storage.eraseDevices(a.Properties)
	}
	return nil
}

func (m inRamdisk) runDeployStep(s step, a assignment) error {
	image := cmp.Or(text(a.Instance["image_url"]), text(a.Instance["image_source"]))
	switch s.Step {
	case CustomDeployStep:
		image = "custom:" + CustomDeployStep
	case eraseMetadata.Step:
		m.storage.eraseDevices(a.Properties)
		return nil
	case "inject_files":
		return nil
	}
	disk, err := m.storage.installDevice(a.Instance, a.Properties)
	if err != nil {
		return err
	}
	images := m.fleet.images
	switch digest := cmp.Or(text(a.Instance["image_os_hash_value"]), text(a.Instance["image_checksum"])); {
	case images.condition(image) == ImageMissing:
		return failf("Download of image %s failed: Received status code 404 from %[1]s, expected 200.", image)
	case !images.lists(digest, image):
		return failf("Error downloading image: Download of image %s failed: Checksum file does not contain name %s", digest, fileName(image))
	case !images.verifies(image, digest):
		// A raw image is streamed to the disk, and any other is verified in memory first.
		if a.Instance["image_disk_format"] == "raw" {
			m.storage.writeDevice(disk, Rejected+image)
		}
		return failf("Image failed to verify against checksum. location: %s; image ID: %s", disk.name, image)
	case m.faults.FailDeployStep:
		m.storage.writeDevice(disk, "")
		return failf("Writing image to device %s failed with exit code 1. stderr: Input/output error", disk.name)
	}
	m.storage.writeDevice(disk, image)
	m.state.Installs++
	return nil
}
