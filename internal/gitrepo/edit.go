package gitrepo

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// edit is what a commit does to one path and below it.
type edit struct {
	remove  bool
	content []byte
	// link means that content is the target of a symbolic link.
	link bool
	// cold means that content is held compressed.
	cold  bool
	below map[string]*edit
}

func (c Commit) edits() (*edit, error) {
	root := &edit{}
	for _, dir := range c.Replace {
		if dir == "." {
			root.remove = true
			continue
		}
		e, err := root.at(strings.TrimSuffix(dir, "/"))
		if err != nil {
			return nil, err
		}
		e.remove = true
	}
	for name, content := range c.Files {
		e, err := root.at(name)
		if err != nil {
			return nil, err
		}
		e.content, e.cold = content, strings.HasPrefix(name, c.Cold+"/")
		e.remove = e.remove || content == nil
	}
	for name, target := range c.Links {
		e, err := root.at(name)
		if err != nil {
			return nil, err
		}
		e.content, e.link = []byte(target), true
	}
	return root, nil
}

func (e *edit) at(file string) (*edit, error) {
	for name := range strings.SplitSeq(file, "/") {
		if !fs.ValidPath(name) || name == "." || strings.EqualFold(name, ".git") || strings.Contains(name, "\x00") {
			return nil, fmt.Errorf("%q is not a path that Git can hold", file)
		}
		if e.below == nil {
			e.below = map[string]*edit{}
		}
		if e.below[name] == nil {
			e.below[name] = &edit{}
		}
		e = e.below[name]
	}
	return e, nil
}

// apply returns the entries of a directory after the edit. It opens only the directories that change.
func (e *edit) apply(s *store, tree id, dir string) ([]entry, error) {
	if e.remove {
		tree = id{}
	}
	before, err := s.list(tree)
	if err != nil {
		return nil, err
	}
	after := make([]entry, 0, len(before)+len(e.below))
	for _, old := range before {
		if e.below[old.name] == nil {
			after = append(after, old)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(e.below)) {
		result, err := e.below[name].applyTo(s, before.find(name), path.Join(dir, name))
		if err != nil {
			return nil, err
		}
		if result.exists() {
			after = append(after, result)
		}
	}
	return after, nil
}

func (e *edit) applyTo(s *store, old entry, file string) (entry, error) {
	if e.remove {
		old = entry{}
	}
	var tree id
	if old.isDir() {
		tree, old = old.id, entry{}
	}
	children, err := e.apply(s, tree, file)
	switch {
	case err != nil:
		return entry{}, err
	case len(children) > 0 && (e.content != nil || old.exists()):
		return entry{}, fmt.Errorf("%q would be both a file and a directory", file)
	case len(children) > 0:
		return s.addDir(path.Base(file), children), nil
	case e.content == nil:
		return old, nil
	case len(e.content) > maxObject:
		return entry{}, fmt.Errorf("%q: %w", file, errObjectTooLarge)
	}
	mode := filemode.Regular
	if e.link {
		mode = filemode.Symlink
	} else if old.isFile() {
		mode = old.mode
	}
	blob := newObject(plumbing.BlobObject, e.content)
	if e.cold && !s.has(blob.id) {
		blob = blob.asDeflated()
	}
	return entry{path.Base(file), mode, s.holdCopy(blob).id}, nil
}
