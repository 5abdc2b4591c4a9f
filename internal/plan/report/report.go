// Package report is the planner's last stage. It turns a round's decisions and forecasts into the
// public drift.Report. Nothing is ever decided from what it returns.
package report

import (
	"cmp"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan/authorise"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/limit"
	"github.com/metalsync/metalsync/internal/plan/reason"
	"github.com/metalsync/metalsync/inventory"
)

// Round is what a report describes. Hosts, Decisions and Entries are in the same order.
type Round struct {
	Site      *facts.Site
	Hosts     []*facts.Facts
	Decisions []*authorise.Decision
	// Entries are what Host has said of each, and Ways come from the forecasts that it was given.
	Entries []drift.HostReport
	Ways    []Way
	// Grants are the inventory's.
	Grants   []inventory.Grant
	Rollouts []drift.Rollout
}

// Way is as much of a host's forecast as bears on other hosts.
type Way struct {
	Change string
	Tokens []string
}

// Site puts the hosts' entries together, with their waves, incidents, endings and stale grants. It
// takes Entries over.
func Site(round Round) *drift.Report {
	report := &drift.Report{Site: round.Site.Site, Commit: round.Site.Commit, Rollouts: round.Rollouts, Hosts: round.Entries[:0]}
	placeInWaves(round)
	warnOfSharedRamdisk(round.Site, round.Hosts, round.Entries)
	pointOutOutliers(round.Hosts, round.Entries)
	tokens := map[string]string{}
	for i := range round.Hosts {
		f := round.Hosts[i]
		report.Ended = append(report.Ended, f.Record.Endings()...)
		for _, token := range f.Record.Disks.Spent() {
			tokens[token] = "spent"
		}
		for _, token := range round.Ways[i].Tokens {
			tokens[token] = "wanted"
		}
		if round.listed(i) {
			report.Hosts = append(report.Hosts, round.Entries[i])
		}
	}
	conclude(report)
	report.StaleGrants = staleGrants(report, round.Grants, tokens)
	return report
}

// listed leaves out a record that has neither a host of this site nor anything wrong.
func (round *Round) listed(i int) bool {
	return round.Hosts[i].Host != nil && !round.Hosts[i].Leaving || round.Decisions[i].Reason != ""
}

// placeInWaves places the hosts that are down before those that will be.
func placeInWaves(round Round) {
	waves := limit.NewWaves(round.Site, round.Hosts)
	var later []int
	for i := range round.Hosts {
		f, entry := round.Hosts[i], &round.Entries[i]
		if outage := f.Record.Service.Outage; outage != nil && f.Host != nil && round.listed(i) {
			entry.Wave, entry.Canary = waves.Place(f, outage.Change)
		} else if round.Ways[i].Change != "" {
			later = append(later, i)
		}
	}
	for _, i := range later {
		round.Entries[i].Wave, round.Entries[i].Canary = waves.Place(round.Hosts[i], round.Ways[i].Change)
	}
}

// staleGrants lists the grants that authorise nothing. One is called void only if its host's way
// could be worked out: a held host or an unread BMC may still need it.
func staleGrants(report *drift.Report, grants []inventory.Grant, tokens map[string]string) []drift.StaleGrant {
	var stale []drift.StaleGrant
	for _, g := range grants {
		status := cmp.Or(tokens[g.Token], "void")
		if status == "spent" || status == "void" && wayIsKnown(report.Host(g.Host)) {
			stale = append(stale, drift.StaleGrant{Host: g.Host, File: g.File, Line: g.Line, Status: status})
		}
	}
	return stale
}

func wayIsKnown(host *drift.HostReport) bool {
	return host == nil || host.Grant != nil ||
		host.Verdict == drift.InSync || host.Verdict == drift.Drifted || host.Verdict == drift.Orphan
}

// Unobserved is the report for when Ironic cannot be compared with at all.
func Unobserved(site, commit string, hosts []*inventory.Host, records journal.Records, why reason.Status) *drift.Report {
	report := &drift.Report{Site: site, Commit: commit, Hosts: make([]drift.HostReport, len(hosts))}
	for i, host := range hosts {
		report.Hosts[i] = drift.HostReport{
			Name: host.Name, Verdict: why.Verdict(), Reason: string(why.Reason), Message: reason.Clip(why.Message), Remedy: why.Reason.Remedy(),
			Findings: []drift.Finding{}, Steps: []drift.Step{}, File: host.File, Line: host.Line, Labels: host.Labels,
		}
	}
	for _, record := range records {
		report.Ended = append(report.Ended, record.Endings()...)
	}
	conclude(report)
	return report
}

func conclude(report *drift.Report) {
	slices.SortStableFunc(report.Hosts, func(a, b drift.HostReport) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(report.Ended, func(a, b drift.Ending) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Host, b.Host)) })
	report.Pools = drift.PoolsOf(report.Hosts)
	report.Incidents = slices.DeleteFunc(Incidents(report.Hosts), func(incident drift.Incident) bool { return len(incident.Hosts) < 2 })
}
