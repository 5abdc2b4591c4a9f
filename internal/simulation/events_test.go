package simulation

import (
	"time"

	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

// event is one kind of thing that happens, to a member if it concerns one. One that the rules forbid
// at that moment does nothing.
type event struct {
	name   string
	weight int
	// common events are in every seed. Each seed has only some of the others, and so more of those.
	common bool
	do     func(*run, *member)
}

// editing makes an event of an edit, which often comes with its grant.
func editing(change func(*run, *member)) func(*run, *member) {
	return func(r *run, m *member) {
		r.edit(func(m *member) { change(r, m) }, m)
		if r.chance(0.35) {
			r.grant(true, m)
		}
	}
}

func (r *run) anyImage() string { return pick(r, "v1.qcow2", "v2.qcow2", "v3.qcow2", "live.iso") }

func (r *run) anyFaults() sim.Faults {
	return pick(r, sim.Faults{Down: true}, sim.Faults{HangOnInsert: true}, sim.Faults{FailInsert: true}, sim.Faults{FailForceOff: true},
		sim.Faults{NoCallback: true}, sim.Faults{FailCleanStep: true}, sim.Faults{FailDeployStep: true}, sim.Faults{NoProcessors: true},
		sim.Faults{IgnoreGracefulShutdown: true}, sim.Faults{BIOSNeverApplies: true}, sim.Faults{SwapDiskNames: true}, sim.Faults{HideDiskSerials: true})
}

var events = []event{
	{"image", 10, true, editing(func(r *run, m *member) { r.setImage(r.anyImage())(m) })},
	{"revert", 8, true, func(r *run, m *member) { r.edit(revert, m) }},
	{"grant", 6, true, func(r *run, _ *member) { r.grant(r.chance(0.5), r.members...) }},
	{"recovery", 5, true, (*run).recover},
	{"time", 2, true, func(r *run, _ *member) { r.idle(pick(r, 20*time.Minute, 20*time.Minute, r.grantLifetime+time.Hour)) }},

	{"state", 10, false, editing(func(r *run, m *member) {
		setState(pick(r, inventory.Available, inventory.Manageable, inventory.Retired, inventory.Retired, inventory.Abandoned, inventory.Released, ""))(m)
	})},
	{"adoption", 3, false, editing(func(_ *run, m *member) { adopt(m) })},
	{"cleaning", 4, false, editing((*run).changeCleaning)},
	{"online", 5, false, editing(func(r *run, m *member) { m.Online = new(r.chance(0.4)) })},
	{"reboot", 4, false, editing(func(r *run, m *member) { m.Reboot = r.fresh("r") })},
	{"rename", 3, false, editing((*run).rename)},
	{"declaration", 4, false, editing(func(_ *run, m *member) { m.declared = !m.declared })},
	{"hold", 5, false, editing((*run).toggleHold)},
	{"retry", 3, false, editing(func(r *run, m *member) { m.Retry, m.TakeOver = r.fresh("t"), true })},
	{"BIOS", 4, false, editing((*run).changeBIOS)},
	{"boot mode", 4, false, editing(func(_ *run, m *member) { toggleBootMode(m) })},
	{"hints", 5, false, editing((*run).changeHints)},
	{"root device property", 3, false, editing((*run).changeProperties)},
	{"deploy steps", 4, false, editing((*run).changeSteps)},
	{"RAID", 4, false, editing((*run).changeRAID)},
	{"profile", 6, false, (*run).editAll},
	{"broken file", 2, false, func(r *run, _ *member) { r.toggleBrokenFile() }},
	{"shard", 6, false, (*run).changeShard},
	{"mistyped address", 3, false, func(r *run, m *member) { r.mistype(m, pick(r, r.members...)) }},
	{"called-off change", 5, false, (*run).callOff},
	{"early grant", 3, false, func(r *run, m *member) { r.grantAhead(m, r.setImage(r.anyImage())) }},
	{"deleted grants", 2, false, func(r *run, _ *member) { r.deleteGrants() }},

	{"machine fault", 7, false, func(r *run, m *member) { r.setFaults(m, r.anyFaults()) }},
	{"plug", 4, false, (*run).pullPlug},
	{"install by hand", 8, false, (*run).install},
	{"dropped media", 4, false, (*run).dropMedia},
	{"board swap", 2, false, (*run).swapBoard},
	{"swapped addresses", 2, false, func(r *run, m *member) { r.swapAddresses(m, pick(r, r.members...)) }},
	{"new address", 2, false, (*run).moveAddress},
	{"maintenance", 3, false, (*run).toggleMaintenance},
	{"cleaning turned on", 3, false, (*run).turnCleaningOn},
	{"Ironic by hand", 5, false, (*run).useIronic},

	{"killed agent", 4, false, func(r *run, _ *member) { r.kill(r.rand.IntN(2)) }},
	{"outage", 3, false, (*run).outage},
	{"erased database", 3, false, func(r *run, _ *member) { r.eraseIronic() }},
	{"deleted status", 3, false, func(r *run, m *member) { r.deleteStatus(m.site) }},
	{"deleted journal file", 3, false, func(r *run, m *member) { r.deleteJournalFile(m.site, r.rand.IntN(len(r.members))) }},
	{"backups", 8, false, (*run).backUpOrRestore},
}

// editAll is a change to a profile.
func (r *run) editAll(*member) {
	token, online := r.fresh("r"), r.chance(0.4)
	r.edit(pick(r, r.setImage(r.anyImage()), r.setImage(r.anyImage()), revert,
		func(m *member) { m.Reboot = token }, func(m *member) { m.Online = &online }), r.members...)
	if r.chance(0.7) {
		r.grant(false, r.members...)
	}
}

// callOff grants a change and reverts it, and leaves the grant in place.
func (r *run) callOff(m *member) {
	r.edit(pick(r, r.setImage(r.anyImage()), toggleBootMode, setState(inventory.Retired)), m)
	r.grant(true, m)
	r.edit(revert, m)
}

// recover ends the outages, and the troubles of one member.
func (r *run) recover(m *member) {
	if r.gitDown || r.ironicDown {
		r.tell(nil, "Git and Ironic are up")
		r.gitDown, r.ironicDown = false, false
	}
	if r.brokenFile {
		r.toggleBrokenFile()
	}
	r.setFaults(m, sim.Faults{})
	if earlier := m.earlier; !m.declared || m.newBoard || m.BMC.Address != m.address() {
		r.edit(func(m *member) { correct(m); m.declared = true }, m)
		m.earlier = earlier
	}
}

func (r *run) idle(d time.Duration) {
	r.tell(nil, "%s pass", d)
	r.sleep(d)
}

func (r *run) kill(index int) {
	r.tell(nil, "agent %d is killed", index)
	r.crash(index)
}

func (r *run) outage(*member) {
	switch r.rand.IntN(3) {
	case 0:
		r.tell(nil, "Git goes down")
		r.gitDown = true
	case 1:
		r.tell(nil, "Ironic goes down")
		r.ironicDown = true
	default:
		r.tell(nil, "the conductor restarts")
		r.Ironic.RestartConductor()
		r.oracle.look()
	}
}

func (r *run) backUpOrRestore(m *member) {
	switch n := r.rand.IntN(4); {
	case n == 0 || r.backups.status == nil:
		r.backUp()
	case n == 1:
		r.restoreStatus(m.site)
	case n == 2:
		r.restoreIronic()
	case r.mayLoseJournal():
		r.restoreIronic(func() { r.restoreStatus(m.site) })
	}
}
