//go:build e2e

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/lab"
	"github.com/metalsync/metalsync/internal/sim"
)

// startShard runs a daemon for part of the site's hosts, as a site of its own.
func startShard(s *site, name, shard string) *daemon {
	s.t.Helper()
	s.configure(`{site: %s-%s, cacheDir: %[2]s-cache, listen: "127.0.0.1:0", git: {poll: 1s}, shard: %s}`, s.name, name, shard)
	return startDaemon(s.t, s.write(name+".yaml", readFile(s.t, s.configFile())))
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
			untouched := s.watch(mover, settled)
			s.commit()
			east, west := startShard(s, "east", fmt.Sprintf(by.setting, "east")), startShard(s, "west", fmt.Sprintf(by.setting, "west"))
			east.awaitInSync(1)
			west.awaitInSync(1)

			s.proxy.forget()
			var listings []exchange
			eventually(t, "the shards have listed nodes again", func() bool {
				listings = slices.DeleteFunc(s.proxy.requests(), func(e exchange) bool { return e.path != "/v1/nodes" })
				return len(listings) >= 4
			})
			for _, e := range listings {
				if !strings.Contains(e.query, by.listing) {
					t.Errorf("a shard whose hosts all have nodes listed every node: %s", e.query)
				}
			}

			by.place(mover, "west")
			s.commit()
			east.awaitInSync(0)
			west.awaitInSync(2)
			for _, d := range []*daemon{east, west} {
				d.terminate()
				if regexp.MustCompile("verdict=orphan|vanished").MatchString(d.stderr()) {
					t.Error("a shard took another's node for an orphan, or for lost")
				}
			}
			untouched()
			for _, e := range s.proxy.writes() {
				if e.String() != mover.name+" patch nodes" {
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
	untouched := s.watch(h)
	s.commit()
	owner := startShard(s, "east", "{selector: hall=east}")
	owner.awaitInSync(1)
	s.proxy.forget()
	rival := startShard(s, "rest", `{selector: "hall!=west"}`)
	eventually(t, "the second shard is blocked", func() bool { return rival.metric("metalsync_hosts", "claimed-elsewhere") == 1 })
	rival.terminate()
	owner.awaitInSync(1)
	s.expectNoWrites()
	untouched()
}

// Ironic has the new conductor set up an active node's boot again, so this move reaches the BMC.
func TestAMoveBetweenConductorGroupsRestartsNothing(t *testing.T) {
	t.Parallel()
	ironic := lab.StartIronic(t, lab.IronicOptions{
		ExtraConf: noPowerSync + "sync_local_state_interval = 1\n", ConductorGroups: []string{"east", "west"},
	})
	s := newSite(t, siteOptions{ironic: ironic.IronicServer})
	hosts := []*host{s.addRunning("adopted"), s.addQuick("disk", "v1.qcow2"), s.addQuick("live", "live.iso")}
	for _, h := range hosts {
		h.Ironic.ConductorGroup = "east"
	}
	s.commit()
	east, west := startShard(s, "east", "{conductorGroup: east}"), startShard(s, "west", "{conductorGroup: west}")
	east.awaitInSync(3)
	west.awaitInSync(0)
	s.proxy.forget()

	before := map[*host]sim.State{}
	for _, h := range hosts {
		before[h] = h.machine.State()
		h.Ironic.ConductorGroup = "west"
	}
	s.commit()
	east.awaitInSync(0)
	for h, was := range before {
		eventually(t, "the new conductor has taken "+h.name+" over", func() bool {
			return h.machine.State().Writes > was.Writes && s.person.node(h.name).Reservation == ""
		})
		s.expectVerbs(h)
		if now := h.machine.State(); now.Resets != was.Resets || now.Running != was.Running || now.Media != was.Media || now.Data != was.Data {
			t.Errorf("%s went from %+v to %+v", h.name, was, now)
		}
	}
	west.awaitInSync(3)
	for _, warning := range []string{"sets the boot device again", "ejects the live ISO"} {
		if !strings.Contains(east.stderr(), warning) {
			t.Errorf("no step said that the new conductor %s", warning)
		}
	}
}
