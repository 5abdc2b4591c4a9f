package gitrepo

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// maxPaths stops a few nested trees that name each other many times from posing as billions of files.
const maxPaths = 5_000_000

var (
	errNotFile = errors.New("not a regular file")
	errNotDir  = errors.New("not a directory")
)

// Tree is the files of a commit. It stays readable after Trim and Close.
//
// A symbolic link has fs.ModeSymlink and a submodule has fs.ModeIrregular. Neither can be opened.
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
		if count += paths[e.id]; count > maxPaths {
			return fmt.Errorf("the commit has more than %d files", maxPaths)
		}
	}
	t.dirs[dir], paths[dir] = entries, count
	return nil
}

func (t *Tree) find(op, path string) (entry, error) {
	e := entry{".", filemode.Dir, t.root}
	if path == "." {
		return e, nil
	}
	for name := range strings.SplitSeq(path, "/") {
		if !e.isDir() {
			e = entry{}
			break
		}
		e = t.dirs[e.id].find(name)
	}
	switch {
	case e.exists():
		return e, nil
	case fs.ValidPath(path):
		return e, &fs.PathError{Op: op, Path: path, Err: fs.ErrNotExist}
	}
	return e, &fs.PathError{Op: op, Path: path, Err: fs.ErrInvalid}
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
	if err != nil {
		return nil, &fs.PathError{Op: "read", Path: path, Err: err}
	}
	return o.content(), nil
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

// fileInfo is both an fs.FileInfo and an fs.DirEntry.
type fileInfo struct {
	store *store
	entry entry
}

func (f *fileInfo) Name() string               { return f.entry.name }
func (f *fileInfo) IsDir() bool                { return f.entry.isDir() }
func (f *fileInfo) Type() fs.FileMode          { return f.Mode().Type() }
func (f *fileInfo) Info() (fs.FileInfo, error) { return f, nil }
func (f *fileInfo) ModTime() time.Time         { return time.Time{} }
func (f *fileInfo) Sys() any                   { return nil }

func (f *fileInfo) Size() int64 {
	if o := f.store.find(f.entry.id); o != nil && o.kind == plumbing.BlobObject {
		return int64(o.size)
	}
	return 0
}

func (f *fileInfo) Mode() fs.FileMode {
	switch f.entry.mode {
	case filemode.Dir:
		return fs.ModeDir | 0o755
	case filemode.Symlink:
		return fs.ModeSymlink | 0o777
	case filemode.Submodule:
		return fs.ModeIrregular
	case filemode.Executable:
		return 0o755
	}
	return 0o644
}

type handle struct{ info *fileInfo }

func (h handle) Stat() (fs.FileInfo, error) { return h.info, nil }
func (handle) Close() error                 { return nil }

type openFile struct {
	handle
	*bytes.Reader
}

type openDir struct {
	handle
	unread []fs.DirEntry
}

func (d *openDir) Read([]byte) (int, error) {
	return 0, &fs.PathError{Op: "read", Path: d.info.Name(), Err: errNotFile}
}

func (d *openDir) ReadDir(n int) ([]fs.DirEntry, error) {
	if n > 0 && len(d.unread) == 0 {
		return nil, io.EOF
	}
	if n <= 0 || n > len(d.unread) {
		n = len(d.unread)
	}
	entries := d.unread[:n:n]
	d.unread = d.unread[n:]
	return entries, nil
}
