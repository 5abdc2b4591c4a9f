package pass

import (
	"context"

	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan"
	"github.com/metalsync/metalsync/internal/render"
)

// queueDepth times Options.Writes is the most steps that are out at once. More would expire in
// the queue, and fewer would leave Ironic idle between rounds.
const queueDepth = 16

// halted says why no step starts, or is empty.
func (e *Engine) halted() string {
	switch {
	case e.o.Observe:
		return "This site only observes: the steps are shown, and not taken."
	case e.o.Paused != nil && e.o.Paused():
		return "This site is paused: no step starts until its pause file is removed."
	}
	return e.source.refused
}

// act starts the steps of the last round, after pushing those that must be journaled.
func (e *Engine) act(ctx context.Context) error {
	chosen := e.choose()
	if len(chosen) == 0 || e.halted() != "" {
		return nil
	}
	if e.last.site.Idle {
		// The pause has ended since the decisions, which left out a check that writes.
		e.stale = true
		return nil
	}
	// The decisions hold only if nobody has withdrawn a grant, or taken a step, since we looked.
	if moved, err := e.readGit(ctx); err != nil {
		return err
	} else if moved {
		return errJournalMoved
	}
	next := e.ledger.working.Clone()
	flights := e.begin(chosen, next)
	if err := e.pushSteps(ctx, next, flights); err != nil {
		return err
	}
	e.ledger.working.Site, e.ledger.working.Records = next.Site, next.Records
	e.stale = false
	for n, f := range flights {
		s := &e.last.situations[chosen[n]]
		s.Record, s.Sending = next.Records[s.Key], true
		e.last.decisions[chosen[n]] = plan.Decide(s)
		e.launch(f)
	}
	return nil
}

// begin enters the chosen steps in the next journal, and returns their flights.
func (e *Engine) begin(chosen []int, next *journal.Journal) []*flight {
	now := e.o.Now()
	flights := make([]*flight, len(chosen))
	for n, i := range chosen {
		s, step := &e.last.situations[i], e.last.decisions[i].Step
		record := plan.Begin(s, step, now)
		next.Records[s.Key] = record
		if step.Wipes() {
			next.Site.Wipes = append(plan.RecentWipes(next.Site.Wipes, now), now.UTC())
		}
		f := &flight{record: s.Key, pending: record.Pending, step: step, host: s.Host, node: s.Node, reading: &reading{}}
		if record.Outage != nil {
			f.change = record.Outage.Change
		}
		if sight := e.sights.byHost[s.Host.Name]; sight != nil {
			f.sight, f.reading = sight, sight.reading
		}
		flights[n] = f
	}
	return flights
}

// choose returns the decisions whose steps there is room for, the journaled ones first.
func (e *Engine) choose() []int {
	room := queueDepth * cap(e.writes)
	for _, f := range e.flights {
		if !isHook(f.step) {
			room--
		}
	}
	var chosen []int
	for _, journaled := range []bool{true, false} {
		for i := range e.last.decisions {
			if step := e.last.decisions[i].Step; step != nil && step.Journaled == journaled && len(chosen) < room {
				chosen = append(chosen, i)
			}
		}
	}
	return chosen
}

func (e *Engine) pushSteps(ctx context.Context, next *journal.Journal, flights []*flight) error {
	var steps []render.HostStep
	for _, f := range flights {
		if f.step.Journaled {
			steps = append(steps, render.HostStep{Host: f.host.Name, Step: f.step.Step})
		}
	}
	// A tag must not name an epoch or a repository that the status branch does not have.
	if was := e.ledger.stored; len(steps) == 0 && was != nil && was.Site.Epoch == next.Site.Epoch && was.Site.Repository == next.Site.Repository {
		return e.pushMarker(ctx)
	}
	message := "Start the journal"
	if len(steps) > 0 {
		message = render.StepsMessage(steps, e.source.commit)
	}
	commit, err := e.commit(next, nil, nil, message)
	if err != nil {
		return err
	}
	if err = e.push(ctx, commit, next); err != nil {
		// The push may have arrived. The branch then holds steps that we will not send, and that
		// every agent waits out.
		e.ledger.loaded, e.ledger.unsure = false, ""
	}
	return err
}
