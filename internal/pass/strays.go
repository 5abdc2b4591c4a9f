package pass

import (
	"context"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/inventory"
)

// A listing of one conductor group or shard does not show that a host has no node: it may be in
// another. Enrolling it again would take a machine that is off for an empty one.

// unlistedHosts returns the hosts that may need a node, and that no node of these is named after.
func (e *Engine) unlistedHosts(nodes []*drift.Node) []*inventory.Host {
	if !e.o.Ironic.Narrowed() {
		return nil
	}
	named := make(map[string]bool, len(nodes))
	for _, node := range nodes {
		named[node.Name] = true
	}
	return slices.DeleteFunc(slices.Clone(e.source.hosts), func(host *inventory.Host) bool {
		return named[host.Name] || host.Spec.State.Ends() && e.ledger.stored != nil && e.ledger.stored.Records[host.Name].Ended != nil
	})
}

// strays returns the nodes, in whatever group or shard, that have an unlisted host's name, BMC or MAC,
// and the other nodes that were not listed.
func (e *Engine) strays(ctx context.Context, listed []*drift.Node) (strays, others []*drift.Node, err error) {
	wanted := map[string]bool{}
	for _, host := range e.unlistedHosts(listed) {
		wanted[host.Name], wanted[host.Spec.BootMACAddress] = true, true
		if host.Address.Host != "" {
			wanted[controller(host.Address)] = true
		}
	}
	delete(wanted, "")
	if len(wanted) == 0 {
		return nil, nil, nil
	}
	all, err := e.o.Ironic.AllNodes(ctx)
	known := make(map[string]bool, len(listed))
	for _, node := range listed {
		known[node.UUID] = true
	}
	for _, node := range all {
		switch {
		case known[node.UUID]:
		case wanted[node.Name], wanted[controller(nodespec.NodeAddress(node))], slices.ContainsFunc(node.Ports, func(port drift.Port) bool { return wanted[port.MAC] }):
			strays = append(strays, node)
		default:
			others = append(others, node)
		}
	}
	return strays, others, err
}

func controller(address inventory.Address) string {
	address.System = ""
	return address.Key()
}
