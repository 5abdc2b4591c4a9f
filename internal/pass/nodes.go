package pass

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
)

// nodeCache is Ironic's nodes. A node is never changed in place, so rounds and snapshots share them.
type nodeCache struct {
	capabilities nodespec.Capabilities
	byUUID       map[string]*drift.Node
	sorted       []*drift.Node
	// unlisted are the nodes of other conductor groups and shards, while some host has no node.
	unlisted []*drift.Node

	wantAll bool
	// outdated holds the nodes that we have written to and not read since.
	outdated map[string]bool
	// heard is when each node in motion was last read.
	heard map[string]time.Time

	// polled is when the latest reading began.
	polled, nextPoll time.Time
	interval         time.Duration
	// lastChanged is how many nodes that reading listed, which sizes the next one's first page.
	lastChanged int
	// Every update up to settled has been seen. unsettled holds later ones, with our time of seeing them.
	settled   time.Time
	unsettled []update
}

type update struct{ at, seen time.Time }

func (c *nodeCache) wanted() bool { return c.wantAll || len(c.outdated) > 0 }

func (c *nodeCache) list() []*drift.Node {
	if c.sorted == nil {
		c.sorted = slices.SortedFunc(maps.Values(c.byUUID), byUUID)
	}
	return c.sorted
}

func byUUID(a, b *drift.Node) int { return cmp.Compare(a.UUID, b.UUID) }

// put stores a node whose ports are filled in.
func (c *nodeCache) put(node *drift.Node) {
	c.byUUID[node.UUID] = journal.Decoded(node)
	if i, found := slices.BinarySearchFunc(c.sorted, node, byUUID); found {
		c.sorted[i] = node
	} else {
		c.sorted = nil
	}
}

func (c *nodeCache) remove(uuid string) {
	delete(c.byUUID, uuid)
	delete(c.outdated, uuid)
	c.sorted = nil
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
