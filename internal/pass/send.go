package pass

import (
	"context"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/plan"
	"github.com/metalsync/metalsync/internal/plan/disks"
)

// sent is what came of a step.
type sent struct {
	plan.Outcome
	// node and port are Ironic's answer. port is set for every step on a port.
	node *drift.Node
	port *drift.Port
	// relist and reread say that Ironic or the BMC is not as we thought.
	relist, reread bool
	// refusals are the logins that the BMC refused to account.
	refusals int
	account  plan.Account
}

// send checks that what a step was decided on still holds, and sends it. It runs outside the loop.
func (e *Engine) send(f *flight) sent {
	result := e.attempt(f)
	result.At = e.o.Now()
	return result
}

func outcome(result plan.Result, message string) sent {
	return sent{Outcome: plan.Outcome{Result: result, Message: message}}
}

func (e *Engine) attempt(f *flight) sent {
	if isHook(f.step) {
		return e.runHook(f)
	}
	if f.step.Touches() && f.reading.machine != nil {
		if refusal := e.confirmMachine(f); refusal != nil {
			return *refusal
		}
	}
	if refusal := e.confirmPassword(f); refusal != nil {
		return *refusal
	}
	select {
	case e.writes <- struct{}{}:
		defer func() { <-e.writes }()
	case <-e.jobs.Done():
		return outcome(plan.NotSent, "")
	}
	node := f.node
	if f.step.Guarded {
		var refusal *sent
		if node, refusal = e.confirmNode(f); refusal != nil {
			return *refusal
		}
	}
	// Whatever the planner thought, nothing goes that costs more than the kernel has permitted.
	if !f.step.Permit.Covers(disks.CostOf(f.step.Request(), node)) {
		return outcome(plan.TurnedAway, "on the node as it is now, the step would cost more than was permitted")
	}
	if e.jobs.Err() != nil || len(f.step.Changes) > 0 && e.spoiling.Load() {
		return outcome(plan.NotSent, "")
	}
	if !e.o.Now().Before(f.pending.Expires) {
		return outcome(plan.TurnedAway, "the step expired before it could be sent")
	}
	// A request that has begun is left to end, even when the agent is stopping.
	result, err := e.write(context.WithoutCancel(e.jobs), f)
	if err != nil {
		result.Outcome = plan.Outcome{Result: f.resultOf(ironic.KindOf(err)), Message: err.Error()}
		result.relist = ironic.KindOf(err) == ironic.NotFound || ironic.KindOf(err) == ironic.Duplicate
	}
	if result.node != nil && result.node.Parent == result.node.UUID {
		// The steps that are queued behind this one were decided before that could be known.
		e.spoiling.Store(true)
		result.relist = true
	}
	return result
}

// resultOf says what a failed request means for the step.
func (f *flight) resultOf(failure ironic.Kind) plan.Result {
	switch action := f.step.Action; {
	case failure == ironic.Duplicate && (action == drift.Enrol || action == drift.AddPort):
		// Someone else was first. The next listing shows who.
		return plan.TurnedAway
	case failure == ironic.WrongState && action == drift.Abort && plan.AtRest(f.node):
		// No microversion says for certain whether an Ironic can leave "service failed" by this verb.
		return plan.Refused
	case failure == ironic.Busy, failure == ironic.WrongState, failure == ironic.Unreachable, failure == ironic.NotFound:
		return plan.TurnedAway
	case failure == ironic.Unsure:
		return plan.Unsure
	}
	return plan.Refused
}
