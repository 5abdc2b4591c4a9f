package plan

import (
	"reflect"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/plan/authorise"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/forecast"
	"github.com/metalsync/metalsync/internal/plan/match"
	"github.com/metalsync/metalsync/internal/plan/report"
)

// Keep lets the hosts of a round rest that can. It comes before the round's records are stored, and
// returns facts that never change, whose records equal the stored ones.
func (r *Resting) Keep(in Input, out *Output) (lasting []*facts.Facts) {
	if r.site = out.Site; r.byName == nil {
		r.byName, r.nodes, r.byTie = map[string]*restingHost{}, map[*drift.Node]bool{}, map[tie]*group{}
	}
	r.awake, r.inOrder = make(map[string]bool, len(out.Awake)), out.resting
	for _, i := range out.Awake {
		r.awake[out.Hosts[i].Key] = true
	}
	hosts, ties, other := make([]*restingHost, len(in.Awake)), make([]match.Ties, len(in.Awake)), anotherDay(*out.Site)
	forEach(len(in.Awake), func(n int) {
		f, d := out.Hosts[in.Awake[n]], out.Decisions[in.Awake[n]]
		if !out.rewritten[n] && idle(f, d) && standsOn(other, f, d) {
			hosts[n] = &restingHost{host: in.fleet.Hosts[n], facts: f, decision: d, entry: report.Host(f, *d, forecast.Forecast{})}
			hosts[n].entry.Warnings = slices.Clip(hosts[n].entry.Warnings)
			if a := f.Record.Approval; a != nil && a.PullRequest == 0 {
				hosts[n].origin = a.Token
			}
			ties[n] = tiesOf(f)
		}
	})
	for n, h := range hosts {
		if h != nil {
			r.add(h, ties[n])
			out.resting[in.Awake[n]], lasting = h, append(lasting, h.facts)
		}
	}
	if len(lasting) == 0 {
		return nil
	}
	for n, i := range out.Awake {
		if n >= len(hosts) || hosts[n] == nil {
			r.Wake(tiesOf(out.Hosts[i])...)
		}
	}
	r.wakeTiedTo(in.fleet.Nodes, in.fleet.Records)
	return lasting
}

// idle reports whether nothing is under way, due or asked for, and whether the facts hold only what
// the engine tells of when it changes. A node's errors are scrubbed of each secret that is learned.
func idle(f *facts.Facts, d *authorise.Decision) bool {
	busy := d.Step != nil || d.Withheld != nil || d.Moving || d.Deferred || d.Verdict() == drift.Working || d.Reason == drift.ReasonOverdue ||
		f.Record.Pending != nil || f.Record.Service.Outage != nil || len(f.CanaryOf) > 0
	asks := !d.Wake.IsZero() || d.CheckImage || d.LoginRefused || len(d.Asked.Questions) > 0
	passing := f.Sending || f.Awaited || f.LoginsSpent || len(f.Earlier) > 0 || f.Node != nil && f.Node.LastError+f.Node.MaintenanceReason != ""
	// The limits excuse a host until its hold ends, even if something weightier has decided it.
	timed := f.OnHold() && !f.Spec().Hold.Until.IsZero()
	return !busy && !asks && !passing && !timed && match.Local(f)
}

// anotherDay is a site that differs in all that changes from round to round without waking anyone.
func anotherDay(site facts.Site) *facts.Site {
	site.Now, site.Commit = site.Now.AddDate(10, 0, 0), "another"
	site.ReadOnly, site.Unasked = !site.ReadOnly, !site.Unasked
	return &site
}

// standsOn reports whether a host is decided alike on another site. That finds every deadline which
// is still to pass, including one that no decision names.
func standsOn(site *facts.Site, f *facts.Facts, d *authorise.Decision) bool {
	again := *f
	again.Site = site
	return reflect.DeepEqual(new(decide(&again)), d) && reflect.DeepEqual(&again.Record, &f.Record)
}

func tiesOf(f *facts.Facts) match.Ties {
	const typical = 8
	ties := make(match.Ties, 0, typical).WithRecord(f.Key, &f.Record)
	if f.Host != nil {
		ties = ties.WithHost(f.Host, f.Machine)
	}
	if f.Node != nil {
		ties = ties.WithNode(f.Node)
	}
	return ties
}
