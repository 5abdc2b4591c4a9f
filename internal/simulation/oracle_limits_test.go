package simulation

import (
	"slices"
	"time"

	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

// operation is a granted one. Its site counted it at some time from earliest to began.
type operation struct {
	site            string
	earliest, began time.Time
}

func (o *oracle) countOperation(t *truth, g *grant) {
	now := o.now()
	if g.spendable.IsZero() {
		o.fail(ruleLimit, t.machine, "a granted operation began before any push")
	}
	o.operations = append(o.operations, operation{o.sender, g.spendable, now})
	for _, first := range o.operations {
		count := 0
		for _, op := range o.operations {
			if op.site == o.sender && !op.earliest.Before(first.earliest) {
				count++
			}
		}
		if span := now.Sub(first.earliest); count > o.wipesPerHour*(1+int(span/time.Hour)) {
			o.fail(ruleLimit, nil, "%d granted operations began within %s", count, span.Round(time.Second))
		}
	}
}

func (o *oracle) checkAtOnce(t *truth) {
	if !t.work.slot {
		return
	}
	var busy []string
	for _, other := range o.truths {
		working := other.work != nil && other.work.slot && other.work.site == o.sender
		if working || other.down == o.sender && !other.offOnPurpose {
			busy = append(busy, other.machine.Name())
		}
	}
	if len(busy) > o.atOnce {
		o.fail(ruleLimit, nil, "%q on %s makes %v at once", t.work.target, t.machine.Name(), busy)
	}
}

// takeDown judges a request that stops a host in service.
func (o *oracle) takeDown(t *truth, target string) {
	if o.hooks && !t.drained {
		o.fail(ruleDrain, t.machine, "%q came with no drain", target)
	}
	if t.down == o.sender {
		return
	}
	down := []string{t.machine.Name()}
	for _, other := range o.truths {
		if other.down == o.sender && other.last.rack == t.host.rack {
			down = append(down, other.machine.Name())
		}
	}
	if o.perRack > 0 && len(down) > o.perRack {
		o.fail(ruleLimit, nil, "%q on %s makes %v down in one rack", target, t.machine.Name(), down)
	}
	if t.host.goal() == inventory.Active {
		t.down, t.offOnPurpose = o.sender, t.host.power() != "on"
	}
}

// commitAt is a commit, as one site sees it.
type commitAt struct {
	site   string
	commit int
}

func (o *oracle) noteStopAsked(t *truth, host *declaration) {
	asks := func(d *declaration) bool {
		return d != nil && (d.goal() == inventory.Abandoned || d.goal() == inventory.Active && d.power() == "off")
	}
	switch {
	case !asks(host), t.host != nil && t.host.site != host.site:
		t.stopAsked = 0
	case !asks(t.host) && t.host != nil && t.holds.system && t.machine.State().On && o.serving(t):
		t.stopAsked = o.commits
	}
}

// serving reports whether Ironic shows a machine as deployed, and as a site's.
func (o *oracle) serving(t *truth) bool {
	return o.stopsPerChange > 0 && slices.ContainsFunc(o.ironic.Nodes(), func(node sim.Node) bool {
		return o.machineOf(&node) == t.machine && node.ProvisionState == "active" && tagged(&node)
	})
}

// countStop judges a request that switches a running host off, or abandons it.
func (o *oracle) countStop(t *truth) {
	at := commitAt{o.sender, t.stopAsked}
	if t.stopAsked = 0; at.commit == 0 || len(t.grantsInForce()) > 0 || !t.machine.State().On {
		return
	}
	if o.stops[at]++; o.stopsPerChange > 0 && o.stops[at] > o.stopsPerChange {
		o.fail(ruleLimit, nil, "one commit stops %d hosts with no grant, the last %s", o.stops[at], t.machine.Name())
	}
}

// leaveCounts is for a host that moves to another shard: each site counts for itself.
func (o *oracle) leaveCounts(t *truth) {
	t.down = ""
	if t.work != nil {
		t.work.slot = false
	}
}

func (o *oracle) noteHook(machine *sim.Machine, hook string) {
	o.truthOf(machine).drained = hook == "drain"
}
