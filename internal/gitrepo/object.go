package gitrepo

import (
	"bytes"
	"fmt"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

type id = plumbing.Hash

const (
	// maxChain bounds the work of reading an object that is held as a delta. It is Git's default.
	maxChain = 50
	// objectOverhead is roughly what an object costs in memory beyond its data.
	objectOverhead = 200
	// inflaterBudget bounds the content that one inflater remembers.
	inflaterBudget = 32 << 20
)

func parseID(text string) (id, error) {
	if !plumbing.IsHash(text) {
		return id{}, fmt.Errorf("%q is not a commit id", text)
	}
	return plumbing.NewHash(text), nil
}

// object is immutable. Deltas stay deltas, because each commit to a directory of 10,000 files
// would otherwise cost 400 kB.
type object struct {
	id   id
	kind plumbing.ObjectType
	size int
	// data is the content or, with a base, a delta that is known to apply.
	data  []byte
	base  *object
	chain int
	// deflated means that data is the content as a zlib stream.
	deflated bool

	// Commits only.
	tree    id
	parents []id
}

func newObject(kind plumbing.ObjectType, content []byte) *object {
	o := &object{id: plumbing.ComputeHash(kind, content), kind: kind, size: len(content), data: content}
	if kind != plumbing.CommitObject {
		return o
	}
	for line := range bytes.Lines(content) {
		key, value, _ := bytes.Cut(bytes.TrimSpace(line), []byte(" "))
		switch {
		case string(key) == "tree" && o.tree.IsZero():
			o.tree = plumbing.NewHash(string(value))
		case string(key) == "parent":
			o.parents = append(o.parents, plumbing.NewHash(string(value)))
		default:
			return o
		}
	}
	return o
}

// asDelta returns the same object held as a delta, if that is worth it.
func (o *object) asDelta(base *object, delta []byte) *object {
	if base.chain >= maxChain || len(delta) > o.size/2 {
		return o
	}
	return o.heldAs(base, delta)
}

func (o *object) heldAs(base *object, data []byte) *object {
	c := *o
	c.data, c.base = data, base
	c.chain = 0
	c.deflated = false
	if base != nil {
		c.chain = base.chain + 1
	}
	return &c
}

// cost counts a deflated object in full, so that limits also bound what reading it takes.
func (o *object) cost() int {
	if o.deflated {
		return o.size + objectOverhead
	}
	return len(o.data) + objectOverhead
}

// content must not be changed.
func (o *object) content() []byte {
	switch {
	case o.deflated:
		return o.inflate()
	case o.base == nil:
		return o.data
	}
	return new(inflater).content(o)
}

// inflater reads many related objects without applying each chain of deltas from its start.
type inflater struct {
	known map[*object][]byte
	size  int
}

func (f *inflater) content(o *object) []byte {
	if content, ok := f.known[o]; ok {
		return content
	}
	if o.base == nil {
		return o.content()
	}
	content, err := packfile.PatchDelta(f.content(o.base), o.data)
	if err != nil {
		panic(fmt.Sprintf("the delta of %s applied once, and now: %v", o.id, err))
	}
	f.remember(o, content)
	return content
}

func (f *inflater) remember(o *object, content []byte) {
	if f.known == nil || f.size > inflaterBudget {
		f.known, f.size = map[*object][]byte{}, 0
	}
	f.known[o] = content
	f.size += len(content)
}
