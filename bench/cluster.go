//go:build e2e

package main

import (
	"cmp"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/metalsync/metalsync/internal/lab"
	"github.com/metalsync/metalsync/internal/sim"
)

const (
	conductors    = 2
	clusterPasses = 3
	// The daemon makes no full pass but its first. Ironic refuses more than 50 undeploys at once.
	clusterSettings = "cacheDir: cache\nschedule: '@every 24h'\nlimits: {atOnce: 50, wipesPerHour: 100}\n"
	// noTakeOver keeps the conductors from preparing each copied node again, as one that another had deployed.
	noTakeOver = "sync_local_state_interval = 0\n"
)

// clusterSite is a site in service on an Ironic of several processes.
type clusterSite struct {
	*site
	cluster *lab.Cluster
	api     *realIronic
}

// load is what a stretch of work cost everyone.
type load struct {
	wall, agent time.Duration
	ironic      lab.ClusterCPU
	asked       traffic
	bmcRequests int
}

func (l load) show(what string) {
	show(what, fmt.Sprintf("%s, %v, %d requests to BMCs", seconds(l.wall), l.asked, l.bmcRequests))
	show("  CPU", fmt.Sprintf("metalsync %s, API %s, conductors %s, MariaDB %s",
		seconds(l.agent), seconds(l.ironic.API), seconds(l.ironic.Conductors), seconds(l.ironic.Database)))
}

func measureCluster(b *bench) {
	cluster := must(lab.NewCluster(conductors, noPowerSync+noTakeOver))
	b.Cleanup(func() { cluster.Close() })
	c := &clusterSite{cluster: cluster, api: behindProxy(b.scope, cluster.API)}
	fleet := fleetOptions{hosts: b.scaled(3500), inService: true, ironic: sim.IronicOptions{MariaDB: true}, ListenOptions: sim.ListenOptions{Latency: bmcLatency}}
	c.site = b.newSite(b.scope, siteOptions{fleetOptions: fleet, ironicURL: c.api.url})
	c.copyNodes()
	c.fullPass().show("a full pass")

	chosen, iso := c.machines[:b.scaled(100)], c.iso+"?build=2"
	change := c.grantedReimage(chosen, iso)
	d := c.startDaemon(b.scope, "", clusterSettings)
	d.awaitInSync()
	d.awaitRest()
	c.quietMinute(d).show("a quiet minute")
	c.rollout(d, chosen, iso, change).show(fmt.Sprintf("a rollout of %d", len(chosen)))
	show("metalsync run", d.stop())
}

// measure runs work, which returns the agent's CPU time.
func (c *clusterSite) measure(work func() time.Duration) (l load) {
	bmcRequests := func() (total int) {
		for _, count := range c.requests() {
			total += count
		}
		return total
	}
	c.api.takeTraffic()
	requests, before, began := bmcRequests(), c.cluster.CPU(), time.Now()
	l.agent = work()
	l.wall = time.Since(began)
	after := c.cluster.CPU()
	l.ironic = lab.ClusterCPU{API: after.API - before.API, Conductors: after.Conductors - before.Conductors, Database: after.Database - before.Database}
	l.asked, l.bmcRequests = c.api.takeTraffic(), bmcRequests()-requests
	return l
}

func (c *clusterSite) measureDaemon(d *daemon, work func()) load {
	cpu := func() time.Duration {
		return time.Duration(d.metrics().sum("process_cpu_seconds_total", "") * float64(time.Second))
	}
	return c.measure(func() time.Duration {
		before := cpu()
		work()
		return cpu() - before
	})
}

// fullPass is the median of several. One before them warms Ironic and the cache, and may reword the report.
func (c *clusterSite) fullPass() load {
	passes := make([]load, 1+clusterPasses)
	for i := range passes {
		passes[i] = c.measure(func() time.Duration {
			report, cost := c.run("apply", clusterSettings)
			requireInSync(report, len(c.machines))
			return cost.cpu
		})
		require(passes[i].asked.writes == 0, "a full pass wrote to Ironic")
	}
	return slices.SortedFunc(slices.Values(passes[1:]), func(a, b load) int { return cmp.Compare(a.wall, b.wall) })[clusterPasses/2]
}

func (c *clusterSite) quietMinute(d *daemon) load {
	status := c.repo.git("rev-parse", statusRef)
	l := c.measureDaemon(d, func() { time.Sleep(time.Minute) })
	require(l.asked.writes == 0 && c.repo.git("rev-parse", statusRef) == status, "a quiet minute wrote to Ironic or Git")
	return l
}

// grantedReimage returns the files that give some machines another image, with the grant for that.
func (c *clusterSite) grantedReimage(chosen []machine, iso string) map[string]string {
	change := map[string]string{}
	for _, m := range chosen {
		maps.Copy(change, m.declared(fmt.Sprintf("image: {url: %q, format: live-iso}", iso)))
	}
	checkout := filepath.Join(c.dir, "checkout")
	output(c.repo.command("worktree", "add", "--detach", checkout, mainRef))
	writeFiles(checkout, change)
	grant := exec.Command(c.binary, "grant", "-c", c.configure("", clusterSettings), "--dir", filepath.Join(checkout, "hosts"), "--all")
	change["hosts/grant.yaml"] = output(grant) + "\n"
	return change
}

// rollout lasts from the push until every host is in sync again. The chosen machines are the first ones.
func (c *clusterSite) rollout(d *daemon, chosen []machine, iso string, change map[string]string) load {
	l := c.measureDaemon(d, func() {
		d.push(change)
		await("the rollout", 15*time.Minute, 250*time.Millisecond, func() bool {
			return !slices.ContainsFunc(chosen, func(m machine) bool { return m.State().Running != iso })
		})
		d.awaitInSync()
	})
	c.api.requireNodes(len(c.machines), "active")
	for _, m := range c.machines[len(chosen):] {
		require(m.State().Writes == 0, "%s is no part of the rollout, and its BMC was written to", m.Name())
	}
	return l
}
