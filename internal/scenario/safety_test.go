package scenario

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/pass"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

// untouched fails the test if any BMC is written to from now on.
func untouched(w *World) {
	before := map[*sim.Machine]int{}
	for _, machine := range w.Fleet.Machines() {
		before[machine] = machine.State().Writes
	}
	w.T.Cleanup(func() {
		for machine, writes := range before {
			if got := machine.State().Writes; got != writes {
				w.T.Errorf("%s: its BMC was written to %d times; Ironic got %q", machine.Name(), got-writes, w.Writes(0))
			}
		}
	})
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

func TestAGrantFromBeforeEnrolmentHolds(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	a := w.Add("a", "v1.qcow2", sim.MachineSpec{On: true, Root: "theirs", Data: "ceph"})
	w.Grant()
	w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
	if got := a.Machine.State(); got.Data != "ceph" || got.Running != a.Image.URL {
		t.Fatalf("%+v", got)
	}
}

func TestPolicyCanDistrustNewMachines(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	w.Options.Policy.DistrustNew = true
	w.Add("a", "v1.qcow2", sim.MachineSpec{Root: "theirs"})
	untouched(w)
	w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
}

func TestAFullReimageErasesEveryDiskAndNeedsItsOwnGrant(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	a.Image = w.Image("v2.qcow2")
	w.Grant()
	a.Reimage = inventory.ReimageFull
	report := w.Apply()
	if host := report.Host("a"); host.Reason != "wipe-not-granted" || host.Loses != drift.AllDisks || report.StaleGrants[0].Status != "void" {
		t.Fatalf("%+v", host)
	}
	w.Grant()
	w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
	if got := a.Machine.State(); got.Data != "" || got.Running != a.Image.URL {
		t.Fatalf("%+v", got)
	}
}

func TestSmallEditsNeverReimage(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	a := w.Add("a", "v1.qcow2", sim.MachineSpec{})
	a.UserData = &inventory.SecretRef{Name: "cloud"}
	w.SetSecret("cloud", "userData", "#cloud-config\n")
	w.Apply()

	a.Image.URL += "?mirror=2"
	w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
	w.SetSecret("cloud", "userData", "#cloud-config\nhostname: b\n")
	a.RootDeviceHints = &inventory.RootDeviceHints{DeviceName: "/dev/sdb"}
	report := w.Apply()
	w.Expect(report, verdicts{"a": "drifted needs-reimage"})
	if message := report.Host("a").Message; !strings.Contains(message, "rootDeviceHints, userData") || a.Machine.State().Installs != 1 {
		t.Fatal(message)
	}
	w.Quiet()

	offer := w.Plan().Offers["a"]
	if !strings.Contains(offer.Loses, "/dev/sdb") {
		t.Fatalf("the grant does not warn of the other disk: %+v", offer)
	}
	w.Grants = append(w.Grants, offer)
	w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
	if installs := a.Machine.State().Installs; installs != 2 {
		t.Fatalf("%d installs", installs)
	}
}

func TestAGrantIsVoidOnceSomeoneRedeploys(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	a.Image = w.Image("v2.qcow2")
	w.Grant()
	node, _ := w.Ironic.Node("a")
	w.Ironic.Change("a", func(n *sim.Node) { n.Protected = false })
	w.Must(w.Client().Provision(context.Background(), node.UUID, ironic.Provision{Verb: "rebuild"}))
	w.Sleep(10 * time.Minute)
	untouched(w)
	w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
}

func TestNamesCanBeExchanged(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	b := w.Add("b", "v2.qcow2", sim.MachineSpec{})
	w.Apply()
	was, _ := w.Ironic.Node("a")
	untouched(w)
	w.Hosts["a"], w.Hosts["b"] = b, a
	w.Expect(w.Apply(), verdicts{"a": "in-sync", "b": "in-sync"})
	if now, _ := w.Ironic.Node("b"); now.UUID != was.UUID {
		t.Fatal("the node did not follow its machine")
	}
	w.Quiet()
}

func TestSwappedAddressesBlockUntilGitFollows(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	b := w.Add("b", "v2.qcow2", sim.MachineSpec{})
	w.Apply()
	untouched(w)
	w.Fleet.SwapAddresses(a.Machine, b.Machine)
	report := w.Apply()
	w.Expect(report, verdicts{"a": "blocked identity-mismatch", "b": "blocked identity-mismatch"})
	if !report.Host("a").Node.Maintenance {
		t.Fatal("Ironic's power sync could act on a stranger")
	}
	w.Quiet()
	a.BMC.Address, b.BMC.Address = a.Machine.Address(), b.Machine.Address()
	w.Expect(w.Apply(), verdicts{"a": "in-sync", "b": "in-sync"})
	w.Quiet()
}

func TestANewBoardIsAcceptedByTheProposedEdit(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	a.Machine.SwapBoard()
	a.Machine.Change(func(s *sim.State) { s.MACs = []string{"52:54:00:aa:bb:cc"} })
	untouched(w)
	edit := w.Apply().Host("a").Edit
	a.Expect.Serial, a.BootMACAddress = edit.Set["expect.serial"], edit.Set["bootMACAddress"]
	w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
	if node, _ := w.Ironic.Node("a"); !slices.Equal(node.MACs, []string{"52:54:00:aa:bb:cc"}) || node.Maintenance {
		t.Fatalf("%+v", node)
	}
	w.Quiet()
}

func TestABrokenFileFreezesGrantsAndRenames(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	b := w.Add("b", "v1.qcow2", sim.MachineSpec{})
	w.Apply()
	a.Image = w.Image("v2.qcow2")
	w.Grant()
	w.Files["hosts/b.json"] = "{"
	delete(w.Hosts, "b")
	w.Add("c", "v1.qcow2", sim.MachineSpec{})
	w.Expect(w.Apply(), verdicts{"a": "blocked grants-frozen", "b": "blocked file-unreadable", "c": "in-sync"})
	w.Hosts["renamed"] = b
	w.Expect(w.Apply(), verdicts{"renamed": "blocked file-unreadable"})
	w.Quiet()
	w.Files = map[string]string{"chart/templates/x.yaml": "{{ .Values }}: [\n"}
	w.Expect(w.Apply(), verdicts{"a": "in-sync", "renamed": "in-sync"})
}

func TestLosingStateTouchesNoMachine(t *testing.T) {
	for name, c := range map[string]struct {
		database, branch bool
		want             string
	}{
		"database": {true, false, "in-sync"}, "branch": {false, true, "in-sync"}, "both": {true, true, "blocked wipe-not-granted"},
	} {
		t.Run(name, func(t *testing.T) {
			w := New(t, sim.IronicOptions{})
			a := w.Add("a", "v1.qcow2", sim.MachineSpec{MACs: []string{"52:54:00:00:aa:01", "52:54:00:00:aa:02"}})
			off := w.Add("off", "live.iso", sim.MachineSpec{})
			w.Apply()
			off.Online, a.Reboot = new(false), "1"
			w.Apply()
			off.Online = nil
			was, _ := w.Ironic.Node("a")
			untouched(w)
			if c.database {
				w.Ironic.EraseDatabase()
			}
			if c.branch {
				w.DeleteRef(StatusRef)
			}
			w.Expect(w.Apply(), verdicts{"a": c.want, "off": c.want})
			if now, _ := w.Ironic.Node("a"); c.want == "in-sync" && (now.UUID != was.UUID || !slices.Equal(now.MACs, was.MACs) || len(now.MACs) != 2 || !now.Protected) {
				t.Fatalf("was %+v, is %+v", was, now)
			}
			w.Quiet()
		})
	}
}

func TestARedeployJustAfterAnAdoptionIsNoticed(t *testing.T) {
	w, _ := running(t, sim.IronicOptions{})
	w.Ironic.EraseDatabase()
	engine := w.Engine()
	for round := 0; round < 100 && sent(w, "a adopt") == 0; round++ {
		progress, err := engine.Round(context.Background())
		w.Must(err)
		w.Wait(progress.Next)
	}
	engine.Close()
	w.Sleep(time.Minute)
	other := w.Image("by-hand.qcow2")
	w.Ironic.Change("a", func(n *sim.Node) {
		n.InstanceInfo = map[string]any{"image_source": other.URL, "image_os_hash_algo": "sha256", "image_os_hash_value": other.Checksum}
	})
	node, _ := w.Ironic.Node("a")
	w.Must(w.Client().Provision(context.Background(), node.UUID, ironic.Provision{Verb: "rebuild"}))
	w.Sleep(10 * time.Minute)
	w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
}

func TestAGrantDiesWithItsJournal(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	w.Add("a", "v1.qcow2", sim.MachineSpec{On: true, Root: "theirs"})
	w.Grant()
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	w.Ironic.EraseDatabase()
	w.DeleteRef(StatusRef)
	untouched(w)
	w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
}

func TestAnotherIronicAddressWaitsForAPerson(t *testing.T) {
	w, _ := running(t, sim.IronicOptions{})
	before := len(w.Ironic.Writes())
	apply := func(movedFrom string) *drift.Report {
		engine := w.Engine(func(o *pass.Options) {
			var err error
			o.Ironic, err = ironic.New(ironic.Options{URL: "http://127.0.0.9:6385", Base: w.Ironic})
			o.MovedFrom = movedFrom
			w.Must(err)
		})
		defer engine.Close()
		snapshot, err := engine.Apply(context.Background(), w.Now().Add(time.Hour))
		w.Must(err)
		return snapshot.Report
	}
	w.Ironic.EraseDatabase()
	if w.Expect(apply(""), verdicts{"a": "blocked ironic-moved"}); len(w.Writes(before)) > 0 {
		t.Fatal(w.Writes(before))
	}
	w.Expect(apply(w.Client().Address()), verdicts{"a": "in-sync"})
}

func TestAbandonedMachinesAreNeverTakenForEmpty(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	a.Machine.SetFaults(sim.Faults{Down: true})
	a.State, a.Reason = inventory.Abandoned, "dead"
	untouched(w)
	report := applyAsPlanned(w)
	if w.Expect(report, verdicts{"a": "in-sync"}); report.Ended[0].Erased != "nothing was erased" || report.Ended[0].Power != "unconfirmed" {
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

func TestAReplacementTakesTheNameOfADeadMachine(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	a.State, a.Reason = inventory.Abandoned, "dead"
	w.Apply()
	w.Add("a", "v1.qcow2", sim.MachineSpec{})
	report := w.Apply()
	if w.Expect(report, verdicts{"a": "in-sync"}); len(report.Ended) != 1 || report.Ended[0].Serial != a.Machine.State().Serial {
		t.Fatalf("%+v", report.Ended)
	}
	w.Quiet()
}

func TestAHoldPausesAndExpires(t *testing.T) {
	w, a := running(t, sim.IronicOptions{PowerSync: time.Minute})
	a.Hold = &inventory.Hold{Reason: "a new fan", Maintenance: true, Until: w.Now().Add(time.Hour)}
	w.Expect(w.Apply(), verdicts{"a": "held on-hold"})
	a.Machine.PowerOff()
	w.Sleep(30 * time.Minute)
	if w.Apply(); a.Machine.State().On {
		t.Fatal("switched on under the technician")
	}
	w.Sleep(time.Hour)
	if w.Expect(w.Apply(), verdicts{"a": "in-sync"}); !a.Machine.State().On {
		t.Fatal("still off")
	}
}

func TestForeignNodesAreOnlyWatched(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	a := w.Add("a", "", sim.MachineSpec{})
	a.Online = new(true)
	node := sim.NodeFor(a.Machine)
	node.Name, node.ProvisionState = "a", "available"
	_, err := w.Ironic.Seed(node)
	w.Must(err)
	w.Expect(w.Apply(), verdicts{"a": "drifted watched"})
	w.Ironic.EraseDatabase()
	if w.Expect(w.Apply(), verdicts{"a": "blocked node-vanished"}); len(w.Ironic.Writes()) > 0 {
		t.Fatal(w.Writes(0))
	}
	a.TakeOver, a.Image = true, w.Image("v1.qcow2")
	w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
}

func TestNothingRiskyStartsWhileTheJournalCannotBePushed(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	a.Image = w.Image("v2.qcow2")
	w.Grant()
	before := len(w.Ironic.Writes())
	w.Remote.SetHook(func(event gitrepo.Event) error {
		if event.Operation == "push" {
			return context.DeadlineExceeded
		}
		return nil
	})
	engine := w.Engine()
	defer engine.Close()
	if _, err := engine.Apply(context.Background(), w.Now().Add(time.Hour)); err == nil || len(w.Writes(before)) > 0 {
		t.Fatalf("error %v, writes %q", err, w.Writes(before))
	}
}

func TestObservingAndPausedSitesWriteNothingToIronic(t *testing.T) {
	for _, observe := range []bool{true, false} {
		w := New(t, sim.IronicOptions{})
		w.Options.Observe, w.Options.Paused = observe, func() bool { return !observe }
		w.Add("a", "v1.qcow2", sim.MachineSpec{})
		report := w.Apply()
		if w.Expect(report, verdicts{"a": "drifted steps-planned"}); len(w.Ironic.Writes()) > 0 || len(report.Notices) != 1 || w.Status() == nil {
			t.Fatalf("writes %q, notices %q", w.Writes(0), report.Notices)
		}
		w.Quiet()
	}
}

func TestAHostWaitsForTheRemovalOfItsPredecessor(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	again := *a
	again.BootMACAddress, a.State = "", inventory.Retired
	w.Hosts["again"] = &again
	w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted", "again": "working waiting-turn"})
	w.Grant()
	w.Expect(w.Apply(), verdicts{"a": "in-sync", "again": "blocked wipe-not-granted"})
	w.Grant()
	w.Expect(w.Apply(), verdicts{"a": "in-sync", "again": "in-sync"})
	w.Quiet()
}
