package plan

import (
	"maps"
	"reflect"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/grant"
	"github.com/metalsync/metalsync/internal/plan/limit"
	"github.com/metalsync/metalsync/internal/plan/match"
)

// Readings gives a host's inputs by its index in the fleet. It is asked only for hosts that are awake.
type Readings interface {
	Inputs(host int) facts.Inputs
	// Outdated reports whether the inputs among a resting host's facts may no longer hold.
	Outdated(host int, resting *facts.Facts) bool
}

// Pair wakes the hosts that a fleet's changes bear on, and matches those that are awake. A host or
// a node has changed if its pointer has. The caller wakes a host whose record it has changed.
func (r *Resting) Pair(site facts.Site, fleet match.Fleet, readings Readings) Input {
	if r.Len() > 0 {
		r.wakeChanged(&site, fleet, readings)
	}
	in := r.narrow(fleet, readings)
	if len(in.resting)-len(in.Awake) != r.Len() || len(fleet.Nodes)-len(in.fleet.Nodes) != len(r.nodes) || len(fleet.Records)-len(in.fleet.Records) != r.Len() {
		// A resting host, its node or its record has gone.
		r.WakeAll()
		in = r.narrow(fleet, readings)
	}
	in.Matched = match.Pair(site, in.fleet)
	if r.Len() > 0 && (!sameForResting(*r.site, *in.Matched.Site) || in.restingCanary()) {
		r.WakeAll()
		return r.Pair(site, fleet, readings)
	}
	return in
}

func (r *Resting) wakeChanged(site *facts.Site, fleet match.Fleet, readings Readings) {
	newOffers := !maps.EqualFunc(r.site.Offers, site.Offers, slices.Equal)
	var ties match.Ties
	for i, h := range r.among(fleet.Hosts) {
		if host := fleet.Hosts[i]; h == nil || h.host != host || readings.Outdated(i, h.facts) || newOffers && offersDiffer(*h.facts, site) || h.originDiffers(site) {
			ties = ties[:0].WithHost(host, readings.Inputs(i).Machine)
			r.Wake(ties...)
		}
	}
	r.wakeTiedTo(fleet.Nodes, r.awakeRecords(fleet.Records))
}

func offersDiffer(f facts.Facts, site *facts.Site) bool {
	before := grant.OnOffer(&f).Tokens
	f.Site = site
	return !slices.Equal(before, grant.OnOffer(&f).Tokens)
}

func (h *restingHost) originDiffers(site *facts.Site) bool {
	return h.origin != "" && !reflect.DeepEqual(h.facts.Origins[h.origin], site.Origins[h.origin])
}

func (r *Resting) awakeRecords(all journal.Records) journal.Records {
	records := make(journal.Records, len(r.awake))
	for key := range r.awake {
		if record, found := all[key]; found {
			records[key] = record
		}
	}
	return records
}

// narrow leaves out of a fleet what the resting hosts have.
func (r *Resting) narrow(fleet match.Fleet, readings Readings) Input {
	in := Input{fleet: fleet, resting: r.among(fleet.Hosts)}
	awake := &in.fleet
	awake.Hosts, awake.Inputs = nil, make([]facts.Inputs, 0, max(len(fleet.Hosts)-r.Len(), 0))
	for i, host := range fleet.Hosts {
		if in.resting[i] == nil {
			in.Awake, awake.Hosts, awake.Inputs = append(in.Awake, i), append(awake.Hosts, host), append(awake.Inputs, readings.Inputs(i))
		}
	}
	if r.Len() == 0 {
		return in
	}
	awake.Nodes = slices.DeleteFunc(slices.Clone(fleet.Nodes), func(node *drift.Node) bool { return r.nodes[node] })
	awake.AllNodes, awake.Records = fleet.Nodes, r.awakeRecords(fleet.Records)
	return in
}

// sameForResting passes over what is constant, what Pair compares host by host, what only the limits
// read, and what a host has been shown not to depend on before it rests.
func sameForResting(a, b facts.Site) bool {
	a.Policy, a.Offers, a.Origins, a.Promotions = b.Policy, b.Offers, b.Origins, b.Promotions
	a.Now, a.Commit, a.ReadOnly, a.Unasked = b.Now, b.Commit, b.ReadOnly, b.Unasked
	return reflect.DeepEqual(&a, &b)
}

// restingCanary reports whether others have come to wait on a resting host's soak.
func (in *Input) restingCanary() bool {
	if !in.Matched.Site.Gated() {
		return false
	}
	out := in.merged()
	for host := range limit.Canaries(out.Site, out.Hosts) {
		if out.restingAt(host) != nil {
			return true
		}
	}
	return false
}
