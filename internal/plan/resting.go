package plan

import (
	"hash/fnv"
	"maps"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan/authorise"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/match"
	"github.com/metalsync/metalsync/inventory"
)

// Resting holds the hosts whose last decision stands until something of theirs changes, so that a
// round matches and decides only the others. No resting host is tied to a host, record or node
// that is awake. The zero value holds none.
type Resting struct {
	// site is the last round's.
	site   *facts.Site
	byName map[string]*restingHost
	nodes  map[*drift.Node]bool
	byTie  map[tie]*group
	// awake holds the keys of the records that no resting host has, which spares a look at all.
	awake map[string]bool
	// inOrder is the last round's, by index in its fleet. Some may have woken since.
	inOrder []*restingHost
}

// restingHost never changes, so rounds and snapshots share it.
type restingHost struct {
	// host is the inventory's, which the facts may hold another version of.
	host *inventory.Host
	// origin is the token of a grant whose pull request the record has yet to learn.
	origin   string
	facts    *facts.Facts
	decision *authorise.Decision
	entry    drift.HostReport
}

// group is hosts that are tied to one another, such as the blades of a chassis. They wake together.
type group struct {
	hosts []*restingHost
	ties  []tie
}

// tie is a hash of one of match.Ties. A host has seven or so, and each snapshot copies them all.
type tie uint64

func tieOf(value string) tie {
	hash := fnv.New64a()
	hash.Write([]byte(value))
	return tie(hash.Sum64())
}

// Clone returns a copy that another goroutine may use.
func (r *Resting) Clone() *Resting {
	clone := *r
	clone.byName, clone.nodes, clone.byTie, clone.awake = maps.Clone(r.byName), maps.Clone(r.nodes), maps.Clone(r.byTie), maps.Clone(r.awake)
	return &clone
}

// among returns those that rest under the names of some hosts, which are in order of name. Most are
// where they were, and in a large fleet a search by name is the dearest part of a round.
func (r *Resting) among(hosts []*inventory.Host) []*restingHost {
	found := make([]*restingHost, len(hosts))
	if r.Len() == 0 {
		return found
	}
	copy(found, r.inOrder)
	for i, h := range found {
		if h == nil || h.host != hosts[i] {
			found[i] = r.byName[hosts[i].Name]
		}
	}
	for name := range r.awake {
		if i, declared := slices.BinarySearchFunc(hosts, name, func(h *inventory.Host, name string) int { return strings.Compare(h.Name, name) }); declared {
			found[i] = r.byName[name]
		}
	}
	return found
}

// Len counts the hosts.
func (r *Resting) Len() int { return len(r.byName) }

// WakeAll has the next round decide every host.
func (r *Resting) WakeAll() { *r = Resting{} }

// Wake has the next round decide the hosts with some ties, such as a name or a node's UUID.
func (r *Resting) Wake(ties ...string) {
	for _, value := range ties {
		if g := r.byTie[tieOf(value)]; g != nil {
			r.remove(g)
		}
	}
}

func (r *Resting) remove(g *group) {
	for _, tie := range g.ties {
		delete(r.byTie, tie)
	}
	for _, h := range g.hosts {
		delete(r.byName, h.host.Name)
		delete(r.nodes, h.facts.Node)
		r.awake[h.host.Name] = true
	}
}

// add merges the groups that a host ties together.
func (r *Resting) add(h *restingHost, ties match.Ties) {
	var largest *group
	joined := group{hosts: []*restingHost{h}}
	var others []*group
	for _, value := range ties {
		switch g := r.byTie[tieOf(value)]; {
		case g == nil:
			joined.ties = append(joined.ties, tieOf(value))
		case !slices.Contains(others, g):
			others = append(others, g)
			if largest == nil || len(g.ties) > len(largest.ties) {
				largest = g
			}
		}
	}
	for _, g := range others {
		if g != largest {
			joined.hosts, joined.ties = append(joined.hosts, g.hosts...), append(joined.ties, g.ties...)
		}
	}
	// Only groups of this same round can be tied to the host, and no clone has those yet.
	if largest == nil {
		largest = &group{}
	}
	largest.hosts, largest.ties = append(largest.hosts, joined.hosts...), append(largest.ties, joined.ties...)
	for _, tie := range joined.ties {
		r.byTie[tie] = largest
	}
	r.byName[h.host.Name] = h
	delete(r.awake, h.host.Name)
	if h.facts.Node != nil {
		r.nodes[h.facts.Node] = true
	}
}

// wakeTiedTo wakes the hosts that are tied to a node or a record which no resting host has.
func (r *Resting) wakeTiedTo(nodes []*drift.Node, records journal.Records) {
	var ties match.Ties
	for _, node := range nodes {
		if !r.nodes[node] {
			ties = ties[:0].WithNode(node)
			r.Wake(ties...)
		}
	}
	for key, record := range records {
		if r.byName[key] == nil {
			ties = ties[:0].WithRecord(key, record)
			r.Wake(ties...)
		}
	}
}
