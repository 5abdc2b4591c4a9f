//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/lab"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

// restoreStatus puts the status branch back to a commit that fetchStatus gave.
func (r *repository) restoreStatus(commit string) {
	r.site.t.Helper()
	r.git("push", "--force", "origin", commit+":refs/heads/"+r.statusBranch())
}

func TestRestoringIronicsDatabase(t *testing.T) {
	t.Parallel()
	var backup []byte
	tellTogether(t, "", []event{
		func(ironic *lab.IronicServer) (err error) { backup, err = ironic.BackUpDatabase(); return err },
		func(ironic *lab.IronicServer) error { return ironic.RestoreDatabase(backup) },
	}, map[string]story{
		"alone":                  func(s *site, next func()) { restoreLosesNothing(s, next, false) },
		"with the status branch": func(s *site, next func()) { restoreLosesNothing(s, next, true) },
	})
}

// restoreLosesNothing follows the procedure in docs/operations.md.
func restoreLosesNothing(s *site, next func(), withStatus bool) {
	spare, reimaged := s.addQuick("spare", "live.iso"), s.addQuick("reimaged", "live.iso")
	spare.Online = new(false)
	s.apply()
	before := s.repository.fetchStatus()
	next()
	spare.Online, reimaged.Image = new(true), s.image("v2.iso")
	s.grant()
	s.converge()

	next()
	untouched := s.watch(spare, reimaged)
	if withStatus {
		s.repository.restoreStatus(before)
	}
	r := s.apply().expect("blocked wipe-not-granted", spare)
	if !s.person.node(spare.name).Maintenance {
		s.t.Error("nothing keeps the power sync from switching the spare off")
	}
	if withStatus {
		mentions(s.t, strings.Join(r.expect("blocked wipe-not-granted", reimaged).Notices, "\n"), "gone back in time")
	}
	spare.ExternallyProvisioned, reimaged.ExternallyProvisioned = true, withStatus
	s.converge()
	untouched()
	s.quiet()
}

func TestARestoredStatusBranchRepeatsNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	sold, rebooted := s.addQuick("sold", "live.iso"), s.addRunning("rebooted")
	s.converge()
	before := s.repository.fetchStatus()
	sold.State, rebooted.Reboot = inventory.Retired, "1"
	s.grant()
	s.converge()
	sold.machine.Change(func(m *sim.State) { m.Root, m.On = "the next owner's", true })

	s.repository.restoreStatus(before)
	untouched := s.watch(s.hosts...)
	r := s.apply().expect("blocked wipe-not-granted", sold).expect("in-sync", rebooted)
	mentions(t, r.of(sold).Grant.Contents, "unknown")
	untouched()
	if s.person.hasNode(sold.name) {
		t.Error("the next owner's machine has been enrolled")
	}
	s.quiet()
}

func TestAJournalThatHasLostAMachineDoesNotTakeItForNew(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*site){
		"one file": func(s *site) {
			branch := s.repository.git("branch", "--show-current")
			s.repository.git("checkout", "--detach", s.repository.fetchStatus())
			s.repository.git("rm", s.repository.git("grep", "-l", s.name+"-gone", "journal/hosts"))
			s.repository.git("commit", "-m", "Tidy up")
			s.repository.restoreStatus("HEAD")
			s.repository.git("checkout", branch)
		},
		"all of it": loseOwnState,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, siteOptions{})
			s.addRunning("other")
			h := s.addRunning("gone")
			s.converge()
			h.State, h.Reason = inventory.Abandoned, "lent out"
			s.converge()
			h.machine.PowerOff()
			s.undeclare(h)
			s.converge()

			lose(s)
			s.converge()
			h.Spec = inventory.Spec{BMC: h.BMC, InspectionMode: inventory.InspectDisabled}
			s.declare(h)
			untouched := s.watch(h)
			s.apply().expect("blocked wipe-not-granted", h)
			untouched()
		})
	}
}
