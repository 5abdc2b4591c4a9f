// Package nodespec renders a host as the fields of an Ironic node, and reads such fields back.
// It is pure, and it is the only rendering: a plan and an apply cannot differ in it.
package nodespec

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/inventory"
)

// Hidden stands in a change for a secret, which is filled in as the change is sent.
type Hidden string

// The secrets that a node holds.
const (
	Password   Hidden = "password"
	PullSecret Hidden = "pull-secret"
)

// Field is a node field that a host decides. A nil Value means that it must be absent.
type Field struct {
	Path  string
	Value any
	// Idle marks a field that Ironic lets change only while nothing is deployed.
	Idle bool
}

// Input is everything that a rendering depends on.
type Input struct {
	Host *inventory.Host
	// Node is nil before enrolment. Where several values would do, the node's own is kept.
	Node         *drift.Node
	Capabilities Capabilities
	// DriverInfo is the site's addition to every node that it owns.
	DriverInfo map[string]any
	// Username is empty when the credentials could not be read.
	Username    string
	NetworkData map[string]any
	// Leased is the lessee that an earlier declaration gave the node.
	Leased string
}

// Declared returns the fields that the host itself decides, whoever owns its node.
func (in Input) Declared() []Field {
	spec := &in.Host.Spec
	fields := make([]Field, 0, 4)
	if driver := in.Driver(); driver != "" {
		fields = append(fields, Field{"/driver", driver, true})
	}
	if boot, err := in.bootInterface(); err == nil && boot != "" {
		fields = append(fields, Field{"/boot_interface", boot, true})
	}
	for _, kind := range sortedKeys(spec.Ironic.Interfaces) {
		switch kind {
		case "boot":
		case "deploy":
			fields = append(fields, Field{"/deploy_interface", in.declaredDeploy(), true})
		default:
			fields = append(fields, Field{"/" + kind + "_interface", spec.Ironic.Interfaces[kind], true})
		}
	}
	for _, key := range sortedKeys(spec.Ironic.Properties) {
		value := spec.Ironic.Properties[key]
		if declared, ok := value.(string); ok && key == "capabilities" {
			value = in.capabilitiesWith(declared)
		}
		fields = append(fields, Field{Path: "/properties/" + key, Value: value})
	}
	for _, f := range []struct {
		path, value string
		idle        bool
	}{
		{"/properties/cpu_arch", spec.Architecture, false},
		{"/resource_class", spec.Ironic.ResourceClass, true},
		{"/conductor_group", spec.Ironic.ConductorGroup, false},
		{"/shard", spec.Ironic.Shard, false},
		{"/owner", spec.Ironic.Owner, false},
		{"/lessee", spec.Ironic.Lessee, false},
	} {
		if f.value != "" {
			fields = append(fields, Field{f.path, f.value, f.idle})
		}
	}
	return fields
}

// Owned returns the further fields that are kept on a node that we own.
func (in Input) Owned() []Field {
	fields := make([]Field, 0, 6+len(in.DriverInfo))
	address := in.Host.Address
	if address.Host != "" && in.Username != "" {
		fields = append(fields, Field{Path: driverInfoPath(address, "username"), Value: in.Username})
	}
	verifyCA := driverInfoPath(address, "verify_ca")
	insecure := address.Redfish() && in.Host.Spec.BMC.DisableCertificateVerification
	for _, key := range sortedKeys(in.DriverInfo) {
		if path := "/driver_info/" + key; path != verifyCA || !insecure {
			fields = append(fields, Field{Path: path, Value: in.DriverInfo[key]})
		}
	}
	switch {
	case insecure:
		fields = append(fields, Field{Path: verifyCA, Value: false})
	case address.Redfish() && in.DriverInfo["redfish_verify_ca"] == nil && in.Node != nil && Equal(false, Value(in.Node, verifyCA)):
		fields = append(fields, Field{Path: verifyCA})
	}
	if address.Privilege != "" {
		fields = append(fields, Field{Path: "/driver_info/ipmi_priv_level", Value: address.Privilege})
	}
	if in.Capabilities.Microversion >= DisablePowerOffSince {
		fields = append(fields, Field{Path: "/disable_power_off", Value: in.Host.Spec.DisablePowerOff})
	}
	fields = append(fields, in.ramdiskFields()...)
	return append(fields, in.forTenants()...)
}

// Login returns the changes that point a node at the host's BMC. The password always goes with
// the address. system is the path that the BMC gave, for an address that names none.
func Login(address inventory.Address, system string) []Change {
	if address.Host == "" {
		return nil
	}
	changes := []Change{newPassword(address)}
	if !address.Redfish() {
		return append(changes,
			Change{Path: driverInfoPath(address, "address"), Value: address.Host},
			Change{Path: driverInfoPath(address, "port"), Value: strconv.Itoa(address.Port)})
	}
	changes = append(changes, Change{Path: "/driver_info/redfish_address", Value: address.Origin})
	if address.System != "" {
		system = address.System
	}
	if system != "" {
		changes = append(changes, Change{Path: "/driver_info/redfish_system_id", Value: system})
	}
	return changes
}

// newPassword returns the change that stores the host's current password.
func newPassword(address inventory.Address) Change {
	return Change{Path: driverInfoPath(address, "password"), Value: Password}
}

func driverInfoPath(address inventory.Address, key string) string {
	return "/driver_info/" + familyOf(address).prefix + "_" + key
}

// Unsupported says why this Ironic cannot hold the host's node, or returns nil.
func (in Input) Unsupported() error {
	if err := in.unsupportedDriver(); err != nil {
		return err
	}
	if _, err := in.bootInterface(); err != nil {
		return err
	}
	for _, kind := range sortedKeys(in.Host.Spec.Ironic.Interfaces) {
		if _, err := in.Interface(kind); err != nil {
			return err
		}
	}
	if in.Host.Spec.DisablePowerOff {
		return in.Needs(DisablePowerOffSince, "disablePowerOff")
	}
	return nil
}

// The microversions that brought optional features.
const (
	InventorySince         = 81
	FirmwareSince          = 86
	ServicingSince         = 87
	FirmwareServicingSince = 91
	DisablePowerOffSince   = 95
	// SettingsWithoutRamdiskSince is from when Ironic boots no ramdisk to apply BIOS settings or to service a node.
	SettingsWithoutRamdiskSince = 111
)

// Needs returns an error if Ironic's API is older than a feature.
func (in Input) Needs(microversion int, feature string) error {
	if in.Capabilities.Microversion >= microversion {
		return nil
	}
	return fmt.Errorf("%s needs Ironic API 1.%d, and this Ironic has 1.%d", feature, microversion, in.Capabilities.Microversion)
}

// Change sets or removes one field of a node, named by a JSON pointer such as
// "/driver_info/redfish_address". A nil Value removes it.
type Change struct {
	Path  string
	Value any
}

// sortedKeys allocates nothing for an empty map, which most are, in each decision of each host.
func sortedKeys[V any](m map[string]V) []string {
	if len(m) == 0 {
		return nil
	}
	return slices.Sorted(maps.Keys(m))
}
