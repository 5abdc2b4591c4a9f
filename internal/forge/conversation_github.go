package forge

import (
	"context"
	"net/url"

	"github.com/google/go-github/v93/github"
)

func (g gitHubAPI) activity(ctx context.Context, page int) ([]activePull, int, error) {
	options := &github.PullRequestListOptions{
		ListOptions: github.ListOptions{Page: page, PerPage: activityPage}, State: "all", Sort: "updated", Direction: "desc",
	}
	pulls, next, err := gitHubListing(g.client.PullRequests.List(ctx, g.owner, g.name, options))
	return convertAll(pulls, func(p *github.PullRequest) activePull {
		return activePull{pull: gitHubPull(p), updated: p.GetUpdatedAt().Time}
	}), next, err
}

func (g gitHubAPI) conversation(ctx context.Context, number, page int) ([]Comment, int, error) {
	options := &github.IssueListCommentsOptions{ListOptions: gitHubPageOf(page)}
	all, next, err := gitHubListing(g.client.Issues.ListComments(ctx, g.owner, g.name, number, options))
	return convertAll(all, func(c *github.IssueComment) Comment {
		return Comment{ID: c.GetID(), Author: c.GetUser().GetLogin(), Body: c.GetBody(), Created: c.GetCreatedAt().Time, Updated: c.GetUpdatedAt().Time}
	}), next, err
}

// canWrite reads the base role, which is "write" for a maintainer and "read" for one who triages.
func (g gitHubAPI) canWrite(ctx context.Context, login string) (bool, error) {
	level, _, err := g.client.Repositories.GetPermissionLevel(ctx, g.owner, g.name, url.PathEscape(login))
	if Missing(err) {
		return false, nil
	}
	return level.GetPermission() == "write" || level.GetPermission() == "admin", err
}
