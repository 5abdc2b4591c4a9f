package engine

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/inventory"
)

const (
	fastestPoll = 100 * time.Millisecond
	slowestPoll = 5 * time.Second
	// erasingPoll is the slowest while a cleaning has yet to be seen erasing.
	erasingPoll = time.Second
	// pollShare keeps polling to about one part in so many of Ironic's time.
	pollShare = 10
	// stampLag allows for whole-second timestamps, slow transactions and conductors' clocks.
	stampLag = 2 * time.Second
	// silence is how long a node in motion may go unlisted before it is asked for by itself.
	silence = time.Minute
	// singleReads is the most nodes that are read one by one. A listing is cheaper beyond it.
	singleReads = 50
)

// errRelist ends a poll that a listing of all nodes would serve better.
var errRelist = errors.New("list all nodes")

// pollHints say how soon the next poll is wanted.
type pollHints struct {
	// erasing is set while a cleaning has yet to be seen erasing, and writing while steps are out.
	erasing, writing bool
}

// read asks for the nodes that have changed if that will do, and otherwise lists them all.
func (c *nodeCache) read(ctx context.Context, hints pollHints, hosts iter.Seq[*inventory.Host]) (relisted bool, err error) {
	began, err := c.o.Now(), errRelist
	if c.listed {
		err = c.poll(ctx, began, hints)
	}
	// When one node has gone, others may have gone with it.
	if relisted = errors.Is(err, errRelist) || ironic.KindOf(err) == ironic.NotFound; relisted {
		if c.early.wait != nil {
			began = c.early.began
		}
		err = c.listAll(ctx, began, hosts)
	}
	// After a failure it may be another Ironic, or an empty one, that answers.
	if c.listed = err == nil; err != nil {
		return false, fmt.Errorf("%w at %s: %w", ErrIronic, c.o.Ironic.Address(), err)
	}
	c.polled = began
	c.reads++
	return relisted, nil
}

func (c *nodeCache) listAll(ctx context.Context, began time.Time, hosts iter.Seq[*inventory.Host]) error {
	all, err := c.early.take(ctx, c.o, began, c.byUUID)
	if err != nil {
		return err
	}
	ours, others, err := c.nodesOutsideShard(ctx, all.nodes, hosts)
	if err != nil {
		return err
	}
	ended := c.o.Now()
	c.changes.everything, c.touched.everything = true, true
	known := c.byUUID
	c.listing = listing{
		capabilities: all.capabilities, unlisted: others, byUUID: make(map[string]*drift.Node, len(all.nodes)),
		outdated: map[string]bool{}, heard: map[string]time.Time{},
		interval: fastestPoll, nextPoll: ended.Add(fastestPoll),
	}
	for _, node := range ours {
		c.put(unlessSame(known[node.UUID], node))
	}
	// Polls do not list those.
	c.updatedLast = ""
	var newest time.Time
	for _, node := range all.nodes {
		c.put(unlessSame(known[node.UUID], node))
		newest = latest(newest, node.UpdatedAt)
	}
	if !newest.IsZero() {
		c.settled = newest.Add(-ended.Sub(all.began) - stampLag)
		c.unsettled = []update{{newest, ended}}
	}
	return nil
}

func (c *nodeCache) poll(ctx context.Context, began time.Time, hints pollHints) error {
	changed, newest, err := c.o.Ironic.ChangedSince(ctx, c.settled.Add(time.Microsecond), max(c.lastChanged, len(c.heard))+len(c.outdated), sharingWith(c.byUUID))
	if err != nil {
		return err
	}
	if last := c.byUUID[c.updatedLast]; last != nil && newest.Before(last.UpdatedAt) {
		// That node has gone, or the database is back from a backup, and neither shows as a change.
		return errRelist
	}
	ended := c.o.Now()
	c.lastChanged = len(changed)
	for len(c.unsettled) > 0 && !began.Before(c.unsettled[0].seen.Add(stampLag)) {
		c.settled, c.unsettled = latest(c.settled, c.unsettled[0].at), c.unsettled[1:]
	}
	if len(changed) > 0 {
		c.unsettled = append(c.unsettled, update{changed[0].UpdatedAt, ended})
	}
	news, err := c.store(ctx, changed, began)
	if err != nil {
		return err
	}
	unlisted, err := c.readUnlisted(ctx, began)
	if err != nil {
		return err
	}
	more, err := c.store(ctx, unlisted, began)
	c.interval = min(c.interval*3/2, slowestPoll)
	if hints.erasing {
		c.interval = min(c.interval, erasingPoll)
	}
	if news || more {
		c.interval = fastestPoll
	}
	c.nextPoll = ended.Add(max(c.interval, restAfter(ended.Sub(began), hints)))
	return err
}

// restAfter is how long Ironic is left alone after a poll that took some time.
func restAfter(took time.Duration, hints pollHints) time.Duration {
	rest := min(pollShare*took, slowestPoll)
	if !hints.writing {
		// No write of ours competes with the poll, and the next ones wait for it.
		return min(rest, max(time.Second, 2*took))
	}
	return rest
}

// readUnlisted reads the nodes that should have been listed as changed and were not.
func (c *nodeCache) readUnlisted(ctx context.Context, now time.Time) ([]*drift.Node, error) {
	missing := slices.Collect(maps.Keys(c.outdated))
	for uuid, heard := range c.heard {
		if now.Sub(heard) >= silence && !c.outdated[uuid] {
			missing = append(missing, uuid)
		}
	}
	if len(missing) > singleReads {
		return nil, errRelist
	}
	slices.Sort(missing)
	nodes := make([]*drift.Node, len(missing))
	for i, uuid := range missing {
		var err error
		if nodes[i], err = c.o.Ironic.Node(ctx, uuid); err != nil {
			return nil, err
		}
	}
	return nodes, nil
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

// unlessSame returns the old node, which may be nil, in place of an equal one. A new pointer would
// wake its host, and leave snapshots with a second copy.
func unlessSame(old, node *drift.Node) *drift.Node {
	if reflect.DeepEqual(old, journal.Decoded(node)) {
		return old
	}
	return node
}

// store takes in nodes that were read without their ports, and reports whether any had changed.
func (c *nodeCache) store(ctx context.Context, nodes []*drift.Node, began time.Time) (bool, error) {
	news, portReads := false, 0
	for _, node := range nodes {
		old := c.byUUID[node.UUID]
		switch {
		case old != nil && keepsPorts(old, node):
			node.Ports, node.PortGroups = old.Ports, old.PortGroups
		case portReads == singleReads:
			return true, errRelist
		default:
			portReads++
			var err error
			if node.Ports, err = c.o.Ironic.Ports(ctx, node.UUID); err != nil {
				return true, err
			}
			if node.PortGroups, err = c.o.Ironic.PortGroups().Of(ctx, node.UUID, node.Ports); err != nil {
				return true, err
			}
		}
		// On MariaDB two changes within a second have one timestamp, so all fields are compared.
		if node = unlessSame(old, node); node != old || c.outdated[node.UUID] {
			news = true
			c.changes.add(node.UUID)
		}
		c.put(node)
		delete(c.outdated, node.UUID)
		delete(c.heard, node.UUID)
		if !provision.AtRest(node) || node.Reservation != "" {
			c.heard[node.UUID] = began
		}
	}
	return news, nil
}
