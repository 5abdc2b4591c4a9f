//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/lab"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

// expectWiring takes a line for each of a node's ports, and then for each of its port groups.
func expectWiring(s *site, h *host, want ...string) {
	s.t.Helper()
	var wiring struct {
		Ports []struct {
			Address string
			PXE     bool              `json:"pxe_enabled"`
			Network string            `json:"physical_network"`
			Group   string            `json:"portgroup_uuid"`
			Link    map[string]string `json:"local_link_connection"`
		}
		PortGroups []struct{ Address, Mode string }
	}
	node := s.person.node(h.name)
	s.person.api(http.MethodGet, "/ports?detail=true&sort_key=address&node="+node.UUID, nil, &wiring)
	s.person.api(http.MethodGet, "/portgroups?detail=true&node="+node.UUID, nil, &wiring)
	var got []string
	for _, p := range wiring.Ports {
		got = append(got, fmt.Sprintf("%s %s/%s on %q, pxe %t, bonded %t", p.Address, p.Link["switch_info"], p.Link["port_id"], p.Network, p.PXE, p.Group != ""))
	}
	for _, g := range wiring.PortGroups {
		got = append(got, g.Address+" "+g.Mode)
	}
	if !slices.Equal(got, want) || node.Maintenance {
		s.t.Fatalf("got\n%s\nwant\n%s\nin maintenance: %t", strings.Join(got, "\n"), strings.Join(want, "\n"), node.Maintenance)
	}
}

func ramdiskNetwork(s *site, h *host) string {
	var node struct {
		Data object `json:"network_data"`
	}
	s.person.api(http.MethodGet, "/nodes/"+h.name, nil, &node)
	return fmt.Sprint(node.Data)
}

func TestANetworkGivesPortsThatOutlastItAndANewBoard(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	a, b, newA, newB := s.mac(1), s.mac(2), s.mac(3), s.mac(4)
	h := s.add("a", "", sim.MachineSpec{MACs: []string{a, b}, Cables: map[string][2]string{a: {"leaf-1", "Eth1"}, b: {"leaf-2", "Eth9"}}})
	h.InspectionMode, h.AutomatedCleaningMode = inventory.InspectAgent, inventory.CleanDisabled
	nics := map[string]*inventory.Ethernet{
		"eth0": {MACAddress: a, Switch: "leaf-1", Port: "Ethernet1"}, "eth1": {MACAddress: b, Switch: "leaf-2", Port: "Ethernet1"},
	}
	h.Network = &inventory.Network{Ethernets: nics, Bonds: map[string]*inventory.Bond{"bond0": {
		Interfaces: []string{"eth0", "eth1"}, Mode: "802.3ad", Addressing: inventory.Addressing{Addresses: []string{"192.0.2.11/24"}, Gateway: "192.0.2.1"},
	}}}
	// Ironic 21.4 has no inspection by a ramdisk.
	if r := s.apply(); s.ironic.Release != lab.Ironic21 {
		cable := r.expect("drifted desynced", h).finding(h, drift.FindingCabling, "eth1 ("+b+")")
		if cable.Git != "leaf-2 Ethernet1" || cable.Ironic != "leaf-2 Eth9" || len(r.of(h).Findings) != 1 {
			t.Errorf("%+v", r.of(h).Findings)
		}
	}
	mentions(t, ramdiskNetwork(s, h), "ip_address:192.0.2.11", "type:bond")
	expectWiring(s, h, a+` leaf-1/Ethernet1 on "", pxe true, bonded true`, b+` leaf-2/Ethernet1 on "", pxe false, bonded true`, a+" 802.3ad")

	nics["eth1"].Port, nics["eth0"].PhysicalNetwork, nics["eth1"].PhysicalNetwork = "Ethernet9", "fabric", "fabric"
	s.converge()
	expectWiring(s, h, a+` leaf-1/Ethernet1 on "fabric", pxe true, bonded true`, b+` leaf-2/Ethernet9 on "fabric", pxe false, bonded true`, a+" 802.3ad")
	s.quiet()

	h.Network = nil
	s.converge()
	if data := ramdiskNetwork(s, h); data != "map[]" {
		t.Errorf("the ramdisk still gets %s", data)
	}

	// Now only Ironic has the switch ports, as for a node that was imported.
	h.machine.SwapBoard()
	h.machine.Change(func(state *sim.State) { state.MACs = []string{newA, newB} })
	edit := s.apply().expect("blocked identity-mismatch", h).of(h).Edit
	h.Expect.Serial, h.BootMACAddress = edit.Set["expect.serial"], edit.Set["bootMACAddress"]
	s.converge()
	expectWiring(s, h, newA+` leaf-1/Ethernet1 on "fabric", pxe true, bonded false`, newB+` leaf-2/Ethernet9 on "fabric", pxe false, bonded false`)
	s.quiet()
}
