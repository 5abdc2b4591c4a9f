//go:build e2e

package main

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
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
	reserved := len(stories) * machinesPerStory
	d := b.startBusySite(max(b.scaled(2000), 3*reserved))
	s, gauges := d.site, gaugesOf(d.site)
	c := &churn{busySite: d, machines: s.machines[reserved:], random: rand.New(rand.NewPCG(1, 2))}
	used, last := map[string]int{}, false
	var going []func() bool
	for i, round := range stories {
		teller := &story{busySite: d, machines: s.machines[i*machinesPerStory:][:machinesPerStory], used: used}
		going = append(going, teller.tell(round, &last))
	}
	tick := time.Tick(churnInterval)
	goOn := func() {
		d.publishHeads()
		going = slices.DeleteFunc(going, func(resume func() bool) bool { return !resume() })
		<-tick
	}
	for began := time.Now(); time.Since(began) < b.duration; goOn() {
		d.send(must(http.NewRequest(http.MethodGet, d.url+"/healthz", nil)))
		d.send(must(http.NewRequest(http.MethodGet, d.url+"/readyz", nil)))
		scrape := d.metrics()
		for _, g := range gauges {
			g.samples = append(g.samples, g.read(scrape))
		}
		c.next()
	}
	measured := maps.Clone(used)
	c.mend()
	for last = true; len(going) > 0; {
		goOn()
	}
	d.awaitRest()

	scrape := d.metrics()
	show("work", fmt.Sprintf("%d events, %d pull requests, %.0f steps, %.0f passes, %s status commits", c.events, len(d.forge.Pulls()),
		scrape.sum("metalsync_steps_total", ""), scrape.sum("metalsync_passes_total", ""), s.repo.git("rev-list", "--count", statusRef)))
	show("metalsync run", d.stop())
	s.coldPlan()
	grown := slices.DeleteFunc(gauges, (*gauge).showFlat)
	requireUsed(used, measured)
	require(len(grown) == 0, "these grew: %q", grown)
}

// requireUsed is given the uses of each feature in all, and while the gauges were read.
func requireUsed(all, measured map[string]int) {
	var counts, unused []string
	for _, feature := range slices.Sorted(maps.Keys(all)) {
		counts = append(counts, fmt.Sprint(feature, " ", measured[feature]))
		if measured[feature] == 0 {
			unused = append(unused, feature)
		}
	}
	show("features used", strings.Join(counts, ", "))
	require(unused == nil, "the soak ended before these took effect: %q", unused)
}

func gaugesOf(s *site) []*gauge {
	series := func(name string, unit float64) func(metrics) float64 {
		return func(m metrics) float64 { return m.sum(name, "") / unit }
	}
	return []*gauge{
		{name: "resident MB", read: series("process_resident_memory_bytes", megabyte), slack: 10},
		{name: "heap MB", read: series("go_memstats_heap_alloc_bytes", megabyte), slack: 5},
		{name: "goroutines", read: series("go_goroutines", 1), slack: 10},
		{name: "descriptors", read: series("process_open_fds", 1), slack: 5},
		{name: "Git cache MB", read: func(metrics) float64 { return megabytesIn(filepath.Join(s.dir, "cache")) }, slack: 1},
	}
}

func (g *gauge) String() string { return g.name }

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
