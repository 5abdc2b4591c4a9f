package review

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/forge/forgetest"
	"github.com/metalsync/metalsync/internal/hooks"
	"github.com/metalsync/metalsync/internal/scenario"
	"github.com/metalsync/metalsync/internal/sim"
)

func (s *site) reimageBoth() files {
	return files{"hosts/fleet.yaml": "# Rack 1\n" + s.declare("a", "v2.qcow2") + s.declare("b", "v2.qcow2")}
}

// bmcFaults are the ways in which host b's BMC goes unread. Each returns its cure.
var bmcFaults = map[string]func(*site) (cure func()){
	"dead": func(s *site) func() {
		machine := s.world.Hosts["b"].Machine
		machine.SetFaults(sim.Faults{Down: true})
		return func() { machine.SetFaults(sim.Faults{}) }
	},
	"dead, as Ironic has noticed": func(s *site) func() {
		machine := s.world.Hosts["b"].Machine
		machine.SetFaults(sim.Faults{Down: true})
		s.world.Ironic.Change("b", func(n *sim.Node) {
			n.Maintenance, n.Fault, n.PowerState = true, "power failure", ""
			n.MaintenanceReason = "During sync_power_state, max retries exceeded"
		})
		return func() { machine.SetFaults(sim.Faults{}) }
	},
}

func TestDeadBMCIsCountedAndNotWaitedFor(t *testing.T) {
	for name, breakBMC := range bmcFaults {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, forgetest.Gitea)
			n := s.open(s.reimageBoth())
			s.round()
			grant := s.grantIn(n)

			cure := breakBMC(s)
			s.restart()
			s.settle()
			s.expectStatus(n, "failure", "2 hosts need")
			if now := s.grantIn(n); now["hosts/grant.yaml"] != grant["hosts/grant.yaml"] {
				t.Fatalf("without the BMC the grant is\n%s\nand with it\n%s", now, grant)
			}
			s.push(n, grant)
			s.round()
			s.expectStatus(n, "success", "2 hosts lose")
			s.expectComment(n, "planned from the journal, to go ahead when the BMC can be read:** `b`")

			s.merge(n)
			s.settle()
			s.world.Expect(s.reviewer.view.Report, map[string]string{"a": "in-sync", "b": "unknown bmc-unreachable"})
			cure()
			s.settle()
			s.expectComment(n, "Merged and rolled out")
		})
	}
}

func TestSnapshotFromTheJournalHasTheGrantOfADeadBMC(t *testing.T) {
	s := newSite(t, forgetest.Gitea)
	s.commitToMain(s.reimageBoth())
	s.settle()
	want := s.reviewer.view.Report.Host("b").Grant
	bmcFaults["dead"](s)
	s.restart()
	s.settle()
	snapshot := s.reviewer.view.Snapshot
	if got := snapshot.FromJournal().Report.Host("b").Grant; got == nil || got.Token != want.Token || snapshot.Report.Host("b").Grant != nil {
		t.Fatalf("the grant is %+v, want %+v, and none in the live report", got, want)
	}
}

func TestGrantedHostThatCannotBePlannedIsCounted(t *testing.T) {
	s := newSite(t, forgetest.Gitea)
	n := s.open(s.reimageBoth())
	s.round()
	s.push(n, s.grantIn(n))
	s.world.Ironic.Change("b", func(n *sim.Node) { n.Maintenance, n.MaintenanceReason = true, "new fans" })
	s.settle()
	s.expectStatus(n, "success", "1 host cannot be planned yet, and may lose disks under a grant")
	s.expectComment(n, "1 host loses", "once nothing stops the work:** `b`")
}

func TestStatusFailsForAHostThatIsNewlyBlocked(t *testing.T) {
	const lacking = "  ironic: {interfaces: {raid: no-such-raid}}\n"
	s := newSite(t, forgetest.Gitea)
	added := s.open(files{"hosts/c.yaml": s.declare("c", "v1.qcow2") + lacking + s.declare("d", "v1.qcow2") + lacking})
	wrongMAC := strings.Replace(s.declare("a", "v1.qcow2"), s.world.Hosts["a"].BootMACAddress, "52:54:00:aa:bb:cc", 1)
	edited := s.open(files{"hosts/fleet.yaml": wrongMAC + s.declare("b", "v1.qcow2")})
	s.round()
	s.expectStatus(added, "failure", "2 hosts would be blocked")
	s.expectComment(added, "**2 hosts would be blocked.**", "no-such-raid", "!No host is changed")
	s.expectStatus(edited, "failure", "1 host would be blocked")

	// A host that is blocked already does not hold up other changes to it.
	s.merge(edited)
	s.settle()
	labelled := strings.Replace(wrongMAC, "spec:", "  labels: {rack: r1}\nspec:", 1)
	n := s.open(files{"hosts/fleet.yaml": labelled + s.declare("b", "v1.qcow2")})
	s.round()
	s.expectStatus(n, "success", "")
}

func TestStatusFailsForAnImageThatCannotBeFetched(t *testing.T) {
	s := newSite(t, forgetest.Gitea)
	s.world.Fleet.Images().Set("v2.qcow2", sim.ImageMissing)
	n := s.open(s.reimageBoth())
	added := s.open(files{"hosts/c.yaml": s.declare("c", "v2.qcow2")})
	s.round()
	s.push(n, s.grantIn(n))
	s.round()
	s.expectStatus(n, "failure", "1 image cannot be fetched")
	s.expectComment(n, "**Cannot be fetched**, for `a`", "`b`", "404")
	s.expectStatus(added, "failure", "1 image cannot be fetched")

	// Nothing but the server changes.
	s.world.Fleet.Images().Set("v2.qcow2", sim.ImageGood)
	s.world.Sleep(missingFor + time.Second)
	s.round()
	s.expectStatus(n, "success", "2 hosts lose")
	s.expectComment(n, "!Images")
}

func TestImageOfAHostThatKeepsItIsNotLookedFor(t *testing.T) {
	s := newSite(t, forgetest.Gitea)
	s.world.Fleet.Images().Set("v1.qcow2", sim.ImageMissing)
	n := s.open(files{"hosts/fleet.yaml": s.declare("a", "v1.qcow2") + "  retry: again\n" + s.declare("b", "v1.qcow2")})
	s.round()
	s.expectStatus(n, "success", "")
}

// The servers are real ones, since the simulated network would hide a request to the wrong one.
func TestImagesAreLookedForOnlyWhereTheSiteGoes(t *testing.T) {
	var known, strange atomic.Int32
	stranger := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		strange.Add(1)
		http.NotFound(w, r)
	}))
	defer stranger.Close()
	home := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		known.Add(1)
		if r.URL.Path == "/away.qcow2" {
			http.Redirect(w, r, stranger.URL+"/i.qcow2", http.StatusMovedPermanently)
			return
		}
		http.NotFound(w, r)
	}))
	defer home.Close()

	s := newSite(t, forgetest.Gitea)
	s.adjust = func(o *Options) { o.Forks = true }
	host := func(name, url string) string {
		return strings.Replace(s.declare(name, "v1.qcow2"), s.world.Image("v1.qcow2").URL, url, 1)
	}
	s.commitToMain(files{"hosts/held.yaml": host("held", home.URL+"/old.qcow2") + "  hold: {reason: later}\n"})
	for _, c := range []struct {
		allow                  []string
		url                    string
		fork                   bool
		state, says            string
		asksHome, asksStranger bool
	}{
		{url: home.URL + "/typo.qcow2", state: "failure", says: "404", asksHome: true},
		{url: home.URL + "/typo.qcow2", fork: true, state: "success", says: "nothing is contacted for a fork"},
		{url: home.URL + "/away.qcow2", state: "success", says: "Not looked for", asksHome: true},
		{url: stranger.URL + "/i.qcow2", state: "success", says: "Not looked for"},
		{url: stranger.URL + "/i.qcow2", allow: []string{home.URL}, state: "failure", says: "not at a permitted origin"},
		{url: stranger.URL + "/i.qcow2", allow: []string{stranger.URL}, state: "failure", says: "404", asksStranger: true},
	} {
		checker, err := hooks.NewImageChecker(c.allow, nil, nil)
		s.world.Must(err)
		s.restart(func(o *engine.Options) { o.Images = checker })
		s.settle()
		known.Store(0)
		strange.Store(0)
		n := s.openAs(forgetest.Pull{Fork: c.fork}, files{"hosts/c.yaml": host("c", c.url)})
		s.round()
		s.expectStatus(n, c.state, "1 image")
		s.expectComment(n, c.says)
		if known.Load() > 0 != c.asksHome || strange.Load() > 0 != c.asksStranger {
			t.Fatalf("%+v: %d requests to the known server, and %d to the other", c, known.Load(), strange.Load())
		}
		s.forge.Close(n)
	}
}

func TestRenameOfAFileThatTheBaseHasEdited(t *testing.T) {
	s := newSite(t, forgetest.Gitea)
	original := s.file(scenario.MainRef, "hosts/fleet.yaml")
	n := s.open(files{"hosts/fleet.yaml": "", "hosts/rack-1.yaml": s.reimage()["hosts/fleet.yaml"]})
	s.commitToMain(files{"hosts/fleet.yaml": original + s.declare("c", "v1.qcow2")})
	s.settle()
	s.expectComment(n, "Disks lost", "`a`", "!`c`", "!conflicts")
}
