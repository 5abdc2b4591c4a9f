package gitrepo

import (
	"slices"
	"strings"
	"unicode/utf8"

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
	before := slices.Collect(strings.Lines(ancestor))
	ourHunks, ourOK := diffLines(before, slices.Collect(strings.Lines(ours)))
	theirHunks, theirOK := diffLines(before, slices.Collect(strings.Lines(theirs)))
	if !ourOK || !theirOK {
		return "", false
	}
	hunks := append(ourHunks, theirHunks...)
	slices.SortStableFunc(hunks, func(a, b hunk) int { return a.start - b.start })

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

// diffLines gives each distinct line a character, as the library compares characters. It fails
// past a million distinct lines. After a second the library settles for larger hunks.
func diffLines(before, after []string) ([]hunk, bool) {
	const pastSurrogates = 0xe000
	symbols := map[string]rune{}
	spell := func(lines []string) []rune {
		text := make([]rune, len(lines))
		for i, line := range lines {
			if symbols[line] == 0 {
				symbols[line] = pastSurrogates + rune(len(symbols))
			}
			text[i] = symbols[line]
		}
		return text
	}
	from, to := spell(before), spell(after)
	if len(symbols) > utf8.MaxRune-pastSurrogates {
		return nil, false
	}

	var hunks []hunk
	inBefore, inAfter := 0, 0
	for _, d := range diffmatchpatch.New().DiffMainRunes(from, to, false) {
		n := utf8.RuneCountInString(d.Text)
		if d.Type == diffmatchpatch.DiffEqual {
			inBefore, inAfter = inBefore+n, inAfter+n
			continue
		}
		if len(hunks) == 0 || hunks[len(hunks)-1].end < inBefore {
			hunks = append(hunks, hunk{start: inBefore, end: inBefore})
		}
		h := &hunks[len(hunks)-1]
		if d.Type == diffmatchpatch.DiffDelete {
			inBefore += n
			h.end = inBefore
		} else {
			h.lines = append(h.lines, after[inAfter:inAfter+n]...)
			inAfter += n
		}
	}
	return hunks, true
}
