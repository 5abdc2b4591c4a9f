//go:build e2e

package main

import (
	"math/rand/v2"
	"time"

	"github.com/metalsync/metalsync/internal/sim"
)

// churn makes one change or fault at a time. Each is undone some events later, so that the site
// is never in more trouble at the end than at the start.
type churn struct {
	*busySite
	machines []machine
	random   *rand.Rand
	events   int
	pending  []func()
}

const (
	churnInterval  = 2 * time.Second
	troublesAtOnce = 7
	// eventsPerOutage is how often Ironic goes away.
	eventsPerOutage = 45
)

func (c *churn) next() {
	kinds := []func(machine) (undo func()){
		c.powerOff, fault(sim.Faults{Down: true}), c.openPull, fault(sim.Faults{Hang: true}), makeUnhealthy, c.breakFile, unplug,
	}
	if len(c.pending) == troublesAtOnce {
		c.pending[0]()
		c.pending = c.pending[1:]
	}
	// Each kind has machines of its own, so that no machine is in two kinds of trouble.
	kind := c.events % len(kinds)
	m := c.machines[c.random.IntN(len(c.machines)/len(kinds))*len(kinds)+kind]
	c.pending = append(c.pending, kinds[kind](m))
	c.events++
	if c.events%eventsPerOutage == 0 {
		c.site.ironicDown.Store(true)
		time.Sleep(3 * churnInterval)
		c.site.ironicDown.Store(false)
	}
}

func (c *churn) mend() {
	for _, undo := range c.pending {
		undo()
	}
}

func fault(faults sim.Faults) func(machine) func() {
	return func(m machine) func() {
		m.SetFaults(faults)
		return func() { m.SetFaults(sim.Faults{}) }
	}
}

func makeUnhealthy(m machine) func() {
	m.SetHealth("Critical")
	return func() { m.SetHealth("OK") }
}

// unplug turns the power off behind Ironic's back, which is for the agent to undo.
func unplug(m machine) func() {
	m.PowerOff()
	return func() {}
}

func (c *churn) powerOff(m machine) func() { return c.edit(m, "online: false") }

func (c *churn) breakFile(m machine) func() { return c.edit(m, "online: perhaps") }

func (c *churn) edit(m machine, line string) func() {
	c.push(m.declared(line))
	return func() { c.push(m.declared()) }
}

func (c *churn) openPull(m machine) func() {
	number := c.open(m.declared("online: false"))
	return func() { c.close(number) }
}
