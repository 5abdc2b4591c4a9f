package forgetest

import (
	"fmt"
	"net/http"
)

func (g *gitHubAPI) serveGitea() {
	g.forge.settings.PageSize = 50
	const repo = "/api/v1/repos/{owner}/{repo}"
	g.forge.route("GET", "/api/v1/user", func(call) (int, any) { return http.StatusOK, object{"login": g.forge.settings.User} })
	g.forge.route("GET", repo+"/pulls", func(c call) (int, any) {
		pulls := g.forge.listed(c.FormValue("state"), c.FormValue("base_branch"))
		return g.forge.page(c, each(choose(c.FormValue("sort") == "oldest", pulls, reversed(pulls)), g.giteaPull))
	})
	// Gitea ignores the page and the limit here.
	g.forge.route("GET", repo+"/issues/{number}/comments", func(c call) (int, any) {
		return http.StatusOK, each(g.forge.commentsOn(c.pull.Number), g.forge.dated(issueComment))
	})
	g.forge.route("GET", repo+"/commits/{commit}/statuses", func(c call) (int, any) {
		return g.forge.page(c, each(reversed(g.forge.statusesOf(c.PathValue("commit"))), g.commitStatus))
	})
	g.forge.route("POST", repo+"/statuses/{commit}", g.createStatus)
	g.serveLikeGitHub(repo, g.giteaPull)
}

func (g *gitHubAPI) giteaPull(p *Pull) object {
	return object{
		"number": p.Number, "merge_base": g.forge.reviewsOf(p).base, "title": p.Title, "body": p.Body, "user": object{"login": p.Author},
		"html_url": fmt.Sprintf("%s/%s/pulls/%d", g.forge.URL, Repo, p.Number),
		"state":    choose(p.Open, "open", "closed"), "merged": p.Merged, "merged_at": orNull(p.mergedAt), "merge_commit_sha": orNull(p.MergeCommit),
		"head":       object{"label": p.HeadBranch, "ref": p.HeadBranch, "sha": p.HeadCommit, "repo_id": headRepoID(p)},
		"updated_at": wholeSeconds(p.updated), "comments": len(g.forge.commentsOn(p.Number)),
		"base": object{"label": p.BaseBranch, "ref": p.BaseBranch, "repo_id": repoID},
	}
}
