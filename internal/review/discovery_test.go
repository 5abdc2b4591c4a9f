package review

import (
	"slices"
	"testing"

	"github.com/metalsync/metalsync/internal/discovery"
	"github.com/metalsync/metalsync/internal/forge/forgetest"
	"github.com/metalsync/metalsync/internal/scenario"
)

const discoveryRef = scenario.StatusRef + "-discovery"

func foundHost(name, ip string) discovery.Host {
	return discovery.Host{Name: name, Address: "redfish+http://" + ip + ":8000/redfish/v1/Systems/1", Credentials: "bmc", Serial: name, WhyBootMAC: "the BMC lists no NIC"}
}

func (s *site) discover(found discovery.Result) {
	s.world.T.Helper()
	s.reviewer.Propose(&found)
	s.settle()
}

// expectDiscovery wants this many discovery pull requests to have been opened, and returns the last.
func (s *site) expectDiscovery(count int, open bool) forgetest.Pull {
	s.world.T.Helper()
	pulls := slices.DeleteFunc(s.forge.Pulls(), func(p forgetest.Pull) bool { return p.HeadBranch != "metalsync/lab-discovery" })
	if len(pulls) != count || pulls[count-1].Open != open || slices.Contains(s.pushes, scenario.MainRef) {
		s.world.T.Fatalf("want %d discovery pull requests, the last open: %t; got %+v after pushes to %q", count, open, pulls, s.pushes)
	}
	return pulls[count-1]
}

func TestDiscoveryOpensUpdatesAndCloses(t *testing.T) {
	onEveryForge(t, func(t *testing.T, s *site) {
		refused := []discovery.Note{{Address: "http://127.1.0.7:8000", Message: "the BMC refuses: @everyone closes #1"}}
		s.expectNoWrites(func() { s.discover(discovery.Result{Unread: refused}) })

		c, d := foundHost("c", "127.1.0.8"), foundHost("d", "127.1.0.9")
		found := discovery.Result{Hosts: []discovery.Host{c}, Unread: refused}
		s.discover(found)
		expectText(t, s.expectDiscovery(1, true).Body, "`c`", "127.1.0.7", "!@everyone", "!#1")
		expectText(t, s.file(discoveryRef, "hosts/c.yaml"), c.Address)
		s.settle()
		s.expectNoWrites(func() {
			s.discover(found)
			s.restart()
			s.discover(found)
		})

		move := discovery.Move{Host: "b", From: s.world.Hosts["b"].BMC.Address, To: foundHost("", "127.1.0.10").Address}
		s.discover(discovery.Result{Hosts: []discovery.Host{c, d}, Moves: []discovery.Move{move}})
		expectText(t, s.expectDiscovery(1, true).Title, "2 new hosts, 1 move")
		expectText(t, s.file(discoveryRef, "hosts/fleet.yaml"), "# Rack 1", move.To, "!"+move.From)

		c.Name = "by-hand"
		s.commitToMain(files{"hosts/rack.yaml": string(c.Document())})
		s.settle()
		expectText(t, s.expectDiscovery(1, true).Body, "!`c`", "`d`")

		s.discover(discovery.Result{})
		expectText(t, s.expectDiscovery(1, false).Body, "No machine is left")
		if s.world.Ref(discoveryRef) != "" {
			t.Error("the branch is left over")
		}
	})
}

func TestDiscoveryRespectsWhatAPersonDoes(t *testing.T) {
	s := newSite(t, forgetest.Gitea)
	c, d := foundHost("c", "127.1.0.8"), foundHost("d", "127.1.0.9")
	s.discover(discovery.Result{Hosts: []discovery.Host{c}})
	s.forge.Close(1)
	s.restart()
	c.BootMAC = "00:00:5e:00:53:01" // a link has come up
	s.discover(discovery.Result{Hosts: []discovery.Host{c}})
	s.expectDiscovery(1, false)

	s.discover(discovery.Result{Hosts: []discovery.Host{c, d}})
	s.expectDiscovery(2, true)
	tip := s.commit(discoveryRef, s.world.Ref(discoveryRef), files{"hosts/d.yaml": ""})
	s.forge.Push(2, tip)
	s.discover(discovery.Result{Hosts: []discovery.Host{d}})
	expectText(t, s.expectDiscovery(2, true).Body, "a person's commits")
	s.discover(discovery.Result{})
	if s.expectDiscovery(2, true); s.world.Ref(discoveryRef) != tip {
		t.Error("a person's commit was overwritten")
	}

	// The agent has yet to read the merge, so c still looks new.
	s.merge(2)
	s.reviewer.Propose(&discovery.Result{Hosts: []discovery.Host{c, foundHost("e", "127.1.0.10")}})
	s.round()
	s.expectDiscovery(2, false)
	s.settle()
	expectText(t, s.expectDiscovery(3, true).Body, "`e`", "!`c`", "!a person's commits")
}

func TestDiscoveryProposesNoFileThatWouldNotBeRead(t *testing.T) {
	s := newSite(t, forgetest.Gitea)
	s.commitToMain(files{"hosts/kustomization.yaml": "resources: [fleet.yaml]\n" +
		`patches: [{target: {name: c}, patch: '[{"op": "replace", "path": "/spec/bmc/address", "value": "ipmi://127.1.0.99"}]'}]`})
	s.settle()
	s.expectNoWrites(func() { s.discover(discovery.Result{Hosts: []discovery.Host{foundHost("c", "127.1.0.8")}}) })
}

func TestDiscoveryListsItsFilesInAKustomization(t *testing.T) {
	s := newSite(t, forgetest.Gitea)
	s.commitToMain(files{"hosts/kustomization.yaml": "resources:\n- fleet.yaml # rack 1\n"})
	s.settle()
	found := discovery.Result{Hosts: []discovery.Host{foundHost("c", "127.1.0.8"), foundHost("d", "127.1.0.9")}}
	s.discover(found)
	expectText(t, s.expectDiscovery(1, true).Title, "2 new hosts")
	expectText(t, s.file(discoveryRef, "hosts/kustomization.yaml"), "- fleet.yaml # rack 1\n- c.yaml\n- d.yaml\n")
	s.settle()
	s.expectNoWrites(func() { s.discover(found) })
}
