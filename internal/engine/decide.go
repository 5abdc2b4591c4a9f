package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan"
	"github.com/metalsync/metalsync/internal/plan/authorise"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/inventory"
)

// round is one set of decisions.
type round struct {
	// number counts the rounds that were decided.
	number int
	// unobserved is set in place of the rest.
	unobserved *unobserved

	plan.Output
	// steps indexes the decisions whose steps have not started, the journaled ones first.
	steps []int

	// moving is set while Ironic is at work on a node that we may act on, and erasing while one of
	// its cleanings has yet to be seen erasing.
	moving, erasing bool
	// wake is when time alone changes a decision, and retry when it lets a step go.
	wake, retry time.Time
	took        time.Duration
}

func (r *round) expired(now time.Time) bool { return !r.wake.IsZero() && !now.Before(r.wake) }

func (o *Options) site(d *declared, j *journal.Journal, capabilities nodespec.Capabilities, now time.Time) facts.Site {
	site := facts.Site{
		Policy: o.Policy, Now: now, Capabilities: capabilities, Commit: d.commit,
		Epoch: j.Site.Epoch, Repository: o.Repository, Offers: d.offers, Lapsed: o.lapsed(&j.Site, now), Unparsed: d.unparsed,
		Promotions: d.inventory.Promotions,
	}
	if len(d.unparsed) == 0 {
		return site
	}
	declaring := map[string]bool{}
	for _, record := range j.Records {
		declaring[record.File] = declaring[record.File] || record.Ended == nil
	}
	for _, file := range d.inventory.Unparsed {
		if file.Ours || declaring[file.Path] {
			site.Frozen = file.Path
			break
		}
	}
	return site
}

// decide matches and decides the hosts that are not at rest, and takes their records into the working journal.
func (e *Engine) decide() {
	r := round{number: e.last.number + 1, unobserved: e.unobserved}
	if e.unobserved != nil {
		e.last = r
		e.resting.WakeAll()
		e.clearChanges()
		return
	}
	began := e.o.Now()
	e.wakeChanged()
	r.Output = e.planRound(began)
	e.clearChanges()
	if !e.bmcs.someUnread() && r.Site.Frozen == "" {
		e.journal.noteUnclaimed(&e.source.declared, r.Hosts, r.Site.Now)
	}
	e.journal.noteDecided(e.source.commit, &r.Output)
	for _, i := range r.Awake {
		e.followUp(r.Hosts[i], r.Decisions[i], e.polled(i))
	}
	e.questions.resolve(r.Unresolved)
	if !e.o.Observe {
		r.followNodes(e.nodes)
	}
	r.summarise()
	r.wake = journal.Earliest(r.wake, e.origins.ask(&r.Output, e.source.inventory.Grants))
	r.took = e.o.Now().Sub(began)
	e.last = r
	e.bmcs.startReads()
	e.parts.startReads()
}

// followUp does what a decision asks for besides its step. polled is nil without a host.
func (e *state) followUp(f *facts.Facts, d *authorise.Decision, polled *polledHost) {
	if polled != nil {
		polled.overdue = d.Reason == drift.ReasonOverdue
		e.parts.follow(polled, f, d, e.planning)
		if d.LoginRefused {
			e.journal.logins.refused(polled.reading.account, 1)
		}
		for _, question := range d.Asked.Questions {
			e.questions.ask(polled, f.Node, question)
		}
	}
	if d.CheckImage {
		e.images.start(*f.Host.Spec.Image)
	}
}

// planRound runs the planner.
func (e *Engine) planRound(now time.Time) plan.Output {
	j := e.journal.working
	site := e.o.site(&e.source.declared, j, e.nodes.capabilities, e.nodes.polled)
	site.ReadOnly = e.planning || e.halted() != ""
	site.Origins = e.origins.of(&e.source.declared)
	fleet := e.source.fleet(e.nodes.list(), j.Records)
	fleet.Unlisted, fleet.Names = e.nodes.unlisted, e.questions.names
	pair := func(resting *plan.Resting) plan.Input {
		in := resting.Pair(site, fleet, readings{e, now})
		in.Wipes, in.Unlimited = j.Site.Wipes, e.o.Observe
		return in
	}
	in := pair(&e.resting)
	audit := e.beginAudit(pair)
	out := e.decideMatched(in)
	audit(&out)
	if !e.planning {
		for _, f := range e.resting.Keep(in, &out) {
			j.Share(f.Key, &f.Record, e.journal.stored)
		}
	}
	out.Store(in, j)
	return out
}

func (e *state) decideMatched(in plan.Input) plan.Output {
	for n, f := range in.Matched.Hosts {
		var polled *polledHost
		if n < len(in.Awake) {
			polled = e.polled(in.Awake[n])
		}
		e.noteMatch(f, polled)
	}
	return plan.Round(in)
}

// polled returns the poller's host for an entry of a round, or nil if that is not a host of this site.
func (e *state) polled(index int) *polledHost {
	if index < len(e.bmcs.inOrder) {
		return e.bmcs.inOrder[index]
	}
	return nil
}

// noteMatch tells the parts which node a host has, and adds to its facts what they make of that:
// whether a step is out, and whether the BMC's reading is older than the node.
func (e *state) noteMatch(f *facts.Facts, polled *polledHost) {
	f.Node = e.o.scrubbed(f.Node, f.Host)
	f.Sending = e.sender.follow(cmp.Or(uuidOf(f.Node), f.Record.Node.UUID), f.Host, f.Key) || e.nodes.outdated[uuidOf(f.Node)]
	if polled != nil {
		e.bmcs.matched(polled, f.Node)
		// Until its secrets are known they cannot be scrubbed from Ironic's errors, so nothing is recorded.
		f.Awaited, f.Sending = f.Awaited || polled.outdated, f.Sending || polled.reading == nil
	}
}

// scrubbed returns the node without any secret of ours in its errors.
func (o *Options) scrubbed(node *drift.Node, host *inventory.Host) *drift.Node {
	if node == nil || node.LastError == "" && node.MaintenanceReason == "" {
		return node
	}
	clean := *node
	clean.LastError = o.Secrets.Scrub(withoutBIOSSecrets(node.LastError, host))
	clean.MaintenanceReason = o.Secrets.Scrub(withoutBIOSSecrets(node.MaintenanceReason, host))
	return &clean
}

// summarise lists the steps, and finds when the decisions expire.
func (r *round) summarise() {
	var unjournaled []int
	for _, i := range r.Awake {
		d := r.Decisions[i]
		r.wake = journal.Earliest(r.wake, d.Wake)
		if d.Step != nil && d.Step.Journaled {
			r.steps = append(r.steps, i)
		} else if d.Step != nil {
			unjournaled = append(unjournaled, i)
		}
	}
	r.steps = append(r.steps, unjournaled...)
}

// followNodes notes what keeps an apply from ending: nodes that Ironic is at work on, and steps that will be retried.
func (r *round) followNodes(nodes *nodeCache) {
	for _, i := range r.Awake {
		f, d := r.Hosts[i], r.Decisions[i]
		if f.Host == nil {
			continue
		}
		if d.Moving && (f.Record.Pending != nil || f.Record.Node.Owned && (!f.Awaited || !provision.AtRest(f.Node))) {
			r.moving, r.erasing = true, r.erasing || d.AwaitsErase
			if f.Node != nil {
				nodes.follow(f.Node.UUID)
			}
		}
		if d.Withheld != nil && slices.Contains([]drift.Reason{drift.ReasonRetrying, drift.ReasonInProgress, drift.ReasonOverdue}, d.Reason) {
			r.retry = journal.Earliest(r.retry, d.Wake)
		}
	}
}
