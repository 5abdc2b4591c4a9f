package forgetest

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"
)

const gitHubGraphQL = "/api/graphql"

func (f *Forge) serveGitHub() {
	f.settings.PageSize, f.settings.BodyLimit = 100, 65536
	const repo = "/api/v3/repos/{owner}/{repo}"
	f.route("GET", "/api/v3/user", func(call) (int, any) {
		if f.isApp() {
			return http.StatusForbidden, message("Resource not accessible by integration")
		}
		return http.StatusOK, object{"login": f.settings.User}
	})
	f.route("POST", gitHubGraphQL, func(call) (int, any) {
		return http.StatusOK, object{"data": object{"viewer": object{"login": f.settings.User}}}
	})
	f.route("GET", repo+"/pulls", func(c call) (int, any) {
		pulls := f.listed(c.FormValue("state"), c.FormValue("base"))
		return f.page(c, each(choose(c.FormValue("direction") == "asc", pulls, reversed(pulls)), f.gitHubPull))
	})
	f.route("GET", repo+"/issues/{number}/comments", func(c call) (int, any) {
		return f.page(c, each(f.commentsOn(c.pull.Number), issueComment))
	})
	f.route("GET", repo+"/commits/{commit}/statuses", func(c call) (int, any) {
		return f.page(c, each(reversed(f.statusesOf(c.PathValue("commit"))), f.commitStatus))
	})
	f.route("POST", repo+"/statuses/{commit}", f.createGitHubStatus)
	f.serveLikeGitHub(repo, f.gitHubPull)
}

func (f *Forge) isApp() bool { return strings.HasSuffix(f.settings.User, "[bot]") }

// serveLikeGitHub adds the routes in which Gitea follows GitHub.
func (f *Forge) serveLikeGitHub(repo string, show func(*Pull) object) {
	f.route("GET", repo, func(call) (int, any) {
		rights := object{"pull": !f.isApp(), "push": !f.isApp() && !f.settings.ReadOnly}
		return http.StatusOK, object{"id": repoID, "archived": f.settings.Archived, "permissions": rights}
	})
	f.route("GET", repo+"/pulls/{number}", func(c call) (int, any) { return http.StatusOK, show(c.pull) })
	f.route("POST", repo+"/pulls", func(c call) (int, any) {
		switch {
		case !f.hasBranch(c.text("head")):
			return choose(f.Kind == Gitea, http.StatusNotFound, http.StatusUnprocessableEntity), message("head is invalid")
		case c.text("title") == "" || f.tooLong(c.text("body")):
			return invalid("title is missing, or body is too long")
		}
		p := f.propose(c.text("head"), c.text("base"), c.text("title"), c.text("body"))
		if p == nil {
			return choose(f.Kind == Gitea, http.StatusConflict, http.StatusUnprocessableEntity), message("A pull request already exists")
		}
		return http.StatusCreated, show(p)
	})
	f.route("PATCH", repo+"/pulls/{number}", func(c call) (int, any) {
		if f.tooLong(c.text("body")) {
			return invalid("body is too long")
		}
		c.pull.Title = cmp.Or(c.text("title"), c.pull.Title)
		if f.Kind == Gitea && len(c.pull.Title) > 255 {
			c.pull.Title = strings.ToValidUTF8(c.pull.Title[:252], "") + "…"
		}
		c.pull.Body = choose(c.has("body"), c.text("body"), c.pull.Body)
		c.pull.Open = c.pull.Open && c.text("state") != "closed"
		return choose(f.Kind == Gitea, http.StatusCreated, http.StatusOK), show(c.pull)
	})
	f.serveIssueComments(repo)
}

func (f *Forge) serveIssueComments(repo string) {
	f.route("POST", repo+"/issues/{number}/comments", func(c call) (int, any) {
		if c.text("body") == "" || f.tooLong(c.text("body")) {
			return invalid("body is missing or too long")
		}
		return http.StatusCreated, issueComment(f.addComment(c.pull, f.settings.User, c.text("body")))
	})
	f.route("PATCH", repo+"/issues/comments/{id}", func(c call) (int, any) {
		comment := f.comment(c.PathValue("id"))
		switch {
		case comment == nil:
			return http.StatusNotFound, notFound
		case c.text("body") == "" || f.tooLong(c.text("body")):
			return invalid("body is missing or too long")
		}
		comment.Body = c.text("body")
		return http.StatusOK, issueComment(comment)
	})
}

func invalid(why string) (int, any) {
	return http.StatusUnprocessableEntity, object{"message": "Validation Failed", "errors": []object{message(why)}}
}

func (f *Forge) createGitHubStatus(c call) (int, any) {
	description := c.text("description")
	switch {
	case !slices.Contains([]string{"error", "failure", "pending", "success"}, c.text("state")):
		return invalid("state is not included in the list")
	case utf8.RuneCountInString(description) > 140:
		return invalid("description is too long (maximum is 140 characters)")
	case strings.ContainsFunc(description, func(r rune) bool { return r > 0xffff }):
		return invalid("description doesn't accept 4-byte Unicode")
	}
	return f.createStatus(c)
}

func (f *Forge) createStatus(c call) (int, any) {
	return http.StatusCreated, f.commitStatus(f.addStatus(c.PathValue("commit"), Status{
		Context: c.text("context"), State: c.text("state"), Description: c.text("description"), URL: c.text("target_url"),
	}))
}

func (f *Forge) commitStatus(s Status) object {
	return object{
		"id": s.id, choose(f.Kind == Gitea, "status", "state"): s.State,
		"context": s.Context, "description": orNull(s.Description), "target_url": orNull(s.URL),
	}
}

func issueComment(c *Comment) object {
	return object{"id": c.ID, "body": c.Body, "user": object{"login": c.Author}}
}

func (f *Forge) gitHubPull(p *Pull) object {
	return object{
		"number": p.Number, "title": p.Title, "body": orNull(p.Body), "user": object{"login": p.Author},
		"html_url": fmt.Sprintf("%s/%s/pull/%d", f.URL, Repo, p.Number),
		"state":    choose(p.Open, "open", "closed"), "merged_at": orNull(p.mergedAt),
		// Before the merge this names a trial merge.
		"merge_commit_sha": cmp.Or(p.MergeCommit, madeUpCommit("trial "+p.HeadCommit)),
		"head":             object{"ref": p.HeadBranch, "sha": p.HeadCommit, "repo": object{"id": headRepoID(p)}},
		"base":             object{"ref": p.BaseBranch, "repo": object{"id": repoID}},
	}
}
