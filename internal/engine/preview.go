package engine

import (
	"context"
	"maps"
	"net/netip"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/hostfield"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/identity"
	"github.com/metalsync/metalsync/inventory"
)

// Probes holds the readings of BMCs that only a pull request names, by host.
type Probes map[string]facts.Inputs

// Preview returns the report that another inventory would give on these observations, and the
// hosts whose BMCs have not been read. It uses no secret and makes no request. It returns nil
// while Ironic cannot be compared with.
//
// A known machine whose BMC cannot be read is planned from the journal, and keeps its BMCError.
func (s *Snapshot) Preview(inv *inventory.Inventory, probes Probes) (report *drift.Report, unprobed []*inventory.Host) {
	if s.Nodes == nil {
		return nil, nil
	}
	report, _, unprobed = s.auditedPreview(inv, probes)
	return report, unprobed
}

// FromJournal returns the snapshot with the report and the offers of its own preview. Those hold the
// grants that hosts will need once their BMCs can be read.
func (s *Snapshot) FromJournal() *Snapshot {
	if s.Nodes == nil {
		return s
	}
	planned := *s
	planned.Report, planned.Offers, _ = s.auditedPreview(s.Inventory, nil)
	return &planned
}

func (s *Snapshot) preview(inv *inventory.Inventory, probes Probes, resting *plan.Resting) (report *drift.Report, offers map[string]inventory.Grant, unprobed []*inventory.Host) {
	o, j := s.o, &journal.Journal{Site: s.Site, Records: s.round.Records()}
	d := o.declare(s.Report.Commit, nil, inv)
	site := o.site(&d, j, s.round.Site.Capabilities, s.round.Site.Now)
	site.Unasked, site.Origins = true, s.round.Site.Origins
	supposed := &supposedReadings{Snapshot: s, proposed: d.hosts, probes: probes}
	in := resting.Pair(site, d.fleet(s.Nodes, j.Records), supposed)
	in.Wipes = j.Site.Wipes
	unread := map[string]string{}
	for n, f := range in.Matched.Hosts {
		f.Node = o.scrubbed(f.Node, f.Host)
		if n < len(in.Awake) {
			known := supposed.readingOf(f.Host)
			f.Sending = known != nil && known.Sending
			if _, probed := probes[f.Host.Name]; known == nil && !probed && len(f.Host.Errors) == 0 && f.Unreadable == nil && f.Host.Address.Redfish() {
				unprobed = append(unprobed, f.Host)
			}
		}
		if why := goByJournal(f); why != "" {
			unread[f.Host.Name] = why
		}
	}
	out := plan.Round(in)
	report = out.Report(inv.Grants)
	report.Notices = out.Notices
	report.Problems = inv.Problems
	report.StaleGrants = ownGrants(report.StaleGrants, d.others)
	for name, why := range unread {
		report.Host(name).BMCError = why
	}
	return report, out.Offers(), unprobed
}

// goByJournal supposes that an unread BMC will show the machine that it last showed, since a grant for
// that machine is then acted on. It returns why the BMC is unread, or "" if it has changed nothing.
func goByJournal(f *facts.Facts) (why string) {
	if !f.Declared() || f.Machine != nil || !f.Unread() || f.Unreadable != nil && f.Unreadable.Verdict() != drift.Unknown {
		return ""
	}
	f.Refresh()
	if f.Host.Address.Redfish() && !identity.ReadBefore(f) {
		return ""
	}
	why = "it is still being read"
	if f.Unreadable != nil {
		why = f.Unreadable.Message
	}
	f.Unreadable, f.Awaited, f.OldTLS, f.LoginsSpent = nil, false, false, false
	return why
}

// supposedReadings are the inputs of another inventory's hosts, from what a snapshot has read.
type supposedReadings struct {
	*Snapshot
	proposed []*inventory.Host
	probes   Probes
	// byBMC is made when a host is not found by its name.
	byBMC map[inventory.BMC]*facts.Facts
}

func (r *supposedReadings) Inputs(index int) facts.Inputs {
	host := r.proposed[index]
	inputs, probed := r.probes[host.Name]
	if known := r.readingOf(host); known != nil {
		inputs = carried(known, host)
	} else if !probed && len(host.Errors) == 0 {
		inputs = r.suppose(host)
	}
	inputs.Image, inputs.Earlier = facts.ImageCheck{}, nil
	if host.Spec.Image != nil {
		inputs.Image.Forbidden = r.o.whyForbidden(*host.Spec.Image)
	}
	return inputs
}

// Outdated is true of a host whose BMC is unread, since a preview goes by the journal for it.
func (r *supposedReadings) Outdated(_ int, resting *facts.Facts) bool { return resting.Unread() }

// readingOf returns the host that has been read at a host's BMC, under whatever name, or nil.
func (r *supposedReadings) readingOf(host *inventory.Host) *facts.Facts {
	known := r.host(host.Name)
	if known == nil || known.Spec().BMC != host.Spec.BMC {
		if r.byBMC == nil {
			r.byBMC = make(map[inventory.BMC]*facts.Facts, len(r.hosts))
			for _, f := range r.hosts {
				r.byBMC[f.Spec().BMC] = f
			}
		}
		known = r.byBMC[host.Spec.BMC]
	}
	if known == nil || len(known.Host.Errors) > 0 {
		return nil
	}
	return known
}

// carried returns a reading as far as it is true of another declaration of the host.
func carried(known *facts.Facts, host *inventory.Host) facts.Inputs {
	inputs := known.Inputs
	if was, now := hostfield.ConfigDrive(&known.Host.Spec), hostfield.ConfigDrive(&host.Spec); !maps.Equal(was, now) ||
		!sameTemplateSecrets(known.Host, host, "metaData", "networkData", "userData") {
		versions := maps.Clone(inputs.Secrets.Versions)
		maps.DeleteFunc(versions, func(field, _ string) bool {
			return was[field] != now[field] || !sameTemplateSecrets(known.Host, host, field)
		})
		inputs.Secrets.Versions, inputs.Secrets.Missing = versions, ""
		if was["networkData"] != now["networkData"] {
			inputs.Secrets.NetworkUnused = ""
		}
	}
	if inputs.Machine == nil || len(host.Spec.BIOS)+len(inputs.Machine.UnlistedFirmware) == 0 {
		return inputs
	}
	machine, versions := *inputs.Machine, hostfield.Versions(&host.Spec)
	machine.UnlistedFirmware = slices.DeleteFunc(slices.Clone(machine.UnlistedFirmware), func(component string) bool { return versions[component] == "" })
	machine.BIOS = map[string]string{}
	for name := range host.Spec.BIOS {
		if _, asked := known.Host.Spec.BIOS[name]; !asked {
			machine.BIOS[name] = "(not read yet)"
		}
	}
	maps.Copy(machine.BIOS, inputs.Machine.BIOS)
	inputs.Machine = &machine
	return inputs
}

// suppose returns the inputs of a host whose BMC is not asked. Not even its name is looked up.
func (s *Snapshot) suppose(host *inventory.Host) facts.Inputs {
	var inputs facts.Inputs
	if _, err := netip.ParseAddr(host.Address.Host); err == nil {
		if err := s.o.Allow.Check(context.Background(), host.Address.Host); err != nil {
			inputs.Unreadable = causeOf(err)
		}
	}
	if known := s.host(host.Name); known != nil {
		inputs.Secrets = carried(known, host).Secrets
	}
	return inputs
}

// Probe reads the BMCs of hosts that a pull request declares, within bmc.allow and the login
// budget. The engine's loop must be running.
func (s *Snapshot) Probe(ctx context.Context, hosts []*inventory.Host) (Probes, error) {
	type probed struct {
		name   string
		inputs facts.Inputs
	}
	results := make(chan probed, len(hosts))
	s.bmcs.jobs.Post(func() {
		for _, host := range hosts {
			job := s.bmcs.newRead(host)
			job.probe = true
			s.bmcs.run(ReadLane, job, func(result *reading) { results <- probed{host.Name, result.inputs()} })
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
