package agent

import (
	"context"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/inventory"
)

// PlanOptions adjust PlanWith. All may be left out, and more may be added.
type PlanOptions struct {
	// Dir stands in for the inventory in Git.
	Dir string
	// Hosts narrows the BMCs that are read. The other hosts are reported as unread. Names are as for [Comparison.Find].
	Hosts []string
	// Parts reads the parts of each of those machines afresh, and lists them in [drift.Machine].
	Parts bool
}

// Comparison is a plan, with what it was made from. Nothing in it may be changed.
type Comparison struct {
	// Report has every finding. Some need the journal, so no function of a host, a node and a machine could give them.
	Report    *drift.Report
	Inventory *inventory.Inventory

	snapshot *engine.Snapshot
	// local is the inventory that stood in for Git's, if one did, and top the directory of its files.
	local *engine.Local
	top   string
}

// PlanWith compares the inventory with Ironic and the BMCs, and writes nothing to Git, Ironic or a BMC.
func (a *Agent) PlanWith(ctx context.Context, o PlanOptions) (*Comparison, error) {
	return planThen(ctx, a, o, func(*engine.Engine, *Comparison) {})
}

// planThen is PlanWith, and lets more be read before the engine closes.
func planThen(ctx context.Context, a *Agent, o PlanOptions, then func(*engine.Engine, *Comparison)) (*Comparison, error) {
	options := a.wired
	options.Log, options.AllParts, options.ListAhead = nil, o.Parts, true
	if len(o.Hosts) > 0 {
		options.Only = meantBy(o.Hosts)
	}
	var top string
	if o.Dir != "" {
		// A directory's grants have yet to be merged, so it is planned as if they were approved.
		options.FindOrigins, options.Policy.Approvals = nil, 0
		var err error
		if options.Local, top, err = localInventory(o.Dir, a.config.Git.Path); err != nil {
			return nil, err
		}
	}
	loop := engine.New(options)
	defer loop.Close()
	snapshot, err := loop.Plan(ctx)
	if err != nil {
		return nil, err
	}
	comparison := &Comparison{Report: snapshot.Report, Inventory: withHosts(*snapshot.Inventory), snapshot: snapshot, local: options.Local, top: top}
	then(loop, comparison)
	return comparison, nil
}

// withHosts fills in Hosts, which the engine does without.
func withHosts(inv inventory.Inventory) *inventory.Inventory {
	all := inv.All()
	inv.Hosts = make([]inventory.Host, len(all))
	for i, host := range all {
		inv.Hosts[i] = *host
	}
	return &inv
}

// Find returns the entry of a host or an orphaned node. A BareMetalHost may be named
// "namespace/name", or without its namespace where that is enough.
func (c *Comparison) Find(name string) (*drift.HostReport, error) { return find(c.Report, name) }

// Node returns Ironic's whole record for an entry of the report, or nil if it has no node.
func (c *Comparison) Node(host *drift.HostReport) *drift.Node {
	if host.Node == nil {
		return nil
	}
	return c.snapshot.Node(host.Name, host.Node.UUID)
}

// Grants returns the grants that the named hosts wait for, or with no names all that any host waits
// for. A named host may also have drift that only a reimage would correct. If one has neither, the
// error says so and no grant is returned. A host whose BMC cannot be read is taken to be the machine
// that the journal knows.
func (c *Comparison) Grants(hosts ...string) ([]inventory.Grant, error) {
	if len(hosts) == 0 {
		grants, _ := awaitedGrants(forGrants(c.snapshot))
		return grants, nil
	}
	return namedGrants(forGrants(c.snapshot), hosts)
}

// Skipped returns the hosts that Grants leaves out when it is given no names, though they may need
// a grant: those that are unknown, blocked, stuck or held, and those that get one only if named.
func (c *Comparison) Skipped() []drift.HostReport {
	_, skipped := awaitedGrants(forGrants(c.snapshot))
	return skipped
}

// Plan is PlanWith for a report alone. dir may be empty.
func (a *Agent) Plan(ctx context.Context, dir string) (*drift.Report, error) {
	comparison, err := a.PlanWith(ctx, PlanOptions{Dir: dir})
	if err != nil {
		return nil, err
	}
	return comparison.Report, nil
}

// Explain is PlanWith and [Comparison.Find] for one host, with a timeline if it is in trouble. It reads
// no other host's BMC.
func (a *Agent) Explain(ctx context.Context, name string) (*drift.HostReport, error) {
	comparison, err := planThen(ctx, a, PlanOptions{Hosts: []string{name}, Parts: true}, func(loop *engine.Engine, c *Comparison) {
		if host, err := c.Find(name); err == nil {
			host.Timeline = loop.Timeline(ctx, host)
		}
	})
	if err != nil {
		return nil, err
	}
	return comparison.Find(name)
}

// Grants is PlanWith and [Comparison.Grants].
func (a *Agent) Grants(ctx context.Context, dir string, hosts ...string) ([]inventory.Grant, error) {
	comparison, err := a.PlanWith(ctx, PlanOptions{Dir: dir, Hosts: hosts})
	if err != nil {
		return nil, err
	}
	return comparison.Grants(hosts...)
}
