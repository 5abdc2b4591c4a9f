package engine

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"
)

// Scenarios leave waiting to their own clock, so it is tested here.
func TestWhatEndsAWait(t *testing.T) {
	type job struct {
		lane  Lane
		takes time.Duration
	}
	const gap = time.Millisecond
	for name, c := range map[string]struct {
		jobs         []job
		linger, want time.Duration
		results      int
	}{
		"its time":                         {[]job{{StepLane, time.Hour}}, 0, time.Minute, 0},
		"a step beside a dead BMC":         {[]job{{ReadLane, time.Hour}, {StepLane, time.Second}}, 0, time.Second, 1},
		"a read behind a stalled sweep":    {[]job{{SweepLane, time.Hour}, {SweepLane, time.Hour}, {ReadLane, time.Second}}, 0, time.Second, 1},
		"the end of its lingering":         {[]job{{StepLane, time.Second}, {ReadLane, 2 * time.Second}}, 2 * time.Second, 3 * time.Second, 2},
		"a batch of a sweep":               {[]job{{SweepLane, 0}, {SweepLane, 0}, {SweepLane, 0}}, 0, sweepBatch, 3},
		"the first read of a spaced sweep": {[]job{{SweepLane, 0}, {SweepLane, sweepBatch - gap/2}}, 0, sweepBatch, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, began := NewScheduler(2, gap*time.Duration(runtime.GOMAXPROCS(0)), time.Now), time.Now()
				defer s.Join()
				for _, j := range c.jobs {
					s.Start(t.Context(), j.lane, func() func() { time.Sleep(j.takes); return func() {} })
					synctest.Wait()
				}
				s.Wait(t.Context(), began.Add(time.Minute), c.linger)
				if took, results := time.Since(began), len(s.Take()); took != c.want || results != c.results {
					t.Errorf("%d results after %s, want %d after %s", results, took, c.results, c.want)
				}
			})
		})
	}
}

func TestASweepGivesWayWhileSomeoneWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const gap, reads = time.Millisecond, 100
		s := NewScheduler(reads, gap*time.Duration(runtime.GOMAXPROCS(0)), time.Now)
		defer s.Join()
		done := s.Hurry()
		for range reads {
			s.Start(t.Context(), SweepLane, func() func() { return func() {} })
		}
		time.Sleep(10*sweepYield*gap - gap/2)
		if made := len(s.Take()); made != 10 {
			t.Errorf("%d reads were made in a hurry, want 10", made)
		}
		done()
		time.Sleep(20 * gap)
		if made := len(s.Take()); made != 20 {
			t.Errorf("%d reads were made after it, want 20", made)
		}
	})
}
