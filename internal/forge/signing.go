package forge

import (
	"context"
	"net/http"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"
)

// UnsignedMerges says how the repository's settings let a merge leave an unsigned commit on the branch.
// It is empty if they do not, or if the forge does not tell, as Gitea does not.
func (c *Client) UnsignedMerges(ctx context.Context) (how string, err error) {
	switch api := c.api.(type) {
	case gitHubAPI:
		how, err = api.unsignedMerges(ctx)
	case gitLabAPI:
		how, err = api.unsignedMerges(ctx)
	}
	return how, failed("read the merge settings of "+c.repo.path(), err)
}

func (g gitHubAPI) unsignedMerges(ctx context.Context) (string, error) {
	repo, _, err := g.client.Repositories.Get(ctx, g.owner, g.name)
	if err != nil || !repo.GetAllowRebaseMerge() {
		return "", err
	}
	return `the repository allows "Rebase and merge", whose commits GitHub cannot sign`, nil
}

func (g gitLabAPI) unsignedMerges(ctx context.Context) (string, error) {
	// The library's project lacks the last of these.
	var project struct {
		Method string `json:"merge_method"`
		Squash string `json:"squash_option"`
		Signs  bool   `json:"web_based_commit_signing_enabled"`
	}
	req, err := g.client.NewRequest(http.MethodGet, "projects/"+gitlab.PathEscape(g.project), nil, []gitlab.RequestOptionFunc{gitlab.WithContext(ctx)})
	if err == nil {
		_, err = g.client.Do(req, &project)
	}
	if err != nil || project.Signs || project.Method == "ff" && project.Squash == "never" {
		return "", err
	}
	return "GitLab makes a commit of its own at a merge or a squash, and signs it only once signing of web commits is set up", nil
}
