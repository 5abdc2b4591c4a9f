package simulation

import (
	"context"
	"slices"
	"time"

	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/sim"
)

// This file is what the injector never does, because no observer could foresee the loss. Each rule
// is a risk that docs/safety.md lists. The oracle knows nothing of them.

// witness gives each site's agent one undisturbed pass, which ends with a push.
func (r *run) witness() {
	calm := r.calm
	r.calm, r.gitDown, r.ironicDown = true, false, false
	defer func() { r.calm = calm }()
	r.tell(nil, "an undisturbed pass (paused: %t)", r.paused)
	for index := range r.sites() {
		a := r.agent(index)
		a.engine.Wake(engine.Full)
		a.rounds(6)
		_, err := a.engine.Publish(context.Background())
		r.world.Must(err)
	}
	for _, m := range r.members {
		m.unseen = m.unseen && !r.inSight(m)
	}
}

// glance is a pass of a paused site: it sees and records, and changes nothing.
func (r *run) glance() {
	r.paused = true
	r.witness()
	r.paused = false
}

// inSight reports whether a pass can read a member's machine, and knows which host it is.
func (r *run) inSight(m *member) bool {
	host := m.truth.host
	return host != nil && host.BMC.Address == m.address() && !m.Machine.Faults().Down && !r.brokenFile && !m.newBoard &&
		!slices.ContainsFunc(r.members, func(other *member) bool {
			return other != m && other.truth.host != nil && other.truth.host.BMC.Address == host.BMC.Address
		})
}

// Rule 1: the last sign of what a person has done is not removed until an agent has had a pass.
// Such a sign is a machine that is on, or a node in Ironic.
func (r *run) seen(members ...*member) bool {
	unseen := func(m *member) bool { return m.unseen }
	if slices.ContainsFunc(members, func(m *member) bool { return m.unseen && r.inSight(m) }) {
		r.glance()
	}
	return !slices.ContainsFunc(members, unseen)
}

// Rule 2: a system is installed by hand only on a machine that an agent has seen off through
// Redfish, and it is left running.
func (r *run) seenOff(m *member) bool {
	if m.ipmi || m.Machine.State().On || !r.inSight(m) {
		return false
	}
	// A step that an agent journaled and never sent has expired by then.
	r.sleep(30 * time.Second)
	r.glance()
	return !m.Machine.State().On && m.truth.work == nil
}

// Rule 3: a grant that is merged ahead of its change is seen by an agent at once. Its lifetime counts
// from then, since the times of commits are whatever their authors say.
func showGrants(r *run) { r.glance() }

// Rule 4: where Ironic's power sync acts on machines, it meets no running machine that it has on
// record as off until an agent has had a pass over it. beforeSync makes a change that may need one.
func beforeSync(r *run, change func(), affected ...*member) {
	if !r.forcesPower {
		change()
		return
	}
	if slices.ContainsFunc(affected, func(m *member) bool { return !r.inSight(m) || m.ipmi }) {
		return
	}
	r.sleep(r.untilSync())
	change()
	r.witness()
}

// Rule 5: a BMC's address changes only while Ironic has no work on either machine, and only where
// Redfish and a boot MAC can tell the machines apart.
func mayReaddress(r *run, members ...*member) bool {
	return !r.forcesPower && r.seen(members...) && !slices.ContainsFunc(members, func(m *member) bool {
		return m.ipmi || m.BootMACAddress == "" || m.truth.work != nil
	})
}

// Rule 6: Ironic is backed up only while it has no work under way. Restored, that work would time
// out, and Ironic would switch the machine off.
func mayBackUpIronic(r *run) bool {
	return !slices.ContainsFunc(r.world.Ironic.Nodes(), func(node sim.Node) bool { return atWork(&node) })
}

// Rule 7: the journal is not lost while it is the only record of a count that a limit could reach, or
// all that ties a host to someone else's node. That tie is seen again before it can be cut.
func mayLoseJournal(r *run) bool {
	for _, m := range r.members {
		if node := r.nodeOf(m); node != nil && !tagged(node) && misnamesBMC(node) {
			if m.BMC.Address != m.address() || m.newBoard {
				return false
			}
			m.unseen = true
		}
	}
	if n := len(r.oracle.operations); r.wipesPerHour < unlimited && n > 0 {
		r.sleep(r.oracle.operations[n-1].began.Add(time.Hour).Sub(r.world.Now()))
	}
	return r.atOnce == unlimited && r.perRack == 0 || !slices.ContainsFunc(r.members, func(m *member) bool { return m.truth.down != "" })
}

// Rule 8: a machine that holds something moves to another shard only with a node, since a shard
// reads no other's journal.
func mayChangeShard(r *run, m *member) bool {
	return r.seen(m) && (m.truth.holds == holdings{} || r.nodeOf(m) != nil)
}

// Rule 9: once both the journal and Ironic have forgotten a change to a machine's disks, its host is
// given a new image before the report is believed. Nothing shows what a disk holds.
func reimageForgotten(r *run) {
	for _, m := range r.members {
		if r.journalLost && m.nodeOutdated && m.Image != nil {
			r.edit(func(m *member) { m.Image = r.world.Image("after-the-restore.qcow2") }, m)
		}
	}
}
