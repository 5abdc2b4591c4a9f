package forgetest

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"
)

// gitHubAPI shows a forge through GitHub's API, or through Gitea's, which mostly follows it.
type gitHubAPI struct{ forge *server }

const gitHubGraphQL = "/api/graphql"

func (g *gitHubAPI) serveGitHub() {
	g.forge.settings.PageSize, g.forge.settings.BodyLimit = 100, 65536
	const repo = "/api/v3/repos/{owner}/{repo}"
	g.forge.route("GET", "/api/v3/user", func(call) (int, any) {
		if g.isApp() {
			return http.StatusForbidden, message("Resource not accessible by integration")
		}
		return http.StatusOK, object{"login": g.forge.settings.User}
	})
	g.forge.route("POST", gitHubGraphQL, func(call) (int, any) {
		return http.StatusOK, object{"data": object{"viewer": object{"login": g.forge.settings.User}}}
	})
	g.forge.route("GET", repo+"/pulls", func(c call) (int, any) {
		pulls := g.forge.listed(c.FormValue("state"), c.FormValue("base"))
		return g.forge.page(c, each(choose(c.FormValue("direction") == "asc", pulls, reversed(pulls)), g.gitHubPull))
	})
	g.forge.route("GET", repo+"/issues/{number}/comments", func(c call) (int, any) {
		return g.forge.page(c, each(g.forge.commentsOn(c.pull.Number), g.forge.dated(issueComment)))
	})
	g.forge.route("GET", repo+"/commits/{commit}/statuses", func(c call) (int, any) {
		return g.forge.page(c, each(reversed(g.forge.statusesOf(c.PathValue("commit"))), g.commitStatus))
	})
	g.forge.route("POST", repo+"/statuses/{commit}", g.createGitHubStatus)
	g.serveLikeGitHub(repo, g.gitHubPull)
}

func (g *gitHubAPI) isApp() bool { return strings.HasSuffix(g.forge.settings.User, "[bot]") }

// serveLikeGitHub adds the routes in which Gitea follows GitHub.
func (g *gitHubAPI) serveLikeGitHub(repo string, show func(*Pull) object) {
	g.forge.route("GET", repo, func(call) (int, any) {
		rights := object{"pull": !g.isApp(), "push": !g.isApp() && !g.forge.settings.ReadOnly}
		return http.StatusOK, object{
			"id": repoID, "archived": g.forge.settings.Archived, "permissions": rights,
			choose(g.forge.Kind == Gitea, "allow_rebase", "allow_rebase_merge"): !g.forge.settings.SignsMerges,
		}
	})
	g.forge.route("GET", repo+"/pulls/{number}", func(c call) (int, any) { return http.StatusOK, show(c.pull) })
	g.forge.route("POST", repo+"/pulls", func(c call) (int, any) {
		switch {
		case !g.forge.hasBranch(c.text("head")):
			return choose(g.forge.Kind == Gitea, http.StatusNotFound, http.StatusUnprocessableEntity), message("head is invalid")
		case c.text("title") == "" || g.forge.tooLong(c.text("body")):
			return invalid("title is missing, or body is too long")
		}
		p := g.forge.propose(c.text("head"), c.text("base"), c.text("title"), c.text("body"))
		if p == nil {
			return choose(g.forge.Kind == Gitea, http.StatusConflict, http.StatusUnprocessableEntity), message("A pull request already exists")
		}
		return http.StatusCreated, show(p)
	})
	g.forge.route("PATCH", repo+"/pulls/{number}", func(c call) (int, any) {
		if g.forge.tooLong(c.text("body")) {
			return invalid("body is too long")
		}
		c.pull.Title = cmp.Or(c.text("title"), c.pull.Title)
		if g.forge.Kind == Gitea && len(c.pull.Title) > 255 {
			c.pull.Title = strings.ToValidUTF8(c.pull.Title[:252], "") + "…"
		}
		c.pull.Body = choose(c.has("body"), c.text("body"), c.pull.Body)
		c.pull.Open = c.pull.Open && c.text("state") != "closed"
		return choose(g.forge.Kind == Gitea, http.StatusCreated, http.StatusOK), show(c.pull)
	})
	g.serveIssueComments(repo)
}

func (g *gitHubAPI) serveIssueComments(repo string) {
	g.forge.route("POST", repo+"/issues/{number}/comments", func(c call) (int, any) {
		if c.text("body") == "" || g.forge.tooLong(c.text("body")) {
			return invalid("body is missing or too long")
		}
		return http.StatusCreated, issueComment(g.forge.addComment(c.pull, g.forge.settings.User, c.text("body")))
	})
	g.forge.route("PATCH", repo+"/issues/comments/{id}", func(c call) (int, any) {
		comment := g.forge.comment(c.PathValue("id"))
		switch {
		case comment == nil:
			return http.StatusNotFound, notFound
		case c.text("body") == "" || g.forge.tooLong(c.text("body")):
			return invalid("body is missing or too long")
		}
		g.forge.editComment(comment, c.text("body"))
		return http.StatusOK, issueComment(comment)
	})
}

func invalid(why string) (int, any) {
	return http.StatusUnprocessableEntity, object{"message": "Validation Failed", "errors": []object{message(why)}}
}

func (g *gitHubAPI) createGitHubStatus(c call) (int, any) {
	description := c.text("description")
	switch {
	case !slices.Contains([]string{"error", "failure", "pending", "success"}, c.text("state")):
		return invalid("state is not included in the list")
	case utf8.RuneCountInString(description) > 140:
		return invalid("description is too long (maximum is 140 characters)")
	case strings.ContainsFunc(description, func(r rune) bool { return r > 0xffff }):
		return invalid("description doesn't accept 4-byte Unicode")
	}
	return g.createStatus(c)
}

func (g *gitHubAPI) createStatus(c call) (int, any) {
	return http.StatusCreated, g.commitStatus(g.forge.addStatus(c.PathValue("commit"), Status{
		Context: c.text("context"), State: c.text("state"), Description: c.text("description"), URL: c.text("target_url"),
	}))
}

func (g *gitHubAPI) commitStatus(s Status) object {
	return object{
		"id": s.id, choose(g.forge.Kind == Gitea, "status", "state"): s.State,
		"context": s.Context, "description": orNull(s.Description), "target_url": orNull(s.URL),
	}
}

func issueComment(c *Comment) object {
	return object{"id": c.ID, "body": c.Body, "user": object{"login": c.Author}}
}

func (g *gitHubAPI) gitHubPull(p *Pull) object {
	return object{
		"number": p.Number, "title": p.Title, "body": orNull(p.Body), "user": object{"login": p.Author},
		"html_url": fmt.Sprintf("%s/%s/pull/%d", g.forge.URL, Repo, p.Number),
		"state":    choose(p.Open, "open", "closed"), "merged_at": orNull(p.mergedAt), "updated_at": wholeSeconds(p.updated),
		// Before the merge this names a trial merge.
		"merge_commit_sha": cmp.Or(p.MergeCommit, madeUpCommit("trial "+p.HeadCommit)),
		"head":             object{"ref": p.HeadBranch, "sha": p.HeadCommit, "repo": object{"id": headRepoID(p)}},
		"base":             object{"ref": p.BaseBranch, "repo": object{"id": repoID}},
	}
}
