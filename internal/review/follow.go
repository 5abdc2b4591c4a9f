package review

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/metalsync/metalsync/internal/forge"
	"github.com/metalsync/metalsync/internal/journal"
)

// maxRemembered keeps the journal small. The merge commit tells the hosts of a larger change.
const maxRemembered = 10_000

// mergedReviews is what is known of the pull requests whose comments outlast them.
type mergedReviews struct {
	// following is the journal's list as it should be. It is replaced, never changed.
	following map[int]journal.Review
	rollouts  map[int]*rollout
	// finished says when each was finished, so that neither an old journal nor a listing brings it back.
	finished map[int]time.Time
	// searched is the inventory commit at which merges were last looked for. searchAgain is when
	// the second look is due, or zero once it has been taken.
	searched    string
	searchAgain time.Time
}

func newMergedReviews() mergedReviews {
	return mergedReviews{following: map[int]journal.Review{}, rollouts: map[int]*rollout{}, finished: map[int]time.Time{}}
}

func (m *mergedReviews) set(number int, hosts []string) {
	if len(hosts) > maxRemembered {
		hosts = nil
	}
	if old, known := m.following[number]; !known || !slices.Equal(old.Hosts, hosts) {
		m.following = maps.Clone(m.following)
		m.following[number] = journal.Review{Hosts: hosts}
	}
}

// expect notes an open pull request that has a comment. Without a plan it keeps the hosts of the last.
func (m *mergedReviews) expect(number int, o *outcome) {
	delete(m.finished, number)
	if _, known := m.following[number]; !known || !o.touches || o.review.NoPlan == "" {
		m.set(number, o.review.Touched)
	}
}

func (m *mergedReviews) recall(stored map[int]journal.Review) {
	for number, review := range stored {
		_, known := m.following[number]
		if _, finished := m.finished[number]; !known && !finished {
			m.set(number, review.Hosts)
		}
	}
}

func (r *Reviewer) finish(number int) {
	m, now := &r.merged, r.o.Now()
	m.following = maps.Clone(m.following)
	delete(m.following, number)
	delete(m.rollouts, number)
	maps.DeleteFunc(m.finished, func(_ int, at time.Time) bool { return now.Sub(at) > 2*followIdle })
	m.finished[number] = now
	r.o.Forge.Forget(number, r.o.name())
}

// remember asks until a snapshot shows the list, because a note is lost if the journal is read again.
func (r *Reviewer) remember() {
	following := r.merged.following
	same := func(a, b journal.Review) bool { return slices.Equal(a.Hosts, b.Hosts) }
	if r.o.Note != nil && !ironicDown(r.view.Snapshot) && !maps.EqualFunc(following, r.view.Site.Following, same) {
		r.o.Note(func(site *journal.Site) { site.Following = following })
	}
}

// followClosed keeps up the comments of pull requests that are open no longer.
func (r *Reviewer) followClosed(ctx context.Context, open []forge.PullRequest) error {
	errs := []error{r.findMerged(ctx)}
	for _, number := range slices.Sorted(maps.Keys(r.merged.following)) {
		if listed(open, number) {
			continue
		}
		if err := r.follow(ctx, number); err != nil {
			errs = append(errs, fmt.Errorf("pull request %d: %w", number, err))
		}
	}
	return errors.Join(errs...)
}

// findMerged looks for pull requests that were merged before they had a comment. It looks when the
// inventory branch has moved, and once more a little later: a forge records a merge after its push.
func (r *Reviewer) findMerged(ctx context.Context) error {
	m := &r.merged
	commit, now := r.view.Report.Commit, r.o.Now()
	moved := m.searched != commit
	if !moved && (m.searchAgain.IsZero() || now.Before(m.searchAgain)) {
		return nil
	}
	closed, err := r.o.Forge.ClosedPullRequests(ctx, r.o.Branch, 1)
	if err != nil {
		return err
	}
	for _, pull := range closed {
		_, known := m.following[pull.Number]
		_, finished := m.finished[pull.Number]
		if known || finished || !pull.Merged || now.Sub(pull.MergedAt) > followIdle {
			continue
		}
		commented, err := r.o.Forge.HasComment(ctx, pull.Number, r.o.name())
		if err != nil {
			return err
		}
		if commented {
			r.finish(pull.Number)
		} else {
			m.set(pull.Number, nil)
			m.rollouts[pull.Number] = &rollout{pull: pull}
		}
	}
	m.searched = commit
	m.searchAgain = time.Time{}
	if moved {
		m.searchAgain = now.Add(updateInterval)
	}
	return nil
}

func (r *Reviewer) follow(ctx context.Context, number int) error {
	if r.merged.rollouts[number] == nil {
		pull, err := r.o.Forge.PullRequest(ctx, number)
		switch {
		case err != nil && !forge.Missing(err):
			return err
		case pull.Open && pull.BaseBranch == r.o.Branch:
			return nil // it slipped between two pages of the listing
		case !pull.Merged || pull.BaseBranch != r.o.Branch:
			return r.stopFollowing(ctx, number)
		}
		if pull.MergedAt.IsZero() {
			pull.MergedAt = r.o.Now()
		}
		r.merged.rollouts[number] = &rollout{pull: pull}
	}
	return r.followRollout(ctx, r.merged.rollouts[number])
}

// stopFollowing is for a pull request whose comment links to no plan that is still needed.
func (r *Reviewer) stopFollowing(ctx context.Context, number int) error {
	err := r.branches.dropPlan(ctx, number)
	if err == nil {
		r.finish(number)
	}
	return err
}
