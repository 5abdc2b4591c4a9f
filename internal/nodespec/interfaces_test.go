package nodespec

import (
	"slices"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/inventory"
)

func TestWSManIsRefusedWhereIronicHasDroppedIt(t *testing.T) {
	dell := func(power ...string) map[string]Driver {
		return map[string]Driver{"idrac": {Enabled: map[string][]string{"boot": {"ipxe"}, "power": power, "management": power}}}
	}
	for name, c := range map[string]struct {
		scheme string
		has    Capabilities
		// power is the interface of the new node, and empty for a host that is refused.
		power string
	}{
		"both protocols":      {"idrac", Capabilities{Microversion: 82, Drivers: dell("idrac-redfish", "idrac-wsman")}, "idrac-wsman"},
		"Redfish only":        {"idrac", Capabilities{Microversion: 82, Drivers: dell("idrac-redfish")}, ""},
		"a Redfish address":   {"idrac-redfish", Capabilities{Microversion: 96, Drivers: dell("idrac-redfish")}, "idrac-redfish"},
		"no list, and old":    {"idrac", Capabilities{Microversion: 82, Unlisted: true}, "idrac-wsman"},
		"no list, and recent": {"idrac", Capabilities{Microversion: 96, Unlisted: true}, ""},
	} {
		address, err := inventory.ParseAddress(c.scheme + "://192.0.2.1")
		if err != nil {
			t.Fatal(err)
		}
		in := Input{Host: &inventory.Host{Address: address}, Capabilities: c.has}
		switch err := in.Unsupported(); {
		case c.power == "" && (err == nil || !strings.Contains(err.Error(), "idrac-redfish://")):
			t.Errorf("%s: got %v, want the address to use instead", name, err)
		case c.power != "" && (err != nil || !slices.Contains(in.Preferred(), Change{"/power_interface", c.power})):
			t.Errorf("%s: got %v and %v, want %s", name, err, in.Preferred(), c.power)
		}
	}
}
