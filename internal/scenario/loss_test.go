package scenario

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/sim"
)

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
	dieAfter(w, "a adopt")
	w.Sleep(time.Minute)
	rebuildByHand(w, "a")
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
		engine := w.Engine(func(o *engine.Options) {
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
	w.Expect(apply(""), verdicts{"a": "blocked ironic-moved"})
	if len(w.Writes(before)) > 0 {
		t.Fatal(w.Writes(before))
	}
	w.Expect(apply(w.Client().Address()), verdicts{"a": "in-sync"})
}

func TestARebootThatIsUnderWayAsTheDatabaseIsLostIsNotRepeated(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	a.Reboot = "1"
	dieAfter(w, "a rebooting")
	w.Sleep(time.Minute)
	w.Ironic.EraseDatabase()
	untouched(w)
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	w.Quiet()
}

func TestAMachineThatShutDownForARebootIsStartedAfterTheDatabaseIsLost(t *testing.T) {
	afterEveryKill(t, func() (*World, func(*drift.Report)) {
		w, a := running(t, sim.IronicOptions{})
		a.Reboot, a.Online = "1", nil
		return w, func(report *drift.Report) {
			if !a.Machine.State().On || !report.Settled() {
				t.Errorf("%+v", report.Host("a"))
			}
		}
	}, func(w *World) {
		w.Sleep(time.Minute)
		w.Ironic.EraseDatabase()
	})
}

func TestAJournalFromDuringACleaningOwesNoWipeOfTheSystemDeployedSince(t *testing.T) {
	w := New(t, ironic29)
	a := w.Add("a", "v1.qcow2", sim.MachineSpec{})
	w.ApplyFor(20 * time.Second)
	if !w.Journal().Records.Of("a").Disks.WipeOwed() {
		t.Fatalf("it is not being cleaned: %q", w.Writes(0))
	}
	restore := backUpStatus(w)
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	a.Machine.Change(func(s *sim.State) { s.Data = "ceph" })
	restore()
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	a.Image = w.Image("v2.qcow2")
	expectLoss(w, "a", drift.LosesRootDisk, "data disks are kept")
	reimageKeepsData(w, a)
}
