package redfish

import (
	"context"
	"hash/maphash"
	"sync"
	"sync/atomic"
	"unique"
)

// maxRemembered bounds the memory of a daemon that meets ever new addresses.
const maxRemembered = 250_000

// memory is what earlier reads learnt about a BMC. Losing it only costs requests. BMCs of one
// model give the same value, so it is interned.
type memory struct {
	root       rootFacts
	soleSystem string
	// botchesExpand is set once a plain request has worked where $expand did not.
	botchesExpand bool
	// needsClosing is set once a new connection has worked where a used one did not.
	needsClosing bool
	login        loginHistory
}

// origins makes the reads of one BMC take turns, and keeps what they learn.
type origins struct {
	mu         sync.Mutex
	queues     map[string]*queue
	remembered map[string]unique.Handle[memory]
}

// queue exists while an origin is being read. Its verdicts belong to the holder of the slot.
type queue struct {
	slot    chan struct{}
	members int // guarded by origins.mu
	// verdicts numbers the verdicts, so that a read heeds only those given while it waited.
	verdicts    atomic.Int64
	hang, stall verdict
	refusals    map[fingerprint]verdict
}

// verdict is a failure that one read passes on to those behind it.
type verdict struct {
	number int64
	err    Error
}

// fingerprint tells credentials apart without keeping them.
type fingerprint uint64

var fingerprintSeed = maphash.MakeSeed()

func (t Target) fingerprint() fingerprint {
	return fingerprint(maphash.Comparable(fingerprintSeed, [2]string{t.Username, t.Password}))
}

// turn is one read's hold on an origin.
type turn struct {
	memory
	origins *origins
	origin  string
	queue   *queue
	// arrived is the number of the last verdict before this read joined the queue.
	arrived int64
}

func (o *origins) await(ctx context.Context, origin string) (*turn, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	t := o.join(origin)
	select {
	case t.queue.slot <- struct{}{}:
	case <-ctx.Done():
		t.leave()
		return nil, ctx.Err()
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if handle, ok := o.remembered[origin]; ok {
		t.memory = handle.Value()
	}
	return t, nil
}

func (o *origins) join(origin string) *turn {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.queues == nil {
		o.queues, o.remembered = map[string]*queue{}, map[string]unique.Handle[memory]{}
	}
	q := o.queues[origin]
	if q == nil {
		q = &queue{slot: make(chan struct{}, 1)}
		o.queues[origin] = q
	}
	q.members++
	return &turn{origins: o, origin: origin, queue: q, arrived: q.verdicts.Load()}
}

func (o *origins) remember(origin string, m memory) {
	handle := unique.Make(m)
	o.mu.Lock()
	defer o.mu.Unlock()
	if _, known := o.remembered[origin]; !known && len(o.remembered) >= maxRemembered {
		for other := range o.remembered {
			delete(o.remembered, other)
			break
		}
	}
	o.remembered[origin] = handle
}

func (t *turn) end() {
	t.origins.remember(t.origin, t.memory)
	<-t.queue.slot
	t.leave()
}

func (t *turn) leave() {
	t.origins.mu.Lock()
	defer t.origins.mu.Unlock()
	t.queue.members--
	if t.queue.members == 0 {
		delete(t.origins.queues, t.origin)
	}
}

// shareHang fails the reads that are waiting.
func (t *turn) shareHang(err *Error) { t.queue.hang = t.newVerdict(err) }

// shareStall lets the reads that are waiting have their system, but none of its parts.
func (t *turn) shareStall(err *Error) { t.queue.stall = t.newVerdict(err) }

// shareRefusal fails the waiting reads that have the same credentials.
func (t *turn) shareRefusal(target Target, err *Error) {
	if t.queue.refusals == nil {
		t.queue.refusals = map[fingerprint]verdict{}
	}
	t.queue.refusals[target.fingerprint()] = t.newVerdict(err)
}

func (t *turn) newVerdict(err *Error) verdict {
	v := verdict{number: t.queue.verdicts.Add(1), err: *err}
	v.err.Logins = 0
	return v
}

// knownFailure returns the failure that a read ahead in the queue has already met.
func (t *turn) knownFailure(target Target) error {
	if err := t.heed(t.queue.refusals[target.fingerprint()]); err != nil {
		return err
	}
	return t.heed(t.queue.hang)
}

func (t *turn) stalled() error { return t.heed(t.queue.stall) }

func (t *turn) heed(v verdict) error {
	if v.number > t.arrived {
		return &v.err
	}
	return nil
}
