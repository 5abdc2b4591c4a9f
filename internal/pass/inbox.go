package pass

import (
	"context"
	"time"
)

// Other goroutines reach the loop only through these: a trigger, or a function for it to run.

// Wake makes the next round look again. Triggers that come in a burst are served together.
func (e *Engine) Wake(trigger Trigger) {
	e.mu.Lock()
	e.triggers |= trigger
	e.mu.Unlock()
	e.signal()
}

func (e *Engine) signal() {
	select {
	case e.woken <- struct{}{}:
	default:
	}
}

// post hands a result to the loop.
func (e *Engine) post(apply func()) {
	e.mu.Lock()
	e.results = append(e.results, apply)
	e.mu.Unlock()
	e.signal()
}

// sweepBatch is how long the results of a sweep gather. Most change nothing.
const sweepBatch = 500 * time.Millisecond

// postUnhurried is post for a result that nothing waits for.
func (e *Engine) postUnhurried(apply func()) {
	if e.o.Skip != nil {
		e.post(apply)
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.unhurried = append(e.unhurried, apply)
	if len(e.unhurried) == 1 {
		time.AfterFunc(sweepBatch, e.signal)
	}
}

func (e *Engine) collect() {
	e.mu.Lock()
	results := append(e.unhurried, e.results...)
	e.results, e.unhurried = nil, nil
	e.mu.Unlock()
	for _, apply := range results {
		apply()
	}
}

func (e *Engine) takeTriggers() Trigger {
	e.mu.Lock()
	defer e.mu.Unlock()
	triggers := e.triggers
	e.triggers = 0
	return triggers
}

// keepTriggers puts back what a failed round could not serve, without waking the loop.
func (e *Engine) keepTriggers(triggers Trigger) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.triggers |= triggers
}

// Wait returns when the engine is woken, at a time, or when the context ends. A zero time is never.
func (e *Engine) Wait(ctx context.Context, until time.Time) {
	if e.o.Skip != nil {
		if !e.hasResults() {
			e.o.Skip(until)
		}
		return
	}
	var due <-chan time.Time
	if !until.IsZero() {
		timer := time.NewTimer(until.Sub(e.o.Now()))
		defer timer.Stop()
		due = timer.C
	}
	select {
	case <-e.woken:
	case <-due:
	case <-ctx.Done():
	}
	if e.sights.out+len(e.flights) <= 1 {
		return
	}
	// More results are on their way. A pause lets one round serve many, and leaves the reads a core.
	select {
	case <-time.After(min(max(e.last.took, 5*time.Millisecond), 100*time.Millisecond)):
	case <-ctx.Done():
	}
}

func (e *Engine) hasResults() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return len(e.results) > 0
}
