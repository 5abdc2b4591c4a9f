package review

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/forge"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/render"
)

// A rollout is followed for followIdle after the merge, and for as long as followWorking while a
// host is at work or waits for its turn. A dead BMC, or observe mode, never settles.
const (
	followIdle    = 24 * time.Hour
	followWorking = 14 * 24 * time.Hour
)

// rollout is a merged pull request.
type rollout struct {
	pull forge.PullRequest
	// reached is set once the agent acts on the merge. Hosts and files are then what it changed.
	reached      bool
	hosts, files []string
	// revision is that of the comment, and last the snapshot that was looked at.
	revision int
	last     *engine.Snapshot
}

func (r *Reviewer) followRollout(ctx context.Context, ro *rollout) error {
	s, number := r.view.Snapshot, ro.pull.Number
	age := r.o.Now().Sub(ro.pull.MergedAt)
	if !ro.reached && (ro.last == nil || ro.last.Report.Commit != s.Report.Commit) {
		// A failed read does not show that the merge is gone, so it is tried for as long as any rollout lasts.
		if err := r.reach(ctx, ro); err != nil && age <= followWorking {
			return err
		}
		ro.last = s
	}
	switch {
	case !ro.reached && age > followIdle:
		// The merge was pushed away again, or the agent refuses to act on it.
		return r.stopFollowing(ctx, number)
	case !ro.reached || ironicDown(s) && age <= followWorking:
		return nil
	case len(ro.hosts)+len(r.inventories.files(ro.files)) == 0:
		return r.stopFollowing(ctx, number)
	}
	if ro.last == s && ro.revision == r.view.revision && age <= followIdle {
		return nil
	}
	review := render.Review{After: s.Report, Touched: ro.hosts, Files: ro.files, Merged: true, WithoutGrant: ro.pull.Ours, Commands: r.o.Commands}
	overdue := age > followWorking || age > followIdle && !anyWorking(s.Report, ro.hosts)
	review.Expired = overdue && !render.Followed(review)
	return r.postRollout(ctx, ro, review)
}

// postRollout updates the comment once in a revision, and at once when the rollout has ended.
func (r *Reviewer) postRollout(ctx context.Context, ro *rollout, review render.Review) error {
	final := review.Expired || render.Followed(review)
	if !final && ro.revision == r.view.revision {
		ro.last = r.view.Snapshot
		return nil
	}
	number := ro.pull.Number
	c := r.compose(number, review)
	shortened := c.whole != ""
	if err := r.setComment(ctx, number, &c); err != nil {
		if r.o.Now().Sub(ro.pull.MergedAt) > followWorking {
			r.finish(number) // it may have been locked
		}
		return err
	}
	switch {
	case !final:
		ro.revision, ro.last = r.view.revision, r.view.Snapshot
	case shortened:
		r.finish(number)
	default:
		return r.stopFollowing(ctx, number)
	}
	return nil
}

func anyWorking(report *drift.Report, hosts []string) bool {
	return slices.ContainsFunc(hosts, func(name string) bool {
		host := report.Host(name)
		return host != nil && host.Verdict == drift.Working
	})
}

// reach finds out what a merge changed, once the agent acts on it. The merge commit may show more
// than the last preview did, and after a rebase it shows only the last commit, so both count.
func (r *Reviewer) reach(ctx context.Context, ro *rollout) error {
	if ro.pull.MergeCommit == "" {
		return nil // the forge names no commit, so there is nothing to wait for
	}
	s := r.view.Snapshot
	if err := r.branches.fetchBase(ctx, s.Report.Commit); err != nil {
		return err
	}
	if reached, err := r.o.Repo.Contains(s.Report.Commit, ro.pull.MergeCommit); !reached || err != nil {
		return err
	}
	touched, files, err := r.touchedBy(ctx, ro.pull.MergeCommit)
	if _, refused := errors.AsType[refusal](err); err != nil && !refused {
		return err
	}
	declared := hostsByName(s.Inventory)
	otherShard := func(name string) bool { return declared[name] != nil && s.Report.Host(name) == nil }
	hosts := slices.DeleteFunc(append(touched, r.merged.following[ro.pull.Number].Hosts...), otherShard)
	slices.Sort(hosts)
	ro.reached = true
	ro.hosts, ro.files = slices.Compact(hosts), files
	return nil
}

func (r *Reviewer) touchedBy(ctx context.Context, commit string) (hosts, files []string, err error) {
	_, before, after, err := r.branches.change(commit)
	if err != nil || before == nil {
		return nil, nil, err
	}
	files = gitrepo.ChangedFiles(before, after, ownLimits.files)
	was, err := r.inventories.load(ctx, before, nil, ownLimits)
	if err != nil {
		return nil, files, err
	}
	is, err := r.inventories.load(ctx, after, nil, ownLimits)
	if err != nil {
		return nil, files, err
	}
	// A grant that the merge took away starts nothing that could be followed.
	kept := *is
	kept.Grants = slices.Concat(was.Grants, is.Grants)
	return touchedHosts(was, &kept), files, nil
}
