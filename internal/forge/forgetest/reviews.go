package forgetest

import (
	"net/http"
	"slices"
	"time"
)

// reviewed is what has been pushed to a pull request, and said of it.
type reviewed struct {
	base string
	// events are pushes and reviews, a second apart.
	events []reviewEvent
}

// reviewEvent is a push if it has no login.
type reviewEvent struct {
	login, state, commit string
	dismissed            bool
}

// The states of a review, in GitHub's spelling.
const (
	Approved         = "APPROVED"
	ChangesRequested = "CHANGES_REQUESTED"
	Commented        = "COMMENTED"
)

// SetMergeBase says which commit of the base branch a pull request follows.
func (f *Forge) SetMergeBase(number int, commit string) {
	f.withPull(number, func(p *Pull) { f.reviewsOf(p).base = commit })
}

// Review reviews a pull request at its present head.
func (f *Forge) Review(number int, login, state string) {
	f.withPull(number, func(p *Pull) {
		r := f.reviewsOf(p)
		r.events = append(r.events, reviewEvent{commit: p.HeadCommit}, reviewEvent{login: login, state: state, commit: p.HeadCommit})
	})
}

// Dismiss dismisses a person's reviews.
func (f *Forge) Dismiss(number int, login string) {
	f.withPull(number, func(p *Pull) {
		events := f.reviewsOf(p).events
		for i := range events {
			events[i].dismissed = events[i].dismissed || events[i].login == login
		}
	})
}

func (f *server) reviewsOf(p *Pull) *reviewed {
	if f.reviewed[p.Number] == nil {
		f.reviewed[p.Number] = &reviewed{}
	}
	return f.reviewed[p.Number]
}

func (f *server) serveReviews() {
	f.reviewed = map[int]*reviewed{}
	list := func(c call, show func(reviewEvent) object) (int, any) {
		return f.page(c, each(filter(f.reviewsOf(c.pull).events, func(e reviewEvent) bool { return e.login != "" }), show))
	}
	switch f.Kind {
	case Gitea:
		f.route("GET", "/api/v1/repos/{owner}/{repo}/pulls/{number}/reviews", func(c call) (int, any) {
			defer c.header.Del("Link")
			return list(c, func(e reviewEvent) object {
				state := map[string]string{Approved: "APPROVED", ChangesRequested: "REQUEST_CHANGES", Commented: "COMMENT"}[e.state]
				return object{"user": object{"login": e.login}, "state": state, "commit_id": e.commit, "dismissed": e.dismissed, "stale": e.commit != c.pull.HeadCommit}
			})
		})
	case GitHub:
		const pull = "/api/v3/repos/{owner}/{repo}/pulls/{number}"
		f.route("GET", pull+"/reviews", func(c call) (int, any) {
			return list(c, func(e reviewEvent) object {
				return object{"user": object{"login": e.login}, "state": choose(e.dismissed, "DISMISSED", e.state), "commit_id": e.commit}
			})
		})
		f.route("GET", pull+"/commits", func(c call) (int, any) {
			between := madeUpCommit("before " + c.pull.HeadCommit)
			return f.page(c, []object{
				{"sha": between, "parents": []object{{"sha": f.reviewsOf(c.pull).base}}},
				{"sha": c.pull.HeadCommit, "parents": []object{{"sha": between}}},
			})
		})
	case GitLab:
		f.route("GET", gitLabProject+"/merge_requests/{number}/approvals", f.gitLabApprovals)
		f.route("GET", gitLabProject+"/merge_requests/{number}/versions", f.gitLabVersions)
	}
}

func eventTime(i int) time.Time { return time.Date(2030, 1, 1, 0, 0, i, 0, time.UTC) }

// gitLabApprovals keeps approvals across pushes, as GitLab's free edition does.
func (f *server) gitLabApprovals(c call) (int, any) {
	events, approvals := f.reviewsOf(c.pull).events, []object{}
	for i, e := range events {
		replaced := slices.ContainsFunc(events[i+1:], func(later reviewEvent) bool { return later.login == e.login && later.state != Commented })
		if e.state == Approved && !e.dismissed && !replaced {
			approval := object{"user": object{"username": e.login}, "approved_at": eventTime(i)}
			if f.settings.UndatedApprovals {
				delete(approval, "approved_at")
			}
			approvals = append(approvals, approval)
		}
	}
	return http.StatusOK, object{"approved_by": approvals}
}

// approvalNotes are the system notes that GitLab writes in each approver's name.
func (f *server) approvalNotes(p *Pull) (notes []object) {
	const firstID = 1 << 40
	for i, e := range f.reviewsOf(p).events {
		if e.state == Approved {
			notes = append(notes, object{
				"id": firstID + int64(i), "system": true, "body": "approved this merge request",
				"author": object{"username": e.login}, "created_at": eventTime(i), "updated_at": eventTime(i),
			})
		}
	}
	return notes
}

func (f *server) gitLabVersions(c call) (int, any) {
	r := f.reviewsOf(c.pull)
	var versions []object
	for i, e := range append(slices.Clone(r.events), reviewEvent{commit: c.pull.HeadCommit}) {
		if e.login == "" {
			versions = append(versions, object{"id": i + 1, "head_commit_sha": e.commit, "base_commit_sha": r.base, "created_at": eventTime(i)})
		}
	}
	return f.page(c, reversed(versions))
}
