package scenario

import (
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/render"
	"github.com/metalsync/metalsync/internal/sim"
)

// timelineOf is the explain command, from its timeline on and without the times.
func timelineOf(w *World, name string) (lines []string) {
	w.T.Helper()
	agent := w.Engine()
	defer agent.Close()
	snapshot, err := agent.Plan(w.T.Context())
	w.Must(err)
	host := snapshot.Report.Host(name)
	host.Timeline = agent.Timeline(w.T.Context(), host)
	var text strings.Builder
	w.Must(render.Explain(&text, host, w.Now(), render.Style{}))
	_, shown, _ := strings.Cut(text.String(), "own clock\n")
	for line := range strings.Lines(shown) {
		if before, after, timed := strings.Cut(line, "2030-01-07 "); timed {
			line = before + after[len(time.TimeOnly):]
		}
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return lines
}

func expectLines(t *testing.T, got []string, starts ...string) {
	t.Helper()
	same := len(got) == len(starts)
	for i := 0; same && i < len(got); i++ {
		same = strings.HasPrefix(got[i], starts[i])
	}
	if !same {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(starts, "\n"))
	}
}

func TestAStuckHostsTimelineHasEverySourceInOrder(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	expectLines(t, timelineOf(w, "a"))
	w.Options.Policy.Attempts = 1
	a.Machine.Log("OK", "login with sim-bmc-secret\x1b[2J")
	a.Machine.SetFaults(sim.Faults{FailDeployStep: true, ReportsBootProgress: true})
	a.Image = w.Image("v2.qcow2")
	w.Grant()
	w.Expect(w.Apply(), verdicts{"a": "stuck deploy-failed"})
	w.Sleep(time.Minute)
	a.Machine.Log("Critical", "Drive 0 has failed")

	lines := timelineOf(w, "a")
	expectLines(t, lines, "no time given boot the boot has reached OSRunning", "bmc login with", "! ironic Deploy step deploy.write_image failed",
		"! step the node went to deploy failed", "! bmc Critical: Drive 0 has failed")
	if all := strings.Join(lines, "\n"); strings.Contains(all, "sim-bmc-secret") || strings.Contains(all, "\x1b") {
		t.Errorf("%q", all)
	}
	w.Quiet()
}

func TestATimelineSaysWhatItLacks(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	newRecoverHook(w)
	a := addHanging(w, "a")
	w.Apply()
	a.Machine.Change(func(s *sim.State) { s.Password = "changed" })
	w.Ironic.SetHooks(sim.Hooks{Before: func(r sim.Request) (refusal sim.Interference) {
		if strings.Contains(r.Path, "/history") {
			refusal.Status = 403
		}
		return refusal
	}})
	expectLines(t, timelineOf(w, "a"), "metalsync began "+string(drift.Deploy), "step the node is still in deploying, at step deploy.deploy",
		"! metalsync the recover hook failed", "Not read: the node's history", "Not read: the BMC's log: the BMC refuses")
}
