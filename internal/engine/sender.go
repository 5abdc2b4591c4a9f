package engine

import (
	"context"
	"sync/atomic"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/inventory"
)

// queueDepth times Options.Writes is the most steps that are out at once. More would expire in
// the queue, and fewer would leave Ironic idle between rounds.
const queueDepth = 16

// sender holds the steps that are on their way. It alone makes the requests of a step.
type sender struct {
	o    *Options
	jobs *jobs
	// byTarget holds each step under every name of what it writes to. Writes to one target are serial.
	byTarget map[string]*stepJob
	// out counts the steps. writes counts those that go to Ironic, and not to a hook.
	out, writes int
	changes     changes

	// Jobs use only what follows. slots bounds the requests at once.
	slots chan struct{}
	// selfParenting is set once an answer has shown that this Ironic makes each node that is
	// patched its own parent, until the next listing lets the planner see that.
	selfParenting atomic.Bool
}

func newSender(o *Options, jobs *jobs) *sender {
	return &sender{o: o, jobs: jobs, byTarget: map[string]*stepJob{}, slots: make(chan struct{}, max(o.Writes, 1))}
}

// stepJob is a step on its way.
type stepJob struct {
	// record is the key of the host's record, which a rename may change meanwhile.
	record  string
	pending *journal.Pending

	step *action.Step
	// change names the rollout that the host is down for.
	change  string
	host    *inventory.Host
	node    *drift.Node
	reading *reading
	polled  *polledHost
	// drives are those that a destructive step was decided on, if they are known.
	drives journal.Drives
	// needsDrives says that the step waits for a BMC that fails to list them again.
	needsDrives bool
}

// targets names what a step writes to: its node, or the place of one that is yet to be made.
func targets(nodeUUID string, host *inventory.Host) []string {
	switch {
	case nodeUUID != "":
		return []string{nodeUUID}
	case host == nil:
		return nil
	case host.Address.Key() == "":
		return []string{"enrol " + host.Name}
	}
	return []string{"enrol " + host.Name, "enrol at " + host.Address.Key()}
}

func uuidOf(node *drift.Node) string {
	if node == nil {
		return ""
	}
	return node.UUID
}

// follow reports whether a step is out for a node or a host, and has its result go to a record.
func (s *sender) follow(nodeUUID string, host *inventory.Host, record string) (found bool) {
	if s.out == 0 {
		return false
	}
	for _, target := range append(targets(nodeUUID, nil), targets("", host)...) {
		if job := s.byTarget[target]; job != nil {
			job.record, found = record, true
		}
	}
	return found
}

// room is how many more steps may start.
func (s *sender) room() int { return max(queueDepth*cap(s.slots)-s.writes, 0) }

// start sends a step, and calls done in the loop with what came of it.
func (s *sender) start(job *stepJob, done func(*stepJob, stepResult)) {
	keys, writes := targets(uuidOf(job.node), job.host), 1
	if job.step.Request().Hook() {
		writes = 0
	}
	for _, key := range keys {
		s.byTarget[key] = job
	}
	s.out, s.writes = s.out+1, s.writes+writes
	s.jobs.start(StepLane, func() func() {
		result := s.send(job)
		result.At, result.Message = s.o.Now(), s.o.Secrets.Scrub(result.Message)
		return func() {
			for _, key := range keys {
				delete(s.byTarget, key)
			}
			s.out, s.writes = s.out-1, s.writes-writes
			s.changes.add(job.host.Name)
			done(job, result)
		}
	})
}

// stepResult is what came of a step.
type stepResult struct {
	action.Outcome
	// node is Ironic's answer. wired is set for every step on a port or port group, and has the answer in it.
	node  *drift.Node
	wired *action.Step
	// relist and reread say that Ironic or the BMC is not as we thought.
	relist, reread bool
	// newDrives is the machine as it was just read, if it has a drive that the step was not decided on.
	newDrives *drift.Machine
	// refusals are the logins that the BMC refused to account.
	refusals int
	account  plan.Account
}

func outcome(result action.Result, message string) stepResult {
	return stepResult{Outcome: action.Outcome{Result: result, Message: message}}
}

// send checks that what a step was decided on still holds, and sends it. It runs outside the loop.
func (s *sender) send(job *stepJob) stepResult {
	if job.step.Request() == action.Unknown {
		return outcome(action.Refused, errUnknownAction.Error())
	}
	if job.step.Request().Hook() {
		return s.runHook(job)
	}
	if job.step.DependsOnMachine() && job.reading.machine != nil {
		if refusal := s.confirmMachine(job); refusal != nil {
			return *refusal
		}
	}
	if refusal := s.confirmPassword(job); refusal != nil {
		return *refusal
	}
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
	case <-s.jobs.ctx.Done():
		return outcome(action.NotSent, "")
	}
	node := job.node
	if job.step.Guarded {
		var refusal *stepResult
		if node, refusal = s.confirmNode(job); refusal != nil {
			return *refusal
		}
	}
	// Whatever the planner thought, nothing goes that costs more than the kernel has permitted.
	if !job.step.Permit.Covers(job.step.Cost(node)) {
		return outcome(action.TurnedAway, "on the node as it is now, the step would cost more than was permitted")
	}
	if s.jobs.closing() || len(job.step.Changes) > 0 && s.selfParenting.Load() {
		return outcome(action.NotSent, "")
	}
	if !s.o.Now().Before(job.pending.Expires) {
		return outcome(action.TurnedAway, "the step expired before it could be sent")
	}
	// A request that has begun is left to end, even when the agent is stopping.
	result, err := s.write(context.WithoutCancel(s.jobs.ctx), job)
	if err != nil {
		result.Outcome = action.Outcome{Result: job.resultOf(ironic.KindOf(err)), Message: err.Error()}
		result.relist = ironic.KindOf(err) == ironic.NotFound || ironic.KindOf(err) == ironic.Duplicate
	}
	if result.node != nil && result.node.Parent == result.node.UUID {
		// The steps that are queued behind this one were decided before that could be known.
		s.selfParenting.Store(true)
		result.relist = true
	}
	return result
}

// resultOf says what a failed request means for the step.
func (job *stepJob) resultOf(failure ironic.Kind) action.Result {
	switch request := job.step.Request(); {
	case failure == ironic.Duplicate && (request == action.CreateNode || job.step.Action == drift.AddPort || job.step.Action == drift.AddPortGroup):
		// Someone else was first. The next listing shows who.
		return action.TurnedAway
	case failure == ironic.WrongState && job.step.Action == drift.Abort && provision.AtRest(job.node):
		// No microversion says for certain whether an Ironic can leave "service failed" by this verb.
		return action.Refused
	case failure == ironic.Busy, failure == ironic.WrongState, failure == ironic.Unreachable, failure == ironic.NotFound:
		return action.TurnedAway
	case failure == ironic.Unsure:
		return action.Unsure
	}
	return action.Refused
}
