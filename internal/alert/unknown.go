package alert

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
)

// blip is the longest that a host may be unknown without an alert. It outlasts the reset of a BMC
// or of its switch.
const blip = 5 * time.Minute

// mayBeUnknown is also true of a host that is being read again, or is stuck with its BMC unread.
func mayBeUnknown(host *drift.HostReport) bool {
	stuckUnread := host.Verdict == drift.Stuck && host.BMCError != ""
	return host.Verdict == drift.Unknown || host.ReasonCode() == drift.ReasonInProgress || stuckUnread
}

// trackUnknown keeps a clock for each unknown host that no incident covers. One good reading
// stops it, so blips never add up.
func (m *memory) trackUnknown(report *drift.Report, covered map[string]bool, now time.Time) {
	clocks := map[string]time.Time{}
	for i := range report.Hosts {
		host := &report.Hosts[i]
		since, running := m.unknownSince[host.Name]
		beingRead := host.ReasonCode() == drift.ReasonInProgress && host.Machine == nil && !host.Unverified
		switch {
		case covered[host.Name]:
		case running && (host.Verdict == drift.Unknown || beingRead):
			clocks[host.Name] = since
		case host.Verdict == drift.Unknown:
			clocks[host.Name] = now.UTC().Truncate(time.Second)
		}
	}
	m.unknownSince = clocks
}

// lastingUnknown returns an incident for each reason for which some host has been unknown since
// the cut-off. It takes in the hosts that followed, because a sweep finds a dead rack bit by bit.
//
// Unlike stuck hosts, later ones never join it: a large fleet always has a dead BMC, whose open
// incident would then hide every dead rack.
func (m *memory) lastingUnknown(report *drift.Report, cutOff time.Time) []drift.Incident {
	// Not by cause: the BMCs behind one dead switch time out or have no route, by chance.
	byReason := map[string][]*drift.HostReport{}
	for i := range report.Hosts {
		host := &report.Hosts[i]
		if _, running := m.unknownSince[host.Name]; running && host.Verdict == drift.Unknown {
			byReason[host.Reason] = append(byReason[host.Reason], host)
		}
	}
	var incidents []drift.Incident
	for _, reason := range slices.Sorted(maps.Keys(byReason)) {
		hosts := byReason[reason]
		first := slices.MinFunc(hosts, func(a, b *drift.HostReport) int { return m.unknownSince[a.Name].Compare(m.unknownSince[b.Name]) })
		if since := m.unknownSince[first.Name]; !since.After(cutOff) {
			incidents = append(incidents, unknownIncident(hosts, first, since))
		}
	}
	return incidents
}

// unknownIncident takes its ID from the journal's facts, so that a post which a crash repeats has
// the same one.
func unknownIncident(hosts []*drift.HostReport, first *drift.HostReport, since time.Time) drift.Incident {
	digest := sha256.Sum256(fmt.Appendln(nil, first.Reason, first.Name, since.Unix()))
	incident := drift.Incident{ID: fmt.Sprintf("%.6x", digest), Reason: first.Reason, Cause: first.Message, Remedy: first.Remedy, Since: since}
	for _, host := range hosts {
		incident.Hosts = append(incident.Hosts, host.Name)
	}
	return incident
}

// firstUnknownAfter returns the earliest clock that started after a time, or zero.
func (m *memory) firstUnknownAfter(cutOff time.Time) (first time.Time) {
	for _, since := range m.unknownSince {
		if since.After(cutOff) {
			first = journal.Earliest(first, since)
		}
	}
	return first
}
