package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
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

	o            *Options
	bmcs         *bmcPoller
	journal      *journal.Journal
	capabilities nodespec.Capabilities
	now          time.Time
	origins      map[string]facts.Origin
	// hosts holds each host as of the round, by name.
	hosts map[string]hostInputs
}

type hostInputs struct {
	host    *inventory.Host
	inputs  facts.Inputs
	sending bool
}

// Snapshot reports on the last round.
func (e *Engine) Snapshot() *Snapshot {
	src, r, j := e.source, &e.last, e.journal.latest()
	s := &Snapshot{Inventory: src.inventory, Site: j.Site, o: e.o, bmcs: e.bmcs, capabilities: e.nodes.capabilities}
	if e.unobserved != nil {
		s.Report = report.Unobserved(e.o.Policy.Site, src.commit, src.hosts, j.Records, e.unobserved.Status)
	} else {
		s.Report, s.Offers = r.Report(src.inventory.Grants), r.Offers()
		s.Nodes, s.now = append([]*drift.Node{}, e.nodes.list()...), r.Site.Now
		// Only the end of a step changes this map of records in place, so it can be shared while no step is out.
		s.journal = &journal.Journal{Site: j.Site, Records: j.Records}
		if e.sender.out > 0 {
			s.journal = j.Clone()
		}
		s.origins = r.Site.Origins
		s.hosts = make(map[string]hostInputs, len(src.hosts))
		for i := range src.hosts {
			f := &r.Hosts[i]
			s.hosts[f.Host.Name] = hostInputs{f.Host, f.Inputs, f.Sending}
		}
	}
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
	return s.o.scrubbed(s.Nodes[i], s.hosts[host].host)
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
