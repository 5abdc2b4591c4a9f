package forge

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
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

func giteaWrites(mode gitea.AccessMode) bool {
	return mode == gitea.AccessModeWrite || mode == gitea.AccessModeAdmin || mode == gitea.AccessModeOwner
}

func (g giteaAPI) canWrite(ctx context.Context, login string) (bool, error) {
	rights, _, err := g.with(ctx).CollaboratorPermission(g.owner, g.name, login)
	switch {
	case hasStatus(err, http.StatusForbidden):
		return g.assignableWriter(ctx, login)
	case Missing(err):
		return false, nil
	}
	return rights != nil && giteaWrites(rights.Permission), err
}

// assignableWriter serves an account that is no administrator. The assignees are the writers, and
// the members of teams that may read pull requests. So they tell only where every team may write.
func (g giteaAPI) assignableWriter(ctx context.Context, login string) (bool, error) {
	assignees, _, err := g.with(ctx).GetAssignees(g.owner, g.name)
	if err != nil || !slices.ContainsFunc(assignees, func(u *gitea.User) bool { return strings.EqualFold(u.UserName, login) }) {
		return false, err
	}
	teams, _, err := g.with(ctx).GetRepoTeams(g.owner, g.name)
	if hasStatus(err, http.StatusMethodNotAllowed) {
		return true, nil // a person owns the repository, and it has no teams
	}
	readsOnly := func(t *gitea.Team) bool {
		return !giteaWrites(t.Permission) && !giteaWrites(gitea.AccessMode(t.UnitsMap["repo.code"]))
	}
	if hasStatus(err, http.StatusForbidden) || slices.ContainsFunc(teams, readsOnly) {
		return false, ErrAccessHidden
	}
	return true, err
}
