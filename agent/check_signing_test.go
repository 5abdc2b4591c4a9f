package agent

import (
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/metalsync/metalsync/internal/forge/forgetest"
	"github.com/metalsync/metalsync/internal/gitrepo"
)

func TestAppAndSigningKeyAreWiredAndChecked(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	fake, dir := forgetest.Start(t, forgetest.GitHub), t.TempDir()
	api, err := url.Parse(fake.URL)
	must(err)
	gitLogins := make(chan string, 1)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/api/") {
			httputil.NewSingleHostReverseProxy(api).ServeHTTP(w, r)
			return
		}
		user, password, _ := r.BasicAuth()
		gitLogins <- user + ":" + password
		http.NotFound(w, r)
	}))
	defer web.Close()
	_, key, err := ed25519.GenerateKey(nil)
	must(err)
	private, err := ssh.MarshalPrivateKey(key, "")
	must(err)
	public, err := ssh.NewPublicKey(key.Public())
	must(err)
	for name, text := range map[string]string{
		"app.pem": fake.InstallApp(), "key": string(pem.EncodeToMemory(private)), "key.pub": string(ssh.MarshalAuthorizedKey(public)),
		"metalsync.yaml": fmt.Sprintf(`
site: lab
git: {url: %[1]s/infra/fleet.git, author: {name: Fleet, email: bot@example.com}, signingKeyFile: key, signers: {sshKeysFile: key.pub}}
ironic: {url: %[1]s}
bmc: {allow: [127.0.0.0/8]}
secrets: {dir: .}
cacheDir: cache
forge: {kind: github, url: %[1]s, repo: infra/fleet, app: {id: %d, installationID: %d, keyFile: app.pem}}
`, web.URL, forgetest.AppID, forgetest.InstallationID),
	} {
		must(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	a, err := Open(filepath.Join(dir, "metalsync.yaml"), Options{})
	must(err)

	if _, result := (checkup{a}).checkGit(t.Context()); len(gitLogins) == 0 || <-gitLogins != "x-access-token:fake-app-token-1" {
		t.Errorf("Git did not log in as the app: %+v", result)
	}
	commit, err := a.wired.Repo.Commit(gitrepo.Commit{Files: map[string][]byte{"report": {}}})
	must(err)
	must(a.wired.Verify(commit))
	expect := func(wanted ...string) {
		t.Helper()
		got := fmt.Sprint(checkup{a}.checkForge(t.Context()), checkup{a}.checkSigning(t.Context()))
		for _, want := range wanted {
			if !strings.Contains(got, want) {
				t.Errorf("want %q in %s", want, got)
			}
		}
	}
	expect("forge ok", "signing key ok commits by Fleet <bot@example.com> are signed with "+ssh.FingerprintSHA256(public), "signers warning", "Rebase and merge")
	must(os.Rename(filepath.Join(dir, "key.pub"), filepath.Join(dir, "key")))
	expect("signing key failed", "cannot sign")
}
