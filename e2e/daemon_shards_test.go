//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/sim"
)

// startShard runs a daemon for part of the site's hosts, as a site of its own.
func (s *site) startShard(name, shard string) *daemon {
	s.t.Helper()
	s.configure(`{site: %s-%s, cacheDir: %[2]s-cache, listen: "127.0.0.1:0", git: {poll: 1s}, shard: %s}`, s.name, name, shard)
	text, err := os.ReadFile(s.configFile())
	must(s.t, err)
	return startDaemon(s.t, s.write(name+".yaml", string(text)))
}

func TestShardsShareAnIronicAndHandAHostOver(t *testing.T) {
	t.Parallel()
	for _, by := range []struct {
		name, setting, listing string
		place                  func(h *host, shard string)
	}{
		{"label", "{selector: hall=%s}", "", func(h *host, shard string) { h.labels = map[string]string{"hall": shard} }},
		{"Ironic shard", "{ironicShard: %s}", "shard=", func(h *host, shard string) { h.Ironic.Shard = shard }},
	} {
		t.Run(by.name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, siteOptions{})
			mover, settled := s.addRunning("mover"), s.addRunning("settled")
			by.place(mover, "east")
			by.place(settled, "west")
			s.commit()
			east, west := s.startShard("east", fmt.Sprintf(by.setting, "east")), s.startShard("west", fmt.Sprintf(by.setting, "west"))
			east.awaitInSync(1)
			west.awaitInSync(1)

			s.proxy.forget()
			eventually(t, "both shards have listed again", func() bool { return len(s.proxy.requests()) >= 4 })
			for _, e := range s.proxy.requests() {
				if e.path == "/v1/nodes" && !strings.Contains(e.query, by.listing) {
					t.Errorf("a shard whose hosts all have nodes listed every node: %s", e.query)
				}
			}

			by.place(mover, "west")
			s.commit()
			east.awaitInSync(0)
			west.awaitInSync(2)
			for _, d := range []*daemon{east, west} {
				if d.terminate(); regexp.MustCompile("verdict=orphan|vanished").MatchString(d.stderr.String()) {
					t.Error("a shard took another's node for an orphan, or for lost")
				}
			}
			expectUntouched(t, mover.machine)
			for _, e := range s.proxy.requests() {
				if e.isWrite() && e.String() != mover.name+" patch nodes" {
					t.Errorf("the move sent %s", e)
				}
			}
		})
	}
}

func TestAHostThatTwoShardsSelectIsBlockedAtTheSecond(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	h := s.addRunning("a")
	h.labels = map[string]string{"hall": "east"}
	s.commit()
	owner := s.startShard("east", "{selector: hall=east}")
	owner.awaitInSync(1)
	s.proxy.forget()
	rival := s.startShard("rest", `{selector: "hall!=west"}`)
	eventually(t, "the second shard is blocked", func() bool { return rival.metric("metalsync_hosts", "claimed-elsewhere") == 1 })
	rival.terminate()
	if owner.awaitInSync(1); len(s.proxy.writes()) > 0 {
		t.Errorf("Ironic was sent %v", s.proxy.writes())
	}
	expectUntouched(t, h.machine)
}

func expectUntouched(t *testing.T, m *sim.Machine) {
	t.Helper()
	if state := m.State(); state.Running != "their-os" || state.Resets+state.Wipes+state.Installs > 0 {
		t.Errorf("%s runs %q after %+v", m.Name(), state.Running, state.Counts)
	}
}
