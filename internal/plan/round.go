// Package plan decides what happens next to each host. It is pure: a decision follows from what
// Git, Ironic, the BMC and the journal say now, and holds at most one step. A step that would
// destroy contents is decided only under a grant, and a preview runs the same decisions.
//
// A round is a pipeline with a package for each stage: match, track, route, authorise, limit and
// report. docs/architecture.md follows a commit through them.
package plan

import (
	"reflect"
	"runtime"
	"slices"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/parallel"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/authorise"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/forecast"
	"github.com/metalsync/metalsync/internal/plan/goal"
	"github.com/metalsync/metalsync/internal/plan/identity"
	"github.com/metalsync/metalsync/internal/plan/limit"
	"github.com/metalsync/metalsync/internal/plan/match"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/internal/plan/report"
	"github.com/metalsync/metalsync/internal/plan/route"
	"github.com/metalsync/metalsync/internal/plan/track"
	"github.com/metalsync/metalsync/inventory"
)

// Input is everything that a round decides on.
type Input struct {
	// Matched comes from match.Pair, or with the rest from Resting.Pair. The caller may add what it can tell only once it knows which node
	// each host has, such as whether a step is out. The round takes it over.
	Matched match.Result
	// Wipes are the starts of recent granted operations.
	Wipes []time.Time
	// Unlimited leaves the site's limits out, for a site that takes no steps.
	Unlimited bool

	// Awake gives the index in the fleet of each host that was matched. fleet is what was matched,
	// and resting has the other hosts at their indexes.
	Awake   []int
	fleet   match.Fleet
	resting []*restingHost
}

// merged puts the matched hosts among the resting ones. Their decisions are still to be made.
func (in *Input) merged() Output {
	matched := in.Matched.Hosts
	count := len(in.resting) - len(in.Awake) + len(matched)
	out := Output{
		Site: in.Matched.Site, Hosts: make([]*facts.Facts, count), Decisions: make([]*authorise.Decision, count),
		Unresolved: in.Matched.Unresolved, resting: in.resting,
	}
	for i := range count {
		if h, n := out.restingAt(i), len(out.Awake); h != nil {
			out.Hosts[i], out.Decisions[i] = h.facts, h.decision
		} else {
			out.Hosts[i], out.Awake = matched[n], append(out.Awake, i)
		}
	}
	return out
}

// Output is a round's decisions.
type Output struct {
	Site *facts.Site
	// Hosts begins with the fleet's, in their order, each with its new record. The nodes and records
	// that no host has follow. Decisions is in the same order.
	Hosts     []*facts.Facts
	Decisions []*authorise.Decision
	// Awake indexes those that this round has decided. The others are at rest, and need nothing.
	Awake []int
	// Notices has one for each rollout that has halted.
	Notices []string
	// Rollouts are those whose hosts wait for a person or a soak.
	Rollouts []drift.Rollout
	// Unresolved are the names of BMCs that some host waits to have looked up.
	Unresolved []string

	// resting also has those that Keep has let rest after this round.
	resting []*restingHost
	// rewritten is in the order of Awake, and says whether the record differs from the one that was stored.
	rewritten []bool
}

func (out *Output) restingAt(i int) *restingHost {
	if i < len(out.resting) {
		return out.resting[i]
	}
	return nil
}

// Round decides every matched host. Output.Report is the last stage, which not every round needs.
func Round(in Input) Output {
	out := in.merged()
	for host, changes := range limit.Canaries(out.Site, out.Hosts) {
		out.Hosts[host].CanaryOf = changes
	}
	out.rewritten = make([]bool, len(out.Awake))
	forEach(len(out.Awake), func(n int) {
		f := out.Hosts[out.Awake[n]]
		out.Decisions[out.Awake[n]] = new(decide(f))
		out.rewritten[n] = !reflect.DeepEqual(in.fleet.Records[f.Key], &f.Record)
	})
	// The limits look at every host, and without a step have only a failed soak to tell of.
	if !in.Unlimited && (out.Site.Gated() || slices.ContainsFunc(out.Awake, func(i int) bool { return out.Decisions[i].Step != nil })) {
		limited := limit.Apply(out.Site, out.Hosts, out.Decisions, in.Wipes)
		for _, wait := range limited.Waits {
			out.Decisions[wait.Host].Postpone(wait.Status, wait.Validating)
		}
		for _, host := range limited.Followers {
			out.Decisions[host].Step.Follows = true
		}
		out.Notices, out.Rollouts = limited.Notices, limited.Rollouts
	}
	return out
}

// decide takes one host through track, route and authorise, and leaves its new record in the facts.
func decide(f *facts.Facts) (d authorise.Decision) {
	f.Refresh()
	f.Unreadable = identity.FallBack(f)
	seen := track.Observe(*f)
	f.Record, f.Node, f.Asked = seen.Record, seen.Node, seen.Asked
	if seen.Deferred {
		d = authorise.Decide(*f, route.UnderWay(&f.Record), lookahead)
		d.Deferred = true
		return d
	}

	choice := route.Next(*f)
	record, loginRefused := track.Note(*f, choice.Notes, choice.Step)
	f.Record, f.Asked = record, choice.Asked

	if choice.AtGoal {
		rest := route.Remaining(*f)
		d.Status, d.Offer, f.Asked = rest.Status, rest.Offer, rest.Asked
	} else {
		d = authorise.Decide(*f, choice, lookahead)
		f.Asked = d.Asked
	}
	if f.Declared() && f.Ours() && provision.AtRest(f.Node) && !f.Unread() {
		// The forecast names the root disk wherever on its way the host stands, so ask for the disks now.
		goal.AwaitsDiskList(f)
	}
	d.Asked, d.LoginRefused = f.Asked, seen.LoginRefused || loginRefused
	return d
}

func lookahead(f facts.Facts) []*action.Step { return forecast.Steps(f, decide) }

// forEach shares a large fleet between the cores. Once they are matched, hosts are independent.
func forEach(hosts int, do func(i int)) {
	const worthAWorker = 256
	parallel.Each(hosts, min(1+hosts/worthAWorker, runtime.GOMAXPROCS(0)), do)
}

// Records returns those that the journal keeps after the round, by key.
func (out *Output) Records() journal.Records {
	records := make(journal.Records, len(out.Hosts))
	for _, f := range out.Hosts {
		if track.Keep(f) {
			records[f.Key] = &f.Record
		}
	}
	return records
}

// Store brings the journal that a round was decided on up to its records.
func (out *Output) Store(in Input, j *journal.Journal) {
	kept := make(map[string]bool, len(out.Awake))
	for n, i := range out.Awake {
		f := out.Hosts[i]
		if kept[f.Key] = track.Keep(f); kept[f.Key] && out.rewritten[n] {
			j.Put(f.Key, f.Record)
		}
	}
	for key := range in.fleet.Records {
		if !kept[key] {
			j.Drop(key)
		}
	}
}

// Clone returns a copy that Started leaves as it is.
func (out *Output) Clone() *Output {
	clone := *out
	clone.Hosts, clone.Decisions = slices.Clone(out.Hosts), slices.Clone(out.Decisions)
	return &clone
}

// Begin returns a host's record as it must be stored before its step is sent.
func (out *Output) Begin(host int, now time.Time) journal.Record {
	return track.Begin(out.Hosts[host], out.Decisions[host].Step, now)
}

// Started shows a host's step as under way, once the record from Begin has been stored.
func (out *Output) Started(host int, record journal.Record) {
	f := new(*out.Hosts[host])
	f.Record, f.Sending = record, true
	out.Hosts[host], out.Decisions[host] = f, new(decide(f))
}

// Report describes the round, with each host's way to its goal. grants are the inventory's.
func (out *Output) Report(grants []inventory.Grant) *drift.Report {
	entries, ways := make([]drift.HostReport, len(out.Hosts)), make([]report.Way, len(out.Hosts))
	for i, h := range out.resting {
		if h != nil {
			entries[i] = h.entry
		}
	}
	forEach(len(out.Awake), func(n int) {
		if i := out.Awake[n]; out.restingAt(i) == nil {
			way := forecast.From(out.Hosts[i], *out.Decisions[i], decide)
			entries[i] = report.Host(out.Hosts[i], *out.Decisions[i], way)
			ways[i] = report.Way{Change: way.Change, Tokens: way.Tokens}
		}
	})
	return report.Site(report.Round{Site: out.Site, Hosts: out.Hosts, Decisions: out.Decisions, Entries: entries, Ways: ways, Grants: grants, Rollouts: out.Rollouts})
}

// Offers returns, by host, the grants that would allow a reimage which nothing demands.
func (out *Output) Offers() map[string]inventory.Grant {
	offers := map[string]inventory.Grant{}
	for i := range out.Decisions {
		if offer := out.Decisions[i].Offer; offer != nil {
			offers[offer.Host] = *offer
		}
	}
	return offers
}
