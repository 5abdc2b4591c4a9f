package simulation

import (
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

// deployed returns a host that runs an image from the disk that its hints name.
func deployed(r *run, image string) *member {
	m := r.add(image, sim.MachineSpec{})
	m.RootDeviceHints = &inventory.RootDeviceHints{SerialNumber: m.Machine.State().DiskSerials[0]}
	r.commit()
	if r.apply(); !m.truth.holds.system {
		r.world.T.Fatalf("%s was not deployed:%s", m.name, r.trace(traceLines))
	}
	return m
}

// spare returns a host that is available.
func spare(r *run) *member {
	m := r.add("", sim.MachineSpec{})
	r.commit()
	r.apply()
	return m
}

// workUntil runs the agent until a member's node is in a state.
func workUntil(r *run, m *member, state string) {
	r.agent(0).engine.Wake(engine.Full)
	for range 200 {
		if node := r.nodeOf(m); node != nil && node.ProvisionState == state {
			return
		}
		r.agent(0).rounds(1)
		r.sleep(time.Second / 2)
	}
	r.world.T.Fatalf("%s never gets to %s:%s", m.name, state, r.trace(traceLines))
}

func mustGrant(r *run, m *member) {
	if r.grant(true, m) == 0 {
		r.world.T.Fatalf("%s asks for no grant:%s", m.name, r.trace(traceLines))
	}
}

// abandonedAndOff returns a machine that holds a system, and has neither a host nor a node.
func abandonedAndOff(r *run) *member {
	m := deployed(r, "v1.qcow2")
	r.edit(setState(inventory.Abandoned), m)
	r.apply()
	pullPlug(r, m)
	r.edit(func(m *member) { m.declared = false }, m)
	r.apply()
	return m
}

func declareAgain(r *run, m *member) {
	r.edit(func(m *member) { r.setImage("v2.qcow2")(m); m.declared = true }, m)
}

// scripts are stories that tempt a planner to lose something, or to get stuck. Each returns the members that must
// still hold their data at the end.
var scripts = map[string]func(*run) []*member{
	"a called-off grant meets other drift": func(r *run) []*member {
		m := deployed(r, "live.iso")
		r.edit(toggleBootMode, m)
		mustGrant(r, m)
		r.edit(revert, m)
		r.apply()
		dropMedia(r, m)
		return []*member{m}
	},
	"a called-off change is made again": func(r *run) []*member {
		m := deployed(r, "v1.qcow2")
		r.edit(r.setImage("v2.qcow2"), m)
		mustGrant(r, m)
		r.edit(revert, m)
		r.apply()
		r.edit(revert, m)
		return []*member{m}
	},
	"a change is called off while its node is being adopted": func(r *run) []*member {
		m := deployed(r, "v1.qcow2")
		eraseIronic(r)
		r.edit(r.setImage("v2.qcow2"), m)
		r.glance()
		mustGrant(r, m)
		r.glance()
		r.edit(revert, m)
		r.apply()
		r.edit(revert, m)
		return []*member{m}
	},
	"a change is called off while there is no journal": func(r *run) []*member {
		m := deployed(r, "v1.qcow2")
		deleteStatus(r, m.site)
		r.edit(r.setImage("v2.qcow2"), m)
		mustGrant(r, m)
		r.edit(revert, m)
		r.edit(revert, m)
		return []*member{m}
	},
	"a change is called off and its host renamed between two passes": func(r *run) []*member {
		m := deployed(r, "v1.qcow2")
		r.edit(r.setImage("v2.qcow2"), m)
		mustGrant(r, m)
		r.edit(revert, m)
		r.edit(func(m *member) { revert(m); rename(r, m) }, m)
		return []*member{m}
	},
	"a change is called off on a host that waits for a grant to stop": func(r *run) []*member {
		r.stopsPerChange = 1
		m, other := deployed(r, "v1.qcow2"), deployed(r, "v1.qcow2")
		r.edit(func(m *member) { m.Online = new(false) }, m, other)
		r.apply()
		r.edit(setState(inventory.Retired), m)
		mustGrant(r, m)
		r.edit(revert, m)
		r.apply()
		r.edit(revert, m)
		return []*member{m}
	},
	"a host that was off for one change is back for the next": func(r *run) []*member {
		r.hooks = true
		r.serveHooks()
		m := deployed(r, "v1.qcow2")
		pullPlug(r, m)
		r.edit(r.setImage("v2.qcow2"), m)
		mustGrant(r, m)
		workUntil(r, m, "deploying")
		r.edit(r.setImage("v3.qcow2"), m)
		return []*member{m}
	},
	"an operation is called off between two passes": func(r *run) []*member {
		m := deployed(r, "v1.qcow2")
		r.edit(func(m *member) { m.DeploySteps = eraseStep; r.setImage("v2.qcow2")(m) }, m)
		mustGrant(r, m)
		workUntil(r, m, "deleting")
		r.edit(r.setImage("v3.qcow2"), m)
		r.edit(revert, m)
		return []*member{m}
	},
	"a change is called off while another host has its address": func(r *run) []*member {
		m, other := deployed(r, "v1.qcow2"), spare(r)
		r.edit(setState(inventory.Retired), m)
		mustGrant(r, m)
		mistype(r, other, m)
		r.edit(revert, m)
		r.glance()
		r.edit(revert, m)
		return []*member{m}
	},
	"a change is called off between two passes while its node is lost": func(r *run) []*member {
		m := deployed(r, "v1.qcow2")
		eraseIronic(r)
		r.edit(setState(inventory.Retired), m)
		mustGrant(r, m)
		r.edit(revert, m)
		r.agent(0).engine.Wake(engine.Changes)
		r.agent(0).rounds(4)
		r.edit(revert, m)
		return []*member{m}
	},
	"a change is called off while its host is abandoned": func(r *run) []*member {
		m := r.add("v1.qcow2", sim.MachineSpec{On: true, Root: "someone's system"})
		r.edit(setState(inventory.Abandoned), m)
		r.apply()
		r.edit(r.setImage("v2.qcow2"), m)
		mustGrant(r, m)
		r.edit(revert, m)
		r.apply()
		r.edit(revert, m)
		return []*member{m}
	},
	"a repair is called off before the agent has seen what it is for": func(r *run) []*member {
		m := deployed(r, "live.iso")
		dropMedia(r, m)
		mustGrant(r, m)
		for _, change := range []func(*member){adopt, revert} {
			r.agent(0).engine.Wake(engine.Changes)
			r.agent(0).rounds(4)
			r.edit(change, m)
		}
		return []*member{m}
	},
	"Ironic is restored to before a take-over": func(r *run) []*member {
		m := deployed(r, "v1.qcow2")
		r.edit(setState(inventory.Released), m)
		r.apply()
		backUp(r)
		r.sleep(time.Minute)
		r.edit(func(m *member) { r.setImage("v2.qcow2")(m); m.TakeOver = true }, m)
		r.apply()
		r.sleep(time.Minute)
		r.agent(0).engine.Wake(engine.Changes)
		r.agent(0).rounds(4)
		mustGrant(r, m)
		restoreIronic(r)
		r.agent(0).engine.Wake(engine.Changes)
		r.agent(0).rounds(4)
		return []*member{m}
	},
	"a twin has the same change as one that was granted": func(r *run) []*member {
		r.distrustNew = true
		m, twin := r.add("v1.qcow2", sim.MachineSpec{}), r.add("v1.qcow2", sim.MachineSpec{Root: "someone's system"})
		makeTwin(m)
		makeTwin(twin)
		r.commit()
		mustGrant(r, m)
		return []*member{twin}
	},
	"an abandonment is reverted during a deployment": func(r *run) []*member {
		m := r.add("v1.qcow2", sim.MachineSpec{})
		r.commit()
		workUntil(r, m, "wait call-back")
		r.edit(setState(inventory.Abandoned), m)
		for r.agent(0).engine.Wake(engine.Full); !r.nodeOf(m).Maintenance; {
			r.agent(0).rounds(1)
		}
		r.edit(revert, m)
		return []*member{m}
	},
	"a host is abandoned while it is serviced": func(r *run) []*member {
		m := deployed(r, "v1.qcow2")
		r.edit(func(m *member) { m.BIOS = map[string]string{"LogicalProc": "Disabled"} }, m)
		workUntil(r, m, "service wait")
		r.edit(setState(inventory.Abandoned), m)
		return []*member{m}
	},
	"an address is mistyped as that of a host that has gone": func(r *run) []*member {
		m, gone := deployed(r, "v1.qcow2"), r.add("", sim.MachineSpec{On: true, Root: "someone's system"})
		enrolElsewhere(r, gone, byUnknownName, "active")
		r.commit()
		r.apply()
		r.edit(func(m *member) { m.declared = false }, gone)
		mistype(r, m, gone)
		return []*member{m, gone}
	},
	"a change comes long after its grant": func(r *run) []*member {
		m := deployed(r, "v1.qcow2")
		grantAhead(r, m, r.setImage("v2.qcow2"))
		idle(r, r.grantLifetime+time.Hour)
		r.edit(revert, m)
		return []*member{m}
	},
	"the status branch is restored to before a retirement": func(r *run) []*member {
		m := deployed(r, "v1.qcow2")
		backUp(r)
		r.edit(setState(inventory.Retired), m)
		mustGrant(r, m)
		r.apply()
		install(r, m)
		restoreStatus(r, m.site)
		return []*member{m}
	},
	"both stores are restored to before a deployment": func(r *run) []*member {
		m := spare(r)
		backUp(r)
		r.edit(r.setImage("live.iso"), m)
		r.apply()
		restoreIronic(r, func() { restoreStatus(r, m.site) })
		return []*member{m}
	},
	"both stores are restored to before a reimage": func(r *run) []*member {
		m := deployed(r, "v1.qcow2")
		backUp(r)
		r.edit(r.setImage("v2.qcow2"), m)
		mustGrant(r, m)
		r.apply()
		restoreIronic(r, func() { restoreStatus(r, m.site) })
		return []*member{m}
	},
	"a system is installed by hand under a hold": func(r *run) []*member {
		m := spare(r)
		r.edit(func(m *member) {
			r.setImage("v1.qcow2")(m)
			m.Hold = &inventory.Hold{Reason: "a trial", Until: r.world.Now().Add(time.Hour).Truncate(time.Second)}
		}, m)
		install(r, m)
		r.apply()
		idle(r, time.Hour)
		return []*member{m}
	},
	"a step that erases joins a grant for the root disk": func(r *run) []*member {
		m := deployed(r, "v1.qcow2")
		r.edit(r.setImage("v2.qcow2"), m)
		mustGrant(r, m)
		r.edit(func(m *member) { m.DeploySteps = eraseStep }, m)
		return []*member{m}
	},
	"a property turns a grant to the data disk": func(r *run) []*member {
		m := r.add("v1.qcow2", sim.MachineSpec{Disks: []int{480, 960}})
		r.commit()
		r.apply()
		r.edit(r.setImage("v2.qcow2"), m)
		mustGrant(r, m)
		r.edit(func(m *member) {
			m.Ironic.Properties = map[string]any{"root_device": map[string]any{"serial": m.Machine.State().DiskSerials[1]}}
		}, m)
		return []*member{m}
	},
	"someone else's node names the BMC by host name":  func(r *run) []*member { return declareTheirs(r, byHostName) },
	"someone else's node has the machine's MAC":       func(r *run) []*member { return declareTheirs(r, byUnknownName) },
	"someone else's node names the BMC in lower case": func(r *run) []*member { return declareTheirs(r, byLowerCasePath) },
	"someone else's node names the BMC of a running machine": func(r *run) []*member {
		m := r.add("", sim.MachineSpec{On: true, Root: "someone's system"})
		enrolElsewhere(r, m, byHostName, "active")
		r.commit()
		r.apply()
		return []*member{m}
	},
	"a machine with someone else's node is declared retired": func(r *run) []*member {
		members := declareTheirs(r, byUnknownName)
		r.edit(setState(inventory.Retired), members...)
		return members
	},
	"the journal is lost while two hosts have one address": func(r *run) []*member {
		m, other := deployed(r, "v1.qcow2"), r.add("", sim.MachineSpec{Root: "someone's system"})
		enrolElsewhere(r, other, asWeDo, "active")
		mistype(r, m, other)
		deleteStatus(r, m.site)
		return []*member{m, other}
	},
	"a file of the journal is deleted": func(r *run) []*member {
		m := abandonedAndOff(r)
		deleteJournalFile(r, m.site, 0)
		declareAgain(r, m)
		return []*member{m}
	},
	"the journal is lost, and a machine declared later": func(r *run) []*member {
		spare(r)
		m := abandonedAndOff(r)
		deleteStatus(r, m.site)
		r.apply()
		declareAgain(r, m)
		return []*member{m}
	},
	"an address is mistyped as the twin's": func(r *run) []*member {
		m, twin := r.add("live.iso", sim.MachineSpec{}), r.add("", sim.MachineSpec{On: true, Root: "someone's system"})
		makeTwin(m)
		makeTwin(twin)
		m.BootMACAddress, twin.declared = "", false
		r.commit()
		r.apply()
		r.edit(func(m *member) { m.BMC.Address = twin.address() }, m)
		r.apply()
		r.edit(func(m *member) { m.Online = new(false) }, m)
		return []*member{m, twin}
	},
}

func declareTheirs(r *run, naming int) []*member {
	m := r.add("", sim.MachineSpec{Root: "someone's system"})
	m.BootMACAddress = ""
	enrolElsewhere(r, m, naming, "active")
	r.commit()
	return []*member{m}
}

// shardScripts are the same, for two sites on one Ironic.
var shardScripts = map[string]func(*run) []*member{
	"two shards' BMCs swap addresses": func(r *run) []*member {
		east, west := deployed(r, "v1.qcow2"), deployed(r, "v1.qcow2")
		changeShard(r, west)
		r.apply()
		swapAddresses(r, east, west)
		return []*member{east, west}
	},
	"Ironic is restored to before a handover": func(r *run) []*member {
		m := deployed(r, "v1.qcow2")
		backUp(r)
		changeShard(r, m)
		r.apply()
		restoreIronic(r)
		return []*member{m}
	},
	"a twin is first seen while the other's node has no port": func(r *run) []*member {
		east, west := r.add("v1.qcow2", sim.MachineSpec{}), r.add("v1.qcow2", sim.MachineSpec{})
		makeTwin(east)
		makeTwin(west)
		west.site = "west"
		r.commit()
		for r.nodeOf(east) == nil {
			r.agent(0).rounds(1)
		}
		r.agent(1).rounds(8)
		return []*member{east, west}
	},
}

func TestScripts(t *testing.T) { runScripts(t, scripts, plainSetup()) }

func TestScriptsWithSlips(t *testing.T) { runScripts(t, slipScripts, plainSetup()) }

func TestScriptsWithOutages(t *testing.T) {
	strict := plainSetup()
	strict.hooks, strict.forcesPower, strict.perRack, strict.stopsPerChange = true, true, 1, 1
	runScripts(t, outageScripts, strict)
}

func TestScriptsWithShards(t *testing.T) {
	sharded := plainSetup()
	sharded.sharded = true
	runScripts(t, shardScripts, sharded)
}

func runScripts(t *testing.T, scripts map[string]func(*run) []*member, s setup) {
	for name, script := range scripts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRun(t, s)
			members := script(r)
			r.apply()
			if r.oracle.broken != nil {
				t.Fatal(r.trace(traceLines))
			}
			for _, m := range members {
				if !m.truth.holds.disks[secondDisk] {
					t.Errorf("%s has no data to lose, so the script proves nothing:%s", m.name, r.trace(traceLines))
				}
			}
			if r.converge(); r.oracle.broken != nil {
				t.Fatal(r.trace(traceLines))
			}
		})
	}
}
