package pass

import (
	"context"
	"slices"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan"
	"github.com/metalsync/metalsync/internal/render"
	"github.com/metalsync/metalsync/inventory"
)

// queueDepth times Options.Writes is the most steps that are out at once. More would expire in
// the queue, and fewer would leave Ironic idle between rounds.
const queueDepth = 16

// flight is a step on its way.
type flight struct {
	// record is the key of the host's record, which a rename may change meanwhile.
	record  string
	pending *journal.Pending

	step *plan.Step
	// change names the rollout that the host is down for.
	change  string
	host    *inventory.Host
	node    *drift.Node
	reading *reading
	sight   *sight
}

// flightKeys names what a situation's steps write to. Writes under one key are serial.
func flightKeys(s *plan.Situation) []string {
	var keys []string
	if s.Node != nil {
		keys = append(keys, s.Node.UUID)
	} else if s.Record.Node != "" {
		keys = append(keys, s.Record.Node)
	}
	if s.Host != nil {
		keys = append(keys, "enrol "+s.Host.Name, "enrol at "+s.Host.Address.Key())
	}
	return keys
}

func (f *flight) keys() []string {
	if f.node != nil {
		return []string{f.node.UUID}
	}
	if address := f.host.Address.Key(); address != "" {
		return []string{"enrol " + f.host.Name, "enrol at " + address}
	}
	return []string{"enrol " + f.host.Name}
}

// halted says why no step starts, or is empty.
func (e *Engine) halted() string {
	switch {
	case e.o.Observe:
		return "This site only observes: the steps are shown, and not taken."
	case e.o.Paused != nil && e.o.Paused():
		return "This site is paused: no step starts until its pause file is removed."
	}
	return e.source.refused
}

// act starts the steps of the last round, after pushing those that must be journaled.
func (e *Engine) act(ctx context.Context) error {
	chosen := e.choose()
	if len(chosen) == 0 || e.halted() != "" {
		return nil
	}
	// The decisions hold only if nobody has withdrawn a grant, or taken a step, since we looked.
	if moved, err := e.readGit(ctx); err != nil {
		return err
	} else if moved {
		return errJournalMoved
	}
	next, now := e.ledger.working.Clone(), e.o.Now()
	var journaled []render.HostStep
	flights := make([]*flight, len(chosen))
	for n, i := range chosen {
		s, step := &e.last.situations[i], e.last.decisions[i].Step
		record := plan.Begin(s, step, now)
		next.Records[s.Key] = record
		if step.Spends() {
			next.Site.Wipes = append(plan.RecentWipes(next.Site.Wipes, now), now.UTC())
		}
		if step.Journaled {
			journaled = append(journaled, render.HostStep{Host: s.Host.Name, Step: step.Step})
		}
		flights[n] = &flight{record: s.Key, pending: record.Pending, step: step, host: s.Host, node: s.Node, reading: &reading{}}
		if record.Outage != nil {
			flights[n].change = record.Outage.Change
		}
		if sight := e.sights.byHost[s.Host.Name]; sight != nil {
			flights[n].sight, flights[n].reading = sight, sight.reading
		}
	}
	if err := e.pushSteps(ctx, next, journaled); err != nil {
		return err
	}
	e.ledger.working.Site, e.ledger.working.Records, e.stale = next.Site, next.Records, false
	for n, f := range flights {
		s := &e.last.situations[chosen[n]]
		s.Record, s.Sending = next.Records[s.Key], true
		e.last.decisions[chosen[n]] = plan.Decide(s)
		e.launch(f)
	}
	return nil
}

// choose returns the decisions whose steps there is room for, the journaled ones first.
func (e *Engine) choose() []int {
	room := queueDepth * cap(e.writes)
	for _, f := range e.flights {
		if !isHook(f.step) {
			room--
		}
	}
	var chosen []int
	for _, journaled := range []bool{true, false} {
		for i := range e.last.decisions {
			if step := e.last.decisions[i].Step; step != nil && step.Journaled == journaled && len(chosen) < room {
				chosen = append(chosen, i)
			}
		}
	}
	return chosen
}

func (e *Engine) pushSteps(ctx context.Context, next *journal.Journal, steps []render.HostStep) error {
	if len(steps) == 0 && e.ledger.stored != nil {
		return e.pushMarker(ctx)
	}
	message := "Start the journal"
	if len(steps) > 0 {
		message = render.StepsMessage(steps, e.source.commit)
	}
	commit, err := e.commit(next, nil, nil, message)
	if err != nil {
		return err
	}
	if err = e.push(ctx, commit, next); err != nil {
		// The push may have arrived. The branch then holds steps that we will not send, and that
		// every agent waits out.
		e.ledger.loaded, e.ledger.unsure = false, ""
	}
	return err
}

func (e *Engine) launch(f *flight) {
	for _, key := range f.keys() {
		e.flights[key] = f
	}
	run := func() {
		result := e.send(f)
		e.post(func() { e.land(f, result) })
	}
	if e.o.Skip != nil {
		run()
	} else {
		e.running.Go(run)
	}
}

// land takes in the result of a step.
func (e *Engine) land(f *flight, result sent) {
	for _, key := range f.keys() {
		delete(e.flights, key)
	}
	e.stale = true
	result.Message = e.o.Secrets.Scrub(result.Message)
	if j := e.ledger.working; j != nil && samePending(j.Records[f.record].Pending, f.pending) {
		var refused bool
		if j.Records[f.record], refused = plan.Finish(e.o.Policy, j.Records[f.record], result.Outcome); refused && f.reading.account.Key != "" {
			e.refuseLogin(f.reading.account, 1)
		}
	}
	if f.step.Action == drift.CheckBMC && result.Result == plan.Accepted {
		// Only refusals in a row count, and no read of ours tries an account that is Ironic's alone.
		delete(e.ledger.logins, f.reading.account.Key)
	}
	if result.refusals > 0 {
		e.refuseLogin(result.account, result.refusals)
	}
	if f.sight != nil {
		if result.reread {
			f.sight.outdated, f.sight.brief = true, false
		}
		if f.step.Touches() && result.Result != plan.NotSent {
			f.sight.steps++
		}
	}
	e.noteWrite(f, result)
	if e.o.OnStep != nil && result.Result != plan.NotSent {
		e.o.OnStep(f.host.Name, f.step.Step, result.Outcome)
	}
}

func samePending(a, b *journal.Pending) bool {
	return a != nil && !a.Arrived && a.Signature == b.Signature && a.At.Equal(b.At)
}

// noteWrite brings the cached node up to a step, or has it read again.
func (e *Engine) noteWrite(f *flight, result sent) {
	c, accepted := &e.nodes, result.Result == plan.Accepted
	var cached *drift.Node
	if f.node != nil {
		cached = c.byUUID[f.node.UUID]
	}
	switch action := f.step.Action; {
	case accepted && action == drift.Release && e.o.Ironic.Narrowed():
		// The node may have left our listing.
		c.wantAll = true
	case result.relist || !accepted && result.Result != plan.NotSent && (cached == nil || result.port != nil):
		c.wantAll = true
	case accepted && action == drift.Delete:
		c.remove(f.node.UUID)
	case accepted && action == drift.Enrol:
		if c.byUUID[result.node.UUID] == nil {
			c.put(result.node)
		}
	case cached == nil || accepted && (isHook(f.step) || action == drift.CheckBMC):
	case accepted && result.port != nil:
		node := *cached
		node.Ports = slices.DeleteFunc(slices.Clone(node.Ports), func(p drift.Port) bool { return p.MAC == result.port.MAC })
		if action != drift.RemovePort {
			node.Ports = append(node.Ports, *result.port)
			slices.SortFunc(node.Ports, func(a, b drift.Port) int { return slices.Compare([]byte(a.MAC), []byte(b.MAC)) })
		}
		c.put(&node)
	case accepted && action == drift.Update && !result.node.UpdatedAt.Before(cached.UpdatedAt):
		// The answer is written while the update still holds the lock.
		result.node.Ports, result.node.Reservation = cached.Ports, ""
		c.put(result.node)
	default:
		c.outdated[f.node.UUID], c.interval = true, fastestPoll
		c.nextPoll = plan.Earliest(c.nextPoll, latest(e.o.Now(), c.polled.Add(time.Second)))
	}
}
