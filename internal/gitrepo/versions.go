package gitrepo

import (
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
)

// versionsBudget bounds the content that pathVersions holds.
const versionsBudget = 16 << 20

// pathVersions holds the last version seen of each large file or directory.
type pathVersions struct {
	byPath map[string]pathVersion
	size   int
}

type pathVersion struct {
	held *object
	// content is kept only at a path that has changed, as most never do.
	content []byte
}

// add stores an object as a delta on the last one at its path, as a server would have sent it.
func (v *pathVersions) add(into *store, path string, o *object) {
	if o.size < worthShrinking || o.base != nil || o.kind == plumbing.CommitObject {
		into.hold(o)
		return
	}
	var content []byte
	last := v.byPath[path]
	if last.held != nil && last.held.kind == o.kind {
		o, content = last.successor(o)
	}
	if v.size -= len(last.content); v.size+len(content) > versionsBudget {
		content = nil
	}
	v.size += len(content)
	v.byPath[path] = pathVersion{into.hold(o), content}
}

// successor returns an object as a delta, and its content. What cannot be read stays as it is.
func (last pathVersion) successor(o *object) (*object, []byte) {
	base := last.content
	content, err := o.read()
	if base == nil && err == nil {
		base, err = last.held.read()
	}
	if err != nil {
		return o, nil
	}
	return o.asDelta(last.held, packfile.DiffDelta(base, content)), content
}
