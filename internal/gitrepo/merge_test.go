package gitrepo

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

func TestMerge(t *testing.T) {
	r := NewMemoryRemote().Open()
	const text = "1\n2\n3\n4\n5\n"
	root := commit(t, r, "", files{"f": text, "d/x": "x"})
	for name, c := range map[string]struct {
		ours, theirs, want files
		conflicts          []string
	}{
		"fast forward":       {theirs: files{"d/x": "-"}, want: files{"f": text}},
		"different files":    {ours: files{"d/a": "a"}, theirs: files{"d/x": "-", "f": "-"}, want: files{"d/a": "a"}},
		"same new directory": {ours: files{"n/a": "a", "f": "-"}, theirs: files{"n/b": "b", "d": "-"}, want: files{"n/a": "a", "n/b": "b"}},
		"different lines":    {ours: files{"f": "0\n1\n2\n3\n4\n5\n"}, theirs: files{"f": "1\n2\n4\nfive"}, want: files{"f": "0\n1\n2\n4\nfive", "d/x": "x"}},
		"one change shared":  {ours: files{"f": "a\n2\n3\n4\n5\n"}, theirs: files{"f": "a\n2\n3\n4\ne\n"}, want: files{"f": "a\n2\n3\n4\ne\n", "d/x": "x"}},
		"same line":          {ours: files{"f": "a\n", "d/x": "1"}, theirs: files{"f": "b\n", "d/x": "2"}, conflicts: []string{"d/x", "f"}},
		"touching lines":     {ours: files{"f": "a\n2\n3\n4\n5\n"}, theirs: files{"f": "1\nb\n3\n4\n5\n"}, conflicts: []string{"f"}},
		"both append":        {ours: files{"f": text + "a\n"}, theirs: files{"f": text + "b\n"}, conflicts: []string{"f"}},
		"binary":             {ours: files{"f": "\x00" + text}, theirs: files{"f": text + "b\n"}, conflicts: []string{"f"}},
		"removed and edited": {ours: files{"d": "-"}, theirs: files{"d/x": "2"}, conflicts: []string{"d/x"}},
		"renamed and edited": {ours: files{"f": "-", "n/g": text}, theirs: files{"f": text + "6\n"}, want: files{"n/g": text + "6\n", "d/x": "x"}},
		"renamed, and edited by both": {
			ours: files{"f": "-", "a": "1\n2\n3\nx\ny\n", "g": "0\n" + text}, theirs: files{"f": text + "6\n"},
			want: files{"a": "1\n2\n3\nx\ny\n", "g": "0\n" + text + "6\n", "d/x": "x"},
		},
		"directory renamed":          {ours: files{"d": "-", "e/x": "x"}, theirs: files{"d/x": "2"}, want: files{"f": text, "e/x": "2"}},
		"renamed, and the same line": {ours: files{"f": "-", "g": "a\n2\n3\n4\n5\n"}, theirs: files{"f": "b\n2\n3\n4\n5\n"}, conflicts: []string{"g"}},
		"replaced by another file":   {ours: files{"f": "-", "g": "1\nb\nc\nd\ne\n"}, theirs: files{"f": text + "6\n"}, conflicts: []string{"f"}},
		"renamed to a name in use":   {ours: files{"f": "-", "g": text}, theirs: files{"f": text + "6\n", "g": "other"}, conflicts: []string{"f", "g"}},
		"both add":                   {ours: files{"n": "1"}, theirs: files{"n": "2"}, conflicts: []string{"n"}},
		"file and directory":         {ours: files{"n": "1"}, theirs: files{"n/x": "2"}, conflicts: []string{"n"}},
	} {
		t.Run(name, func(t *testing.T) {
			ours, theirs := commit(t, r, root, c.ours), commit(t, r, root, c.theirs)
			for _, pair := range [][2]string{{ours, theirs}, {theirs, ours}} {
				tree, err := r.Merge(pair[0], pair[1])
				if conflict, ok := errors.AsType[*Conflict](err); ok && slices.Equal(conflict.Files, c.conflicts) {
					continue
				}
				check(t, err)
				if got := contents(t, tree); !maps.Equal(got, c.want) {
					t.Errorf("merged = %q, want %q or conflicts in %q", got, c.want, c.conflicts)
				}
			}
		})
	}
	_, err := r.Merge(root, commit(t, r, "", files{"other": ""}))
	wantText(t, err, "no history in common")
}

func TestMergeOfBranchesThatMergedEachOther(t *testing.T) {
	r := NewMemoryRemote().Open()
	root := commit(t, r, "", files{"a": "0", "b": "0"})
	left, right := commit(t, r, root, files{"a": "1"}), commit(t, r, root, files{"b": "1"})
	both, err := r.Merge(left, right)
	check(t, err)
	// Either base alone would make one of these reverts look like no change.
	ours := commit(t, r, rawCommit(t, r, both.dirs[both.root], left, right), files{"a": "0"})
	theirs := commit(t, r, rawCommit(t, r, both.dirs[both.root], right, left), files{"b": "0"})
	tree, err := r.Merge(ours, theirs)
	check(t, err)
	if got := contents(t, tree); !maps.Equal(got, files{"a": "0", "b": "0"}) {
		t.Errorf("merged = %q", got)
	}
}

// The diff spells each distinct line as a character, and some numbers are not characters.
func TestMergeOfManyDistinctLines(t *testing.T) {
	for count, want := range map[int]bool{70_000: true, 1_200_000: false} {
		var lines strings.Builder
		for i := range count {
			fmt.Fprintf(&lines, "%07d\n", i)
		}
		text := lines.String()
		merged, ok := mergeLines(text, "first\n"+text, text+"last\n")
		if ok != want || ok && merged != "first\n"+text+"last\n" {
			t.Errorf("%d lines: merged %v, into %d bytes", count, ok, len(merged))
		}
	}
}
