package gitrepo

import (
	"bytes"
	"errors"
	"maps"
	"slices"
)

// maxKeptHistory is the most that Trim spends on sparing the next Fetch a download.
const maxKeptHistory = 64 << 20

// Trim drops what the trees of these commits do not need, once the store has grown. Until then it
// costs almost nothing. Empty and unknown commits are passed over.
//
// It also spares every commit used since the Trim before, so that work in another goroutine can
// finish, and the history of those that Fetch was asked for, unless that is very large. An error
// only means that the cache could not be written.
func (r *Repo) Trim(keep ...string) error {
	if !r.adding.TryLock() {
		return nil // a fetch is under way, and the next pass will do
	}
	defer r.adding.Unlock()
	s := r.store.Load()
	for _, commit := range keep {
		if name, err := parseID(commit); err == nil {
			r.usage.use(name, tipOnly)
		}
	}
	used := r.usage.endPass()
	grown, crowded := r.usage.outgrown(s)
	if grown || crowded {
		s = s.retain(used)
		r.store.Store(s)
		r.usage.trimmed(s)
	}
	// The first pass saves too, in case the process never gets to close.
	if r.cache != nil && r.cache.stale.Load() && (grown || crowded || !r.cache.tried) {
		return r.cache.save(s)
	}
	return nil
}

var errHistoryTooLarge = errors.New("too much history to keep")

// retain returns a store with only what the commits need.
func (s *store) retain(commits map[id]extent) *store {
	kept := s.sibling()
	// The history of the first can decide whether that of the second fits.
	tips := slices.SortedFunc(maps.Keys(commits), func(a, b id) int { return bytes.Compare(a[:], b[:]) })
	keep := func(do func(*treeWalk, *store) error) {
		layer := newStore(kept)
		// What cannot be kept whole is dropped, and fetched again if it is needed.
		if do(gather(s, layer), layer) == nil {
			kept.addAll(layer.all())
		}
	}
	for _, tip := range tips {
		if c := s.find(tip); c != nil {
			keep(func(walk *treeWalk, _ *store) error { return walk.commit(c) })
		}
	}
	limit := kept.bytes() + maxKeptHistory
	for _, tip := range tips {
		if commits[tip] != withHistory || !s.hasHistory(tip) {
			continue
		}
		keep(func(walk *treeWalk, layer *store) error {
			return walkCommits(s, []id{tip}, kept.knownDeep, func(c *object) error {
				if kept.bytes()+layer.bytes() > limit {
					return errHistoryTooLarge
				}
				return walk.commit(c)
			})
		})
		kept.hasHistory(tip) // lets the next walk stop at what this one kept
	}
	return kept.detached()
}

// detached returns a copy in which no delta holds on to an object outside the store, and no object to
// a file of the spool that is mostly unused.
func (s *store) detached() *store {
	result := s.sibling()
	var f inflater
	objects := s.all()
	sparse := s.spool.sparse(objects)
	add := func(o *object) *object {
		if o.spooled != nil && sparse[o.spooled.file] {
			o = s.spool.moved(o)
		}
		return result.add(o)
	}
	var carry func(o *object) *object
	carry = func(o *object) *object {
		switch done := result.find(o.id); {
		case done != nil:
			return done
		case o.base == nil:
			return add(o)
		case s.find(o.base.id) == o.base:
			moved := *o
			moved.base = carry(o.base)
			moved.chain = moved.base.chain + 1
			return add(&moved)
		}
		content, err := f.read(o)
		if err != nil {
			return result.add(o) // whoever reads it is told why
		}
		return result.hold(o.heldAs(nil, content))
	}
	for _, o := range objects {
		carry(o)
	}
	return result
}
