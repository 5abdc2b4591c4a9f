package main

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// collectAt sets how much garbage may gather, in percent of the heap, unless GOGC does.
func collectAt(percent int) (restore func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	before := debug.SetGCPercent(percent)
	return func() { debug.SetGCPercent(before) }
}

// memoryAim lets garbage fill what the fleet leaves of some memory. Go's default would double a heap
// that is mostly the fleet and lasts, and a fixed limit would keep the collector running on a fleet
// that outgrows it.
type memoryAim struct {
	bytes int64
	// least and most bound the garbage, in percent of what is in use. So a small site stays small.
	least, most int
	// pull is how fast the limit leaves a fleet that is past the aim, in percent of the excess.
	pull int
}

var (
	// A pass allocates over ten times what it keeps, and each collection walks the whole fleet.
	passMemory = memoryAim{bytes: 255e6, least: 30, most: 100, pull: 50}
	// A preview of every host takes the heap past the aim for seconds, and someone is waiting for it.
	daemonMemory = memoryAim{bytes: 302e6, least: 10, most: 60, pull: 300}
)

// limit is Go's memory limit for a live heap and the runtime's own memory.
func (aim memoryAim) limit(live, overhead int64) int64 {
	needed := live + live*int64(aim.least)/100 + overhead
	return max(aim.bytes, needed+(needed-aim.bytes)*int64(aim.pull)/100)
}

// follow keeps the limit up to the heap, unless GOGC or GOMEMLIMIT is set.
func (aim memoryAim) follow() (restore func()) {
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	restorePercent, before, stop := collectAt(aim.most), debug.SetMemoryLimit(aim.bytes), make(chan struct{})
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
