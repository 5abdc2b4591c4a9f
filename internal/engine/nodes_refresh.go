package engine

import (
	"maps"
	"reflect"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
)

// disagreement is a node as the cache had it when a listing began, and as that gave it. Either may be nil.
type disagreement struct{ cached, listed *drift.Node }

// refresh lists all nodes beside the loop, which goes on with polls meanwhile: a listing of thousands
// takes many seconds, and a push must not wait for it. It finds what polls cannot, such as a new port.
func (c *nodeCache) refresh(jobs *jobs) {
	if len(c.unlisted) > 0 {
		c.invalidate()
	}
	if !c.listed || c.refreshing {
		return
	}
	c.refreshing = true
	cached, capabilities := maps.Clone(c.byUUID), c.capabilities
	// No lane of reads: a fleet's worth of BMCs must not come first.
	jobs.start(StepLane, func() func() {
		all, err := c.o.listNodes(jobs.ctx, time.Time{}, cached)
		found := disagreements(cached, all.nodes)
		return func() {
			c.refreshing = false
			if err != nil || !reflect.DeepEqual(all.capabilities, capabilities) {
				// The loop's own listing says what is wrong.
				c.invalidate()
				return
			}
			c.takeIn(found)
		}
	})
}

// sharingWith has a listed node share its contents with an equal one that is known, so that a listing
// is no second copy of the fleet.
func sharingWith(known map[string]*drift.Node) func(*drift.Node) {
	return func(node *drift.Node) {
		if old := known[node.UUID]; old != nil && old.UpdatedAt.Equal(node.UpdatedAt) {
			bare := *old
			if bare.Ports, bare.PortGroups = nil, nil; reflect.DeepEqual(&bare, journal.Decoded(node)) {
				*node = bare
			}
		}
	}
}

// disagreements takes over the map, and gives what it finds by UUID.
func disagreements(cached map[string]*drift.Node, listed []*drift.Node) map[string]disagreement {
	found := map[string]disagreement{}
	for _, node := range listed {
		if !reflect.DeepEqual(cached[node.UUID], journal.Decoded(node)) {
			found[node.UUID] = disagreement{cached[node.UUID], node}
		}
		delete(cached, node.UUID)
	}
	for uuid, node := range cached {
		found[uuid] = disagreement{cached: node}
	}
	return found
}

// takeIn passes over the nodes that have been read or written since the listing began. A node that
// has come, gone or gone back in time calls for a listing that nothing overlaps.
func (c *nodeCache) takeIn(found map[string]disagreement) {
	for uuid, d := range found {
		switch {
		case c.byUUID[uuid] != d.cached || c.outdated[uuid]:
		case d.cached == nil || d.listed == nil || d.listed.UpdatedAt.Before(d.cached.UpdatedAt):
			c.invalidate()
		default:
			c.put(d.listed)
			c.changes.add(uuid)
		}
	}
}
