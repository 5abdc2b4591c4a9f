package engine

import (
	"context"
	"time"
)

// Lane says how a job is queued.
type Lane int

// The lanes.
const (
	// StepLane starts a job at once. The sender bounds the writes itself.
	StepLane Lane = iota
	// ReadLane is for a read that decisions wait for.
	ReadLane
	// SweepLane is for a read that nothing waits for, and that mostly finds nothing new.
	SweepLane
)

// Scheduler runs jobs beside the loop, and queues their results for it. A result is a function,
// which the loop calls, so only the loop touches the engine's state.
type Scheduler interface {
	// Start runs a job, and posts its result. The context ends when the engine closes.
	Start(ctx context.Context, lane Lane, job func() (result func()))
	// Post queues a result, from any goroutine.
	Post(result func())
	// Ready reports whether there is a result that should not wait, and Take empties the queue.
	Ready() bool
	Take() []func()
	// Wait returns once there is a result, or at a time, which is never if zero. It may linger for more results.
	Wait(ctx context.Context, until time.Time, linger time.Duration)
	// Sleep is cut short by nothing but the context.
	Sleep(ctx context.Context, d time.Duration)
	// Hurry slows the sweeps until done is called. Any goroutine may call it.
	Hurry() (done func())
	// Join waits for every job to end.
	Join()
}

// jobs is a scheduler, with the context of one engine's jobs.
type jobs struct {
	Scheduler
	ctx    context.Context
	cancel context.CancelFunc
}

func newJobs(scheduler Scheduler) *jobs {
	ctx, cancel := context.WithCancel(context.Background())
	return &jobs{scheduler, ctx, cancel}
}

func (j *jobs) start(lane Lane, job func() (result func())) { j.Start(j.ctx, lane, job) }

func (j *jobs) closing() bool { return j.ctx.Err() != nil }

func (j *jobs) collect() {
	for _, result := range j.Take() {
		result()
	}
}

func (j *jobs) close() {
	j.cancel()
	j.Join()
	j.collect()
}
