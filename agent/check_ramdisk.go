package agent

import (
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/inventory"
)

// checkRamdisk has a result only if hosts that declare different architectures would get the same ramdisk.
func (a checkup) checkRamdisk(hosts []*inventory.Host) []CheckResult {
	settings, architectures := a.config.Ironic, map[string]bool{}
	for _, host := range hosts {
		if name := host.Spec.Architecture; name != "" && settings.Ramdisks[name] == nil && !host.Spec.State.Ends() {
			architectures[name] = true
		}
	}
	if warning := nodespec.SharedRamdisk(settings.DriverInfo, architectures); warning != "" {
		return []CheckResult{{Subject: "ramdisk", Status: CheckWarning, Message: warning}}
	}
	return nil
}
