package ironic

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
)

// Nodes lists every node of the conductor group and shard, with its ports. An Ironic that is too
// old for shards lists them all.
func (c *Client) Nodes(ctx context.Context) ([]*drift.Node, error) { return c.nodes(ctx, c.scope) }

// Narrowed reports whether Nodes may leave some out.
func (c *Client) Narrowed() bool { return c.scope != scope{} }

// AllNodes is Nodes for every conductor group and shard.
func (c *Client) AllNodes(ctx context.Context) ([]*drift.Node, error) { return c.nodes(ctx, scope{}) }

// scope narrows a listing.
type scope struct{ conductorGroup, shard string }

func (c *Client) nodes(ctx context.Context, in scope) ([]*drift.Node, error) {
	var nodes []*drift.Node
	var ports []drift.Port
	err := c.read(ctx, func(version int) (err error) {
		nodes, err = collect(c.nodePager(ctx, version, in, url.Values{}), uuidOfNode)
		if err != nil || len(nodes) == 0 {
			return err
		}
		ports, err = collect(c.portPager(ctx, version, in.portFilter(version)), uuidOfPort)
		return err
	})
	if err != nil {
		return nil, err
	}
	byUUID := make(map[string]*drift.Node, len(nodes))
	for _, node := range nodes {
		byUUID[node.UUID] = node
	}
	for _, port := range ports {
		if node := byUUID[port.NodeUUID]; node != nil {
			port.NodeUUID = node.UUID // one copy of the text
			node.Ports = append(node.Ports, port)
		}
	}
	for _, node := range nodes {
		sortByMAC(node.Ports)
	}
	return nodes, nil
}

func (in scope) portFilter(version int) url.Values {
	switch {
	case in.shard != "" && version >= shardsSince:
		return url.Values{"shard": {in.shard}}
	case in.conductorGroup != "" && version >= portsByGroupSince:
		return url.Values{"conductor_groups": {in.conductorGroup}}
	}
	return url.Values{}
}

// ChangedSince lists the nodes updated at or after t, newest first and without ports. expect is a
// guess at their number. Take t from an earlier UpdatedAt, which is on Ironic's clock.
//
// Taking or releasing a lock is an update, so changes of ports and traits show too. A deletion does
// not, nor does a new node until its first update.
func (c *Client) ChangedSince(ctx context.Context, t time.Time, expect int) ([]*drift.Node, error) {
	// One node more than expected shows where to stop, and a few more save a second request.
	limit := min(min(max(expect, 0), pageSize)*5/4+5, pageSize)
	var changed []*drift.Node
	err := c.read(ctx, func(version int) (err error) {
		newestFirst := c.nodePager(ctx, version, c.scope, url.Values{"sort_key": {"updated_at"}, "sort_dir": {"desc"}})
		byID := c.nodePager(ctx, version, c.scope, url.Values{})
		changed, err = restarting(func() ([]*drift.Node, error) { return walkChanged(newestFirst, byID, t, limit) })
		return err
	})
	if err != nil {
		return nil, err
	}
	changed = slices.DeleteFunc(changed, func(n *drift.Node) bool { return n.UpdatedAt.IsZero() || n.UpdatedAt.Before(t) })
	slices.SortStableFunc(changed, func(a, b *drift.Node) int { return b.UpdatedAt.Compare(a.UpdatedAt) })
	return changed, nil
}

// walkChanged returns at least the nodes updated since t. Nodes that were never updated come last
// on SQLite and MySQL but first on PostgreSQL, and as a marker they make Ironic skip others.
func walkChanged(newestFirst, byID pager[*drift.Node], t time.Time, limit int) ([]*drift.Node, error) {
	var changed []*drift.Node
	seen := map[string]bool{}
	for marker := ""; ; limit = min(limit*4, pageSize) {
		p, err := newestFirst(marker, limit)
		if err != nil {
			return nil, err
		}
		for _, node := range p.items {
			switch {
			case node.UpdatedAt.IsZero() && len(changed) == 0:
			case node.UpdatedAt.IsZero() || node.UpdatedAt.Before(t):
				return changed, nil
			case seen[node.UUID] || len(seen) == maxItems:
				// The marker was itself updated, which sent the walk back to the top.
				return collect(byID, uuidOfNode)
			default:
				seen[node.UUID] = true
				changed = append(changed, node)
			}
		}
		switch {
		case !p.more:
			return changed, nil
		case len(changed) > 0:
			marker = changed[len(changed)-1].UUID
		case limit == pageSize:
			return collect(byID, uuidOfNode)
		}
	}
}

// Node reads one node, without ports. The kind is NotFound if it is gone.
func (c *Client) Node(ctx context.Context, uuid string) (*drift.Node, error) {
	if err := checkUUID(uuid); err != nil {
		return nil, err
	}
	return c.callForNode(ctx, request{method: http.MethodGet, path: "nodes/" + uuid})
}

func (c *Client) callForNode(ctx context.Context, r request) (*drift.Node, error) {
	var answer wireNode
	r.into = &answer
	if err := c.call(ctx, r); err != nil {
		return nil, err
	}
	node, err := newDecoder().node(&answer)
	if err != nil {
		return nil, r.malformed(err)
	}
	return node, nil
}

// Ports lists one node's ports, sorted by MAC. The kind is NotFound if the node is gone.
func (c *Client) Ports(ctx context.Context, nodeUUID string) ([]drift.Port, error) {
	if err := checkUUID(nodeUUID); err != nil {
		return nil, err
	}
	var ports []drift.Port
	err := c.read(ctx, func(version int) (err error) {
		ports, err = collect(c.portPager(ctx, version, url.Values{"node": {nodeUUID}}), uuidOfPort)
		return err
	})
	sortByMAC(ports)
	return ports, err
}

// CheckBMC has Ironic log in to the node's BMC with the stored password. It is never repeated,
// because failed logins lock accounts. A BMC's failure is Refused, with Ironic's text.
func (c *Client) CheckBMC(ctx context.Context, uuid string) error {
	if err := checkUUID(uuid); err != nil {
		return err
	}
	var answer struct{}
	return c.call(ctx, request{method: http.MethodGet, path: "nodes/" + uuid + "/management/boot_device", into: &answer, once: true})
}

func uuidOfNode(node *drift.Node) string { return node.UUID }
func uuidOfPort(port drift.Port) string  { return port.UUID }

func sortByMAC(ports []drift.Port) {
	slices.SortFunc(ports, func(a, b drift.Port) int { return strings.Compare(a.MAC, b.MAC) })
}
