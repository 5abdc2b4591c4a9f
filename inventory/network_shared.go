package inventory

import "net/netip"

// claims are the values that only one host may have, with the first host and field to give each.
type claims struct {
	res   *resolver
	first map[string]claim
}

type claim struct {
	host int
	link Link
	key  string
}

func (c claim) field() string {
	if c.link.Name == "" {
		return c.key
	}
	return c.link.field(c.key)
}

// findSharedNetworks breaks hosts that have the same NIC, switch port or address. A host that is
// ending may hand them on.
func (res *resolver) findSharedNetworks() {
	all, declared := claims{res, map[string]claim{}}, false
	for i := range res.Stable {
		spec := &res.Stable[i].Spec
		if spec.Network == nil || spec.State.Ends() {
			continue
		}
		declared = true
		for name, nic := range spec.Network.NICs() {
			all.add("MAC", nic.MACAddress, claim{i, Link{"ethernets", name}, "macAddress"})
			all.add("switch port", nic.switchPort(), claim{i, Link{"ethernets", name}, "port"})
		}
		for link, addressing := range spec.Network.Links() {
			for _, text := range addressing.Addresses {
				if prefix, err := netip.ParsePrefix(text); err == nil && !prefix.Addr().IsLinkLocalUnicast() {
					all.add("address", prefix.Addr().String(), claim{i, link, "addresses"})
				}
			}
		}
	}
	for i := range res.Stable {
		// Two boot MACs are compared with each other elsewhere, so none is added here.
		if spec := &res.Stable[i].Spec; declared && !spec.State.Ends() {
			all.check("MAC", spec.BootMACAddress, claim{host: i, key: "bootMACAddress"})
		}
	}
}

func (all claims) add(what, value string, c claim) {
	if value != "" && !all.check(what, value, c) {
		all.first[what+value] = c
	}
}

// check reports whether a value has been claimed, and breaks both hosts if it was by another.
func (all claims) check(what, value string, c claim) bool {
	other, taken := all.first[what+value]
	if taken && other.host != c.host {
		message := "duplicate " + what + " " + quote(value)
		all.res.blame(c.host, all.res.Stable[other.host], c.field(), message)
		all.res.blame(other.host, all.res.Stable[c.host], other.field(), message)
	}
	return taken
}
