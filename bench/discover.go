//go:build e2e

package main

import (
	"net/url"
	"os/exec"
	"testing/fstest"

	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

// measureDiscover scans a /22. The simulator listens at every address, so an empty one costs a
// handshake, a request and its repeat before it hangs up, which is more than a refusal would.
func measureDiscover(b *bench) {
	hosts := min(b.scaled(200), 1000)
	s := b.newSite(b.scope, siteOptions{fleetOptions: fleetOptions{ListenOptions: slowTLS}, manageable: true})
	machines := map[string]machine{}
	var port string
	for range hosts {
		m := machine{Machine: s.fleet.Add(sim.MachineSpec{})}
		machines[m.Address()], port = m, must(url.Parse(m.Origin())).Port()
	}
	var runs []usage
	for range repeats {
		stdout, cost := measure(exec.Command(s.binary, "discover", "-c", s.configure("", "cacheDir: cache"),
			"--credentials", "bmc", "--port", port, "127.1.0.0/22"), 0)
		found := must(inventory.Load(fstest.MapFS{"found.yaml": {Data: stdout}}))
		require(len(found.Hosts) == hosts && len(found.Problems) == 0, "%d hosts, not %d, with %v", len(found.Hosts), hosts, found.Problems)
		for _, host := range found.Hosts {
			m, known := machines["redfish-virtualmedia+"+host.Address.Origin+host.Address.System]
			require(known && host.Spec.Expect.Serial == m.State().Serial && host.Spec.BootMACAddress == m.mac(), "%s is not its machine", host.Name)
		}
		runs = append(runs, cost)
	}
	show("metalsync discover", median(runs))
	b.atMost("1,024 addresses", median(runs).wall.Seconds(), 15, " s")
}
