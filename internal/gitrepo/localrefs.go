package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	gitobject "github.com/go-git/go-git/v5/plumbing/object"
	"github.com/gofrs/flock"
)

// refs reads the files itself, because go-git lists lock files as refs, fails on empty ones, and takes
// a ref that is cut short for a whole one.
func (d *gitDir) refs() (refs, error) {
	// Loose refs come first: git pack-refs deletes one only after it has packed it.
	values, err := d.looseRefs()
	if err != nil {
		return nil, err
	}
	packed, err := d.packedRefs()
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(packed) {
		if line[0] == '#' || line[0] == '^' {
			continue
		}
		value, name, ok := strings.Cut(strings.TrimSpace(line), " ")
		if !ok || !strings.HasSuffix(line, "\n") {
			return nil, errors.New("packed-refs is damaged")
		}
		if _, loose := values[name]; !loose {
			values[name] = value
		}
	}

	result := refs{}
	for name, value := range values {
		if target, symbolic := strings.CutPrefix(value, "ref: "); symbolic {
			value = values[target]
			if !plumbing.IsHash(value) {
				continue
			}
		}
		if !plumbing.IsHash(value) || plumbing.NewHash(value).IsZero() {
			return nil, fmt.Errorf("the ref %s is damaged", name)
		}
		if result[name], err = d.peel(name, plumbing.NewHash(value)); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return result, nil
}

func (d *gitDir) looseRefs() (map[string]string, error) {
	values := map[string]string{}
	root := os.DirFS(d.path)
	err := fs.WalkDir(root, "refs", func(name string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() && !strings.HasSuffix(name, ".lock") && !strings.HasPrefix(e.Name(), ".") {
			var text []byte
			if text, err = fs.ReadFile(root, name); err == nil {
				values[name] = strings.TrimSpace(string(text))
			}
		}
		if errors.Is(err, fs.ErrNotExist) && name != "refs" {
			return nil // deleted or packed just now
		}
		return err
	})
	return values, err
}

func (d *gitDir) packedRefs() (string, error) {
	text, err := os.ReadFile(filepath.Join(d.path, "packed-refs"))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(text), err
}

func (d *gitDir) peel(name string, target id) (ref, error) {
	r := ref{target, target}
	if !strings.HasPrefix(name, "refs/tags/") {
		return r, nil
	}
	if commit, known := d.peeled.Load(target); known {
		return ref{target, commit.(id)}, nil
	}
	for {
		o, err := d.EncodedObject(plumbing.AnyObject, r.commit)
		if err != nil {
			return r, err
		}
		if o.Type() != plumbing.TagObject {
			d.peeled.Store(target, r.commit)
			return r, nil
		}
		tag, err := gitobject.DecodeTag(d, o)
		if err != nil {
			return r, err
		}
		r.commit = tag.Target
	}
}

// updateRef compares and swaps. Our own processes queue on a lock that dies with its holder, and
// Git's lock file keeps out the git binary.
func (d *gitDir) updateRef(ctx context.Context, u update, writeObjects func() error) error {
	queue := flock.New(filepath.Join(d.path, "metalsync.lock"), flock.SetPermissions(0o666))
	if _, err := queue.TryLockContext(ctx, lockPoll); err != nil {
		return err
	}
	defer queue.Close()

	if err := d.admit(u); err != nil || u.old == u.new {
		return err
	}
	if d.checkedOut(u.ref) {
		return fmt.Errorf("%s is checked out there, and a push would leave its files behind", u.ref)
	}
	if err := writeObjects(); err != nil {
		return err
	}
	file := filepath.Join(d.path, filepath.FromSlash(u.ref))
	return rewriteLocked(ctx, file, func() ([]byte, error) {
		if err := d.admit(u); err != nil {
			return nil, err
		}
		if u.new.IsZero() {
			return nil, d.removePacked(ctx, u.ref)
		}
		return []byte(u.new.String() + "\n"), nil
	})
}

func (d *gitDir) admit(u update) error {
	now, err := d.refs()
	if err != nil {
		return err
	}
	return now.admit(u)
}

func (d *gitDir) checkedOut(ref string) bool {
	heads, _ := fs.Glob(os.DirFS(d.path), "worktrees/*/HEAD")
	if !d.bare {
		heads = append(heads, "HEAD")
	}
	for _, head := range heads {
		if text, _ := os.ReadFile(filepath.Join(d.path, head)); strings.TrimSpace(string(text)) == "ref: "+ref {
			return true
		}
	}
	return false
}

func (d *gitDir) removePacked(ctx context.Context, ref string) error {
	return rewriteLocked(ctx, filepath.Join(d.path, "packed-refs"), func() ([]byte, error) {
		packed, err := d.packedRefs()
		var rest []byte
		dropping := false
		for line := range strings.Lines(packed) {
			// A line that starts with "^" belongs to the tag before it.
			if line[0] != '^' {
				dropping = strings.HasSuffix(line, " "+ref+"\n")
			}
			if !dropping {
				rest = append(rest, line...)
			}
		}
		return rest, err
	})
}
