package engine

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/metalsync/metalsync/internal/sleep"
)

const (
	// sweepGap is the time between the starts of a sweep's reads, on one core. It is several times what
	// a read costs. Without it, hundreds of handshakes queue for the cores ahead of every round and preview.
	sweepGap = 6 * time.Millisecond
	// A sweep goes this many times slower while someone waits for work that needs the cores.
	sweepYield = 8
	// sweepBatch is how long the results of a sweep gather before they wake the loop.
	sweepBatch = 500 * time.Millisecond
)

// goroutines is the Scheduler of an agent.
type goroutines struct {
	now   func() time.Time
	gap   time.Duration
	reads pool
	steps sync.WaitGroup
	woken chan struct{}

	mu                    sync.Mutex
	results, sweepResults []func()

	// turn guards sweepTurn, which is when the latest of a sweep's reads may start.
	turn      chan struct{}
	sweepTurn time.Time
	hurried   atomic.Int32
}

// NewScheduler returns one that runs so many reads at once, and starts those of a sweep a gap apart.
func NewScheduler(reads int, gap time.Duration, now func() time.Time) Scheduler {
	return &goroutines{now: now, gap: gap, reads: pool{size: reads}, woken: make(chan struct{}, 1), turn: make(chan struct{}, 1)}
}

func (g *goroutines) Start(ctx context.Context, lane Lane, job func() func()) {
	switch lane {
	case StepLane:
		g.steps.Go(func() { g.Post(job()) })
	case ReadLane:
		g.reads.addUrgent(func() { g.Post(job()) })
	case SweepLane:
		g.reads.addRoutine(func() {
			g.awaitSweepTurn(ctx)
			g.postBatched(job())
		})
	}
}

// awaitSweepTurn lets one read wait at a time, so that a change of pace bears on the very next.
func (g *goroutines) awaitSweepTurn(ctx context.Context) {
	g.turn <- struct{}{}
	defer func() { <-g.turn }()
	gap := g.gap / time.Duration(runtime.GOMAXPROCS(0))
	if g.hurried.Load() > 0 {
		gap *= sweepYield
	}
	// A turn that began a little late does not put off the next.
	g.sweepTurn = latest(time.Now().Add(-gap), g.sweepTurn).Add(gap)
	g.Sleep(ctx, time.Until(g.sweepTurn))
}

func (g *goroutines) Hurry() (done func()) {
	g.hurried.Add(1)
	return func() { g.hurried.Add(-1) }
}

func (g *goroutines) Post(result func()) {
	g.mu.Lock()
	g.results = append(g.results, result)
	g.mu.Unlock()
	g.wake()
}

func (g *goroutines) postBatched(result func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.sweepResults = append(g.sweepResults, result); len(g.sweepResults) == 1 {
		time.AfterFunc(sweepBatch, g.wake)
	}
}

func (g *goroutines) wake() {
	select {
	case g.woken <- struct{}{}:
	default:
	}
}

func (g *goroutines) Ready() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.results) > 0
}

func (g *goroutines) Take() []func() {
	g.mu.Lock()
	defer g.mu.Unlock()
	results := slices.Concat(g.sweepResults, g.results)
	g.results, g.sweepResults = nil, nil
	return results
}

func (g *goroutines) Wait(ctx context.Context, until time.Time, linger time.Duration) {
	var due <-chan time.Time
	if !until.IsZero() {
		due = time.After(until.Sub(g.now()))
	}
	select {
	case <-g.woken:
	case <-due:
	case <-ctx.Done():
	}
	if linger > 0 {
		g.Sleep(ctx, linger)
	}
}

func (*goroutines) Sleep(ctx context.Context, d time.Duration) { sleep.For(ctx, d) }

func (g *goroutines) Join() {
	g.reads.done.Wait()
	g.steps.Wait()
}
