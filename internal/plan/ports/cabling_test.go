package ports

import (
	"testing"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/inventory"
)

func TestOnlyWhatASwitchClearlySaysIsAnotherPort(t *testing.T) {
	for _, c := range []struct {
		declared, id, description string
		other                     bool
	}{
		{"Ethernet1/1", "Eth1/1", "", false},
		{"Gi1/0/1", "GigabitEthernet1/0/1", "to r1-01", false},
		{"Ethernet1/1", "Ethernet1/11", "", true},
		{"xe-0/0/1", "et-0/0/1", "", true},
		{"xe-0/0/1", "523", "xe-0/0/1", false},
		{"xe-0/0/1", "524", "xe-0/0/2", true},
		{"swp1", "00:00:5e:00:53:aa", "uplink of r1-01", false},
		{"swp1", "", "", false},
		{"7", "8", "", true},
	} {
		if got := otherPort(c.declared, drift.Neighbour{Port: c.id, PortDescription: c.description}); got != c.other {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}

func TestSwitchesAreComparedByWhatBothSidesHave(t *testing.T) {
	const id, otherID = "00:00:5e:00:53:aa", "00:00:5e:00:53:bb"
	for _, c := range []struct {
		declared inventory.Ethernet
		heard    drift.Neighbour
		other    bool
	}{
		{inventory.Ethernet{Switch: "leaf-1"}, drift.Neighbour{Switch: "LEAF-1.example"}, false},
		{inventory.Ethernet{Switch: "leaf-1"}, drift.Neighbour{Switch: "leaf-11"}, true},
		{inventory.Ethernet{Switch: "leaf-1.a"}, drift.Neighbour{Switch: "leaf-1.b"}, true},
		{inventory.Ethernet{Switch: "leaf-1"}, drift.Neighbour{SwitchID: id}, false},
		{inventory.Ethernet{SwitchID: id}, drift.Neighbour{Switch: "leaf-1", SwitchID: "00-00-5E-00-53-AA"}, false},
		{inventory.Ethernet{SwitchID: id}, drift.Neighbour{SwitchID: otherID}, true},
	} {
		if got := otherSwitch(&c.declared, c.heard); got != c.other {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}
