//go:build e2e

package e2e

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

// These are the ways round a grant that need no backup.

func TestAGrantDiesWithItsChangeAndFitsNoOtherReason(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	booted, imaged := s.addQuick("booted", "live.iso"), s.addQuick("imaged", "live.iso")
	s.converge()
	s.configure("limits: {wipesPerHour: 0}")
	booted.BootMode, imaged.Image = inventory.Legacy, s.image("v2.iso")
	s.grant(booted, imaged)
	s.apply().expect("working wipe-limit", booted, imaged)

	booted.BootMode, imaged.Image = "", s.image("live.iso")
	if r := s.converge(); len(r.StaleGrants) != 2 || r.StaleGrants[0].Status != "void" {
		t.Errorf("stale grants: %+v", r.StaleGrants)
	}
	s.configure("limits: {wipesPerHour: 100}")
	booted.machine.SetMedia("")
	imaged.Image = s.image("v2.iso")
	untouched := s.watch(booted, imaged)
	s.apply().expect("drifted needs-reimage", booted).expect("blocked wipe-not-granted", imaged)
	untouched()

	s.grant(imaged)
	s.apply().expect("in-sync", imaged)
	s.expectRunning(imaged, imaged.Image.URL)
}

func TestAGrantDoesNotStretchToWhatIsAddedLater(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	stepped, hinted := s.addQuick("stepped", "v1.qcow2"), s.addQuick("hinted", "v1.qcow2")
	s.converge()
	stepped.Image, hinted.Image = s.image("v2.qcow2"), s.image("v2.qcow2")
	mentions(t, s.grant(), "data disks are kept")

	stepped.DeploySteps = []inventory.DeployStep{{Interface: "deploy", Step: "erase_devices_metadata", Priority: 90}}
	hinted.Ironic.Properties = object{"root_device": object{"serial": hinted.machine.State().DiskSerials[1]}}
	untouched := s.watch(stepped, hinted)
	r := s.apply().expect("blocked wipe-not-granted", stepped, hinted)
	untouched()
	if a, b := r.of(stepped), r.of(hinted); a.Loss != drift.LosesEveryDisk || b.Loss != drift.LosesNamedDisk || b.Loses != drift.AllDisks {
		t.Errorf("they lose %q and %q", a.Grant.Loses, b.Grant.Loses)
	}
}

func TestASpareThatSomeoneHasPutToUseIsKeptRunning(t *testing.T) {
	t.Parallel()
	tellTogether(t, "sync_power_state_interval = 1\n", nil, map[string]story{"under a hold": func(s *site, _ func()) {
		h := s.addQuick("spare", "live.iso")
		h.Online = new(false)
		s.apply().expect("held offline", h)
		h.Online, h.Hold = new(true), &inventory.Hold{Reason: "by hand", Maintenance: true}
		s.apply().expect("held on-hold", h)
		h.machine.Change(func(m *sim.State) { m.Root, m.On = "by-hand", true })
		s.apply()

		h.Hold = nil
		untouched := s.watch(h)
		s.apply().expect("blocked wipe-not-granted", h)
		// Long enough for the power sync to have come round.
		time.Sleep(3 * time.Second)
		h.ExternallyProvisioned, h.Image = true, nil
		s.converge()
		untouched()
		s.expectRunning(h, "by-hand")
	}})
}

func TestAMachineThatAnotherNodeNamesDifferentlyIsNotNew(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	declare := func(name string) *host {
		h := s.add(name, "", sim.MachineSpec{Root: "theirs", Data: "their-data"})
		h.BootMACAddress = ""
		s.person.enrol(s.name+"-theirs-"+name, h.machine)
		return h
	}
	byName, byCase, byMAC := declare("name"), declare("case"), declare("mac")
	s.person.patch(s.name+"-theirs-name", "/driver_info/redfish_address", strings.Replace(byName.machine.Origin(), "127.0.0.1", "localhost", 1))
	s.person.patch(s.name+"-theirs-case", "/driver_info/redfish_system_id", strings.ToLower(sim.SystemPath))
	s.person.patch(s.name+"-theirs-mac", "/driver_info/redfish_address", "https://192.0.2.1")
	for _, name := range []string{"name", "case"} {
		s.person.api(http.MethodDelete, "/ports/"+s.person.ports(s.name + "-theirs-" + name)[0].UUID, nil, nil)
	}
	untouched := s.watch(s.hosts...)
	s.apply().expect("blocked node-conflict", byName, byMAC).expect("drifted watched", byCase)

	s.person.removeNodes()
	byCase.TakeOver = true
	s.apply().expect("blocked wipe-not-granted", s.hosts...)
	untouched()
}

func TestATwinWithTheSameSerialIsNotTheHostsMachine(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	h := s.addQuick("left", "live.iso")
	h.BootMACAddress = ""
	twin := s.newMachine("right", sim.MachineSpec{On: true, Root: "theirs", Serial: h.machine.State().Serial, UUID: h.machine.State().UUID})
	s.converge()

	h.BMC.Address, h.Online = twin.Address(), new(false)
	mentions(t, s.apply().expect("blocked identity-mismatch", h).of(h).Message, "none of the NICs")
	if got := twin.State(); !got.On || got.Writes > 0 {
		t.Errorf("the twin is %+v", got)
	}
}

func TestARevertRepeatsNothingAndTakesAnAbandonedHostBack(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	rebooted, abandoned := s.addRunning("rebooted"), s.addQuick("abandoned", "live.iso")
	rebooted.Reboot = "1"
	s.converge()
	rebooted.Reboot, abandoned.State, abandoned.Reason = "2", inventory.Abandoned, "a slip"
	s.converge()
	if s.person.hasNode(abandoned.name) || rebooted.machine.State().Resets == 0 {
		t.Fatal("the change did not act")
	}

	rebooted.Reboot, abandoned.State, abandoned.Reason = "1", "", ""
	untouched := s.watch(s.hosts...)
	s.converge()
	untouched()
	s.quiet()
}

func TestHostsAreNotAllSwitchedOffByOneLine(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{config: "limits: {stopsPerChange: 1}\nrollout: {perLabel: [{label: role, atOnce: 1}]}"})
	a, b := s.addRunning("a"), s.addRunning("b")
	a.labels, b.labels = map[string]string{"role": "control"}, map[string]string{"role": "control"}
	s.converge()
	a.Online, b.Online = new(false), new(false)
	s.apply().expect("blocked stop-not-granted", a, b)

	mentions(t, s.grant(), "no data", "switched off")
	s.apply().expect("in-sync", a).expect("blocked too-many-down", b)
	if a.machine.State().On || !b.machine.State().On {
		t.Error("not just the first is off")
	}
}

func TestAMachineThatKeepsSwitchingItselfOffIsStuck(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{config: "limits: {attempts: 2}"})
	h := s.addRunning("a")
	h.Online = new(true)
	s.converge()
	for range 2 {
		h.machine.PowerOff()
		s.converge()
	}
	h.machine.PowerOff()
	s.apply().expect("stuck repair-repeats", h)
	h.Retry = "1"
	s.converge()
}

func TestAFullReimageCleansEveryDiskThoughCleaningIsOff(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	h := s.addQuick("a", "live.iso")
	s.converge()
	h.machine.Change(func(m *sim.State) { m.Data = "osd" })
	h.Reimage, h.Image = inventory.ReimageFull, s.image("v2.iso")
	said := startBinary(t, "validate", s.writeInventory()).wait()
	mentions(t, said.stdout+said.stderr, "every disk")
	mentions(t, s.grant(), "every disk")
	s.converge()
	if got := h.machine.State().Data; got != "" {
		t.Errorf("the data disk holds %q", got)
	}
}
