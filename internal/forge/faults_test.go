package forge

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/forge/forgetest"
)

const someCommit = "0123456789abcdef0123456789abcdef01234567"

// onFakes runs a test against each fake, which has one pull request.
func onFakes(t *testing.T, test func(*testing.T, *fakeSite, *testClient)) {
	for _, kind := range forgetest.Kinds {
		t.Run(kind, func(t *testing.T) {
			s := newFakeSite(t, kind)
			s.Open(forgetest.Pull{})
			test(t, s, connect(t, s.options()))
		})
	}
}

func waitOf(t *testing.T, c *testClient, err error) time.Duration {
	t.Helper()
	limited, found := errors.AsType[*RateLimited](err)
	if !found {
		t.Fatalf("%v is not a rate limit", err)
	}
	return limited.Until.Sub(c.now())
}

// https://github.com/runatlantis/atlantis/issues/4932
func TestALargePlanOutlivesARateLimit(t *testing.T) {
	onFakes(t, func(t *testing.T, s *fakeSite, c *testClient) {
		ok(t, c.SetComment(t.Context(), 1, "plan", "planning"))
		plan := strings.Repeat("x", c.BodyLimit())
		s.RateLimit(90 * time.Second)
		equal(t, waitOf(t, c, c.SetComment(t.Context(), 1, "plan", plan)), 90*time.Second)
		s.Recover()
		requests := s.Requests()
		c.seconds.Add(89)
		equal(t, waitOf(t, c, c.SetComment(t.Context(), 1, "plan", plan)), time.Second)
		equal(t, s.Requests(), requests)
		c.seconds.Add(1)
		ok(t, c.SetComment(t.Context(), 1, "plan", plan))
		equal(t, bodies(s.Comments(1)), []string{"<!-- plan -->\n\n" + plan})
	})
}

func TestALostReplyIsNotWrittenAgain(t *testing.T) {
	onFakes(t, func(t *testing.T, s *fakeSite, c *testClient) {
		for i, write := range []func() error{
			func() error { return c.SetComment(t.Context(), 1, "plan", "first") },
			func() error { return c.SetComment(t.Context(), 1, "plan", "second") },
			func() error { return c.SetStatus(t.Context(), someCommit, Status{Context: "plan", State: Success}) },
			func() error { return c.EditPullRequest(t.Context(), 1, "title", "body") },
			func() error { return c.ClosePullRequest(t.Context(), 1) },
		} {
			s.LoseNextReply()
			fails(t, write(), "EOF")
			ok(t, write())
			equal(t, s.Writes(), i+1)
		}
	})
}

func TestAnOutageIsNotAnEmptyAnswer(t *testing.T) {
	onFakes(t, func(t *testing.T, s *fakeSite, c *testClient) {
		ok(t, c.Check(t.Context()))
		s.Outage()
		_, err := c.OpenPullRequests(t.Context(), "main")
		equal(t, fmt.Sprint(err), "list pull requests: the forge answered 502 Bad Gateway")
		fails(t, c.SetComment(t.Context(), 1, "plan", "text"), "502")
		fails(t, c.SetStatus(t.Context(), someCommit, Status{Context: "plan", State: Success}), "502")
		equal(t, s.Writes(), 0)
		s.Recover()
		ok(t, c.SetComment(t.Context(), 1, "plan", "text"))
		equal(t, len(s.Comments(1)), 1)
	})
}

func TestAQuietPullRequestCostsNothingUntilItIsReadAgain(t *testing.T) {
	onFakes(t, func(t *testing.T, s *fakeSite, c *testClient) {
		pass := func() {
			ok(t, c.SetComment(t.Context(), 1, "plan", "text"))
			ok(t, c.SetStatus(t.Context(), someCommit, Status{Context: "plan", State: Success}))
		}
		pass()
		requests := s.Requests()
		s.DeleteComment(s.Comments(1)[0].ID)
		for range 100 {
			pass()
		}
		equal(t, s.Requests(), requests)
		c.seconds.Add(15 * 60)
		pass()
		equal(t, []int{len(s.Comments(1)), len(s.Statuses(someCommit))}, []int{1, 1})
	})
}

func TestARotatedTokenMayBeAnotherUsers(t *testing.T) {
	onFakes(t, func(t *testing.T, s *fakeSite, _ *testClient) {
		o, token := s.options(), "\ufeff"+forgetest.Token+"\r\n"
		o.Token = func() (string, error) { return token, nil }
		c := connect(t, o)
		ok(t, c.SetComment(t.Context(), 1, "plan", "first"))
		token = "rotated"
		s.Configure(func(settings *forgetest.Settings) { settings.Token, settings.User = "rotated", "successor" })
		ok(t, c.SetComment(t.Context(), 1, "plan", "second"))
		equal(t, convertAll(s.Comments(1), func(c forgetest.Comment) string { return c.Author }), []string{forgetest.User, "successor"})
		token = "two words"
		fails(t, c.Check(t.Context()), "not one word")
	})
}

func TestGitHubAppFindsItsOwnComment(t *testing.T) {
	s := newFakeSite(t, forgetest.GitHub)
	s.Configure(func(settings *forgetest.Settings) { settings.User = "github-actions[bot]" })
	s.Open(forgetest.Pull{})
	for range 2 {
		c := connect(t, s.options())
		ok(t, c.Check(t.Context()))
		ok(t, c.SetComment(t.Context(), 1, "plan", "text"))
	}
	equal(t, s.Writes(), 1)
}

func TestGitLabRunsNoQuickAction(t *testing.T) {
	s := newFakeSite(t, forgetest.GitLab)
	c := connect(t, s.options())
	s.commit("drift")
	const text = "/merge\n/close\n/APPROVE\r\n/\rlock\n/label ~x\n/re\x00open\n/rebase\v\n/cloſe\n/redfish/v1"
	p := must(c.CreatePullRequest(t.Context(), "drift", "main", "Drift", text))(t)
	ok(t, c.EditPullRequest(t.Context(), p.Number, "Drift", "edited\n"+text))
	ok(t, c.SetComment(t.Context(), p.Number, "plan", text))
	ok(t, c.SetComment(t.Context(), p.Number, "plan", "edited\n"+text))
	equal(t, s.QuickActions(), nil)
	equal(t, strings.HasSuffix(s.Comments(p.Number)[0].Body, "\n/redfish/v1"), true)
	ok(t, c.SetComment(t.Context(), p.Number, "plan", strings.Repeat("/a\n", c.BodyLimit()/3)))
}

func TestGitLabKeepsAPendingStatusAndFastForwards(t *testing.T) {
	s := newFakeSite(t, forgetest.GitLab)
	c := connect(t, s.options())
	for _, description := range []string{"1 of 2", "2 of 2"} {
		ok(t, c.SetStatus(t.Context(), someCommit, Status{Context: "plan", State: Pending, Description: description}))
	}
	c.wrote(t, 1)
	s.Merge(s.Open(forgetest.Pull{HeadCommit: someCommit}), someCommit)
	equal(t, must(c.PullRequest(t.Context(), 1))(t).MergeCommit, someCommit)
}

// answering connects to a server that knows who we are, and otherwise answers with handler.
func answering(t *testing.T, kind string, handler http.HandlerFunc) *testClient {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/user") {
			fmt.Fprint(w, `{"login": "me", "username": "me"}`)
			return
		}
		handler(w, r)
	})
	return connect(t, Options{Kind: kind, URL: url, Repo: "a/b", Token: fixed("s3cret")})
}

func TestMalformedRepliesAreErrors(t *testing.T) {
	for _, kind := range forgetest.Kinds {
		for _, body := range []string{"", "null", "{}", "[null]", "[{}]", "<html>Sign in</html>", `[{"id": 1`} {
			c := answering(t, kind, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) })
			_, listErr := c.OpenPullRequests(t.Context(), "main")
			_, closedErr := c.ClosedPullRequests(t.Context(), "main", 1)
			_, readErr := c.PullRequest(t.Context(), 1)
			for i, err := range []error{
				listErr, closedErr, readErr, c.Check(t.Context()),
				c.SetComment(t.Context(), 1, "plan", "x"), c.EditPullRequest(t.Context(), 1, "a", "b"),
			} {
				if err == nil {
					t.Errorf("%s: call %d accepted %q", kind, i, body)
				}
			}
			c.wrote(t, 0)
		}
	}
}

func TestAListingThatLoopsEnds(t *testing.T) {
	for _, kind := range forgetest.Kinds {
		c := answering(t, kind, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Link", "<http://"+r.Host+`/?page=1>; rel="next"`)
			w.Header().Set("X-Next-Page", "1")
			fmt.Fprint(w, "[]")
		})
		_, err := c.OpenPullRequests(t.Context(), "main")
		fails(t, err, "leads back to page 1")
	}
}

func TestTheTokenGoesNowhereElse(t *testing.T) {
	var strayed atomic.Bool
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { strayed.Store(true) })
	for _, kind := range forgetest.Kinds {
		fails(t, answering(t, kind, http.RedirectHandler(elsewhere, http.StatusTemporaryRedirect).ServeHTTP).Check(t.Context()), "not the configured server")
		fails(t, answering(t, kind, func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"message": "bad\ntoken s3cret"}`, http.StatusBadRequest)
		}).Check(t.Context()), "400 Bad Request: bad token [token]")
	}
	equal(t, strayed.Load(), false)
}

func TestHowLongARateLimitLasts(t *testing.T) {
	const date = "Thu, 01 Jan 1970 01:00:00 GMT" // an hour ahead of the client
	for _, c := range []struct {
		status int
		header map[string]string
		want   time.Duration
	}{
		{429, nil, time.Minute},
		{429, map[string]string{"Retry-After": "Thu, 01 Jan 1970 01:02:00 GMT"}, 2 * time.Minute},
		{429, map[string]string{"Retry-After": "999999"}, time.Hour},
		{429, map[string]string{"RateLimit-Remaining": "0", "RateLimit-Reset": "3630"}, 30 * time.Second},
		{403, map[string]string{"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "3900"}, 5 * time.Minute},
		{503, map[string]string{"Retry-After": "7"}, 7 * time.Second},
	} {
		client := answering(t, forgetest.GitHub, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Date", date)
			for name, value := range c.header {
				w.Header().Set(name, value)
			}
			w.WriteHeader(c.status)
		})
		equal(t, waitOf(t, client, client.Check(t.Context())), c.want)
	}
}
