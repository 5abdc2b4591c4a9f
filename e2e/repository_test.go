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

func (s *site) initRepository() {
	s.t.Helper()
	must(s.t, os.Mkdir(s.path("checkout"), 0o700))
	if s.gitURL == "" {
		s.gitURL = s.path("fleet.git")
		s.git("init", "--bare", "--initial-branch=main", s.gitURL)
	}
	s.git("init", "--initial-branch=main")
	s.git("remote", "add", "origin", s.gitURL)
}

// git runs the real git in a person's checkout, and returns its trimmed output.
func (s *site) git(args ...string) string {
	s.t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=Operator", "-c", "user.email=operator@example.com", "-c", "gc.auto=0"}, args...)...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Stderr = s.path("checkout"), &stderr
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0")
	out, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("git %s: %v\n%s", strings.Join(args, " "), err, &stderr)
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
	if s.git("status", "--porcelain") == "" {
		return
	}
	s.git("add", "--all")
	s.git("commit", "--message", "Change the fleet")
	s.git("push", "origin", "HEAD")
}

// undeclare deletes a host's file, and declare puts it back.
func (s *site) undeclare(h *host) {
	s.hosts = slices.DeleteFunc(s.hosts, func(other *host) bool { return other == h })
}

func (s *site) declare(h *host) { s.hosts = append(s.hosts, h) }

func (s *site) statusBranch() string { return "metalsync/" + s.name }

// refs lists every ref of the remote, with its commit.
func (s *site) refs() string {
	s.t.Helper()
	return s.git("ls-remote", "origin")
}

// fetchStatus returns the commit of the status branch.
func (s *site) fetchStatus() string {
	s.t.Helper()
	s.git("fetch", "--no-tags", "origin", s.statusBranch())
	return s.git("rev-parse", "FETCH_HEAD")
}

func (s *site) statusFile(name string) string {
	s.t.Helper()
	return s.git("show", s.fetchStatus()+":"+name)
}

// published returns the report on the status branch.
func (s *site) published() report {
	s.t.Helper()
	stored := report{t: s.t}
	must(s.t, json.Unmarshal([]byte(s.statusFile("report.json")), &stored.Report))
	return stored
}

// withLogin puts a user and a password into a URL.
func withLogin(url, user, password string) string {
	return strings.Replace(url, "://", "://"+user+":"+password+"@", 1)
}
