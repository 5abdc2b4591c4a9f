package lab

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// Gitea is a real Gitea that lasts as long as one test.
type Gitea struct {
	URL     string
	SSHPort int
	// User is an administrator, and Token has every scope.
	User, Password, Token string
	// KnownHosts is the SSH host key, as a line of a known_hosts file.
	KnownHosts string

	t testing.TB
}

// StartGitea starts the binary that GITEA_BIN names, or else the one on PATH. If the test fails,
// it shows Gitea's log.
func StartGitea(t testing.TB) *Gitea {
	t.Helper()
	binary, err := exec.LookPath(cmp.Or(os.Getenv("GITEA_BIN"), "gitea"))
	if err != nil {
		t.Fatalf("this needs a real Gitea: micromamba create -p DIR -c conda-forge gitea, then set GITEA_BIN=DIR/bin/gitea (%v)", err)
	}
	binary, err = filepath.Abs(binary)
	must(t, err)
	ports, err := freePorts(2)
	must(t, err)
	s, err := newServer("Gitea")
	must(t, err)
	s.closeAfter(t)

	g := &Gitea{
		URL: fmt.Sprintf("http://127.0.0.1:%d", ports[0]), SSHPort: ports[1],
		User: "tester", Password: "throwaway-Passw0rd", t: t,
	}
	s.ready = answersAt(g.URL + "/api/healthz")
	s.command = []string{"bash", s.path("gitea-up.sh"), s.path("state"), strconv.Itoa(ports[0]), strconv.Itoa(g.SSHPort), g.User, g.Password}
	s.env = []string{"GITEA_BIN=" + binary}
	must(t, s.start())

	g.Token = readLine(t, s.path("state", "token"))
	g.KnownHosts = fmt.Sprintf("[127.0.0.1]:%d %s\n", g.SSHPort, readLine(t, s.path("state", "data", "ssh", "gitea.rsa.pub")))
	return g
}

func readLine(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return strings.TrimSpace(string(text))
}

// CreateRepo makes an empty private repository of User's, and returns its HTTP clone URL, which
// has no credentials in it.
func (g *Gitea) CreateRepo(name string) string {
	g.t.Helper()
	var repo struct {
		CloneURL string `json:"clone_url"`
	}
	g.API(http.MethodPost, "/user/repos", map[string]any{"name": name, "private": true}, &repo)
	return repo.CloneURL
}

// API calls a path below /api/v1 as User, and fails the test unless the call succeeds. Both body
// and out are JSON, and may be nil. To act as someone else, add "?sudo=NAME".
func (g *Gitea) API(method, path string, body, out any) {
	g.t.Helper()
	must(g.t, g.TryAPI(method, path, body, out))
}

// TryAPI is API for calls that Gitea may refuse for a while, such as merging a new pull request.
func (g *Gitea) TryAPI(method, path string, body, out any) error {
	return CallJSON(method, g.URL+"/api/v1"+path, body, out, func(req *http.Request) (*http.Response, error) {
		req.Header.Set("Authorization", "token "+g.Token)
		return (&http.Client{Timeout: time.Minute}).Do(req)
	})
}
