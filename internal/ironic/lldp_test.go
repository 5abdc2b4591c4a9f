package ironic

import (
	"slices"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/drift"
)

func TestLLDPIsReadInEachFormThatIronicStores(t *testing.T) {
	var stored inspection
	err := decodeJSON([]byte(`{"inventory": {"interfaces": [
		{"name": "a", "mac_address": "00:00:5E:00:53:01", "lldp": [[1, "0400005e0053aa"], [2, "057031"], [5, "6c656166"], [0, ""]]},
		{"name": "b", "mac_address": "00:00:5e:00:53:02", "lldp": null},
		{"name": "c", "mac_address": "00:00:5e:00:53:03"},
		{"name": "d", "mac_address": "00:00:5e:00:53:04", "lldp": [[2, "zz"], [2], "x", [1, 4], [1, "05c0000201"]]},
		{"name": "e", "mac_address": null, "lldp": [[2, "057031"]]}]},
		"plugin_data": {
			"lldp_raw": {"b": [[2, "0300005e0053bb"], [4, "730a31"]]},
			"parsed_lldp": {"c": {"switch_system_name": "`+strings.Repeat("x", 500)+`", "switch_port_id": "p3", "switch_port_vlans": [1]}}}}`), &stored)
	want := []drift.Neighbour{
		{MAC: "00:00:5e:00:53:01", Switch: "leaf", SwitchID: "00:00:5e:00:53:aa", Port: "p1"},
		{MAC: "00:00:5e:00:53:02", Port: "00:00:5e:00:53:bb", PortDescription: `s\n1`},
		{MAC: "00:00:5e:00:53:03", Switch: strings.Repeat("x", longestLLDP), Port: "p3"},
	}
	if got := stored.neighbours(); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}
