package simulation

import (
	"slices"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

// askForRescue switches a host off first. The oracle does not count a rescue as Git asking for a stop,
// so these seeds show what is lost and what is reported, and the scenarios how a running host goes down.
func askForRescue(r *run, m *member) {
	if m.State != "" {
		return
	}
	r.edit(func(m *member) { m.Online = new(false) }, m)
	r.calm, r.gitDown, r.ironicDown = true, false, false
	r.apply()
	r.calm = false
	if node := r.nodeOf(m); node != nil && !atWork(node) && node.ProvisionState == "active" && !m.Machine.State().On {
		r.edit(setState(inventory.Rescue), m)
	}
}

func endRescue(r *run, m *member) {
	if m.State == inventory.Rescue {
		r.edit(func(m *member) { m.State, m.Online = "", new(r.chance(0.5)) }, m)
	}
}

func rescueEvents() []event {
	shared := []string{"image", "grant", "recovery", "time", "hold", "rename", "retry", "maintenance", "killed agent", "outage", "erased database"}
	return append(slices.DeleteFunc(slices.Clone(events), func(e event) bool { return !slices.Contains(shared, e.name) }),
		event{name: "rescue", weight: 20, do: askForRescue},
		event{name: "end of a rescue", weight: 8, do: endRescue},
		event{name: "retirement", weight: 2, do: editing(func(_ *run, m *member) { setState(inventory.Retired)(m) })},
		event{name: "rescue fault", weight: 8, do: func(r *run, m *member) {
			setFaults(r, m, pick(r, sim.Faults{FailRescue: true}, sim.Faults{NoCallback: true}, sim.Faults{FailInsert: true}, sim.Faults{FailForceOff: true}))
		}})
}

// playRescues is play with events of its own, so that the stories of the other seeds stay as they are.
func (s seed) playRescues(t testing.TB) *run {
	c := s.setup()
	c.microversion, c.sharded, c.windows, c.distrustNew, c.stopsPerChange, c.perRack = sim.NewestMicroversion, false, false, false, 0, 0
	r := newRun(t, c)
	r.world.Options.Policy.DriverInfo["rescue_iso"] = r.world.Fleet.Images().URL("rescue.iso")
	r.world.SetSecret("rescue", "password", "open-sesame")
	for _, image := range []string{"v1.qcow2", "live.iso"} {
		deployed(r, image).Rescue.CredentialsName = "rescue"
	}
	var bag []event
	for _, e := range rescueEvents() {
		bag = append(bag, slices.Repeat([]event{e}, e.weight)...)
	}
	r.calm = false
	for step := 0; step < steps && r.oracle.broken == nil; step++ {
		r.rand = s.random(step)
		pick(r, bag...).do(r, pick(r, r.members...))
		r.work()
	}
	if r.oracle.broken == nil {
		r.converge()
	}
	return r
}

func TestRescueSeeds(t *testing.T) {
	rescues := 0
	for number := *firstSeed; number < *firstSeed+max(*seeds/10, 5); number++ {
		r := seed{number: number}.playRescues(t)
		if r.oracle.broken != nil {
			t.Errorf("seed %d: %s", number, r.trace(2*traceLines))
		}
		for _, l := range r.story {
			if strings.Contains(l.text, "unrescue") {
				rescues++
			}
		}
	}
	if rescues == 0 {
		t.Error("no host came back from a rescue")
	}
}
