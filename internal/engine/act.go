package engine

import (
	"context"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/limit"
	"github.com/metalsync/metalsync/internal/render"
)

// halted says why no step starts, or is empty.
func (e *state) halted() string {
	switch {
	case e.o.Observe:
		return "This site only observes: the steps are shown, and not taken."
	case e.o.Paused != nil && e.o.Paused():
		return "This site is paused: no step starts until its pause file is removed."
	case e.journal.latest().Site.Pause != nil:
		return pauseNotice(e.journal.latest().Site.Pause)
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
	// Decisions that were made during a pause were validated without a trial node, since that is a write.
	if len(chosen) == 0 || r.Site.ReadOnly {
		return nil
	}
	// The decisions hold only if nobody has withdrawn a grant, or taken a step, since we looked.
	// A commit that declares the same is no reason to wait: in a busy repository there is always one.
	if moved, err := e.readGit(ctx); err != nil {
		return err
	} else if moved {
		return errJournalMoved
	}
	begun, wipes, now := map[string]journal.Record{}, e.journal.working.Site.Wipes, e.o.Now()
	jobs := make([]*stepJob, len(chosen))
	var journaled []render.HostStep
	for n, i := range chosen {
		f, step := r.Hosts[i], r.Decisions[i].Step
		begun[f.Key] = r.Begin(i, now)
		jobs[n] = newStepJob(begun[f.Key], f, step, e.bmcs.byHost[f.Host.Name])
		if step.Wipes() {
			wipes = append(limit.RecentWipes(wipes, now), now.UTC())
		}
		if step.Journaled {
			journaled = append(journaled, render.HostStep{Host: f.Host.Name, Step: step.Step})
		}
	}
	if err := e.journal.recordSteps(ctx, begun, wipes, journaled, r.Site.Commit); err != nil {
		return err
	}
	r.steps = r.steps[len(chosen):]
	for n, i := range chosen {
		r.Started(i, begun[r.Hosts[i].Key])
		e.sender.start(jobs[n], e.finishStep)
	}
	return nil
}

// newStepJob takes the record in which the step has begun. polled is nil for a host that is leaving the site.
func newStepJob(record journal.Record, f *facts.Facts, step *action.Step, polled *polledHost) *stepJob {
	job := &stepJob{record: f.Key, pending: record.Pending, step: step, host: f.Host, node: f.Node, polled: polled, reading: &reading{}}
	if record.Service.Outage != nil {
		job.change = record.Service.Outage.Change
	}
	if step.Risk == drift.Destructive {
		// Some BMCs answer only with errors about the drives of a machine that is off.
		waited := f.Record.Busy != nil && f.Now.Sub(f.Record.Busy.Since) >= drivesPatience
		job.drives, job.needsDrives = record.Parts.Known().Drives, f.Power() != "off" || !waited
	}
	if polled != nil {
		job.reading = polled.reading
	}
	return job
}

// finishStep hands the result of a step to each part that it concerns.
func (e *state) finishStep(job *stepJob, result stepResult) {
	logins := &e.journal.logins
	if job.step.Action == drift.Recover {
		e.journal.finishRecovery(job.record, result.Outcome)
	} else if e.journal.finishStep(job.record, job.pending, result.Outcome) {
		logins.refused(job.reading.account, 1)
	}
	if job.step.Action == drift.CheckBMC && result.Result == action.Accepted {
		// No read of ours tries an account that is Ironic's alone.
		logins.accepted(job.reading.account)
	}
	logins.refused(result.account, result.refusals)
	if job.polled != nil {
		job.polled.noteStep(job.step, result)
	}
	if result.newDrives != nil {
		e.parts.takeDrives(job.polled, result.newDrives)
	}
	e.nodes.noteWrite(job, result)
	if e.o.OnStep != nil && result.Result != action.NotSent {
		e.o.OnStep(job.host.Name, job.step.Step, result.Outcome)
	}
}
