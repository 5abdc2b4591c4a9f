package gitrepo

import (
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/utils/diff"
	"github.com/sergi/go-diff/diffmatchpatch"
)

// hunk replaces the ancestor's lines from start up to end.
type hunk struct {
	start, end int
	lines      []string
}

// mergeLines fails, as Git does, on binary files and on different changes that overlap or touch.
func mergeLines(ancestor, ours, theirs string) (string, bool) {
	if strings.Contains(ancestor+ours+theirs, "\x00") {
		return "", false
	}
	ourHunks, ourOK := diffLines(ancestor, ours)
	theirHunks, theirOK := diffLines(ancestor, theirs)
	if !ourOK || !theirOK {
		return "", false
	}
	hunks := append(ourHunks, theirHunks...)
	slices.SortStableFunc(hunks, func(a, b hunk) int { return a.start - b.start })

	before := slices.Collect(strings.Lines(ancestor))
	var merged []string
	last := hunk{end: -1}
	for _, h := range hunks {
		if h.start == last.start && h.end == last.end && slices.Equal(h.lines, last.lines) {
			continue
		}
		if h.start <= last.end {
			return "", false
		}
		merged = append(append(merged, before[max(last.end, 0):h.start]...), h.lines...)
		last = h
	}
	return strings.Join(append(merged, before[max(last.end, 0):]...), ""), true
}

// diffLines fails past a million distinct lines: the library gives each a character, and panics
// when it runs out. After a second it settles for larger hunks.
func diffLines(before, after string) ([]hunk, bool) {
	if len(slices.Compact(slices.Sorted(strings.Lines(before+"\n"+after)))) > 1<<20 {
		return nil, false
	}
	var hunks []hunk
	at := 0
	for _, d := range diff.DoWithTimeout(before, after, time.Second) {
		lines := slices.Collect(strings.Lines(d.Text))
		if d.Type == diffmatchpatch.DiffEqual {
			at += len(lines)
			continue
		}
		if len(hunks) == 0 || hunks[len(hunks)-1].end < at {
			hunks = append(hunks, hunk{start: at, end: at})
		}
		if h := &hunks[len(hunks)-1]; d.Type == diffmatchpatch.DiffDelete {
			at += len(lines)
			h.end = at
		} else {
			h.lines = append(h.lines, lines...)
		}
	}
	return hunks, true
}
