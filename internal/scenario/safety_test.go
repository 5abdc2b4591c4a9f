package scenario

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

func TestAGrantFromBeforeEnrolmentHolds(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	a := w.Add("a", "v1.qcow2", sim.MachineSpec{On: true, Root: "theirs", Data: "ceph"})
	w.Grant()
	w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
	if got := a.Machine.State(); got.Data != "ceph" || got.Running != a.Image.URL {
		t.Fatalf("%+v", got)
	}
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
	if !strings.HasPrefix(offer.Loses, "any disk") || !strings.Contains(offer.Loses, "/dev/sdb") {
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

func TestAHoldPausesAndExpires(t *testing.T) {
	w, a := running(t, sim.IronicOptions{PowerSync: time.Minute})
	a.Hold = &inventory.Hold{Reason: "a new fan", Maintenance: true, Until: w.Now().Add(time.Hour)}
	w.Expect(w.Apply(), verdicts{"a": "held on-hold"})
	a.Machine.PowerOff()
	w.Sleep(30 * time.Minute)
	w.Apply()
	if a.Machine.State().On {
		t.Fatal("switched on under the technician")
	}
	w.Sleep(time.Hour)
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	if !a.Machine.State().On {
		t.Fatal("still off")
	}
}

func TestForeignNodesAreOnlyWatched(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	a := w.Add("a", "", sim.MachineSpec{})
	a.Online = new(true)
	seedNode(w, "a", "available", nil)
	w.Expect(w.Apply(), verdicts{"a": "drifted watched"})
	w.Ironic.EraseDatabase()
	w.Expect(w.Apply(), verdicts{"a": "blocked node-vanished"})
	if len(w.Ironic.Writes()) > 0 {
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
		w.Options.Observe = observe
		w.Options.Paused = func() bool { return !observe }
		w.Add("a", "v1.qcow2", sim.MachineSpec{})
		report := w.Apply()
		w.Expect(report, verdicts{"a": "drifted steps-planned"})
		if len(w.Ironic.Writes()) > 0 || len(report.Notices) != 1 || w.Status() == nil {
			t.Fatalf("writes %q, notices %q", w.Writes(0), report.Notices)
		}
		w.Quiet()
	}
}
