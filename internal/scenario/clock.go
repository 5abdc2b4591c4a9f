package scenario

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/metalsync/metalsync/internal/engine"
)

// virtualTime puts the agent's own scheduler on a world's clock, which stands still while jobs run.
// They run beside the round that starts them and beside each other, but answer only as that round
// ends, like a BMC that is slower than Git and Ironic. So chance does not pick the hosts that go first.
type virtualTime struct {
	engine.Scheduler
	now  func() time.Time
	skip func(until time.Time)
	// roundEnded is nil while no job is out.
	roundEnded chan struct{}
	sweeping   bool
}

func (v *virtualTime) Start(ctx context.Context, lane engine.Lane, job func() func()) {
	if v.roundEnded == nil {
		v.roundEnded = make(chan struct{})
	}
	v.sweeping = v.sweeping || lane == engine.SweepLane
	roundEnded := v.roundEnded
	v.Scheduler.Start(ctx, lane, func() func() {
		result := job()
		<-roundEnded
		return result
	})
}

func (*virtualTime) Hurry() (done func()) { return func() {} }

func (v *virtualTime) Join() {
	if v.roundEnded != nil {
		close(v.roundEnded)
	}
	v.roundEnded, v.sweeping = nil, false
	v.Scheduler.Join()
}

// Ready is the last thing that a round asks.
func (v *virtualTime) Ready() bool {
	v.Join()
	return v.Scheduler.Ready()
}

// Take waits for a sweep. Stories use an apply for a pass of the daemon, and an apply would not.
func (v *virtualTime) Take() []func() {
	if v.sweeping {
		v.Join()
	}
	return v.Scheduler.Take()
}

func (v *virtualTime) Wait(ctx context.Context, until time.Time, _ time.Duration) {
	if !v.Ready() && ctx.Err() == nil {
		v.skip(until)
	}
}

func (v *virtualTime) Sleep(_ context.Context, d time.Duration) {
	v.Join()
	v.skip(v.now().Add(d))
}

// inTurn passes on one request at a time, so that a test's hooks need no lock.
type inTurn struct {
	turn *sync.Mutex
	next http.RoundTripper
}

func (t inTurn) RoundTrip(r *http.Request) (*http.Response, error) {
	t.turn.Lock()
	defer t.turn.Unlock()
	return t.next.RoundTrip(r)
}
