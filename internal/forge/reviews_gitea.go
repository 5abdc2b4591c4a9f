package forge

import (
	"context"

	"code.gitea.io/sdk/gitea"
)

func (g giteaAPI) reviews(ctx context.Context, number int) (reviews []review, err error) {
	// This listing has no link to its next page, so only an empty one ends it.
	all, err := allPages(func(page int) ([]*gitea.PullReview, int, error) {
		items, _, err := g.with(ctx).ListPullReviews(g.owner, g.name, int64(number), gitea.ListPullReviewsOptions{ListOptions: giteaPageOf(page)})
		if len(items) == 0 {
			return nil, 0, err
		}
		return items, page + 1, err
	})
	for _, r := range all {
		if r != nil && (r.State == gitea.ReviewStateApproved || r.State == gitea.ReviewStateRequestChanges) {
			reviews = append(reviews, review{Approval{giteaLogin(r.Reviewer), r.CommitID}, r.State == gitea.ReviewStateApproved && !r.Dismissed && !r.Stale})
		}
	}
	return reviews, err
}

func (g giteaAPI) mergeBases(ctx context.Context, number int) ([]string, error) {
	p, _, err := g.with(ctx).GetPullRequest(g.owner, g.name, int64(number))
	if err != nil || p == nil {
		return nil, err
	}
	return []string{p.MergeBase}, nil
}
