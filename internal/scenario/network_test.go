package scenario

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

const (
	mac1, mac2       = "00:00:5e:00:53:01", "00:00:5e:00:53:02"
	newMAC1, newMAC2 = "00:00:5e:00:53:11", "00:00:5e:00:53:12"
)

// addBonded declares the host a with two NICs in a bond, and an address on a VLAN.
func addBonded(w *World, image string) *Host {
	a := w.Add("a", image, sim.MachineSpec{MACs: []string{mac1, mac2}})
	a.Network = &inventory.Network{
		Ethernets: map[string]*inventory.Ethernet{
			"eth0": {MACAddress: mac1, Switch: "leaf-1", Port: "Ethernet1"},
			"eth1": {MACAddress: mac2, Switch: "leaf-2", Port: "Ethernet1"},
		},
		Bonds: map[string]*inventory.Bond{"bond0": {Interfaces: []string{"eth0", "eth1"}, Mode: "802.3ad"}},
		VLANs: map[string]*inventory.VLAN{"prod": {Link: "bond0", ID: 100, Addressing: inventory.Addressing{Addresses: []string{"192.0.2.11/24"}}}},
	}
	return a
}

func listedNode(w *World) *drift.Node {
	w.T.Helper()
	nodes, err := w.Client().Nodes(w.T.Context())
	w.Must(err)
	return nodes[0]
}

// expectWiring takes the ports and then the groups of the only node, each MAC by its last byte.
func expectWiring(w *World, want ...string) {
	w.T.Helper()
	node := listedNode(w)
	var got []string
	for _, port := range node.Ports {
		words := []string{port.MAC[15:], nodespec.DescribeLink(port.LocalLink), port.PhysicalNetwork}
		if port.PXE {
			words = append(words, "pxe")
		}
		if port.Group != "" {
			words = append(words, "bonded")
		}
		got = append(got, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
	}
	for _, group := range node.PortGroups {
		got = append(got, "group "+group.MAC[15:]+" "+group.Mode)
	}
	if !slices.Equal(got, want) || node.Maintenance {
		w.T.Fatalf("got %q, want %q; in maintenance: %t", got, want, node.Maintenance)
	}
}

func disablePXE(w *World, port string) {
	w.T.Helper()
	_, err := w.Client().UpdatePort(w.T.Context(), drift.Port{UUID: port, PXE: true}, drift.Port{})
	w.Must(err)
}

func sentDrive(w *World) (body string) {
	for _, request := range w.Ironic.Writes() {
		if strings.Contains(request.Body, "configdrive") {
			body = request.Body
		}
	}
	return body
}

func TestANetworkGivesPortsAGroupAndBothKindsOfNetworkData(t *testing.T) {
	for _, options := range []sim.IronicOptions{{}, ironic29} {
		w := New(t, options)
		addBonded(w, "v1.qcow2")
		report := applyAsPlanned(w)
		w.Expect(report, verdicts{"a": "in-sync"})
		expectWiring(w, "01 leaf-1 Ethernet1 pxe bonded", "02 leaf-2 Ethernet1 bonded", "group 01 802.3ad")
		if drive := sentDrive(w); !strings.Contains(drive, `"ip_address":"192.0.2.11"`) || !strings.Contains(drive, `"bond_mode":"802.3ad"`) {
			t.Errorf("the drive is %s", drive)
		}
		node, _ := w.Ironic.Node("a")
		old := options.Microversion == 0
		if ramdisk := nodespec.Text(node.NetworkData); !strings.Contains(ramdisk, "192.0.2.11") || strings.Contains(ramdisk, "802.3ad") == old ||
			strings.Contains(fmt.Sprint(report.Host("a").Warnings), "LACP fallback") != old {
			t.Errorf("the ramdisk gets %s, with the warnings %q", ramdisk, report.Host("a").Warnings)
		}
		if n := timesAsked(w, "a put maintenance"); n > 0 {
			t.Errorf("a new host was put in maintenance: %q", w.Writes(0))
		}
		w.Quiet()
	}
}

func TestTheRamdiskIsGivenTheNetworkOnlyWhereThereIsNoDHCP(t *testing.T) {
	w := New(t, sim.IronicOptions{IPMI: true})
	a := addBonded(w, "")
	expect := func(given bool) {
		t.Helper()
		w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
		if node, _ := w.Ironic.Node("a"); strings.Contains(nodespec.Text(node.NetworkData), "192.0.2.11") != given || !given && len(node.NetworkData) > 0 {
			t.Fatalf("the ramdisk gets %v", node.NetworkData)
		}
		w.Quiet()
	}
	expect(true)
	w.Ironic.Change("a", func(n *sim.Node) { n.NetworkData["networks"] = []any{} })
	expect(true)
	a.Network.Ramdisk = inventory.RamdiskDHCP
	expect(false)
	a.Network.Ramdisk, a.Network.Bonds["bond0"].DHCP4 = "", true
	expect(false)
	a.Network.Ramdisk = inventory.RamdiskDeclared
	expect(true)
	a.Network.Ramdisk, a.Network.Bonds["bond0"].DHCP4 = "", false
	a.BMC.Address = strings.Replace(a.BMC.Address, "redfish-virtualmedia", "redfish", 1)
	expect(false)
}

func TestANewAddressNeedsAReimageAndNewCablingDoesNot(t *testing.T) {
	w := New(t, ironic29)
	a := addBonded(w, "v1.qcow2")
	w.Apply()
	writes := a.Machine.State().Writes
	for _, nic := range a.Network.Ethernets {
		nic.Port, nic.PhysicalNetwork = "Ethernet7", "fabric"
	}
	w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
	expectWiring(w, "01 leaf-1 Ethernet7 fabric pxe bonded", "02 leaf-2 Ethernet7 fabric bonded", "group 01 802.3ad")
	w.Quiet()

	a.Network.VLANs["prod"].Addresses = []string{"192.0.2.12/24"}
	report := w.Apply()
	w.Expect(report, verdicts{"a": "drifted needs-reimage"})
	expectFinding(t, report.Host("a"), drift.Finding{Code: drift.FindingDeployment, Field: "network", Git: "192.0.2.12/24", Ironic: "192.0.2.11/24"})
	if a.Machine.State().Writes != writes {
		t.Fatal("the machine was touched")
	}
	grantOffered(w, "a")
	// That grant was for another edit.
	a.Network.Bonds["bond0"].MTU = 9000
	w.Expect(w.Apply(), verdicts{"a": "drifted needs-reimage"})
	grantOffered(w, "a")
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	if !strings.Contains(sentDrive(w), "192.0.2.12") {
		t.Errorf("the drive is %s", sentDrive(w))
	}
	w.Quiet()
}

func TestPortGroupsFollowTheBonds(t *testing.T) {
	w := New(t, ironic29)
	a := addBonded(w, "")
	a.Network.VLANs = nil
	w.Apply()
	untouched(w)
	converge := func(want ...string) {
		t.Helper()
		w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
		expectWiring(w, want...)
		w.Quiet()
	}
	a.Network.Bonds["bond0"] = &inventory.Bond{Interfaces: []string{"eth1"}, Mode: "active-backup"}
	converge("01 leaf-1 Ethernet1 pxe", "02 leaf-2 Ethernet1 bonded", "group 02 active-backup")

	// The card is replaced.
	a.Machine.Change(func(s *sim.State) { s.MACs = []string{mac1, newMAC2} })
	a.Network.Ethernets["eth1"].MACAddress = newMAC2
	converge("01 leaf-1 Ethernet1 pxe", "12 leaf-2 Ethernet1 bonded", "group 12 active-backup")

	a.Network = nil
	converge("01 leaf-1 Ethernet1 pxe", "12 leaf-2 Ethernet1")
}

func TestAnAgentThatDiesAfterMakingAGroupMakesNoSecond(t *testing.T) {
	w := New(t, ironic29)
	addBonded(w, "")
	dieAfter(w, "post portgroups")
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	expectWiring(w, "01 leaf-1 Ethernet1 pxe bonded", "02 leaf-2 Ethernet1 bonded", "group 01 802.3ad")
}

func TestNoHostIsDeployedWithANICThatItsBMCDoesNotList(t *testing.T) {
	w := New(t, ironic29)
	a := addBonded(w, "v1.qcow2")
	a.Expect.Serial, a.Network.Ethernets["eth1"].MACAddress = a.Machine.State().Serial, newMAC2
	report := w.Apply()
	w.Expect(report, verdicts{"a": "blocked mac-mismatch"})
	expectFinding(t, report.Host("a"), drift.Finding{Code: drift.FindingNIC, Field: "eth1", Git: newMAC2, BMC: mac1 + ", " + mac2})
	if nodespec.PortOf(listedNode(w), newMAC2) != nil || timesAsked(w, "a active") > 0 {
		t.Fatalf("wrote %q", w.Writes(0))
	}
	a.Network.Ethernets["eth1"].Unlisted = true
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})

	a.Network.Ethernets["eth1"].Unlisted, a.Image = false, w.Image("v2.qcow2")
	w.Grant()
	untouched(w)
	w.Expect(w.Apply(), verdicts{"a": "blocked mac-mismatch"})
}

func TestAMistypedMACTakesNothingFromARunningHostsPorts(t *testing.T) {
	w := New(t, ironic29)
	a := addBonded(w, "v1.qcow2")
	a.Network.Bonds["bond0"].Interfaces = []string{"eth1", "eth0"}
	w.Apply()
	a.Network.Ethernets["eth1"].MACAddress = newMAC2
	expectFinding(t, w.Apply().Host("a"), drift.Finding{Code: drift.FindingNIC, Field: "eth1", Git: newMAC2, BMC: mac1 + ", " + mac2})
	expectWiring(w, "01 leaf-1 Ethernet1 pxe bonded", "02 leaf-2 Ethernet1 bonded", "group 02 802.3ad")
	w.Quiet()
}

func TestANICThatAnotherNodeHasIsNamed(t *testing.T) {
	w := New(t, ironic29)
	w.Add("b", "", sim.MachineSpec{MACs: []string{newMAC1, newMAC2}})
	w.Apply()
	nic := addBonded(w, "").Network.Ethernets["eth1"]
	nic.MACAddress, nic.Unlisted = newMAC2, true
	w.Expect(w.Apply(), verdicts{"a": "blocked mac-taken", "b": "in-sync"})
}

func TestACableInTheWrongPortNamesBothEnds(t *testing.T) {
	w := New(t, ironic29)
	a := addBonded(w, "")
	a.InspectionMode = inventory.InspectAgent
	plug := func(port string) {
		a.Machine.Change(func(s *sim.State) {
			s.Cables = map[string][2]string{mac1: {"leaf-1.example", "Eth1"}, mac2: {"leaf-2", port}}
		})
	}
	plug("Ethernet9")
	report := w.Apply()
	w.Expect(report, verdicts{"a": "drifted desynced"})
	want := []drift.Finding{{Code: drift.FindingCabling, Field: "eth1 (" + mac2 + ")", Git: "leaf-2 Ethernet1", Ironic: "leaf-2 Ethernet9"}}
	if got := report.Host("a").Findings; !slices.Equal(got, want) {
		t.Fatalf("%+v", got)
	}
	w.Ironic.SetHooks(sim.Hooks{After: func(r sim.Request) (none sim.Interference) {
		if strings.HasSuffix(r.Path, "/inventory") {
			t.Error("a quiet pass read the inspection again")
		}
		return none
	}})
	w.Quiet()
	w.Ironic.SetHooks(sim.Hooks{})
	plug("Ethernet1")
	a.Reinspect = "1"
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})

	// A running host cannot be inspected again.
	a.Image, a.Online = w.Image("v1.qcow2"), new(true)
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	a.Network.Ethernets["eth1"].Port = "Ethernet2"
	w.Expect(w.Apply(), verdicts{"a": "drifted desynced"})
	a.Retry = "moved"
	report = w.Apply()
	if w.Expect(report, verdicts{"a": "in-sync"}); !strings.Contains(fmt.Sprint(report.Host("a").Warnings), "was cabled to leaf-2 Ethernet1") {
		t.Errorf("%q", report.Host("a").Warnings)
	}
	w.Quiet()
}

// importWired takes over a running node with an instance, whose ports someone has given switch data and a group.
func importWired(w *World) *Host {
	a := w.Add("a", "", sim.MachineSpec{MACs: []string{mac1, mac2}, On: true, Root: "their-os"})
	a.ExternallyProvisioned, a.TakeOver, a.BootMACAddress = true, true, mac2
	seedNode(w, "a", "active", func(n *sim.Node) { n.MACs, n.InstanceUUID = nil, "00000000-0000-4000-8000-000000000007" })
	client, node := w.Client(), listedNode(w)
	group, err := client.PortGroups().Create(w.T.Context(), drift.PortGroup{NodeUUID: node.UUID, MAC: mac1, Mode: "802.3ad"})
	w.Must(err)
	for i, mac := range []string{mac1, mac2} {
		link := map[string]any{"switch_id": "00:00:00:00:00:00", "switch_info": "leaf", "port_id": fmt.Sprint("p", i+1)}
		_, err := client.CreatePort(w.T.Context(), drift.Port{NodeUUID: node.UUID, MAC: mac, PXE: i == 1, PhysicalNetwork: "fabric", LocalLink: link, Group: group.UUID})
		w.Must(err)
	}
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	return a
}

// acceptBoard makes the edit that is proposed for a new board.
func acceptBoard(w *World, a *Host) {
	w.T.Helper()
	report := w.Apply()
	w.Expect(report, verdicts{"a": "blocked identity-mismatch"})
	set := report.Host("a").Edit.Set
	a.Expect.Serial, a.BootMACAddress = set["expect.serial"], set["bootMACAddress"]
	for name, nic := range a.Network.NICs() {
		nic.MACAddress = cmp.Or(set["network.ethernets."+name+".macAddress"], nic.MACAddress)
	}
}

func swapBoard(a *Host, macs ...string) {
	a.Machine.SwapBoard()
	a.Machine.Change(func(s *sim.State) { s.MACs = macs })
}

func TestTheDocumentedBoardSwapKeepsAnImportedNodesPorts(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	a := importWired(w)
	untouched(w)
	a.Hold = &inventory.Hold{Reason: "new board", Maintenance: true}
	w.Apply()
	swapBoard(a, newMAC1, newMAC2)
	a.Machine.SetPassword("from the factory")
	for range 3 {
		w.Apply()
		w.Sleep(5 * time.Minute)
	}
	a.Machine.SetPassword("sim-bmc-secret")
	a.Hold = nil
	acceptBoard(w, a)
	w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
	expectWiring(w, "11 leaf p1 fabric bonded", "12 leaf p2 fabric pxe bonded", "group 11 802.3ad")
	if left := w.Journal().Records.Of("a").Node.Replaced; left != nil {
		t.Errorf("the journal keeps %v", left)
	}
	w.Quiet()
}

func TestANewBootNICKeepsTheOldOnesSwitchPort(t *testing.T) {
	for name, replace := range map[string]func(*World, *Host){
		"a card": func(_ *World, a *Host) { a.Machine.Change(func(s *sim.State) { s.MACs = []string{mac1, newMAC2} }) },
		"a board, whose port someone has made": func(w *World, a *Host) {
			swapBoard(a, mac1, newMAC2)
			a.Expect.Serial = a.Machine.State().Serial
			_, err := w.Client().CreatePort(w.T.Context(), drift.Port{NodeUUID: listedNode(w).UUID, MAC: newMAC2, PXE: true})
			w.Must(err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := New(t, sim.IronicOptions{})
			a := importWired(w)
			replace(w, a)
			a.BootMACAddress = newMAC2
			w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
			expectWiring(w, "01 leaf p1 fabric bonded", "12 leaf p2 fabric pxe bonded", "group 01 802.3ad")
			w.Quiet()
		})
	}
}

func TestAnotherBootNICTakesNothingFromOneThatIsStillThere(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	a := importWired(w)
	a.Machine.Change(func(s *sim.State) { s.MACs = append(s.MACs, newMAC2) })
	a.BootMACAddress = newMAC2
	w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
	expectWiring(w, "01 leaf p1 fabric bonded", "02 leaf p2 fabric pxe bonded", "12 pxe", "group 01 802.3ad")
}

func TestTheEditForANewBoardHasTheDeclaredNICs(t *testing.T) {
	w := New(t, ironic29)
	a := addBonded(w, "v1.qcow2")
	w.Apply()
	untouched(w)
	swapBoard(a, newMAC1, newMAC2)
	acceptBoard(w, a)
	// The system looks for its old NICs.
	w.Expect(applyAsPlanned(w), verdicts{"a": "drifted needs-reimage"})
	expectWiring(w, "11 leaf-1 Ethernet1 pxe bonded", "12 leaf-2 Ethernet1 bonded", "group 11 802.3ad")
	w.Quiet()
}

func TestTheEndOfAHoldAllowsOneMoreLogin(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	a.Hold = &inventory.Hold{Reason: "new board", Maintenance: true, Until: w.Now().Add(12 * time.Minute)}
	w.Apply()
	a.Machine.SetPassword("from the factory")
	for _, want := range []int{2, 2, 2, 3, 3, 3} {
		if w.ApplyFor(time.Second); a.Machine.State().FailedLogins < want-1 || a.Machine.State().FailedLogins > want {
			t.Fatalf("at %s, %d failed logins; want %d", w.Now(), a.Machine.State().FailedLogins, want)
		}
		w.Sleep(5 * time.Minute)
	}
	if failed := a.Machine.State().FailedLogins; failed != 3 {
		t.Fatalf("%d failed logins", failed)
	}
}

func TestARunningAgentTriesTheBMCAsSoonAsItsHoldIsLifted(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	a.Hold = &inventory.Hold{Reason: "new board", Maintenance: true}
	w.Apply()
	a.Machine.SetPassword("from the factory")
	w.Apply()
	w.Apply()
	agent := w.Engine()
	defer agent.Close()
	_, err := agent.Apply(t.Context(), w.Now().Add(time.Minute))
	w.Must(err)

	a.Machine.SetPassword("sim-bmc-secret")
	a.Hold = nil
	w.Commit()
	agent.Wake(engine.Changes)
	for range 10 {
		_, err := agent.Round(t.Context())
		w.Must(err)
		w.Sleep(time.Second)
	}
	if node, _ := w.Ironic.Node("a"); node.Maintenance {
		t.Fatalf("the host is still in maintenance: %+v", w.Journal().Logins)
	}
}

func TestAPolicyThatHidesPortGroupsStopsNoHostWithoutBonds(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	importWired(w)
	w.Ironic.SetHooks(sim.Hooks{Before: func(r sim.Request) (i sim.Interference) {
		if strings.Contains(r.Path, "portgroups") {
			i.Status = http.StatusForbidden
		}
		return i
	}})
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
}

func TestATenantsPortsWaitUntilItHasLeft(t *testing.T) {
	w := New(t, ironic29)
	a := addBonded(w, "")
	a.State = inventory.Pooled
	w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
	w.Ironic.Change("a", func(n *sim.Node) { n.InstanceUUID = "00000000-0000-4000-8000-000000000007" })
	a.Network.Ethernets["eth1"].Port = "Ethernet2"
	if host := w.Apply().Host("a"); host.Reason != string(drift.ReasonWaitingTenant) {
		t.Fatalf("%+v", host)
	}
	expectWiring(w, "01 leaf-1 Ethernet1 pxe bonded", "02 leaf-2 Ethernet1 bonded", "group 01 802.3ad")
	w.Ironic.Change("a", func(n *sim.Node) { n.InstanceUUID = "" })
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	expectWiring(w, "01 leaf-1 Ethernet1 pxe bonded", "02 leaf-2 Ethernet2 bonded", "group 01 802.3ad")
	w.Quiet()
}
