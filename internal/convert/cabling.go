package convert

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/inventory"
)

// switchPortOf is equal for two ports that the inventory would take for one switch port, and empty for no cable.
func switchPortOf(port drift.Port) string {
	link := port.LocalLink
	if nodespec.Text(link["port_id"]) == "" {
		return ""
	}
	return strings.ToLower(cmp.Or(nodespec.Text(link["switch_info"]), nodespec.Text(link["switch_id"])) + " " + nodespec.Text(link["port_id"]))
}

// cabling declares the ports that have more than a MAC, and the port groups. It has no addresses,
// so it changes nothing on a config drive.
func (im *importer) cabling(h *host, node *drift.Node) {
	network := &inventory.Network{Ethernets: map[string]*inventory.Ethernet{}, Bonds: map[string]*inventory.Bond{}}
	var others []drift.Port
	for _, port := range node.Ports {
		nic := &inventory.Ethernet{MACAddress: port.MAC, PhysicalNetwork: port.PhysicalNetwork}
		if key := switchPortOf(port); key != "" && im.switchPorts[key] <= 1 {
			nic.Port, nic.Switch = nodespec.Text(port.LocalLink["port_id"]), nodespec.Text(port.LocalLink["switch_info"])
			nic.SwitchID = nodespec.Text(port.LocalLink["switch_id"])
		}
		if nic.Port != "" || nic.PhysicalNetwork != "" || port.Group != "" {
			network.Ethernets[fmt.Sprint("eth", len(network.Ethernets))] = nic
		} else {
			others = append(others, port)
		}
	}
	for _, group := range node.PortGroups {
		if bond := bondOf(group, node, network); bond != nil && mirrors(withBond(network, bond), node) {
			network = withBond(network, bond)
			if group.MAC != "" && group.MAC != network.Ethernets[bond.Interfaces[0]].MACAddress {
				im.leave(h, "a port group's own MAC")
			}
		} else {
			im.leave(h, "a port group")
		}
	}
	if len(network.Ethernets) > 0 && (len(network.Bonds) > 0 || mirrors(network, node)) {
		h.spec.Network = network
	} else {
		others = node.Ports
	}
	im.leavePorts(h, node, others)
}

// bondOf puts the NIC with the group's MAC first, since a bond has the MAC of its first. It is nil for an empty group.
func bondOf(group drift.PortGroup, node *drift.Node, network *inventory.Network) *inventory.Bond {
	bond := &inventory.Bond{Mode: group.Mode}
	for _, port := range node.Ports {
		switch name := network.NICWith(port.MAC); {
		case port.Group != group.UUID:
		case port.MAC == group.MAC:
			bond.Interfaces = slices.Insert(bond.Interfaces, 0, name)
		default:
			bond.Interfaces = append(bond.Interfaces, name)
		}
	}
	if len(bond.Interfaces) == 0 {
		return nil
	}
	return bond
}

func withBond(network *inventory.Network, bond *inventory.Bond) *inventory.Network {
	with := &inventory.Network{Ethernets: network.Ethernets, Bonds: maps.Clone(network.Bonds)}
	with.Bonds[fmt.Sprint("bond", len(with.Bonds))] = bond
	return with
}

// mirrors reports whether the inventory takes a network, and reads it so that no port would be changed.
func mirrors(network *inventory.Network, node *drift.Node) bool {
	loaded := tryOut(inventory.Spec{Network: network})
	if loaded == nil {
		return false
	}
	for _, nic := range loaded.Network.NICs() {
		port := nodespec.PortOf(node, nic.MACAddress)
		if port == nil || !nodespec.SameLink(nodespec.LocalLink(nic, port.LocalLink), port.LocalLink) {
			return false
		}
	}
	return true
}

// leavePorts names what the host does not say of the ports. undeclared are those that its network lacks.
func (im *importer) leavePorts(h *host, node *drift.Node, undeclared []drift.Port) {
	for _, port := range undeclared {
		if port.MAC != h.spec.BootMACAddress {
			im.leave(h, "a port beside the boot port")
		}
		if port.PhysicalNetwork != "" {
			im.leave(h, "a port's physical_network")
		}
	}
	for _, port := range node.Ports {
		declared := false
		if name := h.spec.Network.NICWith(port.MAC); name != "" {
			declared = h.spec.Network.Ethernets[name].Port != ""
			if port.PXE && port.MAC != h.spec.BootMACAddress {
				im.leave(h, "pxe_enabled of a port beside the boot port")
			}
		}
		for key := range port.LocalLink {
			if !declared || !slices.Contains([]string{"switch_id", "switch_info", "port_id"}, key) {
				im.leave(h, "a port's "+keyName("local_link_connection.", key))
			}
		}
	}
}
