//go:build e2e

package main

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"github.com/metalsync/metalsync/internal/sim"
)

//go:embed ironicclient.py
var ironicClientScript string

// writesAtOnce is the floor's concurrency, and the agent's default.
const writesAtOnce = 8

func measureActive(b *bench) {
	hosts := b.scaled(100)
	var floor time.Duration
	check(within(b.keep, func(s *scope) {
		ironic, fleet := startIronic(s), startSimulator(s, FleetOptions{Hosts: hosts})
		floor = deployBare(ironic, fleet.Fleet)
		show("bare script", fmt.Sprintf("%s, %v", seconds(floor), ironic.takeTraffic()))
		ironic.requireNodes(hosts, "active")
		fleet.requireRunning()
	}))

	s, cost, asked := b.applyFromNothing(siteOptions{FleetOptions: FleetOptions{Hosts: hosts}}, "active")
	s.requireRunning()
	b.atMost("time against the script", ratio(cost.wall, floor), 1.15, "x")
	b.atMost("Ironic requests a host", float64(asked.reads+asked.writes)/float64(hosts), 12, "")
}

func measureManageable(b *bench) {
	hosts := b.scaled(100)
	var client usage
	check(within(b.keep, func(s *scope) {
		ironic, fleet, dir := startIronic(s), startSimulator(s, FleetOptions{Hosts: hosts}), s.TempDir()
		var nodes []object
		for _, m := range fleet.Machines {
			node := m.node()
			node["ports"] = []object{{"address": m.MAC}}
			nodes = append(nodes, node)
		}
		writeFiles(dir, map[string]string{"nodes.json": string(must(json.Marshal(object{"nodes": nodes})))})
		_, client = measure(exec.Command(debianPython, "-I", "-c", ironicClientScript, ironic.url, filepath.Join(dir, "nodes.json")), 0)
		show("python3-ironicclient", fmt.Sprintf("%v, %v", client, ironic.takeTraffic()))
		ironic.requireNodes(hosts, "manageable")
	}))

	_, cost, _ := b.applyFromNothing(siteOptions{FleetOptions: FleetOptions{Hosts: hosts}, manageable: true}, "manageable")
	b.atMost("time against the client", ratio(cost.wall, client.wall), 1, "x")
}

// applyFromNothing takes new machines to a state, through an Ironic that has just started.
func (b *bench) applyFromNothing(o siteOptions, state string) (*site, usage, traffic) {
	ironic := startIronic(b.scope)
	o.ironicURL = ironic.url
	s := b.newSite(b.scope, o)
	report, cost := s.run("apply", "limits: {atOnce: 100}")
	asked := ironic.takeTraffic()
	show("metalsync apply", fmt.Sprintf("%v, %v", cost, asked))
	requireInSync(report, o.Hosts)
	ironic.requireNodes(o.Hosts, state)
	return s, cost, asked
}

// node is what a script enrols the machine with.
func (m Machine) node() object {
	return object{
		"name": m.Name, "driver": "redfish", "boot_interface": "redfish-virtual-media", "deploy_interface": "ramdisk",
		"driver_info": object{"redfish_address": m.Origin, "redfish_system_id": sim.SystemPath, "redfish_username": bmcUser, "redfish_password": bmcPassword},
	}
}

// deployBare is the floor: five writes a host, one listing a second, and no check of anything.
func deployBare(ironic *realIronic, fleet Fleet) time.Duration {
	began, slots, failed := time.Now(), make(chan none, writesAtOnce), make(chan error, 1)
	var writing sync.WaitGroup
	defer writing.Wait()
	write := func(send func() error) {
		writing.Go(func() {
			slots <- none{}
			defer func() { <-slots }()
			if err := send(); err != nil {
				select {
				case failed <- err:
				default:
				}
			}
		})
	}
	provision := func(uuid, verb string) error {
		return ironic.call(http.MethodPut, "nodes/"+uuid+"/states/provision", object{"target": verb}, nil)
	}
	for _, m := range fleet.Machines {
		write(func() error {
			uuid, err := enrol(ironic, m, fleet.ISO)
			if err != nil {
				return err
			}
			return provision(uuid, "manage")
		})
	}
	verbs, sent := map[string]string{"manageable": "provide", "available": "active"}, map[record]bool{}
	await("the bare script's nodes", 30*time.Minute, time.Second, func() bool {
		if len(failed) > 0 {
			check(<-failed)
		}
		active := 0
		for _, node := range ironic.states() {
			require(node.LastError == "", "node %s: %s", node.UUID, node.LastError)
			switch verb := verbs[node.State]; {
			case node.Reservation != "":
			case node.State == "active":
				active++
			case verb != "" && !sent[node]:
				sent[node] = true
				write(func() error { return provision(node.UUID, verb) })
			}
		}
		return active == len(fleet.Machines)
	})
	return time.Since(began)
}

// enrol makes a node and its port.
func enrol(ironic *realIronic, m Machine, iso string) (uuid string, err error) {
	node := m.node()
	node["instance_info"] = object{"boot_iso": iso}
	var made record
	if err := ironic.call(http.MethodPost, "nodes", node, &made); err != nil {
		return "", err
	}
	return made.UUID, ironic.call(http.MethodPost, "ports", object{"node_uuid": made.UUID, "address": m.MAC}, nil)
}
