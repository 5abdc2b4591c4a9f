package engine

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/identity"
	"github.com/metalsync/metalsync/inventory"
)

// noteUnclaimed times the grants whose hosts are not declared, which have no record to do that in.
// Once its host appears, a grant stays listed only if it has lapsed by then.
func (s *journalStore) noteUnclaimed(src *declared, hosts []*facts.Facts, now time.Time) {
	site := &s.working.Site
	if len(src.inventory.Grants)+len(site.Unclaimed) == 0 {
		return
	}
	declared := map[string]bool{}
	for _, grant := range src.inventory.Grants {
		_, declared[grant.Host] = slices.BinarySearchFunc(src.inventory.All(), grant.Host, func(h *inventory.Host, name string) int { return strings.Compare(h.Name, name) })
	}
	if slices.ContainsFunc(src.inventory.Grants, func(g inventory.Grant) bool { return !declared[g.Host] }) {
		// A renamed host's grant goes by its machine.
		for i := range src.hosts {
			for _, name := range identity.Names(&hosts[i].Record, hosts[i].Host) {
				declared[name] = true
			}
		}
	}
	lapsed, unclaimed := s.o.lapsed(site, now), map[string]time.Time{}
	for _, grant := range src.inventory.Grants {
		since, seen := site.Unclaimed[grant.Token]
		if !seen {
			since = now.UTC().Truncate(time.Second)
		}
		if lapsed[grant.Token] || !declared[grant.Host] && !declared[grant.Machine] {
			unclaimed[grant.Token] = since
		}
	}
	if !maps.Equal(unclaimed, site.Unclaimed) {
		site.Unclaimed = unclaimed
	}
}

func (o *Options) lapsed(site *journal.Site, now time.Time) map[string]bool {
	lapsed := map[string]bool{}
	for token, since := range site.Unclaimed {
		lapsed[token] = now.Sub(since) >= o.Policy.GrantsAt(now).Lifetime
	}
	return lapsed
}

// noteDecided moves past a commit once each host's record has taken it in. Until then it counts as
// skipped, so that a change which it calls off is not missed.
func (s *journalStore) noteDecided(commit string, out *plan.Output) {
	undecided := map[string]bool{}
	for _, i := range out.Awake {
		if key := out.Hosts[i].Key; out.Decisions[i].Deferred && (s.deciding != commit || s.undecided[key]) {
			undecided[key] = true
		}
	}
	if s.deciding, s.undecided = commit, undecided; len(undecided) == 0 {
		s.decided = commit
	}
}
