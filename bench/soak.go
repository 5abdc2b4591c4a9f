//go:build e2e

package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// A gauge is flat if it ends within this share of where it stood after warming up.
const tolerance = 0.15

// gauge is something that must not grow.
type gauge struct {
	name string
	read func(metrics) float64
	// slack is noise that is allowed on top of the tolerance.
	slack   float64
	samples []float64
}

func soak(b *bench) {
	s := b.siteInService(b.scope, b.scaled(2000))
	d := s.startDaemon(b.scope, "powerSweep: 20s, timeout: 5s", "cacheDir: cache\nschedule: '@every 1m'\nlimits: {backoff: 5s, wipesPerHour: 1000}")
	d.awaitInSync()
	series := func(name string, unit float64) func(metrics) float64 {
		return func(m metrics) float64 { return m.sum(name, "") / unit }
	}
	gauges := []*gauge{
		{name: "resident MB", read: series("process_resident_memory_bytes", megabyte), slack: 10},
		{name: "heap MB", read: series("go_memstats_heap_alloc_bytes", megabyte), slack: 5},
		{name: "goroutines", read: series("go_goroutines", 1), slack: 10},
		{name: "descriptors", read: series("process_open_fds", 1), slack: 5},
		{name: "Git cache MB", read: func(metrics) float64 { return megabytesIn(filepath.Join(s.dir, "cache")) }, slack: 1},
	}
	c := &churn{daemon: d, random: rand.New(rand.NewPCG(1, 2))}
	tick := time.Tick(churnInterval)
	for began := time.Now(); time.Since(began) < b.duration; <-tick {
		scrape := d.metrics()
		for _, g := range gauges {
			g.samples = append(g.samples, g.read(scrape))
		}
		c.next()
	}
	c.mend()
	d.awaitRest()

	scrape := d.metrics()
	steps := scrape.sum("metalsync_steps_total", "")
	show("work", fmt.Sprintf("%d events, %.0f steps, %.0f passes, %s status commits",
		c.events, steps, scrape.sum("metalsync_passes_total", ""), s.repo.git("rev-list", "--count", statusRef)))
	show("metalsync run", d.stop())
	require(steps > 0 && d.forge.Writes() > 0, "the daemon took no step, or previewed nothing")
	s.coldPlan()
	var grown []string
	for _, g := range gauges {
		if !g.showFlat() {
			grown = append(grown, g.name)
		}
	}
	require(grown == nil, "these grew: %q", grown)
}

// showFlat compares the last quarter of the run with the second, since the first is the warm-up.
// It takes lower quartiles: a sweep raises every gauge for a moment, and a leak raises its floor.
func (g *gauge) showFlat() bool {
	quarter := len(g.samples) / 4
	require(quarter > 0, "the soak is too short to judge")
	var floors []float64
	for part := range 4 {
		floors = append(floors, slices.Sorted(slices.Values(g.samples[part*quarter:][:quarter]))[quarter/4])
	}
	require(floors[3] > 0, "%s could not be read", g.name)
	limit := floors[1]*(1+tolerance) + g.slack
	show(g.name, fmt.Sprintf("%.1f by quarter, peak %.1f; the last may be %.1f", floors, slices.Max(g.samples), limit))
	return floors[3] <= limit
}

func megabytesIn(dir string) (total float64) {
	for _, file := range must(filepath.Glob(filepath.Join(dir, "*"))) {
		// A temporary file may have gone by now.
		if info, err := os.Stat(file); err == nil {
			total += float64(info.Size()) / megabyte
		}
	}
	return total
}
