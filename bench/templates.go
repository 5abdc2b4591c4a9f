//go:build e2e

package main

import (
	"encoding/json"
	"fmt"
	"math"
	"os/exec"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/sim"
)

const workerTemplate = `apiVersion: metalsync/v1
kind: Template
metadata: {name: worker}
spec:
  text: |
    #cloud-config
    hostname: {{ .Name }}
    fqdn: {{ .Name }}.{{ .Vars.zone }}.example
    timezone: UTC
    ntp: {servers: [ntp1.{{ .Vars.zone }}.example, ntp2.{{ .Vars.zone }}.example]}
    packages: [chrony, containerd, lldpd, smartmontools]
    users:
      - name: ops
        groups: [sudo]
        shell: /bin/bash
        ssh_authorized_keys: [{{ .Vars.sshKey }}]
    write_files:
      - path: /etc/node.env
        permissions: "0644"
        content: |
          SLOT={{ .Vars.slot }}
          {{- range $key, $value := .Labels }}
          {{ upper $key }}={{ $value | shellQuote }}
          {{- end }}
    runcmd:
      - [systemctl, enable, --now, containerd]
      - [join, --token, {{ secret "cluster" "token" | quote }}]
`

const (
	diskDigest = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
	diskURL    = "http://127.0.0.1/os.qcow2"
	diskGoal   = "online: true\n  takeOver: true\n  image: {url: " + diskURL + ", checksum: " + diskDigest + ", format: qcow2}"
)

// templatedFiles gives each host a variable of its own, beside its profile's.
func templatedFiles(machines []machine) map[string]string {
	files := inventoryFiles(machines, diskGoal+`
  userData: {template: worker}
  vars: {zone: east, sshKey: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIExampleExampleExampleExampleExampleExample ops}`)
	files["hosts/template.yaml"] = workerTemplate
	for i, m := range machines {
		files[m.file()] = m.document(fmt.Sprintf("vars: {slot: %05d}", i))
	}
	return files
}

func measureTemplatedValidate(b *bench) {
	hosts, dir := b.scaled(largeFleet), b.TempDir()
	writeFiles(dir, templatedFiles(startSimulator(b.scope, fleetOptions{hosts: hosts, ListenOptions: slowTLS}).machines))
	var runs []usage
	for range repeats {
		_, cost := measure(exec.Command(b.binary, "validate", dir), 0)
		runs = append(runs, cost)
	}
	show("metalsync validate", median(runs))
	b.atMost("time", median(runs).wall.Seconds(), 3, " s")

	// Each host has been rendered if each can fail.
	writeFiles(dir, map[string]string{"hosts/template.yaml": workerTemplate + "    last: {{ .Vars.absent }}\n"})
	var found struct{ Problems []struct{} }
	stdout, _ := measure(exec.Command(b.binary, "validate", "-o", "json", dir), 1)
	check(json.Unmarshal(stdout, &found))
	require(len(found.Problems) == hosts, "a missing variable gives %d problems, not %d", len(found.Problems), hosts)
}

func measureTemplatedDaemon(b *bench) {
	s := b.siteOnDisks(b.scaled(largeFleet))
	plainHeap, plain := s.restingDaemon(b.scope)
	show("with no config drive", fmt.Sprintf("live heap %.1f MB, peak %.0f MB", plainHeap, plain.peakMB))
	s.repo.commit(mainRef, mainRef, templatedFiles(s.machines))
	heap, templated := s.restingDaemon(b.scope)
	show("with a template", fmt.Sprintf("live heap %.1f MB, peak %.0f MB", heap, templated.peakMB))
	b.atMost("live heap", heap/plainHeap, 1.1, "x")
	b.atMost("peak memory", templated.peakMB/plain.peakMB, 1.1, "x")

	// The template's secret has been read if a host that lacks it says so.
	writeFiles(s.dir, map[string]string{"secrets/cluster/token": "${TOKEN}"})
	report, _ := s.run("plan", "")
	require(report.Hosts[0].Reason == string(drift.ReasonSecretUnreadable), "without its secret, a host is %s", report.Hosts[0].Verdict)
}

// siteOnDisks is in service with a disk image, since a live ISO has no config drive.
func (b *bench) siteOnDisks(hosts int) *site {
	s := b.newSite(b.scope, siteOptions{fleetOptions: fleetOptions{hosts: hosts, ListenOptions: slowTLS}})
	for _, m := range s.machines {
		m.Change(func(state *sim.State) { state.On = true })
		node := sim.NodeFor(m.Machine)
		node.ProvisionState, node.Interfaces = "active", map[string]string{"boot": "redfish-virtual-media", "deploy": "direct"}
		node.InstanceInfo = map[string]any{"image_source": diskURL, "image_os_hash_algo": "sha256", "image_os_hash_value": diskDigest, "image_disk_format": "qcow2"}
		must(s.ironic.Seed(node))
	}
	writeFiles(s.dir, map[string]string{"secrets/cluster/token": "bench-join-token"})
	s.repo.commit(mainRef, mainRef, inventoryFiles(s.machines, diskGoal))
	s.takeOver(s.configure("", ""))
	return s
}

// restingDaemon runs one until some collections have followed its first pass. Go's goal for the
// next is what the last found alive and the daemon's 40%, and the least of those has no work in flight.
func (s *site) restingDaemon(owner *scope) (liveMB float64, cost usage) {
	const collections, goal = 3, 1.4
	d := s.startDaemon(owner, "", "schedule: '@every 24h'\n")
	d.awaitRest()
	first := d.metrics().sum("go_gc_duration_seconds_count", "")
	liveMB = math.Inf(1)
	await("the daemon to collect its garbage", 10*time.Minute, 100*time.Millisecond, func() bool {
		scrape := d.metrics()
		liveMB = min(liveMB, scrape.sum("go_memstats_next_gc_bytes", "")/goal/megabyte)
		return scrape.sum("go_gc_duration_seconds_count", "") >= first+collections
	})
	return liveMB, d.stop()
}
