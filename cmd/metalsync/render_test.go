package main

import (
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/sim"
)

func TestRenderShowsTheDriveAndNoSecret(t *testing.T) {
	s := newSite(t, sim.IronicOptions{})
	s.write("secrets/cluster/token", "hunter2")
	s.write("secrets/whole/value", "a: hunter2")
	s.write("hosts/templates.yaml", `apiVersion: metalsync/v1
kind: Template
metadata: {name: user}
spec:
  text: |
    #!/bin/sh
    join {{ .Vars.zone }} {{ secret "cluster" "token" }}
---
apiVersion: metalsync/v1
kind: Template
metadata: {name: meta}
spec: {text: "zone: {{ .Vars.zone }}"}
`)
	declare := func(name string, spec ...string) {
		s.write("hosts/"+name+".yaml", hostDocument(name, "redfish://127.0.0.1/redfish/v1/Systems/"+name, spec...))
	}
	declare("a", "userData: {template: user}", "metaData: {template: meta}", "vars: {zone: 0123}")
	declare("named", "userData: {name: whole}", "metaData: {name: whole}", "networkData: {name: whole}")
	declare("bare")
	declare("broken", "userData: {template: user}")
	s.commit()
	declare("a", "userData: {template: user}", `vars: {zone: "\e[2J"}`)

	s.writesNothing(func() {
		for _, r := range []result{
			s.run("render", "a").prints("==> meta_data.json <==", `"zone": "0123"`, `"hostname": "a"`, "==> user_data <==\n#!/bin/sh\njoin 0123 [secret cluster/token]\n"),
			s.run("render", "--dir", s.path("hosts"), "a").prints(`join \x1b[2J [secret`),
			s.run("render", "named").prints(`"*": "[secret whole]"`, "==> network_data.json <==\n[secret whole]", "==> user_data <==\n[secret whole]"),
			s.run("render", "-o", "json", "a").prints(`"user_data": "#!/bin/sh\njoin 0123`),
			s.run("render", "bare").prints("bare has no config drive"),
		} {
			if r.exits(0); strings.Contains(r.stdout+r.stderr, "hunter2") {
				t.Errorf("%q shows the secret", r.args)
			}
		}
		s.run("render", "broken").fails("hosts/broken.yaml:1", "hosts/templates.yaml:7", `there is no "zone"`)
		s.write("hosts/a.yaml", "kind: Host\n\tspec: {}")
		s.run("render", "--dir", s.path("hosts"), "a").fails("a.yaml:2")
		s.run("render", "namd").fails("did you mean named")
	})
}

func TestATemplateCannotReadTheAgentsOwnToken(t *testing.T) {
	s := newSite(t, sim.IronicOptions{})
	s.write("secrets/alerts/token", "hunter2")
	s.settings["alerts"] = `{url: "http://127.0.0.1:1/", tokenFile: secrets/alerts/token}`
	s.write("hosts/t.yaml", "{apiVersion: metalsync/v1, kind: Template, metadata: {name: t}, spec: {text: 'a: {{ secret `alerts` `token` }}'}}")
	s.declare(s.machine(sim.MachineSpec{Name: "a"}), "online: true", s.image("v1.qcow2"), "userData: {template: t}")
	s.commit()
	s.run("check").exits(1).prints("agent's configuration")
}
