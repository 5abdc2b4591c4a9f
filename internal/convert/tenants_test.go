package convert

import (
	"testing"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/inventory"
)

func TestWhichIronicsHaveTenants(t *testing.T) {
	const instance = "7e4a4700-0000-4000-8000-000000000001"
	for name, c := range map[string]struct {
		site Importer
		node drift.Node
		want inventory.State
	}{
		"no sign":             {node: drift.Node{Name: "a", ProvisionState: "active"}, want: inventory.Active},
		"the site says so":    {Importer{Tenants: true}, drift.Node{Name: "a", ProvisionState: "active"}, inventory.Pooled},
		"an instance":         {node: drift.Node{Name: "a", ProvisionState: "clean failed", InstanceUUID: instance}, want: inventory.Pooled},
		"a lessee":            {node: drift.Node{Name: "a", ProvisionState: "available", Lessee: "blue"}, want: inventory.Pooled},
		"held back":           {node: drift.Node{Name: "a", ProvisionState: "manageable", Lessee: "blue"}, want: inventory.Manageable},
		"Metal3's own":        {node: drift.Node{Name: "ns~a", ProvisionState: "active", InstanceUUID: instance}, want: inventory.Active},
		"free in Cluster API": {Importer{Tenants: true}, drift.Node{Name: "ns~a", ProvisionState: "manageable"}, inventory.Pooled},
		"deployed by us": {
			Importer{Tenants: true}, drift.Node{Name: "a", ProvisionState: "active", Extra: map[string]any{"metalsync": map[string]any{"version": 1}}}, inventory.Active,
		},
	} {
		c.node.Driver = "fake-hardware"
		imported, err := c.site.Import([]*drift.Node{&c.node})
		if err != nil {
			t.Fatal(err)
		}
		inv, err := load(imported.Files...)
		if err != nil || inv.HasErrors() || inv.Hosts[0].Spec.State != c.want || inv.Hosts[0].Spec.Hold != nil {
			t.Errorf("%s: want %s, got %+v (%v)", name, c.want, inv, err)
		}
	}
}
