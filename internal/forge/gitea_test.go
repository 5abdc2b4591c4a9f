//go:build e2e

package forge

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"code.gitea.io/sdk/gitea"

	"github.com/metalsync/metalsync/internal/forge/forgetest"
	"github.com/metalsync/metalsync/internal/lab"
)

type object = map[string]any

const (
	bot      = "metalsync"
	stranger = "stranger"
)

func TestContractOnGitea(t *testing.T) {
	g := lab.StartGitea(t)
	for _, name := range []string{bot, stranger} {
		g.API("POST", "/admin/users", object{"username": name, "email": name + "@example.invalid", "password": g.Password, "must_change_password": false}, nil)
	}
	// These are the scopes that the agent needs.
	token, _, err := must(gitea.NewClient(g.URL, gitea.SetBasicAuth(bot, g.Password)))(t).CreateAccessToken(gitea.CreateAccessTokenOption{
		Name: "agent", Scopes: []gitea.AccessTokenScope{"write:repository", "write:issue", "read:user"},
	})
	ok(t, err)
	run := func(name string, test func(*testing.T, *giteaSite)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newGiteaSite(t, g, strings.ReplaceAll(name, " ", "-"), token.Token))
		})
	}
	for name, test := range contract {
		run(name, func(t *testing.T, s *giteaSite) { test(t, s) })
	}
	run("AGit", testAGit)
	run("links", testLinks)
	t.Run("teams", func(t *testing.T) { testTeams(t, g) })
}

// Each team has one member, of its own name.
func testTeams(t *testing.T, g *lab.Gitea) {
	call := func(method, path string, body, out any) { t.Helper(); ok(t, g.TryAPI(method, path, body, out)) }
	call("POST", "/orgs", object{"username": "infra"}, nil)
	call("POST", "/orgs/infra/repos", object{"name": "fleet", "private": true}, nil)
	addTeam := func(name, code string) string {
		var team struct{ ID int }
		call("POST", "/admin/users", object{"username": name, "email": name + "@example.invalid", "password": g.Password}, nil)
		call("POST", "/orgs/infra/teams", object{"name": name, "units_map": object{"repo.code": code, "repo.pulls": "write"}}, &team)
		path := fmt.Sprint("/teams/", team.ID)
		call("PUT", path+"/members/"+name, nil, nil)
		call("PUT", path+"/repos/infra/fleet", nil, nil)
		return path
	}
	token, _, err := must(gitea.NewClient(g.URL, gitea.SetBasicAuth(bot, g.Password)))(t).CreateAccessToken(gitea.CreateAccessTokenOption{
		Name: "teams", Scopes: []gitea.AccessTokenScope{"write:repository", "write:issue", "read:user", "read:organization"},
	})
	ok(t, err)
	c := connect(t, Options{Kind: "gitea", URL: g.URL, Repo: "infra/fleet", Token: fixed(token.Token)})
	expect := func(access string, want map[string]string) {
		t.Helper()
		call("PUT", "/repos/infra/fleet/collaborators/"+bot, object{"permission": access}, nil)
		for login, answer := range want {
			can, err := c.CanWrite(t.Context(), login)
			got := fmt.Sprint(can)
			if errors.Is(err, ErrAccessHidden) {
				got, err = "hidden", nil
			}
			if got != answer || err != nil {
				t.Errorf("with %s access, %s gives %s (%v), want %s", access, login, got, err, answer)
			}
		}
	}
	writers := addTeam("writer", "write")
	expect("write", map[string]string{"writer": "true", stranger: "false"})
	expect("admin", map[string]string{"writer": "true", stranger: "false"})
	addTeam("triager", "read")
	expect("admin", map[string]string{"writer": "hidden", "triager": "hidden", g.User: "true"})
	call("PUT", writers+"/members/"+bot, nil, nil)
	expect("admin", map[string]string{"writer": "true", "triager": "false", stranger: "false"})
	expect("write", map[string]string{"writer": "true", "triager": "hidden"})
}

// Anyone who can read may open a pull request by pushing to refs/for/.
func testAGit(t *testing.T, s *giteaSite) {
	s.commit("topic")
	s.call("PUT", "/collaborators/"+stranger, object{"permission": "read"}, nil)
	remote, dir := strings.Replace(s.URL, "//", "//"+stranger+":"+s.Password+"@", 1)+"/"+s.repo+".git", t.TempDir()
	for _, args := range [][]string{{"clone", "--bare", remote, "."}, {"push", remote, "topic:refs/for/main/topic"}} {
		if out, err := exec.Command("git", append([]string{"-C", dir}, args...)...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	open := must(connect(t, s.options()).OpenPullRequests(t.Context(), "main"))(t)
	equal(t, len(open) == 1 && open[0].Fork, true)
}

func testLinks(t *testing.T, s *giteaSite) {
	commit := s.commit("metalsync/a#b")
	c := connect(t, s.options())
	var refs []struct{ Object struct{ SHA string } }
	s.call("GET", fmt.Sprintf("/git/refs/pull/%d/head", s.open("metalsync/a#b", "main")), nil, &refs)
	equal(t, refs[0].Object.SHA, commit)

	s.call("PATCH", "", object{"private": false}, nil)
	resp, err := http.Get(c.FileURL("metalsync/a#b", "file 1"))
	ok(t, err)
	resp.Body.Close()
	equal(t, resp.StatusCode, http.StatusOK)
}

// giteaSite is a repository of the administrator's, on which the bot may write.
type giteaSite struct {
	*lab.Gitea
	t                  *testing.T
	repo, token, proxy string
	branches           []string
	commits            int
}

func newGiteaSite(t *testing.T, g *lab.Gitea, name, token string) *giteaSite {
	s := &giteaSite{Gitea: g, t: t, repo: g.User + "/" + name, token: token}
	ok(t, g.TryAPI("POST", "/user/repos", object{"name": name, "private": true, "auto_init": true}, nil))
	s.call("PUT", "/collaborators/"+bot, object{"permission": "write"}, nil)
	// Short pages spare the test from making fifty of everything.
	target := must(url.Parse(g.URL))(t)
	s.proxy = serve(t, (&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.URL.RawQuery = strings.Replace(r.Out.URL.RawQuery, "limit=50", "limit=2", 1)
	}}).ServeHTTP)
	return s
}

func (s *giteaSite) call(method, path string, body, out any) {
	s.t.Helper()
	ok(s.t, s.TryAPI(method, "/repos/"+s.repo+path, body, out))
}

func (s *giteaSite) options() Options {
	return Options{Kind: "gitea", URL: s.proxy, Repo: s.repo, Token: fixed(s.token)}
}

func (s *giteaSite) commit(branch string) string {
	s.commits++
	file := object{"branch": branch, "content": base64.StdEncoding.EncodeToString([]byte(branch))}
	if !slices.Contains(s.branches, branch) {
		file["branch"], file["new_branch"] = "main", branch
		s.branches = append(s.branches, branch)
	}
	var made struct{ Commit struct{ SHA string } }
	s.call("POST", fmt.Sprint("/contents/file%20", s.commits), file, &made)
	return made.Commit.SHA
}

func (s *giteaSite) open(branch, base string) int {
	var made struct{ Number int }
	s.call("POST", "/pulls", object{"head": branch, "base": base, "title": branch}, &made)
	return made.Number
}

func (s *giteaSite) openFromFork() int {
	s.commit("topic")
	s.call("PUT", "/collaborators/"+stranger, object{"permission": "read"}, nil)
	s.call("POST", "/forks?sudo="+stranger, object{}, nil)
	return s.open(stranger+":topic", "main")
}

func (s *giteaSite) merge(number int) string {
	eventually(s.t, "Gitea to allow the merge", func() bool {
		return s.TryAPI("POST", fmt.Sprintf("/repos/%s/pulls/%d/merge", s.repo, number), object{"Do": "merge", "delete_branch_after_merge": true}, nil) == nil
	})
	var commits []struct{ SHA string }
	s.call("GET", "/commits?sha=main&limit=1", nil, &commits)
	return commits[0].SHA
}

func (s *giteaSite) addComment(number int, body string) {
	s.call("POST", fmt.Sprintf("/issues/%d/comments", number), object{"body": body}, nil)
}

func (s *giteaSite) deleteComment(id int64) {
	s.call("DELETE", fmt.Sprint("/issues/comments/", id), nil, nil)
}

func (s *giteaSite) comments(number int) (all []forgetest.Comment) {
	s.call("GET", fmt.Sprintf("/issues/%d/comments", number), nil, &all)
	return all
}

func (s *giteaSite) statuses(commit string) []forgetest.Status {
	var all []gitea.Status
	s.call("GET", "/statuses/"+commit, nil, &all)
	slices.SortFunc(all, func(a, b gitea.Status) int { return int(a.ID - b.ID) })
	return convertAll(all, func(one gitea.Status) forgetest.Status {
		return forgetest.Status{Context: one.Context, State: string(one.State), Description: one.Description, URL: one.TargetURL}
	})
}

func (s *giteaSite) archive() { s.call("PATCH", "", object{"archived": true}, nil) }
func (s *giteaSite) makeReadOnly() {
	s.call("PUT", "/collaborators/"+bot, object{"permission": "read"}, nil)
}

func (s *giteaSite) deliver(url, secret string) {
	s.call("POST", "/hooks", object{
		"type": "gitea", "active": true, "events": []string{"push", "pull_request"},
		"config": object{"url": url, "content_type": "json", "secret": secret},
	}, nil)
	s.commit("topic")
	s.open("topic", "main")
}
