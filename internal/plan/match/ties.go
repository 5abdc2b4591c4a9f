package match

import (
	"cmp"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/identity"
	"github.com/metalsync/metalsync/inventory"
)

// Ties are the values by which Pair can relate a host, a record or a node to another. Parts of a
// fleet that share none can be paired apart, so whatever Pair comes to look things up by belongs here.
type Ties []string

func (t Ties) with(values ...string) Ties {
	for _, value := range values {
		if value != "" && !slices.Contains(t, value) {
			t = append(t, value)
		}
	}
	return t
}

func (t Ties) withIdentity(id journal.Identity) Ties {
	plain := id.Plain()
	return t.with(cmp.Or(plain.Serial, id.Serial), cmp.Or(plain.UUID, id.UUID))
}

// WithHost adds those of a host and of its machine, which may be nil.
func (t Ties) WithHost(host *inventory.Host, machine *drift.Machine) Ties {
	t = t.with(host.Name, cmp.Or(journal.BMCOf(host.Address).Controller(), "no BMC"), host.Spec.BootMACAddress)
	for _, nic := range host.Spec.Network.NICs() {
		t = t.with(nic.MACAddress)
	}
	return t.with(identity.MACs(machine)...).withIdentity(identity.Of(machine))
}

// WithRecord adds those of a record.
func (t Ties) WithRecord(key string, record *journal.Record) Ties {
	return t.with(key, record.BMC.Controller(), record.Node.UUID).with(macsOf(record)...).withIdentity(record.Identity)
}

// WithNode adds those of a node.
func (t Ties) WithNode(node *drift.Node) Ties {
	t = t.with(node.UUID, node.Name, node.Parent, journal.BMCOf(nodespec.NodeAddress(node)).Controller()).with(nodespec.MACs(node)...)
	if tag, _ := journal.ReadTag(node); tag != nil {
		return t.withIdentity(tag.Identity)
	}
	return t
}

// Local reports whether a host bears on the fleet, and the fleet on it, only through its ties. One
// without a node is held against every undeclared node, and stops are counted across the site.
func Local(f *facts.Facts) bool {
	if !f.Declared() || f.WantsStop() {
		return false
	}
	if f.Node == nil {
		return f.Record.Ended != nil && !mayNeedNode(f)
	}
	return f.Node.Parent != f.Node.UUID
}
