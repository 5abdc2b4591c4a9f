package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	gitcache "github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/format/idxfile"
	"github.com/go-git/go-git/v5/storage/filesystem"
)

// maxLoose is where a push is stored as a pack. It is Git's default unpack limit.
const maxLoose = 100

var errSHA256 = errors.New("the repository uses SHA-256 ids, which are not supported")

// localRemote is a repository on disk, bare or not. Its hooks are not run.
type localRemote struct {
	path string
	// peeled holds the commit of each tag's object, since to look that up loads the index of every pack.
	peeled sync.Map
}

func (*localRemote) close() {}

func (l *localRemote) refs(context.Context) (refs, error) {
	d, err := l.open()
	if err != nil {
		return nil, err
	}
	defer d.Close()
	return d.refs()
}

func (l *localRemote) fetch(ctx context.Context, req *fetchRequest) error {
	d, err := l.open()
	if err != nil {
		return err
	}
	defer d.Close()
	offered, err := d.refs()
	if err != nil {
		return err
	}
	if req.boundary, err = d.Shallow(); err != nil {
		return err
	}
	d.spool = req.into.spool
	return req.copyFrom(ctx, offered, d)
}

func (l *localRemote) push(ctx context.Context, u update) error {
	d, err := l.open()
	if err != nil {
		return err
	}
	defer d.Close()
	return d.updateRef(ctx, u, func() error {
		// To look for a commit that is not there loads the index of every pack.
		objects, err := u.objects(func(commit id) bool {
			return commit == u.old || !u.unpushed(commit) && d.HasEncodedObject(commit) == nil
		})
		if err != nil {
			return err
		}
		return d.write(objects)
	})
}

// gitDir is opened for each operation: go-git's storage is not safe to share, and would not see
// packs that others add.
type gitDir struct {
	*filesystem.Storage
	path   string
	bare   bool
	peeled *sync.Map
	// spool takes the large files that are read. It may be nil.
	spool *spool
}

func (l *localRemote) open() (*gitDir, error) {
	dir, err := findGitDir(l.path)
	if err != nil {
		return nil, err
	}
	const objectCache = 8 * gitcache.MiByte
	options := filesystem.Options{KeepDescriptors: true, LargeObjectThreshold: largeFile, AlternatesFS: osfs.New("/")}
	d := &gitDir{path: dir, peeled: &l.peeled, Storage: filesystem.NewStorageWithOptions(osfs.New(dir), gitcache.NewObjectLRU(objectCache), options)}
	config, err := d.Config()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", filepath.Join(dir, "config"), err)
	}
	extensions := config.Raw.Section("extensions")
	if extensions.Option("objectformat") == "sha256" {
		return nil, errSHA256
	}
	if extensions.Option("refstorage") == "reftable" {
		return nil, errors.New("the repository keeps its refs in a reftable, which is not supported: run git refs migrate --ref-format=files")
	}
	d.bare = config.Core.IsBare
	return d, nil
}

// findGitDir follows a work tree to the directory that has the refs and objects.
func findGitDir(path string) (string, error) {
	dir, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	follow := func(file, prefix string) bool {
		text, err := os.ReadFile(filepath.Join(dir, file))
		if err != nil {
			return false
		}
		target := strings.TrimSpace(strings.TrimPrefix(string(text), prefix))
		if !filepath.IsAbs(target) {
			target = filepath.Join(dir, target)
		}
		dir = target
		return true
	}
	if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil && !follow(".git", "gitdir:") {
		dir = filepath.Join(dir, ".git")
	}
	follow("commondir", "")
	for _, part := range []string{".", "HEAD", "objects", "refs"} {
		if _, err := os.Stat(filepath.Join(dir, part)); err != nil {
			return "", fmt.Errorf("not a Git repository: %w", err)
		}
	}
	return dir, nil
}

func (d *gitDir) get(kind plumbing.ObjectType, name id) (*object, error) {
	encoded, err := d.EncodedObject(kind, name)
	var o *object
	if err == nil {
		o, err = d.read(encoded)
	}
	if err == nil && o.id != name {
		err = errors.New("it is damaged")
	}
	if err != nil {
		return nil, fmt.Errorf("reading object %s: %w", name, err)
	}
	return o, nil
}

func (d *gitDir) read(encoded plumbing.EncodedObject) (*object, error) {
	var at *span
	if size := encoded.Size(); encoded.Type() == plumbing.BlobObject && size >= largeFile && size <= maxObject {
		at = d.spool.reserve(size)
	}
	if at == nil {
		return fromGoGit(encoded)
	}
	content, err := encoded.Reader()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return at.fill(func(w io.Writer) (int64, error) { return io.CopyN(w, content, at.length) })
}

// write syncs each file, which go-git does not: a ref must never outlive its objects.
func (d *gitDir) write(objects []*object) error {
	if len(objects) >= maxLoose {
		return d.writePack(objects)
	}
	for _, o := range objects {
		name := o.id.String()
		err := d.writeObjectFile(name[:2], name[2:], func(file io.Writer) error {
			return deflateFrom(file, func(w io.Writer) error {
				if _, err := fmt.Fprintf(w, "%s %d\x00", o.kind, o.size); err != nil {
					return err
				}
				return o.copyTo(w)
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *gitDir) writePack(objects []*object) error {
	dir := filepath.Join(d.path, "objects", "pack")
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	var index *idxfile.MemoryIndex
	pack, err := writeTemporary(filepath.Join(dir, "pack"), 0o444, func(w io.Writer) (err error) {
		index, err = writeIndexedPack(w, objects)
		return err
	})
	if err != nil {
		return err
	}
	defer os.Remove(pack)
	// go-git looks for packs, and fails on one that has no index yet.
	name := fmt.Sprintf("pack-%x", index.PackfileChecksum)
	err = d.writeObjectFile("pack", name+".idx", func(w io.Writer) error {
		_, err := idxfile.NewEncoder(w).Encode(index)
		return err
	})
	if err != nil {
		return err
	}
	return os.Rename(pack, filepath.Join(dir, name+".pack"))
}

func (d *gitDir) writeObjectFile(dir, name string, write func(io.Writer) error) error {
	dir = filepath.Join(d.path, "objects", dir)
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	return replaceFile(filepath.Join(dir, name), 0o444, write)
}
