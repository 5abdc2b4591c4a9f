package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/inventory"
)

// Fleet is what Match pairs up.
type Fleet struct {
	// Hosts and their Inputs, in the same order.
	Hosts  []*inventory.Host
	Inputs []Inputs
	// Others are the declared hosts that another shard selects.
	Others []*inventory.Host
	// Nodes are in a stable order.
	Nodes []*drift.Node
	// Unlisted are those of other conductor groups and shards, where they were read.
	Unlisted []*drift.Node
	// Names holds the addresses of the BMC names that have been looked up. If it is nil, none will be.
	Names   map[string][]string
	Records map[string]journal.Record
}

// Match gives each host its record and its node, by what the machine is rather than by what it
// is called. The records and nodes that remain get situations of their own. Each record of the
// fleet is in one situation, whose Key may be new.
func Match(site *Site, fleet Fleet) []Situation {
	fleet.Nodes, fleet.Unlisted = withoutTrials(fleet.Nodes), withoutTrials(fleet.Unlisted)
	m := &matcher{site: site, fleet: fleet, takenRecords: make(map[string]bool, len(fleet.Records))}
	m.situations = make([]Situation, len(fleet.Hosts), len(fleet.Hosts)+16)
	for i, host := range fleet.Hosts {
		m.situations[i] = Situation{Site: site, Key: host.Name, Host: host, Inputs: fleet.Inputs[i]}
	}
	nameImages(m.situations)
	m.matchRecords()
	m.matchNodes()
	m.addRest()
	m.findConflicts()
	m.findRivals()
	m.findChildren()
	site.tooManyStops = tooManyStops(site, m.situations)
	site.unclaimed = !site.Idle && !site.Unasked && !slices.ContainsFunc(fleet.Nodes, func(node *drift.Node) bool {
		tag, _ := journal.ReadTag(node)
		return tag != nil && tag.Site == site.Site && tag.Repository != ""
	})
	return m.situations
}

func (m *matcher) findChildren() {
	for _, node := range m.fleet.Nodes {
		if name := cmp.Or(node.Name, node.UUID); node.Parent == node.UUID {
			m.site.selfParent = name
		} else if i, ok := m.takenNodes[node.Parent]; ok {
			m.situations[i].children = append(m.situations[i].children, name)
		}
	}
}

// Keep reports whether a record is worth a place in the journal.
func Keep(s *Situation) bool {
	r := s.Record
	stays := !s.Leaving && (s.Host != nil || s.Node != nil || r.Owned)
	notHandedOver := s.Node != nil && s.ours()
	hasPast := r.Ended != nil || len(r.Past) > 0 || s.contents().Generation > 0 || s.contents().Kind == disks.Unknown
	return stays || notHandedOver || hasPast || s.Unparsed[r.File]
}

type matcher struct {
	site         *Site
	fleet        Fleet
	situations   []Situation
	takenRecords map[string]bool
	takenNodes   map[string]int
	byUUID       map[string]*drift.Node
	byName       map[string]*drift.Node
	byMAC        map[string]*drift.Node
	// addresses and byIdentity hold the nodes that no record has led to, by BMC endpoint and by tag.
	addresses  map[string][]addressed
	byIdentity map[journal.Identity]*drift.Node
	// recordOf gives, by node UUID, the key of a record that no host had taken.
	recordOf map[string]string
}

// addRest gives a situation to each record and node that no host has.
func (m *matcher) addRest() {
	keys := make(map[string]bool, len(m.situations))
	for i := range m.situations {
		keys[m.situations[i].Key] = true
	}
	others := map[string]*inventory.Host{}
	for _, host := range m.fleet.Others {
		others[host.Name] = host
	}
	otherAt := m.othersByBMC()
	add := func(key string, record journal.Record, node *drift.Node) {
		for keys[key] {
			key = "@" + strings.TrimPrefix(key, "@") + "+"
		}
		keys[key] = true
		s := Situation{Site: m.site, Key: key, Record: record}
		s.Host = others[key]
		if s.Host == nil && node != nil {
			s.Host = cmp.Or(others[node.Name], otherAt(node))
		}
		s.Leaving = s.Host != nil
		m.situations = append(m.situations, s)
		m.pair(len(m.situations)-1, node)
	}
	var rest []string
	for key := range m.fleet.Records {
		if !m.takenRecords[key] {
			rest = append(rest, key)
		}
	}
	slices.Sort(rest)
	for _, key := range rest {
		record := m.fleet.Records[key]
		node := m.byUUID[record.Node]
		if node != nil && (!m.free(node) || m.elsewhere(node)) {
			// Its node has gone to a host or to another site. What it knew of the machine stays.
			record.Node, record.Owned, node = "", false, nil
			record.Clock, record.Pending, record.Outage = journal.Clock{}, nil, nil
		}
		add(key, record, node)
	}
	for _, host := range m.fleet.Others {
		// Its machine will have no node to show what it holds, should it come to this shard.
		if host.Spec.State.Ends() && host.Address.Host != "" && !keys[host.Name] {
			add(host.Name, journal.Record{BMC: bmcOf(host.Address), Disks: disks.State{}.Apply(disks.Doubted{})}, nil)
		}
	}
	for _, node := range m.fleet.Nodes {
		// Another shard's host has a node of ours again if Ironic is restored to before the handover.
		tag, _ := journal.ReadTag(node)
		ours := tag != nil && tag.Site == m.site.Site
		if m.free(node) && (ours || !m.elsewhere(node) && !m.passing(node) && others[node.Name] == nil && otherAt(node) == nil) {
			add("@"+node.UUID, journal.Record{}, node)
		}
	}
}

// elsewhere reports whether a node is another site's concern.
func (m *matcher) elsewhere(node *drift.Node) bool {
	tag, _ := journal.ReadTag(node)
	return tag != nil && tag.Site != "" && tag.Site != m.site.Site
}

// passing reports whether another site is handing a node over. If nobody takes it, it is that site's orphan.
func (m *matcher) passing(node *drift.Node) bool {
	tag, _ := journal.ReadTag(node)
	return tag != nil && tag.Site == "" && tag.From != "" && tag.From != m.site.Site
}

// othersByBMC finds the other shard's host for a node that was renamed as it moved.
func (m *matcher) othersByBMC() func(*drift.Node) *inventory.Host {
	byEndpoint := map[string][]*inventory.Host{}
	for _, host := range m.fleet.Others {
		endpoint := bmcOf(host.Address).Controller()
		byEndpoint[endpoint] = append(byEndpoint[endpoint], host)
	}
	return func(node *drift.Node) *inventory.Host {
		if len(byEndpoint) == 0 {
			return nil
		}
		bmc := bmcOf(nodespec.NodeAddress(node))
		for _, host := range byEndpoint[bmc.Controller()] {
			if bmc.Same(bmcOf(host.Address)) && !host.Spec.State.Ends() {
				return host
			}
		}
		return nil
	}
}
