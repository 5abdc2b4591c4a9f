package configdrive

import (
	"slices"
	"strings"

	"github.com/sergi/go-diff/diffmatchpatch"
)

const (
	// contextLines are shown on each side of a change.
	contextLines = 2
	// maxPairs bounds the search for the shortest difference. Past it, all that lies between the
	// first change and the last is shown as replaced.
	maxPairs = 1 << 20
)

// unified returns the lines that differ, each after + or -, with their context. pairs is what that cost.
func unified(before, after string) (lines []string, pairs int) {
	old, now := slices.Collect(strings.Lines(before)), slices.Collect(strings.Lines(after))
	head, tail := 0, 0
	for head < min(len(old), len(now)) && old[head] == now[head] {
		head++
	}
	for head+tail < min(len(old), len(now)) && old[len(old)-1-tail] == now[len(now)-1-tail] {
		tail++
	}
	removed, added := old[head:len(old)-tail], now[head:len(now)-tail]
	lines = marked(" ", old[:head])
	if size := len(removed) + len(added); size*size > maxPairs {
		lines = slices.Concat(lines, marked("-", removed), marked("+", added))
	} else {
		lines, pairs = append(lines, shortest(removed, added)...), size*size
	}
	return nearChanges(append(lines, marked(" ", old[len(old)-tail:])...)), pairs
}

func marked(mark string, lines []string) (result []string) {
	for _, line := range lines {
		result = append(result, mark+strings.TrimSuffix(line, "\n"))
	}
	return result
}

func shortest(old, now []string) (lines []string) {
	differ := diffmatchpatch.New()
	// The size is bounded, and a timeout would let the result depend on the machine.
	differ.DiffTimeout = 0
	a, b, table := differ.DiffLinesToRunes(strings.Join(old, ""), strings.Join(now, ""))
	marks := map[diffmatchpatch.Operation]string{diffmatchpatch.DiffDelete: "-", diffmatchpatch.DiffEqual: " ", diffmatchpatch.DiffInsert: "+"}
	for _, d := range differ.DiffCharsToLines(differ.DiffMainRunes(a, b, false), table) {
		lines = append(lines, marked(marks[d.Type], slices.Collect(strings.Lines(d.Text)))...)
	}
	return lines
}

// nearChanges puts @@ where it leaves lines out between two changes.
func nearChanges(lines []string) (kept []string) {
	last := 0
	for i, line := range lines {
		if slices.ContainsFunc(lines[max(i-contextLines, 0):min(i+contextLines+1, len(lines))], func(near string) bool { return near[0] != ' ' }) {
			if kept != nil && last != i-1 {
				kept = append(kept, "@@")
			}
			kept, last = append(kept, line), i
		}
	}
	return kept
}
