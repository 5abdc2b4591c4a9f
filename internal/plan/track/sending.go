package track

import (
	"cmp"
	"maps"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/internal/plan/facts"
)

// StepLife is how long after Begin a step may still be sent.
const StepLife = 15 * time.Second

// Begin returns the record as it must be stored before a step is sent.
func Begin(f *facts.Facts, step *action.Step, now time.Time) journal.Record {
	r := f.Record
	if step.Action == drift.Recover {
		r.Recovery = &journal.Recovery{Incident: r.Clock.Since, At: journal.Instant(now)}
		return r
	}
	p := &journal.Pending{
		Action: step.Action, Risk: step.Risk, Stage: step.Stage, Signature: step.Signature(),
		At: now.UTC(), Expires: now.UTC().Add(StepLife), Effect: step.Effect,
	}
	p.Cost = step.Cost(f.Node)
	if step.Request().Lasts() && f.Secrets.Version != "" {
		p.For = f.AttemptKey()
	}
	if step.Action == drift.Clean && step.Effect.Erases && step.Effect.Erasure == nil {
		p.Ran = []string{disks.MetadataErase}
	}
	if node := f.Node; node != nil {
		p.State, p.Stamp, p.UpdatedAt = node.ProvisionState, node.ProvisionUpdatedAt, node.UpdatedAt
	}
	r.Pending, r.Node.Fingerprint = p, ""
	if step.Spends() {
		r.Tell(disks.Spent{Permit: step.Permit, Commit: f.Commit, Spec: facts.Declaration(f), Secrets: secretVersions(f)})
		beginApproval(f.Site, &r, step.Permit.Token())
	}
	if step.Action == drift.CheckHealth {
		r.Service.DoubtDrain()
	}
	if step.BeginsOutage {
		r.Service.BeginOutage(now, f.Host.Labels)
	}
	if step.Follows {
		r.Service.Turns = r.Service.Turns.Amend(func(t *journal.Turn) { t.Follower = t.Follower || t.Change == step.Change })
	}
	if step.Change != "" {
		r.Service.Prepare(step.Change)
		if step.Touches() || step.Action == drift.Delete || f.InPool() && step.Request() == action.Provision {
			r.Service.Act()
		}
	}
	return r
}

// Finish returns a record once its pending step has an outcome, and whether that was a refused password.
func Finish(r journal.Record, outcome action.Outcome, backoff time.Duration) (_ journal.Record, loginRefused bool) {
	p := *r.Pending
	r.Pending = nil
	switch outcome.Result {
	case action.Accepted:
		r.Busy, p.Accepted = nil, true
		if action.Of(p.Action).Request.Lasts() || p.Ending != nil {
			r.Pending = &p
		} else {
			r = succeed(r, &p, &drift.Node{}, outcome.At)
		}
	case action.Unsure:
		p.Expires, r.Pending = outcome.At.UTC(), &p
		r.TurnAway(outcome.Message, outcome.At)
	case action.TurnedAway:
		r.TurnAway(outcome.Message, outcome.At)
	case action.Refused:
		r.Busy = nil
		loginRefused = failStep(&r, &p, journal.Failure{Stage: p.Stage, Message: outcome.Message, At: outcome.At, Backoff: backoff})
	case action.NotSent:
	}
	return r, loginRefused
}

// succeed returns the record with what a step has achieved. The node matters only after a provision request.
func succeed(r journal.Record, p *journal.Pending, node *drift.Node, now time.Time) journal.Record {
	row := action.Of(p.Action)
	if row.Request.Lasts() {
		r.Succeeded.Work = p.Signature
	} else {
		r.Succeeded.Write = p.Signature
	}
	if row.Done != nil {
		row.Done(&r, p, node.ProvisionUpdatedAt)
	}
	if p.Action == drift.CheckHealth {
		r.Service.Turns = r.Service.Turns.Amend(func(t *journal.Turn) { t.Checked = now.UTC() })
	}
	if p.Login != "" && row.Request == action.PatchNode {
		r.Login.Stored()
	} else if p.Login != "" {
		r.Login.Confirmed = p.Login
	}
	if p.BurnsIn {
		r.BurnIn = journal.BurnIn{Result: journal.BurnInPassed, At: journal.Instant(now)}
	}
	if p.Erases && p.Erasure == nil && (p.Action == drift.Clean || nodespec.CleansItself(node)) {
		r.Tell(disks.Cleaned{Steps: p.Ran, Spares: p.Cost.Spares})
	}
	if p.Repair != "" {
		r.Repairs.Count(p, now)
	}
	if len(p.Flashes) > 0 {
		flashed := map[string]string{}
		maps.Copy(flashed, r.Flashed)
		maps.Copy(flashed, p.Flashes)
		r.Flashed = flashed
	}
	r.Node.BootMAC, r.RAID, r.Busy = cmp.Or(p.BootMAC, r.Node.BootMAC), cmp.Or(p.RAID, r.RAID), nil
	return r
}

// failStep counts the failure of a step of ours, and reports whether that was a refused password.
func failStep(r *journal.Record, p *journal.Pending, failure journal.Failure) bool {
	if p.Soft {
		// A system may ignore the request. That is no failure until a hard one fails too.
		r.Restart.Shutdown = journal.Hard
		return false
	}
	failure.For = cmp.Or(failure.For, r.Trouble.For, p.For)
	return r.Fail(failure)
}
