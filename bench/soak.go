//go:build e2e

package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/metalsync/metalsync/internal/sim"
)

const (
	churnInterval = 2 * time.Second
	// A gauge is flat if it ends within this share of where it stood after warming up.
	tolerance = 0.15
)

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
	for began, tick := time.Now(), time.Tick(churnInterval); time.Since(began) < b.duration; <-tick {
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

// churn makes one change or fault at a time. Each is undone some events later, so that the site
// is never in more trouble at the end than at the start.
type churn struct {
	*daemon
	random  *rand.Rand
	events  int
	pending []func()
}

const troublesAtOnce = 8

func (c *churn) next() {
	kinds := []func(machine int) (undo func()){
		c.powerOff, c.fault(Trouble{Faults: sim.Faults{Down: true}}), c.openPull, c.fault(Trouble{Faults: sim.Faults{Hang: true}}),
		c.reimage, c.fault(Trouble{Critical: true}), c.breakFile, c.fault(Trouble{Unplug: true}),
	}
	if len(c.pending) == troublesAtOnce {
		c.pending[0]()
		c.pending = c.pending[1:]
	}
	// Each kind has machines of its own, so that no machine is in two kinds of trouble.
	kind := c.events % len(kinds)
	machine := c.random.IntN(len(c.site.Machines)/len(kinds))*len(kinds) + kind
	c.pending = append(c.pending, kinds[kind](machine))
	if c.events++; c.events%45 == 0 {
		c.site.tell("SetIronicDown", true)
		time.Sleep(3 * churnInterval)
		c.site.tell("SetIronicDown", false)
	}
}

func (c *churn) mend() {
	for _, undo := range c.pending {
		undo()
	}
}

func (c *churn) fault(trouble Trouble) func(int) func() {
	return func(machine int) func() {
		trouble.Machines = []int{machine}
		c.site.tell("Trouble", trouble)
		return func() { c.site.tell("Trouble", Trouble{Machines: trouble.Machines}) }
	}
}

func (c *churn) powerOff(machine int) func() { return c.edit(machine, "online: false") }

func (c *churn) breakFile(machine int) func() { return c.edit(machine, "online: perhaps") }

func (c *churn) edit(machine int, line string) func() {
	m := c.site.Machines[machine]
	c.push(m.declared(line))
	return func() { c.push(m.declared()) }
}

func (c *churn) openPull(machine int) func() {
	number, _ := c.propose(c.site.Machines[machine].declared("online: false"))
	return func() {
		c.forge.Close(number)
		c.site.repo.git("update-ref", "-d", pullRef(number))
	}
}

// reimage asks for a new image, and grants it in place of undoing it.
func (c *churn) reimage(machine int) func() {
	s, m := c.site, c.site.Machines[machine]
	c.push(m.declared(fmt.Sprintf("image: {url: '%s?build=%d', format: live-iso}", s.ISO, c.events)))
	return func() {
		grant := output(exec.Command(s.binary, "grant", "-c", filepath.Join(s.dir, "metalsync.yaml"), m.Name))
		c.push(map[string]string{"hosts/grant.yaml": grant + "\n"})
	}
}
