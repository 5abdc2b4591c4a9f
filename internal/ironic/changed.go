package ironic

import (
	"context"
	"net/url"
	"slices"
	"time"

	"github.com/metalsync/metalsync/drift"
)

// ChangedSince lists the nodes updated at or after t, newest first and without ports. expect is a
// guess at their number. Take t from an earlier UpdatedAt, which is on Ironic's clock.
//
// Taking or releasing a lock is an update, so changes of ports and traits show too. A deletion does
// not, nor does a new node until its first update.
//
// newest is the latest update of any node, even one before t.
func (c *Client) ChangedSince(ctx context.Context, t time.Time, expect int, arrived ...func(*drift.Node)) (changed []*drift.Node, newest time.Time, err error) {
	err = c.api.read(ctx, func(version int) (err error) {
		newestFirst := c.api.nodePager(ctx, version, c.scope, url.Values{"sort_key": {"updated_at"}, "sort_dir": {"desc"}}, arrived...)
		byID := c.api.nodePager(ctx, version, c.scope, url.Values{}, arrived...)
		changed, err = restarting(func() ([]*drift.Node, error) {
			return walkChanged(newestFirst, byID, t, firstLimit(expect))
		})
		return err
	})
	if err != nil || len(changed) == 0 {
		return nil, newest, err
	}
	slices.SortStableFunc(changed, func(a, b *drift.Node) int { return b.UpdatedAt.Compare(a.UpdatedAt) })
	newest = changed[0].UpdatedAt
	return slices.DeleteFunc(changed, func(n *drift.Node) bool { return n.UpdatedAt.IsZero() || n.UpdatedAt.Before(t) }), newest, nil
}

// firstLimit sizes the first page. One node more than expected shows where to stop, and a few more
// save a second request.
func firstLimit(expect int) int {
	expect = min(max(expect, 0), pageSize)
	spare := expect/4 + 5
	return min(expect+spare, pageSize)
}

// walkChanged returns at least the nodes updated since t. Nodes that were never updated come last
// on SQLite and MySQL but first on PostgreSQL, and as a marker they make Ironic skip others.
func walkChanged(newestFirst, byID pager[*drift.Node], t time.Time, limit int) ([]*drift.Node, error) {
	const growth = 4
	var changed []*drift.Node
	seen := map[string]bool{}
	marker := ""
	for {
		p, err := newestFirst(marker, limit)
		if err != nil {
			return nil, err
		}
		for _, node := range p.items {
			neverUpdated := node.UpdatedAt.IsZero()
			switch {
			case neverUpdated && len(changed) == 0:
				continue
			case neverUpdated || node.UpdatedAt.Before(t):
				return append(changed, node), nil
			case seen[node.UUID] || len(seen) == maxItems:
				// The marker was itself updated, which sent the walk back to the top.
				return collect(byID, uuidOfNode)
			}
			seen[node.UUID] = true
			changed = append(changed, node)
		}
		switch {
		case !p.more:
			return changed, nil
		case len(changed) > 0:
			marker = changed[len(changed)-1].UUID
		case limit == pageSize:
			// Even the largest page holds no node that can serve as a marker.
			return collect(byID, uuidOfNode)
		}
		limit = min(limit*growth, pageSize)
	}
}
