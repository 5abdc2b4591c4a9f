package track

import (
	"maps"
	"slices"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/identity"
	"github.com/metalsync/metalsync/internal/plan/ports"
)

// observeCabling keeps what the last inspection heard by LLDP, so that it is read from Ironic only once.
func observeCabling(f *facts.Facts) {
	if f.Node == nil {
		return
	}
	known, spec, inspected := &f.Record.Node, f.Spec(), f.Node.InspectionFinishedAt
	switch heard := known.Cabling; {
	case !spec.Network.Cabled() || inspected.IsZero() || spec.State.Ends():
		known.Cabling = nil
	case heard != nil && heard.At.Equal(inspected):
		if heard.Retry != spec.Retry {
			waived := spec.Retry != "" && f.HoldsSystem() && len(ports.Miscabled(f)) > 0
			known.Cabling = &journal.Cabling{At: heard.At, Neighbours: heard.Neighbours, Retry: spec.Retry, Waived: heard.Waived || waived}
		}
	case f.May(nodespec.ReadInventory, nodespec.InventorySince):
		q := facts.Question{Topic: facts.AboutCabling, Key: f.Node.UUID + inspected.UTC().Format(time.RFC3339Nano)}
		if answer, _ := f.Answer(q); answer.Key == q.Key && answer.Failed == "" {
			known.Cabling = &journal.Cabling{At: inspected.UTC(), Neighbours: answer.Neighbours, Retry: spec.Retry}
		}
	}
}

// noteNewNICs is for a machine that a person has accepted in place of the record's, before that forgets the old NICs.
func noteNewNICs(f *facts.Facts) {
	if f.Record.Node.Owned {
		f.Record.Node.Replaced = identity.Successors(f)
		forgetReplacedPorts(&f.Record.Node)
	}
}

// forgetReplacedPorts keeps only the NICs that still have a port.
func forgetReplacedPorts(known *journal.Node) {
	left := maps.Clone(known.Replaced)
	maps.DeleteFunc(left, func(old, _ string) bool {
		return !slices.ContainsFunc(known.Ports, func(port drift.Port) bool { return port.MAC == old })
	})
	if known.Replaced = left; len(left) == 0 {
		known.Replaced = nil
	}
}
