package scenario

import (
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

var onMariaDB = sim.IronicOptions{Microversion: sim.Ironic29Microversion, MariaDB: true}

func TestAHostsLifeOnMariaDB(t *testing.T) {
	w, a := running(t, onMariaDB)
	a.Image = w.Image("v2.qcow2")
	w.Grant()
	w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
	if got := a.Machine.State(); got.Running != a.Image.URL || got.Data != "ceph" || got.Installs != 2 {
		t.Errorf("the reimage leaves %+v", got)
	}
	a.State = inventory.Retired
	w.Grant()
	w.Apply()
	if got := a.Machine.State(); got.Data != "" || got.Wipes != 2 || len(w.Ironic.Nodes()) > 0 {
		t.Errorf("the retirement leaves %+v", got)
	}
	w.Quiet()
}

func TestTheSecondChangeWithinASecondStartsARound(t *testing.T) {
	w, _ := running(t, onMariaDB)
	agent := w.Engine()
	defer agent.Close()
	look := func() *drift.Report {
		for range 3 {
			agent.Wake(engine.Changes)
			_, err := agent.Round(t.Context())
			w.Must(err)
		}
		return agent.Snapshot().Report
	}
	look()
	w.Wait(w.Now().Add(time.Minute).Truncate(time.Second))
	w.Ironic.Change("a", func(n *sim.Node) { n.Description = "rack 7" })
	w.Expect(look(), verdicts{"a": "in-sync"})
	first, _ := w.Ironic.Node("a")
	w.Sleep(500 * time.Millisecond)
	w.Ironic.Change("a", func(n *sim.Node) { n.Maintenance, n.MaintenanceReason = true, "a fan" })
	if second, _ := w.Ironic.Node("a"); !second.UpdatedAt.Equal(first.UpdatedAt) {
		t.Fatalf("the changes are at %s and %s", first.UpdatedAt, second.UpdatedAt)
	}
	w.Expect(look(), verdicts{"a": "blocked maintenance"})
}

func TestNamesThatDifferOnlyInCase(t *testing.T) {
	for verdict, options := range map[string]sim.IronicOptions{"in-sync": {}, "stuck update-failed": onMariaDB} {
		w, _ := running(t, options)
		w.Add("A", "v1.qcow2", sim.MachineSpec{})
		report := w.Apply()
		w.Expect(report, verdicts{"a": "in-sync", "A": verdict})
		if options.MariaDB {
			expectCause(t, report.Host("A"), "the node a holds")
		}
		w.Quiet()
	}
}

func TestAnOverdueNodeWithNoLockBlamesNoHolder(t *testing.T) {
	w, _ := running(t, onMariaDB)
	w.Ironic.Change("a", func(n *sim.Node) { n.ProvisionState = "deleting" })
	w.ApplyFor(time.Second)
	w.Sleep(3 * time.Hour)
	report := w.Apply()
	w.Expect(report, verdicts{"a": "stuck overdue"})
	expectCause(t, report.Host("a"), "no conductor holds its lock")
}

func TestAHoldWithAnEmojiSetsMaintenanceOnMariaDB(t *testing.T) {
	w, a := running(t, onMariaDB)
	a.Hold = &inventory.Hold{Reason: "fan \U0001F525", Maintenance: true}
	w.Apply()
	if node, _ := w.Ironic.Node("a"); !node.Maintenance || node.MaintenanceReason != "metalsync: held: fan \uFFFD" {
		t.Errorf("maintenance is %t, for %q", node.Maintenance, node.MaintenanceReason)
	}
	w.Quiet()
}
