package scenario

import (
	"slices"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

func TestRebootTokenRebootsOnceWhereverTheAgentDies(t *testing.T) {
	for name, deaf := range map[string]bool{"a system that shuts down": false, "one that ignores the request": true} {
		t.Run(name, func(t *testing.T) {
			afterEveryKill(t, func() (*World, func(*drift.Report)) {
				w, a := running(t, sim.IronicOptions{})
				writes, resets := len(w.Ironic.Writes()), a.Machine.State().Resets
				a.Reboot, a.Online = "1", nil
				a.Machine.SetFaults(sim.Faults{IgnoreGracefulShutdown: deaf})
				return w, func(report *drift.Report) {
					got := a.Machine.State()
					if !slices.Equal(w.Writes(writes), []string{"a soft power off", "a rebooting"}) || got.Resets != resets+2 || !got.On || !report.Settled() {
						t.Errorf("%d resets: %+v", got.Resets-resets, report.Host("a"))
					}
				}
			})
		})
	}
}

func TestRebootThatIsWithdrawnHalfWayLeavesTheHostOn(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	a.Reboot, a.Online = "1", nil
	applyUntilKilled(w, func() bool { return !a.Machine.State().On })
	a.Reboot = ""
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	if !a.Machine.State().On {
		t.Errorf("%q", w.Writes(0))
	}
	w.Quiet()
}

func TestHostThatMustNotBePoweredOffIsRebootedInPlace(t *testing.T) {
	w, a := running(t, sim.IronicOptions{Microversion: sim.NewestMicroversion})
	before := a.Machine.State().Resets
	a.Reboot, a.DisablePowerOff = "1", true
	w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
	if a.Machine.State().Resets != before+1 {
		t.Errorf("%q", w.Writes(0))
	}
	w.Quiet()
}

func TestTokensAskForNothingAtFirstSightOrWhenRemoved(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	a := w.Add("a", "v1.qcow2", sim.MachineSpec{})
	for _, token := range []string{"1", ""} {
		a.Reboot, a.Reinspect = token, token
		w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
	}
	if got := strings.Join(w.Writes(0), ", "); strings.Contains(got, "rebooting") || timesAsked(w, "a inspect") != 1 {
		t.Error(got)
	}
}

func TestReinspectTokenInspectsOnceWhereverTheAgentDies(t *testing.T) {
	afterEveryKill(t, func() (*World, func(*drift.Report)) {
		w := New(t, sim.IronicOptions{})
		a := w.Add("a", "", sim.MachineSpec{MemoryGiB: 64})
		w.Apply()
		a.Machine.LoseDIMM()
		a.Reinspect = "1"
		return w, func(report *drift.Report) {
			node, _ := w.Ironic.Node("a")
			if got := timesAsked(w, "a inspect"); got != 2 || node.Properties["memory_mb"] != "49152" || a.Machine.State().Wipes != 1 || !report.Settled() {
				t.Errorf("%d inspections, %d wipes, %v: %+v", got, a.Machine.State().Wipes, node.Properties, report.Host("a"))
			}
		}
	})
}

func TestReinspectionOfARunningHostWaitsForItsReimage(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	a.Reinspect = "1"
	w.Expect(w.Apply(), verdicts{"a": "drifted needs-reimage"})
	a.Image = w.Image("v2.qcow2")
	w.Grant()
	w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
	if timesAsked(w, "a inspect") != 2 || a.Machine.State().Data != "ceph" {
		t.Errorf("%q", w.Writes(0))
	}
	w.Quiet()
}

func TestAReinspectionOutlastsTheNodeThatItWasAskedOf(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	a := w.Add("a", "", sim.MachineSpec{})
	a.AutomatedCleaningMode = inventory.CleanDisabled
	w.Apply()
	a.Reinspect, a.Hold = "1", &inventory.Hold{Reason: "a repair"}
	w.Apply()
	w.Ironic.EraseDatabase()
	seedNode(w, "a", "manageable", nil)
	a.Hold, a.TakeOver = nil, true
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	if got := timesAsked(w, "a inspect"); got != 1 {
		t.Errorf("%d inspections of the new node: %q", got, w.Writes(0))
	}
}

func TestARevertAfterARestoreRepeatsNoReboot(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	a.Reboot = "1"
	w.Apply()
	restore := backUpStatus(w)
	a.Reboot = "2"
	w.Apply()
	restore()
	untouched(w)
	w.Apply()
	a.Reboot = "1"
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
}
