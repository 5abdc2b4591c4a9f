// Package ports says how a node's ports and port groups differ from a host's network, and from its
// machine once NICs have been replaced. What the host does not declare is left as it is.
package ports

import (
	"cmp"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/inventory"
)

// Change is one difference, and the write that ends it.
type Change struct {
	// Action is empty for a difference that must wait for another change.
	Action drift.Action
	// Port or Group is as it should become. With a removal, it is as it is.
	Port  drift.Port
	Group drift.PortGroup
	// Subject names it, and Want and Have are words for people.
	Subject, Want, Have string
}

// Changes lists the differences, in an order in which Ironic takes them. The boot port is among them
// only if the host declares that NIC, or the port replaces another.
func Changes(f *facts.Facts) []Change {
	if f.Spec().State.Ends() {
		return nil
	}
	swaps := replacements(f)
	if f.Spec().Network == nil && len(swaps)+len(f.Node.PortGroups) == 0 {
		return nil
	}
	w := wiring{f: f, node: f.Node, network: cmp.Or(f.Spec().Network, &inventory.Network{}), swaps: swaps}
	w.matchGroups()
	return slices.Concat(w.groupChanges(), w.swapChanges(), w.leftOverPorts(), w.declaredPorts(), w.leftOverGroups())
}

// wiring is what Changes works from.
type wiring struct {
	f       *facts.Facts
	node    *drift.Node
	network *inventory.Network
	swaps   []swap
	// groups has the port group of each bond that has one.
	groups map[string]*drift.PortGroup
}

func (w *wiring) declaredPorts() (changes []Change) {
	for name, nic := range w.network.NICs() {
		have := nodespec.PortOf(w.node, nic.MACAddress)
		if have == nil && (Lacks(w.f, nic) || w.takesOver(nic.MACAddress)) {
			continue
		}
		boot := w.f.Spec().BootMACAddress
		want := w.declare(name, *cmp.Or(have, &drift.Port{MAC: nic.MACAddress, PXE: boot == "" || boot == nic.MACAddress}))
		change := Change{Action: drift.AddPort, Port: w.acceptable(want), Subject: name, Want: w.describe(want), Have: "none"}
		switch {
		case have == nil:
		case same(want, *have):
			continue
		case same(change.Port, *have):
			change.Action, change.Have = "", w.describe(*have)
		default:
			change.Action, change.Have = drift.UpdatePort, w.describe(*have)
		}
		changes = append(changes, change)
	}
	return changes
}

// declare lays what the host says of a NIC over its port.
func (w *wiring) declare(name string, port drift.Port) drift.Port {
	nic, bond := w.network.Ethernets[name], w.network.BondOf(name)
	port.LocalLink = nodespec.LocalLink(nic, port.LocalLink)
	port.PhysicalNetwork = cmp.Or(nic.PhysicalNetwork, port.PhysicalNetwork)
	if group := w.groups[bond]; group != nil {
		port.Group = group.UUID
		for _, peer := range w.peers(port) {
			port.PhysicalNetwork = cmp.Or(port.PhysicalNetwork, peer.PhysicalNetwork)
		}
	} else if bond == "" && w.manages(port.Group) {
		port.Group = ""
	}
	return port
}

// acceptable keeps a port out of its group while another member has another physical network, which Ironic refuses.
func (w *wiring) acceptable(port drift.Port) drift.Port {
	if slices.ContainsFunc(w.peers(port), func(peer drift.Port) bool { return peer.PhysicalNetwork != port.PhysicalNetwork }) {
		port.Group = ""
	}
	return port
}

// peers returns the other members of a port's group.
func (w *wiring) peers(port drift.Port) (peers []drift.Port) {
	for _, other := range w.node.Ports {
		if port.Group != "" && other.Group == port.Group && other.MAC != port.MAC {
			peers = append(peers, other)
		}
	}
	return peers
}

// leftOverPorts finds the ports of undeclared NICs that hold a declared NIC's switch port, or a place in a bond.
func (w *wiring) leftOverPorts() (changes []Change) {
	// While a declared NIC is not in the machine, one that is there may be what was meant.
	mistyped := false
	for _, nic := range w.network.Ethernets {
		mistyped = mistyped || Lacks(w.f, nic)
	}
	for _, have := range w.node.Ports {
		if w.network.NICWith(have.MAC) != "" || w.replaced(have.MAC) || mistyped && !gone(w.f, have.MAC) {
			continue
		}
		want := have
		if w.manages(have.Group) {
			want.Group = ""
		}
		for _, nic := range w.network.Ethernets {
			if nodespec.LeadsTo(have.LocalLink, nic) {
				want.LocalLink = nil
			}
		}
		if same(want, have) {
			continue
		}
		change := Change{Action: drift.UpdatePort, Port: want, Subject: have.MAC, Want: w.describe(want), Have: w.describe(have)}
		if have.MAC != w.f.Spec().BootMACAddress && gone(w.f, have.MAC) {
			change.Action, change.Port, change.Want = drift.RemovePort, have, "none"
		}
		changes = append(changes, change)
	}
	return changes
}

func same(a, b drift.Port) bool {
	return a.MAC == b.MAC && a.PXE == b.PXE && a.Group == b.Group && a.PhysicalNetwork == b.PhysicalNetwork && nodespec.SameLink(a.LocalLink, b.LocalLink)
}

func (w *wiring) describe(port drift.Port) string {
	words := []string{port.MAC}
	if link := nodespec.DescribeLink(port.LocalLink); link != "" {
		words = append(words, "to "+link)
	}
	if port.PhysicalNetwork != "" {
		words = append(words, "on "+port.PhysicalNetwork)
	}
	if port.Group != "" {
		words = append(words, "in "+cmp.Or(w.bondOf(port.Group), "another port group"))
	}
	return strings.Join(words, " ")
}
