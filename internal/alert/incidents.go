package alert

import (
	"maps"
	"slices"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan/report"
)

// outageID names the one incident that stands for every host while Ironic cannot be compared with.
const outageID = "ironic"

// change is an incident that begins or ends.
type change struct {
	status string
	drift.Incident
	// parts are set for an incident of failed parts that begins.
	parts []FailedPart
}

// compare returns the memory brought up to date with a report, and what must be announced. A host
// belongs to one incident until it recovers, however its errors change.
func (m *memory) compare(report *drift.Report, now time.Time, patience time.Duration) (*memory, []change) {
	next := m.clone()
	if outage, ok := outageOf(report); ok {
		if _, told := m.open[outageID]; told {
			return next, nil
		}
		return next, []change{{status: firing, Incident: outage}}
	}
	covered := next.dropRecovered(report)
	begun := next.joinStuck(report, covered)
	begun = append(begun, next.trackHalts(report, covered)...)
	next.trackUnknown(report, covered, now)
	begun = append(begun, next.lastingUnknown(report, now.Add(-patience))...)
	failures := next.followParts(report)

	var changes []change
	for _, id := range slices.Sorted(maps.Keys(m.open)) {
		if was := m.open[id]; len(next.open[id].Hosts) == 0 {
			// It stays open, as it was, until its end has been posted.
			next.open[id] = was
			changes = append(changes, change{status: resolved, Incident: drift.Incident{ID: id, Reason: was.Reason, Hosts: was.Hosts}})
		}
	}
	for _, incident := range begun {
		changes = append(changes, change{status: firing, Incident: incident})
	}
	return next, append(changes, failures...)
}

// outageOf recognises the report of a site whose Ironic cannot be compared with, in which every
// host has the same reason and words.
func outageOf(report *drift.Report) (drift.Incident, bool) {
	if len(report.Hosts) == 0 {
		return drift.Incident{}, false
	}
	first := &report.Hosts[0]
	if code := first.ReasonCode(); code != drift.ReasonIronicUnreachable && code != drift.ReasonIronicMoved {
		return drift.Incident{}, false
	}
	outage := drift.Incident{ID: outageID, Reason: first.Reason, Cause: first.Message, Remedy: first.Remedy}
	for i := range report.Hosts {
		outage.Hosts = append(outage.Hosts, report.Hosts[i].Name)
	}
	return outage, true
}

// dropRecovered takes the hosts that have recovered out of the open incidents, and returns the rest.
func (m *memory) dropRecovered(report *drift.Report) (covered map[string]bool) {
	covered = map[string]bool{}
	for id, incident := range m.open {
		inTrouble := mayBeStuck
		switch {
		case isHalt(incident.Reason), incident.Reason == partFailed:
			continue
		case verdictOf(incident.Reason) == drift.Unknown:
			inTrouble = mayBeUnknown
		case drift.Reason(incident.Reason) == drift.ReasonCameBack:
			inTrouble = mayBeBack
		}
		var left []string
		for _, name := range incident.Hosts {
			if host := report.Host(name); host != nil && (inTrouble(host) || fileIsBroken(host)) {
				left = append(left, name)
				covered[name] = true
			}
		}
		m.open[id] = journal.Alert{Reason: incident.Reason, Hosts: left}
	}
	return covered
}

func verdictOf(code string) drift.Verdict { return drift.Reason(code).Verdict() }

// mayBeStuck is also true of a host that is unread or being tried again.
func mayBeStuck(host *drift.HostReport) bool {
	switch host.Verdict {
	case drift.Stuck, drift.Unknown, drift.Working:
		// A tenant may stay for months.
		return host.ReasonCode() != drift.ReasonWaitingTenant
	case drift.InSync, drift.Drifted, drift.Blocked, drift.Held, drift.Orphan:
	}
	return host.ReasonCode() == drift.ReasonStepsPlanned
}

// cameBack is true of a retired or abandoned host that is on again, or has a node again.
func cameBack(host *drift.HostReport) bool { return host.ReasonCode() == drift.ReasonCameBack }

// mayBeBack is also true of one whose BMC is unread, which leaves an ended host in sync.
func mayBeBack(host *drift.HostReport) bool {
	return cameBack(host) || host.Verdict == drift.InSync && host.Machine == nil && !host.Unverified
}

// fileIsBroken is true of a host whose report says nothing of its machine.
func fileIsBroken(host *drift.HostReport) bool {
	code := host.ReasonCode()
	return code == drift.ReasonInvalidHost || code == drift.ReasonFileUnreadable
}

// joinStuck adds hosts that are newly stuck or back to the open incident of their cause, and returns
// the incidents of those that have none.
func (m *memory) joinStuck(r *drift.Report, covered map[string]bool) (begun []drift.Incident) {
	var stuck []drift.HostReport
	for i := range r.Hosts {
		if host := &r.Hosts[i]; (host.Verdict == drift.Stuck || cameBack(host)) && !covered[host.Name] {
			stuck = append(stuck, *host)
		}
	}
	for _, incident := range report.Incidents(stuck) {
		if known, ok := m.open[incident.ID]; ok {
			known.Hosts = append(known.Hosts, incident.Hosts...)
			slices.Sort(known.Hosts)
			m.open[incident.ID] = known
		} else {
			begun = append(begun, incident)
		}
	}
	return begun
}
