package forgetest

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"
)

// Access is what a user may do with the repository.
type Access int

// The levels of access, with GitLab's numbers. Colleague starts with Write, and others with none.
const (
	NoAccess Access = 0
	Read     Access = 20
	Write    Access = 30
)

// people is who may do what, and when each comment was written.
type people struct {
	access map[string]Access
	// readingTeam is set when an organisation owns the repository, and its readers are a team.
	readingTeam      bool
	created, updated map[int64]time.Time
}

// SetAccess gives a user access, or takes it away.
func (f *Forge) SetAccess(login string, level Access) {
	defer f.lock()()
	f.people.access[login] = level
}

// PutReadersInATeam makes the repository an organisation's, which only Gitea shows.
func (f *Forge) PutReadersInATeam() {
	defer f.lock()()
	f.people.readingTeam = true
}

// EditComment changes a comment as its author.
func (f *Forge) EditComment(id int64, body string) {
	defer f.lock()()
	f.editComment(f.comment(strconv.FormatInt(id, 10)), body)
}

func (f *server) editComment(c *Comment, body string) {
	c.Body = body
	f.people.updated[c.ID] = f.settings.Now()
}

func (f *server) dateComment(p *Pull, c *Comment) {
	now := f.settings.Now()
	p.updated, f.people.created[c.ID], f.people.updated[c.ID] = now, now, now
}

// dated shows a comment with its times.
func (f *server) dated(show func(*Comment) object) func(*Comment) object {
	return func(c *Comment) object {
		shown := show(c)
		shown["created_at"], shown["updated_at"] = wholeSeconds(f.people.created[c.ID]), wholeSeconds(f.people.updated[c.ID])
		return shown
	}
}

func wholeSeconds(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// CommentDelivery returns the webhook request for a comment as it is now: new, or else edited.
func (f *Forge) CommentDelivery(url, secret string, c Comment, isNew bool) *http.Request {
	if f.Kind == GitLab {
		return f.delivery(url, secret, "Note Hook", object{
			"object_kind": "note", "merge_request": object{"iid": c.Pull},
			"object_attributes": object{"id": c.ID, "note": c.Body, "action": choose(isNew, "create", "update")},
		})
	}
	return f.delivery(url, secret, "issue_comment", object{
		"action": choose(isNew, "created", "edited"), "issue": object{"number": c.Pull, "pull_request": object{}}, "comment": issueComment(&c),
	})
}

func (f *server) servePeople() {
	f.people = people{access: map[string]Access{Colleague: Write}, created: map[int64]time.Time{}, updated: map[int64]time.Time{}}
	switch f.Kind {
	case Gitea:
		f.serveGiteaPeople()
	case GitHub:
		f.route("GET", "/api/v3/repos/{owner}/{repo}/collaborators/{login}/permission", func(c call) (int, any) {
			level := f.people.access[c.PathValue("login")]
			return http.StatusOK, object{"permission": map[Access]string{NoAccess: "none", Read: "read", Write: "write"}[level]}
		})
	case GitLab:
		f.serveGitLabPeople()
	}
}

func (f *server) logins() []string { return slices.Sorted(maps.Keys(f.people.access)) }

func (f *server) serveGiteaPeople() {
	const repo = "/api/v1/repos/{owner}/{repo}"
	f.route("GET", repo+"/collaborators/{login}/permission", func(call) (int, any) {
		return http.StatusForbidden, message("collaborators can query only their own")
	})
	f.route("GET", repo+"/assignees", func(call) (int, any) {
		least := choose(f.people.readingTeam, Read, Write)
		assignable := filter(f.logins(), func(login string) bool { return f.people.access[login] >= least })
		return http.StatusOK, each(assignable, func(login string) object { return object{"login": login} })
	})
	f.route("GET", repo+"/teams", func(call) (int, any) {
		if !f.people.readingTeam {
			return http.StatusMethodNotAllowed, message("repo is not owned by an organization")
		}
		return http.StatusOK, []object{{"id": 1, "permission": "owner"}, {"id": 2, "permission": "none", "units_map": object{"repo.code": "read"}}}
	})
	// The token's user is in no team.
	for _, path := range []string{"/api/v1/teams/{id}", "/api/v1/teams/{id}/members/{login}"} {
		f.route("GET", path, func(call) (int, any) { return http.StatusNotFound, notFound })
	}
}

// firstPerson is the lowest GitLab ID of anyone but the token's user.
const firstPerson = 100

func (f *server) serveGitLabPeople() {
	f.route("GET", "/api/v4/users", func(c call) (int, any) {
		if i := slices.Index(f.logins(), c.FormValue("username")); i >= 0 {
			return http.StatusOK, []object{{"id": firstPerson + i, "username": c.FormValue("username")}}
		}
		return http.StatusOK, []object{}
	})
	f.route("GET", gitLabProject+"/members/all/{id}", func(c call) (int, any) {
		id, _ := strconv.Atoi(c.PathValue("id"))
		logins := f.logins()
		if i := id - firstPerson; i >= 0 && i < len(logins) && f.people.access[logins[i]] != NoAccess {
			return http.StatusOK, object{"id": id, "state": "active", "access_level": f.people.access[logins[i]]}
		}
		return http.StatusNotFound, notFound
	})
}
