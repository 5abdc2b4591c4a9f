//go:build e2e && machines && linux

package machines

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/lab/machines"
	"github.com/metalsync/metalsync/inventory"
)

// site is one agent's repository and machines. A test changes its hosts, and then calls apply or grant.
type site struct {
	machines.Site
	t      *testing.T
	lab    *machines.Lab
	hosts  []*host
	grants int
	began  time.Time
}

var siteCount atomic.Int32

func newSite(t *testing.T, lab *machines.Lab) *site {
	t.Helper()
	files, err := lab.NewSite(fmt.Sprint("s", siteCount.Add(1)), t.TempDir())
	must(t, err)
	s := &site{Site: files, t: t, lab: lab, began: time.Now()}
	s.configure("")
	return s
}

// configure replaces the settings that the test gave before. A second attempt would only cost another boot.
func (s *site) configure(settings string) {
	s.t.Helper()
	if !strings.Contains(settings, "limits:") {
		settings += "\nlimits: {attempts: 1}"
	}
	must(s.t, s.Configure(settings+"\n"))
}

// story marks the start of a part of a test, in its log.
func (s *site) story(title string) {
	s.t.Helper()
	s.t.Logf("at %s: %s", time.Since(s.began).Round(time.Second), title)
}

func (s *site) image(name string) *inventory.Image { return new(s.lab.Guests[name]) }

func (s *site) git(args ...string) string {
	s.t.Helper()
	out, err := s.Git(args...)
	must(s.t, err)
	return out
}

// commit pushes the hosts as they are now.
func (s *site) commit() {
	s.t.Helper()
	for _, h := range s.hosts {
		text, err := yaml.Marshal(map[string]any{
			"apiVersion": "metalsync/v1", "kind": "Host", "metadata": map[string]string{"name": h.Name}, "spec": h.Spec,
		})
		must(s.t, err)
		s.writeInventory(h.Name, string(text))
	}
	must(s.t, s.Commit("Change the fleet"))
}

func (s *site) writeInventory(name, text string) {
	s.t.Helper()
	must(s.t, s.Write(filepath.Join(machines.Checkout, "hosts", name+".yaml"), text))
}

func (s *site) statusBranch() string { return "metalsync/" + s.Name }

// statusCommit fetches the status branch.
func (s *site) statusCommit() string {
	s.t.Helper()
	s.git("fetch", "--no-tags", "origin", s.statusBranch())
	return s.git("rev-parse", "FETCH_HEAD")
}

func (s *site) restoreStatus(commit string) {
	s.t.Helper()
	s.git("push", "--force", "origin", commit+":refs/heads/"+s.statusBranch())
}

// run commits, runs a command and returns its output. Until that has ended, it calls meanwhile again and again.
func (s *site) run(meanwhile func(), command string, args ...string) string {
	s.t.Helper()
	s.commit()
	var stdout, stderr strings.Builder
	cmd := exec.Command(os.Getenv(binaryVariable), append([]string{command, "-c", s.Path(machines.ConfigFile)}, args...)...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	cmd.Env = append(os.Environ(), "NO_PROXY=*", "no_proxy=*")
	must(s.t, cmd.Start())
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait(); close(ended) }()
	// A check that fails ends the test while the command is still running.
	defer func() {
		_ = cmd.Process.Kill()
		<-ended
		fmt.Fprint(s.t.Output(), stderr.String())
	}()
	for {
		select {
		case <-time.After(time.Second):
			meanwhile()
		case err := <-ended:
			// 2 means that some host is not in sync.
			if err != nil && cmd.ProcessState.ExitCode() != 2 {
				s.t.Fatalf("metalsync %s: %v\n%s", command, err, &stdout)
			}
			return stdout.String()
		}
	}
}

func nothing() {}

// plan returns the text that a person reads.
func (s *site) plan() string {
	s.t.Helper()
	return s.run(nothing, "plan")
}

// apply applies until nothing more can be done. It calls the functions all the while, and once more at the end.
func (s *site) apply(meanwhile ...func()) report {
	s.t.Helper()
	callAll := func() {
		s.t.Helper()
		for _, call := range meanwhile {
			call()
		}
	}
	r := report{t: s.t, text: s.run(callAll, "apply", "-o", "json", "--timeout", patience.String())}
	callAll()
	must(s.t, json.Unmarshal([]byte(r.text), &r.Report))
	return r
}

// when returns a function for apply, which acts the first time that it finds a condition to hold.
func when(holds func() bool, act func()) func() {
	done := false
	return func() {
		if !done && holds() {
			done = true
			act()
		}
	}
}

// converge applies, and fails the test unless every host is then in sync.
func (s *site) converge(meanwhile ...func()) report {
	s.t.Helper()
	r := s.apply(meanwhile...)
	for _, h := range s.hosts {
		r.expect(h, "in-sync")
	}
	return r
}

// grant adds a grant for a host as it is now declared, and returns what that says will be lost.
func (s *site) grant(h *host) (loses string) {
	s.t.Helper()
	text := s.run(nothing, "grant", h.Name)
	var document struct {
		Spec struct{ Hosts []inventory.Grant }
	}
	if err := yaml.Unmarshal([]byte(text), &document); err != nil || len(document.Spec.Hosts) != 1 {
		s.t.Fatalf("want a grant for %s, got %v:\n%s", h.Name, err, text)
	}
	s.grants++
	s.writeInventory(fmt.Sprint("grant-", s.grants), text)
	loses = document.Spec.Hosts[0].Loses
	s.t.Logf("granted that %s loses %s", h.Name, loses)
	return loses
}

type report struct {
	drift.Report
	t    *testing.T
	text string
}

// expect fails the test unless a host's verdict and reason begin with want, as "blocked" or "stuck clean-failed".
func (r report) expect(h *host, want string) *drift.HostReport {
	r.t.Helper()
	entry := r.Host(h.Name)
	if entry == nil || !strings.HasPrefix(fmt.Sprint(entry.Verdict, " ", entry.Reason), want) {
		r.t.Fatalf("want %s to be %s:\n%s", h.Name, want, r.text)
	}
	if entry.Verdict != drift.InSync {
		r.t.Logf("%s is %s %s: %s", h.Name, entry.Verdict, entry.Reason, entry.Message)
	}
	return entry
}

// expectTrouble fails the test if a host is shown as fine, or is still being worked on.
func (r report) expectTrouble(h *host) {
	r.t.Helper()
	if entry := r.expect(h, ""); entry.Verdict.Settled() || entry.Verdict == drift.Working {
		r.t.Errorf("%s should ask for a person:\n%s", h.Name, r.text)
	}
}
