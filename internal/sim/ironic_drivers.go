package sim

import (
	"maps"
	"slices"
)

// interfaces lists the enabled interfaces by kind, the default first.
type interfaces = map[string][]string

// driver is a hardware type.
type driver struct {
	enabled  interfaces
	defaults map[string]string
}

// hardwareTypes are those of the default microversion.
func hardwareTypes(o IronicOptions) map[string]interfaces {
	common := interfaces{
		"console": {"no-console"}, "network": {"noop"}, "rescue": {"no-rescue", "agent"}, "storage": {"noop"},
		"vendor": {"no-vendor"}, "bios": {"no-bios"}, "inspect": {"no-inspect"},
		"deploy": {"direct", "ramdisk", "custom-agent"}, "raid": {"no-raid", "agent"},
	}
	types := map[string]interfaces{
		"redfish": merged(common, interfaces{
			"boot": {"redfish-virtual-media"}, "power": {"redfish"}, "management": {"redfish"},
			"bios": {"redfish", "no-bios"}, "inspect": {"redfish", "no-inspect"}, "raid": {"redfish", "no-raid", "agent"},
		}),
		"fake-hardware": merged(common, interfaces{
			"boot": {"fake"}, "power": {"fake"}, "management": {"fake"}, "deploy": {"fake"},
			"bios": {"fake", "no-bios"}, "inspect": {"fake", "no-inspect"}, "raid": {"fake", "no-raid"},
		}),
	}
	if o.IPMI {
		types["redfish"]["boot"] = []string{"ipxe", "pxe", "redfish-virtual-media"}
		types["ipmi"] = merged(common, interfaces{"boot": {"ipxe", "pxe"}, "power": {"ipmitool"}, "management": {"ipmitool"}})
	}
	return types
}

func enabledDrivers(o IronicOptions) map[string]driver {
	drivers := map[string]driver{}
	for name, enabled := range hardwareTypes(o) {
		if o.Microversion >= sinceAgentInspection && name != "fake-hardware" {
			enabled["inspect"] = append(slices.Clip(enabled["inspect"]), "agent")
		}
		if o.Microversion >= sinceAutodetect && o.Autodetect && name != "fake-hardware" {
			enabled["deploy"] = append(slices.Clip(enabled["deploy"]), "autodetect")
		}
		if o.Microversion >= sinceFirmware {
			enabled["firmware"] = []string{"no-firmware"}
			if name == "redfish" {
				enabled["firmware"] = []string{"redfish", "no-firmware"}
			}
		}
		d := driver{enabled, map[string]string{}}
		for kind, names := range enabled {
			d.defaults[kind] = names[0]
		}
		drivers[name] = d
	}
	return drivers
}

// withDefaults shares the driver's own map among the nodes that choose nothing else.
func (d driver) withDefaults(chosen map[string]string) map[string]string {
	all := d.defaults
	for kind, name := range chosen {
		if name != "" && name != all[kind] {
			all = merged(all, map[string]string{kind: name})
		}
	}
	return all
}

// resolveDriver fills in the default interfaces, and checks that a conductor can serve the node.
func (cfg *config) resolveDriver(n *Node) error {
	d, served := cfg.drivers[n.Driver]
	groupServed := n.ConductorGroup == "" || slices.Contains(cfg.options.ConductorGroups, n.ConductorGroup)
	if !served || !groupServed {
		return badRequest(`No valid host was found. Reason: No conductor service registered which supports driver %s `+
			`for conductor group "%s".`, n.Driver, n.ConductorGroup)
	}
	n.Interfaces = d.withDefaults(n.Interfaces)
	for _, kind := range slices.Sorted(maps.Keys(n.Interfaces)) {
		if name := n.Interfaces[kind]; !slices.Contains(d.enabled[kind], name) {
			return badRequest("Could not find the following interface in the 'ironic.hardware.interfaces.%s' entrypoint: %s. "+
				"Valid interfaces are %v.", kind, name, d.enabled[kind])
		}
	}
	return nil
}

func describeDriver(name string) object {
	return object{"name": name, "hosts": []string{conductorName}, "type": "dynamic"}
}

func (cfg *config) detailDriver(name string, version int) object {
	doc := describeDriver(name)
	for kind, names := range cfg.drivers[name].enabled {
		if kind != "firmware" || version >= sinceFirmware {
			doc["default_"+kind+"_interface"] = names[0]
			doc["enabled_"+kind+"_interfaces"] = names
		}
	}
	return doc
}

func (a *restAPI) listDrivers(c *call) (reply, error) {
	var list []object
	for _, name := range slices.Sorted(maps.Keys(a.config.drivers)) {
		if isTrue(c.query.Get("detail")) {
			list = append(list, a.config.detailDriver(name, c.version))
		} else {
			list = append(list, describeDriver(name))
		}
	}
	return ok(object{"drivers": list}), nil
}
