// Package forecast finds a host's whole way to its goal, by running the planner over predicted
// observations. So a preview and an apply cannot differ in their logic.
package forecast

import (
	"cmp"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/authorise"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/goal"
	"github.com/metalsync/metalsync/internal/plan/grant"
	"github.com/metalsync/metalsync/internal/plan/track"
	"github.com/metalsync/metalsync/inventory"
)

// Decider runs the stages that concern one host, and leaves its new record in the facts.
type Decider func(*facts.Facts) authorise.Decision

// longestRoute is well above the steps of any route, a lost node's ports included.
const longestRoute = 64

// Forecast is the way to a host's goal if every step goes well.
type Forecast struct {
	Steps []drift.Step
	// Loses and Loss are what the steps cost, and Change the rollout that takes the host down.
	Loses  drift.Scope
	Loss   drift.Loss
	cost   disks.Cost
	Change string
	// Obstacle is the first decision on the way that a person must act on.
	Obstacle *authorise.Decision
	// Tokens are the grants that the steps use.
	Tokens []string
}

// From starts at a host that has just been decided. It goes on past a missing grant, to show what
// the grant would allow.
func From(decided *facts.Facts, d authorise.Decision, decide Decider) (way Forecast) {
	stands := d.Step == nil && d.Withheld == nil
	if !decided.Declared() || d.Reason == "" || stands && d.Verdict() != drift.Working {
		return way
	}
	f := imagine(*decided)
	// A report must not depend on what this process happened to ask earlier.
	f.Answers = f.UsedAnswers()
	f.Sending, f.Awaited = false, f.Awaited && f.Machine == nil
	if stands {
		predictPending(f)
		d = decide(f)
	}
	for range longestRoute {
		if way.Obstacle == nil && (d.Verdict() == drift.Blocked || d.Reason == drift.ReasonSecretUnreadable) {
			way.Obstacle = new(d)
		}
		step := cmp.Or(d.Step, d.Withheld)
		if step == nil {
			break
		}
		step = supposeGranted(f, new(*step).PricedOn(f.Node), d.Grant)
		way.add(f, step)
		supposeDone(f, step)
		if d = decide(f); failing(d) {
			break
		}
	}
	return way
}

// Steps returns those that a host would take with every grant, and a login that may do anything.
func Steps(start facts.Facts, decide Decider) (steps []*action.Step) {
	f := imagine(start)
	f.Capabilities.Access.Hypothetical = true
	for range longestRoute {
		d := decide(f)
		step := cmp.Or(d.Step, d.Withheld)
		if step == nil || len(steps) > 0 && failing(d) {
			break
		}
		steps = append(steps, step)
		supposeDone(f, supposeGranted(f, new(*step), d.Grant))
	}
	return steps
}

// imagine returns facts, with a site of their own, in which nothing waits for an answer.
func imagine(f facts.Facts) *facts.Facts {
	f.Site = new(*f.Site)
	f.Unasked, f.Image.Due, f.Earlier = true, false, nil
	facts.KeepDigests(&f)
	return &f
}

func failing(d authorise.Decision) bool {
	return d.Reason == drift.ReasonRetrying || d.Verdict() == drift.Stuck
}

func (way *Forecast) add(f *facts.Facts, step *action.Step) {
	way.Steps = append(way.Steps, step.Step)
	if step.Spends() {
		way.Tokens = append(way.Tokens, step.Permit.Token())
	}
	if state := f.Record.Disks; step.Needs.Scope > disks.Stop && !state.Free(step.Needs) && (step.Spends() || state.Operating()) {
		if cost := way.cost.And(step.Needs).And(goal.Cost(f)); cost.Scope > way.cost.Scope {
			way.cost = cost
			way.Loses, way.Loss = grant.Loss(f.Contents(), cost)
		}
	}
	if step.BeginsOutage {
		way.Change = step.Change
	}
}

// supposeGranted gives a step the permit that its missing grant would, if one is missing.
func supposeGranted(f *facts.Facts, step *action.Step, missing *inventory.Grant) *action.Step {
	if missing != nil {
		f.Supposed = append(slices.Clone(f.Supposed), missing.Token)
		step.Permit, _ = grant.Permit(f, step.Needs)
	}
	return step
}

// supposeDone takes a step that goes well.
func supposeDone(f *facts.Facts, step *action.Step) {
	f.Record.Trouble, f.Record.Busy = journal.Trouble{}, nil
	if f.Record = track.Begin(f, step, f.Now); step.Action == drift.Recover {
		// What the site's hook does cannot be foreseen.
		return
	}
	if step.Spends() {
		// A spent grant fits nothing more, and one on offer makes each later decision price the whole way.
		f.Supposed = nil
	}
	predict(f, step)
	f.Record, _ = track.Finish(f.Record, action.Outcome{Result: action.Accepted, At: f.Now}, f.Backoff)
}
