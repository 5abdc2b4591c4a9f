package forgetest

import (
	"fmt"
	"net/http"
)

func (f *Forge) serveGitea() {
	f.settings.PageSize = 50
	const repo = "/api/v1/repos/{owner}/{repo}"
	f.route("GET", "/api/v1/user", func(call) (int, any) { return http.StatusOK, object{"login": f.settings.User} })
	f.route("GET", repo+"/pulls", func(c call) (int, any) {
		pulls := f.listed(c.FormValue("state"), c.FormValue("base_branch"))
		return f.page(c, each(choose(c.FormValue("sort") == "oldest", pulls, reversed(pulls)), f.giteaPull))
	})
	// Gitea ignores the page and the limit here.
	f.route("GET", repo+"/issues/{number}/comments", func(c call) (int, any) {
		return http.StatusOK, each(f.commentsOn(c.pull.Number), issueComment)
	})
	f.route("GET", repo+"/commits/{commit}/statuses", func(c call) (int, any) {
		return f.page(c, each(reversed(f.statusesOf(c.PathValue("commit"))), f.commitStatus))
	})
	f.route("POST", repo+"/statuses/{commit}", f.createStatus)
	f.serveLikeGitHub(repo, f.giteaPull)
}

func (f *Forge) giteaPull(p *Pull) object {
	return object{
		"number": p.Number, "title": p.Title, "body": p.Body, "user": object{"login": p.Author},
		"html_url": fmt.Sprintf("%s/%s/pulls/%d", f.URL, Repo, p.Number),
		"state":    choose(p.Open, "open", "closed"), "merged": p.Merged, "merged_at": orNull(p.mergedAt), "merge_commit_sha": orNull(p.MergeCommit),
		"head": object{"label": p.HeadBranch, "ref": p.HeadBranch, "sha": p.HeadCommit, "repo_id": headRepoID(p)},
		"base": object{"label": p.BaseBranch, "ref": p.BaseBranch, "repo_id": repoID},
	}
}
