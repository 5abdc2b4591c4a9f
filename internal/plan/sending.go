package plan

import (
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan/disks"
)

const (
	// StepLife is how long after Begin a step may still be sent.
	StepLife = 15 * time.Second
	// stepGrace allows for a request on its way, and for another agent's clock.
	stepGrace = 5 * time.Second
)

// Begin returns the record as it must be stored before the step is sent.
func Begin(s *Situation, step *Step, now time.Time) journal.Record {
	r := s.Record
	r.Pending = &journal.Pending{
		Action: step.Action, Risk: step.Risk, Stage: string(step.stage), Signature: step.signature(),
		At: now.UTC(), Expires: now.UTC().Add(StepLife), Effect: step.effect,
	}
	r.Pending.Cost = disks.CostOf(step.Request(), s.Node)
	if step.lasts() && s.Secrets.Version != "" {
		r.Pending.Trying = s.trying()
	}
	if step.Action == drift.Clean && step.effect.Erases {
		r.Pending.Ran = []string{disks.MetadataErase}
	}
	if node := s.Node; node != nil {
		r.Pending.State = node.ProvisionState
		r.Pending.Stamp = node.ProvisionUpdatedAt
		r.Pending.UpdatedAt = node.UpdatedAt
	}
	r.Disks = r.Disks.Apply(disks.Spent{Permit: step.Permit, Commit: s.Commit})
	r.LeftOff = r.LeftOff && !step.Touches()
	if step.opens {
		r.Outage = &journal.Outage{Since: instant(now)}
		r.Labels = s.Host.Labels
	}
	if r.Outage != nil && step.Change != "" {
		outage := *r.Outage
		outage.Acted = outage.Acted && outage.Change == step.Change || step.Touches() || step.Action == drift.Delete
		outage.Failed = outage.Failed && outage.Change == step.Change
		outage.Change, outage.Healthy = step.Change, false
		r.Outage = &outage
	}
	return r
}

// Result is what came of sending a step.
type Result int

// The results.
const (
	Accepted Result = iota
	// NotSent is for a step that expired or found the node changed. It costs no attempt.
	NotSent
	// TurnedAway is a lock, a lack of workers or an outage. It costs no attempt either.
	TurnedAway
	// Unsure is a request that may or may not have been applied.
	Unsure
	Refused
)

// Outcome is a Result with Ironic's or the hook's words.
type Outcome struct {
	Result  Result
	Message string
	At      time.Time
}

// Finish returns the record once the sender has an outcome, and whether that was a refused login.
func Finish(policy Policy, r journal.Record, outcome Outcome) (journal.Record, bool) {
	s := Situation{Site: &Site{Policy: policy, Now: outcome.At}, Record: r}
	p := *r.Pending
	s.Record.Pending = nil
	switch outcome.Result {
	case Accepted:
		s.Record.Busy = nil
		p.Accepted = true
		if lasts(p.Action) || p.Ending != nil {
			s.Record.Pending = &p
		} else {
			s.succeed(&p)
		}
	case Unsure:
		p.Expires = outcome.At.UTC()
		s.Record.Pending = &p
		s.turnAway(outcome.Message)
	case TurnedAway:
		s.turnAway(outcome.Message)
	case Refused:
		s.Record.Busy = nil
		s.failStep(&p, outcome.Message)
	}
	return s.Record, s.loginRefused
}
