package match

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/identity"
	"github.com/metalsync/metalsync/inventory"
)

// rivals finds the nodes that no host has and that may drive a host's machine under another name.
type rivals struct {
	byMAC, byMark map[string]*drift.Node
	byController  map[string][]*drift.Node
	// names are the host names of their BMCs, and obscure is set if one of those leads nowhere for
	// us while its node has no port to go by.
	names   []string
	obscure bool
}

func (m *matcher) indexRivals() *rivals {
	x := &rivals{byMAC: map[string]*drift.Node{}, byMark: map[string]*drift.Node{}, byController: map[string][]*drift.Node{}}
	for _, node := range slices.Concat(m.fleet.Nodes, m.fleet.Unlisted) {
		if !m.undeclared(node) {
			continue
		}
		for _, port := range node.Ports {
			x.byMAC[port.MAC] = node
		}
		x.byMark[markOf(node)] = node
		address := nodespec.NodeAddress(node)
		for _, key := range m.controllers(address) {
			x.byController[key] = append(x.byController[key], node)
		}
		if found, looked := m.fleet.Names[address.Host]; isName(address.Host) {
			x.names = append(x.names, address.Host)
			x.obscure = x.obscure || looked && len(found) == 0 && len(node.Ports) == 0
		}
	}
	return x
}

// undeclared reports whether there is a node, and no host of this site has it.
func (m *matcher) undeclared(node *drift.Node) bool {
	return node != nil && (m.holder(node) == nil || !m.holder(node).Declared())
}

func isName(host string) bool {
	_, err := netip.ParseAddr(host)
	return host != "" && err != nil && !strings.HasSuffix(host, ".invalid")
}

// ipmiPort and the default ports of HTTP are all one controller's.
const ipmiPort = 623

// controllers returns a key for each address that a BMC is known to have.
func (m *matcher) controllers(address inventory.Address) (keys []string) {
	if address.Port == ipmiPort {
		address.Port = 443
	}
	for _, host := range append([]string{address.Host}, m.fleet.Names[address.Host]...) {
		if host != "" {
			keys = append(keys, inventory.Address{Host: host, Port: address.Port}.Key())
		}
	}
	return keys
}

// rivalOf returns a node that has one of the machine's MACs or its BMC, or nil.
func (m *matcher) rivalOf(f *facts.Facts, x *rivals) *drift.Node {
	for _, mac := range identity.MACs(f.Machine) {
		if node := x.byMAC[mac]; node != nil {
			return node
		}
	}
	for _, key := range m.controllers(f.Host.Address) {
		for _, node := range x.byController[key] {
			theirs := f.Host.Address
			if theirs.System = nodespec.NodeAddress(node).System; theirs.Same(f.Host.Address) {
				return node
			}
		}
	}
	// A new board or a new address hides a rival that we have seen. Only a change to its node
	// disproves it, or a name that leads elsewhere while ours leads to the machine.
	node := x.byMark[f.Record.Watch.Rival]
	inSight := !f.Host.Address.Redfish() || f.Machine != nil && identity.Check(f) == nil
	if node == nil || inSight && len(m.fleet.Names[nodespec.NodeAddress(node).Host]) > 0 {
		return nil
	}
	return node
}

// markOf changes with whatever a node says of its machine.
func markOf(node *drift.Node) string {
	return journal.Digest(node.UUID, nodespec.NodeAddress(node).Key(), nodespec.MACs(node))
}

// findRivals keeps a machine that someone else's node may drive from counting as new, and from
// getting a second node. It returns the names that must be looked up first.
func (m *matcher) findRivals() (lookUp []string) {
	var x *rivals
	var unresolved []string
	for i := range m.fleet.Hosts {
		f := m.hosts[i]
		if f.Node != nil || !f.Declared() || !mayNeedNode(f) {
			continue
		}
		if x == nil {
			x = m.indexRivals()
			unresolved = m.unresolved(x.names...)
		}
		node := m.rivalOf(f, x)
		if node != nil {
			f.Rival = markOf(node)
		} else {
			// This is not remembered, since it may be a slip in Git.
			node = x.byMAC[f.Spec().BootMACAddress]
		}
		f.SeenBefore = f.SeenBefore || node != nil || x.obscure
		switch {
		case node != nil && f.Conflict == nil:
			f.Conflict = conflictWith(drift.ReasonNodeConflict, "the node %s has its BMC under another name, or one of its MACs", node)
		case len(x.byController) > 0:
			if own := m.unresolved(f.Host.Address.Host); len(own)+len(unresolved) > 0 {
				f.Awaited = true
				lookUp = append(lookUp, own...)
			}
		}
		if f.Awaited && len(unresolved) > 0 && !slices.Contains(lookUp, unresolved[0]) {
			lookUp = slices.Concat(unresolved, lookUp)
		}
	}
	return lookUp
}

// mayNeedNode is false for a host that has left for good. One that left unwiped can still be retired.
func mayNeedNode(f *facts.Facts) bool {
	state, ended := f.Spec().State, f.Record.Ended
	return state != inventory.Released && (ended == nil || !state.Ends() || state == inventory.Retired && ended.State != state)
}

// unresolved returns the host names that are still to be looked up.
func (m *matcher) unresolved(hosts ...string) []string {
	return slices.DeleteFunc(slices.Clone(hosts), func(host string) bool {
		_, looked := m.fleet.Names[host]
		return looked || m.fleet.Names == nil || !isName(host)
	})
}
