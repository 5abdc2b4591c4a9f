//go:build e2e

package gitrepo

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/lab"
)

type gitea struct {
	*lab.Gitea
	key, knownHosts string
	repos           int
}

func startGitea(t testing.TB) *gitea {
	g := &gitea{Gitea: lab.StartGitea(t)}
	var public string
	_, g.key, public = newSSHKey(t)
	g.knownHosts = writeFile(t, "known_hosts", g.KnownHosts)
	g.API(http.MethodPost, "/user/keys", map[string]string{"title": "test", "key": public}, nil)
	return g
}

// newRepo returns the API path of an empty repository, and its options by transport.
func (g *gitea) newRepo() (string, map[string]Options) {
	g.repos++
	name := fmt.Sprint("fleet", g.repos)
	return "/repos/" + g.User + "/" + name, map[string]Options{
		"http": {URL: g.CreateRepo(name), Token: func() (string, error) { return g.Token, nil }},
		"ssh":  {URL: fmt.Sprintf("ssh://git@127.0.0.1:%d/%s/%s.git", g.SSHPort, g.User, name), SSHKeyFile: g.key, KnownHostsFile: g.knownHosts},
	}
}

func TestGitea(t *testing.T) {
	g := startGitea(t)
	for _, via := range []string{"http", "ssh"} {
		t.Run(via, func(t *testing.T) {
			runContract(t, func(t *testing.T) func() *Repo {
				_, options := g.newRepo()
				return func() *Repo { return open(t, options[via]) }
			})
		})
	}
	t.Run("logins", g.testLogins)
	t.Run("refusals, tags and renames", g.testForgeFeatures)
	t.Run("only what is new travels", g.testSmallFetches)
	t.Run("lost history", g.testLostHistory)
}

func (g *gitea) testLogins(t *testing.T) {
	_, options := g.newRepo()
	web, secure := options["http"], options["ssh"]
	for _, login := range []string{g.User + ":" + g.Password, g.Token} {
		wantRefs(t, open(t, Options{URL: strings.Replace(web.URL, "://", "://"+login+"@", 1)}), nil)
	}
	_, strangerFile, stranger := newSSHKey(t)
	rsa := g.KnownHosts[strings.Index(g.KnownHosts, " ")+1:]
	knownAs := func(text string) Options {
		return Options{URL: secure.URL, SSHKeyFile: g.key, KnownHostsFile: writeFile(t, "known", text)}
	}
	wantRefs(t, open(t, knownAs(strings.ReplaceAll(g.KnownHosts, "\n", "\r\n"))), nil)
	for want, o := range map[string]Options{
		"was not accepted":       {URL: web.URL, Token: func() (string, error) { return "wrong-token", nil }},
		"wants a token":          {URL: web.URL},
		"no such repository":     {URL: web.URL + "x", Token: web.Token},
		"is not known":           knownAs("other.example.com " + rsa),
		"differs from the one":   knownAs(strings.Replace(g.KnownHosts, rsa, stranger, 1)),
		"byte order mark":        knownAs("\ufeff" + g.KnownHosts),
		"unable to authenticate": {URL: secure.URL, SSHKeyFile: strangerFile, KnownHostsFile: g.knownHosts},
		"Cannot find repository": {URL: secure.URL + "x", SSHKeyFile: g.key, KnownHostsFile: g.knownHosts},
	} {
		t.Run(want, func(t *testing.T) {
			_, err := open(t, o).Refs(t.Context())
			wantText(t, err, want)
		})
	}
}

func (g *gitea) testForgeFeatures(t *testing.T) {
	api, options := g.newRepo()
	r := open(t, options["http"])
	first := advance(t, r, mainRef, "", files{"a": "1"})
	g.API(http.MethodPost, api+"/branch_protections", map[string]any{"rule_name": "main", "enable_push": false}, nil)
	for _, o := range options {
		writer := open(t, o)
		check(t, writer.Fetch(t.Context(), first))
		err := writer.Push(t.Context(), mainRef, first, commit(t, writer, first, files{"a": "2"}))
		wantText(t, err, "protected branch")
		if errors.Is(err, ErrRejected) {
			t.Errorf("a refusal counts as a lost race: %v", err)
		}
	}

	tagged := advance(t, r, statusRef, "", files{"b": "1"})
	g.API(http.MethodPost, api+"/tags", map[string]string{"tag_name": "v1", "target": tagged, "message": "annotated"}, nil)
	check(t, r.Push(t.Context(), statusRef, tagged, ""))
	g.API(http.MethodPatch, api, map[string]string{"name": "renamed"}, nil)
	reader := open(t, options["http"])
	wantRefs(t, reader, map[string]string{mainRef: first, "refs/tags/v1": tagged})
	check(t, reader.FetchTip(t.Context(), tagged))
	check(t, reader.Push(t.Context(), "refs/tags/v1", tagged, ""))
}

func (g *gitea) testSmallFetches(t *testing.T) {
	_, options := g.newRepo()
	writer, hosts := open(t, options["http"]), fleet(1000)
	tip := commit(t, writer, commit(t, writer, "", files{"a": "1"}), hosts)
	check(t, writer.Push(t.Context(), mainRef, "", tip))
	for _, e := range []extent{tipOnly, withHistory} {
		r := open(t, options["http"])
		check(t, r.fetch(t.Context(), []string{tip}, e))
		tip = advance(t, writer, mainRef, tip, files{"hosts/h000001.yaml": tip})

		name, err := parseID(tip)
		check(t, err)
		var pack []byte
		check(t, r.remote.(*server).talk(t.Context(), uploadPack, func(s *session) error {
			request, err := s.uploadRequest(&fetchRequest{wants: []id{name}, extent: e, recent: r.usage.sharedTips(), into: newStore(r.store.Load())})
			check(t, err)
			return s.download(t.Context(), request, func(answer io.Reader) (err error) {
				pack, err = io.ReadAll(answer)
				return err
			})
		}))
		if len(pack) > 1000 {
			t.Errorf("extent %d: a one-file change took %d bytes", e, len(pack))
		}
		check(t, r.fetch(t.Context(), []string{tip}, e))
		if !maps.Equal(contents(t, treeOf(t, r, tip)), contents(t, treeOf(t, writer, tip))) {
			t.Errorf("extent %d: the files differ", e)
		}
	}
}

func (g *gitea) testLostHistory(t *testing.T) {
	api, options := g.newRepo()
	r := open(t, options["http"])
	first := advance(t, r, statusRef, "", files{"a": "1"})
	g.API(http.MethodDelete, api, nil, nil)
	g.repos--
	g.newRepo()
	advance(t, open(t, options["http"]), mainRef, "", files{"other": "1"})

	second := commit(t, r, first, files{"b": "2"})
	wantIs(t, r.Push(t.Context(), statusRef, first, second), ErrRejected)
	check(t, r.Push(t.Context(), statusRef, "", second))
	reader := open(t, options["ssh"])
	check(t, reader.Fetch(t.Context(), second))
	wantFiles(t, reader, second, files{"a": "1", "b": "2"})
}

func BenchmarkGitea(b *testing.B) {
	g := startGitea(b)
	for _, via := range []string{"http", "ssh"} {
		run := func(name string, benchmark func(*testing.B, Options)) {
			b.Run(via+"/"+name, func(b *testing.B) {
				_, options := g.newRepo()
				benchmark(b, options[via])
			})
		}
		run("OneFileCommitAndPush", benchmarkCommitAndPush)
		run("FetchAndRead", benchmarkFetchAndRead)
		run("NoticeOneFile", benchmarkNotice)
	}
}
