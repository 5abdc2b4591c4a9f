//go:build e2e

package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/metalsync/metalsync/internal/lab"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/inventory"
)

const everyKindOfLink = `
apiVersion: metalsync/v1
kind: Host
metadata: {name: a}
spec:
  bmc: {address: "redfish://192.0.2.200", credentialsName: bmc}
  network:
    ethernets:
      eth0: {macAddress: "00:00:5e:00:53:01"}
      eth1: {macAddress: "00:00:5e:00:53:02"}
      admin: {macAddress: "00:00:5e:00:53:03", dhcp4: true, dhcp6: true}
      spare: {macAddress: "00:00:5e:00:53:04"}
    bonds:
      uplink: {interfaces: [eth0, eth1], mode: 802.3ad, mtu: 9000, transmitHashPolicy: layer3+4, lacpRate: fast}
    vlans:
      prod:
        link: uplink
        id: 100
        addresses: [192.0.2.11/24, 198.51.100.2/31, "2001:DB8::11/64"]
        gateway: 192.0.2.1
        gateway6: "fe80::1"
        routes: [{to: 203.0.113.0/25, via: 198.51.100.3}, {to: "2001:db8:1::/48", via: "2001:db8::2"}]
    nameservers: [192.0.2.53, "2001:db8::53"]
`

const asNetplan = `
network:
  version: 2
  ethernets:
    admin: {match: {macaddress: "00:00:5e:00:53:03"}, set-name: admin, mtu: 1500, dhcp4: true, dhcp6: true, accept-ra: true}
    eth0: {match: {macaddress: "00:00:5e:00:53:01"}, set-name: eth0, mtu: 9000}
    eth1: {match: {macaddress: "00:00:5e:00:53:02"}, set-name: eth1, mtu: 9000}
  bonds:
    bond0:
      interfaces: [eth0, eth1]
      macaddress: "00:00:5e:00:53:01"
      mtu: 9000
      parameters: {mode: 802.3ad, mii-monitor-interval: 100, transmit-hash-policy: layer3+4, lacp-rate: fast}
  vlans:
    bond0.100:
      link: bond0
      id: 100
      accept-ra: false
      macaddress: "00:00:5e:00:53:01"
      mtu: 9000
      addresses: [192.0.2.11/24, 198.51.100.2/31, "2001:db8::11/64"]
      nameservers: {addresses: [192.0.2.53, "2001:db8::53"], search: []}
      routes:
        - {to: 0.0.0.0/0, via: 192.0.2.1}
        - {to: 203.0.113.0/25, via: 198.51.100.3}
        - {to: "::/0", via: "fe80::1"}
        - {to: "2001:db8:1::/48", via: "2001:db8::2"}
`

const validateJSON = `import json, sys, jsonschema
jsonschema.validate(json.load(open(sys.argv[1])), json.load(open(sys.argv[2])))`

func TestNetworkDataSuitsIronicsSchemaAndCloudInit(t *testing.T) {
	t.Parallel()
	inv, err := inventory.Load(fstest.MapFS{"a.yaml": {Data: []byte(everyKindOfLink)}})
	if must(t, err); len(inv.Problems) > 0 {
		t.Fatal(inv.Problems)
	}
	dir := t.TempDir()
	file := filepath.Join(dir, "network_data.json")
	data, err := json.Marshal(nodespec.DriveNetworkData(&inv.Hosts[0].Spec))
	must(t, err)
	must(t, os.WriteFile(file, data, 0o600))

	schema := filepath.Join(lab.Dir(), "trixie/usr/lib/python3/dist-packages/ironic/api/controllers/v1/network-data-schema.json")
	for _, command := range [][]string{
		{"/usr/bin/python3", "-c", validateJSON, file, schema},
		{"cloud-init", "devel", "net-convert", "--kind", "network_data.json", "--network-data", file,
			"--distro", "debian", "--output-kind", "netplan", "--directory", dir, "--mac", "ens1,00:00:5e:00:53:01"},
	} {
		if out, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s\n%s", command[0], err, out, data)
		}
	}
	written, err := filepath.Glob(filepath.Join(dir, "etc/netplan/*.yaml"))
	if must(t, err); len(written) != 1 {
		t.Fatalf("cloud-init wrote %q", written)
	}
	var got, want object
	must(t, yaml.Unmarshal([]byte(readFile(t, written[0])), &got))
	must(t, yaml.Unmarshal([]byte(asNetplan), &want))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}
