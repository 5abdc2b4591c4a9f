// Package review keeps a forge's pull requests in step with a site: a comment and a status on
// each open one, the rollout on each merged one, and one pull request that carries the drift.
// It works from snapshots in a goroutine of its own, writes only what has changed, and never
// pushes to the inventory branch or the status branch.
package review

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/metalsync/metalsync/internal/forge"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/pass"
)

// Options configure a Reviewer.
type Options struct {
	Forge *forge.Client
	Repo  *gitrepo.Repo

	Site, Branch, Path, StatusBranch string
	// Forks previews pull requests from forks too. Probe lets branches of the repository itself
	// have their new BMCs read. DriftPullRequest keeps the pull request with the drift report.
	Forks, Probe, DriftPullRequest bool

	// Note changes the journal, as pass.Engine's Note does.
	Note func(func(*journal.Site))
	Log  *slog.Logger

	// Poll is how often the forge is asked when nothing wakes the reviewer. The default is 30 s.
	Poll time.Duration
	// Now defaults to the system clock.
	Now func() time.Time
}

// Reviewer serves one site. Observe and Wake may be called from any goroutine.
type Reviewer struct {
	o      Options
	latest atomic.Pointer[pass.Snapshot]
	woken  chan struct{}
}

// New returns a reviewer that does nothing before Run and the first Observe.
func New(o Options) *Reviewer {
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	o.Poll = cmp.Or(o.Poll, 30*time.Second)
	return &Reviewer{o: o, woken: make(chan struct{}, 1)}
}

// DriftBranch names the branch of the drift pull request.
func DriftBranch(statusBranch string) string { return statusBranch + "-drift" }

// Observe hands over the latest snapshot. It does not block.
func (r *Reviewer) Observe(s *pass.Snapshot) {
	r.latest.Store(s)
	r.Wake()
}

// Wake makes the reviewer look at the forge. It does not block, and a burst is served once.
func (r *Reviewer) Wake() {
	select {
	case r.woken <- struct{}{}:
	default:
	}
}

// Run works until the context ends.
func (r *Reviewer) Run(ctx context.Context) {
	for ctx.Err() == nil {
		if _, err := r.o.Forge.OpenPullRequests(ctx, r.o.Branch); err != nil && !errors.Is(err, ctx.Err()) {
			r.o.Log.Warn("pull requests could not be listed", "error", err)
		}
		select {
		case <-r.woken:
		case <-time.After(r.o.Poll):
		case <-ctx.Done():
		}
	}
}
