package review

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/metalsync/metalsync/internal/forge/forgetest"
)

// pumped is a round during which the engine runs, as a probe needs.
func (s *site) pumped() {
	s.world.T.Helper()
	done := make(chan error)
	go func() { done <- s.reviewer.round(s.world.T.Context()) }()
	for {
		select {
		case err := <-done:
			s.world.Must(err)
			return
		default:
			_, err := s.engine.Round(s.world.T.Context())
			s.world.Must(err)
			runtime.Gosched()
		}
	}
}

func TestPreviewContactsNothingAndShowsNoSecret(t *testing.T) {
	onEveryForge(t, func(t *testing.T, s *site) {
		var contacts atomic.Int32
		stranger := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { contacts.Add(1) }))
		defer stranger.Close()
		s.world.SetSecret("cloud-init", "userData", "the-user-data")
		host := strings.Replace(s.declare("c", "v1.qcow2"), "spec:", "spec:\n  userData: {name: cloud-init}", 1)
		n := s.open(files{
			"hosts/c.yaml": host,
			"hosts/d.yaml": fmt.Sprintf("apiVersion: metalsync/v1\nkind: Host\nmetadata: {name: d}\nspec:\n  bootMACAddress: '52:54:00:aa:bb:cc'\n"+
				"  bmc: {address: redfish-virtualmedia+%s, credentialsName: no-such-secret}\n  image: {url: %[1]s/i.qcow2, checksum: %[1]s/SUMS}\n", stranger.URL),
			"hosts/overlay/kustomization.yaml": "resources: [" + stranger.URL + "/base.yaml]\n",
		})
		reads, writes := s.world.Ironic.Counts()
		known := len(s.world.Hosts["a"].Machine.Requests())
		s.pumped()
		nowReads, nowWrites := s.world.Ironic.Counts()
		if contacts.Load() > 0 || len(s.world.Hosts["c"].Machine.Requests()) > 0 || len(s.world.Hosts["a"].Machine.Requests()) > known || nowReads > reads || nowWrites > writes {
			t.Fatal("the preview made a request")
		}
		// A preview that read secrets would have found that one is missing.
		s.expectComment(n, "2 hosts not probed", "remote bases", "!no-such-secret", "!sim-bmc-secret", "!the-user-data")
	})
}

func TestProbing(t *testing.T) {
	s := newSite(t, forgetest.Gitea)
	s.configure(func(o *Options) { o.Probe, o.Forks = true, true })
	s.settle()
	wrongMAC := strings.Replace(s.declare("c", "v1.qcow2"), s.world.Hosts["c"].BootMACAddress, "52:54:00:aa:bb:cc", 1)
	own := s.open(files{"hosts/c.yaml": wrongMAC})
	fork := s.openAs(forgetest.Pull{Fork: true}, files{"hosts/d.yaml": s.declare("d", "v1.qcow2")})
	s.pumped()
	s.expectComment(own, "has no NIC", "!not probed")
	s.expectComment(fork, "not probed")

	requests := len(s.world.Hosts["c"].Machine.Requests())
	s.commitToMain(files{"README.md": "The base moves.\n"})
	s.settle()
	s.expectComment(own, "has no NIC")
	if again, forked := len(s.world.Hosts["c"].Machine.Requests())-requests, len(s.world.Hosts["d"].Machine.Requests()); again+forked > 0 {
		t.Fatalf("%d requests for an unchanged head, and %d for a fork", again, forked)
	}

	s.push(own, files{"hosts/c.yaml": s.declare("c", "v1.qcow2")})
	s.pumped()
	s.expectComment(own, "!has no NIC", "!not probed")
}

func TestForksAreSkippedByDefault(t *testing.T) {
	onEveryForge(t, func(t *testing.T, s *site) {
		s.openAs(forgetest.Pull{Fork: true}, s.reimage())
		git := s.gitRequests
		s.expectNoWrites(s.round)
		if s.gitRequests != git {
			t.Fatal("the fork was fetched")
		}
	})
}

func TestForksWhenAllowed(t *testing.T) {
	onEveryForge(t, func(_ *testing.T, s *site) {
		s.configure(func(o *Options) { o.Forks = true })
		n := s.openAs(forgetest.Pull{Fork: true}, s.reimage())
		s.settle()
		s.expectComment(n, "Disks lost")
		s.expectNoWrites(s.round)
		if s.forge.Kind != forgetest.GitLab {
			s.expectStatus(n, "failure", "grant")
		}
	})
}

func TestLimitsOfAFork(t *testing.T) {
	many := files{}
	for i := range forkLimits.files + 1 {
		many[fmt.Sprintf("docs/%d.md", i)] = "x"
	}
	s := newSite(t, forgetest.Gitea)
	s.configure(func(o *Options) { o.Forks = true })
	for why, change := range map[string]files{
		"more than 2000 files": many,
		"more than 2 MiB":      {"hosts/big.yaml": strings.Repeat("# padding\n", 300_000)},
		"kustomize is not run": {"hosts/kustomization.yaml": "resources: [fleet.yaml]\n"},
	} {
		// The same change from a branch comes first, and so is in the loader's cache.
		own, fork := s.open(change), s.openAs(forgetest.Pull{Fork: true}, change)
		s.settle()
		s.expectStatus(own, "success", "")
		s.expectStatus(fork, "failure", why)
		s.expectComment(fork, why)
	}
}

func TestForkCannotChangeAPatch(t *testing.T) {
	s := newSite(t, forgetest.Gitea)
	s.configure(func(o *Options) { o.Forks = true })
	s.commitToMain(files{
		"hosts/kustomization.yaml": "resources: [fleet.yaml]\npatches: [{path: ../patch.txt, target: {name: a}}]\n",
		"patch.txt":                "- {op: replace, path: /spec/online, value: true}\n",
	})
	change := files{"patch.txt": "- {op: replace, path: /spec/online, value: false}\n"}
	own, fork := s.open(change), s.openAs(forgetest.Pull{Fork: true}, change)
	s.settle()
	s.expectComment(own, "Reboots and power", "`a`")
	s.expectStatus(fork, "failure", "kustomize is not run")
}

func TestHeadWithNoCommonHistory(t *testing.T) {
	s := newSite(t, forgetest.Gitea)
	unrelated := s.forge.Open(forgetest.Pull{HeadCommit: s.commit(headRef(1), "", files{"x": "y"})})
	unfetchable := s.forge.Open(forgetest.Pull{})
	good := s.open(s.reimage())
	if err := s.reviewer.round(t.Context()); err == nil || !strings.Contains(err.Error(), "pull request 2") {
		t.Fatalf("the error is %v", err)
	}
	s.expectStatus(unrelated, "failure", "cannot be merged")
	s.expectSilence(unfetchable)
	s.expectComment(good, "Disks lost")
}

func TestForkCannotReachKustomizeThroughLinks(t *testing.T) {
	s := newSite(t, forgetest.Gitea)
	s.configure(func(o *Options) { o.Forks = true })
	change := files{
		"hosts/more": "-> ../more", "more/kustomization.yaml": "-> list.txt", "more/list.txt": "resources: [c.yaml]\n",
		"more/c.yaml": s.declare("c", "v1.qcow2"),
	}
	fork, own := s.openAs(forgetest.Pull{Fork: true}, change), s.open(change)
	s.settle()
	s.expectComment(own, "`c`")
	s.expectStatus(fork, "failure", "kustomize is not run")
}
