package agent

import (
	"log/slog"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/sim"
)

func TestAStuckHostIsAnnouncedOnceAcrossFailuresAndRestarts(t *testing.T) {
	r := newRig(t)
	machine := r.add("a", sim.Faults{FailInsert: true})
	r.commit()
	r.refuseAlerts = true
	d := r.start()
	d.awaitLog("an alert could not be sent")
	r.locked(func() { r.refuseAlerts = false })
	r.expectAlerts("firing deploy-failed [a]")
	r.awaitAnnounced(1)
	d.stop()

	d = r.start()
	d.await("a stuck deploy-failed")
	machine.SetFaults(sim.Faults{})
	r.specs["a"]["retry"] = "1"
	d.push()
	d.await("a in-sync")
	r.awaitAnnounced(0)
	r.expectAlerts("firing deploy-failed [a]", "resolved deploy-failed [a]")
}

// awaitOutage skips the time for which an outage of Ironic is kept out of the report.
func (d *running) awaitOutage() {
	d.eventually("a pass fails", func() bool { return d.failedPasses() > 0 })
	d.ahead.Add(int64(11 * time.Second))
	d.awaitLog("no host can be checked")
}

func TestIncident9AnOutageOfIronicIsOneAlert(t *testing.T) {
	r := newRig(t)
	r.settings["git"]["poll"] = "50ms"
	r.add("a", sim.Faults{})
	r.add("b", sim.Faults{})
	r.commit()
	d := r.start()
	d.await("a in-sync", "b in-sync")
	d.stop()

	r.stopIronic()
	r.specs["b"]["state"] = "released"
	r.commit()
	for range 2 {
		d.stop()
		d = r.start()
		d.awaitOutage()
		d.await("a unknown ironic-unreachable", "b unknown ironic-unreachable")
		r.awaitAnnounced(1)
	}
	r.startIronic()
	d.await("a in-sync", "b in-sync")
	if node, _ := r.ironic.Node("b"); node.Extra["metalsync"] != nil {
		t.Errorf("b was not released: %v", node.Extra)
	}
	r.awaitAnnounced(0)
	r.expectAlerts("firing ironic-unreachable [a b]", "resolved ironic-unreachable []")
}

func TestApplyFromCronAlertsOnce(t *testing.T) {
	r := newRig(t)
	applyTwice := func(fails bool) {
		t.Helper()
		for range 2 {
			if _, err := r.open(Options{Log: slog.New(slog.DiscardHandler)}).Apply(t.Context(), time.Minute); (err != nil) != fails {
				t.Fatalf("apply returned %v", err)
			}
		}
	}
	r.add("a", sim.Faults{FailInsert: true})
	r.commit()
	applyTwice(false)
	r.stopIronic()
	applyTwice(true)
	r.startIronic()
	applyTwice(false)
	r.expectAlerts("firing deploy-failed [a]", "firing ironic-unreachable [a]", "resolved ironic-unreachable []")
}

func TestARackOfDeadBMCsIsOneAlertAndABlipIsNone(t *testing.T) {
	r := newRig(t)
	r.settings["bmc"]["powerSweep"] = "50ms"
	a, b, c := r.add("a", sim.Faults{}), r.add("b", sim.Faults{}), r.add("c", sim.Faults{})
	r.commit()
	d := r.start()
	d.await("a in-sync", "b in-sync", "c in-sync")
	awaitClocks := func(n int) {
		r.awaitJournal("the clocks of the unknown hosts", func(site journal.Site) bool { return len(site.UnknownSince) == n })
	}
	for _, machine := range []*sim.Machine{a, b, c} {
		machine.SetFaults(sim.Faults{Down: true})
	}
	awaitClocks(3)
	c.SetFaults(sim.Faults{})
	awaitClocks(2)
	d.stop()
	r.expectAlerts()

	r.ahead.Add(int64(6 * time.Minute))
	d = r.start()
	r.awaitAnnounced(1)
	a.SetFaults(sim.Faults{})
	d.await("a in-sync", "b unknown bmc-unreachable", "c in-sync")
	r.awaitJournal("only b", func(site journal.Site) bool {
		return slices.ContainsFunc(slices.Collect(maps.Values(site.Alerted)), func(open journal.Alert) bool { return len(open.Hosts) == 1 })
	})
	b.SetFaults(sim.Faults{})
	r.expectAlerts("firing bmc-unreachable [a b]", "resolved bmc-unreachable [b]")
}

func TestApplyFromCronAnnouncesABMCThatStaysDead(t *testing.T) {
	r := newRig(t)
	machine := r.add("a", sim.Faults{Down: true})
	r.commit()
	applyAfter := func(wait time.Duration) {
		r.ahead.Add(int64(wait))
		_, err := r.open(Options{Log: slog.New(slog.DiscardHandler)}).Apply(t.Context(), time.Hour)
		r.must(err)
	}
	applyAfter(0)
	status := r.ref(rigStatus)
	applyAfter(time.Minute)
	r.expectAlerts()
	if r.ref(rigStatus) != status {
		t.Error("waiting made a commit")
	}
	applyAfter(5 * time.Minute)
	applyAfter(5 * time.Minute)
	r.expectAlerts("firing bmc-unreachable [a]")
	machine.SetFaults(sim.Faults{})
	applyAfter(5 * time.Minute)
	r.expectAlerts("firing bmc-unreachable [a]", "resolved bmc-unreachable [a]")
}
