package goal

import (
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/internal/redact"
	"github.com/metalsync/metalsync/inventory"
)

// asMetal3LeftIt reports whether an idle machine came from Metal3, and nothing has been asked of its disks since.
func asMetal3LeftIt(f *facts.Facts) bool {
	return f.Host.Metal3 != nil && (f.Record.Node.Inherited || f.Spec().TakeOver) && f.State().Phase == provision.Idle &&
		f.Contents().Kind == disks.Unknown && !f.Record.Disks.Operating() && !f.Spec().State.Ends() && !MustErase(f)
}

// StaysManageable reports whether the node is one of Metal3's spares, which it cleans only on the way to a deployment.
func StaysManageable(f *facts.Facts) bool {
	if !asMetal3LeftIt(f) || f.Node.ProvisionState != provision.Manageable || f.Record.Node.Provided {
		return false
	}
	spec := f.Spec()
	return f.Host.Metal3.Spare || spec.State == inventory.Active && !spec.ExternallyProvisioned && !f.Deployable()
}

// IsRamdisk reports whether a virtual drive holds the node's ramdisk, or the copy that Ironic has made of it.
func IsRamdisk(node *drift.Node, m drift.Media) bool {
	return m.Inserted && m.Image != "" && (m.Image == redact.URL(nodespec.Text(node.DriverInfo["deploy_iso"])) || strings.Contains(m.Image, node.UUID))
}

// KeepsRamdisk reports whether the ramdisk's ISO, which fast track leaves in an idle machine even when
// that is switched off, is someone else's doing and may stay.
func KeepsRamdisk(f *facts.Facts) bool {
	if f.Machine == nil || f.State().Phase != provision.Idle || f.Ours() && !asMetal3LeftIt(f) {
		return false
	}
	for _, m := range f.Machine.Media {
		if m.Inserted && !IsRamdisk(f.Node, m) {
			return false
		}
	}
	return true
}

// Waits reports whether a running host's settings must stay as they are for now.
func Waits(f *facts.Facts, policy inventory.UpdatePolicy) bool {
	return policy == inventory.OnPreparing || policy == inventory.OnReboot && f.Record.Requests.Reboot == f.Spec().Reboot
}

// UpdatePolicies says when a running host's BIOS settings, firmware and secure boot may be changed.
// Metal3 restarts no host for any of them.
func UpdatePolicies(f *facts.Facts) (bios, firmware, secureBoot inventory.UpdatePolicy) {
	if m := f.Host.Metal3; m != nil {
		return m.BIOS, m.Firmware, inventory.OnReboot
	}
	return "", "", ""
}

// RefusedSecret says why no disk is deployed although every secret could be read, or returns "".
func RefusedSecret(f *facts.Facts) string {
	spec := f.Spec()
	if nodespec.Live(spec) {
		return ""
	}
	for _, ref := range []*inventory.SecretRef{spec.UserData, spec.NetworkData, spec.MetaData} {
		if ref != nil && f.Host.RefusesSecret(*ref) {
			return "the secret " + ref.Namespace + "/" + ref.Name + " is not in the host's namespace, and Metal3 would refuse it too"
		}
	}
	if f.Secrets.NetworkUnused != "" {
		return f.Secrets.NetworkUnused + ", so the host would come up without its network"
	}
	return ""
}
