package forge

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/go-github/v93/github"
)

func (g gitHubAPI) reviews(ctx context.Context, number int) (reviews []review, err error) {
	all, err := allPages(func(page int) ([]*github.PullRequestReview, int, error) {
		return gitHubListing(g.client.PullRequests.ListReviews(ctx, g.owner, g.name, number, new(gitHubPageOf(page))))
	})
	for _, r := range all {
		if state := r.GetState(); state != "COMMENTED" && state != "PENDING" {
			reviews = append(reviews, review{Approval{r.GetUser().GetLogin(), r.GetCommitID()}, state == "APPROVED"})
		}
	}
	return reviews, err
}

const gitHubMostCommits = 250

// mergeBases works them out from the commits, since GitHub names only a tip of the base branch.
func (g gitHubAPI) mergeBases(ctx context.Context, number int) (bases []string, err error) {
	own, err := allPages(func(page int) ([]*github.RepositoryCommit, int, error) {
		return gitHubListing(g.client.PullRequests.ListCommits(ctx, g.owner, g.name, number, new(gitHubPageOf(page))))
	})
	if len(own) >= gitHubMostCommits {
		return nil, fmt.Errorf("GitHub lists only %d of its commits: bring the grant by a shorter pull request", gitHubMostCommits)
	}
	for _, commit := range own {
		for _, parent := range commit.Parents {
			if !slices.ContainsFunc(own, func(c *github.RepositoryCommit) bool { return c.GetSHA() == parent.GetSHA() }) {
				bases = append(bases, parent.GetSHA())
			}
		}
	}
	return bases, err
}
