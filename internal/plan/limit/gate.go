package limit

import (
	"cmp"
	"slices"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/inventory"
)

// gate stands between the canaries of one rollout and the rest, at a site that soaks or promotes.
// A rollout lasts while some host waits for its change, so a host that came through the same
// change before then proves nothing.
type gate struct {
	// first and last are when the earliest and the latest of the unfinished hosts began to wait.
	first, last time.Time
	// rest names the hosts that have not begun.
	rest []string
	// canaries are those that are back, the last of them at back.
	canaries []canary
	back     time.Time
	// passed is set once a host has followed the canaries. The soak is then over for good.
	passed bool
}

type canary struct {
	// host is its index.
	host int
	journal.Turn
}

// gatesOf returns a gate for each change that a host waits for or is down for.
func gatesOf(site *facts.Site, hosts []*facts.Facts, names aliases) map[string]*gate {
	if !site.Gated() {
		return nil
	}
	gates := map[string]*gate{}
	eachTurn := func(do func(host int, t journal.Turn, change string)) {
		for i := range hosts {
			for _, t := range hosts[i].Record.Service.Turns {
				// A retired canary has proven its change, and need not stay declared.
				if !excused(hosts[i]) && (t.Done() || hosts[i].Host != nil) {
					do(i, t, names.of(t.Change))
				}
			}
		}
	}
	eachTurn(func(host int, t journal.Turn, change string) {
		if !t.Done() {
			g := cmp.Or(gates[change], &gate{})
			g.first, g.last, gates[change] = journal.Earliest(g.first, t.Since), latest(g.last, t.Since), g
			if !t.Acted {
				g.rest = append(g.rest, hosts[host].Host.Name)
			}
		}
	})
	eachTurn(func(host int, t journal.Turn, change string) {
		switch g := gates[change]; {
		case g == nil || t.Done() && t.Back.Before(g.first):
		case t.Follower:
			g.passed = true
		case t.Done():
			g.canaries, g.back = append(g.canaries, canary{host, t}), latest(g.back, t.Back)
		}
	})
	return gates
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// Canaries gives, by index, the changes for which others wait on a host. It needs no decisions.
func Canaries(site *facts.Site, hosts []*facts.Facts) map[int][]string {
	if !site.Gated() {
		return nil
	}
	changes := map[int][]string{}
	for _, g := range gatesOf(site, hosts, aliasesOf(hosts)) {
		for _, c := range g.canaries {
			if !g.passed {
				changes[c.host] = append(changes[c.host], c.Change)
				slices.Sort(changes[c.host])
			}
		}
	}
	return changes
}

// proven counts the hosts that stand for the change as canaries.
func (g *gate) proven(site *facts.Site) int {
	if g.passed {
		return site.Canary
	}
	return len(g.canaries)
}

// soakEnds is rounded up, so that it can be shown as it is.
func (g *gate) soakEnds(site *facts.Site) time.Time {
	return journal.Instant(g.back.Add(site.Soak + time.Second - 1))
}

// promotion returns the one that frees every host that waits now.
func (g *gate) promotion(site *facts.Site, change string) *inventory.Promotion {
	return &inventory.Promotion{Change: change, Rollout: journal.Digest(site.Site, change), AsOf: journal.Instant(latest(g.last, g.back))}
}

// promotes reports whether the inventory frees a host that has waited since some time. A promotion
// from before the canaries were back was given for others, and one from the future for none.
func (g *gate) promotes(site *facts.Site, since time.Time, digests ...string) bool {
	if !g.passed {
		since = latest(since, journal.Instant(g.back))
	}
	now := latest(site.Now, latest(g.back, g.last))
	return slices.ContainsFunc(site.Promotions, func(p inventory.Promotion) bool {
		return slices.Contains(digests, p.Rollout) && !p.AsOf.Before(since) && !p.AsOf.After(now)
	})
}

// hasFailed reports whether a host will not get on without a person.
func hasFailed(verdict drift.Verdict) bool {
	return verdict == drift.Stuck || verdict == drift.Blocked || verdict == drift.Orphan
}
