package match

import (
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/identity"
	"github.com/metalsync/metalsync/inventory"
)

// misled reports whether a host's address leads to a machine that is not its own. It must then not
// take that machine's record or node, which it would keep once the address is corrected.
func (m *matcher) misled(f *facts.Facts, node *drift.Node) bool {
	lacksMAC, mac := identity.LacksBootMAC(f) && !identity.SerialVouches(f), f.Spec().BootMACAddress
	if node == nil {
		return lacksMAC
	}
	tag, _ := journal.ReadTag(node)
	switch ends := f.Spec().State.Ends(); {
	case node.Name == f.Host.Name, m.byMAC[mac] == node:
		return false
	case namesOneOf(m.fleet.Others, node):
		return true
	case tag == nil:
		return m.meansAnother(f.Host, node)
	case ends && f.Record.Ended != nil:
		return !tag.Identity.Matches(f.Record.Identity) || m.meansAnother(f.Host, node)
	case ends || f.Unread():
		// The machine's NICs have not been read.
		return mac != "" && len(node.Ports) > 0
	}
	return lacksMAC || m.meansAnother(f.Host, node)
}

// meansAnother reports whether boot MACs give the host another node, or the node another host.
func (m *matcher) meansAnother(host *inventory.Host, node *drift.Node) bool {
	if own := m.byMAC[host.Spec.BootMACAddress]; own != nil {
		return own != node
	}
	if m.bootMACs == nil {
		m.bootMACs = map[string]bool{}
		for _, host := range slices.Concat(m.fleet.Hosts, m.fleet.Others) {
			m.bootMACs[host.Spec.BootMACAddress] = true
		}
	}
	return host.Spec.BootMACAddress != "" && slices.ContainsFunc(node.Ports, func(port drift.Port) bool { return m.bootMACs[port.MAC] })
}
