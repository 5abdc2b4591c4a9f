package nodespec

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/redact"
	"github.com/metalsync/metalsync/inventory"
)

// Mask is what Ironic shows in place of a secret, also inside a longer text.
const Mask = "******"

// section returns the map of a node that a pointer's first segment names.
func section(node *drift.Node, name string) *map[string]any {
	switch name {
	case "driver_info":
		return &node.DriverInfo
	case "instance_info":
		return &node.InstanceInfo
	case "properties":
		return &node.Properties
	case "extra":
		return &node.Extra
	case "network_data":
		return &node.NetworkData
	}
	return nil
}

func textField(node *drift.Node, name string) *string {
	switch name {
	case "uuid":
		return &node.UUID
	case "name":
		return &node.Name
	case "driver":
		return &node.Driver
	case "instance_uuid":
		return &node.InstanceUUID
	case "resource_class":
		return &node.ResourceClass
	case "conductor_group":
		return &node.ConductorGroup
	case "shard":
		return &node.Shard
	case "owner":
		return &node.Owner
	case "lessee":
		return &node.Lessee
	}
	return nil
}

func flagField(node *drift.Node, name string) *bool {
	switch name {
	case "protected":
		return &node.Protected
	case "disable_power_off":
		return &node.DisablePowerOff
	}
	return nil
}

// Value returns the field of a node at a JSON pointer, or nil if it is not set.
func Value(node *drift.Node, path string) any {
	name, key, nested := strings.Cut(path[1:], "/")
	if m := section(node, name); m != nil {
		if nested {
			return (*m)[key]
		}
		return *m
	}
	if kind, ok := strings.CutSuffix(name, "_interface"); ok {
		return node.Interfaces[kind]
	}
	if text := textField(node, name); text != nil {
		if *text == "" {
			return nil
		}
		return *text
	}
	if name == "automated_clean" && node.AutomatedClean != nil {
		return *node.AutomatedClean
	}
	if flag := flagField(node, name); flag != nil {
		return *flag
	}
	return nil
}

// Apply returns a node as Ironic would show it after the changes.
func Apply(node drift.Node, changes []Change) drift.Node {
	copied := map[string]bool{}
	for _, change := range changes {
		name, key, nested := strings.Cut(change.Path[1:], "/")
		value := change.Value
		if _, hidden := value.(Hidden); hidden {
			value = Mask
		}
		text, _ := value.(string)
		on, _ := value.(bool)
		kind, isInterface := strings.CutSuffix(name, "_interface")
		switch m := section(&node, name); {
		case m != nil && nested:
			if !copied[name] {
				*m, copied[name] = cloneOrMake(*m), true
			}
			(*m)[key] = value
			if value == nil {
				delete(*m, key)
			}
		case m != nil:
			*m, _ = value.(map[string]any)
		case isInterface:
			if !copied["interfaces"] {
				node.Interfaces, copied["interfaces"] = cloneOrMake(node.Interfaces), true
			}
			node.Interfaces[kind] = text
		case textField(&node, name) != nil:
			*textField(&node, name) = text
		case name == "automated_clean":
			node.AutomatedClean = &on
		default:
			*flagField(&node, name) = on
		}
	}
	return node
}

func cloneOrMake[V any](m map[string]V) map[string]V {
	clone := make(map[string]V, len(m)+4)
	maps.Copy(clone, m)
	return clone
}

// Equal reports whether a node's value is the wanted one. Ironic keeps some numbers and booleans
// as text, and what it masks cannot be seen to differ.
func Equal(want, have any) bool {
	if _, hidden := want.(Hidden); hidden || want == nil || have == nil {
		return (want == nil) == (have == nil)
	}
	wantText, haveText := Text(want), Text(have)
	if _, flag := want.(bool); flag {
		return strings.EqualFold(wantText, haveText)
	}
	if before, _, masked := strings.Cut(haveText, Mask); masked {
		return strings.HasPrefix(wantText, before) &&
			strings.HasSuffix(wantText, haveText[strings.LastIndex(haveText, Mask)+len(Mask):])
	}
	return wantText == haveText
}

// Text words a field's value, with the keys of a map in order.
func Text(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case string:
		return v
	case bool:
		return strconv.FormatBool(v)
	}
	text, err := json.Marshal(value)
	if err != nil {
		return fmt.Sprint(value)
	}
	return string(text)
}

var secretKey = regexp.MustCompile(`(?i)passw|secret|token|key$|network_data`)

// Show words a field's value for a report.
func Show(path string, value any) string {
	if value != nil && secretKey.MatchString(path) {
		return "(not shown)"
	}
	return redact.Text(Text(value))
}

// Differing returns the fields that a node does not have as wanted.
func Differing(node *drift.Node, fields []Field) []Field {
	var differing []Field
	for _, field := range fields {
		have := Value(node, field.Path)
		if m, ok := have.(map[string]any); ok && len(m) == 0 && field.Value == nil {
			continue
		}
		// Ironic keeps conductor groups in lower case.
		if field.Path == "/conductor_group" && strings.EqualFold(Text(field.Value), Text(have)) {
			continue
		}
		if !Equal(field.Value, have) {
			differing = append(differing, field)
		}
	}
	return differing
}

// NodeAddress returns the BMC that a node points at. It is zero if there is none.
func NodeAddress(node *drift.Node) inventory.Address {
	info := func(key string) string { return Text(node.DriverInfo[key]) }
	if origin := info("redfish_address"); origin != "" && node.Driver != "ipmi" {
		scheme, rest, found := strings.Cut(origin, "://")
		if !found {
			scheme, rest = "https", origin
		}
		authority, _, _ := strings.Cut(rest, "/")
		authority = authority[strings.LastIndex(authority, "@")+1:]
		address, _ := inventory.ParseAddress("redfish+" + strings.ToLower(scheme) + "://" + authority + "/" + strings.TrimPrefix(info("redfish_system_id"), "/"))
		return address
	}
	for _, f := range []struct{ prefix, scheme string }{{"ipmi", "ipmi"}, {"drac", "idrac"}, {"ilo", "ilo4"}, {"irmc", "irmc"}, {"ibmc", "ibmc"}} {
		host := info(f.prefix + "_address")
		if host == "" {
			continue
		}
		if port := info(f.prefix + "_port"); port != "" || strings.Contains(host, ":") {
			host = net.JoinHostPort(strings.Trim(host, "[]"), cmp.Or(port, "623"))
		}
		address, _ := inventory.ParseAddress(f.scheme + "://" + host)
		return address
	}
	return inventory.Address{}
}

// Changes returns those that give a node some fields.
func Changes(node *drift.Node, fields []Field) (changes []Change) {
	for _, field := range Differing(node, fields) {
		changes = append(changes, Change{Path: field.Path, Value: field.Value})
	}
	return changes
}

// FieldName words a JSON pointer as Ironic's own client would.
func FieldName(path string) string { return strings.ReplaceAll(path[1:], "/", ".") }

// CleansItself reports whether a node's automated cleaning is known to be on.
func CleansItself(node *drift.Node) bool { return node.AutomatedClean != nil && *node.AutomatedClean }

// PortOf returns a node's port with a MAC, or nil.
func PortOf(node *drift.Node, mac string) *drift.Port {
	if i := slices.IndexFunc(node.Ports, func(p drift.Port) bool { return p.MAC == mac }); i >= 0 {
		return &node.Ports[i]
	}
	return nil
}

// MACs returns those of a node's ports.
func MACs(node *drift.Node) (macs []string) {
	for _, port := range node.Ports {
		macs = append(macs, port.MAC)
	}
	return macs
}

// IgnoresRamdisk reports whether Ironic may read no ramdisk from a node, whatever the work. It takes
// a live ISO that is never cleaned to need none.
func IgnoresRamdisk(node *drift.Node) bool {
	return node.Interfaces["deploy"] == "ramdisk" && !CleansItself(node)
}
