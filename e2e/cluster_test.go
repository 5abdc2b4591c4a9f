//go:build e2e

package e2e

import (
	"net/http"
	"slices"
	"testing"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/lab"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

// quickTakeOver has Ironic notice a dead conductor within 20 s, where it would take up to two minutes.
const quickTakeOver = `heartbeat_interval = 1
heartbeat_timeout = 15
check_provision_state_interval = 2
sync_local_state_interval = 2
[DEFAULT]
hash_ring_reset_interval = 1
`

// The subtests take turns on one cluster, whose start costs more than most of them.
func TestIronicOnMariaDB(t *testing.T) {
	t.Parallel()
	cluster := lab.StartCluster(t, 1, noPowerSync+quickTakeOver+smallPages+"api_workers = 1\n")
	t.Run("listings", func(t *testing.T) { listingsOnMariaDB(t, cluster) })
	t.Run("a second change within a second is seen", func(t *testing.T) { secondChangeIsSeen(t, cluster) })
	t.Run("a name that differs only in case is taken", func(t *testing.T) { nameIsTakenInAnyCase(t, cluster) })
	t.Run("a conductor dies", func(t *testing.T) { conductorDies(t, cluster) })
}

func newClusterSite(t *testing.T, cluster *lab.Cluster) *site {
	s := newSite(t, siteOptions{ironic: cluster.API, config: `{listen: "127.0.0.1:0", git: {poll: 1s}, schedule: "@every 24h", bmc: {powerSweep: 24h}}`})
	t.Cleanup(s.person.removeNodes)
	return s
}

// A casualty is a host that is in the middle of something when its conductor dies.
type casualty struct {
	*host
	// From the verb on, the fault keeps the node in the state.
	verb  string
	fault sim.Faults
	state string
	// wipes and data are how it must end.
	wipes int
	data  string
}

func addInService(s *site, name string) *host {
	h := s.add(name, "v1.qcow2", sim.MachineSpec{On: true, Root: s.image("v1.qcow2").URL, Data: "ceph"})
	h.ExternallyProvisioned, h.InspectionMode = true, inventory.InspectDisabled
	return h
}

// interrupt deploys a new image, and returns once each casualty hangs.
func interrupt(s *site, casualties ...casualty) {
	var inService []*host
	for _, c := range casualties {
		if c.ExternallyProvisioned {
			inService = append(inService, c.host)
		}
		c.ExternallyProvisioned, c.Image = false, s.image("v2.qcow2")
	}
	s.grant(inService...)
	s.proxy.setHooks(func(e exchange) http.HandlerFunc {
		for _, c := range casualties {
			if e.node == c.name && e.action() == c.verb {
				c.machine.SetFaults(c.fault)
			}
		}
		return nil
	}, nil)
	s.commit()
	for _, c := range casualties {
		s.person.awaitState(c.name, c.state)
	}
	s.proxy.setHooks(nil, nil)
}

// awaitRecovery waits until so many hosts are in sync. Meanwhile none may be, unless it runs its image.
func awaitRecovery(s *site, d *daemon, hosts int) {
	s.t.Helper()
	eventually(s.t, "the hosts have recovered", func() bool {
		inSync := int(d.metric("metalsync_hosts", `verdict="in-sync"`))
		arrived := slices.DeleteFunc(slices.Clone(s.hosts), func(h *host) bool { return h.machine.State().Running != h.Image.URL })
		if inSync > len(arrived) {
			s.t.Fatalf("%d hosts are in sync, though only %d run their image", inSync, len(arrived))
		}
		return inSync == hosts
	})
}

// The second conductor joins late, so that all the work is the first one's, whatever the nodes' UUIDs.
func conductorDies(t *testing.T, cluster *lab.Cluster) {
	s := newClusterSite(t, cluster)
	s.configure("{limits: {overdue: {deleting: 5s}}, rollout: {canary: 0, maxFailures: 10}}")
	bystander := addInService(s, "bystander")
	full := casualty{addInService(s, "full"), "active", sim.Faults{HangOnInsert: true}, "deploying", 1, ""}
	writing := casualty{addInService(s, "writing"), "active", sim.Faults{HangInStep: true}, "wait call-back", 0, "ceph"}
	leaving := casualty{addInService(s, "leaving"), "deleted", sim.Faults{HangOnReset: true}, "deleting", 0, "ceph"}
	s.commit()
	d := startDaemon(t, s.configFile())
	d.awaitInSync(4)
	fresh := casualty{s.add("new", "v2.qcow2", sim.MachineSpec{}), "active", sim.Faults{HangOnInsert: true}, "deploying", 1, ""}
	fresh.InspectionMode, full.Reimage = inventory.InspectDisabled, inventory.ReimageFull
	interrupt(s, fresh, full, writing)
	// Ironic waits only a minute for a BMC, so the undeploy must not hang while the others are being cleaned.
	interrupt(s, leaving)

	must(t, cluster.AddConductor())
	eventually(t, "the daemon shows the work", func() bool { return d.metric("metalsync_hosts", `verdict="in-sync"`) == 1 })
	dead, survivor := cluster.Conductors[0], cluster.Conductors[1]
	cluster.KillConductor(dead)
	casualties := []casualty{fresh, full, writing, leaving}
	for _, c := range casualties {
		c.machine.SetFaults(sim.Faults{})
	}
	awaitRecovery(s, d, 4)
	for _, c := range []casualty{fresh, full} {
		history, err := cluster.SQL("SELECT event FROM node_history JOIN nodes ON nodes.id = node_id WHERE name = '" + c.name + "'")
		must(t, err)
		mentions(t, history, "aborted due to conductor take over")
	}

	// Ironic frees the lock of an undeploy, and leaves the node in its state.
	eventually(t, "the undeploy is overdue", func() bool {
		return d.metric("metalsync_hosts", `reason="overdue"`) == 1 && s.person.node(leaving.name).Reservation == ""
	})
	// The journal trails the daemon's metrics by a push, and until then a plan takes the last steps for under way.
	var planned report
	eventually(t, "a plan shows no host at work", func() bool {
		planned = s.plan()
		return !slices.ContainsFunc(s.hosts, func(h *host) bool { return planned.of(h).Verdict == drift.Working })
	})
	stuck := planned.expect("in-sync", bystander, fresh.host, full.host, writing.host).expect("stuck overdue", leaving.host).of(leaving.host)
	mentions(t, stuck.Message+" "+stuck.Remedy, "deleting", "no conductor holds its lock", "Restart the conductor that now serves")
	cluster.KillConductor(survivor)
	must(t, cluster.StartConductor(survivor))
	awaitRecovery(s, d, 5)
	d.terminate()

	// The take-over has changed the running host's boot device, which only a full pass reads.
	s.converge()
	s.quiet()
	for _, c := range casualties {
		if got := c.machine.State(); got.Wipes != c.wipes || got.Data != c.data {
			t.Errorf("%s is left as %+v, after %q", c.name, got, s.proxy.verbs(c.name))
		}
	}
	if got := bystander.machine.State(); got.Resets != 0 || got.Data != "ceph" {
		t.Errorf("the running host is left as %+v", got)
	}
}
