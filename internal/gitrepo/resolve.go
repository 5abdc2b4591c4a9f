package gitrepo

import (
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/metalsync/metalsync/internal/symlink"
)

// maxLinkTarget is the limit of Linux, beyond which a checkout could not follow the link either.
const maxLinkTarget = 4095

var errLinkTarget = fmt.Errorf("a symbolic link must hold a path of 1 to %d bytes", maxLinkTarget)

// Resolve returns the path without symbolic links at which a file or directory is stored.
func (t *Tree) Resolve(name string) (string, error) {
	trail, err := t.follow(name)
	if err != nil {
		return "", &fs.PathError{Op: "resolve", Path: name, Err: err}
	}
	names := make([]string, len(trail))
	for i, e := range trail {
		names[i] = e.name
	}
	return path.Join(names...), nil
}

// Lstat implements fs.ReadLinkFS.
func (t *Tree) Lstat(name string) (fs.FileInfo, error) {
	e, err := t.findUnfollowed(name)
	if err != nil {
		return nil, &fs.PathError{Op: "lstat", Path: name, Err: err}
	}
	return &fileInfo{t.store, e}, nil
}

// ReadLink implements fs.ReadLinkFS.
func (t *Tree) ReadLink(name string) (string, error) {
	var target string
	e, err := t.findUnfollowed(name)
	if err == nil {
		target, err = t.target(e)
	}
	if err != nil {
		return "", &fs.PathError{Op: "readlink", Path: name, Err: err}
	}
	return target, nil
}

// find returns what a path leads to, under the name by which it was asked for.
func (t *Tree) find(op, name string) (entry, error) {
	if e := t.findWithoutLinks(name); e.exists() && fs.ValidPath(name) {
		return e, nil
	}
	trail, err := t.follow(name)
	if err != nil {
		return entry{}, &fs.PathError{Op: op, Path: name, Err: err}
	}
	e := trail[len(trail)-1]
	e.name = path.Base(name)
	return e, nil
}

// findWithoutLinks allocates nothing, since each load asks for the hash of every file.
func (t *Tree) findWithoutLinks(name string) entry {
	e := t.top()
	for element := range strings.SplitSeq(name, "/") {
		if e = t.dirs[dirID(e)].find(element); e.isLink() {
			return entry{}
		}
	}
	return e
}

// findUnfollowed stops at a link that is the last element of the path.
func (t *Tree) findUnfollowed(name string) (entry, error) {
	if !fs.ValidPath(name) {
		return entry{}, fs.ErrInvalid
	}
	trail, err := t.follow(path.Dir(name))
	if err != nil {
		return entry{}, err
	}
	return t.child(trail[len(trail)-1], path.Base(name))
}

// follow returns the entries from the top directory down to where a path leads. None is a link.
func (t *Tree) follow(name string) ([]entry, error) {
	if !fs.ValidPath(name) {
		return nil, fs.ErrInvalid
	}
	return symlink.Follow([]entry{t.top()}, name, t.lookup)
}

func (t *Tree) lookup(dir entry, name string) (e entry, target string, err error) {
	if !dir.isDir() {
		return e, "", fs.ErrNotExist
	}
	if e, err = t.child(dir, name); err == nil && e.isLink() {
		target, err = t.target(e)
	}
	return e, target, err
}

func (t *Tree) top() entry { return entry{".", filemode.Dir, t.root} }

func (t *Tree) child(dir entry, name string) (entry, error) {
	if name == "." {
		return dir, nil
	}
	e := t.dirs[dirID(dir)].find(name)
	if !e.exists() {
		return entry{}, fs.ErrNotExist
	}
	return e, nil
}

func (t *Tree) target(link entry) (string, error) {
	if !link.isLink() {
		return "", fs.ErrInvalid
	}
	o, err := t.store.get(plumbing.BlobObject, link.id)
	if err != nil {
		return "", err
	}
	if o.size == 0 || o.size > maxLinkTarget {
		return "", errLinkTarget
	}
	target, err := o.read()
	return string(target), err
}
