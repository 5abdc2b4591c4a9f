package convert

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/ports"
	"github.com/metalsync/metalsync/inventory"
)

func undeclaredOf(imported *Imported) []string {
	return strings.Split(strings.ReplaceAll(strings.Join(imported.Undeclared, "|"), " stays on the node, but is not declared", ""), "|")
}

func TestImportKeepsOrNamesEachFieldOfANode(t *testing.T) {
	nodes := fleet()[:3]
	for i, n := range nodes {
		n.Name, n.Ports, n.ProvisionState = string(rune('a'+i)), n.Ports[1:], "active"
	}
	a, b, c := nodes[0], nodes[1], nodes[2]
	a.Description, a.Extra = "By the door: \"noisy\"\nU12", object{"metalsync": nil, "asset": "hunter2"}
	b.Description, b.Extra = "root password hunter2", object{"asset": 7, "a hunter2": true}
	c.DriverInfo["redfish_verify_ca"], c.DriverInfo["deploy_iso"], c.InstanceInfo["configdrive"] = "/etc/ca.pem", "http://images/ipa.iso", "******"
	c.NetworkData, c.TargetRAIDConfig = object{"links": nil}, object{"logical_disks": nil}
	c.Chassis, c.Parent, c.ConsoleEnabled, c.Maintenance, c.Protected, c.Retired = "x", "y", true, true, true, true
	imported, err := Import(nodes)
	must(t, err)
	want := []string{
		`Host "c": "driver_info.deploy_iso"`, `Host "c": "driver_info.redfish_verify_ca"`, `Host "b": "extra.(a malformed key)"`, `Hosts "a", "b": "extra.asset"`,
		`Host "c": "instance_info.configdrive"`, `Host "c": chassis_uuid`, `Host "c": console_enabled`, `Host "c": maintenance`, `Host "c": network_data`,
		`Host "c": parent_node`, `Host "c": protected`, `Host "c": retired`, `Host "c": target_raid_config`,
		`Host "b": the description, which may hold a secret or a placeholder,`,
	}
	if got := undeclaredOf(imported); !slices.Equal(got, want) || strings.Contains(fmt.Sprintf("%s %s", imported.Files, got), "hunter2") {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
	if hosts := hostsOf(t, imported.Files...); hosts[0].Spec.Description != a.Description || hosts[1].Spec.Description != "" {
		t.Errorf("got %q and %q", hosts[0].Spec.Description, hosts[1].Spec.Description)
	}
}

func TestImportKeepsCablingAndBonds(t *testing.T) {
	const leaf = "00:00:5e:00:53:aa"
	link := func(port string) object { return object{"switch_id": leaf, "switch_info": "leaf-1", "port_id": port} }
	nodes := slices.Delete(fleet(), 4, 5)[:5] // that one has no port
	for i, n := range nodes {
		n.Name, n.ProvisionState = string(rune('a'+i)), "active"
	}
	bond := func(n *drift.Node, mode string) {
		n.PortGroups = []drift.PortGroup{{UUID: "g", MAC: n.Ports[1].MAC, Mode: mode}}
		for i := range n.Ports {
			n.Ports[i].Group, n.Ports[i].PhysicalNetwork, n.Ports[i].LocalLink = "g", "prod", link(fmt.Sprint(n.Name, i))
		}
	}
	bond(nodes[0], "802.3ad")
	bond(nodes[1], "4") // Ironic takes any text
	nodes[1].Ports[0].LocalLink["hostname"] = "dpu"
	// The inventory would refuse these two hosts, and change the last one's port.
	nodes[2].Ports[1].LocalLink, nodes[3].Ports[1].LocalLink = link("br0"), link("br0")
	nodes[4].Ports[1].LocalLink = object{"switch_id": strings.ToUpper(leaf), "port_id": "e1"}
	imported, err := Import(nodes)
	must(t, err)
	hosts := hostsOf(t, imported.Files...)
	nic := func(i int) *inventory.Ethernet {
		return &inventory.Ethernet{MACAddress: nodes[0].Ports[i].MAC, Switch: "leaf-1", SwitchID: leaf, Port: fmt.Sprint("a", i), PhysicalNetwork: "prod"}
	}
	bonded := &inventory.Network{
		Ethernets: map[string]*inventory.Ethernet{"eth0": nic(0), "eth1": nic(1)},
		Bonds:     map[string]*inventory.Bond{"bond0": {Interfaces: []string{"eth1", "eth0"}, Mode: "802.3ad"}},
	}
	if !reflect.DeepEqual(hosts[0].Spec.Network, bonded) || len(hosts[1].Spec.Network.Ethernets) != 2 || len(imported.Warnings) > 0 {
		t.Errorf("got %s, with %q", imported.Files, imported.Warnings)
	}
	for i := range hosts {
		if changes := ports.Changes(&facts.Facts{Host: &hosts[i], Node: nodes[i]}); len(changes)+len(hosts[i].Errors) > 0 {
			t.Errorf("%s has the changes %+v, and %v", hosts[i].Name, changes, hosts[i].Errors)
		}
	}
	want := []string{
		`Hosts "c", "d", "e": a port beside the boot port`, `Host "b": a port group`, `Host "b": a port's "local_link_connection.hostname"`,
		`Hosts "c", "d", "e": a port's "local_link_connection.port_id"`, `Hosts "c", "d", "e": a port's "local_link_connection.switch_id"`,
		`Hosts "c", "d": a port's "local_link_connection.switch_info"`,
	}
	if got := undeclaredOf(imported); !slices.Equal(got, want) {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}

func TestImportNamesWhatBelongsToANode(t *testing.T) {
	nodes := fleet()[:2]
	a, b := nodes[0], nodes[1]
	a.Name, a.ProvisionState, b.Name, b.ProvisionState, b.Ports = "a", "active", "b", "active", b.Ports[1:]
	a.PortGroups = []drift.PortGroup{{UUID: "g", MAC: "00:00:5e:00:53:ff", Mode: "802.3ad"}}
	for i := range a.Ports {
		a.Ports[i].Group, a.Ports[i].PXE = "g", true
	}
	imported, err := Importer{Attached: map[string][]Attached{
		a.UUID: {{"port", []string{"name", "extra.a hunter2"}}, {"port", nil}, {"port group", []string{"properties.miimon"}}},
		b.UUID: {{"port group", nil}, {"volume target", nil}},
	}}.Import(nodes)
	must(t, err)
	want := []string{
		`Host "b": a port group`, `Host "a": a port group's "properties.miimon"`, `Host "a": a port group's own MAC`, `Host "a": a port's "extra.(a malformed key)"`,
		`Host "a": a port's "name"`, `Host "b": a volume target`, `Host "a": pxe_enabled of a port beside the boot port`,
	}
	if got := undeclaredOf(imported); !slices.Equal(got, want) {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}
