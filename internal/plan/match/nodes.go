package match

import (
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/identity"
	"github.com/metalsync/metalsync/inventory"
)

type addressed struct {
	bmc  journal.BMC
	node *drift.Node
}

// matchNodes gives each host the node that its record names, and else looks for one by the
// strongest evidence first.
func (m *matcher) matchNodes() {
	for i := range m.hosts {
		if node := m.byUUID[m.hosts[i].Record.Node.UUID]; node != nil {
			m.pair(i, node)
		}
	}
	m.indexUnpaired()
	// A host that has ended leaves its BMC and MAC to whichever replaces it, so it chooses last.
	for _, ended := range []bool{false, true} {
		for _, find := range []func(*facts.Facts) *drift.Node{m.nodeByNameAndBMC, m.nodeByTag, m.nodeByBMC, m.nodeByName, m.nodeByMAC} {
			for i, f := range m.hosts {
				justDeleted := f.Record.Pending != nil && f.Record.Pending.Ending != nil && f.Host.Spec.State.Ends()
				if f.Node != nil || f.Conflict != nil || justDeleted || ended != (f.Record.Ended != nil && f.Host.Spec.State.Ends()) {
					continue
				}
				if node := find(f); m.free(node) && !m.misled(f, node) && m.bringRecord(f, node) {
					m.pair(i, node)
				}
			}
		}
	}
}

func (m *matcher) indexNodes() {
	count := len(m.fleet.Nodes)
	m.takenNodes = make(map[string]int, count)
	m.byUUID = make(map[string]*drift.Node, count)
	m.byName = make(map[string]*drift.Node, count)
	m.byMAC = make(map[string]*drift.Node, count)
	for _, node := range m.fleet.Nodes {
		m.byUUID[node.UUID], m.byName[node.Name] = node, node
		for _, port := range node.Ports {
			m.byMAC[port.MAC] = node
		}
	}
}

// indexUnpaired indexes the nodes and records that no host has yet.
func (m *matcher) indexUnpaired() {
	m.addresses = map[string][]addressed{}
	m.byIdentity = map[journal.Identity]*drift.Node{}
	m.recordOf = map[string]string{}
	for _, node := range m.fleet.Nodes {
		if !m.free(node) {
			continue
		}
		if bmc := journal.BMCOf(nodespec.NodeAddress(node)); bmc.Endpoint != "" {
			m.addresses[bmc.Controller()] = append(m.addresses[bmc.Controller()], addressed{bmc, node})
		}
		if tag, _ := journal.ReadTag(node); tag != nil && tag.Identity != (journal.Identity{}) {
			m.byIdentity[tag.Identity.Plain()] = node
		}
	}
	for key, record := range m.fleet.Records {
		if !m.takenRecords[key] && record.Node.UUID != "" {
			m.recordOf[record.Node.UUID] = key
		}
	}
}

// bringRecord gives a host with a blank record the one that names the node. It reports false if
// there is such a record and the host cannot have it.
func (m *matcher) bringRecord(f *facts.Facts, node *drift.Node) bool {
	key := m.recordOf[node.UUID]
	return key == "" || !f.Record.Blank() || m.takeFirst(f, []string{key})
}

func (m *matcher) free(node *drift.Node) bool {
	if node == nil {
		return false
	}
	_, taken := m.takenNodes[node.UUID]
	return !taken
}

func (m *matcher) pair(i int, node *drift.Node) {
	if m.free(node) {
		m.hosts[i].Node, m.takenNodes[node.UUID] = node, i
	}
}

// nodesAt returns the nodes at a host's BMC that no record had led to.
func (m *matcher) nodesAt(host *inventory.Host) []*drift.Node {
	if len(m.addresses) == 0 {
		return nil
	}
	var nodes []*drift.Node
	bmc := journal.BMCOf(host.Address)
	for _, at := range m.addresses[bmc.Controller()] {
		if at.bmc.Same(bmc) {
			nodes = append(nodes, at.node)
		}
	}
	return nodes
}

func (m *matcher) nodeByNameAndBMC(f *facts.Facts) *drift.Node {
	if node := m.byName[f.Host.Name]; node != nil && slices.Contains(m.nodesAt(f.Host), node) {
		return node
	}
	return nil
}

// nodeByTag leaves a node to its own machine's twin, unless nothing can tell the two apart.
func (m *matcher) nodeByTag(f *facts.Facts) *drift.Node {
	if len(m.byIdentity) == 0 {
		return nil
	}
	node := m.byIdentity[identity.Of(f.Machine).Plain()]
	// Until a node has a port, only its name and BMC tell it from a twin's.
	if node == nil || len(node.Ports) == 0 && namesOneOf(m.fleet.Hosts, node) {
		return nil
	}
	if identity.Likeness(f.Machine, &journal.Record{MACs: nodespec.MACs(node)}) == journal.OtherNICs && !slices.ContainsFunc(node.Ports, func(p drift.Port) bool {
		return p.MAC == f.Spec().BootMACAddress
	}) {
		return nil
	}
	return node
}

// namesOneOf reports whether a node has both the name and the BMC of one of some hosts, which are in order of name.
func namesOneOf(hosts []*inventory.Host, node *drift.Node) bool {
	i, found := slices.BinarySearchFunc(hosts, node.Name, func(host *inventory.Host, name string) int { return strings.Compare(host.Name, name) })
	return found && hosts[i].Address.Same(nodespec.NodeAddress(node))
}

// nodeByBMC finds nothing for a host with errors, whose address may be another's.
func (m *matcher) nodeByBMC(f *facts.Facts) *drift.Node {
	if len(f.Host.Errors) > 0 {
		return nil
	}
	for _, node := range m.nodesAt(f.Host) {
		if m.free(node) {
			return node
		}
	}
	return nil
}

// nodeByName takes a node of the same name whose BMC differs only if something else ties it to
// the host, or if one of the two names no machine.
func (m *matcher) nodeByName(f *facts.Facts) *drift.Node {
	node := m.byName[f.Host.Name]
	if !m.free(node) {
		return nil
	}
	tag, _ := journal.ReadTag(node)
	spec := &f.Host.Spec
	tied := tag != nil || m.byMAC[spec.BootMACAddress] == node || spec.TakeOver && spec.State == inventory.Abandoned
	hostSaysNothing := len(f.Host.Errors) > 0 || f.Host.Address.Host == ""
	nodeSaysNothing := len(node.Ports) == 0 && nodespec.NodeAddress(node).Host == ""
	if tied || hostSaysNothing || nodeSaysNothing {
		return node
	}
	return nil
}

func (m *matcher) nodeByMAC(f *facts.Facts) *drift.Node {
	if !f.Host.Spec.TakeOver {
		return nil
	}
	for _, mac := range append([]string{f.Host.Spec.BootMACAddress}, identity.MACs(f.Machine)...) {
		if node := m.byMAC[mac]; node != nil {
			return node
		}
	}
	return nil
}
