//go:build e2e

package main

import (
	"context"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/metalsync/metalsync/internal/sim"
)

// writesAtOnce is the bare script's concurrency, and the agent's default.
const writesAtOnce = 8

// node is what a script enrols the machine with.
func (m machine) node() object {
	return object{
		"name": m.Name(), "driver": "redfish", "boot_interface": "redfish-virtual-media", "deploy_interface": "ramdisk",
		"driver_info": object{"redfish_address": m.Origin(), "redfish_system_id": sim.SystemPath, "redfish_username": bmcUser, "redfish_password": bmcPassword},
	}
}

// deployBare is the floor: five writes a host, one listing a second, and no check of anything.
func deployBare(ironic *realIronic, fleet *simulator) time.Duration {
	began := time.Now()
	writes, failed := errgroup.WithContext(context.Background())
	slots := make(chan struct{}, writesAtOnce)
	// The group's own limit would block the caller, and the listings must keep their pace.
	start := func(send func() error) {
		writes.Go(func() error {
			slots <- struct{}{}
			defer func() { <-slots }()
			return send()
		})
	}
	provision := func(uuid, verb string) error {
		return ironic.call(http.MethodPut, "nodes/"+uuid+"/states/provision", object{"target": verb}, nil)
	}
	for _, m := range fleet.machines {
		start(func() error {
			uuid, err := enrol(ironic, m, fleet.iso)
			if err != nil {
				return err
			}
			return provision(uuid, "manage")
		})
	}
	verbs := map[string]string{"manageable": "provide", "available": "active"}
	sent := map[record]bool{}
	await("the bare script's nodes", 30*time.Minute, time.Second, func() bool {
		if failed.Err() != nil {
			check(writes.Wait())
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
				start(func() error { return provision(node.UUID, verb) })
			}
		}
		return active == len(fleet.machines)
	})
	check(writes.Wait())
	return time.Since(began)
}

// enrol makes a node and its port.
func enrol(ironic *realIronic, m machine, iso string) (uuid string, err error) {
	node := m.node()
	node["instance_info"] = object{"boot_iso": iso}
	var made record
	if err := ironic.call(http.MethodPost, "nodes", node, &made); err != nil {
		return "", err
	}
	return made.UUID, ironic.call(http.MethodPost, "ports", object{"node_uuid": made.UUID, "address": m.mac()}, nil)
}
