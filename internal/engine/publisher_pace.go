package engine

import (
	"context"
	"errors"
	"time"
)

// reportsPerMinute is the rate of pushes that GitHub advises for a repository.
const reportsPerMinute = 6

// pushPace keeps the pushes of reports to that rate, and while work goes on also those of notes and of
// the mark. The pushes that steps wait on do not pass through it.
type pushPace struct {
	// recent holds the times of the last pushes, the oldest first.
	recent [reportsPerMinute]time.Time
	// told is the last version that was passed on without its report being pushed.
	told version
}

func (p *pushPace) pushed(at time.Time) {
	copy(p.recent[:], p.recent[1:])
	p.recent[len(p.recent)-1] = at
}

// markPushed counts the push that has followed a report's, and gives it the next turn.
func (p *pushPace) markPushed(at time.Time) { p.pushed(at.Add(time.Minute / reportsPerMinute)) }

// reportAllowedAt leaves room for the mark, if that will have to follow.
func (e *state) reportAllowedAt(progress Progress) time.Time {
	pushes := 1
	if j := e.journal.working; j != nil && j.Advances(e.journal.stored) {
		pushes++
	}
	return e.publisher.pace.allowedAt(progress, pushes)
}

// allowedAt spreads the pushes while work goes on, so that its end does not wait for a whole minute.
func (p *pushPace) allowedAt(progress Progress, pushes int) time.Time {
	at := p.recent[pushes-1].Add(time.Minute)
	if progress.Busy {
		return latest(at, p.recent[len(p.recent)-1].Add(time.Minute/reportsPerMinute))
	}
	return at
}

// canWithhold reports whether the status branch is known to show our last report, which can then stay.
func (p *publisher) canWithhold() bool {
	return p.shown != nil && p.files != nil && p.loads == p.journal.loads
}

// withholdReport is Publish for a report whose push must wait. Alerts, metrics and pull requests get
// it all the same. What they note keeps them from doing a thing twice, so it is pushed at once, unless
// work goes on: it then goes with the next step or report, which is seconds away.
func (e *Engine) withholdReport(ctx context.Context, progress Progress) error {
	if e.mustDecide() {
		e.decide()
	}
	pub, v := e.publisher, e.version()
	notesDue := v.notes != pub.shown.notes && !progress.Busy
	if v == pub.pace.told && !notesDue {
		return nil
	}
	began := e.o.Now()
	var err error
	shown := *pub.shown
	if notesDue {
		shown.notes = v.notes
		err = pub.push(ctx, e.journal.toPublish(e.nodes), pub.report)
	}
	if e.o.OnReport != nil {
		e.o.OnReport(e.Snapshot())
	}
	pub.pace.told = v
	pub.noteAttempt(shown, began, err)
	if errors.Is(err, errJournalMoved) {
		e.Wake(Changes)
	}
	return err
}
