package sim

import (
	"container/heap"
	"time"
)

// event is work that is due at a time. One that belongs to a job is dropped if the job has ended.
type event struct {
	at    time.Time
	order int
	job   *job
	run   func()
}

func (f *Fleet) schedule(after time.Duration, j *job, run func()) {
	f.scheduled++
	heap.Push(&f.events, event{f.now.Add(after), f.scheduled, j, run})
}

func (f *Fleet) runEventsUntil(now time.Time) {
	for len(f.events) > 0 && !f.events[0].at.After(now) {
		e := heap.Pop(&f.events).(event)
		f.now = e.at
		switch {
		case e.job == nil || e.job.current():
			e.run()
		case e.job.interrupted():
			e.job.missed = append(e.job.missed, e.run)
		}
	}
}

// eventHeap orders events by time, and then as they were scheduled.
type eventHeap []event

func (h eventHeap) Len() int      { return len(h) }
func (h eventHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h eventHeap) Less(i, j int) bool {
	return h[i].at.Before(h[j].at) || h[i].at.Equal(h[j].at) && h[i].order < h[j].order
}
func (h *eventHeap) Push(e any) { *h = append(*h, e.(event)) }
func (h *eventHeap) Pop() any {
	last := len(*h) - 1
	e := (*h)[last]
	(*h)[last] = event{} // so that its job can be collected
	*h = (*h)[:last]
	return e
}
