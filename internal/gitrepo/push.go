package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// update moves one ref. A zero id is an absent ref.
type update struct {
	ref      string
	old, new id
	from     *store
	// unpushed reports whether a commit was made here and has not been pushed.
	unpushed func(id) bool
}

// Push moves a ref from one commit to another, which need not descend from it. An old of "" means
// that the ref must not exist, and a new of "" deletes it.
//
// ErrRejected means that the ref was not at old, even if it was at new. After any other error the
// ref may or may not have moved.
func (r *Repo) Push(ctx context.Context, ref, old, new string) error {
	if !strings.HasPrefix(ref, "refs/") || plumbing.ReferenceName(ref).Validate() != nil {
		return fmt.Errorf("%q is not a full and valid ref name", ref)
	}
	u := update{ref: ref, from: r.store.Load(), unpushed: r.usage.isUnpushed}
	if old != "" {
		var err error
		if u.old, err = parseID(old); err != nil {
			return err
		}
	}
	if new != "" {
		c, err := r.commit(u.from, new)
		if err != nil {
			return err
		}
		u.new = c.id
	}
	err := r.request(ctx, "push", func(ctx context.Context) error { return r.remote.push(ctx, u) })
	if err == nil && new != "" {
		r.usage.pushed(u.from, u.new)
	}
	return err
}

// objects returns what a remote lacks, given the commits that it has. Nothing comes before what
// it refers to, except that merged lines of history may interleave.
func (u update) objects(remoteHas func(commit id) bool) ([]*object, error) {
	if u.new.IsZero() {
		return nil, nil
	}
	var commits []*object
	err := walkCommits(u.from, []id{u.new}, remoteHas, func(c *object) error {
		commits = append(commits, c)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("the remote lacks history that is not here either: %w", err)
	}
	slices.Reverse(commits)
	diff := treeDiff{from: u.from, seen: map[id]bool{}}
	for _, c := range commits {
		var before id
		if len(c.parents) > 0 {
			if parent := u.from.find(c.parents[0]); parent != nil {
				before = parent.tree
			}
		}
		if err := diff.add(entry{mode: filemode.Dir, id: before}, entry{mode: filemode.Dir, id: c.tree}); err != nil {
			return nil, err
		}
	}
	return append(diff.objects, commits...), nil
}

// treeDiff collects the objects of new trees that their earlier versions lack.
type treeDiff struct {
	from    *store
	seen    map[id]bool
	objects []*object
}

func (d *treeDiff) add(before, after entry) error {
	if before.id == after.id || d.seen[after.id] || after.mode == filemode.Submodule {
		return nil
	}
	d.seen[after.id] = true
	o, err := d.from.get(after.kind(), after.id)
	if err != nil {
		return err
	}
	if after.isDir() {
		olds, oldErr := d.from.list(dirID(before))
		news, newErr := d.from.list(after.id)
		if err := errors.Join(oldErr, newErr); err != nil {
			return err
		}
		for _, e := range news {
			if err := d.add(olds.find(e.name), e); err != nil {
				return err
			}
		}
	}
	d.objects = append(d.objects, o)
	return nil
}
