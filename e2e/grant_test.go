//go:build e2e

package e2e

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

func TestAReimageKeepsDataDisksEvenWhenItsDeployFails(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	h := s.addQuick("ceph", "v1.qcow2")
	s.converge()
	h.machine.Change(func(m *sim.State) { m.Data = "osd" })

	// Neither cleaning turned on, nor another URL for the same digest, is a reason to deploy.
	s.proxy.forget()
	h.AutomatedCleaningMode = inventory.CleanMetadata
	h.Image.URL += "?mirror=2"
	s.converge()
	h.Image = s.image("v2.qcow2")
	if got := s.apply().expect("blocked wipe-not-granted", h).of(h); got.Loses != drift.RootDisk {
		t.Errorf("it loses %q", got.Loses)
	}
	mentions(t, s.run("plan").exits(2).stdout, "root disk", "v1.qcow2", "v2.qcow2")
	s.expectVerbs(h)

	s.proxy.setHooks(faultDuring(h, sim.Faults{FailDeployStep: true}, "active", "active"), nil)
	mentions(t, s.grant(), h.name, "v1.qcow2", "v2.qcow2")
	r := s.converge()
	s.expectVerbs(h, "deleted", "active", "deleted", "active")
	s.expectRunning(h, h.Image.URL)
	if got := h.machine.State(); got.Data != "osd" || got.Wipes != 0 {
		t.Errorf("the data disks hold %q after %d wipes", got.Data, got.Wipes)
	}
	if len(r.StaleGrants) != 1 || r.StaleGrants[0].Status != "spent" {
		t.Errorf("stale grants: %+v", r.StaleGrants)
	}
	s.quiet()
}

func TestChangedSettingsAreShownFieldByFieldUntilAFullReimage(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	h := s.addQuick("a", "v1.qcow2")
	h.UserData, h.RootDeviceHints = &inventory.SecretRef{Name: "ignition"}, &inventory.RootDeviceHints{DeviceName: "/dev/sda"}
	s.apply().expect("unknown secret-unreadable", h)
	s.setSecret("ignition", "userData", "one")
	s.converge()
	h.machine.Change(func(m *sim.State) { m.Data = "scratch" })

	s.proxy.forget()
	s.setSecret("ignition", "userData", "two")
	h.RootDeviceHints.DeviceName = "/dev/sdb"
	h.Reimage, h.AutomatedCleaningMode = inventory.ReimageFull, inventory.CleanMetadata
	r := s.apply().expect("drifted needs-reimage", h)
	r.finding(h, "deployment", "userData")
	if got := r.finding(h, "deployment", "rootDeviceHints"); !strings.Contains(got.Git, "sdb") || !strings.Contains(got.Ironic, "sda") {
		t.Errorf("hints: %+v", got)
	}
	s.expectVerbs(h)

	mentions(t, s.grant(h), "every disk")
	s.converge()
	s.expectVerbs(h, "deleted", "active")
	// The hint names the second disk now.
	if got := h.machine.State(); got.Root != "" || got.Data != h.Image.URL || got.Wipes != 1 || got.Installs != 2 {
		t.Errorf("the disks hold %q and %q after %d wipes and %d installs", got.Root, got.Data, got.Wipes, got.Installs)
	}
	s.quiet()
}

func TestAGrantFitsOnlyTheContentsAndIntentThatWereReviewed(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	changed, redeployed := s.addQuick("changed", "v1.iso"), s.addQuick("redeployed", "v1.iso")
	s.converge()
	s.proxy.forget()
	changed.Image, redeployed.Image = s.image("v2.iso"), s.image("v2.iso")
	s.grant()

	changed.Image = s.image("v3.iso")
	s.person.patch(redeployed.name, "/protected", false)
	// Ironic 29 answers the rebuild of a live ISO with a 500.
	s.person.provision(redeployed.name, "deleted", "available")
	s.person.patch(redeployed.name, "/instance_info/boot_iso", s.image("v1.iso").URL)
	s.person.provision(redeployed.name, "active", "active")
	untouched := s.watch(s.hosts...)
	r := s.apply().expect("blocked wipe-not-granted", s.hosts...)
	untouched()
	s.expectVerbs(changed)
	s.expectVerbs(redeployed)
	if len(r.StaleGrants) != 2 || r.StaleGrants[0].Status != "void" || r.StaleGrants[1].Status != "void" {
		t.Errorf("stale grants: %+v", r.StaleGrants)
	}
	s.quiet()
}

func TestTeardownSurvivesLostRepliesAndOtherHands(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{config: "rollout: {canary: 0}"})
	unheard, raced := s.addRunning("unheard"), s.addRunning("raced")
	raced.AutomatedCleaningMode = inventory.CleanDisabled
	s.converge()
	s.proxy.forget()

	s.proxy.setHooks(func(e exchange) http.HandlerFunc {
		// Someone else gets there just before each of the agent's last steps.
		if e.node == raced.name && (e.action() == "deleted" || e.action() == "delete nodes") {
			var body any
			if e.body != "" {
				body = json.RawMessage(e.body)
			}
			_, _ = s.person.tryAPI(e.method, strings.TrimPrefix(e.path, "/v1"), body, nil)
		}
		return nil
	}, func(e exchange) http.HandlerFunc {
		if e.node == unheard.name && (e.action() == "deleted" || e.action() == "delete nodes") {
			return dropConnection
		}
		return nil
	})
	for _, h := range s.hosts {
		h.State, h.ExternallyProvisioned, h.Online = inventory.Retired, false, nil
	}
	s.grant()
	// The agent waits for the other undeploy. It cannot know what else that hand did, so it asks again.
	if got := s.apply().expect("in-sync", unheard).expect("blocked wipe-not-granted", raced).of(raced); got.Node.ProvisionState != "available" {
		t.Errorf("the node is %+v", got.Node)
	}
	s.grant()
	ended := s.converge().Ended
	s.expectVerbs(unheard, "deleted")
	s.expectVerbs(raced)
	for _, h := range s.hosts {
		var listing struct{ Ports []port }
		s.person.api(http.MethodGet, "/ports?address="+h.BootMACAddress, nil, &listing)
		if s.person.hasNode(h.name) || len(listing.Ports) > 0 || h.machine.State().On {
			t.Errorf("%s left its node, its power or the ports %v", h.name, listing.Ports)
		}
	}
	if got := unheard.machine.State(); got.Wipes != 1 || got.Data != "" || raced.machine.State().Data != "their-data" {
		t.Errorf("only one host is cleaned, once: %+v", got)
	}
	if len(ended) != 2 {
		t.Fatalf("records: %+v", ended)
	}
	mentions(t, ended[0].Erased, "every disk")
	mentions(t, ended[1].Erased, "nothing")
	s.quiet()
}
