// Package parallel shares a loop between goroutines.
package parallel

import (
	"sync"
	"sync/atomic"
)

// Each calls do once for every index below count, at most workers at a time, and waits for all.
// The caller is one of the workers, so one worker starts no goroutine.
func Each(count, workers int, do func(i int)) {
	var taken atomic.Int64
	work := func() {
		for i := int(taken.Add(1)); i <= count; i = int(taken.Add(1)) {
			do(i - 1)
		}
	}
	var others sync.WaitGroup
	for range min(count, workers) - 1 {
		others.Go(work)
	}
	work()
	others.Wait()
}
