package forge

import (
	"cmp"
	"context"
	"slices"
	"time"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"
)

func (g gitLabAPI) activity(ctx context.Context, page int) ([]activePull, int, error) {
	options := &gitlab.ListProjectMergeRequestsOptions{
		ListOptions: gitlab.ListOptions{Page: int64(page), PerPage: activityPage}, OrderBy: new("updated_at"), Sort: new("desc"),
	}
	pulls, next, err := gitLabListing(g.client.MergeRequests.ListProjectMergeRequests(g.project, options, gitlab.WithContext(ctx)))
	return convertAll(pulls, func(m *gitlab.BasicMergeRequest) activePull {
		return activePull{gitLabPull(m), *cmp.Or(m.UpdatedAt, &time.Time{}), int(m.UserNotesCount)}
	}), next, err
}

func (g gitLabAPI) conversation(ctx context.Context, number, page int) ([]Comment, int, error) {
	options := &gitlab.ListMergeRequestNotesOptions{ListOptions: gitLabPageOf(page), Sort: new("asc")}
	all, next, err := gitLabListing(g.client.Notes.ListMergeRequestNotes(g.project, int64(number), options, gitlab.WithContext(ctx)))
	// GitLab writes system notes in a person's name, and they quote titles and commit messages.
	all = slices.DeleteFunc(all, func(n *gitlab.Note) bool { return n.System })
	return convertAll(all, func(n *gitlab.Note) Comment {
		return Comment{
			ID: n.ID, Author: n.Author.Username, Body: n.Body, Created: *cmp.Or(n.CreatedAt, &time.Time{}), Updated: *cmp.Or(n.UpdatedAt, &time.Time{}),
		}
	}), next, err
}

// canWrite counts members of the project and of its groups, from the role Developer up.
func (g gitLabAPI) canWrite(ctx context.Context, login string) (bool, error) {
	users, _, err := g.client.Users.ListUsers(&gitlab.ListUsersOptions{Username: &login}, gitlab.WithContext(ctx))
	if err != nil || len(users) != 1 {
		return false, err
	}
	member, _, err := g.client.ProjectMembers.GetInheritedProjectMember(g.project, users[0].ID, gitlab.WithContext(ctx))
	if Missing(err) {
		return false, nil
	}
	return member != nil && member.State == "active" && member.AccessLevel >= gitlab.DeveloperPermissions, err
}
