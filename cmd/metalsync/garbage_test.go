package main

import "testing"

func TestGarbageFillsWhatTheFleetLeaves(t *testing.T) {
	for held, want := range map[uint64]int{0: 100, 20 << 20: 100, passMemory / 2: 100, passMemory * 2 / 3: 50, passMemory: 30, 10 << 30: 30} {
		if got := passGCPercent(held); got != want {
			t.Errorf("with %d MiB held, garbage may add %d%%, want %d%%", held>>20, got, want)
		}
	}
}
