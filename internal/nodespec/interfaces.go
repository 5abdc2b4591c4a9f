package nodespec

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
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

var (
	networkBoot = []string{"ipxe", "pxe"}
	iloBoot     = []string{"ilo-ipxe", "ilo-pxe"}
	// families is keyed by scheme. One that it lacks is IPMI's.
	families = map[string]family{
		"":                     {},
		"redfish":              {"redfish", "redfish", networkBoot},
		"ilo5-redfish":         {"redfish", "redfish", networkBoot},
		"redfish-virtualmedia": {"redfish", "redfish", []string{"redfish-virtual-media"}},
		"ilo5-virtualmedia":    {"redfish", "redfish", []string{"redfish-virtual-media"}},
		"redfish-uefihttp":     {"redfish", "redfish", []string{"redfish-https"}},
		"idrac-redfish":        {"idrac", "redfish", networkBoot},
		"idrac-virtualmedia":   {"idrac", "redfish", []string{"idrac-redfish-virtual-media"}},
		"idrac":                {"idrac", "drac", networkBoot},
		"ilo":                  {"ilo", "ilo", iloBoot},
		"ilo4":                 {"ilo", "ilo", iloBoot},
		"ilo4-virtualmedia":    {"ilo", "ilo", []string{"ilo-virtual-media"}},
		"ilo5":                 {"ilo5", "ilo", iloBoot},
		"irmc":                 {"irmc", "irmc", networkBoot},
		"ibmc":                 {"ibmc", "ibmc", networkBoot},
	}
)

func familyOf(address inventory.Address) family {
	if f, known := families[address.Scheme]; known {
		return f
	}
	return family{"ipmi", "ipmi", networkBoot}
}

// Driver returns the host's hardware type.
func (in Input) Driver() string {
	return cmp.Or(in.Host.Spec.Ironic.Driver, familyOf(in.Host.Address).driver)
}

// Interface picks an enabled interface of one kind: the one that the host names, else the node's
// own if it is among the candidates, else the first candidate that Ironic has. Without a list of
// drivers it falls back to the first candidate, which Ironic refuses if it must: see Proven.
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
	if in.Capabilities.Unlisted {
		return candidates[0], nil
	}
	return "", fmt.Errorf("the %s interface %s is not enabled for the hardware type %s (Ironic has: %s)",
		kind, strings.Join(candidates, " or "), in.Driver(), list(enabled))
}

// Proven reports whether Ironic is known to take a change of a node's hardware type or interface.
// Any other change is proven.
func (in Input) Proven(change Change) bool {
	driver, known := in.Capabilities.Drivers[in.Driver()]
	if kind, ok := strings.CutSuffix(change.Path[1:], "_interface"); ok && !strings.Contains(kind, "/") {
		return change.Value == nil || slices.Contains(driver.Enabled[kind], Text(change.Value))
	}
	return change.Path != "/driver" || known
}

// onlyRedfishDRACSince is the first API that no Ironic with WS-Man interfaces has. They went in 26.0.
const onlyRedfishDRACSince = 92

// speaksWSMan reports whether the host is to be driven by Dell's older protocol.
func (in Input) speaksWSMan() bool {
	return in.Host.Address.Scheme == "idrac" && in.Driver() == "idrac"
}

func wsman() []string { return []string{"idrac-wsman", "idrac"} }

// unsupportedDriver says why Ironic has no hardware type for the host's BMC, or returns nil.
func (in Input) unsupportedDriver() error {
	has := in.Capabilities
	driver, known := has.Drivers[in.Driver()]
	if !known && !has.Unlisted {
		return fmt.Errorf("the hardware type %s is not enabled in Ironic (it has: %s)", in.Driver(), list(slices.Sorted(maps.Keys(has.Drivers))))
	}
	enabled := slices.ContainsFunc(wsman(), func(name string) bool { return slices.Contains(driver.Enabled["power"], name) })
	if in.speaksWSMan() && !enabled && (!has.Unlisted || has.Microversion >= onlyRedfishDRACSince) {
		return errors.New("idrac:// needs the WS-Man interfaces, and this Ironic drives an iDRAC only through Redfish: " +
			"use an idrac-redfish:// or idrac-virtualmedia:// address")
	}
	return nil
}

func (in Input) bootInterface() (string, error) {
	return in.Interface("boot", familyOf(in.Host.Address).boot...)
}

// OutOfBand picks the interface of one kind that works through the BMC.
func (in Input) OutOfBand(kind string) (string, error) {
	if in.Capabilities.Unlisted && in.Host.Spec.Ironic.Interfaces[kind] == "" {
		switch {
		case !in.Host.Address.Redfish():
			return "", fmt.Errorf("the hardware type %s has no %s interface that works through Redfish", in.Driver(), kind)
		case in.Driver() != "idrac" || kind == "firmware":
			return in.Interface(kind, "redfish")
		}
	}
	return in.Interface(kind, "idrac-redfish", "redfish")
}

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
		name, err := in.inspectByRamdisk()
		if err == nil || !in.Host.Address.Redfish() {
			return inspectionBy(name, ""), err
		}
		warning = "this Ironic cannot inspect with a ramdisk, so inspectionMode agent falls back to fast"
	}
	name, err := in.OutOfBand("inspect")
	return inspectionBy(name, warning), err
}

// RamdiskInspection picks the interface for an inspection that only the ramdisk can make.
func (in Input) RamdiskInspection() (string, error) {
	if in.Host.Spec.InspectionMode == inventory.InspectDisabled {
		return "", errors.New("inspectionMode is disabled")
	}
	name, err := in.inspectByRamdisk()
	switch {
	case err != nil:
		return "", errors.New("this Ironic cannot inspect with a ramdisk")
	case !inspectionBy(name, "").Ramdisk:
		return "", errors.New("ironic.interfaces.inspect is " + name)
	case !in.Proven(Change{"/inspect_interface", name}):
		return "", errors.New("this login cannot ask whether Ironic inspects with a ramdisk")
	}
	return name, nil
}

func (in Input) inspectByRamdisk() (string, error) {
	name, err := in.Interface("inspect", "agent", "inspector")
	// Ironic gives a new node no-inspect when it has nothing better.
	if in.Capabilities.Unlisted && in.Node != nil && in.Node.Interfaces["inspect"] == "no-inspect" &&
		in.Host.Spec.Ironic.Interfaces["inspect"] == "" && !in.Proven(Change{"/inspect_interface", name}) {
		return "", errors.New("its node has the interface no-inspect, and this login cannot ask Ironic for others")
	}
	return name, err
}

func inspectionBy(name, warning string) Inspection {
	return Inspection{Interface: name, Ramdisk: name == "agent" || name == "inspector", Warning: warning}
}

// Preferred returns the interfaces that a new node gets where Ironic has them. They are never drift.
func (in Input) Preferred() []Change {
	var changes []Change
	set := func(kind, name string) {
		change := Change{Path: "/" + kind + "_interface", Value: name}
		// One wrong guess would fail the whole request, so what can wait is left to Ironic's default.
		needed := kind == "deploy" || kind == "power" || kind == "management"
		if name != "" && (needed || in.Proven(change)) {
			changes = append(changes, change)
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
	if in.speaksWSMan() {
		// The default may be Redfish, for which the node has no address.
		for _, kind := range []string{"power", "management"} {
			name, _ := in.Interface(kind, wsman()...)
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
	// Unlisted is set when the login may not list drivers. Drivers then holds what nodes show in
	// use, and Ironic may have more.
	Unlisted bool
	Access   Access
}

// Driver is an enabled hardware type. Both maps are keyed by interface kind.
type Driver struct {
	Enabled map[string][]string
	Default map[string]string
}
