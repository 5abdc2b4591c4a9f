package gitrepo

import (
	"bytes"
	"fmt"
	"io"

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
	inflaterBudget = 8 << 20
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
	// spooled is set in place of data, for files only.
	spooled *span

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
	c.chain, c.deflated, c.spooled = 0, false, nil
	if base != nil {
		c.chain = base.chain + 1
	}
	return &c
}

// cost counts a deflated or spooled object in full, so that limits also bound what reading it takes.
func (o *object) cost() int {
	switch {
	case o.deflated:
		return o.size + objectOverhead
	case o.spooled != nil:
		return int(o.spooled.length) + objectOverhead
	}
	return len(o.data) + objectOverhead
}

// held returns data, wherever that is.
func (o *object) held() ([]byte, error) {
	if o.spooled != nil {
		return o.spooled.read()
	}
	return o.data, nil
}

// read returns the content, which must not be changed.
func (o *object) read() ([]byte, error) {
	if o.base != nil {
		return new(inflater).read(o)
	}
	data, err := o.held()
	if err != nil || !o.deflated {
		return data, err
	}
	return inflate(data, o.size)
}

// copyTo writes the content, without holding a spooled file whole.
func (o *object) copyTo(w io.Writer) error {
	if o.spooled != nil && o.base == nil && !o.deflated {
		return o.spooled.copyTo(w)
	}
	content, err := o.read()
	if err == nil {
		_, err = w.Write(content)
	}
	return err
}

// content is read for a commit or a directory. Those are always in memory, so it cannot fail.
func (o *object) content() []byte { return new(inflater).content(o) }

// inflater reads many related objects without applying each chain of deltas from its start.
type inflater struct {
	known map[*object][]byte
	size  int
}

func (f *inflater) content(o *object) []byte {
	content, err := f.read(o)
	if err != nil {
		panic(fmt.Sprintf("%s could be read once, and now: %v", o.id, err))
	}
	return content
}

func (f *inflater) read(o *object) ([]byte, error) {
	if content, ok := f.known[o]; ok {
		return content, nil
	}
	if o.base == nil {
		return o.read()
	}
	base, err := f.read(o.base)
	if err != nil {
		return nil, err
	}
	delta, err := o.held()
	if err != nil {
		return nil, err
	}
	content, err := packfile.PatchDelta(base, delta)
	if err == nil {
		f.remember(o, content)
	}
	return content, err
}

func (f *inflater) remember(o *object, content []byte) {
	if f.known == nil || f.size > inflaterBudget {
		f.known, f.size = map[*object][]byte{}, 0
	}
	f.known[o] = content
	f.size += len(content)
}
