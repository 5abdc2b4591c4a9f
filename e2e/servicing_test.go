//go:build e2e

package e2e

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/lab"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

// closeWindow leaves one window, which is half a day away, and openWindow leaves none to wait for.
func (s *site) closeWindow() {
	s.t.Helper()
	s.configure(`rollout: {windows: [{schedule: "0 %d * * *", duration: 1h, timeZone: UTC}]}`, (time.Now().UTC().Hour()+12)%24)
}

func (s *site) openWindow() { s.configure("rollout: {windows: null}") }

// requireDrains fails the test if a machine is harmed before the drain hook has run for it.
func requireDrains(s *site) {
	s.t.Helper()
	s.configure("hooks: {drain: {command: [tee, -a, %q]}}", s.path("drained"))
	s.fleet.OnHarm(func(harm sim.Harm) {
		if !slices.Contains(drainedHosts(s), harm.Machine.Name()) {
			s.t.Errorf("%s was %s with no drain", harm.Machine.Name(), harm.Kind)
		}
	})
}

// expectNoServicing checks what an Ironic without servicing makes of a change to running hosts.
func (s *site) expectNoServicing(hosts ...*host) {
	s.t.Helper()
	untouched := s.watch(hosts...)
	r := s.apply()
	untouched()
	for _, h := range hosts {
		if len(h.FirmwareVersions) > 0 {
			// Not even a reimage can flash it.
			mentions(s.t, r.expect("drifted desynced", h).of(h).Message, "1.86")
		} else {
			mentions(s.t, r.expect("drifted needs-reimage", h).of(h).Message, "1.87")
		}
	}
	s.quiet()
}

// expectInService fails the test unless an adopted host is as it was found.
func (s *site) expectInService(h *host) {
	s.t.Helper()
	m, n := h.machine.State(), s.person.node(h.name)
	if m.Running != "their-os" || m.Data != "their-data" || m.Media != "" || n.ProvisionState != "active" || n.Maintenance || !n.Protected {
		s.t.Errorf("the machine is %+v, and its node %+v", m, n)
	}
}

func (s *site) firmware(version string) []inventory.Firmware {
	return []inventory.Firmware{{Component: "bios", Version: version, URL: s.fleet.Images().URL("bios-" + version + ".bin")}}
}

func TestARunningHostIsServicedInAWindowAfterItsDrain(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	bios, firmware := s.addRunning("bios"), s.addRunning("firmware")
	requireDrains(s)
	s.converge()
	s.proxy.forget()

	bios.BIOS = map[string]string{"SriovGlobalEnable": "Enabled"}
	firmware.FirmwareVersions = s.firmware("2.1.0")
	if s.ironic.Release == lab.Ironic21 {
		s.expectNoServicing(bios, firmware)
		return
	}
	s.closeWindow()
	untouched := s.watch(s.hosts...)
	s.apply().expect("working waiting-window", s.hosts...)
	untouched()

	s.openWindow()
	s.converge()
	for _, h := range s.hosts {
		s.expectVerbs(h, "service")
		s.expectInService(h)
	}
	if got := bios.machine.State().BIOS["SriovGlobalEnable"]; got != "Enabled" {
		t.Errorf("the setting is %s", got)
	}
	if got := firmware.machine.State().Firmware["bios"]; got != "2.1.0" {
		t.Errorf("the firmware is %s", got)
	}
	s.quiet()
}

func TestAFailedFlashIsStuckUntilAGoodOneFollows(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{config: "limits: {attempts: 1}"})
	h := s.addRunning("a")
	requireDrains(s)
	s.converge()

	s.fleet.Images().Set("bios-2.0.0.bin", sim.ImageBad)
	h.FirmwareVersions = s.firmware("2.0.0")
	if s.ironic.Release == lab.Ironic21 {
		s.expectNoServicing(h)
		return
	}
	mentions(t, s.apply().expect("stuck settings-failed", h).of(h).LastError, "bios-2.0.0.bin")
	if !h.machine.State().On {
		t.Error("the machine is left off")
	}
	s.quiet()

	h.FirmwareVersions = s.firmware("2.0.1")
	s.converge()
	s.expectInService(h)
	if got := h.machine.State().Firmware["bios"]; got != "2.0.1" {
		t.Errorf("the firmware is %s", got)
	}
	s.quiet()
}

func TestAFailedFlashThatIsRevertedEndsInService(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{config: "limits: {attempts: 1}"})
	h := s.addRunning("a")
	requireDrains(s)
	s.converge()

	h.machine.SetFaults(sim.Faults{FailFlash: true})
	h.FirmwareVersions = s.firmware("2.0.0")
	if s.ironic.Release == lab.Ironic21 {
		s.expectNoServicing(h)
		return
	}
	s.apply().expect("stuck settings-failed", h)

	h.FirmwareVersions = nil
	s.converge()
	s.expectInService(h)
	s.quiet()
}

// The servicing is a person's, so the agent has not drained the host, which is back at work.
func TestLeavingAFailedServicingWaitsForAWindowAndADrain(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	h := s.addRunning("a")
	s.converge()
	service := object{"target": "service", "service_steps": []object{{
		"interface": "bios", "step": "apply_configuration", "args": object{"settings": []object{{"name": "NoSuchSetting", "value": "1"}}},
	}}}
	if s.ironic.Release == lab.Ironic21 {
		if status, _ := s.person.tryAPI(http.MethodPut, "/nodes/"+h.name+"/states/provision", service, nil); status != http.StatusBadRequest {
			t.Fatalf("an Ironic without servicing answered %d", status)
		}
		return
	}
	// Without this, Ironic 29 does not answer the ramdisk while it services.
	s.person.patch(h.name, "/driver_info/fast_track", true)
	s.person.api(http.MethodPut, "/nodes/"+h.name+"/states/provision", service, nil)
	s.person.awaitState(h.name, "service failed")
	s.person.api(http.MethodPatch, "/nodes/"+h.name, []object{{"op": "remove", "path": "/driver_info/fast_track"}}, nil)
	h.machine.PowerOff()
	h.machine.SetMedia("")
	h.machine.PowerOn()
	s.expectRunning(h, "their-os")

	requireDrains(s)
	s.closeWindow()
	untouched := s.watch(h)
	s.apply().expect("working waiting-window", h)
	untouched()

	s.openWindow()
	s.converge()
	s.expectInService(h)
	s.quiet()
}

// Ironic reads each value back, and no BMC gives a password back.
func TestABIOSPasswordNeitherHangsNorFailsAHost(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	before := map[string]string{"SriovGlobalEnable": "Disabled", "SetupPassword": "old"}
	idle, running := addUnprovided(s, "idle", before), s.addRunning("running")
	running.machine.Change(func(m *sim.State) { m.BIOS = maps.Clone(before) })
	changed := []*host{idle, running}
	if s.ironic.Release == lab.Ironic21 {
		changed = changed[:1]
	}
	s.converge()
	for _, h := range changed {
		h.BIOS = map[string]string{"SriovGlobalEnable": "Enabled", "SetupPassword": "hunter2hunter2"}
	}
	s.converge()
	for _, h := range changed {
		if got := h.machine.State().BIOS; got["SriovGlobalEnable"] != "Enabled" {
			t.Errorf("%s has %v", h.name, got)
		}
	}
	s.expectInService(running)
	if strings.Contains(s.repository.git("log", "--patch", s.repository.fetchStatus()), "hunter2") {
		t.Error("the password is on the status branch")
	}
	s.quiet()
}
