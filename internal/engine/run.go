package engine

import (
	"context"
	"errors"
	"time"

	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/inventory"
)

const (
	// A failed round is repeated after firstPause, and then after twice as long each time.
	firstPause   = time.Second
	longestPause = 30 * time.Second
	// applyPatience is how long Apply outlasts an outage that begins after its first round.
	applyPatience = time.Minute
	// closeTimeout bounds the last push of an agent that has been told to stop.
	closeTimeout = 20 * time.Second
)

// Plan reads everything once and reports. It writes nothing anywhere.
func (e *Engine) Plan(ctx context.Context) (*Snapshot, error) {
	e.planning = true
	defer func() { e.planning = false }()
	for triggers := e.takeTriggers(); ; triggers = 0 {
		if err := e.observe(ctx, triggers); err != nil {
			return nil, err
		}
		e.nodes.capabilities.Access = e.nodes.capabilities.Access.ForPlanning()
		// No later commit will be read, so the parsed files are only weight.
		e.source.loader = inventory.Loader{}
		for e.awaitsReads() {
			e.Wait(ctx, time.Time{})
			if ctx.Err() != nil {
				return nil, ctx.Err()
			}
			e.jobs.collect()
		}
		e.decide()
		if retry := e.bmcs.nextRetry; !retry.IsZero() {
			e.Wait(ctx, retry)
		} else if !e.awaitsReads() {
			return e.withParts(e.Snapshot()), nil
		}
	}
}

// Apply reconciles until nothing more can be done before the deadline, and then publishes. It
// returns the last snapshot even with an error, if there is one.
func (e *Engine) Apply(ctx context.Context, deadline time.Time) (*Snapshot, error) {
	for rejected := 0; ; rejected++ {
		err := e.reconcile(ctx, deadline)
		if e.source.inventory == nil || err != nil && e.unobserved == nil {
			return nil, err
		}
		snapshot, publishErr := e.PublishLast(ctx)
		if errors.Is(publishErr, errJournalMoved) {
			if err == nil && ctx.Err() == nil && (e.o.Now().Before(deadline) || rejected == 0) {
				continue
			}
			// Another agent is at work, and its report stands.
			publishErr = nil
		}
		if snapshot != nil {
			snapshot = e.withParts(snapshot)
		}
		return snapshot, errors.Join(err, publishErr)
	}
}

func (e *Engine) reconcile(ctx context.Context, deadline time.Time) error {
	var failing time.Time
	for first := true; ; first = false {
		p, err := e.Round(ctx)
		now := e.o.Now()
		outOfPatience := !now.Before(deadline) || !failing.IsZero() && now.Sub(failing) >= applyPatience
		switch {
		case ctx.Err() != nil && !first:
			return nil
		case err != nil && (first || outOfPatience):
			return err
		case err != nil:
			e.o.Log.Warn("the pass failed, and is tried again", "error", err)
			failing = journal.Earliest(failing, now)
			e.jobs.Sleep(ctx, firstPause)
			continue
		}
		failing = time.Time{}
		retrying := !p.Retry.IsZero() && p.Retry.Before(deadline) || !e.bmcs.nextRetry.IsZero()
		if !p.Busy && !retrying || !now.Before(deadline) {
			return nil
		}
		e.Wait(ctx, journal.Earliest(p.Next, e.publishIfDue(ctx, p), deadline))
	}
}

// publishIfDue returns when to call it again.
func (e *Engine) publishIfDue(ctx context.Context, p Progress) time.Time {
	due := e.NextPublication(p)
	if due.IsZero() || due.After(e.o.Now()) {
		return due
	}
	var again time.Time
	var err error
	if allowed := e.reportAllowedAt(p); allowed.After(e.o.Now()) && e.publisher.canWithhold() {
		again, err = allowed, e.withholdReport(ctx, p)
	} else {
		mark := e.journal.highWater.mark
		if _, err = e.Publish(ctx); p.Busy && e.journal.highWater.mark != mark {
			e.publisher.pace.markPushed(e.o.Now())
		}
	}
	if err != nil && !errors.Is(err, errJournalMoved) && ctx.Err() == nil {
		e.o.Log.Warn("the report could not be pushed", "error", err)
		// The next look at Git tells whether the push arrived.
		e.triggers |= Changes
		return e.o.Now().Add(publishInterval)
	}
	if e.mustDecide() {
		return e.o.Now()
	}
	return again
}

// PublishLast waits for the steps that are out, and pushes what came of them.
func (e *Engine) PublishLast(ctx context.Context) (*Snapshot, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	e.jobs.collect()
	for e.sender.writes > 0 && ctx.Err() == nil {
		e.Wait(ctx, time.Time{})
		e.jobs.collect()
	}
	if e.unobserved == nil && (e.nodes.incomplete() || e.journal.working == nil) {
		if err := e.observe(ctx, Changes); err != nil && e.unobserved == nil {
			return nil, err
		}
	}
	return e.Publish(ctx)
}

// Run reconciles until the context ends. onRound is told how each round went.
func (e *Engine) Run(ctx context.Context, onRound func(Progress, error)) {
	pause := firstPause
	for ctx.Err() == nil {
		p, err := e.Round(ctx)
		if ctx.Err() != nil {
			break
		}
		if err == nil {
			pause = firstPause
			publish := e.publishIfDue(ctx, p)
			// While the status branch shows an old report, no pass is a good one.
			onRound(p, e.publisher.failure)
			e.Wait(ctx, journal.Earliest(p.Next, publish))
			continue
		}
		onRound(p, err)
		e.o.Log.Error("the pass failed", "error", e.o.Secrets.Scrub(err.Error()), "retryIn", pause)
		if e.unobserved != nil {
			e.publishIfDue(ctx, p)
		}
		// A poll of Git must not cut the pause short. What it asks for is kept for the next round.
		e.jobs.Sleep(ctx, pause)
		pause = min(2*pause, longestPause)
	}
	e.jobs.collect()
	if e.journal.working != nil && (e.publisher.lacks(e.version()) || e.sender.writes > 0) && !e.bmcs.someUnread() {
		if _, err := e.PublishLast(ctx); err != nil && !errors.Is(err, errJournalMoved) {
			e.o.Log.Warn("the last report could not be pushed", "error", err)
		}
	}
}
