package limit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/phrase"
	"github.com/metalsync/metalsync/internal/plan/authorise"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/reason"
)

// countGates replaces what is known of each change with what its present rollout has shown.
func (t *tally) countGates(hosts []*facts.Facts, decisions []*authorise.Decision) {
	for change, g := range gatesOf(t.site, hosts, t.aliases) {
		r := t.rollout(change)
		r.gate, r.completed = g, g.proven(t.site)
		if g.passed {
			continue
		}
		for _, c := range g.canaries {
			f, d := hosts[c.host], decisions[c.host]
			r.canaries = append(r.canaries, f.Key)
			switch {
			case c.Failure != "" || hasFailed(d.Verdict()):
				r.lapsed = append(r.lapsed, f.Key)
				r.lapse = cmp.Or(r.lapse, c.Failure, d.Message)
			case facts.SoakUnchecked(f, c.Turn) || !seenWell(f, d):
				r.unsure = append(r.unsure, f.Key)
			}
		}
	}
}

// seenWell reports whether a host that has not failed is known to be in service, with no repair due.
func seenWell(f *facts.Facts, d *authorise.Decision) bool {
	inMotion := f.Record.Service.Outage != nil || d.Verdict() == drift.Working || d.Step != nil && !d.Step.BeginsOutage
	return !inMotion && !d.Deferred && !f.Awaited && d.Verdict() != drift.Unknown
}

// mayFollow returns why a host may not yet follow the canaries, which are back.
func (t *tally) mayFollow(f *facts.Facts, change string, r *rollout) reason.Status {
	site, g, name := t.site, r.gate, t.aliases.of(change)
	since := f.Record.Service.Turns.Open(change).Since
	// The rollout's name changes when a host that gives the image's digest is added.
	promoted := !site.PromoteManually || g.promotes(site, since, journal.Digest(site.Site, name), journal.Digest(site.Site, change))
	if !promoted {
		r.unpromoted = true
	}
	switch ends := g.soakEnds(site); {
	case !g.passed && site.Soak > 0 && site.Now.Before(ends):
		r.soakEnds = ends
		return reason.Status{Reason: drift.ReasonSoaking, Message: "the canary soaks until " + ends.Format(time.RFC3339), Wake: ends}
	case !promoted:
		return reason.Because(drift.ReasonWaitingPromotion, "the rollout %q waits to be promoted", name)
	case len(r.unsure) > 0:
		return reason.Because(drift.ReasonWaitingTurn, "the canary must first be seen to be well: %s", phrase.Plain.List(r.unsure, 5))
	}
	return reason.Status{}
}

// paused lists the rollouts whose hosts wait for a person or for the soak, and words a notice for
// each that has halted.
func (t *tally) paused() (rollouts []drift.Rollout, notices []string) {
	for change, r := range t.rollouts {
		if len(r.waiting) == 0 && len(r.lapsed) > 0 {
			// A halt lasts while none of the rest has a step, as when their BMCs are read after a restart.
			r.waiting, r.pause = r.gate.rest, drift.ReasonRolloutHalted
		}
		if len(r.waiting) == 0 {
			continue
		}
		paused := drift.Rollout{Change: change, Reason: r.pause, Canaries: r.canaries, Waiting: r.waiting, SoakEnds: r.soakEnds}
		if r.pause == drift.ReasonRolloutHalted {
			paused.Failed, paused.Cause = slices.Concat(r.failed, r.lapsed), reason.Clip(r.describeFailures())
			notices = append(notices, fmt.Sprintf("The rollout %q has halted: %s. %s", change, r.describeFailures(), drift.ReasonRolloutHalted.Remedy()))
		} else if r.unpromoted {
			paused.Promotion = r.gate.promotion(t.site, change)
		}
		rollouts = append(rollouts, paused)
	}
	slices.SortFunc(rollouts, func(a, b drift.Rollout) int { return strings.Compare(a.Change, b.Change) })
	slices.Sort(notices)
	return rollouts, notices
}
