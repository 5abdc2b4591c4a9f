//go:build e2e

package main

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/metalsync/metalsync/internal/lab"
)

//go:embed baseline_client.py
var ironicClientScript string

func measureActive(b *bench) {
	hosts := b.scaled(100)
	var ratios, requests []float64
	for range repeats {
		var floor time.Duration
		check(b.within(func(s *scope) {
			ironic := startIronic(s, lab.Ironic29)
			fleet := startSimulator(s, fleetOptions{hosts: hosts})
			floor = deployBare(ironic, fleet)
			show("bare script", fmt.Sprintf("%s, %v", seconds(floor), ironic.takeTraffic()))
			ironic.requireNodes(hosts, "active")
			fleet.requireRunning()
		}))
		check(b.within(func(owner *scope) {
			s, cost, asked := b.applyFromNothing(owner, lab.Ironic29, siteOptions{fleetOptions: fleetOptions{hosts: hosts}}, "active")
			s.requireRunning()
			ratios, requests = append(ratios, ratio(cost.wall, floor)), append(requests, float64(asked.reads+asked.writes)/float64(hosts))
		}))
	}
	slices.Sort(ratios)
	b.atMost("time against the script", ratios[repeats/2], 1.05, "x")
	b.atMost("most Ironic requests a host", slices.Max(requests), 12, "")
}

func measureManageable(b *bench) {
	hosts := b.scaled(100)
	var client usage
	check(b.within(func(s *scope) {
		ironic := startIronic(s, lab.Ironic21)
		fleet := startSimulator(s, fleetOptions{hosts: hosts})
		var nodes []object
		for _, m := range fleet.machines {
			node := m.node()
			node["ports"] = []object{{"address": m.mac()}}
			nodes = append(nodes, node)
		}
		dir := s.TempDir()
		writeFiles(dir, map[string]string{"nodes.json": string(must(json.Marshal(object{"nodes": nodes})))})
		_, client = measure(exec.Command(debianPython, "-I", "-c", ironicClientScript, ironic.url, filepath.Join(dir, "nodes.json")), 0)
		show("python3-ironicclient", fmt.Sprintf("%v, %v", client, ironic.takeTraffic()))
		ironic.requireNodes(hosts, "manageable")
	}))

	_, cost, _ := b.applyFromNothing(b.scope, lab.Ironic21, siteOptions{fleetOptions: fleetOptions{hosts: hosts}, manageable: true}, "manageable")
	b.atMost("time against the client", ratio(cost.wall, client.wall), 1, "x")
}

// applyFromNothing takes new machines to a state, through an Ironic that has just started.
func (b *bench) applyFromNothing(owner *scope, release lab.Release, o siteOptions, state string) (*site, usage, traffic) {
	ironic := startIronic(owner, release)
	o.ironicURL = ironic.url
	s := b.newSite(owner, o)
	report, cost := s.run("apply", "limits: {atOnce: 100}")
	asked := ironic.takeTraffic()
	show("metalsync apply", fmt.Sprintf("%v, %v", cost, asked))
	requireInSync(report, o.hosts)
	ironic.requireNodes(o.hosts, state)
	return s, cost, asked
}
