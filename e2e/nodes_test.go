//go:build e2e

package e2e

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/lab"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

func TestAChildNodeIsStillSeenAndManaged(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	server, card := s.addRunning("server"), s.addRunning("card")
	s.converge()
	s.proxy.forget()

	adopt := []object{{"op": "add", "path": "/parent_node", "value": s.person.node(server.name).UUID}}
	if s.ironic.Release == lab.Ironic21 {
		if status, _ := s.person.tryAPI(http.MethodPatch, "/nodes/"+card.name, adopt, nil); status != http.StatusBadRequest {
			t.Fatalf("an Ironic without child nodes answered %d", status)
		}
		return
	}
	s.person.api(http.MethodPatch, "/nodes/"+card.name, adopt, nil)
	s.plan().expect("in-sync", server, card)
	s.expectNoWrites()

	untouched := s.watch(server)
	card.machine.PowerOff()
	s.converge()
	s.expectVerbs(card, "power on")
	s.expectRunning(card, "their-os")
	untouched()
	s.quiet()
}

func TestANodeThatIronicHasRetiredIsNotTakenDownOrProvided(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	running, idle := s.addQuick("running", "v1.iso"), s.addQuick("idle", "")
	idle.State = inventory.Manageable
	s.converge()
	s.proxy.forget()

	running.Image, idle.State = s.image("v2.iso"), ""
	s.grant()
	for _, h := range s.hosts {
		s.person.patch(h.name, "/retired", true)
	}
	untouched := s.watch(s.hosts...)
	s.apply().expect("blocked node-retired", s.hosts...)
	untouched()
	for _, h := range s.hosts {
		s.expectVerbs(h)
		s.person.patch(h.name, "/retired", false)
	}
	s.converge()
	s.expectRunning(running, running.Image.URL)
	s.quiet()
}

func TestNoHostIsTakenDownForADeployWithoutARamdisk(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{config: "ironic: {driverInfo: null}"})
	adopted, live := s.addRunning("adopted"), s.addQuick("live", "live.iso")
	s.converge()
	s.proxy.forget()

	for _, h := range s.hosts {
		h.ExternallyProvisioned, h.AutomatedCleaningMode, h.Image = false, inventory.CleanDisabled, s.image("v1.qcow2")
	}
	s.grant(adopted, live)
	untouched := s.watch(s.hosts...)
	r := s.apply().expect("blocked deploy-would-fail", s.hosts...)
	untouched()
	for _, h := range s.hosts {
		if !s.person.node(h.name).Protected {
			t.Errorf("%s is no longer protected", h.name)
		}
		mentions(t, r.of(h).Message, "deploy_ramdisk")
		s.expectVerbs(h)
	}

	// The grant has not been spent.
	s.configure("ironic: {driverInfo: {deploy_iso: %q}}", s.fleet.Images().DeployISO())
	s.converge()
	for _, h := range s.hosts {
		s.expectRunning(h, h.Image.URL)
	}
	s.quiet()
}

func TestNoHostIsTakenDownForAnImageThatIronicCannotServe(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	h := s.addQuick("a", "v1.qcow2")
	s.converge()
	s.configure("ironic: {driverInfo: {deploy_iso: %q, image_download_source: htpp}}", s.fleet.Images().DeployISO())
	h.Image = s.image("v2.qcow2")
	s.grant(h)
	untouched := s.watch(h)
	mentions(t, s.apply().expect("blocked deploy-would-fail", h).of(h).Message, "image_download_source")
	untouched()
}

func TestALiveISOThatIsNeverCleanedGetsItsBIOSSettings(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	h := s.addQuick("a", "live.iso")
	s.converge()
	h.Image, h.BIOS = s.image("v2.iso"), map[string]string{"SriovGlobalEnable": "Enabled"}
	s.grant(h)
	s.converge()
	s.expectRunning(h, h.Image.URL)
	if got := h.machine.State().BIOS["SriovGlobalEnable"]; got != "Enabled" {
		t.Errorf("the setting is %q", got)
	}
}

func TestAnIronicThatMakesNodesTheirOwnParentsIsNamedAndLeftAlone(t *testing.T) {
	t.Parallel()
	ironic := lab.StartIronic(t, lab.IronicOptions{ExtraConf: noPowerSync, SelfParentBug: true})
	s := newSite(t, siteOptions{ironic: ironic.IronicServer})
	first := s.addRunning("first")
	if ironic.Release != lab.Ironic29 {
		s.converge()
		s.quiet()
		return
	}
	untouched := s.watch(first)
	r := s.apply()
	if n := s.person.node(first.name); n.ParentNode != n.UUID {
		t.Fatalf("Debian has mended its package, so the lab need not: %+v", n)
	}
	entry := r.expect("blocked node-self-parent", first).of(first)
	mentions(t, entry.Message+entry.Remedy, "own parent", "Debian")

	s.proxy.forget()
	second := s.addRunning("second")
	s.apply().expect("blocked node-self-parent", first, second)
	if slices.ContainsFunc(s.proxy.writes(), func(e exchange) bool { return e.action() == "patch nodes" }) {
		t.Errorf("Ironic was sent %q", s.proxy.writes())
	}
	untouched()
}

func TestADeadConductorsErrorIsInTheReport(t *testing.T) {
	t.Parallel()
	// However slow the test, Ironic does not notice the death.
	ironic := lab.StartIronic(t, lab.IronicOptions{ExtraConf: noPowerSync + "heartbeat_timeout = 3600\n", ConductorGroups: []string{"east"}})
	s := newSite(t, siteOptions{ironic: ironic.IronicServer})
	cutOff, served := s.addRunning("cut-off"), s.addRunning("served")
	cutOff.Ironic.ConductorGroup = "east"
	s.converge()

	must(t, ironic.KillConductor("east"))
	for _, h := range s.hosts {
		h.Ironic.Properties = object{"tier": "gold"}
	}
	s.commit()
	agent := s.start("apply", "-o", "json")
	eventually(t, "the dead conductor has been tried twice, and the other has done its part", func() bool {
		failed := slices.DeleteFunc(s.proxy.writes(), func(e exchange) bool { return e.status < http.StatusInternalServerError })
		return len(failed) >= 2 && s.person.node(served.name).Properties["tier"] == "gold"
	})
	agent.signal(os.Interrupt)
	agent.wait()
	entry := s.repository.published().of(cutOff)
	if entry.Verdict == "in-sync" {
		t.Errorf("%+v", entry)
	}
	mentions(t, entry.Message+entry.LastError, "127.0.0.3")
}

// Newer Ironics erase last_error at their next power sync, which may come before the agent looks.
func erasedErrorIsFoundInTheHistory(s *site, _ func()) {
	s.t.Cleanup(s.person.removeNodes)
	h := foreignNode(s, "metal3~a")
	declareBareMetalHost(s, h, "automatedCleaningMode: disabled")
	h.machine.SetFaults(sim.Faults{NoProcessors: true})
	s.person.provision(h.name, "inspect", "inspect failed")
	if s.ironic.Release != lab.IronicNewest {
		// Every release erases it on a power request.
		s.person.api(http.MethodPut, "/nodes/"+h.name+"/states/power", object{"target": "power off"}, nil)
	}
	eventually(s.t, "Ironic has erased the error", func() bool { return s.person.node(h.name).LastError == "" })

	entry := s.plan().expect("stuck inspect-failed", h).of(h)
	mentions(s.t, entry.Message+entry.LastError, "Processors")
	h.machine.Log("Critical", "CPU 1 is absent")
	_, timeline, _ := strings.Cut(s.run("explain", h.name).exits(0).stdout, "Timeline")
	mentions(s.t, timeline, "Processors", "the node went to inspect failed", "Critical: CPU 1 is absent")
	s.expectNoWrites()
}
