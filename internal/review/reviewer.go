// Package review keeps a forge's pull requests in step with a site: a comment and a status on
// each open one, the rollout on each merged one, and one pull request each for the drift and for discovery.
// It works from snapshots in a goroutine of its own, writes only what has changed, and never
// pushes to the inventory branch or the status branch.
package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"sync/atomic"
	"time"

	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/forge"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/inventory"
)

// Options configure a Reviewer.
type Options struct {
	Forge *forge.Client
	Repo  *gitrepo.Repo

	Site, Branch, Path, StatusBranch string
	// Forks previews pull requests from forks too. Probe lets branches of the repository itself
	// have their new BMCs read. DriftPullRequest keeps the pull request with the drift report.
	Forks, Probe, DriftPullRequest bool
	// Commands answers commands in comments. SetPause is engine.Engine's.
	Commands bool
	SetPause func(context.Context, journal.Answered, *journal.Pause) error

	// Loader, if set, is the engine's. A preview then reads and plans only what a pull request changes.
	Loader *inventory.Loader
	// Note changes the journal, as engine.Engine's Note does.
	Note func(func(*journal.Site))
	Log  *slog.Logger

	// Poll is how often the forge is asked when nothing wakes the reviewer. The default is 30 s.
	Poll time.Duration
	// Now defaults to the system clock.
	Now func() time.Time
}

const (
	defaultPoll = 30 * time.Second
	// roundGap keeps a stream of webhooks from becoming a stream of requests.
	roundGap = 250 * time.Millisecond
	// What failed is tried again after firstPause, and then after twice as long each time.
	firstPause   = 2 * time.Second
	longestPause = 5 * time.Minute
)

// Reviewer serves one site. Observe and Wake may be called from any goroutine.
type Reviewer struct {
	o      Options
	latest atomic.Pointer[engine.Snapshot]
	woken  chan struct{}

	branches    *branches
	inventories *inventories
	images      imageFinder

	view     view
	baseline baseline
	open     map[int]*openPull
	queue    mergeQueue
	merged   mergedReviews
	drift    driftKeeper
	commands *commands

	discovery *discoveryKeeper
}

// New returns a reviewer that does nothing before Run and the first Observe.
func New(o Options) *Reviewer {
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	o.Poll = cmp.Or(o.Poll, defaultPoll)
	o.Path = path.Clean(o.Path)
	if o.Now == nil {
		o.Now = time.Now
	}
	// The client outlasts a term as the leader, and another agent may have led since the last.
	o.Forge.ForgetAll()
	r := &Reviewer{o: o, woken: make(chan struct{}, 1), open: map[int]*openPull{}, merged: newMergedReviews()}
	r.images = newImageFinder(o.Now)
	r.branches = &branches{&r.o}
	r.inventories = &inventories{o: &r.o, loader: inventory.Loader{KustomizeTimeout: ownLimits.time, Base: o.Loader, OnlyStable: true}}
	r.drift.keeper = keeper{o: &r.o, view: &r.view, branches: r.branches, inventories: r.inventories, wake: r.Wake}
	r.discovery = &discoveryKeeper{keeper: r.drift.keeper}
	r.commands = newCommands(r)
	return r
}

// DriftBranch names the branch of the drift pull request.
func DriftBranch(statusBranch string) string { return statusBranch + "-drift" }

// Observe hands over the latest snapshot. It does not block.
func (r *Reviewer) Observe(s *engine.Snapshot) {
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
	var failures backoff
	for ctx.Err() == nil {
		err := r.round(ctx)
		now := r.o.Now()
		// Nothing cuts gap short. A call of Wake ends what is left of wait.
		gap, wait := roundGap, r.o.Poll
		if r.view.pending {
			wait = min(wait, r.view.next.Sub(now))
		}
		if limited, ok := errors.AsType[*forge.RateLimited](err); ok {
			gap, wait = max(gap, limited.Until.Sub(now)), 0
		} else if err != nil {
			wait = min(wait, failures.failed())
		} else {
			failures = backoff{}
		}
		if err != nil && ctx.Err() == nil {
			r.o.Log.Warn("pull requests are not up to date", "error", err, "retryIn", max(gap, wait))
		}
		sleep(ctx, gap, nil)
		sleep(ctx, wait-gap, r.woken)
	}
}

func sleep(ctx context.Context, d time.Duration, woken <-chan struct{}) {
	select {
	case <-time.After(d):
	case <-woken:
	case <-ctx.Done():
	}
}

type backoff struct{ pause time.Duration }

func (b *backoff) failed() time.Duration {
	b.pause = min(max(2*b.pause, firstPause), longestPause)
	return b.pause
}

// round brings every pull request up to date. One that fails does not hold up the others.
func (r *Reviewer) round(ctx context.Context) error {
	s := r.latest.Load()
	if s == nil || s.Report.Commit == "" {
		return nil
	}
	r.view.holdFor(r.o.Forge.Backlog(), r.o.Now())
	if r.view.advance(s, r.o.Now()) {
		defer func() { r.view.delayNext(r.o.Now()) }()
	}
	open, err := r.commands.listOpen(ctx)
	if err != nil {
		return err
	}
	r.merged.recall(s.Site.Following)
	defer r.remember()
	errs := []error{r.commands.serve(ctx), r.reviewOpen(ctx, open), r.reviewQueue(ctx), r.followClosed(ctx, open)}
	if r.o.DriftPullRequest {
		if err := r.drift.update(ctx, open); err != nil {
			errs = append(errs, fmt.Errorf("the drift pull request: %w", err))
		}
	}
	if err := r.discovery.update(ctx, open); err != nil {
		errs = append(errs, fmt.Errorf("the discovery pull request: %w", err))
	}
	return errors.Join(errs...)
}

// name is that of the comment's marker and of the status.
func (o *Options) name() string { return "metalsync/" + o.Site }

func (o *Options) reportURL() string { return o.Forge.FileURL(o.StatusBranch, "README.md") }
