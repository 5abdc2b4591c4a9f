// Package match is the planner's first stage. It gives each host its record and its node, by what
// the machine is rather than by what it is called, and notes where hosts stand in each other's way.
package match

import (
	"cmp"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/inventory"
)

// Fleet is what is to be paired up.
type Fleet struct {
	// Hosts and their Inputs, in the same order.
	Hosts  []*inventory.Host
	Inputs []facts.Inputs
	// Others are the declared hosts that another shard selects.
	Others []*inventory.Host
	// Nodes are in a stable order.
	Nodes []*drift.Node
	// AllNodes is set where Nodes leaves out those of hosts that are not to be paired again.
	AllNodes []*drift.Node
	// Unlisted are those of other conductor groups and shards, where they were read.
	Unlisted []*drift.Node
	// Names holds the addresses of the BMC names that have been looked up. If it is nil, none will be.
	Names   map[string][]string
	Records journal.Records
}

// Result is a fleet, paired up.
type Result struct {
	Site *facts.Site
	// Hosts begins with the fleet's, in their order. The records and nodes that none has follow.
	// Each record is in one entry, whose Key may be new.
	Hosts []*facts.Facts
	// Unresolved are the names of BMCs that some host waits to have looked up.
	Unresolved []string
}

// Pair matches a fleet.
func Pair(site facts.Site, fleet Fleet) Result {
	fleet.Nodes, fleet.Unlisted = withoutTrials(fleet.Nodes), withoutTrials(fleet.Unlisted)
	m := &matcher{site: &site, fleet: fleet, takenRecords: make(map[string]bool, len(fleet.Records))}
	m.hosts = make([]*facts.Facts, len(fleet.Hosts), len(fleet.Hosts)+16)
	for i, host := range fleet.Hosts {
		m.hosts[i] = &facts.Facts{Site: m.site, Key: host.Name, Host: host, Inputs: fleet.Inputs[i]}
	}
	nameImages(m.hosts)
	m.indexNodes()
	m.matchRecords()
	m.matchNodes()
	m.addRest()
	m.findConflicts()
	unresolved := m.findRivals()
	m.findChildren()
	site.TooManyStops = site.StopsPerChange != nil && countStops(m.hosts) > *site.StopsPerChange
	claims := func(node *drift.Node) bool {
		tag, _ := journal.ReadTag(node)
		return tag != nil && tag.Site == site.Site && tag.Repository != ""
	}
	site.MustClaim = !site.ReadOnly && !site.Unasked && !slices.ContainsFunc(fleet.Nodes, claims) && !slices.ContainsFunc(fleet.AllNodes, claims)
	return Result{Site: m.site, Hosts: m.hosts, Unresolved: unresolved}
}

type matcher struct {
	site         *facts.Site
	fleet        Fleet
	hosts        []*facts.Facts
	takenRecords map[string]bool
	takenNodes   map[string]int
	byUUID       map[string]*drift.Node
	byName       map[string]*drift.Node
	byMAC        map[string]*drift.Node
	// addresses and byIdentity hold the nodes that no record has led to, by BMC endpoint and by tag.
	addresses  map[string][]addressed
	byIdentity map[journal.Identity]*drift.Node
	// bootMACs holds those of all declared hosts, once it has been needed.
	bootMACs map[string]bool
	// recordOf gives, by node UUID, the key of a record that no host had taken.
	recordOf map[string]string
}

// withoutTrials leaves out the nodes that exist only to be validated. Any site that shares the
// Ironic may list one while it lasts, and would take it for an orphan, or for a rival of a new host.
func withoutTrials(nodes []*drift.Node) []*drift.Node {
	isTrial := func(node *drift.Node) bool {
		return strings.HasPrefix(node.Name, facts.TrialPrefix) && node.ProvisionState == provision.Enroll && nodespec.NodeAddress(node).Host == facts.TrialBMC
	}
	if !slices.ContainsFunc(nodes, isTrial) {
		return nodes
	}
	return slices.DeleteFunc(slices.Clone(nodes), isTrial)
}

// nameImages works out each declared image once, since a fleet has few.
func nameImages(hosts []*facts.Facts) {
	type declared struct {
		inventory.Image
		inventory.CustomDeploy
	}
	named := map[declared]*journal.Image{}
	for i := range hosts {
		if spec := hosts[i].Spec(); spec.Image != nil {
			key := declared{Image: *spec.Image}
			if spec.CustomDeploy != nil {
				key.CustomDeploy = *spec.CustomDeploy
			}
			if named[key] == nil {
				named[key] = new(hosts[i].WantedImage())
			}
			hosts[i].Named = named[key]
		}
	}
}

// countStops counts all that are still to be made, since Git does not say which of them one person
// meant as one change.
func countStops(hosts []*facts.Facts) (stops int) {
	for _, f := range hosts {
		if f.WantsStop() || f.Host != nil && f.Host.Contested && f.Uncontested().WantsStop() {
			stops++
		}
	}
	return stops
}

func (m *matcher) findChildren() {
	for _, node := range m.fleet.Nodes {
		if name := cmp.Or(node.Name, node.UUID); node.Parent == node.UUID {
			m.site.SelfParent = name
		} else if i, ok := m.takenNodes[node.Parent]; ok {
			m.hosts[i].Children = append(m.hosts[i].Children, name)
		}
	}
}

// addRest gives an entry to each record and node that no host has.
func (m *matcher) addRest() {
	keys := make(map[string]bool, len(m.hosts))
	for i := range m.hosts {
		keys[m.hosts[i].Key] = true
	}
	others := map[string]*inventory.Host{}
	for _, host := range m.fleet.Others {
		others[host.Name] = host
	}
	otherAt := m.byBMC(m.fleet.Others)
	add := func(key string, record journal.Record, node *drift.Node) {
		for keys[key] {
			key = "@" + strings.TrimPrefix(key, "@") + "+"
		}
		keys[key] = true
		host := others[key]
		if host == nil && node != nil {
			host = cmp.Or(others[node.Name], otherAt(node))
		}
		m.hosts = append(m.hosts, &facts.Facts{Site: m.site, Key: key, Record: record, Host: host, Leaving: host != nil})
		m.pair(len(m.hosts)-1, node)
	}
	for _, key := range m.freeRecords() {
		record := *m.fleet.Records[key]
		node := m.byUUID[record.Node.UUID]
		if node != nil && (!m.free(node) || m.elsewhere(node)) {
			record.GiveUpNode()
			node = nil
		}
		add(key, record, node)
	}
	for _, host := range m.fleet.Others {
		// Its machine will have no node to show what it holds, should it come to this shard.
		if host.Spec.State.Ends() && host.Address.Host != "" && !keys[host.Name] {
			add(host.Name, journal.Record{BMC: journal.BMCOf(host.Address), Disks: disks.State{}.Apply(disks.Doubted{})}, nil)
		}
	}
	for _, node := range m.fleet.Nodes {
		// Another shard's host has a node of ours again if Ironic is restored to before the handover.
		if m.free(node) && (m.ours(node) || !m.elsewhere(node) && !m.beingHandedOver(node) && others[node.Name] == nil && otherAt(node) == nil) {
			add("@"+node.UUID, journal.Record{}, node)
		}
	}
}

// freeRecords returns the keys of those that no host has taken, in order.
func (m *matcher) freeRecords() (keys []string) {
	for key := range m.fleet.Records {
		if !m.takenRecords[key] {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

func (m *matcher) ours(node *drift.Node) bool {
	tag, _ := journal.ReadTag(node)
	return tag != nil && tag.Site == m.site.Site
}

// elsewhere reports whether a node is another site's concern.
func (m *matcher) elsewhere(node *drift.Node) bool {
	tag, _ := journal.ReadTag(node)
	return tag != nil && tag.Site != "" && tag.Site != m.site.Site
}

// beingHandedOver reports whether another site is giving a node up. If nobody takes it, it is that site's orphan.
func (m *matcher) beingHandedOver(node *drift.Node) bool {
	tag, _ := journal.ReadTag(node)
	return tag != nil && tag.Site == "" && tag.From != "" && tag.From != m.site.Site
}

// byBMC finds the other shard's host for a node that was renamed as it moved.
func (m *matcher) byBMC(others []*inventory.Host) func(*drift.Node) *inventory.Host {
	byEndpoint := map[string][]*inventory.Host{}
	for _, host := range others {
		endpoint := journal.BMCOf(host.Address).Controller()
		byEndpoint[endpoint] = append(byEndpoint[endpoint], host)
	}
	return func(node *drift.Node) *inventory.Host {
		if len(byEndpoint) == 0 {
			return nil
		}
		bmc := journal.BMCOf(nodespec.NodeAddress(node))
		for _, host := range byEndpoint[bmc.Controller()] {
			if bmc.Same(journal.BMCOf(host.Address)) && !host.Spec.State.Ends() && !m.meansAnother(host, node) {
				return host
			}
		}
		return nil
	}
}
