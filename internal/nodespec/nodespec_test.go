package nodespec

import (
	"encoding/json"
	"testing"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/inventory"
)

func TestEqualAllowsForHowIronicStoresValues(t *testing.T) {
	for _, c := range []struct {
		want, have any
		equal      bool
	}{
		{512, "512", true}, {512, json.Number("512"), true}, {false, "False", true}, {"a", "A", false}, {nil, "", false}, {Password, Mask, true},
		{"http://x/a?token=abc", "http://x/a?token=" + Mask, true}, {"http://x/b?token=abc", "http://x/a?token=" + Mask, false},
	} {
		if Equal(c.want, c.have) != c.equal {
			t.Errorf("Equal(%v, %v) is %t", c.want, c.have, !c.equal)
		}
	}
}

func TestDeclaredAndDeployedCapabilitiesAgree(t *testing.T) {
	host := &inventory.Host{Spec: inventory.Spec{
		BootMode: inventory.Legacy,
		Ironic:   inventory.NodeSettings{Driver: "redfish", Properties: map[string]any{"capabilities": "profile:control,boot_mode:uefi"}},
	}}
	in := Input{
		Host: host, Node: &drift.Node{Driver: "redfish", Properties: map[string]any{"capabilities": "cpu_vt:true,secure_boot:true"}},
		Capabilities: Capabilities{Drivers: map[string]Driver{"redfish": {Enabled: map[string][]string{"deploy": {"direct"}}}}},
	}
	fields, err := in.Deployment(nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, field := range fields {
		*in.Node = Apply(*in.Node, []Change{{Path: field.Path, Value: field.Value}})
	}
	if got := in.Node.Properties["capabilities"]; got != "cpu_vt:true,profile:control,boot_mode:bios" {
		t.Errorf("capabilities are %q", got)
	}
	if differing := Differing(in.Node, in.Declared()); len(differing) > 0 {
		t.Errorf("the deployment undoes %v", differing)
	}
}

func TestNodeAddressReadsBackALogin(t *testing.T) {
	for _, text := range []string{"redfish://10.0.0.1/redfish/v1/Systems/1", "redfish+http://[fd00::1]:8000/redfish/v1/Systems/a", "ipmi://10.0.0.1:6230", "ipmi://[fd00::1]"} {
		address, err := inventory.ParseAddress(text)
		if err != nil {
			t.Fatal(err)
		}
		node := Apply(drift.Node{}, Login(address, ""))
		if got := NodeAddress(&node); got.Key() != address.Key() || got.Origin != address.Origin {
			t.Errorf("%s reads back as %+v", text, got)
		}
	}
}
