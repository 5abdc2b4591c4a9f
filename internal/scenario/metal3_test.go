package scenario

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/internal/sim/metal3"
	"github.com/metalsync/metalsync/inventory"
)

func TestMetal3sFleetIsWatchedHandedOverAndReimagedAsMetal3Would(t *testing.T) {
	disks := []string{"static", "mirror", "mirror-root", "controller"}
	names := append([]string{"live", "spare", "external", "readopted"}, disks...)
	s, inSync := underMetal3(t, names...), verdicts{}
	for _, name := range names {
		inSync["edge~"+name] = "in-sync"
	}
	nodes, operators, writes := s.Ironic.Nodes(), len(s.Ironic.Writes()), s.bmcWrites()
	s.Expect(s.Apply(), inSync)
	if sent := s.Writes(operators); len(sent) > 0 {
		t.Fatalf("watching wrote %q", sent)
	}

	for _, name := range names {
		s.annotate(name, claim)
	}
	report := applyAsPlanned(s.World)
	if s.Expect(report, inSync); s.bmcWrites() != writes {
		t.Fatalf("the hand-over changed a machine: %q", s.Writes(operators))
	}
	for i, now := range s.Ironic.Nodes() {
		if now.Extra["metalsync"] == nil || now.Protected != (now.ProvisionState == "active") || warns(report.Host(now.Name), "someone else") {
			t.Errorf("%s is not ours alone: %+v", now.Name, report.Host(now.Name))
		}
		now.Extra, now.Protected, now.UpdatedAt = nodes[i].Extra, false, nodes[i].UpdatedAt
		if diff := cmp.Diff(nodes[i], now); diff != "" {
			t.Errorf("the hand-over changed %s:\n%s", now.Name, diff)
		}
	}
	s.Quiet()

	before := map[string]sim.Node{}
	for _, name := range disks {
		before[name] = s.node(name)
		s.newImage(name)
	}
	operators = len(s.Ironic.Writes())
	s.Grant()
	report = applyAsPlanned(s.World)
	s.Expect(report, inSync)
	for _, name := range disks {
		h, was, now := s.hosts[name], before[name], s.node(name)
		if got := h.Machine.State().Running; got != s.Image("v2.qcow2").URL || slices.Contains(s.Writes(operators), now.Name+" clean") {
			t.Errorf("%s runs %q after %q", name, got, s.Writes(operators))
		}
		if diff := cmp.Diff(h.ConfigDrive(), s.configDrive(name)); diff != "" {
			t.Errorf("the config drive of %s is not Metal3's:\n%s", name, diff)
		}
		hints := func(n sim.Node) string { return strings.Trim(nodespec.Text(n.InstanceInfo["root_device"]), "{}") }
		if now.InstanceUUID != was.InstanceUUID || hints(now) != hints(was) || warns(report.Host(now.Name), "someone else") {
			t.Errorf("%s has the instance %q and the hints %s; warnings: %q", name, now.InstanceUUID, hints(now), report.Host(now.Name).Warnings)
		}
	}
	s.Quiet()
}

func TestANewBareMetalHostGetsMetal3sConfigDrive(t *testing.T) {
	for _, name := range []string{"static", "mirror-root", "live"} {
		s := underMetal3(t)
		h := metal3.Host{Name: name, Namespace: "edge", Machine: s.Fleet.Add(sim.MachineSpec{}), Images: s.Fleet.Images()}
		s.Files[name+".yaml"] = h.Manifest("")
		want := h.ConfigDrive()
		if want != nil {
			s.edit(name, "metadata:\n", "metadata:\n  uid: "+want["meta_data"].(map[string]any)["uuid"].(string)+"\n")
		}
		s.expect(name, "in-sync")
		if diff := cmp.Diff(want, s.configDrive(name)); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestAHostThatWasDeployedWithoutTheRamdisksNetworkHasNotDrifted(t *testing.T) {
	const network = `{"links": [], "networks": [], "services": [{"type": "dns", "address": "192.0.2.53"}]}`
	w, a := running(t, sim.IronicOptions{})
	w.SetSecret("net", "networkData", network)
	a.PreprovisioningNetworkDataName = "net"
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})

	a.Image = w.Image("v2.qcow2")
	w.Grant()
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	if node, _ := w.Ironic.Node("a"); !strings.Contains(nodespec.Text(node.InstanceInfo["configdrive"]), "192.0.2.53") {
		t.Errorf("the config drive is %v", node.InstanceInfo["configdrive"])
	}
	w.SetSecret("net", "networkData", strings.Replace(network, ".53", ".54", 1))
	w.Expect(w.Apply(), verdicts{"a": "drifted needs-reimage"})
}

func TestNoHostIsTakenDownForADriveThatWouldLackASecret(t *testing.T) {
	for want, spoil := range map[string]func(*metal3Site){
		"nmstate is not acted on": func(s *metal3Site) { s.edit("static", "  networkData: |", "  nmstate: |") },
		"has no key networkData": func(s *metal3Site) {
			s.SetSecret("other", "nmstate", "interfaces: []")
			s.add("static", "networkData: {name: other}")
		},
		"not in the host's namespace": func(s *metal3Site) {
			s.SetSecret("tenant/user", "userData", "theirs")
			s.edit("static", "userData: {name: user}", "userData: {name: user, namespace: tenant}")
		},
	} {
		t.Run(want, func(t *testing.T) {
			s := underMetal3(t, "static")
			untouched(s.World)
			spoil(s)
			s.takeOver("static")
			expectWarning(t, s.expect("static", "in-sync"), want)
			s.newImage("static")
			s.Grant()
			if got := s.expect("static", "blocked unsupported"); !strings.Contains(got.Message, want) {
				t.Error(got.Message)
			}
		})
	}
}

func TestMetal3sSpareStaysAsItIsUntilItGetsAnImage(t *testing.T) {
	s := underMetal3(t, "spare")
	machine := s.hosts["spare"].Machine
	machine.SetMedia(s.Fleet.Images().DeployISO())
	writes := s.bmcWrites()
	s.takeOver("spare")
	s.edit("spare", claim+", ", "")
	s.expect("spare", "in-sync")
	if s.Quiet(); s.bmcWrites() != writes || s.node("spare").ProvisionState != "manageable" {
		t.Fatalf("it was sent %q", s.Writes(0))
	}
	machine.SetMedia(s.Image("other.iso").URL)
	s.expect("spare", "drifted desynced")
	machine.SetMedia("")

	image := s.Image("v1.qcow2")
	s.add("spare", "image: {url: "+image.URL+", checksum: "+image.Checksum+"}")
	s.expect("spare", "held offline")
	s.edit("spare", "online: false", "online: true")
	s.expect("spare", "blocked wipe-not-granted")
	s.Grant()
	s.expect("spare", "in-sync")
	if hints := nodespec.Text(s.node("spare").InstanceInfo["root_device"]); hints != `{"name":"s== /dev/sda"}` {
		t.Errorf("it was deployed with the hints %s", hints)
	}
}

func TestASpareThatIsAskedToBeAvailableIsCleaned(t *testing.T) {
	s := underMetal3(t, "spare")
	s.annotate("spare", claim+", metalsync.io/state: available")
	s.expect("spare", "blocked wipe-not-granted")
}

func TestANodeThatNamesNoImageIsTakenToRunOnlyWhatMetal3WasGiven(t *testing.T) {
	t.Run("claimed at first sight", func(t *testing.T) {
		s := underMetal3(t, "readopted")
		untouched(s.World)
		s.annotate("readopted", claim)
		got := s.expect("readopted", "in-sync")
		expectWarning(t, got, "names no image")
		expectWarning(t, got, "no record of its RAID")
	})
	t.Run("a new image comes with the claim", func(t *testing.T) {
		s := underMetal3(t, "readopted")
		s.expect("readopted", "in-sync")
		s.newImage("readopted")
		s.annotate("readopted", claim)
		s.expect("readopted", "blocked wipe-not-granted")
	})
	t.Run("a first image comes with the claim", func(t *testing.T) {
		s := underMetal3(t, "external")
		s.expect("external", "in-sync")
		s.edit("external", "externallyProvisioned: true", "image: {url: "+s.Image("live.iso").URL+", format: live-iso}")
		s.annotate("external", claim)
		s.expect("external", "blocked wipe-not-granted")
	})
	t.Run("a custom deploy step", func(t *testing.T) {
		s := underMetal3(t, "external")
		s.edit("external", "externallyProvisioned: true", "customDeploy: {method: install_coreos}")
		s.Ironic.Change("edge~external", func(n *sim.Node) { n.Interfaces["deploy"] = "custom-agent" })
		s.takeOver("external")
	})
}

func TestOtherVolumesThanMetal3BuiltAreStillDrift(t *testing.T) {
	for name, edit := range map[string][2]string{"mirror": {"/dev/sdb", "/dev/sdc"}, "mirror-root": {`level: "0"`, `level: "1"`}, "controller": {"100", "200"}} {
		s := underMetal3(t, name)
		head, raid, _ := strings.Cut(s.Files[name+".yaml"], "  raid: ")
		s.Files[name+".yaml"] = head + "  raid: " + strings.Replace(raid, edit[0], edit[1], 1)
		expectFinding(t, s.expect(name, "drifted watched"), drift.Finding{Code: drift.FindingRAID, Git: "the declared volumes", Ironic: "not built"})
	}
}

func TestAnEmptyListOfSoftwareVolumesDeletesThemAtTheNextReimage(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	a, plain := w.Add("a", "v1.qcow2", sim.MachineSpec{}), w.Add("plain", "v1.qcow2", sim.MachineSpec{})
	none := &inventory.RAID{SoftwareRAIDVolumes: []inventory.SoftwareVolume{}}
	a.RAID, plain.RAID = &inventory.RAID{SoftwareRAIDVolumes: []inventory.SoftwareVolume{{Level: "1"}}}, none
	both := verdicts{"a": "in-sync", "plain": "in-sync"}
	w.Expect(w.Apply(), both)
	a.RAID = none
	report := w.Apply()
	w.Expect(report, both)
	expectWarning(t, report.Host("a"), "next reimage deletes its volumes")

	a.Image, plain.Image = w.Image("v2.qcow2"), w.Image("v2.qcow2")
	for _, grant := range w.Grant() {
		if strings.HasPrefix(grant.Loses, "every disk") != (grant.Host == "a") {
			t.Errorf("%s loses %s", grant.Host, grant.Loses)
		}
	}
	w.Expect(applyAsPlanned(w), both)
	if volumes := a.Machine.State().Volumes; len(volumes) != 0 || timesAsked(w, "plain clean") != 0 {
		t.Errorf("%v are left after %q", volumes, w.Writes(0))
	}
	w.Quiet()
}

func TestARunningBareMetalHostIsNotRestartedForWhatMetal3KeptBack(t *testing.T) {
	const head = "---\napiVersion: metal3.io/v1alpha1\nmetadata: {name: static, namespace: edge}\n"
	s := underMetal3(t, "static")
	machine, writes := s.hosts["static"].Machine, s.bmcWrites()
	waits := func() {
		t.Helper()
		if s.expect("static", "drifted needs-reimage"); s.bmcWrites() != writes {
			t.Fatalf("it was sent %q", s.Writes(0))
		}
	}
	s.takeOver("static")
	s.Files["static.yaml"] += head + "kind: HostFirmwareSettings\nspec: {settings: {SriovGlobalEnable: Enabled}}\n" +
		head + "kind: HostFirmwareComponents\nspec: {updates: [{component: bmc, url: '" + s.Fleet.Images().URL("bmc-7.1.bin") + "'}]}\n"
	s.add("static", "bootMode: UEFISecureBoot")
	waits()
	s.Files["static.yaml"] += head + "kind: HostUpdatePolicy\nspec: {firmwareSettings: onReboot}\n"
	waits()

	s.annotate("static", "metalsync.io/reboot: a")
	s.expect("static", "drifted needs-reimage")
	if got := machine.State(); got.BIOS["SriovGlobalEnable"] != "Enabled" || !got.BootedSecurely || got.Firmware["bmc"] != "1.0.0" {
		t.Fatalf("after a reboot it has %v, %v and secure boot %t", got.BIOS, got.Firmware, got.BootedSecurely)
	}
	s.edit("static", "firmwareSettings: onReboot", "firmwareUpdates: onReboot")
	s.edit("static", "reboot: a", "reboot: b")
	if s.expect("static", "in-sync"); machine.State().Firmware["bmc"] != "7.1" {
		t.Error(machine.State().Firmware)
	}
	s.Quiet()
}

func TestAManifestWithoutANamespaceKeepsMetal3s(t *testing.T) {
	s := underMetal3(t, "static")
	s.Files["static.yaml"] = strings.NewReplacer("  namespace: edge\n", "", ", namespace: edge", "").Replace(s.Files["static.yaml"])
	s.Expect(s.Apply(), verdicts{"static": "in-sync"})
	s.annotate("static", claim)
	s.newImage("static")
	s.Grant()
	s.Expect(s.Apply(), verdicts{"static": "in-sync"})
	if diff := cmp.Diff(s.hosts["static"].ConfigDrive(), s.configDrive("static")); diff != "" {
		t.Error(diff)
	}
}

func TestAFailureOutlastsItsOwnersGivingUpAndOurRelease(t *testing.T) {
	s := underMetal3(t, "static")
	change := func(state, lastError string) {
		s.Sleep(time.Minute)
		s.Ironic.Change("edge~static", func(n *sim.Node) { n.ProvisionState, n.LastError = state, lastError })
	}
	change("deploy failed", "no space left")
	s.expect("static", "stuck deploy-failed")
	change("available", "")
	if got := s.expect("static", "stuck deploy-failed"); !strings.Contains(got.Message, "no space left") {
		t.Error(got.Message)
	}
	change("active", "")
	s.takeOver("static")

	s.annotate("static", "metalsync.io/state: released")
	s.expect("static", "in-sync")
	change("adopt failed", "no boot_iso")
	s.expect("static", "stuck adopt-failed")
}

func TestADeploymentGetsTheTimeThatMetal3sIronicGivesIt(t *testing.T) {
	w := New(t, sim.IronicOptions{CallbackTimeout: 80 * time.Minute, Durations: sim.Durations{BMC: time.Second, Boot: 70 * time.Minute, Step: time.Second}})
	w.Add("a", "v1.qcow2", sim.MachineSpec{}).AutomatedCleaningMode = inventory.CleanDisabled
	if w.Expect(w.Apply(), verdicts{"a": "in-sync"}); timesAsked(w, "a deleted") != 0 {
		t.Errorf("it was sent %q", w.Writes(0))
	}
}

// Inspection turns network boot off for a port that the ramdisk did not boot from.
func TestAPortWithoutNetworkBootStopsNoReimage(t *testing.T) {
	for boot, enabled := range map[string]bool{"redfish-virtual-media": false, "ipxe": true} {
		s := underMetal3With(t, sim.IronicOptions{Microversion: sim.Ironic29Microversion, IPMI: true}, "static")
		port := func() drift.Port {
			nodes, err := s.Client().Nodes(t.Context())
			s.Must(err)
			return nodes[0].Ports[0]
		}
		s.Ironic.Change("edge~static", func(n *sim.Node) { n.Maintenance, n.Interfaces["boot"] = true, boot })
		disablePXE(s.World, port().UUID)
		s.Ironic.Change("edge~static", func(n *sim.Node) { n.Maintenance = false })
		if enabled {
			s.edit("static", "redfish-virtualmedia", "redfish")
		}
		s.takeOver("static")
		s.newImage("static")
		s.Grant()
		wipes := s.hosts["static"].Machine.State().Wipes
		s.Expect(applyAsPlanned(s.World), verdicts{"edge~static": "in-sync"})
		if port().PXE != enabled || s.hosts["static"].Machine.State().Wipes != wipes {
			t.Errorf("with %s it was sent %q", boot, s.Writes(0))
		}
	}
}

func TestAnISOThatWasSwappedUnderMetal3StaysInDoubt(t *testing.T) {
	s := underMetal3(t, "live")
	s.expect("live", "in-sync")
	s.edit("live", "live.iso", "other.iso")
	s.hosts["live"].Machine.SetMedia(s.Image("other.iso").URL)
	s.expect("live", "drifted watched")
	s.Quiet()
}

func TestTheReportWarnsWhereTheNodeMakesMetal3TreatRAIDOtherwise(t *testing.T) {
	s := underMetal3(t, "spare", "mirror")
	const unrecorded, undeclared = "Metal3 would trust", "Metal3 would delete"
	if report := s.Apply(); warns(report.Host("edge~spare"), unrecorded) || warns(report.Host("edge~mirror"), undeclared) {
		t.Errorf("it warns too soon: %+v", report.Hosts)
	}
	s.add("spare", `raid: {softwareRAIDVolumes: [{level: "1"}]}`)
	expectWarning(t, s.expect("spare", "drifted watched"), unrecorded)

	head, raid, _ := strings.Cut(s.Files["mirror.yaml"], "  raid:")
	_, secrets, _ := strings.Cut(raid, "\n---")
	s.Files["mirror.yaml"] = head + "---" + secrets
	expectWarning(t, s.Apply().Host("edge~mirror"), undeclared)
}
