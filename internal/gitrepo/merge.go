package gitrepo

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/metalsync/metalsync/internal/phrase"
)

// Conflict is the error of a merge that needs a person.
type Conflict struct {
	// Files are sorted.
	Files []string
}

func (c *Conflict) Error() string {
	const shown = 10
	return "merge conflict in " + phrase.Plain.List(c.Files, shown)
}

// Merge returns the files that merging head into base would give. Both need their history.
//
// A file that both changed is merged by line, even if one side has renamed it. What cannot be
// merged so is a *Conflict.
func (r *Repo) Merge(base, head string) (*Tree, error) {
	s := r.store.Load()
	ours, ourErr := r.commit(s, base)
	theirs, theirErr := r.commit(s, head)
	if err := errors.Join(ourErr, theirErr); err != nil {
		return nil, err
	}
	m := merger{store: newStore(s)}
	ancestor, err := m.ancestorTree([]id{ours.id}, theirs.id)
	if err != nil {
		return nil, err
	}
	if ancestor.IsZero() {
		return nil, fmt.Errorf("%s and %s have no history in common", base, head)
	}
	entries, err := m.trees(ancestor, ours.tree, theirs.tree)
	if err != nil {
		return nil, err
	}
	if len(m.conflicts) > 0 {
		slices.Sort(m.conflicts)
		return nil, &Conflict{m.conflicts}
	}
	return newTree(m.store, m.store.addRoot(entries))
}

// trees looks for renames only after a conflict, since without one they change nothing.
func (m *merger) trees(ancestor, ours, theirs id) ([]entry, error) {
	entries, err := m.dir(ancestor, ours, theirs, "")
	if err != nil || len(m.conflicts) == 0 {
		return entries, err
	}
	slices.Sort(m.conflicts)
	moved, err := m.followRenames(ancestor, ours, theirs, m.conflicts)
	if err != nil {
		return nil, &Conflict{m.conflicts} // a new name is beneath a file of the other side
	}
	m.conflicts = nil
	return m.dir(moved[0], moved[1], moved[2], "")
}

// MergeBases returns the latest commits that two have in common. Both need their history.
func (r *Repo) MergeBases(one, other string) (commits []string, err error) {
	s := r.store.Load()
	ours, ourErr := r.commit(s, one)
	theirs, theirErr := r.commit(s, other)
	if err := errors.Join(ourErr, theirErr); err != nil {
		return nil, err
	}
	bases, err := s.mergeBases([]id{ours.id}, theirs.id)
	for _, base := range bases {
		commits = append(commits, base.id.String())
	}
	return commits, err
}

// mergeBases returns the common ancestors that no other common ancestor descends from.
func (s *store) mergeBases(ours []id, theirs id) ([]*object, error) {
	reachable := func(tips []id) (map[id]bool, error) {
		found := map[id]bool{}
		return found, walkCommits(s, tips, never, func(c *object) error {
			found[c.id] = true
			return nil
		})
	}
	ourHistory, err := reachable(ours)
	if err != nil {
		return nil, err
	}
	var bases []*object
	var older []id
	common := func(commit id) bool {
		if c := s.find(commit); ourHistory[commit] && !slices.Contains(bases, c) {
			bases = append(bases, c)
			older = append(older, c.parents...)
		}
		return ourHistory[commit]
	}
	if err := walkCommits(s, []id{theirs}, common, func(*object) error { return nil }); err != nil || len(bases) < 2 {
		return bases, err
	}
	superseded, err := reachable(older)
	return slices.DeleteFunc(bases, func(c *object) bool { return superseded[c.id] }), err
}

type merger struct {
	store     *store
	conflicts []string
}

// ancestorTree is zero for unrelated commits. Where branches have merged each other there are
// several bases, which are merged first, as Git does.
func (m *merger) ancestorTree(ours []id, theirs id) (id, error) {
	bases, err := m.store.mergeBases(ours, theirs)
	if err != nil || len(bases) == 0 {
		return id{}, err
	}
	tree, merged := bases[0].tree, []id{bases[0].id}
	for _, next := range bases[1:] {
		ancestor, err := m.ancestorTree(merged, next.id)
		if err != nil {
			return id{}, err
		}
		inner := merger{store: m.store}
		entries, err := inner.trees(ancestor, tree, next.tree)
		if err != nil {
			return id{}, err
		}
		tree = m.store.addRoot(entries)
		merged = append(merged, next.id)
	}
	return tree, nil
}

func (m *merger) dir(ancestor, ours, theirs id, dir string) ([]entry, error) {
	versions := map[string][3]entry{}
	for side, tree := range []id{ancestor, ours, theirs} {
		entries, err := m.store.list(tree)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			v := versions[e.name]
			v[side] = e
			versions[e.name] = v
		}
	}
	var merged []entry
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		v := versions[name]
		e, settled := pick(v[0], v[1], v[2])
		if !settled {
			var err error
			if e, err = m.both(v[0], v[1], v[2], path.Join(dir, name)); err != nil {
				return nil, err
			}
		}
		if e.exists() {
			merged = append(merged, e)
		}
	}
	return merged, nil
}

// pick settles whatever at most one side changed, or both changed alike.
func pick[T comparable](ancestor, ours, theirs T) (T, bool) {
	if ours == ancestor {
		return theirs, true
	}
	return ours, theirs == ancestor || theirs == ours
}

// both merges a path that the sides changed differently.
func (m *merger) both(ancestor, ours, theirs entry, file string) (entry, error) {
	if ours.isDirOrAbsent() && theirs.isDirOrAbsent() {
		entries, err := m.dir(dirID(ancestor), dirID(ours), dirID(theirs), file)
		return m.store.addDir(path.Base(file), entries), err
	}
	mode, modeSettled := pick(ancestor.mode, ours.mode, theirs.mode)
	if modeSettled && ancestor.isFile() && ours.isFile() && theirs.isFile() {
		if content, settled := pick(ancestor.id, ours.id, theirs.id); settled {
			return entry{ours.name, mode, content}, nil
		}
		var texts [3]string
		for side, e := range []entry{ancestor, ours, theirs} {
			o, err := m.store.get(plumbing.BlobObject, e.id)
			if err != nil {
				return entry{}, err
			}
			content, err := o.read()
			if err != nil {
				return entry{}, err
			}
			texts[side] = string(content)
		}
		if text, ok := mergeLines(texts[0], texts[1], texts[2]); ok {
			return entry{ours.name, mode, m.store.add(newObject(plumbing.BlobObject, []byte(text))).id}, nil
		}
	}
	m.conflicts = append(m.conflicts, file)
	return ancestor, nil
}
