package parallel

import (
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

func TestEachUsesItsWorkersAndNoMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		Each(0, 3, func(int) { t.Error("called for nothing") })
		var begun atomic.Int32
		calls, release := make([]int, 10), make(chan struct{})
		go func() {
			synctest.Wait()
			if begun.Load() != 3 {
				t.Errorf("%d at once, want 3", begun.Load())
			}
			close(release)
		}()
		Each(len(calls), 3, func(i int) {
			begun.Add(1)
			<-release
			calls[i]++
		})
		if !slices.Equal(calls, slices.Repeat([]int{1}, 10)) {
			t.Errorf("calls for each index: %v", calls)
		}
	})
}
