package forge

import (
	"context"
	"time"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"
)

// reviews finds each approval's commit by its time, since GitLab names none, and may keep an
// approval across a push.
func (g gitLabAPI) reviews(ctx context.Context, number int) (reviews []review, err error) {
	approvals, _, err := g.client.MergeRequestApprovals.GetConfiguration(g.project, int64(number), gitlab.WithContext(ctx))
	if err != nil || approvals == nil || len(approvals.ApprovedBy) == 0 {
		return nil, err
	}
	versions, err := g.versions(ctx, number)
	if err != nil {
		return nil, err
	}
	for _, approval := range approvals.ApprovedBy {
		if approval == nil || approval.User == nil {
			continue
		}
		at := approval.ApprovedAt
		if at == nil {
			if at, err = g.notedApproval(ctx, number, approval.User.Username); err != nil {
				return nil, err
			}
		}
		var seen gitlab.MergeRequestDiffVersion
		for _, v := range versions {
			if at != nil && v.CreatedAt != nil && v.CreatedAt.Before(*at) && v.ID > seen.ID {
				seen = *v
			}
		}
		reviews = append(reviews, review{Approval{approval.User.Username, seen.HeadCommitSHA}, true})
	}
	return reviews, nil
}

// notedApproval dates a person's last approval on a GitLab that gives no approved_at. It may be nil.
func (g gitLabAPI) notedApproval(ctx context.Context, number int, login string) (at *time.Time, err error) {
	notes, err := allPages(func(page int) ([]*gitlab.Note, int, error) {
		options := &gitlab.ListMergeRequestNotesOptions{ListOptions: gitLabPageOf(page), Sort: new("asc")}
		return gitLabListing(g.client.Notes.ListMergeRequestNotes(g.project, int64(number), options, gitlab.WithContext(ctx)))
	})
	for _, n := range notes {
		if n.System && n.Author.Username == login && n.Body == "approved this merge request" {
			at = n.CreatedAt
		}
	}
	return at, err
}

func (g gitLabAPI) versions(ctx context.Context, number int) ([]*gitlab.MergeRequestDiffVersion, error) {
	return allPages(func(page int) ([]*gitlab.MergeRequestDiffVersion, int, error) {
		options := &gitlab.GetMergeRequestDiffVersionsOptions{ListOptions: gitLabPageOf(page)}
		return gitLabListing(g.client.MergeRequests.GetMergeRequestDiffVersions(g.project, int64(number), options, gitlab.WithContext(ctx)))
	})
}

func (g gitLabAPI) mergeBases(ctx context.Context, number int) ([]string, error) {
	versions, err := g.versions(ctx, number)
	var latest gitlab.MergeRequestDiffVersion
	for _, v := range versions {
		if v.ID > latest.ID {
			latest = *v
		}
	}
	return []string{latest.BaseCommitSHA}, err
}
