package engine

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/report"
	"github.com/metalsync/metalsync/inventory"
)

// Snapshot is the site at one moment. It does not change, and may be used from any goroutine.
type Snapshot struct {
	Report *drift.Report
	// Offers holds, by host, a grant that would allow a reimage that nothing demands.
	Offers map[string]inventory.Grant
	// Inventory is that of Report.Commit.
	Inventory *inventory.Inventory
	// Nodes is nil while Ironic cannot be compared with.
	Nodes []*drift.Node
	// Site is the journal's, as far as it concerns no single host.
	Site journal.Site

	o    *Options
	bmcs *bmcPoller
	// round and resting are nil while Ironic cannot be compared with. hosts begins round's.
	round   *plan.Output
	resting *plan.Resting
	hosts   []*facts.Facts
}

// host returns the facts of a host of this site, or nil.
func (s *Snapshot) host(name string) *facts.Facts {
	if i, found := slices.BinarySearchFunc(s.hosts, name, func(f *facts.Facts, name string) int { return cmp.Compare(f.Host.Name, name) }); found {
		return s.hosts[i]
	}
	return nil
}

// Snapshot reports on the last round.
func (e *Engine) Snapshot() *Snapshot {
	src, r, j := e.source, &e.last, e.journal.latest()
	s := &Snapshot{Inventory: src.inventory, Site: j.Site, o: e.o, bmcs: e.bmcs}
	if e.unobserved != nil {
		s.Report = report.Unobserved(e.o.Policy.Site, src.commit, src.hosts, j.Records, e.unobserved.Status)
	} else {
		s.Report, s.Offers = r.Report(src.inventory.Grants), r.Offers()
		s.Nodes, s.round, s.resting = append([]*drift.Node{}, e.nodes.list()...), r.Clone(), e.resting.Clone()
		s.hosts = s.round.Hosts[:len(src.hosts)]
	}
	e.keepLastKnown(s.Report)
	e.o.point(s.Report)
	s.Report.Notices, s.Report.Problems = e.notices(), src.inventory.Problems
	s.Report.StaleGrants = ownGrants(s.Report.StaleGrants, src.others)
	return s
}

// Node returns the node of a host or an orphan, with no secret in its errors. It is nil if there is none.
func (s *Snapshot) Node(host, uuid string) *drift.Node {
	i, found := slices.BinarySearchFunc(s.Nodes, &drift.Node{UUID: uuid}, byUUID)
	if !found {
		return nil
	}
	return s.o.scrubbed(s.Nodes[i], cmp.Or(s.host(host), &facts.Facts{}).Host)
}

// notices are what concerns the whole site.
func (e *Engine) notices() []string {
	notices := slices.Clone(e.last.Notices)
	if halted := e.halted(); halted != "" {
		notices = append(notices, halted)
	}
	j := e.journal.working
	if j == nil || e.unobserved != nil {
		return notices
	}
	if j.Site.Epoch > 1 && j.Site.RebuiltAt == e.source.commit {
		notices = append(notices, "The journal "+cmp.Or(j.Site.Rebuilt, "was lost")+", and is rebuilt from the nodes' tags. Older grants are void, and no machine counts as new or empty.")
	}
	if rival := e.journal.rival; rival != "" {
		notices = append(notices, "No step would be taken from here: "+rival+".")
	}
	lost := 0
	for key, record := range j.Records {
		// A host that has left for another shard is not ours to enrol.
		if record.Node.Lost() && record.Node.Owned && e.bmcs.byHost[key] != nil {
			lost++
		}
	}
	if lost > 0 {
		notices = append(notices, fmt.Sprintf("%d of this site's nodes vanished from Ironic. Each is enrolled again, and adopted if it was active; no machine is touched for that.", lost))
	}
	return notices
}

// ownGrants leaves out the grants of hosts that another shard selects.
func ownGrants(stale []drift.StaleGrant, others []*inventory.Host) []drift.StaleGrant {
	if len(stale) == 0 {
		return stale
	}
	elsewhere := make(map[string]bool, len(others))
	for _, host := range others {
		elsewhere[host.Name] = true
	}
	return slices.DeleteFunc(stale, func(grant drift.StaleGrant) bool { return elsewhere[grant.Host] })
}
