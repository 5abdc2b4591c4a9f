package plan

import (
	"cmp"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan/disks"
)

// moved reports whether the provision state has changed, or changed and come back.
func (s *Situation) moved() bool {
	clock := s.Record.Clock
	return clock.State != "" && movedFrom(s.Node, clock.State, clock.Stamp)
}

func movedFrom(node *drift.Node, state string, stamp time.Time) bool {
	// Heartbeats move the stamp during a transition.
	return node.ProvisionState != state || !stateOf(node).inTransition() && stateOf(node).pace != paused && !node.ProvisionUpdatedAt.Equal(stamp)
}

// wind keeps our own clock. It restarts with each verb and each step of Ironic's, and not with
// heartbeats or the changes between working and waiting. ourVerb is nil unless one explains the state.
func (s *Situation) wind(ourVerb *journal.Pending) {
	clock, node := &s.Record.Clock, s.Node
	now := stateOf(node)
	began := node.ProvisionUpdatedAt
	if began.IsZero() || began.After(s.Now) {
		began = s.Now
	}
	if ourVerb != nil && began.Before(ourVerb.At) {
		began = ourVerb.At
	}
	before := states[clock.State]
	continues := before.inTransition() && now.inTransition() && before.phase == now.phase
	predatesOurVerb := ourVerb != nil && now.inTransition() && clock.Since.Before(ourVerb.At.Truncate(time.Second))
	if clock.State == "" || s.moved() && !continues || predatesOurVerb {
		*clock = journal.Clock{Since: instant(began), Stamp: node.ProvisionUpdatedAt}
	}
	clock.State = node.ProvisionState
	if now.inTransition() && node.Step != "" && node.Step != clock.Step {
		clock.Step, clock.Progress = node.Step, instant(began)
	}
}

// instant is a time as the journal keeps it.
func instant(t time.Time) time.Time { return t.UTC().Truncate(time.Second) }

// deadline is when the node's present state or power change is overdue.
func (s *Situation) deadline() (since, deadline time.Time) {
	node, clock := s.Node, s.Record.Clock
	now := stateOf(node)
	if !now.inTransition() {
		since = cmp.Or(instant(node.UpdatedAt), clock.Since)
		if p := s.Record.Pending; p != nil {
			since = instant(p.At)
		}
		return since, since.Add(overdueAtRest)
	}
	limit := cmp.Or(s.Overdue[node.ProvisionState], now.overdue)
	from := clock.Since
	if clock.Progress.After(from) {
		from = clock.Progress
	}
	deadline = from.Add(limit)
	if heard := node.ProvisionUpdatedAt.Add(limit); node.Step == disks.FullErase && heard.After(deadline) {
		deadline = Earliest(heard, from.Add(max(limit, overdueErase)))
	}
	if !clock.OffSince.IsZero() {
		deadline = Earliest(deadline, clock.OffSince.Add(longestOff))
	}
	return clock.Since, deadline
}

// Earliest returns the first of some times. A zero time is none.
func Earliest(times ...time.Time) time.Time {
	var first time.Time
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}
