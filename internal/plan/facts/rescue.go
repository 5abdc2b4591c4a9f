package facts

import (
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/inventory"
)

// WantsRescue reports whether the host's goal is to run the rescue ramdisk.
func (f *Facts) WantsRescue() bool { return f.Declared() && f.Spec().State == inventory.Rescue }

// InRescue reports whether the node is on its way into a rescue, in one, or on its way out.
func (f *Facts) InRescue() bool { return f.State().Phase == provision.Rescuing }

// LiveISOLostToRescue reports whether Ironic has forgotten the rescue of a live system. No reboot
// brings that back, since only an unrescue or a deployment makes the machine boot its ISO again.
func LiveISOLostToRescue(f *Facts) bool {
	return f.Record.Service.Rescued && f.HoldsSystem() && !f.InRescue() && f.Node.Interfaces["deploy"] == "ramdisk"
}

// RescueOfCasualty reports whether the host is to be rescued because another change has failed on
// it. It stays down for that change, or to look at a broken canary would let its rollout go on.
func RescueOfCasualty(f *Facts) bool {
	outage := f.Record.Service.Outage
	return outage != nil && outage.Acted && outage.Failed && outage.Change != journal.RescueChange && f.WantsRescue()
}
