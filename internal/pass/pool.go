package pass

import (
	"context"
	"runtime"
	"sync"
	"time"
)

// routineGap is the time between the starts of a sweep's reads, on one core. It is several times
// what a read costs. Unpaced, hundreds of handshakes queue for the cores ahead of every round and preview.
const routineGap = 6 * time.Millisecond

// pool runs jobs on a bounded number of goroutines, the urgent ones first.
type pool struct {
	size   int
	inline bool

	mu              sync.Mutex
	urgent, routine []func()
	workers         int
	done            sync.WaitGroup
	// paced is when the latest routine job may start.
	paced time.Time
}

func (p *pool) addUrgent(job func()) { p.add(&p.urgent, job) }

func (p *pool) addRoutine(job func()) { p.add(&p.routine, job) }

// pace waits for a routine job's turn, or for the context to end.
func (p *pool) pace(ctx context.Context) {
	if p.inline {
		return
	}
	p.mu.Lock()
	p.paced = latest(time.Now(), p.paced.Add(routineGap/time.Duration(runtime.GOMAXPROCS(0))))
	wait := time.Until(p.paced)
	p.mu.Unlock()
	select {
	case <-time.After(wait):
	case <-ctx.Done():
	}
}

func (p *pool) add(queue *[]func(), job func()) {
	if p.inline {
		job()
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	*queue = append(*queue, job)
	// A sweep over dead BMCs can hold every worker, so the first urgent job in line has a spare one.
	spare := queue == &p.urgent && len(p.urgent) == 1 && p.workers < p.size+max(p.size/8, 1)
	if p.workers < p.size || spare {
		p.workers++
		p.done.Go(p.work)
	}
}

func (p *pool) work() {
	for job := p.next(); job != nil; job = p.next() {
		job()
	}
}

func (p *pool) next() func() {
	p.mu.Lock()
	defer p.mu.Unlock()
	queue := &p.urgent
	if len(*queue) == 0 && p.workers <= p.size {
		queue = &p.routine
	}
	if len(*queue) == 0 {
		*queue = nil
		p.workers--
		return nil
	}
	job := (*queue)[0]
	(*queue)[0], *queue = nil, (*queue)[1:]
	return job
}

func (p *pool) wait() { p.done.Wait() }
