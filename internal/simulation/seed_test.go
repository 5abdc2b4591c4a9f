package simulation

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

// steps is how many events a seed has. Agents work after each.
const steps = 24

// seed is a site and what happens to it. Each step has its own random numbers, so that leaving some
// out changes the others as little as possible.
type seed struct {
	number  int
	skipped [steps]bool
}

func (s seed) random(stream int) *rand.Rand {
	return rand.New(rand.NewPCG(uint64(s.number), uint64(stream)))
}

func (s seed) setup() setup {
	r := &run{rand: s.random(steps)}
	c := plainSetup()
	c.microversion = pick(r, sim.DefaultMicroversion, sim.Ironic29Microversion, sim.NewestMicroversion)
	c.automatedClean, c.fastTrack, c.forcesPower = r.chance(0.5), r.chance(0.2), r.chance(0.25)
	c.callbackTimeout = pick(r, 10*time.Minute, time.Hour)
	c.sharded = r.chance(0.15)
	c.overlap = !c.sharded && r.chance(0.35)
	c.windows, c.hooks, c.distrustNew = r.chance(0.15), r.chance(0.2), r.chance(0.15)
	if r.chance(0.6) {
		c.atOnce, c.wipesPerHour, c.perRack = pick(r, 1, 1, 2), pick(r, 1, 2, unlimited), pick(r, 0, 1)
		c.canary, c.maxFailures, c.stopsPerChange = pick(r, 0, 1), pick(r, 1, 2), pick(r, 0, 1)
	}
	return c
}

// populate makes three machines, of which two may be twins.
func (s seed) populate(r *run) {
	twins := r.chance(0.15)
	for n := range 3 {
		machine := sim.MachineSpec{Disks: pick(r, []int{480, 480}, []int{480, 960}, []int{480, 240})}
		twin := twins && n < 2
		used, foreign := r.chance(0.3), !twin && r.chance(0.4)
		if used {
			// One that is off looks empty, unless the policy or a node says otherwise.
			machine.Root, machine.On = "someone's system", !foreign && !r.distrustNew || r.chance(0.4)
		}
		m := r.add(pick(r, "v1.qcow2", "v1.qcow2", "live.iso", ""), machine)
		m.site, m.rack = pick(r, r.sites()...), pick(r, "r1", "r1", "r2")
		m.AutomatedCleaningMode = pick(r, inventory.CleanMetadata, inventory.CleanDisabled)
		switch {
		case twin:
			makeTwin(m)
		case used && foreign:
			enrolElsewhere(r, m, pick(r, asWeDo, byHostName, byUnknownName, byLowerCasePath), pick(r, "active", "manageable"))
		case r.chance(0.15):
			m.ipmi = true
			m.BMC.Address, m.InspectionMode = m.address(), inventory.InspectDisabled
		}
		if !m.ipmi && !twins && r.chance(0.2) {
			m.BootMACAddress = ""
		}
		if machine.On && r.chance(0.5) {
			adopt(m)
		}
		if r.chance(0.4) {
			m.RootDeviceHints = &inventory.RootDeviceHints{SerialNumber: m.Machine.State().DiskSerials[0]}
		}
		if s.erases() {
			changeErasure(r, m)
		}
		m.declared, m.earlier = r.chance(0.9), m.Spec
		r.tell(m.Machine, "starts with %v GiB, holding %q, on: %t; %s", machine.Disks, machine.Root, machine.On, difference(nil, m.describe()))
	}
	r.commit()
}

// makeTwin makes a machine one of the nodes of a blade, which share a serial and have no UUID.
func makeTwin(m *member) {
	m.Machine.Change(func(s *sim.State) { s.Serial, s.UUID = "BLADE-7", "" })
}

func (s seed) play(t testing.TB) *run {
	r := newRun(t, s.setup())
	r.rand, r.routine = s.random(steps+1), s.number%2 == 0
	r.tell(nil, "%+v", r.setup)
	s.populate(r)
	var bag []*event
	events := events
	if s.erases() {
		events = slices.Concat(events, erasureEvents)
	}
	for i := range events {
		if e := &events[i]; e.common || r.chance(0.35) {
			bag = append(bag, slices.Repeat([]*event{e}, e.weight)...)
		}
	}
	if r.chance(0.7) {
		r.apply()
	}
	r.calm = r.chance(0.2)
	m := r.members[0]
	for step := range steps {
		r.rand = s.random(step)
		// Trouble comes of several things that happen to one machine.
		if r.chance(0.35) {
			m = pick(r, r.members...)
		}
		if !s.skipped[step] && r.oracle.broken == nil {
			pick(r, bag...).do(r, m)
			r.work()
		}
	}
	if r.oracle.broken == nil {
		r.converge()
	}
	return r
}

// work gives the agents some turns, or none.
func (r *run) work() {
	for range pick(r, 0, 1, 1, 2, 3, 4) {
		busy := r.turn(0)
		if r.sharded || r.overlap && r.chance(0.5) {
			busy = r.turn(1) || busy
		}
		r.sleep(pick(r, time.Second, 3*time.Second, 25*time.Second, 50*time.Second, 50*time.Second, 4*time.Minute))
		if !busy {
			return
		}
	}
}

// shrink leaves out as many steps as it can, while the same rule is still broken.
func (s seed) shrink(t testing.TB, failed *run) *run {
	for size := steps / 4; size > 0; size /= 2 {
		for from := steps - size; from >= 0; from -= size {
			shorter := s
			for step := from; step < from+size; step++ {
				shorter.skipped[step] = true
			}
			if shorter == s {
				continue
			}
			if r := shorter.play(t); r.oracle.broken != nil && r.oracle.broken.rule == failed.oracle.broken.rule {
				s, failed = shorter, r
			}
		}
	}
	return failed
}
