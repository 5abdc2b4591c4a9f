package pass

import (
	"slices"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan"
	"github.com/metalsync/metalsync/inventory"
)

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
		record, loginRefused := plan.Finish(e.o.Policy, j.Records[f.record], result.Outcome)
		j.Records[f.record] = record
		if loginRefused && f.reading.account.Key != "" {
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
		// No node that we hold has changed.
	case accepted && result.port != nil:
		node := *cached
		node.Ports = slices.DeleteFunc(slices.Clone(node.Ports), func(p drift.Port) bool { return p.MAC == result.port.MAC })
		if action != drift.RemovePort {
			node.Ports = append(node.Ports, *result.port)
			slices.SortFunc(node.Ports, func(a, b drift.Port) int { return strings.Compare(a.MAC, b.MAC) })
		}
		c.put(&node)
	case accepted && action == drift.Update && !result.node.UpdatedAt.Before(cached.UpdatedAt):
		// The answer is written while the update still holds the lock.
		result.node.Ports, result.node.Reservation = cached.Ports, ""
		c.put(result.node)
	default:
		c.outdated[f.node.UUID] = true
		c.interval = fastestPoll
		c.nextPoll = plan.Earliest(c.nextPoll, latest(e.o.Now(), c.polled.Add(time.Second)))
	}
}
