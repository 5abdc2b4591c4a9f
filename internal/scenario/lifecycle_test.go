package scenario

import (
	"slices"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

func TestHostsReachEveryGoalByThePlannedSteps(t *testing.T) {
	w := New(t, sim.IronicOptions{IPMI: true})
	disk := w.Add("disk", "v1.qcow2", sim.MachineSpec{})
	live := w.Add("live", "live.iso", sim.MachineSpec{})
	live.AutomatedCleaningMode = inventory.CleanDisabled
	adopted := w.Add("adopted", "", sim.MachineSpec{On: true, Root: "theirs"})
	adopted.ExternallyProvisioned, adopted.Online = true, new(true)
	w.Add("spare", "", sim.MachineSpec{}).Online = new(false)
	w.Add("parked", "", sim.MachineSpec{}).State = inventory.Manageable
	ipmi := w.Add("ipmi", "", sim.MachineSpec{})
	ipmi.BMC.Address = ipmi.Machine.IPMIAddress()
	w.Add("offline", "v1.qcow2", sim.MachineSpec{}).Online = new(false)

	report := applyAsPlanned(w)
	w.Expect(report, verdicts{"disk": "in-sync", "live": "in-sync", "adopted": "in-sync", "spare": "in-sync", "parked": "in-sync", "ipmi": "in-sync", "offline": "held offline"})
	if got := disk.Machine.State(); got.Running != disk.Image.URL || got.Wipes != 1 {
		t.Errorf("disk runs %q after %d wipes", got.Running, got.Wipes)
	}
	if got := live.Machine.State(); got.Running != live.Image.URL || got.Wipes != 0 {
		t.Errorf("live runs %q after %d wipes", got.Running, got.Wipes)
	}
	if got := adopted.Machine.State(); got.Writes != 0 || got.Running != "theirs" {
		t.Errorf("adoption wrote to the BMC %d times", got.Writes)
	}
	if node, _ := w.Ironic.Node("disk"); !node.Protected || !report.Host("ipmi").Unverified {
		t.Error("an active node is protected, and an IPMI host unverified")
	}
	w.Quiet()
}

func TestReimageWaitsForAGrantAndKeepsData(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	a.Image = w.Image("v2.qcow2")
	before := len(w.Ironic.Writes())
	report := w.Apply()
	w.Expect(report, verdicts{"a": "blocked wipe-not-granted"})
	if writes := w.Writes(before); len(writes) > 0 || report.Host("a").Loses != drift.RootDisk {
		t.Fatalf("wrote %q, loses %q", writes, report.Host("a").Loses)
	}
	w.Grant()
	report = applyAsPlanned(w)
	w.Expect(report, verdicts{"a": "in-sync"})
	if got := a.Machine.State(); got.Running != a.Image.URL || got.Data != "ceph" {
		t.Fatalf("runs %q with data %q", got.Running, got.Data)
	}
	if len(report.StaleGrants) != 1 || report.StaleGrants[0].Status != "spent" {
		t.Errorf("stale grants: %+v", report.StaleGrants)
	}
	w.Quiet()

	// The leftover grant fits neither the way back nor the same change again.
	a.Image = w.Image("v1.qcow2")
	w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
	w.Grant()
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	a.Image = w.Image("v2.qcow2")
	w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
}

func TestRetirementErasesAndLeavesARecord(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	a.State = inventory.Retired
	w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
	w.Grant()
	report := applyAsPlanned(w)
	w.Expect(report, verdicts{"a": "in-sync"})
	if got := a.Machine.State(); got.On || got.Data != "" || got.Root != "" || len(w.Ironic.Nodes()) > 0 {
		t.Fatalf("left %+v", got)
	}
	w.Quiet()
	delete(w.Hosts, "a")
	ended := w.Apply().Ended
	if len(ended) != 1 || ended[0].Serial != a.Machine.State().Serial || ended[0].Power != "off" || !strings.Contains(ended[0].Erased, "every disk") || ended[0].Commit == "" {
		t.Fatalf("record: %+v", ended)
	}
}

func TestPowerDriftIsMendedThroughIronic(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	a.Machine.PowerOff()
	want := drift.Finding{Code: "power", Git: "on", Ironic: "on", BMC: "off"}
	if got := w.Plan().Report.Host("a"); !slices.Contains(got.Findings, want) || got.Verdict != drift.Drifted {
		t.Fatalf("%+v", got)
	}
	w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
	a.Online = new(false)
	w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
	if a.Machine.State().On {
		t.Fatal("still on")
	}
	w.Quiet()
}

func TestAMachineThatIsOffIsStartedAndNotAlsoRebooted(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	a.Machine.PowerOff()
	a.Reboot = "1"
	before := len(w.Ironic.Writes())
	w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
	if writes := w.Writes(before); !slices.Equal(writes, []string{"a power on"}) {
		t.Fatalf("wrote %q", writes)
	}
	w.Quiet()
}

func TestThePlanWarnsOfAMachineThatLeavesUnwiped(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	for _, c := range []struct {
		edit func()
		want string
	}{
		{func() { a.State = inventory.Retired }, ""},
		{func() { a.AutomatedCleaningMode = inventory.CleanDisabled }, "nothing is erased"},
		{func() { a.State, a.Reason = inventory.Abandoned, "dead" }, "neither wiped nor powered off"},
	} {
		c.edit()
		w.Commit()
		got := strings.Join(w.Plan().Report.Host("a").Warnings, "; ")
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("warns %q, want %q", got, c.want)
		}
	}
}
