//go:build e2e

package main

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
	"time"
)

const gitLatency = 300 * time.Millisecond

// slowGit is the real git http-backend, which answers each request late.
type slowGit struct {
	mu sync.Mutex
	// pushes holds when each came, by the commit that it brought.
	pushes map[string]time.Time
}

// newSlowSite returns a site in service whose repository is behind a slowGit.
func (b *bench) newSlowSite(hosts int) (*site, *slowGit) {
	g := &slowGit{pushes: map[string]time.Time{}}
	return b.newSite(b.scope, siteOptions{fleetOptions: fleetOptions{hosts: hosts, inService: true}, serve: func(s *site) {
		s.repo.git("config", "http.receivepack", "true")
		backend := &cgi.Handler{
			Path: must(exec.LookPath("git")), Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + s.dir, "GIT_HTTP_EXPORT_ALL=1"},
		}
		server := httptest.NewServer(g.before(backend))
		b.Cleanup(server.Close)
		s.gitURL = server.URL + "/" + filepath.Base(string(s.repo))
	}}), g
}

func (g *slowGit) before(backend http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // git refuses one that is cut short
		r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		// A push starts with the old commit, the new one and the ref.
		if words := strings.SplitN(string(body), " ", 3); strings.HasSuffix(r.URL.Path, "/git-receive-pack") && len(words) == 3 {
			g.mu.Lock()
			g.pushes[words[1]] = time.Now()
			g.mu.Unlock()
		}
		time.Sleep(gitLatency)
		backend.ServeHTTP(w, r)
	})
}

func measureUnrelated(b *bench) {
	s, _ := b.newSlowSite(repeats)
	d := s.startQuietDaemon(b.scope, "@every 24h")
	var writes []time.Duration
	pace := time.Tick(time.Second)
	for _, m := range s.machines {
		s.firstWrite.Delete(m.uuid)
		pushed := d.push(m.declared("online: false"))
		for m.State().Running != "" {
			require(time.Since(pushed) < 40*time.Second, "%s got no step", m.Name())
			d.push(map[string]string{"app/build.txt": (<-pace).String()})
		}
		written, _ := s.firstWrite.Load(m.uuid)
		writes = append(writes, written.(time.Time).Sub(pushed).Round(time.Millisecond))
	}
	d.stop()
	show("each push", fmt.Sprint(writes))
	b.atMost("the slowest push to its step", slices.Max(writes).Seconds(), 5, " s")
}

func measurePushes(b *bench) {
	const atOnce = 3
	s, g := b.newSlowSite(b.scaled(100))
	d := s.startDaemon(b.scope, "", fmt.Sprintf("limits: {atOnce: %d}\n", atOnce))
	d.awaitInSync()
	d.awaitRest()
	changes := map[string]string{}
	for _, m := range s.machines {
		changes[m.file()] = m.document("online: false")
	}
	began := d.push(changes)
	await("the rollout", 20*time.Minute, time.Second, func() bool {
		return !slices.ContainsFunc(s.machines, func(m machine) bool { return m.State().Running != "" })
	})
	d.awaitRest()
	batches, others := g.sortPushes(s.repo, began)
	show("the rollout", seconds(time.Since(began)))
	d.stop()
	show("pushes that steps waited on", fmt.Sprintf("%d and their marks, for %d steps, %d at once", batches, len(s.machines), atOnce))
	most := 0
	for i, at := range others {
		end, _ := slices.BinarySearchFunc(others, at.Add(time.Minute), time.Time.Compare)
		most = max(most, end-i)
	}
	b.atMost("other pushes in the busiest minute", float64(most), 6, "")
}

// sortPushes counts the pushes that began steps, and lists all but those and the marks that followed them.
func (g *slowGit) sortPushes(repo repository, since time.Time) (batches int, others []time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	forSteps := false
	for _, commit := range slices.SortedFunc(maps.Keys(g.pushes), func(a, b string) int { return g.pushes[a].Compare(g.pushes[b]) }) {
		if g.pushes[commit].Before(since) {
			continue
		}
		if subject := repo.git("log", "-1", "--format=%s", commit); !strings.HasPrefix(subject, "Mark ") {
			if forSteps = strings.HasPrefix(subject, "Start "); forSteps {
				batches++
			}
		}
		if !forSteps {
			others = append(others, g.pushes[commit])
		}
	}
	return batches, others
}
