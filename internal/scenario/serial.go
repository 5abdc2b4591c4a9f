package scenario

import (
	"context"
	"sync"
	"time"

	"github.com/metalsync/metalsync/internal/engine"
)

// Serial is a scheduler that runs each job to its end as it is started, so that a story repeats
// exactly. It never waits: it calls Skip, which moves the clock.
type Serial struct {
	Now  func() time.Time
	Skip func(until time.Time)

	mu      sync.Mutex
	results []func()
}

// Start runs a job at once.
func (s *Serial) Start(_ context.Context, _ engine.Lane, job func() func()) { s.Post(job()) }

// Post queues a result.
func (s *Serial) Post(result func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.results = append(s.results, result)
}

// Ready reports whether a result is queued.
func (s *Serial) Ready() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.results) > 0
}

// Take empties the queue.
func (s *Serial) Take() (results []func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	results, s.results = s.results, nil
	return results
}

// Wait skips to a time, unless a result is queued.
func (s *Serial) Wait(_ context.Context, until time.Time, _ time.Duration) {
	if !s.Ready() {
		s.Skip(until)
	}
}

// Sleep skips ahead.
func (s *Serial) Sleep(_ context.Context, d time.Duration) { s.Skip(s.Now().Add(d)) }

// Join has no job to wait for.
func (*Serial) Join() {}
