package gitrepo

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/go-git/go-git/v5/plumbing"
)

// store is a set of objects that only grows. A commit or tree in a Repo's store has all its files
// there too, but a commit's parents may be missing.
//
// Work that may fail goes into a layer over the store, which is absorbed once it is whole.
type store struct {
	under *store
	// plain keeps a pack's files from being deflated or spooled as they are added.
	plain bool
	// spool is nil if everything stays in memory.
	spool *spool

	mu      sync.RWMutex
	objects map[id]*object
	// size is what the objects cost, memory what of that is in memory, and fileBytes the files' part of that.
	size, memory, fileBytes int
	// deep holds commits that are known to have all their history here.
	deep map[id]bool
}

func newStore(under *store) *store {
	s := &store{under: under, objects: map[id]*object{}, deep: map[id]bool{}}
	if under != nil {
		s.spool = under.spool
	}
	return s
}

// sibling returns an empty store with the same spool.
func (s *store) sibling() *store {
	empty := newStore(nil)
	empty.spool = s.spool
	return empty
}

func (s *store) find(name id) *object {
	s.mu.RLock()
	o := s.objects[name]
	s.mu.RUnlock()
	if o == nil && s.under != nil {
		return s.under.find(name)
	}
	return o
}

func (s *store) has(name id) bool { return s.find(name) != nil }

func (s *store) get(kind plumbing.ObjectType, name id) (*object, error) {
	switch o := s.find(name); {
	case o == nil:
		return nil, fmt.Errorf("%s %s is %w", kind, name, ErrNotFetched)
	case o.kind != kind:
		return nil, fmt.Errorf("%s is a %s, not a %s", name, o.kind, kind)
	default:
		return o, nil
	}
}

// add returns the store's own copy of the object.
func (s *store) add(o *object) *object {
	if known := s.find(o.id); known != nil {
		return known
	}
	s.addAll([]*object{o})
	return o
}

// addAll shows readers all of the objects or none.
func (s *store) addAll(objects []*object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, o := range objects {
		if s.objects[o.id] == nil {
			s.objects[o.id] = o
			s.size += o.cost()
			s.memory += len(o.data) + objectOverhead
			if o.kind == plumbing.BlobObject {
				s.fileBytes += len(o.data)
			}
		}
	}
}

// all leaves out the store underneath, and so do bytes and bytesInMemory.
func (s *store) all() []*object {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Collect(maps.Values(s.objects))
}

func (s *store) bytes() int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.size
}

func (s *store) bytesInMemory() int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.memory
}

// filesInMemory includes the store underneath.
func (s *store) filesInMemory() int {
	if s == nil {
		return 0
	}
	beneath := s.under.filesInMemory()
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.fileBytes + beneath
}

func (s *store) knownDeep(commit id) bool {
	s.mu.RLock()
	deep := s.deep[commit]
	s.mu.RUnlock()
	return deep || s.under != nil && s.under.knownDeep(commit)
}

// hasHistory reports whether a commit and all its ancestors are here.
func (s *store) hasHistory(commit id) bool {
	var walked []id
	err := walkCommits(s, []id{commit}, s.knownDeep, func(c *object) error {
		walked = append(walked, c.id)
		return nil
	})
	if err != nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range walked {
		s.deep[c] = true
	}
	return true
}
