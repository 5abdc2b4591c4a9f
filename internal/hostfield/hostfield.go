// Package hostfield says what each field of a host means to the agent: whether it voids a grant,
// is fixed by a deployment, needs a secret or a read of the BMC, and so on. It is pure. The table
// has one row for each field of inventory.Spec, and everything else here follows from it.
package hostfield

import (
	"cmp"
	"maps"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/inventory"
)

type spec = inventory.Spec

// field is one row. A column that is left out does not apply.
type field struct {
	// name is the field's key in a document.
	name string

	// intent is what the field says about what replaces a machine's contents. A change ends a
	// granted operation. details is what else decides the loss: a change voids only an unspent grant.
	// Both go into tokens in the table's order, so a new field must give nothing while it is unset.
	intent  func(*spec, nodespec.Image) []any
	details func(*spec) []any
	// setting is the value that a deployment fixes, or "". Only a reimage changes it.
	setting func(Deployment) string
	// incidental clears what cannot cure a failure. Any other change renews the attempts.
	incidental func(*spec)
	// unrelated clears what cannot take away the difference that a grant is to fix. While that difference
	// cannot be seen, any other edit ends the grant or its operation.
	unrelated func(*spec)

	// part is what must be read of the machine to compare the field, or "".
	part func(*spec) drift.Part
	// reading is what a reading of the BMC and the secrets depends on. A change has them read again.
	reading func(*spec) any
	// secret is one that the field names. configDrive stands for setting, reading and secret together.
	secret      func(*spec) Secret
	configDrive func(*spec) *inventory.SecretRef

	// perHost is a key that `import` never moves to a profile: people look for it in the host, and
	// an edit in a profile would reach every host.
	perHost string
}

var table = []field{
	{name: "profile", incidental: func(s *spec) { s.Profile = "" }},
	{name: "description", incidental: func(s *spec) { s.Description = "" }},
	{name: "bmc", unrelated: func(s *spec) { s.BMC = inventory.BMC{} }, reading: func(s *spec) any { return s.BMC }, perHost: "address"},
	{name: "bootMACAddress", perHost: "bootMACAddress"},
	{name: "architecture"},
	{name: "disablePowerOff"},
	{name: "inspectionMode"},
	{
		name:    "preprovisioningNetworkDataName",
		reading: func(s *spec) any { return s.PreprovisioningNetworkDataName },
		secret: func(s *spec) Secret {
			return Secret{Name: s.PreprovisioningNetworkDataName, Keys: [2]string{"networkData", "value"}}
		},
	},
	{name: "metaData", configDrive: func(s *spec) *inventory.SecretRef { return s.MetaData }},
	{name: "networkData", configDrive: networkData},
	{name: "network", setting: networkSetting},
	{name: "userData", configDrive: func(s *spec) *inventory.SecretRef { return s.UserData }},
	// They count through what the templates give.
	{name: "vars", incidental: func(s *spec) { s.Vars = nil }},
	{
		name:    "state",
		intent:  func(s *spec, _ nodespec.Image) []any { return []any{s.State} },
		reading: func(s *spec) any { return s.State },
		perHost: "state",
	},
	{name: "automatedCleaningMode", intent: func(s *spec, _ nodespec.Image) []any { return []any{s.AutomatedCleaningMode} }},
	{name: "reimage", intent: func(s *spec, _ nodespec.Image) []any { return ifActive(s, s.Reimage) }},
	{name: "erase", intent: func(s *spec, _ nodespec.Image) []any { return only(s.Erasure() != "", []any{s.Erase}) }},
	// It is judged against the erasure that has run, and must not start another.
	{name: "unconfirmedDrives", incidental: func(s *spec) { s.UnconfirmedDrives = nil }, unrelated: func(s *spec) { s.UnconfirmedDrives = nil }},
	{name: "burnIn"},
	{
		name:    "externallyProvisioned",
		intent:  func(s *spec, _ nodespec.Image) []any { return ifActive(s, s.ExternallyProvisioned) },
		perHost: "externallyProvisioned",
	},
	{
		name:   "image",
		intent: func(s *spec, image nodespec.Image) []any { return ifActive(s, image.Key()) },
		reading: func(s *spec) any {
			if s.Image == nil || s.Image.OCIAuthSecretName == "" {
				return nodespec.Live(s)
			}
			return []any{nodespec.Live(s), s.Image.OCIAuthSecretName, s.Image.URL}
		},
		secret: func(s *spec) Secret {
			if s.Image == nil || s.ExternallyProvisioned {
				return Secret{}
			}
			return Secret{Name: s.Image.OCIAuthSecretName, Keys: [2]string{".dockerconfigjson", ".dockercfg"}}
		},
	},
	// Its method is part of the image's key.
	{name: "customDeploy"},
	{
		name: "rootDeviceHints",
		intent: func(s *spec, _ nodespec.Image) []any {
			return ifActive(s, nodespec.DescribeRootDevice(nodespec.RootDevice(s.RootDeviceHints)))
		},
		setting: func(d Deployment) string {
			return only(!nodespec.Live(d.Spec), nodespec.DescribeRootDevice(d.RootDevice))
		},
	},
	{name: "raid", intent: func(s *spec, _ nodespec.Image) []any { return []any{RAID(s)} }},
	{
		name:       "online",
		details:    func(s *spec) []any { return []any{Deployable(s)} },
		incidental: func(s *spec) { s.Online = nil },
		perHost:    "online",
	},
	{
		name:    "deploySteps",
		details: func(s *spec) []any { return []any{s.DeploySteps} },
		setting: func(d Deployment) string {
			if len(d.Spec.DeploySteps) == 0 {
				return ""
			}
			return journal.Digest(d.Spec.DeploySteps)
		},
	},
	{
		name: "ironic",
		details: func(s *spec) []any {
			return []any{s.Ironic.Properties["root_device"], s.Ironic.Properties["skip_block_devices"]}
		},
	},
	{name: "expect", part: func(s *spec) drift.Part { return only(s.Expect.Disks > 0, drift.PartDisks) }},
	{
		name:       "bios",
		incidental: func(s *spec) { s.BIOS = OpenBIOS(s) },
		unrelated:  blankSecretBIOS,
		part:       func(s *spec) drift.Part { return only(len(s.BIOS) > 0, drift.PartBIOS) },
		reading:    func(s *spec) any { return slices.Sorted(maps.Keys(s.BIOS)) },
	},
	{
		name:    "firmwareVersions",
		part:    func(s *spec) drift.Part { return only(len(s.FirmwareVersions) > 0, drift.PartFirmware) },
		reading: func(s *spec) any { return Versions(s) },
	},
	{
		name: "bootMode",
		// Secure boot can be changed on a running host, so it is no setting of the deployment.
		setting: func(d Deployment) string {
			return cmp.Or(only(d.Spec.BootMode == inventory.Legacy, string(inventory.Legacy)), "UEFI")
		},
		part: func(s *spec) drift.Part {
			return only(s.BootMode == inventory.UEFI || s.BootMode == inventory.UEFISecureBoot, drift.PartSecureBoot)
		},
	},
	{
		name: "rescue",
		// To give a profile a login must not start the attempts of its stuck hosts afresh.
		incidental: func(s *spec) { s.Rescue = only(s.State == inventory.Rescue, s.Rescue) },
		unrelated:  func(s *spec) { s.Rescue = inventory.RescueLogin{} },
		reading:    func(s *spec) any { return only(s.State == inventory.Rescue, s.Rescue.CredentialsName) },
		secret: func(s *spec) Secret {
			return Secret{Name: s.Rescue.CredentialsName, Keys: [2]string{"password", "password"}}
		},
	},
	{name: "reason"},
	{name: "takeOver"},
	{name: "hold", incidental: func(s *spec) { s.Hold = nil }, unrelated: func(s *spec) { s.Hold = nil }, perHost: "hold"},
	{name: "retry", unrelated: func(s *spec) { s.Retry = "" }, reading: func(s *spec) any { return s.Retry }},
	{name: "reboot"},
	{name: "reinspect"},
}

// networkData falls back on the ramdisk's, as in Metal3.
func networkData(s *spec) *inventory.SecretRef {
	if s.NetworkData == nil && s.PreprovisioningNetworkDataName != "" && s.DriveNetwork() == nil {
		return &inventory.SecretRef{Name: s.PreprovisioningNetworkDataName}
	}
	return s.NetworkData
}

// networkSetting names a network by one address, for people, and tells two apart by their digests.
func networkSetting(d Deployment) string {
	n := d.Spec.DriveNetwork()
	if n == nil {
		return ""
	}
	return cmp.Or(n.MainAddress(), "DHCP") + VersionMark + n.Digest
}

// Versions returns the declared firmware versions by component, or nil.
func Versions(s *inventory.Spec) map[string]string {
	if len(s.FirmwareVersions) == 0 {
		return nil
	}
	versions := map[string]string{}
	for _, firmware := range s.FirmwareVersions {
		versions[firmware.Component] = firmware.Version
	}
	return versions
}

func ifActive(s *spec, value any) []any { return only(s.State == inventory.Active, []any{value}) }

// only returns the value, or its zero if the condition is false.
func only[T any](condition bool, value T) (result T) {
	if condition {
		return value
	}
	return result
}
