package scenario

import (
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

func switchOff(h *Host) { h.Machine.Change(func(s *sim.State) { s.On = false }) }

// wantTenantsImage makes a host ask for the image by which its tenant's system could pass for ours.
func wantTenantsImage(w *World, h *Host) {
	h.State, h.Image, h.Online = inventory.Active, w.Image("tenant.qcow2"), new(true)
}

// expectLeftToTenant applies, and fails unless a waits for a tenant whose node is not protected.
func expectLeftToTenant(w *World) {
	w.T.Helper()
	report := w.Apply()
	w.Expect(report, verdicts{"a": "working waiting-tenant"})
	if n := nodeOf(w, "a"); n.Protected || report.Host("a").Grant != nil {
		w.T.Fatalf("the tenant's node is %+v, and reported as %+v", n, report.Host("a"))
	}
	w.Quiet()
}

func TestATenantWhoComesBeforeAJoinIsRevertedKeepsTheMachine(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		verb         string
		arrives      func(tenant) bool
		losesJournal bool
	}{
		"reserving":           {"a deleted", tenant.reserve, false},
		"deploying":           {"a deleted", tenant.startDeploy, false},
		"deployed":            {"a deleted", tenant.deploy, false},
		"with a lost journal": {"a deleted", tenant.deploy, true},
		"on a new machine":    {"a provide", tenant.deploy, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := New(t, sim.IronicOptions{})
			a := w.Add("a", "tenant.qcow2", sim.MachineSpec{})
			if c.verb == "a deleted" {
				w.Expect(w.Apply(), verdicts{"a": "in-sync"})
			}
			a.State = inventory.Pooled
			w.Grant()
			dieAfter(w, c.verb)
			w.Sleep(10 * time.Minute)
			nova := tenant{w, "a"}
			nova.must(c.arrives(nova))
			if c.losesJournal {
				w.DeleteRef(StatusRef)
			}
			a.State = inventory.Active
			w.Expect(w.Apply(), verdicts{"a": "working waiting-tenant"})
			w.Sleep(10 * time.Minute)
			expectLeftToTenant(w)
		})
	}
}

func TestAJoinThatIsRevertedBeforeAnyTenantEndsAsOurOwnHost(t *testing.T) {
	t.Parallel()
	afterEveryKill(t, func() (*World, func(*drift.Report)) {
		w, a := running(t, sim.IronicOptions{})
		a.State = inventory.Pooled
		w.Grant()
		return w, func(*drift.Report) {
			w.Grant()
			report := w.Apply()
			if w.Expect(report, verdicts{"a": "in-sync"}); !nodeOf(w, "a").Protected || report.Pools != nil {
				t.Errorf("the node is %+v, and the pools %+v", nodeOf(w, "a"), report.Pools)
			}
		}
	}, func(w *World) { w.Hosts["a"].State = inventory.Active })
}

func TestAHungDeploymentIsNotUndeployedIntoAPoolBeforeItsTagCanSaySo(t *testing.T) {
	t.Parallel()
	w := New(t, sim.IronicOptions{})
	a := w.Add("a", "v1.qcow2", sim.MachineSpec{})
	dieAfter(w, "a active")
	a.Machine.SetFaults(sim.Faults{HangInStep: true})
	w.ApplyFor(5 * time.Minute)
	a.State = inventory.Pooled
	w.Sleep(2 * time.Hour)
	w.Grant()
	w.Expect(applyReadOnly(w), verdicts{"a": "stuck overdue"})
}

func TestATenantOutlastsTheLossOfANodeThatIsLeavingItsPool(t *testing.T) {
	t.Parallel()
	for _, goal := range []inventory.State{inventory.Active, inventory.Available} {
		t.Run(string(goal), func(t *testing.T) {
			t.Parallel()
			w := pool(t, "a")
			a := w.Hosts["a"]
			moveIn(w, "a")
			if a.State = goal; goal == inventory.Active {
				wantTenantsImage(w, a)
			}
			expectLeftToTenant(w)
			harmless(w)
			w.Ironic.EraseDatabase()
			expectLeftToTenant(w)
		})
	}
}

func TestARestoredNodeIsNotOfferedWithWhatATenantLeft(t *testing.T) {
	t.Parallel()
	for name, meanwhile := range map[string]func(*World){
		"at once":              func(*World) {},
		"after an empty one":   func(w *World) { w.Ironic.EraseDatabase(); w.Apply() },
		"after it was seen on": nil,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := pool(t, "a", "idle")
			a, backup := w.Hosts["a"], w.Ironic.BackUpDatabase()
			moveIn(w, "a")
			w.Apply()
			if meanwhile == nil {
				w.Ironic.RestoreDatabase(backup)
				w.Expect(w.Apply(), verdicts{"a": "blocked in-use", "idle": "in-sync"})
				switchOff(a)
			} else {
				switchOff(a)
				meanwhile(w)
				w.Ironic.RestoreDatabase(backup)
			}
			w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
			if nova := (tenant{w, "a"}); nova.reserve() || a.Machine.State().Data != "tenant" {
				t.Fatalf("the node is %+v, and the machine holds %q", nodeOf(w, "a"), a.Machine.State().Data)
			}
			w.Quiet()
			w.Grant()
			w.Expect(w.Apply(), verdicts{"a": "in-sync", "idle": "in-sync"})
			if expectOffered(w, "a"); a.Machine.State().Data != "" {
				t.Error("the next tenant finds the last one's data")
			}
			w.Quiet()
		})
	}
}

// Nothing tells a machine whose tenant has left from one whose tenant has switched it off.
func TestALostNodeWhoseTenantMayHaveLeftIsUsedUntilItIsUndeployed(t *testing.T) {
	t.Parallel()
	w := pool(t, "left", "off")
	left := moveIn(w, "left")
	moveIn(w, "off")
	w.Apply()
	left.must(left.leave())
	switchOff(w.Hosts["off"])
	w.Ironic.EraseDatabase()
	expectPools(t, w.Apply(), drift.Pool{ResourceClass: "small", Used: 2})
	left.must(left.leave())
	expectPools(t, w.Apply(), drift.Pool{ResourceClass: "small", Free: 1, Used: 1})
	if expectOffered(w, "left"); w.Hosts["off"].Machine.State().Data != "tenant" {
		t.Error("the tenant who stayed has lost its data")
	}
	w.Quiet()
}

func TestARestoredNodeIsTakenOffOfferAlthoughItsHostIsHeldOrUnread(t *testing.T) {
	t.Parallel()
	for verdict, hinder := range map[string]func(*Host){
		"held on-hold":            func(h *Host) { h.Hold = &inventory.Hold{Reason: "a fan"} },
		"unknown bmc-unreachable": func(h *Host) { h.Machine.SetFaults(sim.Faults{Down: true}) },
	} {
		t.Run(verdict, func(t *testing.T) {
			t.Parallel()
			w := pool(t, "a", "idle")
			a, backup := w.Hosts["a"], w.Ironic.BackUpDatabase()
			moveIn(w, "a")
			w.Apply()
			switchOff(a)
			hinder(a)
			hinder(w.Hosts["idle"])
			w.Ironic.RestoreDatabase(backup)
			writes := a.Machine.State().Writes
			w.Expect(w.Apply(), verdicts{"a": verdict, "idle": verdict})
			if (tenant{w, "a"}).reserve() || nodeOf(w, "a").ProvisionState != "manageable" || a.Machine.State().Writes != writes {
				t.Fatalf("the node is %+v, after %q", nodeOf(w, "a"), w.Writes(0))
			}
			expectOffered(w, "idle")
			w.Quiet()

			a.Hold = nil
			a.Machine.SetFaults(sim.Faults{})
			w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
		})
	}
}
