//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/lab"
)

// giteaSite is a site whose repository is on a real Gitea. A person pushes to it over HTTP, and
// the agent, which has an account of its own, over SSH.
type giteaSite struct {
	site  *site
	gitea *lab.Gitea
	// repo is the repository's path below /api/v1.
	repo string
}

type giteaPull struct {
	Number      int
	Title, Body string
	State       string
	Head        struct{ Label string }
}

const (
	agentUser     = "metalsync"
	webhookSecret = "throwaway-webhook-secret"
)

func newGiteaSite(t *testing.T) *giteaSite {
	g := lab.StartGitea(t)
	url := withLogin(g.CreateRepo("fleet"), g.User, g.Token)
	s := &giteaSite{site: newSite(t, siteOptions{gitURL: url}), gitea: g, repo: "/repos/" + g.User + "/fleet"}

	g.API(http.MethodPost, "/admin/users", object{
		"username": agentUser, "email": "metalsync@example.com", "password": g.Password, "must_change_password": false,
	}, nil)
	g.API(http.MethodPut, s.repo+"/collaborators/"+agentUser, object{"permission": "write"}, nil)
	must(t, exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", s.site.path("key")).Run())
	g.API(http.MethodPost, "/admin/users/"+agentUser+"/keys", object{"title": "agent", "key": readFile(t, s.site.path("key.pub"))}, nil)
	// These are the only scopes that the manual asks for.
	token := newToken(t, g, agentUser, "write:repository", "write:issue", "read:user")

	// Git is hardly polled, so only the webhook can bring news of the inventory branch.
	s.site.configure(`
listen: "127.0.0.1:0"
git: {url: "ssh://git@127.0.0.1:%d/%s/fleet.git", sshKeyFile: key, knownHostsFile: %q, poll: 1h}
schedule: "@every 24h"
forge: {kind: gitea, url: %q, repo: %s/fleet, tokenFile: %q, webhookSecretFile: %q}
`, g.SSHPort, g.User, s.site.write("known_hosts", g.KnownHosts), g.URL, g.User, s.site.write("token", token), s.site.write("webhook", webhookSecret))
	return s
}

// newToken logs in with the lab's password, as Gitea demands for making tokens.
func newToken(t *testing.T, g *lab.Gitea, user string, scopes ...string) string {
	t.Helper()
	body, err := json.Marshal(object{"name": "e2e", "scopes": scopes})
	must(t, err)
	url := withLogin(g.URL, user, g.Password) + "/api/v1/users/" + user + "/tokens"
	response, err := personClient.Post(url, "application/json", bytes.NewReader(body))
	must(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusCreated {
		t.Fatalf("Gitea made no token for %s: %s", user, response.Status)
	}
	var token struct{ SHA1 string }
	must(t, json.NewDecoder(response.Body).Decode(&token))
	return token.SHA1
}

// addUsers takes each one's access to the repository.
func (s *giteaSite) addUsers(access map[string]string) {
	for user, permission := range access {
		s.gitea.API(http.MethodPost, "/admin/users", object{
			"username": user, "email": user + "@example.com", "password": s.gitea.Password, "must_change_password": false,
		}, nil)
		s.gitea.API(http.MethodPut, s.repo+"/collaborators/"+user, object{"permission": permission}, nil)
	}
}

func (s *giteaSite) startAgent() *daemon {
	d := startDaemon(s.site.t, s.site.configFile())
	s.gitea.API(http.MethodPost, s.repo+"/hooks", object{
		"type": "gitea", "active": true, "events": []string{"push", "pull_request"},
		"config": object{"url": d.url + "/webhook", "content_type": "json", "secret": webhookSecret},
	}, nil)
	return d
}

// propose commits the site's hosts and files to a new branch, and opens a pull request.
func (s *giteaSite) propose(branch, title string) int {
	s.site.repository.git("switch", "--create", branch)
	s.site.commit()
	var pull giteaPull
	eventually(s.site.t, "Gitea knows the branch", func() bool {
		return s.gitea.TryAPI(http.MethodPost, s.repo+"/pulls", object{"head": branch, "base": "main", "title": title}, &pull) == nil
	})
	return pull.Number
}

func (s *giteaSite) merge(number int) error {
	return s.gitea.TryAPI(http.MethodPost, fmt.Sprintf("%s/pulls/%d/merge", s.repo, number), object{"Do": "merge"}, nil)
}

// awaitComment waits until the only comment of a pull request holds a phrase.
func (s *giteaSite) awaitComment(number int, phrase string) string {
	s.site.t.Helper()
	var comments []struct{ Body string }
	eventually(s.site.t, "the comment says "+phrase, func() bool {
		s.gitea.API(http.MethodGet, fmt.Sprintf("%s/issues/%d/comments", s.repo, number), nil, &comments)
		if len(comments) > 1 {
			s.site.t.Fatalf("there are %d comments", len(comments))
		}
		return len(comments) == 1 && strings.Contains(comments[0].Body, phrase)
	})
	return comments[0].Body
}

func (s *giteaSite) awaitStatus(state string) {
	s.site.t.Helper()
	head := s.site.repository.git("rev-parse", "HEAD")
	eventually(s.site.t, "the status is "+state, func() bool {
		var combined struct{ State string }
		s.gitea.API(http.MethodGet, s.repo+"/commits/"+head+"/status", nil, &combined)
		return combined.State == state
	})
}

// awaitDrift waits until the only drift pull request is in a state.
func (s *giteaSite) awaitDrift(state string) giteaPull {
	s.site.t.Helper()
	var pulls []giteaPull
	eventually(s.site.t, "the drift pull request is "+state, func() bool {
		s.gitea.API(http.MethodGet, s.repo+"/pulls?state=all&poster="+agentUser, nil, &pulls)
		if len(pulls) > 1 {
			s.site.t.Fatalf("the agent has opened %+v", pulls)
		}
		return len(pulls) == 1 && pulls[0].State == state
	})
	return pulls[0]
}
