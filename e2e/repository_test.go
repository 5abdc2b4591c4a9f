//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// repository is a site's Git remote, as seen from a checkout.
type repository struct{ site *site }

func (r *repository) create() {
	r.site.t.Helper()
	must(r.site.t, os.Mkdir(r.site.path("checkout"), 0o700))
	if r.site.gitURL == "" {
		r.site.gitURL = r.site.path("fleet.git")
		r.git("init", "--bare", "--initial-branch=main", r.site.gitURL)
	}
	r.git("init", "--initial-branch=main")
	r.git("remote", "add", "origin", r.site.gitURL)
}

// git runs the real git in a person's checkout, and returns its trimmed output.
func (r *repository) git(args ...string) string {
	r.site.t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=Operator", "-c", "user.email=operator@example.com", "-c", "gc.auto=0"}, args...)...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stderr = r.site.path("checkout"), &stderr
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0")
	out, err := cmd.Output()
	if err != nil {
		r.site.t.Fatalf("git %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// writeInventory makes the checkout hold the site's hosts and files, and returns the directory for --dir.
func (s *site) writeInventory() string {
	s.t.Helper()
	must(s.t, os.RemoveAll(s.path("checkout", "hosts")))
	s.write("checkout/hosts/.keep", "")
	for _, h := range s.hosts {
		s.write(filepath.Join("checkout", h.file()), h.document(s.t))
	}
	for name, text := range s.files {
		s.write(filepath.Join("checkout", name), text)
	}
	return s.path("checkout", "hosts")
}

// commit pushes the site's hosts and files, if they have changed, to the checkout's branch.
func (s *site) commit() {
	s.t.Helper()
	s.writeInventory()
	if s.repository.git("status", "--porcelain") == "" {
		return
	}
	s.repository.git("add", "--all")
	s.repository.git("commit", "--message", "Change the fleet")
	s.repository.git("push", "origin", "HEAD")
}

// undeclare deletes a host's file, and declare puts it back.
func (s *site) undeclare(h *host) {
	s.hosts = slices.DeleteFunc(s.hosts, func(other *host) bool { return other == h })
}

func (s *site) declare(h *host) { s.hosts = append(s.hosts, h) }

func (r *repository) statusBranch() string { return "metalsync/" + r.site.name }

// refs lists every ref of the remote, with its commit.
func (r *repository) refs() string {
	r.site.t.Helper()
	return r.git("ls-remote", "origin")
}

// fetchStatus returns the commit of the status branch.
func (r *repository) fetchStatus() string {
	r.site.t.Helper()
	r.git("fetch", "--no-tags", "origin", r.statusBranch())
	return r.git("rev-parse", "FETCH_HEAD")
}

func (r *repository) statusFile(name string) string {
	r.site.t.Helper()
	return r.git("show", r.fetchStatus()+":"+name)
}

// published returns the report on the status branch.
func (r *repository) published() report {
	r.site.t.Helper()
	stored := report{t: r.site.t}
	must(r.site.t, json.Unmarshal([]byte(r.statusFile("report.json")), &stored.Report))
	return stored
}

// withLogin puts a user and a password into a URL.
func withLogin(url, user, password string) string {
	return strings.Replace(url, "://", "://"+user+":"+password+"@", 1)
}
