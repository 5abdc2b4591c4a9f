package pass

import (
	"cmp"
	"slices"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan"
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

	engine       *Engine
	journal      *journal.Journal
	capabilities nodespec.Capabilities
	now          time.Time
	// sights holds each host's inputs as of the round, by name.
	sights map[string]seen
}

type seen struct {
	host    *inventory.Host
	inputs  plan.Inputs
	sending bool
}

// Snapshot reports on the last round.
func (e *Engine) Snapshot() *Snapshot {
	src, r := &e.source, &e.last
	s := &Snapshot{Inventory: src.inventory, engine: e, capabilities: e.nodes.capabilities}
	j := cmp.Or(e.ledger.working, e.ledger.stored, &journal.Journal{})
	s.Site = j.Site
	if e.outage != nil {
		s.Report = plan.Unobserved(&plan.Site{Policy: e.o.Policy, Commit: src.commit}, src.hosts, j.Records, *e.outage)
	} else {
		s.Report, s.Offers = plan.Report(r.site, r.situations, r.decisions, src.inventory.Grants)
		s.Nodes = append([]*drift.Node{}, e.nodes.list()...)
		s.journal = e.frozen(j)
		s.now = r.site.Now
		s.sights = make(map[string]seen, len(src.hosts))
		for i := range src.hosts {
			situation := &r.situations[i]
			s.sights[situation.Host.Name] = seen{situation.Host, situation.Inputs, situation.Sending}
		}
	}
	s.Report.Notices, s.Report.Problems = e.notices(), src.inventory.Problems
	s.Report.StaleGrants = ownGrants(s.Report.StaleGrants, src.others)
	return s
}

// frozen returns the site and the records as they are now. Records change in place only when a step
// lands, and act gives new steps a copy, so they can be shared while no step is out.
func (e *Engine) frozen(j *journal.Journal) *journal.Journal {
	if len(e.flights) > 0 {
		return j.Clone()
	}
	return &journal.Journal{Site: j.Site, Records: j.Records}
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
