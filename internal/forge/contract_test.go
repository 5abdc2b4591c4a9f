package forge

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/forge/forgetest"
)

// site is a repository on a fake or a real forge, as a colleague uses it.
type site interface {
	options() Options
	// commit adds a commit to a branch, which it makes if need be.
	commit(branch string) string
	open(branch, base string) int
	openFromFork() int
	merge(number int) (commit string)
	addComment(number int, body string)
	deleteComment(id int64)
	comments(number int) []forgetest.Comment
	// statuses are oldest first.
	statuses(commit string) []forgetest.Status
	archive()
	makeReadOnly()
	// deliver sends the webhooks of a push to the branch "topic" and of its pull request.
	deliver(url, secret string)
}

// contract is what every forge must do. Pages hold two items.
var contract = map[string]func(*testing.T, site){
	"check": testCheck, "listing": testListing, "life of a pull request": testLife, "fork": testFork,
	"our pull request": testOurPull, "odd titles": testOddTitles, "comment": testComment, "odd comments": testOddComments,
	"status": testStatus, "webhook": testDelivery,
}

func TestContractOnFakes(t *testing.T) {
	for _, kind := range forgetest.Kinds {
		for name, test := range contract {
			t.Run(kind+"/"+name, func(t *testing.T) { test(t, newFakeSite(t, kind)) })
		}
	}
}

func testCheck(t *testing.T, s site) {
	ok(t, connect(t, s.options()).Check(t.Context()))
	wrong := s.options()
	wrong.Token = fixed("0123456789012345678901234567890123456789")
	fails(t, connect(t, wrong).Check(t.Context()), "token wrong or expired")
	wrong = s.options()
	wrong.Repo += "-absent"
	fails(t, connect(t, wrong).Check(t.Context()), "does not exist")
	s.makeReadOnly()
	fails(t, connect(t, s.options()).Check(t.Context()), "may not write")
	s.archive()
	fails(t, connect(t, s.options()).Check(t.Context()), "archived")
}

func testListing(t *testing.T, s site) {
	c := connect(t, s.options())
	equal(t, len(must(c.OpenPullRequests(t.Context(), "main"))(t)), 0)
	var want, got []int
	for _, branch := range []string{"a", "b", "c"} {
		s.commit(branch)
		want = append(want, s.open(branch, "main"))
	}
	s.open("a", "b")
	for _, p := range must(c.OpenPullRequests(t.Context(), "main"))(t) {
		got = append(got, p.Number)
	}
	equal(t, got, want)

	for _, number := range want {
		ok(t, c.ClosePullRequest(t.Context(), number))
	}
	equal(t, len(must(c.ClosedPullRequests(t.Context(), "main", 1))(t)) < 3, true)
	equal(t, len(must(c.ClosedPullRequests(t.Context(), "main", 9))(t)), 3)
	equal(t, len(must(c.ClosedPullRequests(t.Context(), "b", 9))(t)), 0)
}

func testLife(t *testing.T, s site) {
	c := connect(t, s.options())
	first := s.commit("team/topic")
	number := s.open("team/topic", "main")
	p := must(c.PullRequest(t.Context(), number))(t)
	want := PullRequest{
		Number: number, Title: "team/topic", URL: p.URL,
		HeadCommit: first, HeadBranch: "team/topic", BaseBranch: "main", Open: true, MergeState: p.MergeState,
	}
	equal(t, p, want)
	equal(t, strings.Contains(p.URL, s.options().Repo) && strings.HasSuffix(p.URL, fmt.Sprint("/", number)), true)

	want.HeadCommit = s.commit("team/topic")
	eventually(t, "the listing to show the push", func() bool {
		return slices.Equal(must(c.OpenPullRequests(t.Context(), "main"))(t), []PullRequest{want})
	})

	want.MergeCommit, want.Open, want.Merged = s.merge(number), false, true
	p = must(c.PullRequest(t.Context(), number))(t)
	want.MergeState = p.MergeState
	want.MergedAt = p.MergedAt
	equal(t, p, want)
	equal(t, time.Since(p.MergedAt).Abs() < time.Hour, true)
	equal(t, must(c.ClosedPullRequests(t.Context(), "main", 1))(t), []PullRequest{want})
	equal(t, len(must(c.OpenPullRequests(t.Context(), "main"))(t)), 0)
	ok(t, c.ClosePullRequest(t.Context(), number))
	c.wrote(t, 0)
	ok(t, c.SetComment(t.Context(), number, "plan", "rolling out"))
	ok(t, c.SetStatus(t.Context(), want.MergeCommit, Status{Context: "rollout", State: Pending}))
	c.wrote(t, 2)
	_, err := c.PullRequest(t.Context(), 999)
	fails(t, err, "read pull request 999: the forge answered 404")
	equal(t, Missing(err), true)
}

func testFork(t *testing.T, s site) {
	s.openFromFork()
	open := must(connect(t, s.options()).OpenPullRequests(t.Context(), "main"))(t)
	equal(t, len(open) == 1 && open[0].Fork, true)
}

func testOurPull(t *testing.T, s site) {
	c := connect(t, s.options())
	commit := s.commit("metalsync/drift")
	p := must(c.CreatePullRequest(t.Context(), "metalsync/drift", "main", "Drift", "one\r\ntwo\n"))(t)
	want := PullRequest{
		Number: p.Number, Title: "Drift", Body: "one\ntwo", URL: p.URL,
		HeadCommit: commit, HeadBranch: "metalsync/drift", BaseBranch: "main", Open: true, Ours: true, MergeState: p.MergeState,
	}
	equal(t, p, want)
	ok(t, c.EditPullRequest(t.Context(), p.Number, "Drift", "one\r\ntwo\n"))
	c.wrote(t, 1)
	for _, head := range []string{"metalsync/drift", "absent"} {
		_, err := c.CreatePullRequest(t.Context(), head, "main", "Drift", "")
		fails(t, err, "the forge answered 4")
	}
	c.wrote(t, 2)

	want.Title, want.Body, want.Open = "More drift", "three", false
	ok(t, c.EditPullRequest(t.Context(), p.Number, want.Title, want.Body))
	ok(t, c.ClosePullRequest(t.Context(), p.Number))
	ok(t, c.ClosePullRequest(t.Context(), p.Number))
	c.wrote(t, 2)
	closed := must(c.PullRequest(t.Context(), p.Number))(t)
	want.MergeState = closed.MergeState
	equal(t, closed, want)
	again := must(c.CreatePullRequest(t.Context(), "metalsync/drift", "main", "Drift", ""))(t)
	equal(t, again.Number, p.Number+1)
}

// A title that the forge stored differently would be written again at every pass.
func testOddTitles(t *testing.T, s site) {
	c := connect(t, s.options())
	s.commit("drift")
	p := must(c.CreatePullRequest(t.Context(), "drift", "main", "Drift", ""))(t)
	c.wrote(t, 1)
	for _, title := range []string{" a\n\tb 😀 <&> ", strings.Repeat("x", 255), strings.Repeat("long ", 99), strings.Repeat("é", 300), strings.Repeat("機", 300)} {
		ok(t, c.EditPullRequest(t.Context(), p.Number, title, "same"))
		ok(t, c.EditPullRequest(t.Context(), p.Number, title, "same"))
		c.wrote(t, 1)
	}
}

func testComment(t *testing.T, s site) {
	s.commit("topic")
	number := s.open("topic", "main")
	for range 3 {
		s.addComment(number, "<!-- plan -->\n\ncopied")
	}
	c := connect(t, s.options())
	equal(t, must(c.HasComment(t.Context(), number, "plan"))(t), false)
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			if err := c.SetComment(t.Context(), number, "plan", "first"); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	ok(t, c.SetComment(t.Context(), number, "plan-2", "another site"))
	c.wrote(t, 2)

	restarted := connect(t, s.options())
	equal(t, must(restarted.HasComment(t.Context(), number, "<!-- plan -->"))(t), true)
	ok(t, restarted.SetComment(t.Context(), number, "plan", "first"))
	restarted.wrote(t, 0)
	ok(t, restarted.SetComment(t.Context(), number, "plan", "second"))
	const copied = "<!-- plan -->\n\ncopied"
	equal(t, bodies(s.comments(number)), []string{copied, copied, copied, "<!-- plan -->\n\nsecond", "<!-- plan-2 -->\n\nanother site"})

	s.deleteComment(s.comments(number)[3].ID)
	ok(t, restarted.SetComment(t.Context(), number, "plan", "third"))
	equal(t, bodies(s.comments(number))[3:], []string{"<!-- plan-2 -->\n\nanother site", "<!-- plan -->\n\nthird"})
}

func testOddComments(t *testing.T, s site) {
	s.commit("topic")
	number := s.open("topic", "main")
	c := connect(t, s.options())
	for _, body := range []string{"", " a\r\n\x00\xff 😀 <b>\n\n", "/close\n", strings.Repeat("x", c.BodyLimit())} {
		ok(t, c.SetComment(t.Context(), number, "plan", body))
		c.Forget(number, "plan")
		ok(t, c.SetComment(t.Context(), number, "plan", body))
		c.wrote(t, 1)
	}
	fails(t, c.SetComment(t.Context(), number, "plan", strings.Repeat("x", c.BodyLimit()+1)), "the forge takes")
	fails(t, c.SetComment(t.Context(), number, "a --> b", "x"), "marker")
	c.wrote(t, 0)
	equal(t, len(s.comments(number)), 1)
}

func testStatus(t *testing.T, s site) {
	commit := s.commit("topic")
	c := connect(t, s.options())
	var posted []Status
	for _, status := range []Status{
		{"plan", Pending, "planning", "https://git.example.com/report"},
		{"plan", Failure, "a grant\nis missing 😀" + strings.Repeat("é", 200), ""},
		{"plan", Success, "fine", "https://git.example.com/" + strings.Repeat("x", 300)},
		{"plan", Failure, "", ""},
		{"plan", Success, "fine", "https://git.example.com/report"},
		{"other-1", Success, "", ""}, {"other-2", Success, "", ""}, {"other-3", Success, "", ""},
	} {
		ok(t, c.SetStatus(t.Context(), commit, status))
		c.wrote(t, 1)
		posted = append(slices.DeleteFunc(posted, func(old Status) bool { return old.Context == status.Context }), status)
		restarted := connect(t, s.options())
		for _, current := range posted {
			ok(t, restarted.SetStatus(t.Context(), commit, current))
		}
		restarted.wrote(t, 0)
	}
	shown := s.statuses(commit)
	equal(t, len(shown), 8)
	equal(t, shown[1].State+": "+shown[1].Description, "failure: a grant is missing ?"+strings.Repeat("é", 119)+"…")
	equal(t, shown[4], forgetest.Status{Context: "plan", State: "success", Description: "fine", URL: "https://git.example.com/report"})
	fails(t, c.SetStatus(t.Context(), "../x", Status{Context: "plan", State: Success}), "needs a commit ID")
}

func testDelivery(t *testing.T, s site) {
	var seen sync.Map
	url := serve(t, Webhook(s.options().Kind, fixed("hook secret\n"), func(e Event) { seen.Store(e, true) }).ServeHTTP)
	s.deliver(url, "hook secret")
	for _, want := range []Event{{Kind: Push, Ref: "refs/heads/topic"}, {Kind: PullRequestEvent}} {
		eventually(t, fmt.Sprint(want), func() bool { _, found := seen.Load(want); return found })
	}
}
