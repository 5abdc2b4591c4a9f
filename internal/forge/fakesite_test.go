package forge

import (
	"fmt"
	"net/http"
	"sync"
	"testing"

	"github.com/metalsync/metalsync/internal/forge/forgetest"
)

// fakeSite gives a fake the branches that it lacks.
type fakeSite struct {
	*forgetest.Forge
	t        *testing.T
	branches sync.Map
	commits  int
}

func newFakeSite(t *testing.T, kind string) *fakeSite {
	s := &fakeSite{Forge: forgetest.Start(t, kind), t: t}
	s.Configure(func(settings *forgetest.Settings) { settings.PageSize, settings.Branch = 2, s.head })
	return s
}

func (s *fakeSite) head(branch string) string {
	found, _ := s.branches.Load(branch)
	commit, _ := found.(string)
	return commit
}

func (s *fakeSite) options() Options {
	return Options{Kind: s.Kind, URL: s.URL, Repo: forgetest.Repo, Token: fixed(forgetest.Token)}
}

func (s *fakeSite) commit(branch string) string {
	s.commits++
	s.branches.Store(branch, fmt.Sprintf("%040x", s.commits))
	for _, p := range s.Pulls() {
		if p.Open && p.HeadBranch == branch {
			s.Push(p.Number, s.head(branch))
		}
	}
	return s.head(branch)
}

func (s *fakeSite) open(branch, base string) int {
	return s.Open(forgetest.Pull{HeadBranch: branch, HeadCommit: s.head(branch), BaseBranch: base})
}

func (s *fakeSite) merge(number int) string {
	s.Merge(number, s.commit("main"))
	return s.head("main")
}

func (s *fakeSite) openFromFork() int { return s.Open(forgetest.Pull{Fork: true}) }
func (s *fakeSite) addComment(number int, body string) {
	s.AddComment(number, forgetest.Colleague, body)
}
func (s *fakeSite) deleteComment(id int64)                    { s.DeleteComment(id) }
func (s *fakeSite) comments(number int) []forgetest.Comment   { return s.Comments(number) }
func (s *fakeSite) statuses(commit string) []forgetest.Status { return s.Statuses(commit) }
func (s *fakeSite) archive()                                  { s.Configure(func(c *forgetest.Settings) { c.Archived = true }) }
func (s *fakeSite) makeReadOnly()                             { s.Configure(func(c *forgetest.Settings) { c.ReadOnly = true }) }

func (s *fakeSite) deliver(url, secret string) {
	for _, req := range []*http.Request{s.PushDelivery(url, secret, "refs/heads/topic"), s.PullDelivery(url, secret, s.open("topic", "main"))} {
		resp, err := http.DefaultClient.Do(req)
		ok(s.t, err)
		resp.Body.Close()
		equal(s.t, resp.StatusCode, http.StatusAccepted)
	}
}
