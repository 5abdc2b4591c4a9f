package forge

import (
	"context"
	"net/http"
	"strings"

	"code.gitea.io/sdk/gitea"
)

// giteaPageOf asks for the most that Gitea gives by default.
func giteaPageOf(page int) gitea.ListOptions { return gitea.ListOptions{Page: page, PageSize: 50} }

type giteaAPI struct {
	repository
	http *http.Client
}

// with makes a client for one call, because the library keeps the context in the client.
func (g giteaAPI) with(ctx context.Context) *gitea.Client {
	// These options cannot fail, and without a version the library makes no request of its own.
	client, _ := gitea.NewClient(g.web, gitea.SetHTTPClient(g.http), gitea.SetContext(ctx), gitea.SetGiteaVersion(""))
	return client
}

func (g giteaAPI) login(ctx context.Context) (string, error) {
	user, _, err := g.with(ctx).GetMyUserInfo()
	return giteaLogin(user), err
}

func (g giteaAPI) checkWritable(ctx context.Context, _ string) error {
	repo, _, err := g.with(ctx).GetRepo(g.owner, g.name)
	switch {
	case err != nil:
		return err
	case repo.Archived:
		return errArchived
	case repo.Permissions == nil || !repo.Permissions.Push:
		return errReadOnly
	}
	return nil
}

func (g giteaAPI) pulls(ctx context.Context, _ string, which listing, page int) ([]pull, int, error) {
	options := gitea.ListPullRequestsOptions{ListOptions: giteaPageOf(page), State: gitea.StateOpen, Sort: "oldest"}
	if which == closedLatestFirst {
		options.State, options.Sort = gitea.StateClosed, "recentupdate"
	}
	pulls, next, err := giteaListing(g.with(ctx).ListRepoPullRequests(g.owner, g.name, options))
	return convertAll(pulls, giteaPull), next, err
}

func (g giteaAPI) pull(ctx context.Context, number int) (pull, error) {
	p, _, err := g.with(ctx).GetPullRequest(g.owner, g.name, int64(number))
	return giteaPull(p), err
}

func (g giteaAPI) createPull(ctx context.Context, head, base, title, body string) (pull, error) {
	p, _, err := g.with(ctx).CreatePullRequest(g.owner, g.name, gitea.CreatePullRequestOption{Head: head, Base: base, Title: title, Body: body})
	return giteaPull(p), err
}

func (g giteaAPI) editPull(ctx context.Context, number int, title, body string) error {
	_, _, err := g.with(ctx).EditPullRequest(g.owner, g.name, int64(number), gitea.EditPullRequestOption{Title: title, Body: &body})
	return err
}

func (g giteaAPI) closePull(ctx context.Context, number int) error {
	_, _, err := g.with(ctx).EditPullRequest(g.owner, g.name, int64(number), gitea.EditPullRequestOption{State: new(gitea.StateClosed)})
	return err
}

func (g giteaAPI) comments(ctx context.Context, number, page int) ([]comment, int, error) {
	// Gitea ignores the page here, and sends everything with no link to a next one.
	options := gitea.ListIssueCommentOptions{ListOptions: giteaPageOf(page)}
	all, next, err := giteaListing(g.with(ctx).ListIssueComments(g.owner, g.name, int64(number), options))
	return convertAll(all, func(c *gitea.Comment) comment { return comment{c.ID, giteaLogin(c.Poster), c.Body} }), next, err
}

func (g giteaAPI) createComment(ctx context.Context, number int, body string) (int64, error) {
	c, _, err := g.with(ctx).CreateIssueComment(g.owner, g.name, int64(number), gitea.CreateIssueCommentOption{Body: body})
	if err != nil {
		return 0, err
	}
	return c.ID, nil
}

func (g giteaAPI) editComment(ctx context.Context, _ int, id int64, body string) error {
	_, _, err := g.with(ctx).EditIssueComment(g.owner, g.name, id, gitea.EditIssueCommentOption{Body: body})
	return err
}

func (g giteaAPI) status(ctx context.Context, at place, name string) (Status, error) {
	all, err := allPages(func(page int) ([]*gitea.Status, int, error) {
		return giteaListing(g.with(ctx).ListStatuses(g.owner, g.name, at.commit, gitea.ListStatusesOption{ListOptions: giteaPageOf(page)}))
	})
	latest := &gitea.Status{}
	for _, s := range all {
		if s.Context == name && s.ID >= latest.ID {
			latest = s
		}
	}
	return Status{latest.Context, State(latest.State), latest.Description, latest.TargetURL}, err
}

func (g giteaAPI) setStatus(ctx context.Context, at place, s Status) error {
	_, _, err := g.with(ctx).CreateStatus(g.owner, g.name, at.commit, gitea.CreateStatusOption{
		State: gitea.StatusState(s.State), Context: s.Context, Description: s.Description, TargetURL: s.URL,
	})
	return err
}

func giteaListing[T any](items []*T, resp *gitea.Response, err error) ([]*T, int, error) {
	if err != nil {
		return nil, 0, err
	}
	return items, resp.NextPage, nil
}

func giteaLogin(user *gitea.User) string {
	if user == nil {
		return ""
	}
	return user.UserName
}

func giteaPull(p *gitea.PullRequest) pull {
	if p == nil || p.Head == nil || p.Base == nil {
		return pull{}
	}
	out := PullRequest{
		Number: int(p.Index), Title: p.Title, Body: p.Body, URL: p.HTMLURL,
		HeadCommit: p.Head.Sha, HeadBranch: p.Head.Name, BaseBranch: p.Base.Name,
		Open: p.State == gitea.StateOpen, Merged: p.HasMerged,
	}
	// Anyone who can read may open an AGit pull request, whose head is in the repository but on no branch.
	branchless := p.Head.Name == "" || (out.Open && strings.HasPrefix(p.Head.Ref, "refs/pull/"))
	out.Fork = p.Head.RepoID != p.Base.RepoID || branchless
	if p.MergedCommitID != nil {
		out.MergeCommit = *p.MergedCommitID
	}
	if p.Merged != nil {
		out.MergedAt = p.Merged.UTC()
	}
	return pull{out, giteaLogin(p.Poster)}
}
