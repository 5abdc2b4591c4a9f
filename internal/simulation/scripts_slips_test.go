package simulation

import (
	"time"

	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

func undeclare(m *member) { m.declared = false }

// theirs returns a host whose running machine has someone else's node, which an agent has seen.
func theirs(r *run, naming int) *member {
	m := r.add("", sim.MachineSpec{On: true, Root: "someone's system"})
	m.BootMACAddress = ""
	enrolElsewhere(r, m, naming, "active")
	r.commit()
	r.apply()
	return m
}

// slipScripts are stories in which an address leads to another machine than the host's, or nowhere.
var slipScripts = map[string]func(*run) []*member{
	"a new host's address leads to the machine of one that has gone": func(r *run) []*member {
		gone := deployed(r, "v1.qcow2")
		r.edit(undeclare, gone)
		m := r.add("", sim.MachineSpec{})
		r.commit()
		swapAddresses(r, m, gone)
		return []*member{gone}
	},
	"twins swap addresses just before one is switched off": func(r *run) []*member {
		m, twin := r.add("live.iso", sim.MachineSpec{}), r.add("live.iso", sim.MachineSpec{})
		makeTwin(m)
		makeTwin(twin)
		r.commit()
		r.apply()
		swapAddresses(r, m, twin)
		r.edit(func(m *member) { m.Online = new(false) }, m)
		r.agent(0).engine.Wake(engine.Changes)
		r.agent(0).rounds(8)
		r.sleep(time.Minute)
		return []*member{m, twin}
	},
	"a machine with someone else's node is abandoned": func(r *run) []*member {
		m := theirs(r, byUnknownName)
		r.edit(setState(inventory.Abandoned), m)
		return []*member{m}
	},
	"a grant waits for a host whose machine has never answered": func(r *run) []*member {
		m, other := r.add("v1.qcow2", sim.MachineSpec{On: true, Root: "someone's system"}), r.add("", sim.MachineSpec{})
		other.declared = false
		r.commit()
		mustGrant(r, m)
		r.edit(func(m *member) { m.BMC.Address = other.address() }, m)
		r.apply()
		checkQuiet(r)
		return []*member{m}
	},
}
