//go:build e2e && machines && linux

package machines

import (
	"fmt"
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/lab/machines"
	"github.com/metalsync/metalsync/inventory"
)

// callOff grants a change, and takes it back while it waits for a window. The grant stays in Git.
func (s *site) callOff(h *host, change func()) {
	s.t.Helper()
	before := h.Spec
	s.configure(fmt.Sprintf(`rollout: {windows: [{schedule: "0 %d * * *", duration: 1h}]}`, time.Now().UTC().Add(12*time.Hour).Hour()))
	change()
	s.grant(h)
	s.apply().expect(h, "working waiting-window")
	h.Spec = before
	if stale := s.converge().StaleGrants; len(stale) != 1 {
		s.t.Errorf("the stale grants are %+v", stale)
	}
	s.configure("")
}

func TestAGrantThatWasCalledOffDoesNotFitTheSameEditAgain(t *testing.T) {
	s := newSite(t, sharedLab(t))
	h := s.adopt(machines.Spec{})
	h.ExternallyProvisioned = true
	untouched := h.watch()

	edit := func() { h.Image, h.ExternallyProvisioned = s.image("b"), false }
	s.callOff(h, edit)
	edit()
	s.apply(untouched).expect(h, "blocked wipe-not-granted")
	h.expectRuns("a")
}

func TestAGrantThatWasCalledOffDoesNotFitOtherDrift(t *testing.T) {
	s := newSite(t, sharedLab(t))
	h := s.add(machines.Spec{})
	h.Image, h.Online = s.image("live"), new(true)
	s.converge()
	h.expectRuns("live")

	untouched := h.watch()
	s.callOff(h, func() { h.BootMode = "legacy" })
	untouched()

	must(t, h.EjectMedia())
	untouched = h.watch()
	s.apply(untouched).expect(h, "drifted needs-reimage")
	h.expectDataKept()
}

func TestAGrantForTheRootDiskCoversNoLaterEditThatCostsMore(t *testing.T) {
	s := newSite(t, sharedLab(t))
	h := s.adopt(smallData)
	untouched := h.watch()
	h.Image = s.image("b")
	mentions(t, s.grant(h), "disks are kept")

	s.story("a deploy step that erases every disk")
	h.DeploySteps = []inventory.DeployStep{{Interface: "deploy", Step: "erase_devices_metadata", Priority: 90}}
	mentions(t, s.apply(untouched).expect(h, "blocked wipe-not-granted").Grant.Loses, "every disk")

	s.story("a property that chooses the data disk")
	h.DeploySteps = nil
	// Without either edit the grant fits, so it is the edits that block the host.
	mentions(t, s.plan(), "steps-planned")
	h.Ironic.Properties = map[string]any{"root_device": map[string]any{"serial": h.Data.Serial}}
	s.apply(untouched).expect(h, "blocked wipe-not-granted")
}

func TestASpareThatWasInstalledDuringAHoldIsNotDeployedOver(t *testing.T) {
	s := newSite(t, sharedLab(t))
	h := s.add(machines.Spec{})
	s.converge()
	h.Image, h.Online, h.RootDeviceHints = s.image("a"), new(true), hintFor(h.Root)
	h.Hold = &inventory.Hold{Reason: "on loan", Until: time.Now().Add(24 * time.Hour).Truncate(time.Second)}
	s.apply().expect(h, "held on-hold")

	h.installByHand("b")
	untouched := h.watch()
	s.apply().expect(h, "held on-hold")
	h.Hold.Until = time.Now().Truncate(time.Second)
	s.apply(untouched).expect(h, "blocked wipe-not-granted")
	h.expectRuns("b")
}

func TestRestoringTheDatabaseAndTheStatusBranchDeploysNothingAgain(t *testing.T) {
	s := newSite(t, ownLab(t, ""))
	spare, old := s.add(machines.Spec{}), s.adopt(machines.Spec{})
	old.ExternallyProvisioned = true
	s.converge()
	database, err := s.lab.Ironic.BackUpDatabase()
	must(t, err)
	status := s.statusCommit()

	s.story("after the backup, a spare is deployed and another host is reimaged")
	spare.Image, spare.Online, spare.RootDeviceHints = s.image("a"), new(true), hintFor(spare.Root)
	old.Image, old.ExternallyProvisioned = s.image("b"), false
	s.grant(old)
	s.converge()
	spare.expectRuns("a")
	old.expectRuns("b")

	s.story("both are restored, for an agent that remembers nothing later")
	spareUntouched, oldUntouched := spare.watch(), old.watch()
	must(t, s.lab.Ironic.RestoreDatabase(database))
	s.restoreStatus(status)
	r := s.apply(spareUntouched, oldUntouched)
	r.expectTrouble(spare)
	r.expectTrouble(old)
}
