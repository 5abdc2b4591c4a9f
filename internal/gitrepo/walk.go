package gitrepo

import (
	"fmt"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// maxDepth is how deeply directories may nest.
const maxDepth = 1000

var errTooDeep = fmt.Errorf("directories are nested more than %d deep", maxDepth)

// source is a store or a repository on disk.
type source interface {
	get(kind plumbing.ObjectType, name id) (*object, error)
}

func never(id) bool { return false }

// walkCommits visits commits and their ancestors once each, nearest first, and does not go past
// those that stop names. A commit that cannot be read is reported after the others were visited.
func walkCommits(from source, tips []id, stop func(id) bool, visit func(*object) error) error {
	var unread error
	seen := map[id]bool{}
	for queue := slices.Clone(tips); len(queue) > 0; queue = queue[1:] {
		name := queue[0]
		if seen[name] || stop(name) {
			continue
		}
		seen[name] = true
		c, err := from.get(plumbing.CommitObject, name)
		if err != nil {
			unread = err
			continue
		}
		if err := visit(c); err != nil {
			return err
		}
		queue = append(queue, c.parents...)
	}
	return unread
}

// treeWalk visits the trees and files of commits.
type treeWalk struct {
	from source
	// skip names what needs no visit, nor does anything below it. It must name whatever has been
	// visited, or shared directories would be walked again and again.
	skip     func(id) bool
	visit    func(path string, o *object) error
	inflater inflater
}

func (w *treeWalk) commit(c *object) error {
	if err := w.walk(plumbing.TreeObject, c.tree, "", 0); err != nil {
		return err
	}
	return w.visit("", c)
}

func (w *treeWalk) walk(kind plumbing.ObjectType, name id, path string, depth int) error {
	if w.skip(name) {
		return nil
	}
	if depth > maxDepth {
		return errTooDeep
	}
	o, err := w.from.get(kind, name)
	if err != nil {
		return err
	}
	if kind == plumbing.TreeObject {
		entries, err := decodeTree(w.inflater.content(o))
		if err != nil {
			return fmt.Errorf("tree %s: %w", name, err)
		}
		for _, e := range entries {
			// A submodule's commit belongs to another repository.
			if e.mode == filemode.Submodule || w.skip(e.id) {
				continue
			}
			if err := w.walk(e.kind(), e.id, path+"/"+e.name, depth+1); err != nil {
				return err
			}
		}
	}
	return w.visit(path, o)
}

// gather returns a walk that adds what it visits to a store.
func gather(from source, into *store) *treeWalk {
	return &treeWalk{from: from, skip: into.has, visit: func(_ string, o *object) error {
		into.add(o)
		return nil
	}}
}
