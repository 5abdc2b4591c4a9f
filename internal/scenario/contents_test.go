package scenario

import (
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

func TestDistrustCoversMachinesSeenBeforeItWasSet(t *testing.T) {
	for _, observe := range []bool{true, false} {
		w := New(t, sim.IronicOptions{})
		a := w.Add("a", "", sim.MachineSpec{Root: "theirs", Data: "ceph"})
		a.State, w.Options.Observe = inventory.Manageable, observe
		harmless(w)
		w.Apply()
		a.State, a.Image = "", w.Image("v1.qcow2")
		w.Options.Observe, w.Options.Policy.DistrustNew = false, true
		w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
		w.Quiet()
		w.Fleet.OnHarm(nil)
		w.Grant()
		w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
	}
}

func TestAnIPMIMachineFoundRunningAgainIsLeftAlone(t *testing.T) {
	for name, leave := range map[string]func(*World, *Host){
		"abandoned": func(w *World, a *Host) {
			a.State, a.Reason = inventory.Abandoned, "dead"
			w.Expect(w.Apply(), verdicts{"a": "in-sync"})
			a.State, a.Reason = "", ""
		},
		"lost": func(w *World, _ *Host) { w.Ironic.EraseDatabase() },
	} {
		t.Run(name, func(t *testing.T) {
			w := New(t, sim.IronicOptions{IPMI: true})
			a := w.Add("a", "", sim.MachineSpec{})
			a.BMC.Address = a.Machine.IPMIAddress()
			a.Online = new(false)
			a.AutomatedCleaningMode = inventory.CleanDisabled
			w.Expect(w.Apply(), verdicts{"a": "in-sync"})
			leave(w, a)
			a.Machine.Change(func(s *sim.State) { s.Root = "theirs" })
			a.Machine.PowerOn()
			harmless(w)
			w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
			w.Quiet()
		})
	}
}

func TestARunningMachineIsLeftAloneWhenItsIdleNodeIsTakenOver(t *testing.T) {
	for _, c := range []struct{ state, power string }{{"manageable", "power off"}, {"available", ""}, {"inspect failed", "power on"}} {
		t.Run(c.state, func(t *testing.T) {
			w := New(t, sim.IronicOptions{})
			a := w.Add("a", "", sim.MachineSpec{On: true, Root: "theirs"})
			a.TakeOver = true
			a.Online = new(false)
			a.AutomatedCleaningMode = inventory.CleanDisabled
			seedNode(w, "a", c.state, func(node *sim.Node) { node.PowerState = c.power })
			harmless(w)
			w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
			w.Quiet()
		})
	}
}

func TestAMachineFirstSeenRunningIsLeftAlone(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	a := w.Add("a", "v1.qcow2", sim.MachineSpec{On: true, Root: "theirs"})
	b := w.Add("b", "", sim.MachineSpec{On: true, Root: "theirs"})
	b.Online, b.AutomatedCleaningMode = new(false), inventory.CleanDisabled
	untouched(w)
	blocked := verdicts{"a": "blocked wipe-not-granted", "b": "blocked wipe-not-granted"}
	w.Commit()
	w.Expect(w.Plan().Report, blocked)
	w.Expect(w.Apply(), blocked)
	a.Machine.PowerOff()
	w.Expect(w.Apply(), blocked)
	w.Quiet()
}

func TestPolicyCanDistrustNewMachines(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	w.Options.Policy.DistrustNew = true
	w.Add("a", "v1.qcow2", sim.MachineSpec{Root: "theirs"})
	untouched(w)
	w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
}

func TestAbandonedMachinesAreNeverTakenForEmpty(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	a.Machine.SetFaults(sim.Faults{Down: true})
	a.State, a.Reason = inventory.Abandoned, "dead"
	untouched(w)
	report := applyAsPlanned(w)
	w.Expect(report, verdicts{"a": "in-sync"})
	if report.Ended[0].Erased != "nothing was erased" || report.Ended[0].Power != "unconfirmed" {
		t.Fatalf("%+v", report.Ended)
	}
	a.Machine.SetFaults(sim.Faults{})
	w.Expect(w.Apply(), verdicts{"a": "drifted came-back"})
	a.Machine.PowerOff()
	again := *a
	again.State, again.Reason = "", ""
	w.Hosts["again"] = &again
	w.Expect(w.Apply(), verdicts{"a": "in-sync", "again": "blocked wipe-not-granted"})
	delete(w.Hosts, "a")
	w.Expect(w.Apply(), verdicts{"again": "blocked wipe-not-granted"})
	w.Quiet()
}

func TestRetiringAMachineThatLeftUnwipedWipesIt(t *testing.T) {
	for _, left := range []inventory.State{inventory.Abandoned, inventory.Released} {
		t.Run(string(left), func(t *testing.T) {
			w, a := running(t, sim.IronicOptions{})
			a.State = left
			if left == inventory.Abandoned {
				a.Reason = "dead"
			}
			w.Expect(w.Apply(), verdicts{"a": "in-sync"})
			w.Ironic.EraseDatabase()
			a.State, a.Reason = inventory.Retired, ""
			w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
			w.Grant()
			report := w.Apply()
			w.Expect(report, verdicts{"a": "in-sync"})
			if len(report.Ended) != 2 {
				t.Fatalf("%+v", report.Ended)
			}
			if got := a.Machine.State(); got.On || got.Data != "" {
				t.Fatalf("%+v", got)
			}
			w.Quiet()
		})
	}
}

func TestAnotherOwnersFailureEndsWithItsNextDeployment(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	a := w.Add("a", "v1.qcow2", sim.MachineSpec{On: true, Root: "v1", Data: "ceph"})
	seedNode(w, "a", "clean failed", nil)
	w.Expect(w.Apply(), verdicts{"a": "stuck clean-failed"})
	w.Sleep(time.Hour)
	w.Ironic.Change("a", func(node *sim.Node) {
		node.ProvisionState = "active"
		node.InstanceInfo = map[string]any{"image_source": a.Image.URL}
	})
	if host := w.Apply().Host("a"); host.Verdict != drift.InSync || host.WipeOwed || host.FirstError != "" {
		t.Errorf("%+v", host)
	}
	a.TakeOver, a.Image = true, w.Image("v2.qcow2")
	w.Apply()
	w.Grant()
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	if a.Machine.State().Data != "ceph" {
		t.Fatal("a root reimage erased the data disks")
	}
}

func TestARedeployJustAfterServicingIsNoticed(t *testing.T) {
	for name, service := range map[string]func(*World, *Host){
		"ours": func(w *World, a *Host) {
			a.BIOS = sriovOn()
			dieAfter(w, "a service")
			w.Sleep(10 * time.Minute)
		},
		"someone else's": func(w *World, _ *Host) {
			w.Ironic.Change("a", func(n *sim.Node) { n.ProvisionState = "service hold" })
			w.Expect(w.Apply(), verdicts{"a": "blocked hands-off"})
			w.Ironic.Change("a", func(n *sim.Node) { n.ProvisionState = "active" })
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, a := running(t, withServicing)
			service(w, a)
			rebuildByHand(w, "a")
			w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
			w.Quiet()
		})
	}
}

func TestASpareThatWasBootedOutOfItsRamdiskIsInUse(t *testing.T) {
	w := New(t, sim.IronicOptions{Microversion: sim.Ironic29Microversion, FastTrack: true})
	a := w.Add("a", "", sim.MachineSpec{})
	w.Apply()
	a.Image, a.Hold = w.Image("v1.qcow2"), &inventory.Hold{Reason: "lent out", Until: w.Now().Add(48 * time.Hour)}
	w.Expect(w.Apply(), verdicts{"a": "held on-hold"})
	// No reading finds it off: a restart takes seconds.
	a.Machine.PowerOff()
	a.Machine.Change(func(s *sim.State) {
		s.Root, s.Media, s.On = "theirs", "", true
		s.BootTarget, s.BootEnabled = "Hdd", "Continuous"
	})
	harmless(w)
	w.Sleep(24 * time.Hour)
	w.Apply()
	w.Sleep(24 * time.Hour)
	w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
	w.Quiet()
}
