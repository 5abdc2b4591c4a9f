package pass

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"net/netip"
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
	// Inventory was read from Files, the tree of Report.Commit.
	Inventory *inventory.Inventory
	Files     fs.FS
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
	s := &Snapshot{Inventory: src.inventory, Files: src.files, engine: e, capabilities: e.nodes.capabilities}
	j := cmp.Or(e.ledger.working, e.ledger.stored, &journal.Journal{})
	if s.Site = j.Site; e.outage != nil {
		s.Report = plan.Unobserved(&plan.Site{Policy: e.o.Policy, Commit: src.commit}, src.hosts, j.Records, *e.outage)
	} else {
		s.Report, s.Offers = plan.Report(r.site, r.situations, r.decisions, src.inventory.Grants)
		s.Nodes, s.journal, s.now = append([]*drift.Node{}, e.nodes.list()...), e.frozen(j), r.site.Now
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

// Probes holds the readings of BMCs that only a pull request names, by host.
type Probes map[string]plan.Inputs

// Preview returns the report that another inventory would give on these observations, and the
// hosts whose BMCs have not been read. It uses no secret and makes no request. It returns nil
// while Ironic cannot be compared with.
func (s *Snapshot) Preview(inv *inventory.Inventory, probes Probes) (report *drift.Report, unprobed []*inventory.Host) {
	if s.Nodes == nil {
		return nil, nil
	}
	o := &s.engine.o
	d := o.declare(s.Report.Commit, nil, inv)
	byBMC := make(map[inventory.BMC]seen, len(s.sights))
	for _, known := range s.sights {
		byBMC[known.host.Spec.BMC] = known
	}
	fleet := plan.Fleet{Hosts: d.hosts, Inputs: make([]plan.Inputs, len(d.hosts)), Others: d.others, Nodes: s.Nodes, Records: s.journal.Records}
	sending := make([]bool, len(d.hosts))
	for i, host := range d.hosts {
		known, read := s.sights[host.Name]
		if !read || known.host.Spec.BMC != host.Spec.BMC {
			known, read = byBMC[host.Spec.BMC]
		}
		inputs, probed := probes[host.Name]
		switch {
		case read && len(known.host.Errors) == 0:
			inputs, sending[i] = known.carriedTo(host), known.sending
		case !probed && len(host.Errors) == 0:
			if inputs = s.suppose(host); inputs.Unreadable == nil && host.Address.Redfish() {
				unprobed = append(unprobed, host)
			}
		}
		if inputs.Image = (plan.ImageCheck{}); host.Spec.Image != nil {
			if err := o.Images.Permitted(*host.Spec.Image); err != nil {
				inputs.Image.Forbidden = err.Error()
			}
		}
		fleet.Inputs[i] = inputs
	}
	site := o.site(&d, s.journal, s.capabilities, s.now)
	situations := plan.Match(site, fleet)
	for i := range situations {
		situations[i].Sending = i < len(sending) && sending[i]
		situations[i].Node = s.engine.scrubbed(situations[i].Node, situations[i].Host)
	}
	decisions := plan.DecideAll(situations)
	notices := plan.Admit(site, situations, decisions, s.journal.Site.Wipes)
	report, _ = plan.Report(site, situations, decisions, inv.Grants)
	report.Notices, report.Problems, report.StaleGrants = notices, inv.Problems, ownGrants(report.StaleGrants, d.others)
	return report, unprobed
}

// carriedTo returns a reading as far as it is true of another declaration of the host.
func (known seen) carriedTo(host *inventory.Host) plan.Inputs {
	inputs := known.inputs
	if was, now := nodespec.ConfigDrive(&known.host.Spec), nodespec.ConfigDrive(&host.Spec); !maps.Equal(was, now) {
		versions := maps.Clone(inputs.Secrets.Versions)
		maps.DeleteFunc(versions, func(field, _ string) bool { return was[field] != now[field] })
		inputs.Secrets.Versions, inputs.Secrets.Missing = versions, ""
	}
	if inputs.Machine == nil || len(host.Spec.BIOS) == 0 {
		return inputs
	}
	machine := *inputs.Machine
	machine.BIOS = map[string]string{}
	for name := range host.Spec.BIOS {
		if _, asked := known.host.Spec.BIOS[name]; !asked {
			machine.BIOS[name] = "(not read yet)"
		}
	}
	maps.Copy(machine.BIOS, inputs.Machine.BIOS)
	inputs.Machine = &machine
	return inputs
}

// suppose returns the inputs of a host whose BMC is not asked. Not even its name is looked up.
func (s *Snapshot) suppose(host *inventory.Host) plan.Inputs {
	var inputs plan.Inputs
	if _, err := netip.ParseAddr(host.Address.Host); err == nil {
		if err := s.engine.o.Allow.Check(context.Background(), host.Address.Host); err != nil {
			inputs.Unreadable = causeOf(err)
		}
	}
	if known, ok := s.sights[host.Name]; ok {
		inputs.Secrets = known.carriedTo(host).Secrets
	}
	return inputs
}

// Probe reads the BMCs of hosts that a pull request declares, within bmc.allow and the login
// budget. The engine's loop must be running.
func (s *Snapshot) Probe(ctx context.Context, hosts []*inventory.Host) (Probes, error) {
	type probed struct {
		name   string
		inputs plan.Inputs
	}
	e, results := s.engine, make(chan probed, len(hosts))
	e.post(func() {
		for _, host := range hosts {
			job := e.newRead(host)
			job.probe = true
			e.reads.addUrgent(func() {
				result := job.run(e.jobs)
				e.post(func() {
					e.countLogins(result)
					results <- probed{host.Name, result.inputs()}
				})
			})
		}
	})
	probes := make(Probes, len(hosts))
	for range hosts {
		select {
		case result := <-results:
			probes[result.name] = result.inputs
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return probes, nil
}
