package engine

import (
	"context"
	"iter"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/inventory"
)

// A listing of one conductor group or shard does not show that a host has no node: it may be in
// another. Enrolling it again would take a machine that is off for an empty one.

// unlistedHosts returns the hosts that no node of these is named after.
func (c *nodeCache) unlistedHosts(nodes []*drift.Node, hosts iter.Seq[*inventory.Host]) []*inventory.Host {
	if !c.o.Ironic.Narrowed() {
		return nil
	}
	named := make(map[string]bool, len(nodes))
	for _, node := range nodes {
		named[node.Name] = true
	}
	return slices.DeleteFunc(slices.Collect(hosts), func(host *inventory.Host) bool { return named[host.Name] })
}

// nodesOutsideShard returns the nodes that were not listed: ours, which have an unlisted host's name,
// BMC or MAC, and the others.
func (c *nodeCache) nodesOutsideShard(ctx context.Context, listed []*drift.Node, hosts iter.Seq[*inventory.Host]) (ours, others []*drift.Node, err error) {
	wanted := map[string]bool{}
	for _, host := range c.unlistedHosts(listed, hosts) {
		wanted[host.Name], wanted[host.Spec.BootMACAddress] = true, true
		if host.Address.Host != "" {
			wanted[controller(host.Address)] = true
		}
	}
	delete(wanted, "")
	if len(wanted) == 0 {
		return nil, nil, nil
	}
	all, err := c.o.Ironic.AllNodes(ctx)
	known := make(map[string]bool, len(listed))
	for _, node := range listed {
		known[node.UUID] = true
	}
	for _, node := range all {
		switch {
		case known[node.UUID]:
		case wanted[node.Name], wanted[controller(nodespec.NodeAddress(node))], slices.ContainsFunc(node.Ports, func(port drift.Port) bool { return wanted[port.MAC] }):
			ours = append(ours, node)
		default:
			others = append(others, node)
		}
	}
	return ours, others, err
}

func controller(address inventory.Address) string {
	address.System = ""
	return address.Key()
}
