package simulation

import (
	"context"
	"time"

	"github.com/metalsync/metalsync/internal/engine"
)

// serial is a scheduler that runs each job to its end as it is started, so that a seed repeats
// exactly. It never waits: it calls skip, which moves the clock.
type serial struct {
	now     func() time.Time
	skip    func(until time.Time)
	results []func()
}

// Start runs a job at once.
func (s *serial) Start(_ context.Context, _ engine.Lane, job func() func()) { s.Post(job()) }

// Post queues a result.
func (s *serial) Post(result func()) {
	s.results = append(s.results, result)
}

// Ready reports whether a result is queued.
func (s *serial) Ready() bool {
	return len(s.results) > 0
}

// Take empties the queue.
func (s *serial) Take() (results []func()) {
	results, s.results = s.results, nil
	return results
}

// Wait skips to a time, unless a result is queued.
func (s *serial) Wait(_ context.Context, until time.Time, _ time.Duration) {
	if !s.Ready() {
		s.skip(until)
	}
}

// Sleep skips ahead.
func (s *serial) Sleep(_ context.Context, d time.Duration) { s.skip(s.now().Add(d)) }

// Join has no job to wait for.
func (*serial) Hurry() (done func()) { return func() {} }

func (*serial) Join() {}
