package engine

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/action"
)

// nodeCache is Ironic's nodes. A node is never changed in place, so rounds and snapshots share them.
type nodeCache struct {
	o *Options
	// listed is unset while the cache cannot be brought up to date by a poll.
	listed bool
	// refreshing is set while a listing runs beside the loop.
	refreshing bool
	early      earlyListing
	// polled is when the latest read began. reads counts those that have succeeded.
	polled  time.Time
	reads   int
	changes changes
	// touched also has the changes that call for no round, such as the answers to our own writes.
	touched changes
	listing
}

// listing is what each listing of all nodes replaces.
type listing struct {
	capabilities nodespec.Capabilities
	byUUID       map[string]*drift.Node
	sorted       []*drift.Node
	// unlisted are the nodes of other conductor groups and shards, while some host has no node.
	unlisted []*drift.Node

	// outdated holds the nodes that we have written to and not read since.
	outdated map[string]bool
	// heard is when each node in motion was last read.
	heard map[string]time.Time

	nextPoll time.Time
	interval time.Duration
	// lastChanged is how many nodes the last poll listed, which sizes the next one's first page.
	lastChanged int
	// Every update up to settled has been seen. unsettled holds later ones, with our time of seeing them.
	settled   time.Time
	unsettled []update
	// updatedLast is the UUID of the node with the latest update that we have seen.
	updatedLast string
}

type update struct{ at, seen time.Time }

// invalidate makes the next read a listing of all nodes.
func (c *nodeCache) invalidate() { c.listed = false }

// incomplete reports whether some node is known to need reading.
func (c *nodeCache) incomplete() bool { return !c.listed || len(c.outdated) > 0 }

// takeTouched returns the nodes that have been replaced since it was last called.
func (c *nodeCache) takeTouched() (touched changes) {
	touched, c.touched = c.touched, changes{}
	return touched
}

// follow has a node in motion asked for by itself, if the polls do not list it for long.
func (c *nodeCache) follow(uuid string) {
	if c.heard[uuid].IsZero() {
		c.heard[uuid] = c.polled
	}
}

func (c *nodeCache) list() []*drift.Node {
	if c.sorted == nil {
		c.sorted = slices.SortedFunc(maps.Values(c.byUUID), byUUID)
	}
	return c.sorted
}

func byUUID(a, b *drift.Node) int { return cmp.Compare(a.UUID, b.UUID) }

// put stores a node whose ports are filled in.
func (c *nodeCache) put(node *drift.Node) {
	if last := c.byUUID[c.updatedLast]; last == nil || node.UpdatedAt.After(last.UpdatedAt) {
		c.updatedLast = node.UUID
	}
	c.byUUID[node.UUID] = journal.Decoded(node)
	c.touched.add(node.UUID)
	if i, found := slices.BinarySearchFunc(c.sorted, node, byUUID); found {
		c.sorted[i] = node
	} else {
		c.sorted = nil
	}
}

func (c *nodeCache) remove(uuid string) {
	c.touched.add(uuid)
	delete(c.byUUID, uuid)
	delete(c.outdated, uuid)
	c.sorted = nil
}

// noteWrite brings the cached node up to a step, or has it read again.
func (c *nodeCache) noteWrite(job *stepJob, result stepResult) {
	accepted := result.Result == action.Accepted
	var cached *drift.Node
	if job.node != nil {
		cached = c.byUUID[job.node.UUID]
	}
	switch request := job.step.Request(); {
	case accepted && job.step.Action == drift.Release && c.o.Ironic.Narrowed():
		// The node may have left our listing.
		c.invalidate()
	case result.relist || !accepted && result.Result != action.NotSent && (cached == nil || result.wired != nil):
		c.invalidate()
	case accepted && request == action.DeleteNode:
		c.remove(job.node.UUID)
	case accepted && request == action.CreateNode:
		if c.byUUID[result.node.UUID] == nil {
			c.put(result.node)
		}
	case cached == nil || accepted && (request.Hook() && request != action.RecoverHook || request == action.CheckBMC):
		// No node that we hold has changed.
	case accepted && result.wired != nil:
		c.put(new(result.wired.Rewired(*cached)))
	case accepted && job.step.Action == drift.Update && c.mayTake(result.node, cached):
		// The answer is written while the update still holds the lock.
		result.node.Ports, result.node.PortGroups, result.node.Reservation = cached.Ports, cached.PortGroups, ""
		c.put(result.node)
	default:
		c.outdated[job.node.UUID] = true
		c.touched.add(job.node.UUID)
		c.interval = fastestPoll
		c.nextPoll = journal.Earliest(c.nextPoll, latest(c.o.Now(), c.polled.Add(time.Second)))
	}
}

// mayTake reports whether the answer to an update may replace the cached node. With the same
// timestamp it may be the older of the two, so the next poll must be one that lists the node.
func (c *nodeCache) mayTake(answer, cached *drift.Node) bool {
	return answer.UpdatedAt.After(cached.UpdatedAt) || answer.UpdatedAt.Equal(cached.UpdatedAt) && answer.UpdatedAt.After(c.settled)
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
