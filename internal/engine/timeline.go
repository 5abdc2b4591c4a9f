package engine

import (
	"context"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/identity"
	"github.com/metalsync/metalsync/internal/plan/reason"
	"github.com/metalsync/metalsync/internal/plan/report"
)

// Timeline reads what has happened to a host of the last plan, or returns nil for one that is in no
// trouble. It costs a read of the BMC's logs, so no round makes it.
func (e *Engine) Timeline(ctx context.Context, entry *drift.HostReport) *drift.Timeline {
	i := slices.IndexFunc(e.last.Hosts, func(f *facts.Facts) bool {
		return f.Host != nil && f.Host.Name == entry.Name && entry.Wanted != nil
	})
	if i < 0 || entry.Verdict != drift.Stuck && entry.Attempts == 0 {
		return nil
	}
	f, timeline := e.last.Hosts[i], &drift.Timeline{}
	scrub := func(text string) string { return e.o.Secrets.Scrub(withoutBIOSSecrets(text, f.Host)) }
	var history []drift.Event
	if f.Node != nil {
		var err error
		if history, err = e.o.Ironic.History(ctx, f.Node.UUID); err != nil {
			timeline.Unread = append(timeline.Unread, "the node's history: "+reason.Clip(scrub(err.Error())))
		}
	}
	// A secret is known by its whole text, which the report shortens.
	for i := range history {
		history[i].Text = scrub(history[i].Text)
	}
	machine, unread := readBMCLog(ctx, e, f)
	if unread != "" {
		timeline.Unread = append(timeline.Unread, "the BMC's log: "+reason.Clip(scrub(unread)))
	}
	timeline.Events = report.Events(f, history, machine)
	for i := range timeline.Events {
		timeline.Events[i].Text = scrub(timeline.Events[i].Text)
	}
	return timeline
}

// readBMCLog asks only a BMC that has just answered, and is the host's, so that no login is refused for its sake.
func readBMCLog(ctx context.Context, e *Engine, f *facts.Facts) (_ *drift.Machine, unread string) {
	polled := e.bmcs.byHost[f.Host.Name]
	switch {
	case f.Unreadable != nil:
		return nil, f.Unreadable.Message
	case f.Machine == nil || polled == nil:
		return nil, "it is read only through Redfish"
	case identity.Check(f) != nil:
		return nil, "another machine answers at its address"
	}
	machine, err := (&questionJob{o: e.o, reading: polled.reading}).readBMC(ctx, drift.PartLog)
	if err != nil {
		return nil, err.Error()
	}
	if machine.Refusals[drift.PartLog].Absent() {
		return &machine, ""
	}
	return &machine, machine.Unread[drift.PartLog]
}
