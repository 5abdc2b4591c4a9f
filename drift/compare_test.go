package drift

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/metalsync/metalsync/inventory"
)

func TestCompare(t *testing.T) {
	node := func(state, deploy string) *Node {
		return &Node{ProvisionState: state, PowerState: "power on", Interfaces: map[string]string{"deploy": deploy, "boot": "redfish-virtual-media"}}
	}
	active, empty, full := node("active", "direct"), []Media{{ID: "Cd"}}, []Media{{ID: "Cd", Inserted: true, Image: "http://x/old.iso"}}
	for name, c := range map[string]struct {
		spec    inventory.Spec
		node    *Node
		machine Machine
		want    []Finding
	}{
		"what is unknown is no drift": {spec: inventory.Spec{
			Online: new(true), BootMode: inventory.UEFISecureBoot, BIOS: map[string]string{"A": "1"}, Expect: inventory.Expect{Model: "R650", MemoryGiB: 64, CPUs: 2, Disks: 2, NICs: 2},
			FirmwareVersions: []inventory.Firmware{{Component: "bmc", Version: "2"}},
		}, node: active, machine: Machine{PowerState: "PoweringOn"}},
		"Ironic's power is wrong": {node: active, machine: Machine{PowerState: "Off"}, want: []Finding{{Code: "power", Ironic: "on", BMC: "off"}}},
		"a lost ISO":              {node: node("active", "ramdisk"), machine: Machine{Media: empty}, want: []Finding{{Code: "media", Git: "live ISO", Ironic: "active", BMC: "nothing inserted"}}},
		"unread media":            {node: node("active", "ramdisk"), machine: Machine{Media: empty, Unread: map[Part]string{PartMedia: "403"}}},
		"only a floppy is left": {node: node("active", "ramdisk"), machine: Machine{Media: []Media{{ID: "Cd"}, {ID: "Floppy", Inserted: true, TakesNoISO: true}}},
			want: []Finding{{Code: "media", Git: "live ISO", Ironic: "active", BMC: "nothing inserted"}}},
		"the USB link is no NIC": {spec: inventory.Spec{Expect: inventory.Expect{NICs: 2}}, machine: Machine{MACs: []string{"a", "b"}, LinkMACs: []string{"b"}},
			want: []Finding{{Code: "hardware", Field: "nics", Git: "2", BMC: "1"}}},
		"a NIC without a MAC is one": {spec: inventory.Spec{Expect: inventory.Expect{NICs: 2}}, machine: Machine{MACs: []string{"a"}, BlankNICs: 1}},
		"media left in":              {node: node("available", "direct"), machine: Machine{Media: full}, want: []Finding{{Code: "media", Git: "none", Ironic: "available", BMC: "inserted http://x/old.iso"}}},
		"a lasting override":         {node: active, machine: Machine{BootOverride: "Pxe"}, want: []Finding{{Code: "boot-override", Git: "disk", BMC: "Pxe"}}},
		"a failing part":             {machine: Machine{Health: "OK", HealthRollup: "Critical"}, want: []Finding{{Code: "health", BMC: "Critical"}}},
		"no disks left": {spec: inventory.Spec{Expect: inventory.Expect{Disks: 1}}, machine: Machine{Disks: new(0)},
			want: []Finding{{Code: "hardware", Field: "disks", Git: "1", BMC: "0"}}},
		"BIOS settings": {
			spec:    inventory.Spec{BIOS: map[string]string{"A": "1", "B": "1", "C": "True", "SetupPassword": "new", "SysPassword": "new"}},
			machine: Machine{BIOS: map[string]string{"A": "0", "B": "0", "C": "true", "SetupPassword": "old", "SysPassword": "***"}, PendingBIOS: map[string]string{"B": "1"}},
			want: []Finding{
				{Code: "bios", Field: "A", Git: "1", BMC: "0"}, {Code: "bios-pending", Field: "B", Git: "1", BMC: "0"},
				{Code: "bios", Field: "SetupPassword", Git: "(secret)", BMC: "(another secret)"},
			}},
	} {
		if diff := cmp.Diff(c.want, CompareMachine(&inventory.Host{Spec: c.spec}, c.node, &c.machine)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
