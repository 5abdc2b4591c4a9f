package nodespec

import (
	"cmp"
	"maps"
	"strings"

	"github.com/metalsync/metalsync/inventory"
)

// unknownSwitch is the switch_id of a switch that is known only by name. Ironic demands one.
const unknownSwitch = "00:00:00:00:00:00"

// LocalLink returns a port's local_link_connection with a NIC's cabling laid over it.
func LocalLink(nic *inventory.Ethernet, have map[string]any) map[string]any {
	if nic.Port == "" {
		return have
	}
	name, id := Text(have["switch_info"]), Text(have["switch_id"])
	if have["port_id"] == nic.Port && id != "" && cmp.Or(nic.Switch, name) == name && cmp.Or(nic.SwitchID, id) == id {
		return have
	}
	link := object{}
	// What else the port says is of the switch that it had.
	if nic.SwitchID != "" && id == nic.SwitchID || nic.SwitchID == "" && (name == nic.Switch || name == "" && have["port_id"] == nic.Port) {
		maps.Copy(link, have)
	}
	link["port_id"], link["switch_id"] = nic.Port, cmp.Or(nic.SwitchID, Text(link["switch_id"]), unknownSwitch)
	if nic.Switch != "" {
		link["switch_info"] = nic.Switch
	}
	return link
}

// LeadsTo reports whether a local_link_connection names the switch port that a NIC is declared in.
func LeadsTo(link map[string]any, nic *inventory.Ethernet) bool {
	return nic.Port != "" && link["port_id"] == nic.Port &&
		(nic.Switch != "" && link["switch_info"] == nic.Switch || nic.SwitchID != "" && link["switch_id"] == nic.SwitchID)
}

// SameLink compares two values of local_link_connection.
func SameLink(a, b map[string]any) bool {
	return maps.EqualFunc(a, b, func(x, y any) bool { return Text(x) == Text(y) })
}

// DescribeLink words the switch and port of a local_link_connection.
func DescribeLink(link map[string]any) string {
	name, id := Text(link["switch_info"]), strings.TrimPrefix(Text(link["switch_id"]), unknownSwitch)
	if name != "" && id != "" {
		name += " (" + id + ")"
	}
	return strings.TrimSpace(cmp.Or(name, id) + " " + Text(link["port_id"]))
}
