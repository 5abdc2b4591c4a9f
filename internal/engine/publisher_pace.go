package engine

import (
	"context"
	"errors"
	"time"
)

// reportsPerMinute is the rate of pushes that GitHub advises for a repository.
const reportsPerMinute = 6

// pushPace keeps the pushes of reports to that rate. The pushes that steps wait on do not pass through it.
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

// allowedAt spreads the pushes while work goes on, so that its end does not wait for a whole minute.
func (p *pushPace) allowedAt(progress Progress) time.Time {
	at := p.recent[0].Add(time.Minute)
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
// it all the same, and what they note is pushed at once, since it keeps them from doing a thing twice.
func (e *Engine) withholdReport(ctx context.Context) error {
	if e.mustDecide() {
		e.decide()
	}
	pub, v := e.publisher, e.version()
	if v == pub.pace.told {
		return nil
	}
	began := e.o.Now()
	var err error
	if v.notes != pub.shown.notes {
		err = pub.push(ctx, e.journal.toPublish(e.nodes), pub.report)
	}
	if e.o.OnReport != nil {
		e.o.OnReport(e.Snapshot())
	}
	shown := *pub.shown
	shown.notes, pub.pace.told = v.notes, v
	pub.noteAttempt(shown, began, err)
	if errors.Is(err, errJournalMoved) {
		e.Wake(Changes)
	}
	return err
}
