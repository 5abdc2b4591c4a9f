package engine

import (
	"context"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan"
	"github.com/metalsync/metalsync/internal/render"
)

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

// startable indexes the last round's decisions whose steps may start now.
func (e *Engine) startable() []int {
	if len(e.last.steps) == 0 || e.halted() != "" {
		return nil
	}
	return e.last.steps[:min(len(e.last.steps), e.sender.room())]
}

// act starts the steps of the last round, after pushing those that must be journaled.
func (e *Engine) act(ctx context.Context) error {
	r, chosen := &e.last, e.startable()
	// Decisions that were made during a pause have left out a check that writes.
	if len(chosen) == 0 || r.site.Idle {
		return nil
	}
	// The decisions hold only if nobody has withdrawn a grant, or taken a step, since we looked.
	if moved, err := e.readGit(ctx); err != nil {
		return err
	} else if moved {
		return errJournalMoved
	}
	next, now := e.journal.working.Clone(), e.o.Now()
	jobs := make([]*stepJob, len(chosen))
	var journaled []render.HostStep
	for n, i := range chosen {
		s, step := &r.situations[i], r.decisions[i].Step
		jobs[n] = beginStep(next, s, step, e.bmcs.byHost[s.Host.Name], now)
		if step.Journaled {
			journaled = append(journaled, render.HostStep{Host: s.Host.Name, Step: step.Step})
		}
	}
	if err := e.journal.recordSteps(ctx, next, journaled, e.source.commit); err != nil {
		return err
	}
	r.steps = r.steps[len(chosen):]
	for n, i := range chosen {
		s := &r.situations[i]
		s.Record, s.Sending = next.Records[s.Key], true
		r.decisions[i] = plan.Decide(s)
		e.sender.start(jobs[n], e.finishStep)
	}
	return nil
}

// beginStep enters a step in the next journal. polled is nil for a host that is leaving the site.
func beginStep(next *journal.Journal, s *plan.Situation, step *plan.Step, polled *polledHost, now time.Time) *stepJob {
	record := plan.Begin(s, step, now)
	next.Records[s.Key] = record
	if step.Wipes() {
		next.Site.Wipes = append(plan.RecentWipes(next.Site.Wipes, now), now.UTC())
	}
	job := &stepJob{record: s.Key, pending: record.Pending, step: step, host: s.Host, node: s.Node, polled: polled, reading: &reading{}}
	if record.Outage != nil {
		job.change = record.Outage.Change
	}
	if polled != nil {
		job.reading = polled.reading
	}
	return job
}

// finishStep hands the result of a step to each part that it concerns.
func (e *Engine) finishStep(job *stepJob, result stepResult) {
	logins := &e.journal.logins
	if e.journal.finishStep(job.record, job.pending, result.Outcome) {
		logins.refused(job.reading.account, 1)
	}
	if job.step.Action == drift.CheckBMC && result.Result == plan.Accepted {
		// No read of ours tries an account that is Ironic's alone.
		logins.accepted(job.reading.account)
	}
	logins.refused(result.account, result.refusals)
	if job.polled != nil {
		job.polled.noteStep(job.step, result)
	}
	e.nodes.noteWrite(job, result)
	if e.o.OnStep != nil && result.Result != plan.NotSent {
		e.o.OnStep(job.host.Name, job.step.Step, result.Outcome)
	}
}
