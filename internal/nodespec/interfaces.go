package nodespec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/inventory"
)

// family is what a BMC address scheme implies.
type family struct {
	driver string
	// prefix starts the driver_info keys.
	prefix string
	// boot lists the boot interfaces that would do, the best first.
	boot []string
}

func familyOf(address inventory.Address) family {
	network := []string{"ipxe", "pxe"}
	switch address.Scheme {
	case "redfish", "ilo5-redfish":
		return family{"redfish", "redfish", network}
	case "redfish-virtualmedia", "ilo5-virtualmedia":
		return family{"redfish", "redfish", []string{"redfish-virtual-media"}}
	case "redfish-uefihttp":
		return family{"redfish", "redfish", []string{"redfish-https"}}
	case "idrac-redfish":
		return family{"idrac", "redfish", network}
	case "idrac-virtualmedia":
		return family{"idrac", "redfish", []string{"idrac-redfish-virtual-media"}}
	case "idrac":
		return family{"idrac", "drac", network}
	case "ilo4", "ilo":
		return family{"ilo", "ilo", []string{"ilo-ipxe", "ilo-pxe"}}
	case "ilo4-virtualmedia":
		return family{"ilo", "ilo", []string{"ilo-virtual-media"}}
	case "ilo5":
		return family{"ilo5", "ilo", []string{"ilo-ipxe", "ilo-pxe"}}
	case "irmc":
		return family{"irmc", "irmc", network}
	case "ibmc":
		return family{"ibmc", "ibmc", network}
	case "":
		return family{}
	}
	return family{"ipmi", "ipmi", network}
}

// Driver returns the host's hardware type.
func (in Input) Driver() string {
	return cmp.Or(in.Host.Spec.Ironic.Driver, familyOf(in.Host.Address).driver)
}

// Interface picks an enabled interface of one kind: the one that the host names, else the node's
// own if it is among the candidates, else the first candidate that Ironic has.
func (in Input) Interface(kind string, candidates ...string) (string, error) {
	if named := in.Host.Spec.Ironic.Interfaces[kind]; named != "" {
		candidates = []string{named}
	}
	if in.Node != nil && slices.Contains(candidates, in.Node.Interfaces[kind]) {
		return in.Node.Interfaces[kind], nil
	}
	enabled := in.Capabilities.Drivers[in.Driver()].Enabled[kind]
	for _, candidate := range candidates {
		if slices.Contains(enabled, candidate) {
			return candidate, nil
		}
	}
	if len(candidates) == 0 {
		return "", nil
	}
	return "", fmt.Errorf("the %s interface %s is not enabled for the hardware type %s (Ironic has: %s)",
		kind, strings.Join(candidates, " or "), in.Driver(), list(enabled))
}

func (in Input) bootInterface() (string, error) {
	return in.Interface("boot", familyOf(in.Host.Address).boot...)
}

// outOfBand lists the interfaces of any kind that work through Redfish.
func outOfBand() []string { return []string{"idrac-redfish", "redfish"} }

// OutOfBand picks the interface of one kind that works through the BMC.
func (in Input) OutOfBand(kind string) (string, error) { return in.Interface(kind, outOfBand()...) }

// Inspection is how a host is inspected.
type Inspection struct {
	Interface string
	// Ramdisk is set when inspection boots the machine.
	Ramdisk bool
	// Warning says that the declared mode could not be had.
	Warning string
}

// Inspection picks the inspect interface. "agent" falls back to the BMC.
func (in Input) Inspection() (Inspection, error) {
	var warning string
	if in.Host.Spec.InspectionMode == inventory.InspectAgent {
		name, err := in.Interface("inspect", "agent", "inspector")
		if err == nil || !in.Host.Address.Redfish() {
			return inspectionBy(name, ""), err
		}
		warning = "this Ironic cannot inspect with a ramdisk, so inspectionMode agent falls back to fast"
	}
	name, err := in.OutOfBand("inspect")
	return inspectionBy(name, warning), err
}

func inspectionBy(name, warning string) Inspection {
	return Inspection{Interface: name, Ramdisk: name == "agent" || name == "inspector", Warning: warning}
}

// Preferred returns the interfaces that a new node gets where Ironic has them. They are never drift.
func (in Input) Preferred() []Change {
	var changes []Change
	set := func(kind, name string) {
		if name != "" {
			changes = append(changes, Change{Path: "/" + kind + "_interface", Value: name})
		}
	}
	deploy, _ := in.deployInterface()
	set("deploy", deploy)
	inspection, _ := in.Inspection()
	set("inspect", inspection.Interface)
	if in.Host.Address.Redfish() {
		for _, kind := range []string{"power", "management", "bios", "raid", "firmware"} {
			name, _ := in.OutOfBand(kind)
			set(kind, name)
		}
	}
	return changes
}

func list(names []string) string { return cmp.Or(strings.Join(names, ", "), "none") }

// Capabilities is what one Ironic can do.
type Capabilities struct {
	// Microversion is the negotiated minor version: 82 for API 1.82.
	Microversion int
	Drivers      map[string]Driver
}

// Driver is an enabled hardware type. Both maps are keyed by interface kind.
type Driver struct {
	Enabled map[string][]string
	Default map[string]string
}
