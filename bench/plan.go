//go:build e2e

package main

import (
	"encoding/json"
	"fmt"
	"os/exec"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/config"
	"github.com/metalsync/metalsync/internal/sim"
)

const largeFleet = 10_000

func (b *bench) siteInService(owner *scope, hosts int) *site {
	return b.newSite(owner, siteOptions{fleetOptions: fleetOptions{hosts: hosts, inService: true, ListenOptions: slowTLS}})
}

// largeSite is shared between rows, each of which leaves it in sync.
func (b *bench) largeSite() *site {
	if b.large == nil {
		b.large = b.siteInService(b.shared, b.scaled(largeFleet))
	}
	return b.large
}

// coldPlan has no cache, and a new process knows nothing of the BMCs.
func (s *site) coldPlan() usage {
	report, cost := s.run("plan", "")
	requireInSync(report, len(s.machines))
	return cost
}

// planLargeSite shows the figure that three rows compare with, and measures it once.
func (b *bench) planLargeSite() usage {
	if b.largePlan == nil {
		b.largePlan = new(b.largeSite().coldPlan())
	}
	show(fmt.Sprintf("metalsync plan, %d hosts", len(b.large.machines)), *b.largePlan)
	return *b.largePlan
}

func measurePlan(b *bench) {
	hosts := b.scaled(largeFleet / 10)
	small := b.siteInService(b.scope, hosts).coldPlan()
	show(fmt.Sprintf("metalsync plan, %d hosts", hosts), small)
	b.largePlan = nil
	large, floor := b.largeSite().besideBareReader(b.planLargeSite)
	show("bare reader", floor)
	b.atMost("time against the bare reader", ratio(large.wall, floor.wall), 1.3, "x")
	b.atMost("peak memory", large.peakMB, 300, " MB")
	b.atMost("time against a tenth of the hosts", ratio(large.wall, small.wall), 10, "x")
	b.atMost("memory against a tenth of the hosts", large.peakMB/small.peakMB, 10, "x")
}

func measureHanging(b *bench) {
	healthy := b.planLargeSite()
	s := b.largeSite()
	// The last machine is among them, which is the worst case: its timeout starts last.
	hangs := func(i int) bool { return (len(s.machines)-1-i)%20 == 0 }
	hanging := 0
	for i, m := range s.machines {
		if hangs(i) {
			hanging++
			m.SetFaults(sim.Faults{Hang: true})
			b.Cleanup(func() { m.SetFaults(sim.Faults{}) })
		}
	}
	report, cost := s.run("plan", "")
	show(fmt.Sprintf("with %d BMCs hanging", hanging), cost)
	requireVerdicts(report, len(s.machines), func(i int) drift.Verdict {
		if hangs(i) {
			return drift.Unknown
		}
		return drift.InSync
	})
	timeout := must(config.Load(s.configure("", ""))).BMC.Timeout
	b.atMost("longer by", (cost.wall - healthy.wall).Seconds(), timeout.Seconds(), " s")
}

func measureHuge(b *bench) {
	large := b.planLargeSite()
	hosts := b.scaled(10 * largeFleet)
	s := b.siteInService(b.scope, hosts)
	huge := s.coldPlan()
	show(fmt.Sprintf("metalsync plan, %d hosts", hosts), huge)
	b.atMost("time against a tenth of the hosts", ratio(huge.wall, large.wall), 12, "x")
	b.atMost("peak memory", huge.peakMB, 2000, " MB")
	if b.largePush == 0 {
		measureDaemon(b)
	}
	d := s.startQuietDaemon(b.scope, "@every 24h")
	push := d.timePushes(s.machines[:repeats])
	show("metalsync run", d.stop())
	b.atMost("a push, against a tenth of the hosts", ratio(push, b.largePush), 2, "x")
}

func measureValidate(b *bench) {
	hosts := b.scaled(largeFleet)
	dir := b.TempDir()
	fleet := startSimulator(b.scope, fleetOptions{hosts: hosts, ListenOptions: slowTLS})
	writeFiles(dir, inventoryFiles(fleet.machines, fmt.Sprintf("online: true\n  image: {url: %q, format: live-iso}", fleet.iso)))
	var found struct{ Hosts []struct{ Name string } }
	check(json.Unmarshal([]byte(output(exec.Command(b.binary, "validate", "-o", "json", dir))), &found))
	require(len(found.Hosts) == hosts, "validate found %d hosts, not %d", len(found.Hosts), hosts)

	var runs []usage
	for range repeats {
		_, cost := measure(exec.Command(b.binary, "validate", dir), 0)
		runs = append(runs, cost)
	}
	show("metalsync validate", median(runs))
	b.atMost("time", median(runs).wall.Seconds(), 1.5, " s")
}
