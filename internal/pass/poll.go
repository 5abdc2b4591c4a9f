package pass

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan"
)

const (
	fastestPoll = 100 * time.Millisecond
	slowestPoll = 5 * time.Second
	// keenPoll is the slowest while a cleaning has yet to be seen erasing.
	keenPoll = time.Second
	// pollShare keeps polling to about one part in so many of Ironic's time.
	pollShare = 10
	// stampLag allows for whole-second timestamps, slow transactions and conductors' clocks.
	stampLag = 2 * time.Second
	// silence is how long a node in motion may go unlisted before it is asked for by itself.
	silence = time.Minute
	// singleReads is the most nodes that are read one by one. A listing is cheaper beyond it.
	singleReads = 50
)

// readIronic lists everything if that is wanted, and otherwise what has changed, when that is due.
func (e *Engine) readIronic(ctx context.Context, triggers Trigger) error {
	c, began := &e.nodes, e.o.Now()
	c.wantAll = c.wantAll || triggers&Full != 0
	inMotion := e.last.moving || len(c.outdated) > 0
	wakes := !e.last.wake.IsZero() && !began.Before(e.last.wake) && c.polled.Before(e.last.wake)
	due := triggers&Changes != 0 || wakes || !began.Before(c.nextPoll) && (inMotion || e.stale)
	if !c.wantAll && !due {
		return nil
	}
	var err error
	if !c.wantAll {
		err = e.pollNodes(ctx, began)
	}
	if err == nil && c.wantAll {
		err = e.listNodes(ctx, began)
	}
	if err != nil {
		// It may be another Ironic, or an empty one, when it answers again.
		c.wantAll = true
		return fmt.Errorf("read Ironic at %s: %w", e.o.Ironic.Address(), err)
	}
	c.polled = began
	return nil
}

func (e *Engine) listNodes(ctx context.Context, began time.Time) error {
	capabilities, err := e.o.Ironic.Capabilities(ctx)
	if err != nil {
		return err
	}
	nodes, err := e.o.Ironic.Nodes(ctx)
	if err != nil {
		return err
	}
	strays, unlisted, err := e.strays(ctx, nodes)
	if err != nil {
		return err
	}
	ended := e.o.Now()
	c := nodeCache{
		capabilities: capabilities, unlisted: unlisted, byUUID: make(map[string]*drift.Node, len(nodes)),
		outdated: map[string]bool{}, heard: map[string]time.Time{},
		interval: fastestPoll, nextPoll: ended.Add(fastestPoll),
	}
	for _, node := range strays {
		c.put(node)
	}
	var newest time.Time
	for _, node := range nodes {
		c.put(node)
		newest = latest(newest, node.UpdatedAt)
	}
	if !newest.IsZero() {
		c.settled = newest.Add(-ended.Sub(began) - stampLag)
		c.unsettled = []update{{newest, ended}}
	}
	e.nodes, e.stale = c, true
	e.spoiling.Store(false)
	return nil
}

func (e *Engine) pollNodes(ctx context.Context, began time.Time) error {
	c := &e.nodes
	changed, err := e.o.Ironic.ChangedSince(ctx, c.settled.Add(time.Microsecond), max(c.lastChanged, len(c.heard))+len(c.outdated))
	if err != nil {
		return err
	}
	ended := e.o.Now()
	c.lastChanged = len(changed)
	for len(c.unsettled) > 0 && !began.Before(c.unsettled[0].seen.Add(stampLag)) {
		c.settled, c.unsettled = latest(c.settled, c.unsettled[0].at), c.unsettled[1:]
	}
	if len(changed) > 0 {
		c.unsettled = append(c.unsettled, update{changed[0].UpdatedAt, ended})
	}
	news, err := e.takeIn(ctx, changed, began)
	if err != nil || c.wantAll {
		return err
	}
	unlisted, err := e.readUnlisted(ctx, began)
	if err != nil || c.wantAll {
		return err
	}
	more, err := e.takeIn(ctx, unlisted, began)
	c.interval = min(c.interval*3/2, slowestPoll)
	if e.last.keen {
		c.interval = min(c.interval, keenPoll)
	}
	if news || more {
		c.interval = fastestPoll
	}
	c.nextPoll = ended.Add(max(c.interval, e.restAfter(ended.Sub(began))))
	return err
}

// restAfter is how long Ironic is left alone after a poll that took some time.
func (e *Engine) restAfter(took time.Duration) time.Duration {
	rest := min(pollShare*took, slowestPoll)
	if len(e.flights) == 0 {
		// No write of ours competes with the poll, and the next ones wait for it.
		return min(rest, max(time.Second, 2*took))
	}
	return rest
}

// readUnlisted reads the nodes that should have been listed as changed and were not.
func (e *Engine) readUnlisted(ctx context.Context, now time.Time) ([]*drift.Node, error) {
	c := &e.nodes
	missing := slices.Collect(maps.Keys(c.outdated))
	for uuid, heard := range c.heard {
		if now.Sub(heard) >= silence && !c.outdated[uuid] {
			missing = append(missing, uuid)
		}
	}
	if len(missing) > singleReads {
		c.wantAll = true
		return nil, nil
	}
	slices.Sort(missing)
	nodes := make([]*drift.Node, len(missing))
	for i, uuid := range missing {
		var err error
		if nodes[i], err = e.o.Ironic.Node(ctx, uuid); err != nil {
			return nil, e.listIfGone(err)
		}
	}
	return nodes, nil
}

// listIfGone turns the loss of a node into a listing: others may have gone with it.
func (e *Engine) listIfGone(err error) error {
	if ironic.KindOf(err) == ironic.NotFound {
		e.nodes.wantAll = true
		return nil
	}
	return err
}

// keepsPorts reports whether a node's ports need no new reading. Inspection makes ports, and a
// node that changes hands may have been given some since we listed them.
func keepsPorts(old, node *drift.Node) bool {
	owner := func(n *drift.Node) string {
		if tag, _ := journal.ReadTag(n); tag != nil {
			return tag.Site
		}
		return ""
	}
	return old.InspectionFinishedAt.Equal(node.InspectionFinishedAt) && owner(old) == owner(journal.Decoded(node))
}

// differs reports whether a node has changed. Two changes within a second may share one timestamp.
func differs(old, node *drift.Node) bool {
	return !old.UpdatedAt.Equal(node.UpdatedAt) || old.Reservation != node.Reservation || old.Step != node.Step || markOf(old, 0) != markOf(node, 0)
}

// takeIn stores nodes that were read without their ports, and reports whether any had changed.
func (e *Engine) takeIn(ctx context.Context, nodes []*drift.Node, began time.Time) (bool, error) {
	c, news, portReads := &e.nodes, false, 0
	for _, node := range nodes {
		old := c.byUUID[node.UUID]
		switch {
		case old != nil && keepsPorts(old, node):
			node.Ports = old.Ports
		case portReads == singleReads:
			c.wantAll = true
			return true, nil
		default:
			portReads++
			var err error
			if node.Ports, err = e.o.Ironic.Ports(ctx, node.UUID); err != nil {
				return true, e.listIfGone(err)
			}
		}
		if old == nil || c.outdated[node.UUID] || differs(old, node) {
			news, e.stale = true, true
		}
		c.put(node)
		delete(c.outdated, node.UUID)
		delete(c.heard, node.UUID)
		if !plan.AtRest(node) || node.Reservation != "" {
			c.heard[node.UUID] = began
		}
	}
	return news, nil
}
