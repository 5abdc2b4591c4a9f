package scenario

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/redfish"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

// fork returns a world with the same machines and Ironic, and a repository of its own.
func fork(w *World, withStatus bool) *World {
	copied := *w
	f := &copied
	f.Remote = gitrepo.NewMemoryRemote()
	f.Person, f.Options.Repository = f.Remote.Open(), "git.example.com/fork/fleet"
	if withStatus {
		commit, err := f.Person.Commit(gitrepo.Commit{Files: filesIn(w, w.Status()), Message: "Fork", Time: w.Now()})
		w.Must(err)
		w.Must(f.Person.Push(context.Background(), StatusRef, "", commit))
	}
	return f
}

func TestTwoRepositoriesThatClaimOneSiteStop(t *testing.T) {
	for _, withStatus := range []bool{true, false} {
		w := New(t, sim.IronicOptions{})
		w.Options.Repository = "git.example.com/infra/fleet"
		a := w.Add("a", "v1.qcow2", sim.MachineSpec{})
		w.Apply()
		harmless(w)
		f, writes := fork(w, withStatus), len(w.Ironic.Writes())
		a.Online = new(false)
		report := f.Apply()
		if f.Expect(report, verdicts{"a": "blocked site-claimed"}); len(w.Writes(writes)) > 0 || !strings.Contains(report.Host("a").Message, "infra/fleet") {
			t.Errorf("wrote %q: %s", w.Writes(writes), report.Host("a").Message)
		}

		// Once a person says that it has moved, the first one stops instead.
		a.Online, f.Options.RepositoryWas = new(true), w.Options.Repository
		f.Expect(f.Apply(), verdicts{"a": "in-sync"})
		w.Expect(w.Apply(), verdicts{"a": "blocked site-claimed"})
		f.Options.RepositoryWas = ""
		f.Expect(f.Apply(), verdicts{"a": "in-sync"})
	}
}

func TestANewURLWithAnOldDigestIsPointedOut(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	for url, warns := range map[string]bool{"http://mirror.example.com/v1.qcow2": false, w.Image("v2.qcow2").URL: true} {
		a.Image.URL = url
		warnings := w.Apply().Host("a").Warnings
		if slices.ContainsFunc(warnings, func(text string) bool { return strings.Contains(text, "still runs") }) != warns {
			t.Errorf("%s: %q", url, warnings)
		}
	}
}

func TestAReportThatCannotBePushedFailsEachPass(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	a.Machine.SetHealth("Critical")
	w.Remote.SetHook(func(e gitrepo.Event) error {
		if e.Ref == StatusRef {
			return errors.New("quota exceeded")
		}
		return nil
	})
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	agent, failures, good := w.Engine(), 0, 0
	defer agent.Close()
	agent.Run(ctx, func(_ engine.Progress, err error) {
		switch {
		case errors.Is(err, engine.ErrUnpushed):
			if failures++; failures == 3 {
				w.Remote.SetHook(nil)
			}
		case failures >= 3 || good > 20:
			stop()
		case failures > 0:
			t.Fatalf("a pass between failed pushes ended with %v", err)
		default:
			good++
		}
	})
	if failures < 3 {
		t.Errorf("%d passes failed", failures)
	}
}

func TestAGrantDiesInCommitsThatNoPassSaw(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	harmless(w)
	a.Image = w.Image("v2.qcow2")
	w.Grant()
	a.Image = w.Image("v1.qcow2")
	w.Commit()
	a.Image = w.Image("v2.qcow2")
	w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
	w.Quiet()
}

func TestAGrantCommittedAheadLastsItsLifetime(t *testing.T) {
	for wait, want := range map[time.Duration]string{47 * time.Hour: "in-sync", 48 * time.Hour: "blocked wipe-not-granted"} {
		w, a := running(t, sim.IronicOptions{})
		w.Options.Policy.GrantLifetime = 48 * time.Hour
		a.Image = w.Image("v2.qcow2")
		w.Commit()
		w.Grants = append(w.Grants, *w.Plan().Report.Host("a").Grant)
		a.Image = w.Image("v1.qcow2")
		w.Expect(w.Apply(), verdicts{"a": "in-sync"})
		w.Sleep(wait)
		w.Quiet()
		a.Image = w.Image("v2.qcow2")
		w.Expect(w.Apply(), verdicts{"a": want})
	}
}

func TestAGrantForAHostThatIsNotDeclaredYetLapsesToo(t *testing.T) {
	for wait, want := range map[time.Duration]string{6 * 24 * time.Hour: "in-sync", 8 * 24 * time.Hour: "blocked wipe-not-granted"} {
		w := New(t, sim.IronicOptions{})
		a := w.Add("a", "v1.qcow2", sim.MachineSpec{On: true, Root: "theirs"})
		w.Grant()
		delete(w.Hosts, "a")
		w.Apply()
		w.Sleep(wait)
		w.Quiet()
		w.Hosts["a"] = a
		w.Expect(w.Apply(), verdicts{"a": want})
		w.Grant()
		w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	}
}

func TestAGapInOurSightEndsEmptiness(t *testing.T) {
	blind := func(d time.Duration) func(*World, *Host) {
		return func(w *World, a *Host) {
			a.Machine.SetFaults(sim.Faults{Down: true})
			w.Apply()
			w.Sleep(d)
			a.Machine.SetFaults(sim.Faults{})
		}
	}
	for name, c := range map[string]struct {
		gap  func(*World, *Host)
		want string
	}{
		"a BMC that restarts": {blind(5 * time.Minute), "in-sync"},
		"a dead BMC":          {blind(2 * time.Hour), "blocked wipe-not-granted"},
		"no host":             {func(w *World, a *Host) { delete(w.Hosts, "a"); w.Apply(); w.Hosts["a"] = a }, "blocked wipe-not-granted"},
		"no node":             {func(w *World, _ *Host) { w.Ironic.EraseDatabase() }, "blocked wipe-not-granted"},
	} {
		t.Run(name, func(t *testing.T) {
			w := New(t, sim.IronicOptions{})
			a := w.Add("a", "", sim.MachineSpec{})
			w.Apply()
			c.gap(w, a)
			a.Image = w.Image("v1.qcow2")
			w.Expect(w.Apply(), verdicts{"a": c.want})
		})
	}
}

// weakSupply is a machine that is on for one reading, in which it says PoweringOn.
type weakSupply struct {
	*World
	host *Host
}

func (s weakSupply) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := s.Fleet.RoundTrip(r)
	if err == nil && r.URL.Path == sim.SystemPath {
		body, _ := io.ReadAll(response.Body)
		body = bytes.Replace(body, []byte(`"PowerState":"On"`), []byte(`"PowerState":"PoweringOn"`), 1)
		response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		s.host.Machine.PowerOff()
	}
	return response, err
}

func TestAMachineThatFallsBackFromPoweringOnIsNeverInSync(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	a.Machine.PowerOff()
	flapping := func(o *engine.Options) {
		o.BMCs = redfish.NewReader(redfish.Options{Allow: o.Allow, Base: weakSupply{w, a}})
	}
	for range 7 {
		w.Commit()
		engine := w.Engine(flapping)
		snapshot, err := engine.Apply(t.Context(), w.Now().Add(time.Hour))
		engine.Close()
		w.Must(err)
		w.Expect(snapshot.Report, verdicts{"a": "stuck power-failed"})
	}
	if got := timesAsked(w, "a power on"); got != w.Options.Policy.Attempts {
		t.Errorf("it was powered on %d times", got)
	}
}

func TestGrantingSomeStopsDoesNotFreeTheRest(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	w.Options.Policy.StopsPerChange = new(2)
	for _, name := range []string{"a", "b", "c"} {
		w.Add(name, "live.iso", sim.MachineSpec{})
	}
	w.Apply()
	for _, host := range w.Hosts {
		host.State, host.Reason = inventory.Abandoned, "a slip"
	}
	w.Grants = append(w.Grants, *w.Apply().Host("a").Grant)
	w.Expect(w.Apply(), verdicts{"a": "in-sync", "b": "blocked stop-not-granted", "c": "blocked stop-not-granted"})
	w.Quiet()
}

// The epoch's marker is how a person says that everything was restored together.
func TestPushingTheNextEpochsMarkerVoidsEveryGrant(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	harmless(w)
	a.Image = w.Image("v2.qcow2")
	w.Grant()
	w.Must(w.Person.Push(t.Context(), "refs/tags/metalsync/lab-epoch-2", "", w.Ref(MainRef)))
	w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
	w.Quiet()
}

func TestAPausedAgentHeedsTheNextEpochsMarker(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	harmless(w)
	a.Image = w.Image("v2.qcow2")
	w.Grant()
	paused := true
	w.Options.Paused = func() bool { return paused }
	agent := w.Engine()
	defer agent.Close()
	apply := func() *drift.Report {
		snapshot, err := agent.Apply(t.Context(), w.Now().Add(time.Hour))
		w.Must(err)
		return snapshot.Report
	}
	apply()
	w.Must(w.Person.Push(t.Context(), "refs/tags/metalsync/lab-epoch-2", "", w.Ref(MainRef)))
	paused = false
	agent.Wake(engine.Full)
	w.Expect(apply(), verdicts{"a": "blocked wipe-not-granted"})
	w.Quiet()
}

func TestAGrantDiesInARevertThatTookItOutForAWhile(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	harmless(w)
	w.Options.Policy.WipesPerHour = 0
	a.Image = w.Image("v2.qcow2")
	grants := w.Grant()
	w.Expect(w.Apply(), verdicts{"a": "working wipe-limit"})
	a.Image, w.Grants = w.Image("v1.qcow2"), nil
	w.Commit()
	a.Image, w.Grants = w.Image("v2.qcow2"), grants
	w.Options.Policy.WipesPerHour = 1
	w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
	w.Quiet()
}
