package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/metalsync/metalsync/internal/forge"
	"github.com/metalsync/metalsync/internal/gitrepo"
)

// mergeQueue is GitHub's. It makes a branch for each entry, which holds the entries before it too, and
// waits for the required statuses on that branch's commit.
type mergeQueue struct {
	// moved is set when a webhook has told of such a branch.
	moved   atomic.Bool
	entries map[string]*openPull
}

// IsQueueRef reports whether a ref is that of an entry in the merge queue of a branch.
func IsQueueRef(ref, branch string) bool {
	entry, below := strings.CutPrefix(ref, branchRef("gh-readonly-queue/"+branch+"/"))
	return below && !strings.Contains(entry, "/")
}

// WakeForQueue is Wake after a change to the merge queue.
func (r *Reviewer) WakeForQueue() {
	r.queue.moved.Store(true)
	r.Wake()
}

// reviewQueue gives each entry its status. Without a webhook it goes by the engine's last poll of Git,
// so a site that has no queue pays nothing.
func (r *Reviewer) reviewQueue(ctx context.Context) error {
	if r.queue.moved.Swap(false) {
		if _, err := r.o.Repo.Refs(ctx); err != nil {
			r.queue.moved.Store(true)
			return err
		}
	}
	entries := map[string]*openPull{}
	for ref, commit := range r.o.Repo.LastRefs() {
		if IsQueueRef(ref, r.o.Branch) {
			// Its pull request has been probed already, if it ever is.
			entries[commit] = cmp.Or(r.queue.entries[commit], &openPull{head: commit, probes: probes{done: true}})
		}
	}
	r.queue.entries = entries
	var errs []error
	for _, commit := range slices.Sorted(maps.Keys(entries)) {
		if err := r.reviewEntry(ctx, entries[commit]); err != nil {
			errs = append(errs, fmt.Errorf("commit %.10s in the merge queue: %w", commit, err))
		}
	}
	return errors.Join(errs...)
}

func (r *Reviewer) reviewEntry(ctx context.Context, p *openPull) error {
	err := r.refresh(ctx, r.baseline, forge.PullRequest{HeadCommit: p.head}, p)
	if errors.Is(err, gitrepo.ErrMoved) {
		return nil // it has left the queue
	}
	o := p.outcome
	if err != nil || o.merged {
		return err
	}
	o.review.Before, o.review.After = nil, nil
	return r.o.Forge.SetStatus(ctx, p.head, forge.Status{Context: r.o.name(), State: o.state, Description: o.description})
}
