package review

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/metalsync/metalsync/internal/forge"
	"github.com/metalsync/metalsync/internal/garbage"
	"github.com/metalsync/metalsync/internal/render"
)

// maxForks is how many pull requests from forks are previewed, the oldest first.
const maxForks = 20

// openPull is what is remembered of an open pull request while its head stays the same.
type openPull struct {
	head string
	// outcome was worked out against the commit base, in a revision.
	outcome  *outcome
	base     string
	revision int
	probes   probes

	// silent is set once it is known to have no comment of ours, and to need none.
	silent  bool
	comment comment
	mark    planMark

	failures backoff
	retryAt  time.Time
	failure  error
}

// show replaces the outcome, and drops the comment that was composed from the old one.
func (p *openPull) show(o *outcome) {
	p.outcome = o
	p.comment = comment{}
}

func (r *Reviewer) reviewOpen(ctx context.Context, open []forge.PullRequest) error {
	var own, forks []forge.PullRequest
	for _, pull := range open {
		if !pull.Fork {
			own = append(own, pull)
		} else if r.o.Forks && len(forks) < maxForks {
			forks = append(forks, pull)
		}
	}
	pulls := slices.Concat(own, forks)
	maps.DeleteFunc(r.open, func(number int, _ *openPull) bool { return !listed(pulls, number) })

	var errs []error
	if r.baseline.Snapshot != r.view.Snapshot {
		r.baseline = newBaseline(r.view.Snapshot)
	}
	for _, pull := range pulls {
		if err := r.review(ctx, r.baseline, pull); err != nil {
			errs = append(errs, fmt.Errorf("pull request %d: %w", pull.Number, err))
			if _, limited := errors.AsType[*forge.RateLimited](err); limited || ctx.Err() != nil {
				break
			}
		}
	}
	return errors.Join(errs...)
}

func listed(pulls []forge.PullRequest, number int) bool {
	return slices.ContainsFunc(pulls, func(p forge.PullRequest) bool { return p.Number == number })
}

func (r *Reviewer) review(ctx context.Context, site baseline, pull forge.PullRequest) error {
	p := r.open[pull.Number]
	if p == nil || p.head != pull.HeadCommit {
		p = &openPull{head: pull.HeadCommit}
		r.open[pull.Number] = p
	}
	err := r.refresh(ctx, site, pull, p)
	if p.outcome == nil {
		return err
	}
	if err != nil && p.outcome.touches && p.outcome.state == forge.Success {
		// An old plan must not keep the status green.
		p.show(noPlan(forge.Pending, "it could not be read from Git, and is tried again"))
		p.base = ""
	}
	return errors.Join(err, r.post(ctx, pull, p))
}

// refresh works the outcome out again, if anything that it depends on has changed.
func (r *Reviewer) refresh(ctx context.Context, site baseline, pull forge.PullRequest, p *openPull) error {
	if p.base == site.Report.Commit && (p.revision == r.view.revision || !p.outcome.observed) && !p.outcome.expired(r.o.Now()) {
		return nil
	}
	if r.o.Now().Before(p.retryAt) {
		return p.failure
	}
	next, err := r.preview(ctx, site, pull, &p.probes)
	if err != nil {
		p.failure = err
		p.retryAt = r.o.Now().Add(p.failures.failed())
		return err
	}
	p.show(next)
	p.base, p.revision = site.Report.Commit, r.view.revision
	p.failures = backoff{}
	return nil
}

// post is called in every round, so what failed is made up for. The client knows what the forge shows.
func (r *Reviewer) post(ctx context.Context, pull forge.PullRequest, p *openPull) error {
	o := p.outcome
	if o.merged {
		return nil
	}
	if o.touches {
		r.merged.expect(pull.Number, o)
	}
	// The status is what guards the branch, so a comment that fails must not keep it back.
	commentErr := r.postComment(ctx, pull, p)
	status := forge.Status{Context: r.o.name(), State: o.state, Description: o.description, URL: pull.URL}
	return errors.Join(commentErr, r.o.Forge.SetPullStatus(ctx, pull, status))
}

func (r *Reviewer) postComment(ctx context.Context, pull forge.PullRequest, p *openPull) error {
	o := p.outcome
	if o.touches {
		p.silent = false
	}
	if p.silent {
		return nil
	}
	if p.comment.body == "" {
		if !o.touches {
			commented, err := r.o.Forge.HasComment(ctx, pull.Number, r.o.name())
			if err != nil {
				return err
			}
			if !commented {
				p.silent = true
				return nil
			}
			r.merged.expect(pull.Number, o)
		}
		review := o.review
		review.WithoutGrant = pull.Ours
		review.Commands = r.o.Commands && !pull.Fork && r.commands.takesCommits(pull)
		defer roomFor(review)()
		p.comment = r.compose(pull.Number, review)
		// The reports of a large fleet are too heavy to keep for every pull request.
		o.review.Before, o.review.After = nil, nil
	}
	return r.commands.postPlan(ctx, pull, p)
}

// roomFor spares a large preview the collector, which would otherwise take half of its time.
func roomFor(review render.Review) (done func()) {
	const large = 1000
	if len(review.Touched) < large {
		return func() {}
	}
	return garbage.Loosen()
}
