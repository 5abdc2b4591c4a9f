package scenario

import (
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

// uncleanedPool returns a world whose one free node keeps what its tenants leave.
func uncleanedPool(t *testing.T) (*World, *Host) {
	w := New(t, sim.IronicOptions{})
	a := addPooled(w, "a")
	a.AutomatedCleaningMode = inventory.CleanDisabled
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	return w, a
}

func TestATenancyBehindACrashCostsNoData(t *testing.T) {
	t.Parallel()
	for name, story := range map[string]func(*testing.T) *World{
		"enrolment": func(t *testing.T) *World {
			w := New(t, sim.IronicOptions{})
			addPooled(w, "a").AutomatedCleaningMode = inventory.CleanDisabled
			return w
		},
		"BIOS":         func(t *testing.T) *World { w, a := uncleanedPool(t); a.BIOS = turboOn(); return w },
		"reinspection": func(t *testing.T) *World { w, a := uncleanedPool(t); a.Reinspect = "1"; return w },
		"joining": func(t *testing.T) *World {
			w, a := running(t, sim.IronicOptions{})
			a.State, a.AutomatedCleaningMode = inventory.Pooled, inventory.CleanDisabled
			w.Grant()
			return w
		},
		"an owed wipe": func(t *testing.T) *World {
			w := pool(t, "a")
			failCleaningAfterTenant(w)
			w.Hosts["a"].AutomatedCleaningMode = inventory.CleanDisabled
			w.Apply()
			w.Grant()
			return w
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var tenancies int
			for n, died := 1, true; died; n++ {
				w := story(t)
				// No tenant can come before the verb that ends in available.
				verbs := func() int { return timesAsked(w, "a provide") + timesAsked(w, "a deleted") }
				before, moment := verbs(), atMoment(n)
				died = applyUntilKilled(w, func() bool { return verbs() > before && moment() }) == nil
				w.Sleep(10 * time.Minute)
				a, nova := w.Hosts["a"], tenant{w, "a"}
				if _, found := w.Ironic.Node("a"); !found || !nova.reserve() {
					continue
				}
				tenancies++
				nova.must(nova.deploy() && nova.leave())
				a.RAID = mirrored()
				if host := w.Apply().Host("a"); a.Machine.State().Data != "tenant" || host.ReasonCode() != drift.ReasonWipeNotGranted {
					t.Fatalf("after a kill at moment %d it holds %q, and is %s: %q", n, a.Machine.State().Data, host.Reason, w.Writes(0))
				}
			}
			if tenancies < 2 {
				t.Errorf("the tenant got in %d times", tenancies)
			}
		})
	}
}

func TestAPooledHostIsInSyncAfterACrashOnlyOnceItIsOffered(t *testing.T) {
	t.Parallel()
	afterEveryKill(t, func() (*World, func(*drift.Report)) {
		w := New(t, sim.IronicOptions{})
		addPooled(w, "a")
		return w, func(report *drift.Report) {
			w.Expect(report, verdicts{"a": "in-sync"})
			expectOffered(w, "a")
		}
	})
}

func TestAMachineThatRunsATenantWhomIronicForgotIsNotOffered(t *testing.T) {
	t.Parallel()
	w := pool(t, "a")
	backup := w.Ironic.BackUpDatabase()
	moveIn(w, "a")
	w.Apply()
	w.Ironic.RestoreDatabase(backup)
	harmless(w)
	w.Expect(w.Apply(), verdicts{"a": "blocked in-use"})
	w.Hosts["a"].Reinspect = "1"
	w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
	if n := nodeOf(w, "a"); !n.Maintenance {
		t.Errorf("the node is %+v", n)
	}
	w.Quiet()
}

func TestAFailedCleaningThatLeftNoErrorIsNotOfferedDirty(t *testing.T) {
	t.Parallel()
	w := pool(t, "a")
	failCleaningAfterTenant(w)
	person, uuid := tenant{w, "a"}, nodeOf(w, "a").UUID
	w.Must(w.Client().ClearMaintenance(t.Context(), uuid))
	person.must(person.verb("manage"))
	w.Must(w.Client().Power(t.Context(), uuid, "power off"))
	w.Sleep(time.Minute)
	w.Expect(applyReadOnly(w), verdicts{"a": "blocked wipe-not-granted"})
	w.Grant()
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	if expectOffered(w, "a"); w.Hosts["a"].Machine.State().Data != "" {
		t.Error("the next tenant finds the last one's data")
	}
}

func TestTheCleaningModeOfAFreeNodeDoesNotWaitForAnotherChange(t *testing.T) {
	t.Parallel()
	w := pool(t, "a")
	a, nova := w.Hosts["a"], moveIn(w, "a")
	nova.must(nova.leave())
	a.RAID = mirrored()
	for _, a.AutomatedCleaningMode = range []inventory.CleaningMode{inventory.CleanDisabled, inventory.CleanMetadata} {
		w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
		expectOffered(w, "a")
		w.Quiet()
	}
}

func TestANodeThatIsReleasedDuringOurWorkIsStillCleanedAfterTenants(t *testing.T) {
	t.Parallel()
	w := pool(t, "a")
	w.Hosts["a"].BIOS = turboOn()
	applyUntilKilled(w, func() bool { return timesAsked(w, "a provide") == 2 })
	w.Hosts["a"].State = inventory.Released
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	expectOffered(w, "a")
}

func TestAWatchedNodeThatNoSchedulerCanTakeIsNotInSync(t *testing.T) {
	t.Parallel()
	w := New(t, sim.IronicOptions{})
	addPooled(w, "a")
	seedNode(w, "a", "manageable", func(n *sim.Node) { n.ResourceClass = "small" })
	w.Expect(applyReadOnly(w), verdicts{"a": "drifted watched"})
	w.Ironic.Change("a", func(n *sim.Node) { n.InstanceUUID = "7e4a4700" + n.UUID[8:] })
	w.Expect(applyReadOnly(w), verdicts{"a": "drifted watched"})
}

func TestATenantsFailureStaysInViewWhileItsPowerChanges(t *testing.T) {
	t.Parallel()
	w := pool(t, "a")
	w.Hosts["a"].Machine.SetFaults(sim.Faults{FailDeployStep: true})
	tenant{w, "a"}.deploy()
	w.Expect(w.Apply(), verdicts{"a": "stuck deploy-failed"})
	w.Must(w.Client().Power(t.Context(), nodeOf(w, "a").UUID, "power on"))
	w.Expect(w.Apply(), verdicts{"a": "stuck deploy-failed"})
}

func TestARevertTakesBackASystemThatWasPooledByMistake(t *testing.T) {
	t.Parallel()
	for _, losesJournal := range []bool{false, true} {
		s := underMetal3(t, "static")
		s.takeOver("static")
		untouched(s.World)
		before := s.Files["static.yaml"]
		s.annotate("static", "metalsync.io/state: pooled")
		if s.expect("static", "in-sync"); s.node("static").Protected {
			t.Fatal("a tenant's system is protected")
		}
		s.Quiet()
		if losesJournal {
			s.DeleteRef(StatusRef)
		}
		s.Files["static.yaml"] = before
		if got := s.expect("static", "in-sync"); !s.node("static").Protected || warns(got, "someone else") {
			t.Errorf("the node is %+v, with %q", s.node("static"), got.Warnings)
		}
		s.Quiet()
	}
}
