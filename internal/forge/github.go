package forge

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/google/go-github/v93/github"
)

const botSuffix = "[bot]"

func gitHubPageOf(page int) github.ListOptions { return github.ListOptions{Page: page, PerPage: 100} }

type gitHubAPI struct {
	repository
	client *github.Client
}

func newGitHub(repo repository, web *http.Client) (api, error) {
	base := repo.api + "/"
	client, err := github.NewClient(github.WithHTTPClient(web), github.WithURLs(&base, &base),
		github.WithUserAgent("metalsync"), github.WithDisableRateLimitCheck())
	return gitHubAPI{repo, client}, err
}

func (g gitHubAPI) login(ctx context.Context) (string, error) {
	user, _, err := g.client.Users.Get(ctx, "")
	if hasStatus(err, http.StatusForbidden) {
		return g.installationLogin(ctx)
	}
	return user.GetLogin(), err
}

// installationLogin names the bot behind the token of an app or a workflow. The REST API refuses
// to, but GraphQL does not.
func (g gitHubAPI) installationLogin(ctx context.Context) (string, error) {
	endpoint := strings.TrimSuffix(g.api, "/v3") + "/graphql"
	req, err := g.client.NewRequest(ctx, http.MethodPost, endpoint, map[string]string{"query": "{viewer{login}}"})
	if err != nil {
		return "", err
	}
	var reply struct {
		Data   struct{ Viewer struct{ Login string } }
		Errors []struct{ Message string }
	}
	if _, err := g.client.Do(req, &reply); err != nil {
		return "", err
	}
	if reply.Data.Viewer.Login == "" {
		return "", fmt.Errorf("GraphQL names no viewer: %s", asTitle(fmt.Sprint(reply.Errors), maxMessage))
	}
	// The REST API always gives a bot's login this suffix. GraphQL does not always.
	return strings.TrimSuffix(reply.Data.Viewer.Login, botSuffix) + botSuffix, nil
}

func (g gitHubAPI) checkWritable(ctx context.Context, login string) error {
	repo, _, err := g.client.Repositories.Get(ctx, g.owner, g.name)
	switch {
	case err != nil:
		return err
	case repo.GetArchived():
		return errArchived
	case !repo.GetPermissions().GetPush() && !strings.HasSuffix(login, botSuffix):
		// For an installation every permission here is false, whatever it may do.
		return errReadOnly
	}
	return nil
}

func (g gitHubAPI) pulls(ctx context.Context, base string, which listing, page int) ([]pull, int, error) {
	options := &github.PullRequestListOptions{ListOptions: gitHubPageOf(page), Base: base, State: "open", Sort: "created", Direction: "asc"}
	if which == closedLatestFirst {
		options.State, options.Sort, options.Direction = "closed", "updated", "desc"
	}
	pulls, next, err := gitHubListing(g.client.PullRequests.List(ctx, g.owner, g.name, options))
	return convertAll(pulls, gitHubPull), next, err
}

func (g gitHubAPI) pull(ctx context.Context, number int) (pull, error) {
	p, _, err := g.client.PullRequests.Get(ctx, g.owner, g.name, number)
	return gitHubPull(p), err
}

func (g gitHubAPI) createPull(ctx context.Context, head, base, title, body string) (pull, error) {
	p, _, err := g.client.PullRequests.Create(ctx, g.owner, g.name, github.CreatePullRequest{Head: head, Base: base, Title: &title, Body: &body})
	return gitHubPull(p), err
}

func (g gitHubAPI) editPull(ctx context.Context, number int, title, body string) error {
	_, _, err := g.client.PullRequests.Edit(ctx, g.owner, g.name, number, &github.PullRequest{Title: &title, Body: &body})
	return err
}

func (g gitHubAPI) closePull(ctx context.Context, number int) error {
	_, _, err := g.client.PullRequests.Edit(ctx, g.owner, g.name, number, &github.PullRequest{State: new("closed")})
	return err
}

func (g gitHubAPI) comments(ctx context.Context, number, page int) ([]comment, int, error) {
	options := &github.IssueListCommentsOptions{ListOptions: gitHubPageOf(page)}
	all, next, err := gitHubListing(g.client.Issues.ListComments(ctx, g.owner, g.name, number, options))
	return convertAll(all, func(c *github.IssueComment) comment {
		return comment{c.GetID(), c.GetUser().GetLogin(), c.GetBody()}
	}), next, err
}

func (g gitHubAPI) createComment(ctx context.Context, number int, body string) (int64, error) {
	c, _, err := g.client.Issues.CreateComment(ctx, g.owner, g.name, number, github.IssueCommentRequest{Body: body})
	return c.GetID(), err
}

func (g gitHubAPI) editComment(ctx context.Context, _ int, id int64, body string) error {
	_, _, err := g.client.Issues.UpdateComment(ctx, g.owner, g.name, id, github.IssueCommentRequest{Body: body})
	return err
}

func (g gitHubAPI) status(ctx context.Context, at place, name string) (Status, error) {
	all, err := allPages(func(page int) ([]*github.RepoStatus, int, error) {
		return gitHubListing(g.client.Repositories.ListStatuses(ctx, g.owner, g.name, at.commit, new(gitHubPageOf(page))))
	})
	// The newest comes first, and contexts ignore case.
	for _, s := range all {
		if strings.EqualFold(s.GetContext(), name) {
			return Status{name, State(s.GetState()), s.GetDescription(), s.GetTargetURL()}, nil
		}
	}
	return Status{}, err
}

func (g gitHubAPI) setStatus(ctx context.Context, at place, s Status) error {
	status := github.RepoStatus{State: new(string(s.State)), Context: &s.Context, Description: &s.Description}
	if s.URL != "" {
		status.TargetURL = &s.URL
	}
	_, _, err := g.client.Repositories.CreateStatus(ctx, g.owner, g.name, at.commit, status)
	return err
}

func gitHubListing[T any](items []*T, resp *github.Response, err error) ([]*T, int, error) {
	if err != nil {
		return nil, 0, err
	}
	return items, resp.NextPage, nil
}

func gitHubPull(p *github.PullRequest) pull {
	head, base := p.GetHead(), p.GetBase()
	return pull{PullRequest{
		Number: p.GetNumber(), Title: p.GetTitle(), Body: p.GetBody(), URL: p.GetHTMLURL(),
		HeadCommit: head.GetSHA(), HeadBranch: head.GetRef(), BaseBranch: base.GetRef(), MergeCommit: p.GetMergeCommitSHA(),
		// The repository of a deleted fork is null.
		Fork: head.GetRepo() == nil || head.GetRepo().GetID() != base.GetRepo().GetID(),
		Open: p.GetState() == "open", Merged: !p.GetMergedAt().IsZero(), MergedAt: p.GetMergedAt().UTC(),
	}, p.GetUser().GetLogin()}
}
