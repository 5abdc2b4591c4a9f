//go:build e2e

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/sim"
)

const soakSettings = `cacheDir: cache
schedule: '@every 1m'
limits: {attempts: 2, backoff: 5s, wipesPerHour: 1000}
approvals: {destructive: 1}
rollout: {soak: 2s, promote: manual}
hooks: {drain: {url: %[1]q}, health: {url: %[1]q}}
alerts: {url: %[1]q}
discovery: {networks: [%[2]s], port: %[3]s, credentialsName: bmc, profile: fresh, schedule: '@every 10s'}
`

const freshProfile = `apiVersion: metalsync/v1
kind: Profile
metadata: {name: fresh}
spec:
  online: true
  burnIn: {cpu: 1s, memory: 1s}
  erase: full
  %s
`

// busySite is a daemon with every feature turned on, and what the people around it can see.
type busySite struct {
	*daemon
	// bay is the machine at the one address that discovery scans. It is down unless a story needs it.
	bay *sim.Machine
	// heard has what hooks and alerts were posted, by the key that receive gives.
	heard sync.Map

	reportAt string
	latest   *drift.Report
	// published is the commit that each open pull request's ref was last moved to.
	published map[int]string
}

func (b *bench) startBusySite(hosts int) *busySite {
	require(withParts, "the soak needs parts")
	// Older ones cannot rescue through virtual media.
	newest := sim.IronicOptions{Microversion: sim.NewestMicroversion}
	s := b.newSite(b.scope, siteOptions{fleetOptions: fleetOptions{hosts: hosts, inService: true, ListenOptions: slowTLS, ironic: newest}})
	site := &busySite{bay: s.fleet.Add(sim.MachineSpec{}), published: map[int]string{}}
	site.bay.SetFaults(sim.Faults{Down: true})
	receiver := httptest.NewServer(http.HandlerFunc(site.receive))
	b.Cleanup(receiver.Close)

	writeFiles(s.dir, map[string]string{"secrets/cluster/token": "bench-join-token", "secrets/rescue/password": "bench-rescue-secret"})
	s.repo.commit(mainRef, mainRef, map[string]string{
		"hosts/template.yaml": workerTemplate, "hosts/fresh.yaml": fmt.Sprintf(freshProfile, s.onDisk("fresh.qcow2")),
	})
	s.driverInfo = fmt.Sprintf("deploy_iso: %q, rescue_iso: %q", s.fleet.Images().DeployISO(), s.fleet.Images().URL("rescue.iso"))
	s.driftPullRequest = true
	bay := must(url.Parse(site.bay.Origin()))
	site.daemon = s.startDaemon(b.scope, "powerSweep: 20s, timeout: 5s", fmt.Sprintf(soakSettings, receiver.URL, bay.Hostname(), bay.Port()))
	site.openForge()
	site.awaitInSync()
	return site
}

// onDisk is the lines of a spec for a disk image with templated user data.
func (s *site) onDisk(image string) string {
	images := s.fleet.Images()
	return fmt.Sprintf("image: {url: %q, checksum: %q, format: qcow2}\n  userData: {template: worker}\n  vars: {zone: east, sshKey: none, slot: one}",
		images.URL(image), images.Checksum(image))
}

func (s *busySite) receive(w http.ResponseWriter, r *http.Request) {
	var post struct {
		Hook, Status, Reason string
		Host                 struct{ Name string }
		Hosts                []string
	}
	if err := json.NewDecoder(r.Body).Decode(&post); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	s.heard.Store(post.Hook+" "+post.Host.Name, true)
	for _, host := range post.Hosts {
		s.heard.Store(post.Status+" "+post.Reason+" "+host, true)
	}
}

// hears returns whether a hook or an alert, such as "drain" or "firing part-failed", has come for a host from now on.
func (s *busySite) hears(what, host string) func() bool {
	s.heard.Delete(what + " " + host)
	return func() bool { _, has := s.heard.Load(what + " " + host); return has }
}

// shown is what the status branch says of a host.
func (s *busySite) shown(name string) drift.HostReport {
	if commit := s.site.repo.tip(statusRef); commit != s.reportAt {
		s.reportAt, s.latest = commit, &drift.Report{}
		check(json.Unmarshal([]byte(s.site.repo.git("show", commit+":report.json")), s.latest))
	}
	if host := s.latest.Host(name); host != nil {
		return *host
	}
	return drift.HostReport{}
}
