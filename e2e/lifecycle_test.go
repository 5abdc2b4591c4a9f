//go:build e2e

package e2e

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

func TestHostsGoFromACommitToActive(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	live, adopted := s.addQuick("live", "live.iso"), s.addRunning("adopted")
	disk := s.add("disk", "v1.qcow2", sim.MachineSpec{})
	disk.RootDeviceHints = &inventory.RootDeviceHints{DeviceName: "/dev/sda", MinSizeGigabytes: 200}
	disk.UserData, disk.NetworkData = &inventory.SecretRef{Name: "cloud-init"}, &inventory.SecretRef{Name: "cloud-init"}
	s.setSecret("cloud-init", "userData", "#cloud-config\npassword: first-boot-secret\n")
	s.setSecret("cloud-init", "networkData", `{"links": [], "networks": [], "services": []}`)
	s.commit()

	untouched := s.watch(s.hosts...)
	s.writesNothing(func() {
		mentions(t, s.run("plan").exits(2).stdout, "3 hosts will be enrolled", live.name, disk.name, adopted.name)
	})
	untouched()

	untouched = s.watch(adopted)
	applied := s.converge()
	untouched()
	s.expectVerbs(live, "manage", "provide", "active")
	s.expectVerbs(disk, "manage", "inspect", "provide", "active")
	s.expectVerbs(adopted, "manage", "adopt")
	s.expectRunning(live, live.Image.URL)
	s.expectRunning(disk, disk.Image.URL)
	s.expectRunning(adopted, "their-os")
	for _, h := range s.hosts {
		n := s.person.node(h.name)
		if n.ProvisionState != "active" || !n.Protected || !slices.Equal(s.person.macs(h.name), []string{h.BootMACAddress}) {
			t.Errorf("%s is %s, protected: %t, with ports %q", h.name, n.ProvisionState, n.Protected, s.person.macs(h.name))
		}
		if got := applied.of(h); got.Node.UUID != n.UUID || got.Machine.Serial != h.machine.State().Serial {
			t.Errorf("%s is reported as %+v on %+v", h.name, got.Node, got.Machine)
		}
	}
	if wipes := disk.machine.State().Wipes; wipes != 1 || live.machine.State().Wipes != 0 {
		t.Errorf("only the disk host is cleaned, once: it was %d times", wipes)
	}
	expectHintsAndConfigDrive(s, disk)
	expectStatusBranch(s)
	mentions(t, s.run("explain", disk.name).exits(0).stdout, "in sync", "active", disk.machine.State().Serial, "v1.qcow2")
	expectQuietPassAsksNothingPerHost(s)

	// At its next start the disk host would boot something else.
	disk.machine.SetMedia(live.Image.URL)
	disk.machine.Change(func(m *sim.State) { m.BootTarget, m.BootEnabled = "Cd", "Continuous" })
	r := s.plan().expect("drifted desynced", disk)
	mentions(t, r.finding(disk, "boot-override", "").BMC+r.finding(disk, "media", "").BMC, "Cd", "live.iso")
}

func expectHintsAndConfigDrive(s *site, h *host) {
	s.t.Helper()
	info := s.person.node(h.name).InstanceInfo
	hints, err := json.Marshal(info["root_device"])
	must(s.t, err)
	mentions(s.t, string(hints), "/dev/sda", "200")
	if info["configdrive"] == nil {
		s.t.Errorf("Ironic holds no config drive: %v", info)
	}
	for _, write := range s.proxy.writes() {
		if write.node == h.name && write.action() == "active" {
			mentions(s.t, write.body, "first-boot-secret", `"networks"`, h.name)
		}
	}
}

func expectStatusBranch(s *site) {
	s.t.Helper()
	s.repository.published().expect("in-sync", s.hosts...)
	mentions(s.t, s.repository.statusFile("README.md"), s.name, "in sync")
	history := s.repository.git("log", "--patch", s.repository.fetchStatus())
	for _, secret := range []string{bmcPassword, "first-boot-secret"} {
		if strings.Contains(history, secret) {
			s.t.Errorf("%s is on the status branch", secret)
		}
	}
}

func expectQuietPassAsksNothingPerHost(s *site) {
	s.t.Helper()
	s.proxy.forget()
	untouched := s.watch(s.hosts...)
	s.quiet()
	untouched()
	requests := s.proxy.requests()
	for _, request := range requests {
		if request.node != "" || strings.Contains(request.query, "node=") {
			s.t.Errorf("a quiet pass asked for %s?%s", request.path, request.query)
		}
	}
	// A few listings, however many hosts there are.
	const mostRequests = 8
	if len(requests) > mostRequests {
		s.t.Errorf("a quiet pass made %d requests: %q", len(requests), requests)
	}
}

func TestOutOfBandDriftIsFoundAndMended(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	unplugged, edited, live := s.addRunning("unplugged"), s.addRunning("edited"), s.addQuick("live", "live.iso")
	edited.Ironic.Properties = object{"tier": "gold"}
	s.converge()

	unplugged.machine.PowerOff()
	s.person.patch(edited.name, "/properties/tier", "tin")
	s.person.patch(edited.name, "/extra/rack", "not ours")
	s.person.api(http.MethodDelete, "/ports/"+s.person.ports(edited.name)[0].UUID, nil, nil)
	theirMAC := s.mac(9)
	s.person.api(http.MethodPost, "/ports", object{"node_uuid": s.person.node(edited.name).UUID, "address": theirMAC}, nil)
	live.machine.SetMedia("")

	var planned report
	s.writesNothing(func() { planned = s.plan().expect("drifted steps-planned", unplugged, edited) })
	if got := planned.finding(unplugged, "power", ""); got != (drift.Finding{Code: "power", Git: "on", Ironic: "on", BMC: "off"}) {
		t.Errorf("power: %+v", got)
	}
	if got := planned.finding(edited, "field", "properties.tier"); got.Git != "gold" || got.Ironic != "tin" {
		t.Errorf("field: %+v", got)
	}
	planned.finding(edited, "port", "")
	planned.finding(live, "media", "")
	mentions(t, s.run("plan").exits(2).stdout, "gold", "tin", edited.BootMACAddress, "nothing inserted")

	s.proxy.forget()
	untouched := s.watch(edited, live)
	s.apply().expect("in-sync", unplugged, edited).expect("drifted needs-reimage", live)
	untouched()
	s.expectVerbs(unplugged, "power on")
	s.expectRunning(unplugged, "their-os")
	if n := s.person.node(edited.name); n.Properties["tier"] != "gold" || n.Extra["rack"] != "not ours" {
		t.Errorf("properties %v, extra %v", n.Properties, n.Extra)
	}
	if got := s.person.macs(edited.name); !slices.Equal(got, []string{edited.BootMACAddress, theirMAC}) {
		t.Errorf("ports: %q", got)
	}

	s.grant(live)
	s.converge()
	if got := live.machine.State().Media; got != live.Image.URL {
		t.Errorf("the BMC holds %q", got)
	}
	s.quiet()
}

func TestLeftoverMediaIsReportedAndDoesNotBlockADeploy(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	h := s.addQuick("spare", "")
	leftover := s.image("last-week.iso").URL
	h.machine.SetMedia(leftover)
	h.machine.SetHealth("Critical")
	h.machine.SetFaults(sim.Faults{RefuseSecondInsert: true})

	untouched := s.watch(h)
	r := s.apply().expect("drifted desynced", h)
	untouched()
	mentions(t, r.finding(h, "media", "").BMC, "last-week.iso")
	mentions(t, r.finding(h, "health", "").BMC, "Critical")
	mentions(t, s.run("explain", h.name).exits(0).stdout, "last-week.iso")

	h.machine.SetHealth("OK")
	h.Image, h.Online = s.image("live.iso"), new(true)
	s.converge()
	s.expectVerbs(h, "manage", "provide", "active")
	s.expectRunning(h, h.Image.URL)
	s.quiet()
}

func TestEachWriteIsFollowedByALookAtTheNode(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	h := s.addQuick("a", "live.iso")
	h.Ironic.ResourceClass, h.Ironic.Traits = "gold", []string{"CUSTOM_FAST"}
	s.converge()

	uuid := s.person.node(h.name).UUID
	fresh := true
	for _, request := range s.proxy.requests() {
		if request.isWrite() {
			if !fresh || request.status >= http.StatusBadRequest {
				t.Errorf("%s got %d; the node had been read since the last write: %t", request, request.status, fresh)
			}
			fresh = false
		}
		// Ironic answers some writes with the record as it then is, which is a look too.
		fresh = fresh || strings.Contains(string(request.reply), uuid)
	}
	s.expectVerbs(h, "manage", "provide", "active")
	s.quiet()
}

func TestWhatCannotBeDeployedIsRefusedBeforeAnyWrite(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	dangling, netboot := s.addQuick("dangling", "v1.qcow2"), s.addQuick("netboot", "v1.qcow2")
	dangling.Profile = "no-such-profile"
	// Plain redfish boots from the network, which this Ironic has not enabled.
	netboot.BMC.Address = strings.Replace(netboot.BMC.Address, "redfish-virtualmedia", "redfish", 1)

	mentions(t, startBinary(t, "validate", s.writeInventory()).wait().exits(1).stdout, dangling.name+".yaml:", "no-such-profile")
	r := s.apply().expect("blocked invalid-host", dangling).expect("blocked unsupported", netboot)
	mentions(t, r.of(netboot).Message, "boot interface", "pxe")
	s.expectNoWrites()
	s.quiet()
}
