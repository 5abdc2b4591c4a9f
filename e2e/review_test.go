//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/lab"
)

// giteaSite is a site whose repository is on a real Gitea. A person pushes to it over HTTP, and
// the agent, which has an account of its own, over SSH.
type giteaSite struct {
	*site
	gitea *lab.Gitea
	// api is the repository's path below /api/v1.
	api string
}

type giteaPull struct {
	Number      int
	Title, Body string
	State       string
	Head        struct{ Label, Sha string }
}

const (
	agentUser     = "metalsync"
	webhookSecret = "throwaway-webhook-secret"
)

func newGiteaSite(t *testing.T) *giteaSite {
	g := lab.StartGitea(t)
	url := strings.Replace(g.CreateRepo("fleet"), "://", "://"+g.User+":"+g.Token+"@", 1)
	s := &giteaSite{newSite(t, siteOptions{gitURL: url}), g, "/repos/" + g.User + "/fleet"}

	g.API(http.MethodPost, "/admin/users", object{"username": agentUser, "email": "metalsync@example.com", "password": g.Password, "must_change_password": false}, nil)
	g.API(http.MethodPut, s.api+"/collaborators/"+agentUser, object{"permission": "write"}, nil)
	must(t, exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", s.path("key")).Run())
	public, err := os.ReadFile(s.path("key.pub"))
	must(t, err)
	g.API(http.MethodPost, "/admin/users/"+agentUser+"/keys", object{"title": "agent", "key": string(public)}, nil)

	// Git is hardly polled, so only the webhook can bring news of the inventory branch.
	s.configure(`
listen: "127.0.0.1:0"
git: {url: "ssh://git@127.0.0.1:%d/%s/fleet.git", sshKeyFile: key, knownHostsFile: %q, poll: 1h}
schedule: "@every 24h"
forge: {kind: gitea, url: %q, repo: %s/fleet, tokenFile: %q, webhookSecretFile: %q}
`, g.SSHPort, g.User, s.write("known_hosts", g.KnownHosts), g.URL, g.User, s.write("token", s.agentToken()), s.write("webhook", webhookSecret))
	return s
}

// agentToken has only the scopes that the manual asks for.
func (s *giteaSite) agentToken() string {
	body := `{"name": "agent", "scopes": ["write:repository", "write:issue", "read:user"]}`
	request, err := http.NewRequest(http.MethodPost, s.gitea.URL+"/api/v1/users/"+agentUser+"/tokens", strings.NewReader(body))
	must(s.t, err)
	request.SetBasicAuth(agentUser, s.gitea.Password)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	must(s.t, err)
	defer response.Body.Close()
	var token struct{ Sha1 string }
	must(s.t, json.NewDecoder(response.Body).Decode(&token))
	return token.Sha1
}

func (s *giteaSite) startAgent() *daemon {
	d := startDaemon(s.t, s.configFile())
	s.gitea.API(http.MethodPost, s.api+"/hooks", object{
		"type": "gitea", "active": true, "events": []string{"push", "pull_request"},
		"config": object{"url": d.url + "/webhook", "content_type": "json", "secret": webhookSecret},
	}, nil)
	return d
}

// propose commits the site's hosts and files to a new branch, and opens a pull request.
func (s *giteaSite) propose(branch, title string) int {
	s.git("switch", "--create", branch)
	s.commit()
	var pull giteaPull
	eventually(s.t, "Gitea knows the branch", func() bool {
		return s.gitea.TryAPI(http.MethodPost, s.api+"/pulls", object{"head": branch, "base": "main", "title": title}, &pull) == nil
	})
	return pull.Number
}

func (s *giteaSite) merge(number int) error {
	return s.gitea.TryAPI(http.MethodPost, fmt.Sprintf("%s/pulls/%d/merge", s.api, number), object{"Do": "merge"}, nil)
}

// awaitComment waits until the only comment of a pull request holds a phrase.
func (s *giteaSite) awaitComment(number int, phrase string) string {
	s.t.Helper()
	var comments []struct{ Body string }
	eventually(s.t, "the comment says "+phrase, func() bool {
		s.gitea.API(http.MethodGet, fmt.Sprintf("%s/issues/%d/comments", s.api, number), nil, &comments)
		if len(comments) > 1 {
			s.t.Fatalf("there are %d comments", len(comments))
		}
		return len(comments) == 1 && strings.Contains(comments[0].Body, phrase)
	})
	return comments[0].Body
}

func (s *giteaSite) awaitStatus(state string) {
	s.t.Helper()
	head := s.git("rev-parse", "HEAD")
	eventually(s.t, "the status is "+state, func() bool {
		var combined struct{ State string }
		s.gitea.API(http.MethodGet, s.api+"/commits/"+head+"/status", nil, &combined)
		return combined.State == state
	})
}

// awaitDrift waits until the only drift pull request is in a state.
func (s *giteaSite) awaitDrift(state string) giteaPull {
	s.t.Helper()
	var pulls []giteaPull
	eventually(s.t, "the drift pull request is "+state, func() bool {
		s.gitea.API(http.MethodGet, s.api+"/pulls?state=all&poster="+agentUser, nil, &pulls)
		if len(pulls) > 1 {
			s.t.Fatalf("the agent has opened %+v", pulls)
		}
		return len(pulls) == 1 && pulls[0].State == state
	})
	return pulls[0]
}

var grantBlock = regexp.MustCompile("(?s)```yaml\n(.*?)```")

func TestReviewFromCommentToRolloutAndDrift(t *testing.T) {
	t.Parallel()
	s := newGiteaSite(t)
	web, db := s.addQuick("web", "v1.iso"), s.addRunning("db")
	s.commit()
	d := s.startAgent()
	d.awaitInSync(2)
	dbUntouched := s.watch(db)
	s.gitea.API(http.MethodPost, s.api+"/branch_protections", object{
		"rule_name": "main", "enable_push": true, "enable_push_whitelist": true, "push_whitelist_usernames": []string{s.gitea.User},
		"enable_status_check": true, "status_check_contexts": []string{"metalsync/" + s.name},
	}, nil)

	web.Image = s.image("v2.iso")
	number := s.propose("upgrade", "Upgrade the web server")
	comment := s.awaitComment(number, "Disks lost")
	mentions(t, comment, web.name, "v2.iso")
	s.awaitStatus("failure")
	if err := s.merge(number); err == nil {
		t.Fatal("the change was merged without its grant")
	}

	s.files["hosts/grant.yaml"] = grantBlock.FindStringSubmatch(comment)[1]
	s.commit()
	s.awaitComment(number, "| granted |")
	s.awaitStatus("success")
	eventually(t, "Gitea merges", func() bool { return s.merge(number) == nil })
	s.awaitComment(number, "Merged and rolled out")
	s.expectRunning(web, s.image("v2.iso").URL)

	s.git("switch", "main")
	s.git("pull", "--ff-only", "origin", "main")
	s.undeclare(db)
	s.commit()
	drift := s.awaitDrift("open")
	mentions(t, drift.Title+" "+drift.Body, "1 orphan", db.name, "Proposed declarations")
	s.git("fetch", "origin", drift.Head.Label)
	mentions(t, s.git("show", "FETCH_HEAD:"+db.file()), "externallyProvisioned: true")

	s.declare(db)
	s.commit()
	mentions(t, s.awaitDrift("closed").Body, "No host needs a person")
	eventually(t, "the drift branch is gone", func() bool { return !strings.Contains(s.refs(), "-drift") })
	dbUntouched()
	d.terminate()
}
