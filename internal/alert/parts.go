package alert

import (
	"maps"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/phrase"
)

// partFailed is the reason of an incident of failed parts. It is no host's: one may be stuck or held as well.
const partFailed = "part-failed"

// FailedPart is one part of an incident, with the line that its BMC logged.
type FailedPart struct {
	Host string `json:"host"`
	drift.HardwarePart
	Log drift.LogEntry `json:"log,omitzero"`
}

func (p FailedPart) key() string { return journal.Digest(p.Host, p.Kind, p.Slot, p.Serial) }

// followParts takes the parts that are repaired out of the open incidents. It returns an incident for
// each kind of which others have failed, so that a dead power feed is one alert.
func (m *memory) followParts(report *drift.Report) (begun []change) {
	failed, covered := map[string]FailedPart{}, map[string]bool{}
	var keys []string
	for i := range report.Hosts {
		host := &report.Hosts[i]
		for _, part := range host.FailedParts {
			p := FailedPart{host.Name, part, host.LogOf(part)}
			failed[p.key()] = p
			if host.ReasonCode() != drift.ReasonOnHold {
				keys = append(keys, p.key())
			}
		}
	}
	for id, incident := range m.open {
		if incident.Reason != partFailed {
			continue
		}
		left := journal.Alert{Reason: partFailed}
		for _, key := range incident.Parts {
			if p, still := failed[key]; still {
				left.Hosts, left.Parts, covered[key] = append(left.Hosts, p.Host), append(left.Parts, key), true
			}
		}
		left.Hosts = slices.Compact(left.Hosts)
		m.open[id] = left
	}
	byKind := map[drift.PartKind][]FailedPart{}
	for _, key := range keys {
		if p := failed[key]; !covered[key] {
			byKind[p.Kind] = append(byKind[p.Kind], p)
		}
	}
	for _, kind := range slices.Sorted(maps.Keys(byKind)) {
		begun = append(begun, partIncident(byKind[kind]))
	}
	return begun
}

func partIncident(parts []FailedPart) change {
	c := change{status: firing, parts: parts, Incident: drift.Incident{Reason: partFailed, Remedy: phrase.ReplaceThePart}}
	var causes []string
	for _, p := range parts {
		c.Hosts, causes = append(c.Hosts, p.Host), append(causes, p.Host+": "+p.String()+" is "+p.Health)
	}
	c.Hosts, c.ID, c.Cause = slices.Compact(c.Hosts), journal.Digest(c.partKeys())[:12], phrase.Plain.List(causes, hostsInText)
	if len(parts) == 1 && parts[0].Log.Message != "" {
		c.Cause += ": " + parts[0].Log.Message
	}
	return c
}

func (c change) partKeys() (keys []string) {
	for _, p := range c.parts {
		keys = append(keys, p.key())
	}
	return keys
}

func (c change) partHeadline(hosts string) string {
	if c.status == resolved {
		return "the failed parts of " + hosts + " are repaired or gone"
	}
	return hosts + phrase.Agree(len(c.Hosts), " has", " have") + " a failed part: " + strings.ReplaceAll(inert(string(c.parts[0].Kind)), "-", " ")
}
