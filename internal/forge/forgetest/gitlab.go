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

// gitLabAPI shows a forge through GitLab's API.
type gitLabAPI struct {
	forge        *server
	quickActions []string
	pipelines    []*pipeline
}

const gitLabProject = "/api/v4/projects/{repo}"

func (g *gitLabAPI) serveGitLab() {
	g.forge.settings.PageSize, g.forge.settings.BodyLimit = 100, 1_000_000
	const reporter, developer = 20, 30
	g.forge.route("GET", "/api/v4/user", func(call) (int, any) { return http.StatusOK, object{"id": 1, "username": g.forge.settings.User} })
	member := func() object { return object{"access_level": choose(g.forge.settings.ReadOnly, reporter, developer)} }
	g.forge.route("GET", gitLabProject, func(call) (int, any) {
		rights := object{"project_access": nil, "group_access": member()}
		return http.StatusOK, object{
			"id": repoID, "archived": g.forge.settings.Archived, "permissions": rights,
			"merge_method": "merge", "squash_option": "default_off", "web_based_commit_signing_enabled": g.forge.settings.SignsMerges,
		}
	})
	g.forge.route("GET", gitLabProject+"/members/all/1", func(call) (int, any) { return http.StatusOK, member() })
	g.forge.route("GET", gitLabProject+"/repository/commits/{commit}/statuses", g.listGitLabStatuses)
	g.forge.route("POST", gitLabProject+"/statuses/{commit}", g.createGitLabStatus)
	g.serveMergeRequests()
	g.serveNotes()
}

func (g *gitLabAPI) serveMergeRequests() {
	const path = gitLabProject + "/merge_requests"
	g.forge.route("GET", path, func(c call) (int, any) {
		pulls := g.forge.listed(choose(c.FormValue("state") == "opened", "open", "all"), c.FormValue("target_branch"))
		return g.forge.page(c, each(choose(c.FormValue("sort") == "asc", pulls, reversed(pulls)), g.mergeRequest))
	})
	g.forge.route("GET", path+"/{number}", func(c call) (int, any) { return http.StatusOK, g.withPipeline(c.pull) })
	g.forge.route("POST", path, func(c call) (int, any) {
		if !g.forge.hasBranch(c.text("source_branch")) || c.text("title") == "" || !g.fitsMergeRequest(c) {
			return http.StatusBadRequest, object{"message": []string{"source_branch, title or description is invalid"}}
		}
		p := g.forge.propose(c.text("source_branch"), c.text("target_branch"), c.text("title"), g.runQuickActions(c.text("description")))
		if p == nil {
			return http.StatusConflict, object{"message": []string{"Another open merge request already exists for this source branch"}}
		}
		return http.StatusCreated, g.mergeRequest(p)
	})
	g.forge.route("PUT", path+"/{number}", func(c call) (int, any) {
		if !g.fitsMergeRequest(c) {
			return http.StatusBadRequest, object{"message": []string{"title or description is too long"}}
		}
		c.pull.Title = cmp.Or(c.text("title"), c.pull.Title)
		c.pull.Body = choose(c.has("description"), g.runQuickActions(c.text("description")), c.pull.Body)
		c.pull.Open = c.pull.Open && c.text("state_event") != "close"
		return http.StatusOK, g.mergeRequest(c.pull)
	})
}

func (g *gitLabAPI) fitsMergeRequest(c call) bool {
	return utf8.RuneCountInString(c.text("title")) <= 255 && !g.forge.tooLong(c.text("description"))
}

func (g *gitLabAPI) serveNotes() {
	const path = gitLabProject + "/merge_requests/{number}/notes"
	g.forge.route("GET", path, func(c call) (int, any) {
		notes := append(each(g.forge.commentsOn(c.pull.Number), g.forge.dated(note)), g.forge.approvalNotes(c.pull)...)
		return g.forge.page(c, choose(c.FormValue("sort") == "asc", notes, reversed(notes)))
	})
	g.forge.route("POST", path, func(c call) (int, any) {
		if c.text("body") == "" || g.forge.tooLong(c.text("body")) {
			return http.StatusBadRequest, message("Note is missing or too long")
		}
		return http.StatusCreated, note(g.forge.addComment(c.pull, g.forge.settings.User, g.runQuickActions(c.text("body"))))
	})
	g.forge.route("PUT", path+"/{id}", func(c call) (int, any) {
		comment := g.forge.comment(c.PathValue("id"))
		switch {
		case comment == nil || comment.Pull != c.pull.Number:
			return http.StatusNotFound, notFound
		case comment.Author != g.forge.settings.User:
			return http.StatusForbidden, message("403 Forbidden")
		case c.text("body") == "" || g.forge.tooLong(c.text("body")):
			return http.StatusBadRequest, message("Note is missing or too long")
		}
		g.forge.editComment(comment, g.runQuickActions(c.text("body")))
		return http.StatusOK, note(comment)
	})
}

// quickAction is stricter than GitLab, which passes over code blocks. Ruby's \s includes \v.
var quickAction = regexp.MustCompile(`(?im)^/(approve|assign|close|label|lock|merge|rebase|reopen|title)( .*)?[\s\v]*$`)

// runQuickActions returns a text as GitLab stores it.
func (g *gitLabAPI) runQuickActions(text string) string {
	text = strings.ReplaceAll(text, "\r", "")
	g.quickActions = append(g.quickActions, quickAction.FindAllString(text, -1)...)
	return strings.TrimSpace(quickAction.ReplaceAllString(text, ""))
}

// listGitLabStatuses covers all of the commit's pipelines, unless the query names one.
func (g *gitLabAPI) listGitLabStatuses(c call) (int, any) {
	fits := func(parameter, value string) bool { return cmp.Or(c.FormValue(parameter), value) == value }
	return g.forge.page(c, each(filter(g.currentStatuses(c.PathValue("commit")), func(s Status) bool {
		return fits("name", s.Context) && fits("pipeline_id", fmt.Sprint(s.pipeline)) && fits("ref", g.pipelines[s.pipeline-1].ref)
	}), gitLabStatus))
}

func (g *gitLabAPI) createGitLabStatus(c call) (int, any) {
	commit, state := c.PathValue("commit"), c.text("state")
	s := Status{
		Context: cmp.Or(c.text("name"), c.text("context"), "default"), State: choose(state == "failed", "failure", state),
		Description: c.text("description"), URL: c.text("target_url"),
	}
	switch {
	case slices.ContainsFunc(g.forge.pulls, func(p *Pull) bool { return p.Fork && p.Open && p.HeadCommit == commit }):
		// A status needs a branch or a pipeline of this project to belong to.
		return http.StatusNotFound, message("404 References for commit Not Found")
	case !slices.Contains([]string{"pending", "running", "success", "failed", "canceled", "skipped"}, state):
		return http.StatusBadRequest, object{"error": "state does not have a valid value"}
	case utf8.RuneCountInString(s.Description) > 255 || len(s.URL) > 255:
		return http.StatusBadRequest, message("description or target_url is too long")
	}
	s.pipeline = g.pipelineFor(c).id
	// A status that is not finished is updated, where any other is replaced.
	last := filter(g.currentStatuses(commit), func(old Status) bool { return old.Context == s.Context && old.pipeline == s.pipeline })
	if len(last) == 1 && last[0].State == "pending" {
		if state == "pending" {
			return http.StatusBadRequest, message("Cannot transition status via :enqueue from :pending")
		}
		s.URL = cmp.Or(s.URL, last[0].URL)
	}
	return http.StatusCreated, gitLabStatus(g.forge.addStatus(commit, s))
}

func gitLabStatus(s Status) object {
	return object{
		"id": s.id, "pipeline_id": s.pipeline, "name": s.Context, "status": choose(s.State == "failure", "failed", s.State),
		"description": orNull(s.Description), "target_url": orNull(s.URL),
	}
}

func note(c *Comment) object {
	return object{"id": c.ID, "body": c.Body, "system": false, "author": object{"username": c.Author}}
}

func (g *gitLabAPI) mergeRequest(p *Pull) object {
	return object{
		"id": 1000 + p.Number, "iid": p.Number, "title": p.Title, "description": orNull(p.Body),
		"author":  object{"username": p.Author},
		"web_url": fmt.Sprintf("%s/%s/-/merge_requests/%d", g.forge.URL, Repo, p.Number),
		"state":   choose(p.Open, "opened", choose(p.Merged, "merged", "closed")),
		"sha":     p.HeadCommit, "source_branch": p.HeadBranch, "target_branch": p.BaseBranch,
		"source_project_id": headRepoID(p), "target_project_id": repoID, "merged_at": orNull(p.mergedAt),
		"updated_at": wholeSeconds(p.updated), "user_notes_count": len(g.forge.commentsOn(p.Number)),
		"detailed_merge_status": g.mergeStatus(p),
		// A fast-forward makes no merge commit.
		"merge_commit_sha": orNull(choose(p.MergeCommit == p.HeadCommit, "", p.MergeCommit)),
	}
}
