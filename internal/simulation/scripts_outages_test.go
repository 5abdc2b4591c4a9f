package simulation

import (
	"time"

	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

func switchOff(m *member) { m.Online = new(false) }

// workUntilThat runs the agent until something is true.
func workUntilThat(r *run, done func() bool) {
	r.agent(0).engine.Wake(engine.Full)
	for range 400 {
		if done() {
			return
		}
		r.agent(0).rounds(1)
		r.sleep(time.Second / 2)
	}
	r.world.T.Fatalf("it never comes to that:%s", r.trace(traceLines))
}

// outageScripts are stories that tempt a planner to stop a host twice, undrained or out of turn. The
// site has hooks, a forcing power sync, and limits of one for a rack and for a commit's stops.
var outageScripts = map[string]func(*run) []*member{
	"a reboot is overtaken half way, and comes back": func(r *run) []*member {
		m := deployed(r, "v1.qcow2")
		r.edit(func(m *member) { m.Reboot = "first" }, m)
		workUntilThat(r, func() bool { return !m.Machine.State().On })
		r.edit(func(m *member) { m.Reboot = "second" }, m)
		r.apply()
		r.edit(revert, m)
		return []*member{m}
	},
	"a reboot comes back after the journal is lost": func(r *run) []*member {
		m := deployed(r, "v1.qcow2")
		for _, token := range []string{"first", "second"} {
			r.edit(func(m *member) { m.Reboot = token }, m)
			r.apply()
		}
		deleteStatus(r, m.site)
		r.apply()
		r.edit(revert, m)
		return []*member{m}
	},
	"the agent dies just after a health check, and another change comes": func(r *run) []*member {
		m := deployed(r, "v1.qcow2")
		r.edit(func(m *member) { m.Reboot = "first" }, m)
		workUntilThat(r, func() bool { return m.truth.drained })
		workUntilThat(r, func() bool { return !m.truth.drained })
		kill(r, 0)
		r.edit(switchOff, m)
		return []*member{m}
	},
	"the journal is restored to the middle of an outage": func(r *run) []*member {
		m := deployed(r, "v1.qcow2")
		r.edit(func(m *member) { m.Reboot = "first" }, m)
		workUntilThat(r, func() bool { return !m.Machine.State().On })
		backUp(r)
		r.apply()
		restoreStatus(r, m.site)
		r.edit(switchOff, m)
		return []*member{m}
	},
	"a host is left undeployed and off, and its neighbour is to go down": func(r *run) []*member {
		m, other := deployed(r, "v1.qcow2"), deployed(r, "v1.qcow2")
		r.edit(r.setImage("v2.qcow2"), m)
		mustGrant(r, m)
		workUntil(r, m, "deleting")
		r.edit(switchOff, m)
		r.apply()
		r.edit(switchOff, other)
		return []*member{m, other}
	},
	"one of two stops waits for its host's errors to be corrected": func(r *run) []*member {
		m, late, other := deployed(r, "v1.qcow2"), deployed(r, "v1.qcow2"), spare(r)
		late.rack = "r2"
		mistype(r, other, late)
		r.edit(switchOff, m, late)
		r.apply()
		r.edit(correct, other)
		return []*member{m, late}
	},
	"Ironic is restored to when a host was off, and the host waits for a grant": func(r *run) []*member {
		m := deployed(r, "v1.qcow2")
		r.edit(switchOff, m)
		r.apply()
		backUp(r)
		r.edit(r.setImage("v1.qcow2"), m)
		r.apply()
		r.edit(r.setImage("v2.qcow2"), m)
		restoreIronic(r)
		return []*member{m}
	},
	"an agent with an old reading meets the maintenance of a machine in use": func(r *run) []*member {
		m := spare(r)
		r.agent(1).engine.Wake(engine.Full)
		r.agent(1).rounds(8)
		r.sleep(r.untilSync())
		m.Machine.Change(func(s *sim.State) {
			s.Root, s.On, s.BootTarget, s.BootEnabled = "someone's system", true, "Hdd", "Continuous"
		})
		m.truth.moveIn()
		workUntilThat(r, func() bool { return r.nodeOf(m).Maintenance })
		r.agent(1).engine.Wake(engine.Changes)
		r.agent(1).rounds(8)
		r.sleep(2 * powerSync)
		return []*member{m}
	},
	"an IPMI host loses its power during maintenance": func(r *run) []*member {
		m := deployedOverIPMI(r)
		toggleMaintenance(r, m)
		pullPlug(r, m)
		return []*member{m}
	},
	"an IPMI host loses its power during maintenance, while neither Git nor the journal has it": func(r *run) []*member {
		m := deployedOverIPMI(r)
		toggleMaintenance(r, m)
		pullPlug(r, m)
		r.edit(func(m *member) { m.declared = false }, m)
		deleteStatus(r, m.site)
		return []*member{m}
	},
}

func deployedOverIPMI(r *run) *member {
	m := r.add("v1.qcow2", sim.MachineSpec{})
	m.ipmi = true
	m.BMC.Address, m.InspectionMode = m.address(), inventory.InspectDisabled
	r.commit()
	r.apply()
	r.grant(false, m)
	r.apply()
	return m
}
