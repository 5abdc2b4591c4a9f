//go:build e2e

package main

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"os/exec"
	"time"

	"github.com/metalsync/metalsync/internal/sim"
)

//go:embed clone.py
var cloneScript string

func measureQuiet(b *bench) {
	hosts := b.scaled(1000)
	ironic := startIronic(b.scope)
	s := b.newSite(b.scope, siteOptions{
		fleetOptions: fleetOptions{hosts: hosts, inService: true, ListenOptions: sim.ListenOptions{Latency: bmcLatency}}, ironicURL: ironic.url,
	})
	copyNodes(s, ironic)
	// The first pass warms Ironic and the cache, and may reword the report.
	const settings = "cacheDir: cache"
	s.run("apply", settings)
	status := s.repo.git("rev-parse", statusRef)

	var passes, listings []usage
	var asked traffic
	for range repeats {
		ironic.takeTraffic()
		report, cost := s.run("apply", settings)
		asked = ironic.takeTraffic()
		passes = append(passes, cost)
		requireInSync(report, hosts)
		require(asked.writes == 0 && s.repo.git("rev-parse", statusRef) == status, "a quiet pass wrote to Ironic or Git")

		began := time.Now()
		nodes, ports := ironic.list("nodes", asked.queries["/v1/nodes"]), ironic.list("ports", asked.queries["/v1/ports"])
		listings = append(listings, usage{wall: time.Since(began)})
		require(len(nodes) == hosts && len(ports) == hosts, "the listing gave %d nodes and %d ports", len(nodes), len(ports))
	}
	show("listing nodes and ports", seconds(median(listings).wall))
	show("metalsync apply", fmt.Sprintf("%v, %v", median(passes), asked))
	b.atMost("time against the listing", ratio(median(passes).wall, median(listings).wall), 1.2, "x")
}

// copyNodes puts the simulated Ironic's nodes into the real one's database, since deploying a
// thousand would take a quarter of an hour. One enrolled node gives the other columns.
func copyNodes(s *site, ironic *realIronic) {
	must(enrol(ironic, s.machines[0], s.iso))
	cmd := exec.Command(debianPython, "-I", "-c", cloneScript, ironic.server.DatabasePath())
	cmd.Stdin = bytes.NewReader(must(json.Marshal(s.ironic.Nodes())))
	output(cmd)
}
