package alert

import (
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
)

func isHalt(reason string) bool { return drift.Reason(reason) == drift.ReasonRolloutHalted }

// trackHalts empties the open incidents of rollouts that have gone on, and returns one for each that a
// canary has newly halted. Such a canary is often well again, so nothing else would call a person. One
// that is stuck or covered has an incident already, and gets this one when that ends.
func (m *memory) trackHalts(report *drift.Report, covered map[string]bool) (begun []drift.Incident) {
	told := func(name string) bool {
		host := report.Host(name)
		return covered[name] || host != nil && host.Verdict == drift.Stuck
	}
	halted := map[string]bool{}
	for _, rollout := range report.Rollouts {
		id, canaries := journal.Digest(string(drift.ReasonRolloutHalted), rollout.Change)[:12], rollout.FailedCanaries()
		halted[id] = len(canaries) > 0
		if _, open := m.open[id]; !open && len(canaries) > 0 && !slices.ContainsFunc(canaries, told) {
			reason := drift.ReasonRolloutHalted
			begun = append(begun, drift.Incident{ID: id, Reason: string(reason), Cause: rollout.Cause, Remedy: reason.Remedy(), Hosts: canaries})
		}
	}
	unsettled := func(name string) bool {
		host := report.Host(name)
		return host != nil && mayBeStuck(host)
	}
	for id, incident := range m.open {
		if isHalt(incident.Reason) && !halted[id] && !slices.ContainsFunc(incident.Hosts, unsettled) {
			m.open[id] = journal.Alert{Reason: incident.Reason}
		}
	}
	return begun
}
