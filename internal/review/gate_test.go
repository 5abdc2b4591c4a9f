package review

import (
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/forge/forgetest"
	"github.com/metalsync/metalsync/internal/sim"
)

func (s *site) reimageBoth() files {
	return files{"hosts/fleet.yaml": "# Rack 1\n" + s.declare("a", "v2.qcow2") + s.declare("b", "v2.qcow2")}
}

// bmcFaults are the ways in which host b's BMC goes unread. Each returns its cure.
var bmcFaults = map[string]func(*site) (cure func()){
	"dead": func(s *site) func() {
		machine := s.world.Hosts["b"].Machine
		machine.SetFaults(sim.Faults{Down: true})
		return func() { machine.SetFaults(sim.Faults{}) }
	},
	"dead, as Ironic has noticed": func(s *site) func() {
		machine := s.world.Hosts["b"].Machine
		machine.SetFaults(sim.Faults{Down: true})
		s.world.Ironic.Change("b", func(n *sim.Node) {
			n.Maintenance, n.Fault, n.PowerState = true, "power failure", ""
			n.MaintenanceReason = "During sync_power_state, max retries exceeded"
		})
		return func() { machine.SetFaults(sim.Faults{}) }
	},
}

func TestDeadBMCIsCountedAndNotWaitedFor(t *testing.T) {
	for name, breakBMC := range bmcFaults {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, forgetest.Gitea)
			n := s.open(s.reimageBoth())
			s.round()
			grant := s.grantIn(n)

			cure := breakBMC(s)
			s.restart()
			s.settle()
			s.expectStatus(n, "failure", "2 hosts need")
			if now := s.grantIn(n); now["hosts/grant.yaml"] != grant["hosts/grant.yaml"] {
				t.Fatalf("without the BMC the grant is\n%s\nand with it\n%s", now, grant)
			}
			s.push(n, grant)
			s.round()
			s.expectStatus(n, "success", "2 hosts lose")
			s.expectComment(n, "planned from the journal, to go ahead when the BMC can be read:** `b`")

			s.merge(n)
			s.settle()
			s.world.Expect(s.reviewer.view.Report, map[string]string{"a": "in-sync", "b": "unknown bmc-unreachable"})
			cure()
			s.settle()
			s.expectComment(n, "Merged and rolled out")
		})
	}
}

func TestSnapshotFromTheJournalHasTheGrantOfADeadBMC(t *testing.T) {
	s := newSite(t, forgetest.Gitea)
	s.commitToMain(s.reimageBoth())
	s.settle()
	want := s.reviewer.view.Report.Host("b").Grant
	bmcFaults["dead"](s)
	s.restart()
	s.settle()
	snapshot := s.reviewer.view.Snapshot
	if got := snapshot.FromJournal().Report.Host("b").Grant; got == nil || got.Token != want.Token || snapshot.Report.Host("b").Grant != nil {
		t.Fatalf("the grant is %+v, want %+v, and none in the live report", got, want)
	}
}

func TestGrantedHostThatCannotBePlannedIsCounted(t *testing.T) {
	s := newSite(t, forgetest.Gitea)
	n := s.open(s.reimageBoth())
	s.round()
	s.push(n, s.grantIn(n))
	s.world.Ironic.Change("b", func(n *sim.Node) { n.Maintenance, n.MaintenanceReason = true, "new fans" })
	s.settle()
	s.expectStatus(n, "success", "1 host cannot be planned yet, and may lose disks under a grant")
	s.expectComment(n, "1 host loses", "once nothing stops the work:** `b`")
}

func TestStatusFailsForAHostThatIsNewlyBlocked(t *testing.T) {
	const lacking = "  ironic: {interfaces: {raid: no-such-raid}}\n"
	s := newSite(t, forgetest.Gitea)
	added := s.open(files{"hosts/c.yaml": s.declare("c", "v1.qcow2") + lacking + s.declare("d", "v1.qcow2") + lacking})
	wrongMAC := strings.Replace(s.declare("a", "v1.qcow2"), s.world.Hosts["a"].BootMACAddress, "52:54:00:aa:bb:cc", 1)
	edited := s.open(files{"hosts/fleet.yaml": wrongMAC + s.declare("b", "v1.qcow2")})
	s.round()
	s.expectStatus(added, "failure", "2 hosts would be blocked")
	s.expectComment(added, "**2 hosts would be blocked.**", "no-such-raid", "!No host is changed")
	s.expectStatus(edited, "failure", "1 host would be blocked")

	// A host that is blocked already does not hold up other changes to it.
	s.merge(edited)
	s.settle()
	labelled := strings.Replace(wrongMAC, "spec:", "  labels: {rack: r1}\nspec:", 1)
	n := s.open(files{"hosts/fleet.yaml": labelled + s.declare("b", "v1.qcow2")})
	s.round()
	s.expectStatus(n, "success", "")
}
