package review

import (
	"reflect"
	"time"

	"github.com/metalsync/metalsync/internal/engine"
)

const (
	// While hosts are changing, pull requests are updated at most once in updateInterval, and that takes
	// at most one part in updateShare of the time.
	updateInterval = 15 * time.Second
	updateShare    = 10
	// staleAfter is how long equal reports are taken for equal observations.
	staleAfter = time.Hour
)

// view is the site as the pull requests are to show it.
type view struct {
	*engine.Snapshot
	// revision changes when what was written may be out of date, as it last did at began.
	revision int
	began    time.Time
	// pending is set while a change waits for the next revision, which may begin at next.
	pending bool
	next    time.Time
}

// advance takes in a snapshot, and reports whether it begins a revision.
func (v *view) advance(s *engine.Snapshot, now time.Time) bool {
	last := v.Snapshot
	v.Snapshot = s
	urgent := last == nil || s.Report.Commit != last.Report.Commit || ironicDown(s) != ironicDown(last)
	if !urgent && s != last {
		v.pending = v.pending || now.Sub(v.began) >= staleAfter || !reflect.DeepEqual(s.Report, last.Report)
	}
	if !urgent && (!v.pending || now.Before(v.next)) {
		return false
	}
	v.revision++
	v.began, v.pending = now, false
	return true
}

func ironicDown(s *engine.Snapshot) bool { return s.Nodes == nil }

// delayNext puts off the next revision, for longer if the round that began this one took long.
func (v *view) delayNext(now time.Time) {
	took := min(now.Sub(v.began), time.Minute)
	v.next = v.began.Add(max(updateInterval, updateShare*took))
}

// holdFor puts off the next revision until the forge has room for it. News of Git is never put off.
func (v *view) holdFor(backlog time.Duration, now time.Time) {
	if until := now.Add(backlog); backlog > 0 && until.After(v.next) {
		v.next = until
	}
}
