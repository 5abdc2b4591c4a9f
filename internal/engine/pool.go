package engine

import "sync"

// pool runs jobs on a bounded number of goroutines, the urgent ones first.
type pool struct {
	size int

	mu              sync.Mutex
	urgent, routine []func()
	workers         int
	done            sync.WaitGroup
}

func (p *pool) addUrgent(job func()) { p.add(&p.urgent, job) }

func (p *pool) addRoutine(job func()) { p.add(&p.routine, job) }

func (p *pool) add(queue *[]func(), job func()) {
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
