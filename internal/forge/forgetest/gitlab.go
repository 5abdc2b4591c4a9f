package forgetest

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const gitLabProject = "/api/v4/projects/{repo}"

func (f *Forge) serveGitLab() {
	f.settings.PageSize, f.settings.BodyLimit = 100, 1_000_000
	const reporter, developer = 20, 30
	f.route("GET", "/api/v4/user", func(call) (int, any) { return http.StatusOK, object{"id": 1, "username": f.settings.User} })
	member := func() object { return object{"access_level": choose(f.settings.ReadOnly, reporter, developer)} }
	f.route("GET", gitLabProject, func(call) (int, any) {
		rights := object{"project_access": nil, "group_access": member()}
		return http.StatusOK, object{"id": repoID, "archived": f.settings.Archived, "permissions": rights}
	})
	f.route("GET", gitLabProject+"/members/all/1", func(call) (int, any) { return http.StatusOK, member() })
	f.route("GET", gitLabProject+"/repository/commits/{commit}/statuses", func(c call) (int, any) {
		return f.page(c, each(f.latestStatus(c.PathValue("commit"), c.FormValue("name")), gitLabStatus))
	})
	f.route("POST", gitLabProject+"/statuses/{commit}", f.createGitLabStatus)
	f.serveMergeRequests()
	f.serveNotes()
}

func (f *Forge) serveMergeRequests() {
	const path = gitLabProject + "/merge_requests"
	f.route("GET", path, func(c call) (int, any) {
		pulls := f.listed(choose(c.FormValue("state") == "opened", "open", "all"), c.FormValue("target_branch"))
		return f.page(c, each(choose(c.FormValue("sort") == "asc", pulls, reversed(pulls)), f.mergeRequest))
	})
	f.route("GET", path+"/{number}", func(c call) (int, any) { return http.StatusOK, f.mergeRequest(c.pull) })
	f.route("POST", path, func(c call) (int, any) {
		if !f.hasBranch(c.text("source_branch")) || c.text("title") == "" || !f.fitsMergeRequest(c) {
			return http.StatusBadRequest, object{"message": []string{"source_branch, title or description is invalid"}}
		}
		p := f.propose(c.text("source_branch"), c.text("target_branch"), c.text("title"), f.runQuickActions(c.text("description")))
		if p == nil {
			return http.StatusConflict, object{"message": []string{"Another open merge request already exists for this source branch"}}
		}
		return http.StatusCreated, f.mergeRequest(p)
	})
	f.route("PUT", path+"/{number}", func(c call) (int, any) {
		if !f.fitsMergeRequest(c) {
			return http.StatusBadRequest, object{"message": []string{"title or description is too long"}}
		}
		c.pull.Title = cmp.Or(c.text("title"), c.pull.Title)
		c.pull.Body = choose(c.has("description"), f.runQuickActions(c.text("description")), c.pull.Body)
		c.pull.Open = c.pull.Open && c.text("state_event") != "close"
		return http.StatusOK, f.mergeRequest(c.pull)
	})
}

func (f *Forge) fitsMergeRequest(c call) bool {
	return utf8.RuneCountInString(c.text("title")) <= 255 && !f.tooLong(c.text("description"))
}

func (f *Forge) serveNotes() {
	const path = gitLabProject + "/merge_requests/{number}/notes"
	f.route("GET", path, func(c call) (int, any) {
		notes := f.commentsOn(c.pull.Number)
		return f.page(c, each(choose(c.FormValue("sort") == "asc", notes, reversed(notes)), note))
	})
	f.route("POST", path, func(c call) (int, any) {
		if c.text("body") == "" || f.tooLong(c.text("body")) {
			return http.StatusBadRequest, message("Note is missing or too long")
		}
		return http.StatusCreated, note(f.addComment(c.pull, f.settings.User, f.runQuickActions(c.text("body"))))
	})
	f.route("PUT", path+"/{id}", func(c call) (int, any) {
		comment := f.comment(c.PathValue("id"))
		switch {
		case comment == nil || comment.Pull != c.pull.Number:
			return http.StatusNotFound, notFound
		case comment.Author != f.settings.User:
			return http.StatusForbidden, message("403 Forbidden")
		case c.text("body") == "" || f.tooLong(c.text("body")):
			return http.StatusBadRequest, message("Note is missing or too long")
		}
		comment.Body = f.runQuickActions(c.text("body"))
		return http.StatusOK, note(comment)
	})
}

// quickAction is stricter than GitLab, which passes over code blocks. Ruby's \s includes \v.
var quickAction = regexp.MustCompile(`(?im)^/(approve|assign|close|label|lock|merge|rebase|reopen|title)( .*)?[\s\v]*$`)

// runQuickActions returns a text as GitLab stores it.
func (f *Forge) runQuickActions(text string) string {
	text = strings.ReplaceAll(text, "\r", "")
	f.quickActions = append(f.quickActions, quickAction.FindAllString(text, -1)...)
	return strings.TrimSpace(quickAction.ReplaceAllString(text, ""))
}

func (f *Forge) latestStatus(commit, name string) []Status {
	named := filter(f.statusesOf(commit), func(s Status) bool { return s.Context == name })
	return named[max(len(named)-1, 0):]
}

func (f *Forge) createGitLabStatus(c call) (int, any) {
	commit, state := c.PathValue("commit"), c.text("state")
	s := Status{
		Context: cmp.Or(c.text("name"), c.text("context"), "default"), State: choose(state == "failed", "failure", state),
		Description: c.text("description"), URL: c.text("target_url"),
	}
	switch {
	case slices.ContainsFunc(f.pulls, func(p *Pull) bool { return p.Fork && p.Open && p.HeadCommit == commit }):
		// A status needs a branch or a pipeline of this project to belong to.
		return http.StatusNotFound, message("404 References for commit Not Found")
	case !slices.Contains([]string{"pending", "running", "success", "failed", "canceled", "skipped"}, state):
		return http.StatusBadRequest, object{"error": "state does not have a valid value"}
	case utf8.RuneCountInString(s.Description) > 255 || len(s.URL) > 255:
		return http.StatusBadRequest, message("description or target_url is too long")
	}
	// A status that is not finished is updated, where any other is replaced.
	if last := f.latestStatus(commit, s.Context); len(last) == 1 && last[0].State == "pending" {
		if state == "pending" {
			return http.StatusBadRequest, message("Cannot transition status via :enqueue from :pending")
		}
		s.URL = cmp.Or(s.URL, last[0].URL)
	}
	return http.StatusCreated, gitLabStatus(f.addStatus(commit, s))
}

func gitLabStatus(s Status) object {
	return object{
		"id": s.id, "name": s.Context, "status": choose(s.State == "failure", "failed", s.State),
		"description": orNull(s.Description), "target_url": orNull(s.URL),
	}
}

func note(c *Comment) object {
	return object{"id": c.ID, "body": c.Body, "author": object{"username": c.Author}}
}

func (f *Forge) mergeRequest(p *Pull) object {
	return object{
		"id": 1000 + p.Number, "iid": p.Number, "title": p.Title, "description": orNull(p.Body),
		"author":  object{"username": p.Author},
		"web_url": fmt.Sprintf("%s/%s/-/merge_requests/%d", f.URL, Repo, p.Number),
		"state":   choose(p.Open, "opened", choose(p.Merged, "merged", "closed")),
		"sha":     p.HeadCommit, "source_branch": p.HeadBranch, "target_branch": p.BaseBranch,
		"source_project_id": headRepoID(p), "target_project_id": repoID, "merged_at": orNull(p.mergedAt),
		// A fast-forward makes no merge commit.
		"merge_commit_sha": orNull(choose(p.MergeCommit == p.HeadCommit, "", p.MergeCommit)),
	}
}
