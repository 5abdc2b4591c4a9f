package match

import (
	"cmp"
	"fmt"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/identity"
	"github.com/metalsync/metalsync/internal/plan/reason"
	"github.com/metalsync/metalsync/inventory"
)

// findConflicts notes what else in the fleet stands in each host's way.
func (m *matcher) findConflicts() {
	type machine struct {
		journal.Identity
		// Some vendors give many boards one serial and UUID.
		mac string
	}
	first := make(map[machine]*facts.Facts, len(m.fleet.Hosts))
	live, leaving := make(map[string]bool, len(m.fleet.Hosts)), map[string]*facts.Facts{}
	for i := range m.fleet.Hosts {
		if f := m.hosts[i]; removesNode(f) && f.Host.Address.Host != "" {
			leaving[f.Host.Address.Key()] = f
		}
	}
	for i := range m.fleet.Hosts {
		f := m.hosts[i]
		if !f.Declared() || f.Host.Spec.State.Ends() {
			continue
		}
		live[f.Host.Address.Key()] = true
		f.Conflict = cmp.Or(f.Conflict, waitFor(leaving[f.Host.Address.Key()], "BMC"), m.nodeConflict(f))
		key := machine{Identity: identity.Of(f.Machine)}
		if key.Identity == (journal.Identity{}) {
			continue
		}
		if macs := identity.MACs(f.Machine); len(macs) > 0 {
			key.mac = macs[0]
		}
		if other := first[key]; other == nil || identity.Check(other) != nil {
			first[key] = f
		} else if identity.Check(f) == nil {
			f.Conflict, other.Conflict = duplicate(other), duplicate(f)
		}
	}
	for i := range m.fleet.Hosts {
		if f := m.hosts[i]; f.Record.Ended != nil && f.Host.Spec.State.Ends() {
			f.SeenBefore = live[f.Host.Address.Key()]
		}
	}
	m.findMixUps()
}

// findMixUps notes the hosts at whose address another host's machine answers.
func (m *matcher) findMixUps() {
	strange := map[journal.Identity]*facts.Facts{}
	for i := range m.fleet.Hosts {
		if f := m.hosts[i]; f.Record.Identity != identity.Of(f.Machine) && identity.Likeness(f.Machine, &f.Record) == journal.OtherBoard {
			strange[identity.Of(f.Machine)] = f
		}
	}
	for i := range m.fleet.Hosts {
		if owner := m.hosts[i]; owner.Record.Ended == nil && strange[owner.Record.Identity] != nil {
			strange[owner.Record.Identity].MachineOf = owner.Host.Name
		}
	}
}

// removesNode reports whether the host has a node of ours that it is to delete.
func removesNode(f *facts.Facts) bool {
	return f.Declared() && f.Node != nil && (f.Record.Node.Owned || f.Spec().TakeOver) &&
		(f.Spec().State == inventory.Retired || f.Spec().State == inventory.Abandoned)
}

// waitFor puts a replacement after the removal of the host that has what it needs. That may be nil.
func waitFor(old *facts.Facts, what string) *reason.Status {
	if old == nil || !removesNode(old) {
		return nil
	}
	return new(reason.Because(drift.ReasonWaitingTurn, "the node of %s holds its %s until that host is %s", old.Host.Name, what, old.Spec().State))
}

func duplicate(other *facts.Facts) *reason.Status {
	return new(reason.Because(drift.ReasonDuplicateMachine, "the host %s reaches the same machine (%s)", other.Host.Name, identity.Describe(identity.Of(other.Machine))))
}

func conflictWith(code drift.Reason, format string, node *drift.Node) *reason.Status {
	return new(reason.Because(code, format, fmt.Sprintf("%s (%s, %s)", cmp.Or(node.Name, "without a name"), node.UUID, node.ProvisionState)))
}

func (m *matcher) nodeConflict(f *facts.Facts) *reason.Status {
	for _, node := range m.nodesAt(f.Host) {
		if node != f.Node && m.undeclared(node) && !m.leftBehind(f, node) {
			return conflictWith(drift.ReasonNodeConflict, "the node %s points at the same BMC", node)
		}
	}
	if f.Node != nil && !f.Host.Spec.TakeOver {
		if tag, _ := journal.ReadTag(f.Node); tag == nil {
			// We only watch it, so we want neither the name nor the MAC.
			return nil
		}
	}
	if node := m.byName[f.Host.Name]; node != nil && node != f.Node {
		holder := m.holder(node)
		if holder == nil || !holder.Declared() || !holder.Record.Node.Owned || f.Node == nil {
			return conflictWith(drift.ReasonNameTaken, "the node %s holds its name", node)
		}
		f.NameHeld, holder.NameWanted = true, true
	}
	if node := m.byMAC[f.Host.Spec.BootMACAddress]; node != nil && node != f.Node {
		return cmp.Or(waitFor(m.holder(node), "boot MAC"), conflictWith(drift.ReasonMACTaken, "the node %s holds its boot MAC", node))
	}
	for name, nic := range f.Host.Spec.Network.NICs() {
		if node := m.byMAC[nic.MACAddress]; node != nil && node != f.Node {
			return cmp.Or(waitFor(m.holder(node), "NIC "+name), conflictWith(drift.ReasonMACTaken, "the node %s holds the MAC of its NIC "+name, node))
		}
	}
	return nil
}

// leftBehind reports whether another site's node has the address that a host's own node is moving
// to, and is for another machine. That site moves it, and may be waiting for us to do the same.
func (m *matcher) leftBehind(f *facts.Facts, node *drift.Node) bool {
	tag, _ := journal.ReadTag(node)
	theirs := journal.Record{MACs: nodespec.MACs(node)}
	if tag != nil {
		theirs.Identity = tag.Identity
	}
	return f.Node != nil && m.elsewhere(node) && identity.Likeness(f.Machine, &theirs).Other()
}

func (m *matcher) holder(node *drift.Node) *facts.Facts {
	if i, ok := m.takenNodes[node.UUID]; ok {
		return m.hosts[i]
	}
	return nil
}
