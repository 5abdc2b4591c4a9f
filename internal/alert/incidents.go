package alert

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan"
)

// The values of Message.Status.
const (
	Firing   = "firing"
	Resolved = "resolved"
)

const (
	// outageID names the one incident that stands for every host while Ironic cannot be compared with.
	outageID    = "ironic"
	hostsListed = 100
	hostsInText = 5
)

// Message is the body of a post.
type Message struct {
	Site   string `json:"site"`
	Status string `json:"status"`
	// ID is the same in both messages of an incident.
	ID     string    `json:"id"`
	Reason string    `json:"reason"`
	Cause  string    `json:"cause,omitempty"`
	Remedy string    `json:"remedy,omitempty"`
	Since  time.Time `json:"since,omitzero"`
	// Hosts are the first of HostCount.
	Hosts     []string `json:"hosts"`
	HostCount int      `json:"hostCount"`
	// Text is what chat services show. It leaves out Cause, which could mention people or hold markup.
	Text string `json:"text"`
}

// announced holds the open incidents by ID.
type announced = map[string]journal.Alert

// change is an incident that begins or ends.
type change struct {
	status string
	drift.Incident
}

// compare returns the open incidents with their hosts brought up to date, and what must be
// announced. A host belongs to one incident until it recovers, however its errors change.
func compare(open announced, report *drift.Report) (announced, []change) {
	next := make(announced, len(open))
	maps.Copy(next, open)
	if outage, ok := outageOf(report); ok {
		if _, told := open[outageID]; told {
			return next, nil
		}
		return next, []change{{Firing, outage}}
	}
	var ended []string
	covered := map[string]bool{}
	for _, id := range slices.Sorted(maps.Keys(open)) {
		left := slices.DeleteFunc(slices.Clone(open[id].Hosts), func(name string) bool { return recovered(report.Host(name)) })
		if next[id] = (journal.Alert{Reason: open[id].Reason, Hosts: left}); len(left) == 0 {
			ended = append(ended, id)
		}
		for _, name := range left {
			covered[name] = true
		}
	}
	var begun, changes []change
	for _, incident := range plan.Group(stuckBesides(report, covered)) {
		if known, ok := next[incident.ID]; ok {
			known.Hosts = slices.Sorted(slices.Values(append(known.Hosts, incident.Hosts...)))
			next[incident.ID] = known
		} else {
			begun = append(begun, change{Firing, incident})
		}
	}
	for _, id := range ended {
		if len(next[id].Hosts) == 0 {
			// It stays open, as it was, until its end has been posted.
			next[id] = open[id]
			changes = append(changes, change{Resolved, drift.Incident{ID: id, Reason: open[id].Reason, Hosts: open[id].Hosts}})
		}
	}
	return next, append(changes, begun...)
}

// outageOf recognises the report of a site whose Ironic cannot be compared with, in which every
// host has the same reason and words.
func outageOf(report *drift.Report) (drift.Incident, bool) {
	if len(report.Hosts) == 0 {
		return drift.Incident{}, false
	}
	first := &report.Hosts[0]
	if reason := plan.Reason(first.Reason); reason != plan.IronicUnreachable && reason != plan.IronicMoved {
		return drift.Incident{}, false
	}
	outage := drift.Incident{ID: outageID, Reason: first.Reason, Cause: first.Message, Remedy: first.Remedy}
	for i := range report.Hosts {
		outage.Hosts = append(outage.Hosts, report.Hosts[i].Name)
	}
	return outage, true
}

// recovered is false for a host that is unread or being tried again: it may be as stuck as ever.
func recovered(host *drift.HostReport) bool {
	return host == nil || !slices.Contains([]drift.Verdict{drift.Stuck, drift.Unknown, drift.Working}, host.Verdict) &&
		!slices.Contains([]plan.Reason{plan.StepsPlanned, plan.InvalidHost, plan.FileUnreadable}, plan.Reason(host.Reason))
}

func stuckBesides(report *drift.Report, covered map[string]bool) []drift.HostReport {
	var stuck []drift.HostReport
	for i := range report.Hosts {
		if host := &report.Hosts[i]; host.Verdict == drift.Stuck && !covered[host.Name] {
			stuck = append(stuck, *host)
		}
	}
	return stuck
}

// record notes that a change has been announced.
func (c change) record(open announced) {
	switch {
	case c.status == Resolved:
		delete(open, c.ID)
	case c.ID == outageID:
		open[c.ID] = journal.Alert{Reason: c.Reason, Hosts: []string{}}
	default:
		open[c.ID] = journal.Alert{Reason: c.Reason, Hosts: c.Hosts}
	}
}

func (c change) message(site string) Message {
	return Message{
		Site: site, Status: c.status, ID: c.ID, Reason: c.Reason, Cause: c.Cause, Remedy: c.Remedy, Since: c.Since.UTC(),
		Hosts: append([]string{}, c.Hosts[:min(len(c.Hosts), hostsListed)]...), HostCount: len(c.Hosts),
		Text: fmt.Sprintf("metalsync at %s: %s (%s).", site, c.headline(), inert(c.Reason)),
	}
}

func (c change) headline() string {
	switch {
	case c.ID == outageID && c.status == Firing:
		return "Ironic cannot be used, so no host is checked"
	case c.ID == outageID:
		return "Ironic can be used again"
	}
	var names []string
	for _, name := range c.Hosts[:min(len(c.Hosts), hostsInText)] {
		names = append(names, inert(name))
	}
	subject := strings.Join(names, ", ")
	if more := len(c.Hosts) - len(names); more > 0 {
		subject += fmt.Sprintf(" and %d more", more)
	}
	verb := " are "
	if len(c.Hosts) == 1 {
		verb = " is "
	}
	if c.status == Resolved {
		verb += "no longer "
	}
	return subject + verb + "stuck"
}

var notInNames = regexp.MustCompile(`[^A-Za-z0-9._~-]`)

func inert(name string) string { return notInNames.ReplaceAllString(name, "?") }
