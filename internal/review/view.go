package review

import (
	"reflect"
	"time"

	"github.com/metalsync/metalsync/internal/engine"
)

const (
	// While hosts are in motion, their news is passed on at most once in pace, and takes at most one
	// part in paceShare of the time. GitHub allows about 500 writes in an hour.
	pace      = 15 * time.Second
	paceShare = 10
	// staleAfter is how long equal reports are taken for equal observations.
	staleAfter = time.Hour
)

// view is the site as the pull requests are to show it.
type view struct {
	*engine.Snapshot
	// era changes when what was written may be out of date. It began with the snapshot first.
	era   int
	first *engine.Snapshot
	began time.Time
	// news is set while a change waits for the next era, which may begin at next.
	news bool
	next time.Time
}

// advance takes in a snapshot, and reports whether it begins an era.
func (v *view) advance(s *engine.Snapshot, now time.Time) bool {
	if s != v.Snapshot && v.first != nil {
		v.news = v.news || now.Sub(v.began) >= staleAfter || !reflect.DeepEqual(s.Report, v.first.Report)
	}
	v.Snapshot = s
	urgent := v.first == nil || s.Report.Commit != v.first.Report.Commit || ironicDown(s) != ironicDown(v.first)
	if !urgent && (!v.news || now.Before(v.next)) {
		return false
	}
	v.era++
	v.first, v.began = s, now
	v.news = false
	return true
}

func ironicDown(s *engine.Snapshot) bool { return s.Nodes == nil }

// rest puts off the next era, for longer if the round that began this one took long.
func (v *view) rest(now time.Time) {
	took := min(now.Sub(v.began), time.Minute)
	v.next = v.began.Add(max(pace, paceShare*took))
}
