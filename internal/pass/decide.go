package pass

import (
	"slices"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan"
	"github.com/metalsync/metalsync/inventory"
)

// round is one set of decisions.
type round struct {
	site       *plan.Site
	situations []plan.Situation
	decisions  []plan.Decision
	notices    []string

	// moving is set while Ironic is at work on a node that we may act on.
	moving, keen bool
	// wake is when time alone changes a decision, and retry when it lets a step go.
	wake, retry time.Time
	took        time.Duration
}

func (o *Options) site(d *declared, j *journal.Journal, capabilities nodespec.Capabilities, now time.Time) *plan.Site {
	site := &plan.Site{
		Policy: o.Policy, Now: now, Capabilities: capabilities, Commit: d.commit,
		Epoch: j.Site.Epoch, Repository: o.Repository, Offers: d.offers, Lapsed: o.lapsed(&j.Site, now), Unparsed: d.unparsed,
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

// decide matches and decides every host, and takes the updated records into the working journal.
func (e *Engine) decide() {
	e.stale, e.published.due = false, true
	if e.outage != nil {
		e.last = round{}
		return
	}
	began, j := e.o.Now(), e.ledger.working
	r := round{site: e.o.site(&e.source.declared, j, e.nodes.capabilities, e.nodes.polled)}
	r.site.Idle = e.planning || e.halted() != ""
	r.situations = plan.Match(r.site, e.fleet())
	sights := make([]*sight, len(r.situations))
	for i := range r.situations {
		sights[i] = e.prepare(&r.situations[i])
	}
	r.decisions = plan.DecideAll(r.situations)
	j.Records = make(map[string]journal.Record, len(r.situations))
	for i := range r.situations {
		s, d := &r.situations[i], &r.decisions[i]
		if plan.Keep(s) {
			j.Records[s.Key] = d.Record
		}
	}
	if !e.sights.firstAwaited() {
		if r.site.Frozen == "" {
			e.noteUnclaimed(&j.Site, r.situations, r.site.Now)
		}
		e.source.decided = e.source.commit
	}
	if !e.o.Observe {
		r.notices = plan.Admit(r.site, r.situations, r.decisions, j.Site.Wipes)
	}
	for i := range r.situations {
		e.followUp(&r.situations[i], &r.decisions[i], sights[i])
	}
	e.resolve(r.site.Unresolved)
	e.summarise(&r)
	r.took = e.o.Now().Sub(began)
	e.last = r
	e.startReads()
}

// followUp does what a decision asks for besides its step. The sight is nil without a host.
func (e *Engine) followUp(s *plan.Situation, d *plan.Decision, sight *sight) {
	if sight != nil {
		sight.overdue = d.Reason == plan.Overdue
		if d.LoginRefused && sight.reading.account.Key != "" {
			e.refuseLogin(sight.reading.account, 1)
		}
		for _, question := range d.Questions {
			e.ask(s, sight, question)
		}
	}
	if d.CheckImage {
		e.checkImage(*s.Host.Spec.Image)
	}
}

func (e *Engine) fleet() plan.Fleet {
	src, now := &e.source, e.o.Now()
	fleet := src.fleet(e.nodes.list(), e.ledger.working)
	fleet.Unlisted, fleet.Names = e.nodes.unlisted, e.inquiries.names
	for i, host := range src.hosts {
		s := e.sights.byHost[host.Name]
		inputs := s.reading.inputs()
		inputs.Image, inputs.Answers, inputs.Earlier = e.imageInput(host, now), s.answers, src.earlier[host.Name]
		if s.reading != nil {
			inputs.Awaited = s.outdated
			account := s.reading.account
			inputs.LoginsSpent = !account.MayTry(e.ledger.logins[account.Key], e.o.Policy.Logins, now)
		}
		fleet.Inputs[i] = inputs
	}
	return fleet
}

// prepare completes a situation with what only the engine knows, and returns its host's sight.
func (e *Engine) prepare(s *plan.Situation) *sight {
	s.Node = e.scrubbed(s.Node, s.Host)
	s.Sending = s.Node != nil && e.nodes.outdated[s.Node.UUID]
	if len(e.flights) > 0 {
		for _, key := range flightKeys(s) {
			if f := e.flights[key]; f != nil {
				f.record, s.Sending = s.Key, true
			}
		}
	}
	if s.Host == nil || s.Leaving {
		return nil
	}
	sight := e.sights.byHost[s.Host.Name]
	sight.node = ""
	if s.Node != nil {
		sight.node = s.Node.UUID
	} else if sight.mark == unmarked {
		sight.mark = markOf(nil, sight.steps)
	}
	e.checkMark(sight, s.Node)
	s.Awaited = s.Awaited || sight.outdated
	// Until its secrets are known they cannot be scrubbed from Ironic's errors, so nothing is recorded.
	s.Sending = s.Sending || sight.reading == nil
	return sight
}

// scrubbed returns the node without any secret of ours in its errors.
func (e *Engine) scrubbed(node *drift.Node, host *inventory.Host) *drift.Node {
	if node == nil || node.LastError == "" && node.MaintenanceReason == "" {
		return node
	}
	clean := *node
	clean.LastError = e.o.Secrets.Scrub(withoutBIOSSecrets(node.LastError, host))
	clean.MaintenanceReason = e.o.Secrets.Scrub(withoutBIOSSecrets(node.MaintenanceReason, host))
	return &clean
}

func (e *Engine) summarise(r *round) {
	for i := range r.decisions {
		s, d := &r.situations[i], &r.decisions[i]
		r.wake = plan.Earliest(r.wake, d.Wake)
		if e.o.Observe || s.Host == nil {
			continue
		}
		followed := d.Record.Pending != nil || d.Record.Owned && (!s.Awaited || !plan.AtRest(s.Node))
		if d.Moving && followed {
			r.moving, r.keen = true, r.keen || d.Keen
			if s.Node != nil && e.nodes.heard[s.Node.UUID].IsZero() {
				e.nodes.heard[s.Node.UUID] = e.nodes.polled
			}
		}
		if d.Withheld != nil && slices.Contains([]plan.Reason{plan.Retrying, plan.InProgress, plan.Overdue}, d.Reason) {
			r.retry = plan.Earliest(r.retry, d.Wake)
		}
	}
}
