package gitrepo

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"

	"github.com/go-git/go-git/v5/plumbing"
)

// maxPaths stops a few nested trees that name each other many times from posing as billions of files.
const maxPaths = 5_000_000

var (
	errNotFile = errors.New("not a regular file")
	errNotDir  = errors.New("not a directory")
)

// Tree is the files of a commit. It stays readable after Trim and Close.
//
// Symbolic links are followed as in a checkout, but never out of the tree. A submodule has
// fs.ModeIrregular, and cannot be opened.
type Tree struct {
	store *store
	root  id
	dirs  map[id]listing
}

// Tree returns the files of a commit that has been fetched or made here.
func (r *Repo) Tree(commit string) (*Tree, error) {
	s := r.store.Load()
	c, err := r.commit(s, commit)
	if err != nil {
		return nil, err
	}
	return newTree(s, c.tree)
}

// newTree reads every directory at once, so that none can fail later and pass for an empty one.
func newTree(s *store, root id) (*Tree, error) {
	t := &Tree{store: s, root: root, dirs: map[id]listing{}}
	if err := t.load(root, map[id]int{}, 0); err != nil {
		return nil, err
	}
	return t, nil
}

func (t *Tree) load(dir id, paths map[id]int, depth int) error {
	if _, done := paths[dir]; done {
		return nil
	}
	if depth > maxDepth {
		return errTooDeep
	}
	entries, err := t.store.list(dir)
	if err != nil {
		return err
	}
	count := len(entries)
	for _, e := range entries {
		if !e.isDir() {
			continue
		}
		if err := t.load(e.id, paths, depth+1); err != nil {
			return err
		}
		count += paths[e.id]
		if count > maxPaths {
			return fmt.Errorf("the commit has more than %d files", maxPaths)
		}
	}
	t.dirs[dir], paths[dir] = entries, count
	return nil
}

// Hash returns the Git id of a file or directory, which changes when its content does. The top
// directory is ".".
func (t *Tree) Hash(path string) (string, bool) {
	e, err := t.find("hash", path)
	if err != nil {
		return "", false
	}
	return e.id.String(), true
}

// Stat implements fs.StatFS.
func (t *Tree) Stat(path string) (fs.FileInfo, error) {
	e, err := t.find("stat", path)
	if err != nil {
		return nil, err
	}
	return &fileInfo{t.store, e}, nil
}

// ReadFile implements fs.ReadFileFS.
func (t *Tree) ReadFile(path string) ([]byte, error) {
	e, err := t.find("read", path)
	if err != nil {
		return nil, err
	}
	content, err := t.content(path, e)
	return bytes.Clone(content), err
}

func (t *Tree) content(path string, e entry) ([]byte, error) {
	if !e.isFile() {
		return nil, &fs.PathError{Op: "read", Path: path, Err: errNotFile}
	}
	o, err := t.store.get(plumbing.BlobObject, e.id)
	var content []byte
	if err == nil {
		content, err = o.read()
	}
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: path, Err: err}
	}
	return content, nil
}

// ReadDir implements fs.ReadDirFS.
func (t *Tree) ReadDir(path string) ([]fs.DirEntry, error) {
	e, err := t.find("readdir", path)
	if err != nil {
		return nil, err
	}
	if !e.isDir() {
		return nil, &fs.PathError{Op: "readdir", Path: path, Err: errNotDir}
	}
	return t.children(e), nil
}

func (t *Tree) children(dir entry) []fs.DirEntry {
	entries := make([]fs.DirEntry, len(t.dirs[dir.id]))
	for i, e := range t.dirs[dir.id] {
		entries[i] = &fileInfo{t.store, e}
	}
	return entries
}

// Open implements fs.FS.
func (t *Tree) Open(path string) (fs.File, error) {
	e, err := t.find("open", path)
	if err != nil {
		return nil, err
	}
	open := handle{&fileInfo{t.store, e}}
	if e.isDir() {
		return &openDir{open, t.children(e)}, nil
	}
	content, err := t.content(path, e)
	if err != nil {
		return nil, err
	}
	return &openFile{open, bytes.NewReader(content)}, nil
}
