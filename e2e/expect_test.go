//go:build e2e

package e2e

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/drift"
)

// expectVerbs fails the test unless these are all the provision and power requests that Ironic
// has accepted for a host since the proxy last forgot.
func (s *site) expectVerbs(h *host, want ...string) {
	s.t.Helper()
	if got := s.proxy.verbs(h.name); !slices.Equal(got, want) {
		s.t.Fatalf("%s was sent %q, want %q", h.name, got, want)
	}
}

// expectNoWrites fails the test if Ironic has been sent a write since the proxy last forgot.
func (s *site) expectNoWrites() {
	s.t.Helper()
	if writes := s.proxy.writes(); len(writes) > 0 {
		s.t.Fatalf("Ironic was sent %q, the first being %s", writes, writes[0].body)
	}
}

// expectRunning fails the test unless a host's machine runs an image.
func (s *site) expectRunning(h *host, image string) {
	s.t.Helper()
	if got := h.machine.State().Running; got != image {
		s.t.Fatalf("%s runs %q, want %q", h.name, got, image)
	}
}

// watch returns a check that nothing has been written to the BMCs of some hosts since this call.
func (s *site) watch(hosts ...*host) (untouched func()) {
	before := make([]int, len(hosts))
	for i, h := range hosts {
		before[i] = h.machine.State().Writes
	}
	return func() {
		s.t.Helper()
		for i, h := range hosts {
			if writes := h.machine.State().Writes - before[i]; writes != 0 {
				s.t.Fatalf("the BMC of %s got %d writes; Ironic was sent %q", h.name, writes, s.proxy.writes())
			}
		}
	}
}

// finding returns a host's finding with a code and a field.
func (r report) finding(h *host, code, field string) drift.Finding {
	r.t.Helper()
	findings := r.of(h).Findings
	i := slices.IndexFunc(findings, func(f drift.Finding) bool { return f.Code == code && f.Field == field })
	if i < 0 {
		r.t.Fatalf("%s has no finding %s %s, only %+v", h.name, code, field, findings)
	}
	return findings[i]
}

func mentions(t testing.TB, text string, phrases ...string) {
	t.Helper()
	// Text for people is wrapped and aligned.
	flat := strings.Join(strings.Fields(text), " ")
	for _, phrase := range phrases {
		if !strings.Contains(flat, phrase) {
			t.Errorf("%q is missing from:\n%s", phrase, text)
		}
	}
}

// fails checks that a run could not do its job, said why in one message, and claimed nothing.
func (r result) fails(phrases ...string) {
	r.t.Helper()
	r.exits(1)
	mentions(r.t, r.stderr, phrases...)
	if strings.Count(r.stderr, "metalsync: ") != 1 || strings.Contains(r.stdout, "in sync") {
		r.t.Errorf("want one message and no host in sync, got:\n%s%s", r.stderr, r.stdout)
	}
}

// patchedPaths lists the fields of a node that Ironic changed for the agent, and any other kind of write.
func (s *site) patchedPaths(h *host) (paths []string) {
	for _, e := range s.proxy.writes() {
		if e.node != h.name || e.status == http.StatusConflict {
			continue
		}
		if e.action() != "patch nodes" {
			paths = append(paths, e.action())
			continue
		}
		var changes []struct{ Path string }
		must(s.t, json.Unmarshal([]byte(e.body), &changes))
		for _, change := range changes {
			paths = append(paths, change.Path)
		}
	}
	return paths
}
