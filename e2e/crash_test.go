//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

// killer sends SIGKILL to the agent once a write has taken effect, before the agent hears so.
type killer struct {
	mu     sync.Mutex
	victim *process
	// writes holds the Ironic writes that a kill followed, and pushes the pushes.
	writes, pushes []string
}

// afterWrite kills. The lock keeps a write from slipping through while the agent is being started.
func (k *killer) afterWrite(e exchange) http.HandlerFunc {
	k.mu.Lock()
	defer k.mu.Unlock()
	if !e.isWrite() {
		return nil
	}
	k.writes = append(k.writes, e.action())
	// There is no victim if a push had the agent killed while this write was on its way.
	if k.victim != nil {
		k.victim.kill()
	}
	return nil
}

// afterPush spares only a push that repeats one since the last write, or no step would ever be sent.
func (k *killer) afterPush(subjects string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	push := fmt.Sprintf("after %d writes: %s", len(k.writes), subjects)
	if k.victim != nil && !slices.Contains(k.pushes, push) {
		k.pushes = append(k.pushes, push)
		k.victim.kill()
	}
}

// apply returns whether the agent lived to the end.
func (k *killer) apply(s *site) bool {
	s.t.Helper()
	k.mu.Lock()
	agent := s.start("apply", "-o", "json", "--timeout", patience.String())
	k.victim = agent
	k.mu.Unlock()
	code := agent.wait().exits(killed, 0).code
	k.mu.Lock()
	defer k.mu.Unlock()
	k.victim = nil
	return code == 0
}

// serveGit serves an empty repository through git's own HTTP backend, and returns its URL.
func (k *killer) serveGit(t *testing.T) string {
	git, err := exec.LookPath("git")
	must(t, err)
	dir := filepath.Join(t.TempDir(), "fleet.git")
	must(t, exec.Command(git, "init", "--bare", "--initial-branch=main", dir).Run())
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{
		"GIT_PROJECT_ROOT=" + filepath.Dir(dir), "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=operator",
	}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// CGI takes no chunked body.
		body, _ := io.ReadAll(r.Body)
		r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		answer := httptest.NewRecorder()
		backend.ServeHTTP(answer, r)
		if strings.HasSuffix(r.URL.Path, "/git-receive-pack") {
			// The mark's subject has a number that never repeats, so with it no push would be spared.
			subjects, _ := exec.Command(git, "-C", dir, "for-each-ref", "--format=%(subject);", "refs/heads/metalsync/*[0-9]", "refs/tags").Output()
			k.afterPush(strings.Join(strings.Fields(string(subjects)), " "))
		}
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		_, _ = answer.Body.WriteTo(w)
	}))
	t.Cleanup(server.Close)
	return server.URL + "/fleet.git"
}

// applyThroughKills restarts the agent until it lives to the end. After each kill, neither a plan
// nor the published report may call the host in sync unless the machine is as declared.
func (k *killer) applyThroughKills(s *site, h *host, arrived func(sim.State) bool) {
	t := s.t
	t.Helper()
	s.commit()
	s.proxy.forget()
	s.proxy.setHooks(nil, k.afterWrite)
	const mostRuns = 60
	for runs := 1; !k.apply(s); runs++ {
		if runs > mostRuns {
			t.Fatalf("no end after kills at %q and %q", k.writes, k.pushes)
		}
		for _, r := range []*drift.Report{new(s.plan().Report), publishedForHead(s)} {
			if entry := r.Host(h.name); entry != nil && entry.Verdict == drift.InSync && !arrived(h.machine.State()) {
				t.Fatalf("in sync after %q, with %+v", k.writes, h.machine.State())
			}
		}
	}
	s.proxy.setHooks(nil, nil)
	t.Logf("killed after the writes %q and the pushes:\n%s", k.writes, strings.Join(k.pushes, "\n"))
	if len(k.writes) == 0 || len(k.pushes) < 2 {
		t.Error("the agent was not killed after both writes and pushes")
	}
	s.quiet().expect("in-sync", h)
	if !arrived(h.machine.State()) {
		t.Errorf("it ends as %+v", h.machine.State())
	}
}

// publishedForHead returns the report on the status branch, or an empty one unless that is of the
// latest inventory.
func publishedForHead(s *site) *drift.Report {
	s.t.Helper()
	if !strings.Contains(s.repository.refs(), "refs/heads/"+s.repository.statusBranch()) || s.repository.git("ls-tree", s.repository.fetchStatus(), "report.json") == "" {
		return &drift.Report{}
	}
	published := s.repository.published().Report
	if published.Commit != s.repository.git("rev-parse", "HEAD") {
		return &drift.Report{}
	}
	return &published
}

// adoptInService is the cheapest way to a host that is known to run the old image.
func adoptInService(s *site) *host {
	h := s.add("a", "v1.qcow2", sim.MachineSpec{On: true, Root: s.image("v1.qcow2").URL, Data: "ceph"})
	h.ExternallyProvisioned, h.InspectionMode = true, inventory.InspectDisabled
	s.converge()
	h.ExternallyProvisioned = false
	return h
}

func declareNew(s *site) *host { return s.add("a", "v1.qcow2", sim.MachineSpec{}) }

func declareReimage(s *site) *host {
	h := adoptInService(s)
	h.Image = s.image("v2.qcow2")
	s.grant(h)
	return h
}

func declareRetirement(s *site) *host {
	h := adoptInService(s)
	h.State = inventory.Retired
	s.grant(h)
	return h
}

func TestKillAfterEveryWrite(t *testing.T) {
	// Each kill after a push is waited out, which takes minutes in all and no CPU. So the stories start
	// at once. As parallel subtests they would queue behind every other test.
	var stories sync.WaitGroup
	defer stories.Wait()
	for name, story := range map[string]struct {
		declare         func(*site) *host
		verbs           []string
		installs, wipes int
		data            string
	}{
		"deploy":     {declare: declareNew, verbs: []string{"manage", "inspect", "provide", "active"}, installs: 1, wipes: 1},
		"reimage":    {declare: declareReimage, verbs: []string{"deleted", "active"}, installs: 1, data: "ceph"},
		"retirement": {declare: declareRetirement, verbs: []string{"deleted"}, wipes: 1},
	} {
		tell := func(t *testing.T) {
			k := &killer{}
			s := newSite(t, siteOptions{gitURL: k.serveGit(t)})
			h := story.declare(s)
			k.applyThroughKills(s, h, func(m sim.State) bool {
				if h.State == inventory.Retired {
					return m.Root == "" && m.Data == "" && !m.On && !s.person.hasNode(h.name)
				}
				return m.Root == h.Image.URL && m.Running == h.Image.URL
			})
			s.expectVerbs(h, story.verbs...)
			if got := h.machine.State(); got.Installs != story.installs || got.Wipes != story.wipes || got.Data != story.data {
				t.Errorf("the machine is left as %+v", got)
			}
		}
		stories.Go(func() { t.Run(name, tell) })
	}
	t.Parallel()
}
