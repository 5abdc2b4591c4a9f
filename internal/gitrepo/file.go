package gitrepo

import (
	"bytes"
	"io"
	"io/fs"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
)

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
