package plan

import (
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/inventory"
)

const versionMark = " version "

// wantedDeployment is the one rendering that is both deployed and compared.
func (s *Situation) wantedDeployment() *journal.Deployment {
	spec := s.spec()
	settings := map[string]string{"bootMode": "UEFI"}
	if spec.BootMode == inventory.Legacy {
		settings["bootMode"] = string(inventory.Legacy)
	}
	if steps := spec.DeploySteps; len(steps) > 0 {
		settings["deploySteps"] = digest(steps)
	}
	if !nodespec.Live(spec) {
		if hints := nodespec.DescribeRootDevice(s.rootDevice()); hints != "" {
			settings["rootDeviceHints"] = hints
		}
		for field, ref := range nodespec.ConfigDrive(spec) {
			settings[field] = ref.Name + versionMark + s.Secrets.Versions[field]
		}
	}
	return &journal.Deployment{Image: s.wantedImage(), Settings: settings}
}
