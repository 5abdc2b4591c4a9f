package convert

import (
	"maps"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/phrase"
	"github.com/metalsync/metalsync/inventory"
)

// hostsInWarning keeps what a whole fleet has to one short line.
const hostsInWarning = 5

// leave notes something that stays on a host's node. what must hold no value, which may be a secret.
func (im *importer) leave(h *host, what string) {
	if hosts := im.undeclared[what]; len(hosts) == 0 || hosts[len(hosts)-1] != h.name {
		im.undeclared[what] = append(hosts, h.name)
	}
}

func (im *importer) undeclaredLines() (lines []string) {
	for _, what := range slices.Sorted(maps.Keys(im.undeclared)) {
		hosts := im.undeclared[what]
		lines = append(lines, phrase.Agree(len(hosts), "Host ", "Hosts ")+phrase.Plain.ListAs(hosts, hostsInWarning, quote)+": "+
			what+" stays on the node, but is not declared")
	}
	return lines
}

// tryOut returns a spec as the inventory reads it, or nil if that finds a problem.
func tryOut(spec inventory.Spec) *inventory.Spec {
	spec.Ironic.Driver = "any"
	text, err := marshal("Host", "trial", nil, spec)
	if err != nil {
		return nil
	}
	loaded, err := load(File{Path: checkedFile, Data: text})
	if err != nil || loaded.HasErrors() || len(loaded.Hosts) == 0 {
		return nil
	}
	return &loaded.Hosts[0].Spec
}

func (im *importer) description(h *host, node *drift.Node) {
	text := node.Description
	if secretLike.MatchString(text) || !plainValue.MatchString(text) && tryOut(inventory.Spec{Description: text}) == nil {
		im.leave(h, "the description, which may hold a secret or a placeholder,")
	} else {
		h.spec.Description = text
	}
}

// The keys of instance_info that a host's image stands for, and those that Ironic derives from them.
var imageKeys = []string{
	"image_source", "boot_iso", "image_checksum", "image_os_hash_algo", "image_os_hash_value", "image_disk_format",
	"image_url", "image_type", "image_container_format", "image_tags", "image_properties",
}

// leaveFields names what a node has, and its finished host does not say.
func (im *importer) leaveFields(h *host, node *drift.Node) {
	leaveKeys := func(field string, values map[string]any, declared ...string) {
		for key, value := range values {
			if value != nil && !slices.Contains(declared, key) {
				im.leave(h, keyName(field+".", key))
			}
		}
	}
	leaveKeys("extra", node.Extra, "metalsync")
	leaveKeys("driver_info", node.DriverInfo, declaredDriverInfo(h, node)...)
	var instance []string
	if h.spec.Image != nil {
		instance = slices.Clone(imageKeys)
	}
	if h.spec.RootDeviceHints != nil {
		instance = append(instance, "root_device")
	}
	if h.spec.State != inventory.Pooled {
		leaveKeys("instance_info", node.InstanceInfo, instance...)
	}
	for what, has := range map[string]bool{
		"the tenant's instance_info": h.spec.State == inventory.Pooled && len(node.InstanceInfo) > 0,
		"the automatic lessee":       node.Lessee != "" && node.AutomaticLessee,
		"instance_uuid":              node.InstanceUUID != "",
		"network_data":               len(node.NetworkData) > 0,
		"target_raid_config":         len(node.TargetRAIDConfig) > 0,
		"parent_node":                node.Parent != "",
		"chassis_uuid":               node.Chassis != "",
		"console_enabled":            node.ConsoleEnabled,
		"maintenance":                node.Maintenance,
		"protected":                  node.Protected,
		"retired":                    node.Retired,
	} {
		if has {
			im.leave(h, what)
		}
	}
}

func (im *importer) leaveAttached(h *host, node *drift.Node, attached []Attached) {
	for _, a := range attached {
		// A node is read without its groups where none has a port.
		if a.Kind != "port" && (a.Kind != "port group" || len(node.PortGroups) == 0) {
			im.leave(h, "a "+a.Kind)
		}
		for _, field := range a.Fields {
			im.leave(h, "a "+a.Kind+"'s "+keyName(splitAfterDot(field)))
		}
	}
}

// splitAfterDot parts Ironic's name of a field from a key in it, which anyone may have written.
func splitAfterDot(field string) (prefix, key string) {
	at := strings.IndexByte(field, '.') + 1
	return field[:at], field[at:]
}

// declaredDriverInfo lists the keys that a host's bmc stands for.
func declaredDriverInfo(h *host, node *drift.Node) (keys []string) {
	if h.spec.BMC.Address == "" {
		return nil
	}
	for _, key := range []string{"address", "port", "system_id", "priv_level", "username", "password"} {
		keys = append(keys, nodePrefix(node)+"_"+key)
	}
	// It may also be the path of a CA's file.
	if _, isFlag := parseFlag(nodespec.Text(node.DriverInfo["redfish_verify_ca"])); isFlag {
		keys = append(keys, "redfish_verify_ca")
	}
	return keys
}
