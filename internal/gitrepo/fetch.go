package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-git/go-git/v5/plumbing"
)

// extent is how much of a commit is needed.
type extent int

const (
	tipOnly extent = iota
	withHistory
)

func (s *store) holds(commit id, e extent) bool {
	if e == withHistory {
		return s.hasHistory(commit)
	}
	return s.has(commit)
}

type fetchRequest struct {
	wants  []id
	extent extent
	// recent are commits that the remote probably has too.
	recent []id
	// into is a layer over what we have.
	into *store
	// boundary is set by a remote that is itself a shallow clone: the commits whose parents it lacks.
	boundary []id
	// branchOf is empty for a commit whose branch is not known. overtaken are those that catchUp has replaced.
	branchOf  func(id) string
	overtaken []id
}

// Fetch makes commits that the remote advertises available, with their history. It makes no
// request if they already are.
func (r *Repo) Fetch(ctx context.Context, commits ...string) error {
	return r.fetch(ctx, commits, withHistory)
}

// FetchTip is Fetch without the history. Committing and pushing on top of the commit work.
func (r *Repo) FetchTip(ctx context.Context, commit string) error {
	return r.fetch(ctx, []string{commit}, tipOnly)
}

func (r *Repo) fetch(ctx context.Context, commits []string, e extent) error {
	req, err := r.receive(ctx, commits, e)
	if err != nil {
		return err
	}
	return req.missed()
}

// receive returns the request as it was served.
func (r *Repo) receive(ctx context.Context, commits []string, e extent) (*fetchRequest, error) {
	r.adding.RLock()
	defer r.adding.RUnlock()
	s := r.store.Load()
	if r.cache != nil {
		r.cache.loaded.Do(func() { r.usage.shared(r.cache.load(s)...) })
	}

	req := &fetchRequest{extent: e, into: newStore(s), recent: r.usage.sharedTips(), branchOf: r.usage.branchOf}
	for _, commit := range commits {
		name, err := parseID(commit)
		if err != nil {
			return nil, err
		}
		r.usage.use(name, e)
		if !s.holds(name, e) && !slices.Contains(req.wants, name) {
			req.wants = append(req.wants, name)
		}
	}
	if len(req.wants) == 0 {
		return req, nil
	}
	err := r.request(ctx, "fetch", func(ctx context.Context) error {
		if err := r.remote.fetch(ctx, req); err != nil {
			return err
		}
		return req.check()
	})
	if err != nil {
		return nil, err
	}
	if e == withHistory && slices.ContainsFunc(slices.Concat(req.wants, req.overtaken), s.has) {
		// This history was left out and is needed after all, so it is no reason to trim again.
		r.usage.needed(req.into)
	}
	r.absorb(req.into)
	r.usage.shared(req.wants...)
	return req, nil
}

func (r *Repo) absorb(layer *store) {
	layer.under.addAll(layer.all())
	if r.cache != nil {
		r.cache.stale.Store(true)
	}
}

// check keeps an answer with holes out of the store, where it would never be asked for again.
func (req *fetchRequest) check() error {
	seen := map[id]bool{}
	walk := treeWalk{
		from: req.into,
		skip: func(name id) bool { return seen[name] || req.into.under.has(name) },
		visit: func(_ string, o *object) error {
			seen[o.id] = true
			return nil
		},
	}
	for _, want := range req.wants {
		c, err := req.into.get(plumbing.CommitObject, want)
		if err == nil {
			err = walk.commit(c)
		}
		if err == nil && len(req.boundary) == 0 && !req.into.holds(want, req.extent) {
			err = errors.New("part of the history is missing")
		}
		if err != nil {
			return fmt.Errorf("commit %s did not arrive whole: %w", want, err)
		}
	}
	return nil
}

// copyFrom serves the request from a remote whose objects can be read directly.
func (req *fetchRequest) copyFrom(ctx context.Context, offered refs, from source) error {
	req.catchUp(offered)
	for _, want := range req.wants {
		if _, err := offered.offering(want); err != nil {
			return err
		}
	}
	versions := pathVersions{byPath: map[string]pathVersion{}}
	walk := treeWalk{from: from, skip: req.into.has, visit: func(path string, o *object) error {
		if !req.into.has(o.id) {
			versions.add(req.into, path, o)
		}
		if req.into.bytes() > maxFetch {
			return errFetchTooLarge
		}
		return ctx.Err()
	}}
	// The history of a commit is done when it is all here, or as much of it as the remote has.
	beyond := map[id]bool{}
	stop := func(c id) bool { return beyond[c] || req.into.knownDeep(c) }
	for _, c := range req.recent {
		req.into.under.holds(c, req.extent) // fills in what knownDeep knows
	}
	return walkCommits(from, req.wants, stop, func(c *object) error {
		if req.extent == tipOnly || slices.Contains(req.boundary, c.id) {
			for _, parent := range c.parents {
				beyond[parent] = true
			}
		}
		return walk.commit(c)
	})
}
