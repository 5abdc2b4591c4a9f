package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/redact"
	"github.com/metalsync/metalsync/inventory"
)

// Report describes the situations of a round, as they were decided and admitted. It also
// returns, by host, the grants that would allow a reimage that nothing demands.
func Report(site *Site, situations []Situation, decisions []Decision, grants []inventory.Grant) (*drift.Report, map[string]inventory.Grant) {
	report := &drift.Report{Site: site.Site, Commit: site.Commit}
	offers, tokens := map[string]inventory.Grant{}, map[string]string{}
	waves := newWaves(site, situations)
	type planned struct {
		host, situation int
		change          string
	}
	var rollout []planned
	hosts, forecasts := make([]drift.HostReport, len(situations)), make([]Forecast, len(situations))
	forEach(len(situations), func(i int) {
		forecasts[i] = Preview(situations[i], decisions[i])
		hosts[i] = situations[i].report(decisions[i], forecasts[i])
	})
	report.Hosts = hosts[:0]
	for i := range situations {
		s, d := &situations[i], decisions[i]
		report.Ended = append(report.Ended, endingsOf(s.Record)...)
		for _, token := range s.Record.Disks.Spent() {
			tokens[token] = "spent"
		}
		if (s.Host == nil || s.Leaving) && d.Reason == "" {
			continue
		}
		host, forecast := hosts[i], forecasts[i]
		for _, token := range forecast.Tokens {
			tokens[token] = "wanted"
		}
		if d.Offer != nil {
			offers[s.Host.Name] = *d.Offer
		}
		if outage := s.Record.Outage; outage != nil && s.Host != nil {
			host.Wave, host.Canary = waves.place(s, outage.Change)
		} else if forecast.Change != "" {
			rollout = append(rollout, planned{len(report.Hosts), i, forecast.Change})
		}
		report.Hosts = append(report.Hosts, host)
	}
	for _, p := range rollout {
		report.Hosts[p.host].Wave, report.Hosts[p.host].Canary = waves.place(&situations[p.situation], p.change)
	}
	conclude(report)
	report.StaleGrants = staleGrants(report, grants, tokens)
	return report, offers
}

// staleGrants lists the grants that authorise nothing. One is called void only if its host's way
// could be worked out: a held host or an unread BMC may still need it.
func staleGrants(report *drift.Report, grants []inventory.Grant, tokens map[string]string) []drift.StaleGrant {
	var stale []drift.StaleGrant
	for _, grant := range grants {
		status := cmp.Or(tokens[grant.Token], "void")
		if status == "spent" || status == "void" && wayIsKnown(report.Host(grant.Host)) {
			stale = append(stale, drift.StaleGrant{Host: grant.Host, File: grant.File, Line: grant.Line, Status: status})
		}
	}
	return stale
}

func wayIsKnown(host *drift.HostReport) bool {
	return host == nil || host.Grant != nil ||
		host.Verdict == drift.InSync || host.Verdict == drift.Drifted || host.Verdict == drift.Orphan
}

func (s *Situation) report(d Decision, forecast Forecast) drift.HostReport {
	if obstacle := forecast.Obstacle; obstacle != nil && (d.Verdict == drift.Drifted || d.Verdict == drift.Working && d.Withheld != nil) {
		// The steps before it change nothing that a person would call progress.
		d.Verdict = obstacle.Verdict
		d.Reason = obstacle.Reason
		d.Message = obstacle.Message
		d.Remedy = obstacle.Remedy
		d.Grant = obstacle.Grant
	}
	r := s.Record
	host := drift.HostReport{
		Name: s.name(), Verdict: d.Verdict, Reason: string(d.Reason), Message: d.Message, Remedy: d.Remedy,
		Findings: append([]drift.Finding{}, s.findings()...), Steps: append([]drift.Step{}, forecast.Steps...),
		Node: s.summary(), Machine: s.Machine, File: r.File, WipeOwed: r.Disks.WipeOwed(), Warnings: s.warnings(),
		Watched: s.Node != nil && !s.ours(), Since: d.Since, Loses: forecast.Loses, Loss: forecast.Loss, Edit: d.Edit,
		Attempts: r.Trouble.Failures[r.Trouble.Stage], FirstError: r.Trouble.First, LastError: r.Trouble.Last,
	}
	if r.Ended != nil && s.seenBefore {
		// What the BMC shows is now another host's.
		host.Machine = nil
	}
	if d.Reason == StepsPlanned {
		host.Message = describeSteps(host.Steps)
	}
	host.Grant = d.Grant
	if r.Busy != nil && d.Verdict != drift.InSync {
		host.LastError = cmp.Or(host.LastError, r.Busy.Message)
	}
	if d.Reason == Retrying {
		host.RetryAt = instant(d.Wake)
	}
	if s.Unreadable != nil {
		host.BMCError = s.Unreadable.Message
	}
	if s.contents().Kind != "" {
		host.Contents = describeContents(s.contents())
	}
	if s.Host != nil {
		spec := s.spec()
		host.File = s.Host.File
		host.Line = s.Host.Line
		host.Labels = s.Host.Labels
		host.Unverified = s.declared() && !s.Host.Address.Redfish()
		host.Wanted = &drift.Wanted{
			State: string(spec.State), Power: drift.WantedPower(spec), Image: s.wantedImage().String(),
			BMC: describeAddress(s.Host.Address), BootMAC: spec.BootMACAddress, Serial: cmp.Or(spec.Expect.Serial, r.Identity.Serial),
		}
	}
	return host
}

// Unobserved is the report for when Ironic cannot be compared with at all.
func Unobserved(site *Site, hosts []*inventory.Host, records map[string]journal.Record, cause Cause) *drift.Report {
	report := &drift.Report{Site: site.Site, Commit: site.Commit, Hosts: make([]drift.HostReport, len(hosts))}
	for i, host := range hosts {
		report.Hosts[i] = drift.HostReport{
			Name: host.Name, Verdict: cause.Reason.Verdict(), Reason: string(cause.Reason), Message: clip(cause.Message), Remedy: cause.Reason.Remedy(),
			Findings: []drift.Finding{}, Steps: []drift.Step{}, File: host.File, Line: host.Line, Labels: host.Labels,
		}
	}
	for _, record := range records {
		report.Ended = append(report.Ended, endingsOf(record)...)
	}
	conclude(report)
	return report
}

func endingsOf(record journal.Record) []drift.Ending {
	if record.Ended == nil {
		return record.Past
	}
	return append(slices.Clone(record.Past), *record.Ended)
}

func conclude(report *drift.Report) {
	slices.SortStableFunc(report.Hosts, func(a, b drift.HostReport) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(report.Ended, func(a, b drift.Ending) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Host, b.Host)) })
	report.Incidents = sharedIncidents(report.Hosts)
}

func describeSteps(steps []drift.Step) string {
	names := make([]string, len(steps))
	for i, step := range steps {
		names[i] = string(step.Action)
	}
	return "to do: " + strings.Join(names, ", ")
}

func (s *Situation) name() string {
	switch {
	case s.Host != nil:
		return s.Host.Name
	case s.Node != nil && !s.Unparsed[s.Record.File]:
		return cmp.Or(s.Node.Name, s.Node.UUID)
	}
	return s.Key
}

func (s *Situation) summary() *drift.NodeSummary {
	node := s.Node
	if node == nil {
		return nil
	}
	summary := &drift.NodeSummary{
		UUID: node.UUID, Name: node.Name, ProvisionState: node.ProvisionState, PowerState: node.PowerState,
		BMC: describeAddress(s.nodeAddress()), MACs: macsOf(node), Protected: node.Protected,
		Maintenance: node.Maintenance, MaintenanceReason: clip(node.MaintenanceReason), Fault: node.Fault,
	}
	if image := nodespec.NodeImage(node); image != nil {
		summary.Image = redact.URL(image.URL)
	}
	if stateOf(node).inTransition() {
		summary.Step = node.Step
	}
	// Heartbeats and power syncs take the lock for a moment, which is no news.
	if stateOf(node).pace == locked || node.TargetPowerState != "" {
		summary.LockedBy = node.Reservation
	}
	return summary
}
