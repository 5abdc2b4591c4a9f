package main

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/configdrive"
	"github.com/metalsync/metalsync/internal/hostfield"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/inventory"
)

func TestTheExampleRackIsShortAndHasNoSecretForOneHost(t *testing.T) {
	const dir = "../../examples/rack"
	run(t, "validate", dir).exits(0)
	inv, err := inventory.Load(os.DirFS(dir))
	if err != nil || len(inv.Problems) > 0 || len(inv.Hosts) < 2 {
		t.Fatal(inv, err)
	}
	text, err := os.ReadFile(dir + "/hosts.yaml")
	if lines := strings.Count(string(text), "\n"); err != nil || lines >= 15*len(inv.Hosts) {
		t.Errorf("%d hosts take %d lines (%v)", len(inv.Hosts), lines, err)
	}
	first := &inv.Hosts[0]
	for i := range inv.Hosts {
		host := &inv.Hosts[i]
		spec := &host.Spec
		if spec.BMC.CredentialsName != first.Spec.BMC.CredentialsName || len(hostfield.Secrets(spec)) > 0 ||
			!slices.Equal(host.Rendering("userData").Secrets, first.Rendering("userData").Secrets) {
			t.Errorf("%s has a secret of its own", host.Name)
		}
		drive, err := configdrive.Masked(host)
		if err != nil || host.File != "hosts.yaml" || spec.State != inventory.Active || nodespec.Live(spec) {
			t.Fatalf("%+v: %v", host, err)
		}
		address, _ := spec.Network.VLANs["prod"].IP()
		for _, want := range []string{"fqdn: " + host.Name + ".", "address: " + address, `"ip_address":"` + address + `"`, `"bond_mode":"802.3ad"`} {
			if !strings.Contains(nodespec.Text(drive), want) {
				t.Errorf("%s lacks %s: %s", host.Name, want, nodespec.Text(drive))
			}
		}
	}
}
