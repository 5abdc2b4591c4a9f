package main

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const daemonGCPercent = 40

// collectAt sets how much garbage may gather, in percent of the heap, unless GOGC does. Go's default
// would double a heap that is mostly the fleet and lasts.
func collectAt(percent int) (restore func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	before := debug.SetGCPercent(percent)
	return func() { debug.SetGCPercent(before) }
}

// collectForPass lets garbage fill what the fleet leaves of passMemory, unless GOGC is set. A pass
// allocates over ten times what it keeps, and each collection walks the whole fleet. Go's own memory
// limit would keep the collector running on a fleet that outgrows it.
func collectForPass() (restore func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	percent, stop := passGCPercent(0), make(chan struct{})
	before := debug.SetGCPercent(percent)
	go func() {
		held := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
		for tick := time.Tick(50 * time.Millisecond); ; {
			select {
			case <-stop:
				return
			case <-tick:
			}
			metrics.Read(held)
			if next := passGCPercent(held[0].Value.Uint64() + held[1].Value.Uint64()); next != percent {
				percent = next
				debug.SetGCPercent(percent)
			}
		}
	}()
	return func() {
		stop <- struct{}{}
		debug.SetGCPercent(before)
	}
}

const passMemory = 210 << 20

// passGCPercent is at most Go's default, so that a small site stays small.
func passGCPercent(held uint64) int {
	const least, most = 30, 100
	return min(max(int(passMemory*100/max(held, 1<<20))-100, least), most)
}
