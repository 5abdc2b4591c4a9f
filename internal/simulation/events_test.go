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

func anyImage(r *run) string { return pick(r, "v1.qcow2", "v2.qcow2", "v3.qcow2", "live.iso") }

func anyFaults(r *run) sim.Faults {
	return pick(r, sim.Faults{Down: true}, sim.Faults{HangOnInsert: true}, sim.Faults{FailInsert: true}, sim.Faults{FailForceOff: true},
		sim.Faults{NoCallback: true}, sim.Faults{FailCleanStep: true}, sim.Faults{FailDeployStep: true}, sim.Faults{NoProcessors: true},
		sim.Faults{IgnoreGracefulShutdown: true}, sim.Faults{BIOSNeverApplies: true}, sim.Faults{SwapDiskNames: true}, sim.Faults{HideDiskSerials: true})
}

var events = []event{
	{"image", 10, true, editing(func(r *run, m *member) { r.setImage(anyImage(r))(m) })},
	{"revert", 8, true, func(r *run, m *member) { r.edit(revert, m) }},
	{"grant", 6, true, func(r *run, _ *member) { r.grant(r.chance(0.5), r.members...) }},
	{"recovery", 5, true, endTroubles},
	{"time", 2, true, func(r *run, _ *member) { idle(r, pick(r, 20*time.Minute, 20*time.Minute, r.grantLifetime+time.Hour)) }},

	{"state", 10, false, editing(func(r *run, m *member) {
		setState(pick(r, inventory.Available, inventory.Manageable, inventory.Retired, inventory.Retired, inventory.Abandoned, inventory.Released, ""))(m)
	})},
	{"adoption", 3, false, editing(func(_ *run, m *member) { adopt(m) })},
	{"cleaning", 4, false, editing(changeCleaning)},
	{"online", 5, false, editing(func(r *run, m *member) { m.Online = new(r.chance(0.4)) })},
	{"reboot", 4, false, editing(func(r *run, m *member) { m.Reboot = r.fresh("r") })},
	{"rename", 3, false, editing(rename)},
	{"declaration", 4, false, editing(func(_ *run, m *member) { m.declared = !m.declared })},
	{"hold", 5, false, editing(toggleHold)},
	{"retry", 3, false, editing(func(r *run, m *member) { m.Retry, m.TakeOver = r.fresh("t"), true })},
	{"BIOS", 4, false, editing(changeBIOS)},
	{"boot mode", 4, false, editing(func(_ *run, m *member) { toggleBootMode(m) })},
	{"hints", 5, false, editing(changeHints)},
	{"root device property", 3, false, editing(changeProperties)},
	{"deploy steps", 4, false, editing(changeSteps)},
	{"RAID", 4, false, editing(changeRAID)},
	{"profile", 6, false, editAll},
	{"broken file", 2, false, func(r *run, _ *member) { toggleBrokenFile(r) }},
	{"shard", 6, false, changeShard},
	{"mistyped address", 3, false, func(r *run, m *member) { mistype(r, m, pick(r, r.members...)) }},
	{"called-off change", 5, false, callOff},
	{"early grant", 3, false, func(r *run, m *member) { grantAhead(r, m, r.setImage(anyImage(r))) }},
	{"deleted grants", 2, false, func(r *run, _ *member) { deleteGrants(r) }},

	{"machine fault", 7, false, func(r *run, m *member) { setFaults(r, m, anyFaults(r)) }},
	{"plug", 4, false, pullPlug},
	{"install by hand", 8, false, install},
	{"dropped media", 4, false, dropMedia},
	{"board swap", 2, false, swapBoard},
	{"swapped addresses", 2, false, func(r *run, m *member) { swapAddresses(r, m, pick(r, r.members...)) }},
	{"new address", 2, false, moveAddress},
	{"maintenance", 3, false, toggleMaintenance},
	{"cleaning turned on", 3, false, turnCleaningOn},
	{"Ironic by hand", 5, false, useIronic},

	{"killed agent", 4, false, func(r *run, _ *member) { kill(r, r.rand.IntN(2)) }},
	{"outage", 3, false, outage},
	{"erased database", 3, false, func(r *run, _ *member) { eraseIronic(r) }},
	{"deleted status", 3, false, func(r *run, m *member) { deleteStatus(r, m.site) }},
	{"deleted journal file", 3, false, func(r *run, m *member) { deleteJournalFile(r, m.site, r.rand.IntN(len(r.members))) }},
	{"backups", 8, false, backUpOrRestore},
}

// editAll is a change to a profile.
func editAll(r *run, _ *member) {
	token, online := r.fresh("r"), r.chance(0.4)
	r.edit(pick(r, r.setImage(anyImage(r)), r.setImage(anyImage(r)), revert,
		func(m *member) { m.Reboot = token }, func(m *member) { m.Online = &online }), r.members...)
	if r.chance(0.7) {
		r.grant(false, r.members...)
	}
}

// callOff grants a change and reverts it, and leaves the grant in place.
func callOff(r *run, m *member) {
	r.edit(pick(r, r.setImage(anyImage(r)), toggleBootMode, setState(inventory.Retired)), m)
	r.grant(true, m)
	r.edit(revert, m)
}

// endTroubles ends the outages, and the troubles of one member.
func endTroubles(r *run, m *member) {
	if r.gitDown || r.ironicDown {
		r.tell(nil, "Git and Ironic are up")
		r.gitDown, r.ironicDown = false, false
	}
	if r.brokenFile {
		toggleBrokenFile(r)
	}
	setFaults(r, m, sim.Faults{})
	if earlier := m.earlier; !m.declared || m.newBoard || m.BMC.Address != m.address() {
		r.edit(func(m *member) { correct(m); m.declared = true }, m)
		m.earlier = earlier
	}
}

func idle(r *run, d time.Duration) {
	r.tell(nil, "%s pass", d)
	r.sleep(d)
}

func kill(r *run, index int) {
	r.tell(nil, "agent %d is killed", index)
	r.crash(index)
}

func outage(r *run, _ *member) {
	switch r.rand.IntN(3) {
	case 0:
		r.tell(nil, "Git goes down")
		r.gitDown = true
	case 1:
		r.tell(nil, "Ironic goes down")
		r.ironicDown = true
	default:
		r.tell(nil, "the conductor restarts")
		r.world.Ironic.RestartConductor()
		r.oracle.look()
	}
}

func backUpOrRestore(r *run, m *member) {
	switch n := r.rand.IntN(4); {
	case n == 0 || r.backups.status == nil:
		backUp(r)
	case n == 1:
		restoreStatus(r, m.site)
	case n == 2:
		restoreIronic(r)
	case mayLoseJournal(r):
		restoreIronic(r, func() { restoreStatus(r, m.site) })
	}
}
