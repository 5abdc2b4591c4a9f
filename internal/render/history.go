package render

import (
	"io"
	"slices"
	"time"

	"github.com/metalsync/metalsync/drift"
)

// Event is one entry of a host's past: a step that was started, or else how the host was reported.
// With neither Step nor Host, the host left the report.
type Event struct {
	Time time.Time
	// Commit is the inventory commit, and StatusCommit the one on the status branch.
	Commit, StatusCommit string
	Host                 *drift.HostReport
	Step                 *drift.Step
}

// History writes a host's past, oldest first. Events of the same time keep their order. A report
// that reads the same as the one before is left out, since hosts share files.
func History(w io.Writer, name string, events []Event, s Style) error {
	out := &screen{Style: s}
	out.heading(bold, "History of "+name)
	events = slices.Clone(events)
	slices.SortStableFunc(events, func(a, b Event) int { return a.Time.Compare(b.Time) })
	var previous []fact
	var shown Event
	for _, e := range events {
		facts := eventFacts(e)
		if e.Step == nil {
			if slices.Equal(facts, previous) || e.Host == nil && previous == nil {
				continue
			}
			previous = facts
		}
		if e.StatusCommit == "" || e.StatusCommit != shown.StatusCommit {
			out.heading(bold, eventTitle(e))
		}
		for _, f := range facts {
			out.say("  "+pad(f.label, len("Verdict  ")), plain, f.text)
		}
		shown = e
	}
	if shown == (Event{}) {
		out.say("", plain, "The status branch has no record of it.")
	}
	return out.flush(w)
}

func eventTitle(e Event) string {
	title := e.Time.UTC().Format("2006-01-02 15:04:05 UTC")
	if e.Commit != "" {
		title += ", inventory " + shortCommit(e.Commit)
	}
	if e.StatusCommit != "" {
		title += ", status " + shortCommit(e.StatusCommit)
	}
	return title
}

func eventFacts(e Event) []fact {
	h := e.Host
	switch {
	case e.Step != nil:
		return []fact{{"Step", stepText(*e.Step)}}
	case h == nil:
		return []fact{{"Verdict", "no longer reported"}}
	}
	facts := []fact{{"Verdict", join(": ", verdictWord(shown(h)), reasonText(h.Reason, Line))}, {"Cause", h.Message}}
	for c, source := range sources {
		var values []string
		for _, r := range allRows(h) {
			if r.cells[c] != "" && (r.finding || slices.Contains([]string{"state", "power", "image", "serial"}, r.label)) {
				values = append(values, r.label+" "+r.cells[c])
			}
		}
		facts = append(facts, fact{source, join(", ", values...)})
	}
	return filled(facts, []fact{{"Error", h.LastError}, {"Grant", approvalText(h.Approval, Line)}})
}
