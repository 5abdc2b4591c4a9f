package sim

import "errors"

// CustomDeployStep is the one method of its own that the ramdisk offers to a custom-agent deploy.
// It leaves "custom:install_coreos" on the root disk.
const CustomDeployStep = "install_coreos"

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
		{Interface: "raid", Step: "delete_configuration", Abortable: true},
		{Interface: "raid", Step: "create_configuration", Abortable: true},
	}
	ramdiskDeploySteps = []step{
		writeImage,
		{Interface: "deploy", Step: CustomDeployStep},
		{Interface: "deploy", Step: "inject_files"},
	}
)

func (m *Machine) runCleanStep(s step, raid object) error {
	if m.faults.FailCleanStep {
		return errors.New("the disk /dev/sda reported an I/O error")
	}
	switch s.Step {
	case "delete_configuration":
		m.deleteVolumes(func(v Volume) bool { return v.Software })
	case "create_configuration":
		for _, v := range m.logicalVolumes(raid) {
			m.createVolume(v)
		}
	default:
		m.destroyDisks()
		m.state.Wipes++
	}
	return nil
}

func (m *Machine) runDeployStep(s step, image string) error {
	switch s.Step {
	case CustomDeployStep:
		image = "custom:" + CustomDeployStep
	case "inject_files":
		return nil
	}
	condition := m.fleet.images.condition(image)
	if condition == ImageMissing {
		return errors.New("the image could not be downloaded: status code 404")
	}
	m.destroyRoot()
	switch {
	case m.faults.FailDeployStep:
		return errors.New("writing the image to /dev/sda failed with an I/O error")
	case condition == ImageBad:
		return errors.New("the image failed to verify against its checksum")
	}
	m.state.Root = image
	m.state.Installs++
	return nil
}
