package nodespec

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"

	"github.com/metalsync/metalsync/inventory"
)

type object = map[string]any

// DriveNetworkData returns the config drive's network_data as the host's network gives it, or nil.
func DriveNetworkData(spec *inventory.Spec) map[string]any {
	if n := spec.DriveNetwork(); n != nil {
		return NetworkData(n)
	}
	return nil
}

// NetworkData renders a network that has passed the inventory's checks in OpenStack's form, as
// Ironic's schema has it and cloud-init reads it.
func NetworkData(n *inventory.Network) map[string]any {
	links, networks, services := []any{}, []any{}, []any{}
	for link, addressing := range n.Links() {
		if link.Kind == "ethernets" && !n.Configures(link.Name) {
			continue
		}
		entry := linkData(n, link)
		// With Neutron, a newer Ironic replaces all the data if a link has no MTU.
		entry["mtu"] = cmp.Or(mtuOf(n, link.Name), usualMTU)
		links = append(links, entry)
		for i, network := range networksOf(addressing) {
			id := fmt.Sprintf("%s-%d", link.Name, i)
			maps.Copy(network, object{"id": id, "network_id": id, "link": link.Name})
			networks = append(networks, network)
		}
	}
	for _, server := range n.Nameservers {
		ip, _ := netip.ParseAddr(server)
		services = append(services, object{"type": "dns", "address": ip.String()})
	}
	return object{"links": links, "networks": networks, "services": services}
}

// linkMonitorMilliseconds is given to every bond: without it the kernel never notices a dead link.
const linkMonitorMilliseconds = 100

func linkData(n *inventory.Network, link inventory.Link) object {
	mac := MACOf(n, link.Name)
	switch link.Kind {
	case "vlans":
		vlan := n.VLANs[link.Name]
		return object{"id": link.Name, "type": "vlan", "vlan_link": vlan.Link, "vlan_id": vlan.ID, "vlan_mac_address": mac}
	case "bonds":
		bond := n.Bonds[link.Name]
		var members []any
		for _, member := range bond.Interfaces {
			members = append(members, member)
		}
		entry := object{"id": link.Name, "type": "bond", "ethernet_mac_address": mac, "bond_links": members,
			"bond_mode": bond.Mode, "bond_miimon": linkMonitorMilliseconds,
			"bond_xmit_hash_policy": bond.TransmitHashPolicy, "bond_lacp_rate": bond.LACPRate}
		maps.DeleteFunc(entry, func(_ string, value any) bool { return value == "" })
		return entry
	}
	// With a name, cloud-init renames the NIC, so that user data can rely on what was declared.
	return object{"id": link.Name, "name": link.Name, "type": "phy", "ethernet_mac_address": mac}
}

// MACOf returns the MAC of a link: a NIC's own, or that of the first NIC beneath it.
func MACOf(n *inventory.Network, name string) string {
	if vlan := n.VLANs[name]; vlan != nil {
		name = vlan.Link
	}
	if bond := n.Bonds[name]; bond != nil && len(bond.Interfaces) > 0 {
		name = bond.Interfaces[0]
	}
	if nic := n.Ethernets[name]; nic != nil {
		return nic.MACAddress
	}
	return ""
}

const usualMTU = 1500

// mtuOf returns zero where none is declared. A VLAN has its link's, and a NIC its bond's.
func mtuOf(n *inventory.Network, name string) int {
	if vlan := n.VLANs[name]; vlan != nil {
		return cmp.Or(vlan.MTU, mtuOf(n, vlan.Link))
	}
	if bond := n.Bonds[cmp.Or(n.BondOf(name), name)]; bond != nil {
		return bond.MTU
	}
	return n.Ethernets[name].MTU
}

// subnet is one entry of "networks". For DHCP, prefix is the whole family.
type subnet struct {
	prefix netip.Prefix
	data   object
}

// networksOf returns an entry for each address and each kind of DHCP, with the routes that it can reach.
func networksOf(link *inventory.Addressing) (networks []object) {
	var subnets []subnet
	for _, text := range link.Addresses {
		prefix, _ := netip.ParsePrefix(text)
		kind := "ipv6"
		if prefix.Addr().Is4() {
			kind = "ipv4"
		}
		subnets = append(subnets, subnet{prefix, object{"type": kind, "ip_address": prefix.Addr().String(), "netmask": netmask(prefix)}})
	}
	if link.DHCP4 {
		subnets = append(subnets, subnet{everywhere(netip.IPv4Unspecified()), object{"type": "ipv4_dhcp"}})
	}
	if link.DHCP6 {
		subnets = append(subnets, subnet{everywhere(netip.IPv6Unspecified()), object{"type": "ipv6_dhcp"}})
	}
	for _, route := range link.AllRoutes() {
		via, _ := netip.ParseAddr(route.Via)
		to, err := netip.ParsePrefix(route.To)
		if err != nil {
			to = everywhere(via)
		}
		if i := slices.IndexFunc(subnets, func(s subnet) bool { return s.reaches(via) }); i >= 0 {
			routes, _ := subnets[i].data["routes"].([]any)
			subnets[i].data["routes"] = append(routes, object{"network": to.Addr().String(), "netmask": netmask(to), "gateway": via.String()})
		}
	}
	for _, s := range subnets {
		networks = append(networks, s.data)
	}
	return networks
}

func (s subnet) reaches(via netip.Addr) bool {
	return s.prefix.Contains(via) || via.Is6() && via.IsLinkLocalUnicast() && s.prefix.Addr().Is6()
}

// everywhere returns the network that holds every address of a family.
func everywhere(like netip.Addr) netip.Prefix { return netip.PrefixFrom(like, 0).Masked() }

func netmask(prefix netip.Prefix) string {
	mask, _ := netip.AddrFromSlice(net.CIDRMask(prefix.Bits(), prefix.Addr().BitLen()))
	return mask.String()
}
