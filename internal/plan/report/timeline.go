package report

import (
	"cmp"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/internal/plan/reason"
)

// historyShown is how many of the latest events of a node's history a timeline has.
const historyShown = 30

// Events puts a node's history, what the record knows, and the BMC's log and boot progress in the
// order of their times. The machine may be nil.
func Events(f *facts.Facts, history []drift.Event, machine *drift.Machine) []drift.Event {
	events := slices.Concat([]drift.Event{}, history[max(0, len(history)-historyShown):])
	for i := range events {
		events[i].Text = reason.Clip(events[i].Text)
	}
	events = slices.Concat(ownEvents(f, events), events, stepEvents(f, events), machineEvents(machine))
	slices.SortStableFunc(events, func(a, b drift.Event) int { return a.At.Compare(b.At) })
	return events
}

func told(history []drift.Event, text string) bool {
	return slices.ContainsFunc(history, func(e drift.Event) bool { return e.Text == text })
}

// ownEvents has the failures that Ironic knows nothing of, such as a hook's.
func ownEvents(f *facts.Facts, history []drift.Event) (events []drift.Event) {
	r := &f.Record
	if t := &r.Trouble; t.First != "" && !told(history, t.First) {
		events = append(events, drift.Event{At: t.Since, Source: drift.SourceAgent, Fault: true, Text: "the first attempt failed: " + t.First})
	}
	if p := r.Pending; p != nil {
		events = append(events, drift.Event{At: journal.Instant(p.At), Source: drift.SourceAgent, Text: "began " + string(p.Action)})
	}
	if hook := r.Recovery; hook != nil && !hook.At.IsZero() {
		events = append(events, drift.Event{At: hook.At, Source: drift.SourceAgent, Fault: hook.Failure != "", Text: cmp.Or(hook.Failure, "began the recover hook")})
	}
	return events
}

// stepEvents says where the node stands. Heartbeats move Ironic's stamp, so work that goes on is timed by our own clock.
func stepEvents(f *facts.Facts, history []drift.Event) []drift.Event {
	node, clock := f.Node, f.Record.Clock
	if node == nil || node.ProvisionUpdatedAt.IsZero() {
		return nil
	}
	e := drift.Event{At: node.ProvisionUpdatedAt, Source: drift.SourceStep, Fault: provision.HasFailed(node), Text: "the node went to " + node.ProvisionState}
	if f.State().InTransition() {
		e.At, e.Text = cmp.Or(clock.Progress, clock.Since, e.At), "the node is still in "+node.ProvisionState
	}
	if node.Step != "" && (e.Fault || f.State().InTransition()) {
		e.Text += ", at step " + reason.Clip(node.Step)
	}
	if cause := reason.Clip(node.LastError); e.Fault && cause != "" && !told(history, cause) {
		e.Text += ": " + cause
	}
	return []drift.Event{e}
}

func machineEvents(machine *drift.Machine) (events []drift.Event) {
	if machine == nil {
		return nil
	}
	for _, entry := range machine.Log {
		e := drift.Event{At: entry.At, Source: drift.SourceLog, Text: entry.Message}
		if entry.Severity != "" && entry.Severity != "OK" {
			e.Fault, e.Text = true, entry.Severity+": "+e.Text
		}
		events = append(events, e)
	}
	if progress := machine.BootProgress; progress != nil {
		events = append(events, drift.Event{At: progress.At, Source: drift.SourceBoot, Text: "the boot has reached " + progress.State})
	}
	return events
}
