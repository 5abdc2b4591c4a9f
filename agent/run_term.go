package agent

import (
	"context"
	"sync"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/alert"
	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/review"
)

const pauseCheck = time.Second

// term is one spell as the leader. It inherits nothing from the last, since another agent may have
// led in between.
type term struct {
	daemon *daemon
	engine *engine.Engine
	// alerter and reviewer are nil unless they are configured.
	alerter  *alert.Alerter
	reviewer *review.Reviewer
	passes   passCounter
	verdicts verdictLog
	// reported has a value once there has been a report.
	reported chan struct{}
}

// lead reconciles until the context ends, and returns once the last step has been answered.
func (d *daemon) lead(ctx context.Context) {
	t := d.newTerm()
	d.term.Store(t)
	d.metrics.Lead()

	var beside sync.WaitGroup
	beside.Go(func() { t.keepTime(ctx) })
	if t.alerter != nil {
		beside.Go(func() { t.alerter.Run(ctx) })
	}
	if t.reviewer != nil {
		beside.Go(func() { t.reviewer.Run(ctx) })
	}
	if d.agent.config.Discovery.Enabled() {
		beside.Go(func() { t.discover(ctx) })
	}
	t.engine.Run(ctx, t.passes.count)
	beside.Wait()
	t.engine.Close()

	d.metrics.StandBy()
	d.pausedByComment.Store(false)
	d.term.Store(nil)
}

func (d *daemon) newTerm() *term {
	t := &term{daemon: d, passes: passCounter{daemon: d}, verdicts: verdictLog{log: d.agent.log}, reported: make(chan struct{}, 1)}
	options := d.agent.wired
	options.OnStep, options.OnReport = t.onStep, t.onReport
	t.engine = engine.New(options)
	if d.postAlert != nil {
		t.alerter = alert.New(alert.Options{
			Post: d.postAlert, Note: t.engine.Note, PullsURL: d.agent.pullsURL, ReadingAge: d.agent.config.BMC.PowerSweep, Now: options.Now, Log: d.agent.log,
		})
	}
	if d.forge != nil {
		git, settings := d.agent.config.Git, d.agent.config.Forge
		t.reviewer = review.New(review.Options{
			Forge: d.forge, Repo: options.Repo, Site: d.agent.config.Site, Branch: git.Branch, Path: git.Path, StatusBranch: git.StatusBranch,
			Forks: settings.Forks, Probe: settings.Probe, DriftPullRequest: settings.DriftPullRequest, Note: t.engine.Note, Log: d.agent.log,
			Commands: settings.Commands, SetPause: t.engine.SetPause, Loader: t.engine.Loader(),
		})
	}
	return t
}

// keepTime wakes the engine for whatever is due by the clock.
func (t *term) keepTime(ctx context.Context) {
	d := t.daemon
	poll := time.Tick(d.agent.config.Git.Poll)
	sweep := time.Tick(d.agent.config.BMC.PowerSweep)
	pause := time.Tick(pauseCheck)
	full := d.nextFullPass()
	paused := d.paused()
	for {
		select {
		case <-ctx.Done():
			return
		case <-poll:
			t.lookForChanges()
		case <-sweep:
			t.engine.Wake(engine.Power)
		case <-full:
			t.engine.Wake(engine.Routine)
			full = d.nextFullPass()
		case <-pause:
			// The engine asks before each step, but nothing else makes it decide again on a quiet fleet.
			if paused != d.paused() {
				paused = !paused
				d.agent.log.Warn("the pause file has changed", "paused", paused)
				t.engine.Wake(engine.Full)
			}
		}
	}
}

// nextFullPass returns nil, which never delivers, for a schedule that has no more times.
func (d *daemon) nextFullPass() <-chan time.Time {
	next := d.schedule(time.Now())
	if next.IsZero() {
		return nil
	}
	return time.After(time.Until(next))
}

func (t *term) lookForChanges() {
	t.engine.Wake(engine.Changes)
	t.wakeReviewer()
}

func (t *term) wakeReviewer() {
	if t.reviewer != nil {
		t.reviewer.Wake()
	}
}

func (t *term) onStep(host string, step drift.Step, outcome action.Outcome) {
	d := t.daemon
	d.metrics.Step(step, resultWords[outcome.Result])
	logStep(d.agent.log, host, step, outcome)
	d.agent.tellStep(host, step, outcome)
}

func (t *term) onReport(snapshot *engine.Snapshot) {
	d := t.daemon
	d.metrics.Report(snapshot.Report)
	d.pausedByComment.Store(snapshot.Site.Pause != nil)
	t.verdicts.write(snapshot)
	if t.alerter != nil {
		t.alerter.Observe(snapshot.Report, snapshot.Site)
	}
	if t.reviewer != nil {
		t.reviewer.Observe(snapshot)
	}
	select {
	case t.reported <- struct{}{}:
	default:
	}
	if d.agent.options.OnReport != nil {
		d.agent.options.OnReport(snapshot.Report)
	}
}
