//go:build e2e

package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/metalsync/metalsync/inventory"
)

const driveTemplates = `apiVersion: metalsync/v1
kind: Template
metadata: {name: user}
spec:
  text: |
    #cloud-config
    fqdn: {{ .Name }}.{{ .Vars.zone }}.example
    note: {{ .Vars.note }}
    runcmd: [[join, {{ .Network.Ethernets.eth0.IP }}, {{ secret "cluster" "token" | quote }}]]
---
apiVersion: metalsync/v1
kind: Template
metadata: {name: meta}
spec:
  text: "zone: {{ .Vars.zone }}"
`

func TestIronicIsSentTheDriveThatRenderShows(t *testing.T) {
	t.Parallel()
	const token = "join-secret"
	s := newSite(t, siteOptions{})
	s.files["hosts/templates.yaml"] = driveTemplates
	s.setSecret("cluster", "token", token+"\n")
	h := s.addQuick("a", "v1.qcow2")
	h.UserData, h.MetaData = &inventory.SecretRef{Template: "user"}, &inventory.SecretRef{Template: "meta"}
	h.Vars = map[string]string{"zone": "0123", "note": "é\nssh_pwauth: true"}
	h.Network = &inventory.Network{Ethernets: map[string]*inventory.Ethernet{
		"eth0": {MACAddress: h.BootMACAddress, Addressing: inventory.Addressing{Addresses: []string{"192.0.2.11/24"}}},
	}}
	s.converge()
	s.expectRunning(h, h.Image.URL)

	var sent struct{ ConfigDrive object }
	for _, write := range s.proxy.writes() {
		if write.action() == "active" {
			must(t, json.Unmarshal([]byte(write.body), &sent))
		}
	}
	want := "#cloud-config\nfqdn: " + h.name + ".0123.example\nnote: \"é\\nssh_pwauth: true\"\nruncmd: [[join, 192.0.2.11, \"" + token + "\"]]\n"
	if meta, _ := sent.ConfigDrive["meta_data"].(object); sent.ConfigDrive["user_data"] != want || meta["zone"] != "0123" || sent.ConfigDrive["network_data"] == nil {
		t.Errorf("Ironic was sent %q", sent.ConfigDrive)
	}
	shown := startBinary(t, "render", "-c", s.configFile(), "-o", "json", h.name).wait().exits(0).stdout
	var unmasked object
	must(t, json.Unmarshal([]byte(strings.NewReplacer("[secret cluster/token]", token, "[the node's UUID]", s.person.node(h.name).UUID).Replace(shown)), &unmasked))
	if diff := cmp.Diff(sent.ConfigDrive, unmasked); diff != "" {
		t.Errorf("render shows another drive:\n%s", diff)
	}

	untouched := s.watch(h)
	h.Vars["zone"] = "other"
	s.apply().expect("drifted needs-reimage", h)
	untouched()
	if strings.Contains(shown+s.repository.git("log", "--patch", s.repository.fetchStatus()), token) {
		t.Error("the secret is in render's output or on the status branch")
	}
}
