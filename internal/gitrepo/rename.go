package gitrepo

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

const (
	// maxRenamedFiles bounds the changes of a side in which renames are looked for, and maxRenameBytes
	// the text that is compared. Past either, what is left stays a conflict.
	maxRenamedFiles = 250_000
	maxRenameBytes  = 256 << 20
	// leastSimilar is Git's default.
	leastSimilar = 0.5
)

// followRenames returns the trees of a merge with each contested file that one side has renamed
// under its new name in all three, so that the other side's edit goes there.
func (m *merger) followRenames(ancestor, ours, theirs id, contested []string) ([3]id, error) {
	roots := [3]id{ancestor, ours, theirs}
	var trees [3]*Tree
	for i, root := range roots {
		var err error
		if trees[i], err = newTree(m.store, root); err != nil {
			return roots, err
		}
	}
	moves := [3]map[string][]byte{{}, {}, {}}
	for _, sides := range [][2]int{{1, 2}, {2, 1}} {
		renamer, editor := sides[0], sides[1]
		for from, to := range renames(trees[0], trees[renamer], contested) {
			if _, err := trees[editor].findUnfollowed(to); err == nil || !trees[editor].fileAt(from).exists() {
				continue
			}
			for _, i := range []int{0, editor} {
				content, err := trees[i].content(from, trees[i].fileAt(from))
				if err != nil {
					return roots, err
				}
				moves[i][from], moves[i][to] = nil, append([]byte{}, content...)
			}
		}
	}
	for i, files := range moves {
		changes, err := Commit{Files: files}.edits()
		if err != nil {
			return roots, err
		}
		entries, err := changes.apply(m.store, roots[i], "")
		if err != nil {
			return roots, err
		}
		roots[i] = m.store.addRoot(entries)
	}
	return roots, nil
}

// renames returns the new names of those of the wanted files that were renamed. As in Git, files
// that are equal are paired first, and then those that are most alike.
func renames(before, after *Tree, wanted []string) map[string]string {
	var removed []string
	added := map[id][]string{}
	for _, name := range ChangedFiles(before, after, maxRenamedFiles) {
		switch was, is := before.fileAt(name), after.fileAt(name); {
		case was.exists() && !is.exists():
			removed = append(removed, name)
		case is.exists() && !was.exists():
			added[is.id] = append(added[is.id], name)
		}
	}
	found := map[string]string{}
	var edited []string
	for _, name := range removed {
		_, isWanted := slices.BinarySearch(wanted, name)
		if content := before.fileAt(name).id; len(added[content]) > 0 {
			if isWanted {
				found[name] = added[content][0]
			}
			added[content] = added[content][1:]
		} else if isWanted {
			edited = append(edited, name)
		}
	}
	candidates := slices.Concat(slices.Collect(maps.Values(added))...)
	slices.Sort(candidates)
	maps.Copy(found, mostAlike(before, after, edited, candidates))
	return found
}

// mostAlike pairs old names with new ones, the best match first.
func mostAlike(before, after *Tree, olds, news []string) map[string]string {
	type pair struct {
		from, to string
		score    float64
	}
	var pairs []pair
	compared := 0
	for _, from := range olds {
		was := before.text(from)
		for _, to := range news {
			is := after.text(to)
			const perPair = 100
			if compared += perPair + len(was) + len(is); compared > maxRenameBytes {
				return nil
			}
			if score := similarity(was, is); score >= leastSimilar {
				pairs = append(pairs, pair{from, to, score})
			}
		}
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return cmp.Compare(b.score, a.score) })
	found, taken := map[string]string{}, map[string]bool{}
	for _, p := range pairs {
		if found[p.from] == "" && !taken[p.to] {
			found[p.from], taken[p.to] = p.to, true
		}
	}
	return found
}

// similarity is the share of the larger text that is in lines which both have.
func similarity(a, b string) float64 {
	unmatched := map[string]int{}
	for line := range strings.Lines(a) {
		unmatched[line]++
	}
	shared := 0
	for line := range strings.Lines(b) {
		if unmatched[line] > 0 {
			unmatched[line]--
			shared += len(line)
		}
	}
	return float64(shared) / float64(max(len(a), len(b), 1))
}

// fileAt is absent for whatever is not a regular file.
func (t *Tree) fileAt(name string) entry {
	if e, err := t.findUnfollowed(name); err == nil && e.isFile() {
		return e
	}
	return entry{}
}

// text is only for comparing. A file that cannot be read is like no other, so its conflict stays.
func (t *Tree) text(name string) string {
	content, _ := t.content(name, t.fileAt(name))
	return string(content)
}
