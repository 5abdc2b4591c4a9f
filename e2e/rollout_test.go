//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/metalsync/metalsync/internal/sim"
)

// grantReimageOfRunning adopts some running hosts, and then declares and grants an image for them.
func grantReimageOfRunning(s *site, count int, image string) {
	s.t.Helper()
	for i := range count {
		s.addRunning(fmt.Sprint("h", i))
	}
	s.converge()
	for _, h := range s.hosts {
		h.ExternallyProvisioned, h.Image = false, s.image(image)
	}
	s.grant()
	s.commit()
}

func TestBadImageTakesDownNoMoreThanAtOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	s.fleet.Images().Set("bad.qcow2", sim.ImageBad)
	grantReimageOfRunning(s, 8, "bad.qcow2")
	// Neither a canary nor a halt helps here: atOnce must hold alone.
	s.configure("limits: {atOnce: 2, attempts: 2}\nrollout: {canary: 0, maxFailures: 8}")

	var mu sync.Mutex
	var agent *process
	s.proxy.setHooks(nil, func(e exchange) http.HandlerFunc {
		mu.Lock()
		defer mu.Unlock()
		if e.action() == "active" {
			agent.kill()
		}
		return nil
	})
	kills := 0
	for ; ; kills++ {
		mu.Lock()
		agent = s.start("apply", "--timeout", patience.String())
		mu.Unlock()
		if agent.wait().exits(killed, 2).code != killed {
			break
		}
	}
	s.proxy.setHooks(nil, nil)
	// Nor is the limit kept in the cache.
	must(t, os.RemoveAll(s.path("cache")))
	s.quiet().expect("stuck deploy-failed", s.hosts[:2]...).expect("working waiting-turn", s.hosts[2:]...)
	for _, h := range s.hosts[2:] {
		if got := h.machine.State(); got.Running != "their-os" || got.Writes != 0 || !s.person.node(h.name).Protected {
			t.Errorf("%s was touched: %+v", h.name, got)
		}
	}
	if kills < 2 {
		t.Errorf("the agent was killed %d times", kills)
	}
}

// drainedHosts lists the hosts whose payloads the drain hook has appended to its file so far.
func drainedHosts(s *site) []string {
	text, _ := os.ReadFile(s.path("drained"))
	decoder := json.NewDecoder(bytes.NewReader(text))
	var names []string
	for {
		var payload struct{ Host struct{ Name string } }
		if decoder.Decode(&payload) != nil {
			return names
		}
		names = append(names, payload.Host.Name)
	}
}

func TestGoodImageRollsThroughWithHooks(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	grantReimageOfRunning(s, 5, "v2.qcow2")

	// Draining is a command, and the health check an HTTP call.
	var mu sync.Mutex
	var healthy []string
	s.fleet.OnHarm(func(harm sim.Harm) {
		mu.Lock()
		defer mu.Unlock()
		out := drainedHosts(s)
		// The canary goes alone, and then atOnce is the limit.
		limit := min(len(healthy)+1, 2)
		if !slices.Contains(out, harm.Machine.Name()) || len(out)-len(healthy) > limit {
			t.Errorf("%s was %s when %q were drained and %q back", harm.Machine.Name(), harm.Kind, out, healthy)
		}
	})
	health := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var payload struct{ Host struct{ Name, Image string } }
		err := json.NewDecoder(r.Body).Decode(&payload)
		i := slices.IndexFunc(s.hosts, func(h *host) bool { return h.name == payload.Host.Name })
		if err != nil || i < 0 || s.hosts[i].machine.State().Running != payload.Host.Image {
			t.Errorf("a health check of %+v, which does not run that: %v", payload, err)
		}
		mu.Lock()
		defer mu.Unlock()
		healthy = append(healthy, payload.Host.Name)
	}))
	defer health.Close()
	s.configure("limits: {atOnce: 2}\nhooks: {drain: {command: [tee, -a, %q]}, health: {url: %q}}", s.path("drained"), health.URL)

	var waves []int
	for _, entry := range s.plan().Hosts {
		waves = append(waves, entry.Wave)
	}
	s.converge()
	s.quiet()
	mu.Lock()
	defer mu.Unlock()
	drained := drainedHosts(s)
	if !slices.Equal(waves, []int{1, 2, 2, 3, 3}) || len(drained) != 5 || len(healthy) != 5 || healthy[0] != s.hosts[0].name {
		t.Errorf("waves %v, drained %q, healthy %q", waves, drained, healthy)
	}
	for _, h := range s.hosts {
		if got := h.machine.State(); got.Running != h.Image.URL || got.Installs != 1 || got.Data != "their-data" {
			t.Errorf("%+v", got)
		}
	}
}
