package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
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
	Nodes   []*drift.Node
	Records map[string]journal.Record
}

// Match gives each host its record and its node, by what the machine is rather than by what it
// is called. The records and nodes that remain get situations of their own. Each record of the
// fleet is in one situation, whose Key may be new.
func Match(site *Site, fleet Fleet) []Situation {
	m := &matcher{site: site, fleet: fleet, takenRecords: make(map[string]bool, len(fleet.Records))}
	m.situations = make([]Situation, len(fleet.Hosts), len(fleet.Hosts)+16)
	images := map[inventory.Image]*journal.Image{}
	for i, host := range fleet.Hosts {
		m.situations[i] = Situation{Site: site, Key: host.Name, Host: host, Inputs: fleet.Inputs[i]}
		// A fleet has few images, and naming one takes a digest.
		if image := host.Spec.Image; image != nil && host.Spec.CustomDeploy == nil {
			if images[*image] == nil {
				images[*image] = new(imageOf(image, nil))
			}
			m.situations[i].image = images[*image]
		}
	}
	m.matchRecords()
	m.matchNodes()
	m.addRest()
	m.findConflicts()
	return m.situations
}

// Keep reports whether a record is worth a place in the journal.
func Keep(s *Situation) bool {
	r := s.Record
	return s.Host != nil && !s.Leaving || s.Node != nil && (!s.Leaving || s.ours()) || s.Unparsed[r.File] ||
		r.Ended != nil || len(r.Past) > 0 || r.Owned && !s.Leaving || r.Contents.Generation > 0 || r.Contents.Kind == journal.Unknown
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
	// addresses holds the BMC of each node that no record has led to.
	addresses map[string][]addressed
}

type addressed struct {
	bmc  journal.BMC
	node *drift.Node
}

func (m *matcher) matchRecords() {
	var rest []*Situation
	for i := range m.situations {
		s := &m.situations[i]
		record, ok := m.fleet.Records[s.Key]
		unplaced := record.BMC.Endpoint == "" && (!blank(record) || s.Host.Address.Host == "")
		if ok && (len(s.Host.Errors) > 0 || unplaced || record.BMC.Same(bmcOf(s.Host.Address))) && !replaced(s, record) {
			m.take(s, s.Key)
		} else {
			rest = append(rest, s)
		}
	}
	if len(rest) == 0 {
		return
	}
	byIdentity, byEndpoint := map[string][]string{}, map[string][]string{}
	for _, key := range slices.Sorted(maps.Keys(m.fleet.Records)) {
		record := m.fleet.Records[key]
		if name := cmp.Or(record.Identity.UUID, record.Identity.Serial); name != "" {
			byIdentity[name] = append(byIdentity[name], key)
		}
		if record.BMC.Endpoint != "" {
			byEndpoint[record.BMC.Endpoint] = append(byEndpoint[record.BMC.Endpoint], key)
		}
	}
	sameMachine := func(s *Situation) []string {
		seen := IdentityOf(s.Machine)
		return slices.DeleteFunc(slices.Concat(byIdentity[seen.UUID], byIdentity[seen.Serial]), func(key string) bool {
			return !m.fleet.Records[key].Identity.Matches(seen)
		})
	}
	sameBMC := func(s *Situation) []string {
		bmc := bmcOf(s.Host.Address)
		return slices.DeleteFunc(slices.Clone(byEndpoint[bmc.Endpoint]), func(key string) bool {
			record := m.fleet.Records[key]
			gone := record.Ended != nil || record.Node == ""
			return !record.BMC.Same(bmc) || gone && record.Identity.Contradicts(IdentityOf(s.Machine))
		})
	}
	sameName := func(s *Situation) []string {
		record, ok := m.fleet.Records[s.Key]
		// With neither a node nor a reading that agrees, the name may have gone to another machine.
		if ok && !blank(record) && (record.Ended != nil && s.Host.Spec.State.Ends() || record.Ended == nil && (record.Node != "" || s.Awaited || s.Unreadable != nil)) {
			return []string{s.Key}
		}
		return nil
	}
	unread := func(s *Situation) []string {
		if s.Awaited || s.Unreadable != nil {
			return sameName(s)
		}
		return nil
	}
	for _, candidates := range []func(*Situation) []string{sameMachine, unread, sameBMC, sameName} {
		rest = slices.DeleteFunc(rest, func(s *Situation) bool { return m.takeFirst(s, candidates(s)) })
	}
	for _, s := range rest {
		s.seenBefore = len(sameMachine(s))+len(sameBMC(s)) > 0
	}
}

// blank reports whether a record says nothing of any machine.
func blank(record journal.Record) bool {
	return record.Node == "" && record.Contents.Kind == journal.Unseen && record.Ended == nil && record.Pending == nil && len(record.Trouble.Failures) == 0
}

// replaced reports whether a host's name and BMC address have passed to another machine.
func replaced(s *Situation, record journal.Record) bool {
	return record.Ended != nil && !s.Host.Spec.State.Ends() && record.Identity.Contradicts(IdentityOf(s.Machine))
}

func (m *matcher) takeFirst(s *Situation, keys []string) bool {
	for _, key := range keys {
		record := m.fleet.Records[key]
		switch {
		case m.takenRecords[key], len(s.Host.Errors) > 0 && key != s.Key:
			continue
		case key != s.Key && m.site.Frozen != "" && record.Ended == nil && !strings.HasPrefix(key, "@"):
			// The other name may be declared in the file that cannot be read.
			s.Conflict = &Cause{FileUnreadable, fmt.Sprintf("its machine is known as %s, and nothing is taken for renamed while %s cannot be parsed", key, m.site.Frozen)}
			return false
		}
		m.take(s, key)
		return true
	}
	return false
}

func (m *matcher) take(s *Situation, key string) {
	s.Record, m.takenRecords[key] = m.fleet.Records[key], true
}

func (m *matcher) matchNodes() {
	nodes := m.fleet.Nodes
	m.takenNodes = make(map[string]int, len(nodes))
	m.byUUID, m.byName, m.byMAC = make(map[string]*drift.Node, len(nodes)), make(map[string]*drift.Node, len(nodes)), make(map[string]*drift.Node, len(nodes))
	for _, node := range nodes {
		m.byUUID[node.UUID], m.byName[node.Name] = node, node
		for _, port := range node.Ports {
			m.byMAC[port.MAC] = node
		}
	}
	for i := range m.situations {
		if node := m.byUUID[m.situations[i].Record.Node]; node != nil {
			m.pair(i, node)
		}
	}
	m.addresses = map[string][]addressed{}
	byIdentity := map[journal.Identity]*drift.Node{}
	for _, node := range nodes {
		if m.free(node) {
			if bmc := bmcOf(nodespec.NodeAddress(node)); bmc.Endpoint != "" {
				m.addresses[bmc.Endpoint] = append(m.addresses[bmc.Endpoint], addressed{bmc, node})
			}
			if tag, _ := journal.ReadTag(node); tag != nil && tag.Identity != (journal.Identity{}) {
				byIdentity[tag.Identity] = node
			}
		}
	}
	recordOf := map[string]string{}
	for key, record := range m.fleet.Records {
		if !m.takenRecords[key] && record.Node != "" {
			recordOf[record.Node] = key
		}
	}
	byTag := func(s *Situation) *drift.Node { return byIdentity[IdentityOf(s.Machine)] }
	// A host that has ended leaves its BMC and MAC to whichever replaces it, so it chooses last.
	for _, ended := range []bool{false, true} {
		for _, find := range []func(*Situation) *drift.Node{m.nodeByNameAndBMC, byTag, m.nodeByBMC, m.nodeByName, m.nodeByMAC} {
			for i := range m.situations {
				s := &m.situations[i]
				if s.Node != nil || s.Conflict != nil || ended != (s.Record.Ended != nil && s.Host.Spec.State.Ends()) {
					continue
				}
				// A node brings its record along.
				if node := find(s); m.free(node) && (recordOf[node.UUID] == "" || !blank(s.Record) || m.takeFirst(s, []string{recordOf[node.UUID]})) {
					m.pair(i, node)
				}
			}
		}
	}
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
		m.situations[i].Node, m.takenNodes[node.UUID] = node, i
	}
}

// nodesAt returns the nodes at a host's BMC that no record had led to.
func (m *matcher) nodesAt(host *inventory.Host) []*drift.Node {
	if len(m.addresses) == 0 {
		return nil
	}
	var nodes []*drift.Node
	bmc := bmcOf(host.Address)
	for _, at := range m.addresses[bmc.Endpoint] {
		if at.bmc.Same(bmc) {
			nodes = append(nodes, at.node)
		}
	}
	return nodes
}

func (m *matcher) nodeByNameAndBMC(s *Situation) *drift.Node {
	if node := m.byName[s.Host.Name]; node != nil && slices.Contains(m.nodesAt(s.Host), node) {
		return node
	}
	return nil
}

func (m *matcher) nodeByBMC(s *Situation) *drift.Node {
	for _, node := range m.nodesAt(s.Host) {
		if m.free(node) {
			return node
		}
	}
	return nil
}

// nodeByName takes a node of the same name whose BMC differs only if something else ties it to the host.
func (m *matcher) nodeByName(s *Situation) *drift.Node {
	node := m.byName[s.Host.Name]
	if !m.free(node) {
		return nil
	}
	tag, _ := journal.ReadTag(node)
	if tag != nil || len(s.Host.Errors) > 0 || m.byMAC[s.Host.Spec.BootMACAddress] == node || s.Host.Address.Host == "" ||
		s.Host.Spec.TakeOver && s.Host.Spec.State == inventory.Abandoned || nodespec.NodeAddress(node).Host == "" && len(node.Ports) == 0 {
		return node
	}
	return nil
}

func (m *matcher) nodeByMAC(s *Situation) *drift.Node {
	if !s.Host.Spec.TakeOver {
		return nil
	}
	return m.byMAC[s.Host.Spec.BootMACAddress]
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
		if s.Host = others[key]; s.Host == nil && node != nil {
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
			record.Node, record.Owned, record.Clock, record.Pending, record.Outage, node = "", false, journal.Clock{}, nil, nil, nil
		}
		add(key, record, node)
	}
	for _, node := range m.fleet.Nodes {
		if m.free(node) && !m.elsewhere(node) && !m.passing(node) && others[node.Name] == nil && otherAt(node) == nil {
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
		endpoint := bmcOf(host.Address).Endpoint
		byEndpoint[endpoint] = append(byEndpoint[endpoint], host)
	}
	return func(node *drift.Node) *inventory.Host {
		if len(byEndpoint) == 0 {
			return nil
		}
		bmc := bmcOf(nodespec.NodeAddress(node))
		for _, host := range byEndpoint[bmc.Endpoint] {
			if bmc.Same(bmcOf(host.Address)) && !host.Spec.State.Ends() {
				return host
			}
		}
		return nil
	}
}
