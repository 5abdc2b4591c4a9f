package scenario

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

func TestAnUpgradedSiteIsClaimedBeforeAForkCanTakeIt(t *testing.T) {
	// Without a repository's name, the tags are those of release 1.
	w, a := running(t, sim.IronicOptions{})
	untouched(w)
	w.Options.Repository = "git.example.com/infra/fleet"
	w.Expect(w.Plan().Report, verdicts{"a": "in-sync"})
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	w.Quiet()
	a.Online = new(false)
	f := fork(w, false)
	f.Expect(f.Apply(), verdicts{"a": "blocked site-claimed"})
}

func TestAReimageThatBothStoresHaveForgottenIsNotRevertedIntoSync(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	restoreStatus, database := backUpStatus(w), w.Ironic.BackUpDatabase()
	a.Image = w.Image("v2.qcow2")
	w.Grant()
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	restoreStatus()
	w.Ironic.RestoreDatabase(database)
	untouched(w)
	w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
	a.Image = w.Image("v1.qcow2")
	w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
	a.Image, a.ExternallyProvisioned = w.Image("v2.qcow2"), true
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	w.Quiet()
}

func TestAGrantEndsWhileTheBMCCannotBeRead(t *testing.T) {
	for name, meanwhile := range map[string]func(*World, *Host){
		"it is called off": func(w *World, a *Host) {
			w.Expect(w.Apply(), verdicts{"a": "working wipe-limit"})
			a.Machine.SetFaults(sim.Faults{Down: true})
			a.BootMode = ""
			w.Apply()
			a.BootMode = inventory.Legacy
		},
		"it lapses": func(w *World, a *Host) {
			a.Machine.SetFaults(sim.Faults{Down: true})
			a.BootMode = ""
			w.Apply()
			w.Sleep(8 * 24 * time.Hour)
			a.BootMode = inventory.Legacy
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, a := running(t, sim.IronicOptions{})
			harmless(w)
			w.Options.Policy.WipesPerHour = 0
			a.BootMode = inventory.Legacy
			grantOffered(w, "a")
			meanwhile(w, a)
			a.Machine.SetFaults(sim.Faults{})
			w.Options.Policy.WipesPerHour = 1
			w.Sleep(time.Hour)
			w.Expect(w.Apply(), verdicts{"a": "drifted needs-reimage"})
		})
	}
}

func TestAHostWhoseReleaseIsRevertedSaysThatItIsOnlyWatched(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	untouched(w)
	warned := func() bool {
		return slices.ContainsFunc(w.Apply().Host("a").Warnings, func(text string) bool { return strings.Contains(text, "takeOver") })
	}
	if a.State = inventory.Released; warned() {
		t.Error("a released host is warned of")
	}
	if a.State = ""; !warned() {
		t.Error("nothing says that it is not managed again")
	}
	if a.TakeOver = true; warned() {
		t.Error("the warning outlasts the take-over")
	}
}

func TestAMachineIsKnownByThePortsOfANodeThatHasGone(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	a := w.Add("a", "v1.qcow2", sim.MachineSpec{Root: "theirs", Data: "theirs"})
	seedNode(w, "a", "available", func(n *sim.Node) { n.Name, n.DriverInfo["redfish_address"] = "theirs", "https://bmc.example.com" })
	harmless(w)
	delete(w.Hosts, "a")
	w.Apply()
	w.Ironic.EraseDatabase()
	w.Hosts["a"] = a
	w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
}

func TestAGrantLapsesBesideAFileThatIsNotOurs(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	w.Files["chart/service.yaml"] = "{{ if .Values.on }}\nkind: [Service\n"
	a := w.Add("a", "v1.qcow2", sim.MachineSpec{On: true, Root: "theirs"})
	harmless(w)
	w.Grant()
	delete(w.Hosts, "a")
	w.Apply()
	w.Sleep(8 * 24 * time.Hour)
	w.Hosts["a"] = a
	w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
}

func TestTheEndOfAHoldsMaintenanceLeavesAMachineInUseShielded(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	a := w.Add("a", "", sim.MachineSpec{})
	w.Apply()
	a.Hold = &inventory.Hold{Reason: "on loan", Maintenance: true}
	w.Apply()
	a.Machine.Change(func(s *sim.State) { s.On, s.Root, s.Running = true, "theirs", "theirs" })
	w.Apply()
	before := len(w.Ironic.Writes())
	a.Hold.Maintenance = false
	w.Apply()
	a.Machine.SetFaults(sim.Faults{Hang: true})
	if w.Apply(); slices.Contains(w.Writes(before), "a delete maintenance") {
		t.Errorf("wrote %q", w.Writes(before))
	}
}

func TestWhatKeepsBeingUndoneIsStuck(t *testing.T) {
	for name, undo := range map[string]func(*World, *Host){
		"protection": func(w *World, _ *Host) { w.Ironic.Change("a", func(n *sim.Node) { n.Protected = false }) },
		"a trait":    func(w *World, _ *Host) { w.Ironic.Change("a", func(n *sim.Node) { n.Traits = nil }) },
		"a port": func(w *World, _ *Host) {
			node, _ := w.Ironic.Node("a")
			ports, err := w.Client().Ports(w.T.Context(), node.UUID)
			w.Must(err)
			w.Must(w.Client().DeletePort(w.T.Context(), ports[0].UUID))
		},
		"secure boot": func(_ *World, a *Host) { a.Machine.Change(func(s *sim.State) { s.SecureBoot = false }) },
	} {
		t.Run(name, func(t *testing.T) {
			w := New(t, ironic29)
			a := w.Add("a", "v1.qcow2", sim.MachineSpec{})
			a.Ironic.Traits, a.BootMode = []string{"CUSTOM_GPU"}, inventory.UEFISecureBoot
			report := w.Apply()
			for range w.Options.Policy.Attempts + 1 {
				if report.Host("a").Verdict == drift.InSync {
					w.Sleep(time.Hour)
					undo(w, a)
					report = w.Apply()
				}
			}
			w.Expect(report, verdicts{"a": "stuck repair-repeats"})
			a.Retry = "1"
			w.Expect(w.Apply(), verdicts{"a": "in-sync"})
		})
	}
}

func TestAHostStaysUpWhenItsImageCouldNotBeHandedToTheRamdisk(t *testing.T) {
	w, a := running(t, ironic29)
	harmless(w)
	w.Options.Policy.DriverInfo["image_download_source"] = "htpp"
	a.Image = w.Image("v2.qcow2")
	w.Grant()
	w.Expect(w.Apply(), verdicts{"a": "blocked deploy-would-fail"})
}

func TestAnUndeployThatIronicGaveUpPointsToTheCleaningRunbook(t *testing.T) {
	w := New(t, sim.IronicOptions{Microversion: sim.NewestMicroversion, CleaningRunbook: "CUSTOM_CLEAN"})
	a := w.Add("a", "v1.qcow2", sim.MachineSpec{On: true, Root: "v1"})
	a.ExternallyProvisioned = true
	w.Apply()
	a.Image, a.ExternallyProvisioned = w.Image("v2.qcow2"), false
	w.Grant()
	report := w.Apply()
	if w.Expect(report, verdicts{"a": "stuck overdue"}); !strings.Contains(report.Host("a").Remedy, "ironic.traits") {
		t.Errorf("the remedy is: %s", report.Host("a").Remedy)
	}
}
