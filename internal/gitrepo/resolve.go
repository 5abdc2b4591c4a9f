package gitrepo

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// These are the limits of Linux, beyond which a checkout could not follow the link either.
const (
	maxLinks      = 40
	maxLinkTarget = 4095
)

var (
	errOutside    = errors.New("a symbolic link leads out of the repository")
	errLinkLoop   = errors.New("its symbolic links form a loop")
	errLinkTarget = fmt.Errorf("a symbolic link must hold a path of 1 to %d bytes", maxLinkTarget)
)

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
	trail, err := t.follow(name)
	if err != nil {
		return entry{}, &fs.PathError{Op: op, Path: name, Err: err}
	}
	e := trail[len(trail)-1]
	e.name = path.Base(name)
	return e, nil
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
	trail, links := []entry{t.top()}, 0
	for rest := strings.Split(name, "/"); len(rest) > 0; {
		here, element := trail[len(trail)-1], rest[0]
		rest = rest[1:]
		switch {
		case !here.isDir():
			return nil, fs.ErrNotExist
		case element == "" || element == ".":
			continue
		case element == ".." && len(trail) == 1:
			return nil, errOutside
		case element == "..":
			trail = trail[:len(trail)-1]
			continue
		}
		e, err := t.child(here, element)
		if err != nil {
			return nil, err
		}
		if !e.isLink() {
			trail = append(trail, e)
			continue
		}
		links++
		target, err := t.target(e)
		switch {
		case err != nil:
			return nil, err
		case path.IsAbs(target):
			return nil, errOutside
		case links > maxLinks:
			return nil, errLinkLoop
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return trail, nil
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
	return string(o.content()), nil
}
