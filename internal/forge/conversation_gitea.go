package forge

import (
	"cmp"
	"context"
	"time"

	"code.gitea.io/sdk/gitea"
)

func (g giteaAPI) activity(ctx context.Context, page int) ([]activePull, int, error) {
	options := gitea.ListPullRequestsOptions{
		ListOptions: gitea.ListOptions{Page: page, PageSize: activityPage}, State: gitea.StateAll, Sort: "recentupdate",
	}
	pulls, next, err := giteaListing(g.with(ctx).ListRepoPullRequests(g.owner, g.name, options))
	return convertAll(pulls, func(p *gitea.PullRequest) activePull {
		return activePull{giteaPull(p), *cmp.Or(p.Updated, &time.Time{}), p.Comments}
	}), next, err
}

func (g giteaAPI) conversation(ctx context.Context, number, page int) ([]Comment, int, error) {
	options := gitea.ListIssueCommentOptions{ListOptions: giteaPageOf(page)}
	all, next, err := giteaListing(g.with(ctx).ListIssueComments(g.owner, g.name, int64(number), options))
	return convertAll(all, func(c *gitea.Comment) Comment {
		return Comment{ID: c.ID, Author: giteaLogin(c.Poster), Body: c.Body, Created: c.Created, Updated: c.Updated}
	}), next, err
}
