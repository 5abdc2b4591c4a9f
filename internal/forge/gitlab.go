package forge

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"time"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"
)

const gitLabPage = 100

type gitLabAPI struct {
	project string
	client  *gitlab.Client
}

// unlimited turns the library's own limiter off: it would block, where the gate returns at once.
type unlimited struct{}

func (unlimited) Wait(context.Context) error { return nil }

func newGitLab(repo repository, web *http.Client) (api, error) {
	// The gate adds the token.
	client, err := gitlab.NewClient("", gitlab.WithBaseURL(repo.api), gitlab.WithHTTPClient(web),
		gitlab.WithoutRetries(), gitlab.WithCustomLimiter(unlimited{}), gitlab.WithUserAgent("metalsync"),
		gitlab.WithURLWarningLogger(slog.New(slog.DiscardHandler)))
	return gitLabAPI{repo.path(), client}, err
}

func (g gitLabAPI) login(ctx context.Context) (string, error) {
	user, _, err := g.client.Users.CurrentUser(gitlab.WithContext(ctx))
	if err != nil || user == nil {
		return "", err
	}
	return user.Username, nil
}

func (g gitLabAPI) checkWritable(ctx context.Context, _ string) error {
	project, _, err := g.client.Projects.GetProject(g.project, nil, gitlab.WithContext(ctx))
	if err != nil {
		return err
	}
	project = cmp.Or(project, &gitlab.Project{})
	if project.Archived {
		return errArchived
	}
	rights := cmp.Or(project.Permissions, &gitlab.Permissions{})
	inProject := cmp.Or(rights.ProjectAccess, &gitlab.ProjectAccess{}).AccessLevel
	inGroup := cmp.Or(rights.GroupAccess, &gitlab.GroupAccess{}).AccessLevel
	if max(inProject, inGroup) >= gitlab.DeveloperPermissions {
		return nil
	}
	// Those levels leave out administrators, and members through an invited group.
	user, _, err := g.client.Users.CurrentUser(gitlab.WithContext(ctx))
	if err != nil || user == nil || user.IsAdmin {
		return err
	}
	member, _, err := g.client.ProjectMembers.GetInheritedProjectMember(g.project, user.ID, gitlab.WithContext(ctx))
	if hasStatus(err, http.StatusNotFound) || (member != nil && member.AccessLevel < gitlab.DeveloperPermissions) {
		return errReadOnly
	}
	return err
}

func (g gitLabAPI) pulls(ctx context.Context, base string, which listing, page int) ([]pull, int, error) {
	options := &gitlab.ListProjectMergeRequestsOptions{ListOptions: gitLabPageOf(page), TargetBranch: &base, State: new("opened"), Sort: new("asc")}
	if which == closedLatestFirst {
		// No state stands for both closed and merged, so this asks for all.
		options.State, options.OrderBy, options.Sort = nil, new("updated_at"), new("desc")
	}
	pulls, next, err := gitLabListing(g.client.MergeRequests.ListProjectMergeRequests(g.project, options, gitlab.WithContext(ctx)))
	return convertAll(pulls, gitLabPull), next, err
}

func (g gitLabAPI) pull(ctx context.Context, number int) (pull, error) {
	return gitLabReply(g.client.MergeRequests.GetMergeRequest(g.project, int64(number), nil, gitlab.WithContext(ctx)))
}

func (g gitLabAPI) createPull(ctx context.Context, head, base, title, body string) (pull, error) {
	return gitLabReply(g.client.MergeRequests.CreateMergeRequest(g.project, &gitlab.CreateMergeRequestOptions{
		SourceBranch: &head, TargetBranch: &base, Title: &title, Description: &body,
	}, gitlab.WithContext(ctx)))
}

func (g gitLabAPI) editPull(ctx context.Context, number int, title, body string) error {
	return g.update(ctx, number, gitlab.UpdateMergeRequestOptions{Title: &title, Description: &body})
}

func (g gitLabAPI) closePull(ctx context.Context, number int) error {
	return g.update(ctx, number, gitlab.UpdateMergeRequestOptions{StateEvent: new("close")})
}

func (g gitLabAPI) update(ctx context.Context, number int, change gitlab.UpdateMergeRequestOptions) error {
	_, _, err := g.client.MergeRequests.UpdateMergeRequest(g.project, int64(number), &change, gitlab.WithContext(ctx))
	return err
}

func (g gitLabAPI) comments(ctx context.Context, number, page int) ([]comment, int, error) {
	options := &gitlab.ListMergeRequestNotesOptions{ListOptions: gitLabPageOf(page), Sort: new("asc")}
	all, next, err := gitLabListing(g.client.Notes.ListMergeRequestNotes(g.project, int64(number), options, gitlab.WithContext(ctx)))
	return convertAll(all, func(n *gitlab.Note) comment { return comment{n.ID, n.Author.Username, n.Body} }), next, err
}

func (g gitLabAPI) createComment(ctx context.Context, number int, body string) (int64, error) {
	options := &gitlab.CreateMergeRequestNoteOptions{Body: &body}
	note, _, err := g.client.Notes.CreateMergeRequestNote(g.project, int64(number), options, gitlab.WithContext(ctx))
	if err != nil || note == nil {
		return 0, err
	}
	return note.ID, nil
}

func (g gitLabAPI) editComment(ctx context.Context, number int, id int64, body string) error {
	options := &gitlab.UpdateMergeRequestNoteOptions{Body: &body}
	_, _, err := g.client.Notes.UpdateMergeRequestNote(g.project, int64(number), id, options, gitlab.WithContext(ctx))
	return err
}

func (g gitLabAPI) status(ctx context.Context, at place, name string) (Status, error) {
	all, err := allPages(func(page int) ([]*gitlab.CommitStatus, int, error) {
		return gitLabListing(g.client.Commits.GetCommitStatuses(g.project, at.commit, &gitlab.GetCommitStatusesOptions{
			ListOptions: gitLabPageOf(page), Name: &name, PipelineID: unlessZero(at.pipeline), Ref: unlessZero(at.branch),
		}, gitlab.WithContext(ctx)))
	})
	latest := &gitlab.CommitStatus{}
	for _, s := range all {
		// An older GitLab ignores the pipeline in the query.
		elsewhere := at.pipeline != 0 && s.PipelineID != 0 && s.PipelineID != at.pipeline
		if s.Name == name && s.ID >= latest.ID && !elsewhere {
			latest = s
		}
	}
	state := map[string]State{"pending": Pending, "running": Pending, "success": Success, "failed": Failure}[latest.Status]
	return Status{latest.Name, state, latest.Description, latest.TargetURL}, err
}

func (g gitLabAPI) setStatus(ctx context.Context, at place, s Status) error {
	state := map[State]gitlab.BuildStateValue{Pending: gitlab.Pending, Success: gitlab.Success, Failure: gitlab.Failed}[s.State]
	status := gitlab.SetCommitStatusOptions{
		State: state, Name: &s.Context, Description: &s.Description, TargetURL: unlessZero(s.URL),
		PipelineID: unlessZero(at.pipeline), Ref: unlessZero(at.branch),
	}
	_, _, err := g.client.Commits.SetCommitStatus(g.project, at.commit, &status, gitlab.WithContext(ctx))
	return err
}

func unlessZero[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

func gitLabPageOf(page int) gitlab.ListOptions {
	return gitlab.ListOptions{Page: int64(page), PerPage: gitLabPage}
}

func gitLabListing[T any](items []*T, resp *gitlab.Response, err error) ([]*T, int, error) {
	if err != nil {
		return nil, 0, err
	}
	return items, int(resp.NextPage), nil
}

func gitLabReply(m *gitlab.MergeRequest, _ *gitlab.Response, err error) (pull, error) {
	if err != nil || m == nil {
		return pull{}, err
	}
	return gitLabPull(&m.BasicMergeRequest), nil
}

func gitLabPull(m *gitlab.BasicMergeRequest) pull {
	return pull{PullRequest{
		Number: int(m.IID), Title: m.Title, Body: m.Description, URL: m.WebURL,
		HeadCommit: m.SHA, HeadBranch: m.SourceBranch, BaseBranch: m.TargetBranch, MergeState: m.DetailedMergeStatus,
		// A fast-forward makes no merge commit.
		MergeCommit: cmp.Or(m.MergeCommitSHA, m.SquashCommitSHA, m.SHA),
		MergedAt:    cmp.Or(m.MergedAt, &time.Time{}).UTC(),
		Fork:        m.SourceProjectID != m.TargetProjectID,
		// It is locked for the moment that a merge takes.
		Open: m.State == "opened" || m.State == "locked", Merged: m.State == "merged",
	}, cmp.Or(m.Author, &gitlab.BasicUser{}).Username}
}
