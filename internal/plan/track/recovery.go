package track

import (
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/internal/plan/reason"
)

// observeRecovery ends an incident once its node is free, or has gone on to other work. An incident
// that the journal may have forgotten counts as having had its hook.
func observeRecovery(f *facts.Facts, forgotten bool) {
	r := &f.Record
	free := provision.AtRest(f.Node) && f.Node.Reservation == "" && r.Busy == nil
	if r.Recovery != nil && (free || !r.Recovery.Incident.Equal(r.Clock.Since)) {
		r.Recovery = nil
	}
	if forgotten && f.Recover && f.Ours() && !free && f.State().Kind != provision.Waiting && r.Recovery == nil {
		r.Recovery = &journal.Recovery{Incident: r.Clock.Since}
	}
}

// FinishRecovery is Finish for the recover hook. Its failure costs no attempt, since it gets no other.
func FinishRecovery(r journal.Record, outcome action.Outcome) journal.Record {
	switch outcome.Result {
	case action.Accepted, action.Refused:
		r.Recovery = &journal.Recovery{Incident: r.Recovery.Incident, At: r.Recovery.At, Ended: true, Failure: reason.Clip(outcome.Message)}
	case action.TurnedAway:
		r.Recovery = nil
		r.TurnAway(outcome.Message, outcome.At)
	case action.NotSent:
		r.Recovery = nil
	case action.Unsure:
	}
	return r
}
