package plan

import (
	"cmp"
	"fmt"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/inventory"
)

// findConflicts notes what else in the fleet stands in each host's way.
func (m *matcher) findConflicts() {
	type machine struct {
		journal.Identity
		// Some vendors give many boards one serial and UUID.
		mac string
	}
	first := make(map[machine]*Situation, len(m.fleet.Hosts))
	live, leaving := make(map[string]bool, len(m.fleet.Hosts)), map[string]*Situation{}
	for i := range m.fleet.Hosts {
		if s := &m.situations[i]; s.removesNode() && s.Host.Address.Host != "" {
			leaving[s.Host.Address.Key()] = s
		}
	}
	for i := range m.fleet.Hosts {
		s := &m.situations[i]
		if !s.declared() || s.Host.Spec.State.Ends() {
			continue
		}
		live[s.Host.Address.Key()] = true
		s.Conflict = cmp.Or(s.Conflict, waitFor(leaving[s.Host.Address.Key()], "BMC"), m.nodeConflict(s))
		key := machine{Identity: IdentityOf(s.Machine)}
		if key.Identity == (journal.Identity{}) || s.checkIdentity() != nil {
			continue
		}
		if macs := ownMACs(s.Machine); len(macs) > 0 {
			key.mac = macs[0]
		}
		if other := first[key]; other != nil {
			s.Conflict, other.Conflict = duplicate(other), duplicate(s)
		} else {
			first[key] = s
		}
	}
	for i := range m.fleet.Hosts {
		if s := &m.situations[i]; s.Record.Ended != nil && s.Host.Spec.State.Ends() {
			s.seenBefore = live[s.Host.Address.Key()]
		}
	}
	m.findMixUps()
}

// findMixUps notes the hosts at whose address another host's machine answers.
func (m *matcher) findMixUps() {
	strange := map[journal.Identity]*Situation{}
	for i := range m.fleet.Hosts {
		if s := &m.situations[i]; s.likeness(&s.Record) == journal.OtherBoard {
			strange[IdentityOf(s.Machine)] = s
		}
	}
	for i := range m.fleet.Hosts {
		if owner := &m.situations[i]; owner.Record.Ended == nil && strange[owner.Record.Identity] != nil {
			strange[owner.Record.Identity].machineOf = owner.Host.Name
		}
	}
}

// removesNode reports whether the host has a node of ours that it is to delete.
func (s *Situation) removesNode() bool {
	return s.declared() && s.Node != nil && (s.Record.Owned || s.spec().TakeOver) &&
		(s.spec().State == inventory.Retired || s.spec().State == inventory.Abandoned)
}

// waitFor puts a replacement after the removal of the host that has what it needs. That may be nil.
func waitFor(old *Situation, what string) *Cause {
	if old == nil || !old.removesNode() {
		return nil
	}
	return &Cause{WaitingTurn, fmt.Sprintf("the node of %s holds its %s until that host is %s", old.Host.Name, what, old.spec().State)}
}

func duplicate(other *Situation) *Cause {
	return &Cause{DuplicateMachine, fmt.Sprintf("the host %s reaches the same machine (%s)", other.Host.Name, describeIdentity(IdentityOf(other.Machine)))}
}

func conflictWith(reason Reason, format string, node *drift.Node) *Cause {
	return &Cause{reason, fmt.Sprintf(format, fmt.Sprintf("%s (%s, %s)", cmp.Or(node.Name, "without a name"), node.UUID, node.ProvisionState))}
}

func (m *matcher) nodeConflict(s *Situation) *Cause {
	for _, node := range m.nodesAt(s.Host) {
		if holder := m.holder(node); node != s.Node && (holder == nil || !holder.declared()) && !m.leftBehind(s, node) {
			return conflictWith(NodeConflict, "the node %s points at the same BMC", node)
		}
	}
	if s.Node != nil && !s.Host.Spec.TakeOver {
		if tag, _ := journal.ReadTag(s.Node); tag == nil {
			// We only watch it, so we want neither the name nor the MAC.
			return nil
		}
	}
	if node := m.byName[s.Host.Name]; node != nil && node != s.Node {
		holder := m.holder(node)
		if holder == nil || !holder.declared() || !holder.Record.Owned || s.Node == nil {
			return conflictWith(NameTaken, "the node %s holds its name", node)
		}
		s.nameHeld, holder.nameWanted = true, true
	}
	if node := m.byMAC[s.Host.Spec.BootMACAddress]; node != nil && node != s.Node {
		return cmp.Or(waitFor(m.holder(node), "boot MAC"), conflictWith(MACTaken, "the node %s holds its boot MAC", node))
	}
	return nil
}

// leftBehind reports whether another site's node has the address that a host's own node is moving
// to, and is for another machine. That site moves it, and may be waiting for us to do the same.
func (m *matcher) leftBehind(s *Situation, node *drift.Node) bool {
	tag, _ := journal.ReadTag(node)
	theirs := journal.Record{MACs: macsOf(node)}
	if tag != nil {
		theirs.Identity = tag.Identity
	}
	return s.Node != nil && m.elsewhere(node) && s.likeness(&theirs).Other()
}

func (m *matcher) holder(node *drift.Node) *Situation {
	if i, ok := m.takenNodes[node.UUID]; ok {
		return &m.situations[i]
	}
	return nil
}
