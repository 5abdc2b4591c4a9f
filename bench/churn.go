//go:build e2e

package main

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/metalsync/metalsync/internal/sim"
)

// churn makes one change or fault at a time. Each is undone some events later, so that the site
// is never in more trouble at the end than at the start.
type churn struct {
	*daemon
	random  *rand.Rand
	events  int
	pending []func()
}

const (
	churnInterval  = 2 * time.Second
	troublesAtOnce = 8
	// eventsPerOutage is how often Ironic goes away.
	eventsPerOutage = 45
)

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
	c.events++
	if c.events%eventsPerOutage == 0 {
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
	s := c.site
	m := s.Machines[machine]
	c.push(m.declared(fmt.Sprintf("image: {url: '%s?build=%d', format: live-iso}", s.ISO, c.events)))
	return func() {
		grant := output(exec.Command(s.binary, "grant", "-c", filepath.Join(s.dir, "metalsync.yaml"), m.Name))
		c.push(map[string]string{"hosts/grant.yaml": grant + "\n"})
	}
}
