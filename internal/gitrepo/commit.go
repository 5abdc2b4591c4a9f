package gitrepo

import (
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	gitobject "github.com/go-git/go-git/v5/plumbing/object"
)

const (
	authorName  = "metalsync"
	authorEmail = "metalsync@localhost"
)

// Commit is a change to the files of a parent.
type Commit struct {
	// Parent is "" for a root commit.
	Parent string
	// Files are by slash-separated path. A nil value removes a file or a directory.
	Files map[string][]byte
	// Replace names directories that are emptied first. "." is the whole tree.
	Replace []string
	Message string
	// Time defaults to now.
	Time time.Time
}

// Commit makes a commit here, for Push to send. If no file would change, it returns the parent.
func (r *Repo) Commit(c Commit) (string, error) {
	changes, err := c.edits()
	if err != nil {
		return "", err
	}
	r.adding.RLock()
	defer r.adding.RUnlock()
	s := r.store.Load()

	var before id
	var parents []id
	if c.Parent != "" {
		parent, err := r.commit(s, c.Parent)
		if err != nil {
			return "", err
		}
		before, parents = parent.tree, []id{parent.id}
	}
	layer := newStore(s)
	entries, err := changes.apply(layer, before, "")
	if err != nil {
		return "", err
	}
	after := layer.addRoot(entries)
	if after == before {
		return c.Parent, nil
	}
	made, err := c.encode(after, parents)
	if err != nil {
		return "", err
	}
	if !s.has(made.id) {
		r.usage.made(made.id)
	}
	r.usage.use(made.id, tipOnly)
	layer.add(made)
	r.absorb(layer)
	return made.id.String(), nil
}

func (c Commit) encode(tree id, parents []id) (*object, error) {
	if c.Time.IsZero() {
		c.Time = time.Now()
	}
	author := gitobject.Signature{Name: authorName, Email: authorEmail, When: c.Time.UTC()}
	// Servers that check objects refuse a NUL.
	message := strings.TrimRight(strings.ReplaceAll(c.Message, "\x00", ""), "\n") + "\n"
	commit := gitobject.Commit{Author: author, Committer: author, Message: message, TreeHash: tree, ParentHashes: parents}
	var encoded plumbing.MemoryObject
	if err := commit.Encode(&encoded); err != nil {
		return nil, err
	}
	return fromGoGit(&encoded)
}

func fromGoGit(encoded plumbing.EncodedObject) (*object, error) {
	if encoded.Size() > maxObject {
		return nil, errObjectTooLarge
	}
	reader, err := encoded.Reader()
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	content := make([]byte, encoded.Size())
	if _, err := io.ReadFull(reader, content); err != nil {
		return nil, err
	}
	return newObject(encoded.Type(), content), nil
}

// edit is what a commit does to one path and below it.
type edit struct {
	remove  bool
	content []byte
	below   map[string]*edit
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
		e.content, e.remove = content, e.remove || content == nil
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
	if old.isFile() {
		mode = old.mode
	}
	return entry{path.Base(file), mode, s.add(newObject(plumbing.BlobObject, slices.Clone(e.content))).id}, nil
}
