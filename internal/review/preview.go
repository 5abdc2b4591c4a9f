package review

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/forge"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/render"
	"github.com/metalsync/metalsync/inventory"
)

// outcome is what an open pull request is to show.
type outcome struct {
	review      render.Review
	state       forge.State
	description string
	awaited     awaited
	// touches is set if it is known to change the inventory. Only then does it get a comment.
	touches bool
	// observed is set if it depends on Ironic and the BMCs, and not on Git alone.
	observed bool
	// merged is set if the base holds the head, and there is nothing to show.
	merged bool
	// expires is when an image that was missing is to be looked for again, or zero.
	expires time.Time
}

func (o *outcome) expired(now time.Time) bool { return !o.expires.IsZero() && !now.Before(o.expires) }

// baseline is a snapshot with the preview of its own inventory, which pull requests share.
type baseline struct {
	*engine.Snapshot
	before func() *drift.Report
}

func newBaseline(s *engine.Snapshot) baseline {
	return baseline{s, sync.OnceValue(func() *drift.Report {
		report, _ := s.Preview(s.Inventory, nil)
		return report
	})}
}

func noPlan(state forge.State, why string) *outcome {
	return &outcome{review: render.Review{NoPlan: why}, state: state, description: "No plan: " + why, touches: true}
}

func outcomeOf(review render.Review) *outcome {
	passes, description := render.ReviewStatus(review)
	o := &outcome{review: review, state: forge.Success, description: description, awaited: awaitedBy(review), touches: true}
	if !passes {
		o.state = forge.Failure
	}
	return o
}

// preview works out what merging would do. An error means that it should be tried again.
func (r *Reviewer) preview(ctx context.Context, site baseline, pull forge.PullRequest, probed *probes) (*outcome, error) {
	base := site.Report.Commit
	if err := r.branches.fetchBase(ctx, base); err != nil {
		return nil, err
	}
	if err := r.o.Repo.Fetch(ctx, pull.HeadCommit); err != nil {
		return nil, err
	}
	if merged, err := r.o.Repo.Contains(base, pull.HeadCommit); merged || err != nil {
		return &outcome{merged: true}, err
	}
	before, err := r.o.Repo.Tree(base)
	if err != nil {
		return nil, err
	}
	after, err := r.o.Repo.Merge(base, pull.HeadCommit)
	if err != nil {
		return r.unmergeable(err)
	}
	l := ownLimits
	if pull.Fork {
		l = forkLimits
	}
	changed := gitrepo.ChangedFiles(before, after, l.files)
	inv, err := r.inventories.load(ctx, after, changed, l)
	if refused, ok := errors.AsType[refusal](err); ok {
		return noPlan(forge.Failure, string(refused)), nil
	}
	if err != nil {
		return nil, err
	}
	if pull.Fork || !r.o.Probe {
		probed = &probes{done: true}
	}
	o := r.compare(ctx, site, inv, changed, probed)
	if o.observed && o.review.NoPlan == "" {
		o = r.withImages(ctx, site, inv, pull, o)
	}
	return o, ctx.Err()
}

// withImages adds to an outcome what is wrong with the images that it would deploy.
func (r *Reviewer) withImages(ctx context.Context, site baseline, inv *inventory.Inventory, pull forge.PullRequest, o *outcome) *outcome {
	review := o.review
	if review.Images = r.images.judge(ctx, site.Snapshot, proposedImages(site.Snapshot, inv, review), pull.Fork); len(review.Images) == 0 {
		return o
	}
	o = outcomeOf(review)
	o.observed = true
	if slices.ContainsFunc(review.Images, func(image render.Image) bool { return image.Problem != "" }) {
		o.expires = r.o.Now().Add(missingFor)
	}
	return o
}

// compare holds the inventory that a merge would give against the site's.
func (r *Reviewer) compare(ctx context.Context, site baseline, inv *inventory.Inventory, changed []string, probed *probes) *outcome {
	review := render.Review{Touched: touchedHosts(site.Inventory, inv, site.Report.StaleGrants...), Files: changed}
	if len(review.Touched) == 0 && len(r.inventories.files(changed)) == 0 && sameProblems(site.Inventory.Problems, inv.Problems) {
		// It has a status all the same, or it could not be merged where one is required.
		o := noPlan(forge.Success, "it no longer changes the inventory")
		o.touches = false
		o.description = "Does not change the inventory"
		return o
	}
	if ironicDown(site.Snapshot) {
		return r.unobserved(site, inv, review)
	}
	return r.observed(ctx, site, inv, review, probed)
}

func (r *Reviewer) unmergeable(err error) (*outcome, error) {
	if errors.Is(err, gitrepo.ErrNotFetched) {
		return nil, err
	}
	conflict, ok := errors.AsType[*gitrepo.Conflict](err)
	if !ok {
		r.o.Log.Warn("a pull request cannot be merged", "error", err)
		return noPlan(forge.Failure, "it cannot be merged into the base branch"), nil
	}
	o := outcomeOf(render.Review{Conflict: conflict.Files})
	o.touches = len(r.inventories.files(conflict.Files)) > 0
	return o, nil
}

// unobserved is never green: without Ironic nobody can say what the change destroys.
func (r *Reviewer) unobserved(site baseline, inv *inventory.Inventory, review render.Review) *outcome {
	const why = "Ironic cannot be compared with at the moment"
	review.Before = &drift.Report{Problems: site.Inventory.Problems}
	review.After = &drift.Report{Site: r.o.Site, Problems: inv.Problems}
	review.NoPlan = why
	o := outcomeOf(review)
	o.observed = true
	if o.state == forge.Success {
		o.state, o.description = forge.Pending, "No plan: "+why
	}
	return o
}

func (r *Reviewer) observed(ctx context.Context, site baseline, inv *inventory.Inventory, review render.Review, probed *probes) *outcome {
	untouched := func(host *inventory.Host) bool {
		_, touched := slices.BinarySearch(review.Touched, host.Name)
		return !touched
	}
	defer roomFor(review)()
	go site.before() // the two previews cost the same, and need not wait for each other
	after, unread := site.Preview(inv, probed.validFor(inv))
	unread = slices.DeleteFunc(unread, untouched)
	if len(unread) > 0 && !probed.done {
		r.probe(ctx, site.Snapshot, unread[:min(len(unread), maxProbes)], probed)
		after, unread = site.Preview(inv, probed.readings)
		unread = slices.DeleteFunc(unread, untouched)
	}
	for _, host := range unread {
		review.Unprobed = append(review.Unprobed, host.Name)
	}
	review.Before, review.After = site.before(), after
	// The others belong to another shard.
	review.Touched = slices.DeleteFunc(review.Touched, func(name string) bool {
		return review.Before.Host(name) == nil && after.Host(name) == nil
	})
	review.Granted = granted(inv, after)
	review.Drives = driveDifferences(site.Inventory, inv, review.Touched)
	o := outcomeOf(review)
	o.observed = true
	return o
}

// granted names the hosts whose grants may yet be acted on.
func granted(inv *inventory.Inventory, report *drift.Report) []string {
	living := map[string]int{}
	for _, g := range inv.Grants {
		living[g.Host]++
	}
	for _, g := range report.StaleGrants {
		living[g.Host]--
	}
	maps.DeleteFunc(living, func(_ string, n int) bool { return n <= 0 })
	return slices.Sorted(maps.Keys(living))
}
