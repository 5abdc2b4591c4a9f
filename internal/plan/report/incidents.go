package report

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
)

// particulars matches what differs between hosts that fail for one cause: UUIDs, MACs, URLs of
// BMCs, addresses and other numbers. Status codes are kept.
var particulars = regexp.MustCompile(`(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|([0-9a-f]{2}:){5}[0-9a-f]{2}|https?://\S+/redfish\S*|\[[0-9a-f:]+\](:\d+)?|\b\d+(\.\d+){3}(:\d+)?|^attempt \d+ of \d+ failed: `)

// causeOf words a host's trouble without what is particular to the host.
func causeOf(host *drift.HostReport) string {
	cause := host.Message
	if host.Wanted != nil && host.Wanted.BMC != "" {
		_, address, _ := strings.Cut(host.Wanted.BMC, "://")
		name, _, _ := strings.Cut(address, "/")
		name, _, _ = strings.Cut(name, ":")
		if strings.ContainsAny(name, "abcdefghijklmnopqrstuvwxyz") && !strings.HasPrefix(name, "[") {
			cause = strings.ReplaceAll(cause, name, "…")
		}
	}
	return particulars.ReplaceAllStringFunc(cause, func(match string) string {
		if strings.HasPrefix(match, "attempt") {
			return ""
		}
		return "…"
	})
}

// partOfAnIncident reports whether something has happened to a host that nobody asked for.
func partOfAnIncident(host *drift.HostReport) bool {
	return host.Verdict == drift.Stuck || host.Verdict == drift.Unknown ||
		slices.Contains([]drift.Reason{drift.ReasonNodeVanished, drift.ReasonIronicMoved, drift.ReasonSiteClaimed, drift.ReasonSelfParent, drift.ReasonInUse, drift.ReasonCameBack}, host.ReasonCode())
}

// Incidents puts the hosts that are in trouble together by cause, one host or many.
func Incidents(hosts []drift.HostReport) []drift.Incident {
	var incidents []drift.Incident
	places := map[string]int{}
	for i := range hosts {
		host := &hosts[i]
		if !partOfAnIncident(host) {
			continue
		}
		cause := causeOf(host)
		id := journal.Digest(host.Reason, cause)[:12]
		place, ok := places[id]
		if !ok {
			place, places[id] = len(incidents), len(incidents)
			incidents = append(incidents, drift.Incident{ID: id, Verdict: host.Verdict, Reason: host.Reason, Cause: cause, Remedy: host.Remedy})
		}
		incident := &incidents[place]
		incident.Hosts = append(incident.Hosts, host.Name)
		incident.Since = journal.Earliest(incident.Since, host.Since)
	}
	slices.SortStableFunc(incidents, func(a, b drift.Incident) int { return cmp.Compare(len(b.Hosts), len(a.Hosts)) })
	return incidents
}
