//go:build e2e

package main

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/metalsync/metalsync/internal/sim"
)

func measureBMCs(b *bench) {
	hosts := b.scaled(200)
	s := b.siteInService(b.scope, hosts)
	loop := readWithRedfishtool(s.machines)
	show("redfishtool, 8 at a time", seconds(loop))

	var plans []usage
	for range repeats {
		report, cost := s.run("plan", "")
		requireInSync(report, hosts)
		plans = append(plans, cost)
	}
	show("metalsync plan", median(plans))
	speed := ratio(loop, median(plans).wall)
	b.judge("speed against redfishtool", speed >= 10, fmt.Sprintf("%.1fx, target 10x or more", speed))

	d := s.startDaemon(b.scope, "powerSweep: 5s", "")
	d.awaitInSync()
	before, after := s.afterNextSweep(), s.afterNextSweep()
	for i := range after {
		after[i] -= before[i]
	}
	show("metalsync run", d.stop())
	b.atMost("most requests to a BMC in a power sweep", float64(slices.Max(after)), 2, "")
}

// readWithRedfishtool reads each system alone, which is less than a plan reads.
func readWithRedfishtool(machines []machine) time.Duration {
	var addresses []string
	for _, m := range machines {
		addresses = append(addresses, strings.TrimPrefix(m.Origin(), "https://"))
	}
	loop := exec.Command("xargs", "-P", "8", "-I", "BMC",
		must(exec.LookPath("redfishtool")), "-r", "BMC", "-u", bmcUser, "-p", bmcPassword, "-S", "Always", "Systems", "-I", path.Base(sim.SystemPath), "get")
	loop.Stdin = strings.NewReader(strings.Join(addresses, "\n"))
	stdout, cost := measure(loop, 0)
	for _, m := range machines {
		require(strings.Contains(string(stdout), string(must(json.Marshal(m.State().Serial)))), "redfishtool did not read %s", m.Name())
	}
	return cost.wall
}

// afterNextSweep waits until every BMC has been asked again and the asking has stopped, and
// returns how many requests each has had.
func (s *site) afterNextSweep() []int {
	first := s.requests()
	counts := first
	await("a power sweep", time.Minute, 500*time.Millisecond, func() bool {
		previous := counts
		counts = s.requests()
		return slices.Equal(previous, counts) && slices.EqualFunc(first, counts, func(then, now int) bool { return now > then })
	})
	return counts
}
