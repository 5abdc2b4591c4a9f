// Package garbage sets how much garbage a command lets gather. Only a program's main calls CollectAt and Follow.
package garbage

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"
)

// CollectAt sets how much garbage may gather, in percent of the heap, unless GOGC does.
func CollectAt(percent int) (restore func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	before := debug.SetGCPercent(percent)
	return func() { debug.SetGCPercent(before) }
}

// Aim lets garbage fill what the fleet leaves of some memory. Go's default would double a heap
// that is mostly the fleet and lasts, and a fixed limit would keep the collector running on a fleet
// that outgrows it.
type Aim struct {
	bytes int64
	// least and most bound the garbage, in percent of what is in use. So a small site stays small.
	least, most int
}

var (
	// Pass is for plan and apply. A pass allocates over ten times what it keeps, and each collection walks the whole fleet.
	Pass = Aim{bytes: 255e6, least: 30, most: 100}
	// Daemon is for run.
	Daemon = Aim{bytes: 302e6, least: 12, most: 60}

	loosened atomic.Int32
)

// Loosen lets the most garbage gather for some seconds of work that someone waits for. It does nothing
// unless an Aim is followed.
func Loosen() (done func()) {
	loosened.Add(1)
	return func() { loosened.Add(-1) }
}

// limit is Go's memory limit for a live heap and the runtime's own memory. It pulls away from a fleet
// that is far past the aim, where time is dearer.
func (aim Aim) limit(live, overhead int64) int64 {
	if loosened.Load() > 0 {
		aim.least = aim.most
	}
	needed := live + live*int64(aim.least)/100 + overhead
	return max(aim.bytes, needed+(needed-aim.bytes)/2)
}

// Follow keeps the limit up to the heap, unless GOGC or GOMEMLIMIT is set.
func (aim Aim) Follow() (restore func()) {
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	restorePercent, before, stop := CollectAt(aim.most), debug.SetMemoryLimit(aim.bytes), make(chan struct{})
	go func() {
		for tick, limit := time.Tick(100*time.Millisecond), aim.bytes; ; {
			select {
			case <-stop:
				return
			case <-tick:
			}
			// Each change stops the world.
			if next := aim.limit(memoryInUse()); max(next-limit, limit-next) > 1<<20 {
				limit = next
				debug.SetMemoryLimit(limit)
			}
		}
	}()
	return func() {
		stop <- struct{}{}
		debug.SetMemoryLimit(before)
		restorePercent()
	}
}

// memoryInUse counts stacks, bookkeeping and the gaps between objects as overhead.
func memoryInUse() (live, overhead int64) {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/free:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	at := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	return at(0), at(1) - at(2) - at(3) - at(4)
}
