//go:build e2e

package main

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"os/exec"

	"github.com/metalsync/metalsync/internal/lab"
	"github.com/metalsync/metalsync/internal/sim"
)

//go:embed clone.py
var cloneScript string

func measureQuiet(b *bench) {
	hosts := b.scaled(1000)
	ironic := startIronic(b.scope, lab.Ironic21)
	s := b.newSite(b.scope, siteOptions{
		fleetOptions: fleetOptions{hosts: hosts, inService: true, ListenOptions: sim.ListenOptions{Latency: bmcLatency}}, ironicURL: ironic.url,
	})
	ironic.log = &s.log
	copyNodes(s, ironic)
	// The first pass warms Ironic and the cache, and may reword the report.
	const settings = "cacheDir: cache"
	s.run("apply", settings)
	status := s.repo.git("rev-parse", statusRef)

	var passes, floors []usage
	var asked traffic
	for range repeats {
		pass, floor := s.besideBareReader(func() usage {
			ironic.takeTraffic()
			report, cost := s.run("apply", settings)
			asked = ironic.takeTraffic()
			requireInSync(report, hosts)
			return cost
		})
		require(asked.writes == 0 && s.repo.git("rev-parse", statusRef) == status, "a quiet pass wrote to Ironic or Git")
		passes, floors = append(passes, pass), append(floors, floor)
	}
	show("bare reader", median(floors))
	show("metalsync apply", fmt.Sprintf("%v, %v", median(passes), asked))
	b.atMost("time against the bare reader", ratio(median(passes).wall, median(floors).wall), 1.2, "x")
}

// copyNodes puts the simulated Ironic's nodes into the real one's database, since deploying a
// thousand would take a quarter of an hour. One enrolled node gives the other columns.
func copyNodes(s *site, ironic *realIronic) {
	must(enrol(ironic, s.machines[0], s.iso))
	cmd := exec.Command(debianPython, "-I", "-c", cloneScript, ironic.server.DatabasePath())
	cmd.Stdin = bytes.NewReader(must(json.Marshal(s.ironic.Nodes())))
	output(cmd)
}
