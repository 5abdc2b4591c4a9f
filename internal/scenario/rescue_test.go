package scenario

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

const rescuePassword = "open-sesame-7"

var rescuingIronic = sim.IronicOptions{Microversion: sim.NewestMicroversion}

// equipForRescue gives the site a rescue ramdisk, and each host a login for it.
func equipForRescue(w *World) {
	w.Options.Policy.DriverInfo["rescue_iso"] = w.Fleet.Images().URL("rescue.iso")
	w.SetSecret("rescue", "password", rescuePassword+"\n")
	for _, host := range w.Hosts {
		host.Rescue.CredentialsName = "rescue"
	}
	w.Apply()
}

// rescuable is running, with a host that is ready for a rescue and whose disks may not change.
func rescuable(t *testing.T, options sim.IronicOptions) (*World, *Host) {
	t.Helper()
	w, a := running(t, options)
	equipForRescue(w)
	w.Fleet.OnHarm(func(harm sim.Harm) {
		if harm.Kind == sim.RootDestroyed || harm.Kind == sim.DataDestroyed {
			t.Errorf("%s: %q", harm.Kind, w.Writes(0))
		}
	})
	return w, a
}

func rescued(t *testing.T) (*World, *Host) {
	t.Helper()
	w, a := rescuable(t, rescuingIronic)
	a.State = inventory.Rescue
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	return w, a
}

func expectRuns(t *testing.T, host *Host, system string) {
	t.Helper()
	if got := host.Machine.State().Running; got != system {
		t.Fatalf("%s runs %q, want %q", host.Machine.Name(), got, system)
	}
}

// expectUnpublished fails if any commit of the status branch has a text.
func expectUnpublished(w *World, text string) {
	w.T.Helper()
	w.Must(w.Person.Fetch(w.T.Context(), w.Ref(StatusRef)))
	for entry, err := range w.Person.Log(w.Ref(StatusRef)) {
		w.Must(err)
		tree, err := w.Person.Tree(entry.Commit)
		w.Must(err)
		if strings.Contains(fmt.Sprintf("%s %s", entry.Message, filesIn(w, tree)), text) {
			w.T.Fatalf("%q is on the status branch, in: %s", text, entry.Message)
		}
	}
}

func TestARescueAndTheWayBackKeepTheDisks(t *testing.T) {
	for _, image := range []string{"v1.qcow2", "live.iso"} {
		w := New(t, rescuingIronic)
		a := w.Add("a", image, sim.MachineSpec{})
		equipForRescue(w)
		a.Machine.Change(func(s *sim.State) { s.Data = "ceph" })
		before := a.Machine.State()

		a.State = inventory.Rescue
		report := applyAsPlanned(w)
		w.Expect(report, verdicts{"a": "in-sync"})
		expectRuns(t, a, sim.Ramdisk)
		sent := func(r sim.Request) bool { return strings.Contains(r.Body, `"rescue_password":"`+rescuePassword+`"`) }
		if node := report.Host("a").Node; !node.Protected || node.Maintenance || len(report.Host("a").Warnings) != 1 || !slices.ContainsFunc(w.Ironic.Writes(), sent) {
			t.Fatalf("%+v after %q", report.Host("a"), w.Writes(0))
		}
		w.Quiet()

		a.State = ""
		w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
		expectRuns(t, a, a.Image.URL)
		node, _ := w.Ironic.Node("a")
		if after := a.Machine.State(); after.Root != before.Root || after.Data != "ceph" || after.Installs != before.Installs || node.DriverInfo["fast_track"] != nil {
			t.Fatalf("%+v with the node %+v", after, node)
		}
		w.Quiet()
		expectUnpublished(w, rescuePassword)
	}
}

func TestARescueHappensOnceWhereverTheAgentDies(t *testing.T) {
	for _, verb := range []string{"rescue", "unrescue"} {
		afterEveryKill(t, func() (*World, func(*drift.Report)) {
			w, a := rescuable(t, rescuingIronic)
			if a.State = inventory.Rescue; verb == "unrescue" {
				w.Apply()
				a.State = ""
			}
			before := a.Machine.State().Resets
			return w, func(report *drift.Report) {
				w.Expect(report, verdicts{"a": "in-sync"})
				if offAndOn := a.Machine.State().Resets - before; offAndOn != 2 {
					t.Errorf("%d changes of power for one %s", offAndOn, verb)
				}
			}
		})
	}
}

func TestAnIronicThatCannotRescueLeavesTheHostRunning(t *testing.T) {
	c := newCluster(t, 1, 1, sim.IronicOptions{Microversion: sim.Ironic29Microversion})
	equipForRescue(c.World)
	c.Hosts["h000"].State = inventory.Rescue
	report := c.Apply()
	c.Expect(report, verdicts{"h000": "blocked unsupported"})
	if host := report.Host("h000"); !strings.Contains(host.Remedy, "redfish-virtual-media") || host.Node.Maintenance {
		t.Errorf("%+v", host)
	}
	c.Quiet()
	c.expectTouched()
}

func TestNoHostIsDrainedForARescueWithoutItsPassword(t *testing.T) {
	c := newCluster(t, 1, 1, rescuingIronic)
	equipForRescue(c.World)
	host := c.Hosts["h000"]
	host.State, host.Rescue.CredentialsName = inventory.Rescue, "other"
	c.Expect(c.Apply(), verdicts{"h000": "unknown secret-unreadable"})
	host.Rescue.CredentialsName = ""
	c.Expect(c.Apply(), verdicts{"h000": "blocked invalid-host"})
	c.expectTouched()
}

func TestAFailedRescueStopsAtItsBudgetAndCanBeTakenBack(t *testing.T) {
	for name, c := range map[string]struct {
		faults  sim.Faults
		timeout time.Duration
		verdict string
	}{
		"refused":   {sim.Faults{FailRescue: true}, 0, "stuck rescue-failed"},
		"no media":  {sim.Faults{FailInsert: true}, 0, "stuck rescue-failed"},
		"timed out": {sim.Faults{NoCallback: true}, 5 * time.Minute, "stuck rescue-failed"},
		"overdue":   {sim.Faults{NoCallback: true}, 24 * time.Hour, "stuck overdue"},
	} {
		t.Run(name, func(t *testing.T) {
			w, a := rescuable(t, sim.IronicOptions{Microversion: sim.NewestMicroversion, CallbackTimeout: c.timeout})
			w.Options.Policy.Overdue = map[string]time.Duration{"rescue wait": 10 * time.Minute}
			a.State = inventory.Rescue
			a.Machine.SetFaults(c.faults)
			report := w.Apply()
			w.Expect(report, verdicts{"a": c.verdict})
			if n := timesAsked(w, "a rescue"); n != 3 || report.Host("a").FirstError == "" {
				t.Fatalf("%d attempts: %+v", n, report.Host("a"))
			}
			w.Quiet()
			a.State = ""
			w.Expect(w.Apply(), verdicts{"a": "in-sync"})
			expectRuns(t, a, a.Image.URL)
			w.Quiet()
		})
	}
}

func TestAFailedUnrescueIsRetried(t *testing.T) {
	w, a := rescued(t)
	a.State = ""
	a.Machine.SetFaults(sim.Faults{FailForceOff: true})
	w.Expect(w.Apply(), verdicts{"a": "stuck rescue-failed"})
	w.Quiet()
	a.Machine.SetFaults(sim.Faults{})
	a.Retry = "1"
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	if expectRuns(t, a, a.Image.URL); timesAsked(w, "a unrescue") != 4 {
		t.Errorf("%q", w.Writes(0))
	}
}

func TestARevertDoesNotWaitForTheRescueRamdisk(t *testing.T) {
	w, a := rescuable(t, rescuingIronic)
	a.State = inventory.Rescue
	a.Machine.SetFaults(sim.Faults{NoCallback: true})
	dieAfter(w, "a rescue")
	w.Sleep(time.Minute)
	a.State = ""
	w.Expect(w.ApplyFor(2*time.Minute), verdicts{"a": "in-sync"})
	expectRuns(t, a, a.Image.URL)
}

func TestAPersonsRescueIsLeftToThemUnlessGitAsksForOne(t *testing.T) {
	w, a := rescued(t)
	a.State = ""
	w.Apply()
	node, _ := w.Ironic.Node("a")
	w.Ironic.Change("a", func(n *sim.Node) { n.DriverInfo["fast_track"] = "true" })
	w.Must(w.Client().Provision(t.Context(), node.UUID, ironic.Provision{Verb: "rescue", RescuePassword: "theirs"}))
	w.Sleep(5 * time.Minute)
	w.Expect(w.Apply(), verdicts{"a": "blocked hands-off"})
	a.State = inventory.Rescue
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	a.State = ""
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	if expectRuns(t, a, a.Image.URL); timesAsked(w, "a rescue") != 2 {
		t.Errorf("%q", w.Writes(0))
	}
}

func TestAMachineThatIsSwitchedOffInRescueDoesNotBootItsDisks(t *testing.T) {
	w, a := rescued(t)
	a.Machine.PowerOff()
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	expectRuns(t, a, sim.Ramdisk)
}

func TestAHostThatIsDeclaredOffIsRescuedAndSwitchedOffAgain(t *testing.T) {
	w, a := rescuable(t, rescuingIronic)
	a.Online = new(false)
	w.Apply()
	a.State = inventory.Rescue
	w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
	expectRuns(t, a, sim.Ramdisk)
	a.State = ""
	w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
	expectRuns(t, a, "")
}

func TestOnlyADeployedHostIsRescued(t *testing.T) {
	w := New(t, rescuingIronic)
	w.Add("spare", "", sim.MachineSpec{})
	w.Add("pooled", "", sim.MachineSpec{}).State = inventory.Pooled
	w.Add("failed", "v1.qcow2", sim.MachineSpec{}).Machine.SetFaults(sim.Faults{FailDeployStep: true})
	equipForRescue(w)
	w.Add("new", "v1.qcow2", sim.MachineSpec{}).Rescue.CredentialsName = "rescue"
	want, writes := verdicts{}, len(w.Ironic.Writes())
	for name, host := range w.Hosts {
		host.State, want[name] = inventory.Rescue, "blocked not-deployed"
	}
	if w.Expect(w.Apply(), want); len(w.Writes(writes)) > 0 {
		t.Errorf("%q", w.Writes(writes))
	}
}

func TestASystemThatIronicDoesNotKnowIsAdoptedAndRescued(t *testing.T) {
	w := New(t, rescuingIronic)
	equipForRescue(w)
	a := w.Add("a", "", sim.MachineSpec{On: true, Root: "theirs", Data: "ceph"})
	a.State, a.ExternallyProvisioned, a.Rescue.CredentialsName = inventory.Rescue, true, "rescue"
	w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
	expectRuns(t, a, sim.Ramdisk)
	a.State = ""
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	expectRuns(t, a, "theirs")
	w.Quiet()
}

func TestEveryStateHasADecisionForARescue(t *testing.T) {
	w := New(t, rescuingIronic)
	w.Options.Policy.AtOnce, w.Options.Policy.Canary, w.Options.Policy.MaxFailures = 1000, 0, 1000
	equipForRescue(w)
	for _, state := range everyState {
		name := strings.ReplaceAll(state, " ", "-")
		host := w.Add(name, "v1.qcow2", sim.MachineSpec{On: true, Root: "theirs", Data: "theirs"})
		host.State, host.TakeOver, host.Rescue.CredentialsName = inventory.Rescue, true, "rescue"
		seedNode(w, name, state, nil)
	}
	w.Apply()
	w.Sleep(3 * time.Hour)
	for _, host := range w.Apply().Hosts {
		rescuable := slices.Contains([]string{"active", "service-failed", "rescue", "rescue-failed", "unrescue-failed"}, host.Name)
		explained := (host.Verdict == drift.Blocked || host.Verdict == drift.Stuck) && host.Remedy != ""
		if m := w.Hosts[host.Name].Machine.State(); rescuable != (host.Verdict == drift.InSync) || !rescuable && !explained || m.Root != "theirs" || m.Data != "theirs" {
			t.Errorf("%s: %s, %s: %s", host.Name, host.Verdict, host.Reason, host.Message)
		}
	}
	w.Quiet()
}

func TestASystemThatIsToGoIsNotBootedOnTheWayOutOfRescue(t *testing.T) {
	w, a := rescued(t)
	a.State, a.Online = inventory.Retired, nil
	w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
	expectRuns(t, a, sim.Ramdisk)

	w.Fleet.OnHarm(func(sim.Harm) {})
	a.State, a.Image = "", w.Image("v2.qcow2")
	w.Grant()
	w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
	if expectRuns(t, a, a.Image.URL); timesAsked(w, "a unrescue") > 0 || a.Machine.State().Data != "ceph" {
		t.Errorf("%q", w.Writes(0))
	}
	w.Quiet()
}

func TestAnUngrantedImageDoesNotKeepAHostInRescue(t *testing.T) {
	w, a := rescued(t)
	old := a.Image.URL
	a.State, a.Image = "", w.Image("v2.qcow2")
	w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
	expectRuns(t, a, old)
}

func TestARescueThatIronicHasForgottenStillEnds(t *testing.T) {
	for _, how := range []string{"erased", "restored"} {
		w, a := rescuable(t, rescuingIronic)
		backup := w.Ironic.BackUpDatabase()
		a.State = inventory.Rescue
		w.Apply()
		if a.State = ""; how == "erased" {
			w.Ironic.EraseDatabase()
		} else {
			w.Ironic.RestoreDatabase(backup)
		}
		w.Apply()
		expectRuns(t, a, a.Image.URL)
		w.Quiet()
	}
}

func TestALiveSystemWhoseRescueIronicHasForgottenIsNotInSync(t *testing.T) {
	for _, way := range []string{"rescue", "grant"} {
		w := New(t, rescuingIronic)
		a := w.Add("a", "live.iso", sim.MachineSpec{})
		equipForRescue(w)
		a.State = inventory.Rescue
		w.Apply()
		w.Ironic.EraseDatabase()
		a.State = ""
		w.Expect(w.Apply(), verdicts{"a": "drifted needs-reimage"})
		w.Quiet()
		if way == "grant" {
			grantOffered(w, "a")
		} else {
			a.State = inventory.Rescue
			w.Apply()
			a.State = ""
		}
		w.Expect(w.Apply(), verdicts{"a": "in-sync"})
		expectRuns(t, a, a.Image.URL)
	}
}

func TestTheRebootOutOfAForgottenRescueIsNotRepeated(t *testing.T) {
	w, a := rescued(t)
	w.Ironic.EraseDatabase()
	a.State = ""
	dieAfter(w, "a rebooting")
	w.Sleep(time.Minute)
	w.Ironic.EraseDatabase()
	harmless(w)
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	expectRuns(t, a, a.Image.URL)
}

func TestARescueIsDrainedAndCountsAsDownUntilItIsBack(t *testing.T) {
	c := newCluster(t, 2, 1, rescuingIronic)
	equipForRescue(c.World)
	c.Options.Policy.AtOnce, c.Options.Policy.PerLabel = 1, []facts.LabelLimit{{Label: "rack", AtOnce: 1}}
	first, second := c.Hosts["h000"], c.Hosts["h001"]
	first.State, second.State = inventory.Rescue, inventory.Rescue
	c.Expect(c.Apply(), verdicts{"h000": "in-sync", "h001": "blocked too-many-down"})
	c.expectTouched("h000")

	// A host in rescue holds no slot.
	c.Options.Policy.PerLabel = nil
	c.expectAll(c.Apply(), "in-sync")
	first.State = ""
	c.expectAll(c.Apply(), "in-sync")
	if c.story("h000") != "drain harm health" || c.story("h001") != "drain harm" || c.payloads[0]["change"] != "rescue" {
		t.Errorf("%q", c.events)
	}
}

func TestTooManyRescuesNeedAGrant(t *testing.T) {
	c := newCluster(t, 2, 1, rescuingIronic)
	equipForRescue(c.World)
	c.Options.Policy.StopsPerChange = new(1)
	for _, host := range c.Hosts {
		host.State = inventory.Rescue
	}
	c.expectAll(c.Apply(), "blocked stop-not-granted")
	c.expectTouched()
	c.Grant()
	c.expectAll(c.Apply(), "in-sync")
	c.Quiet()
}

func TestToRescueAFailedCanaryKeepsItsRolloutHalted(t *testing.T) {
	c := newCluster(t, 2, 1, rescuingIronic)
	equipForRescue(c.World)
	c.refuses = func(hook, _ string) bool { return hook == "health" }
	c.reimage("v2.qcow2")
	c.Expect(c.Apply(), verdicts{"h000": "stuck health-failed", "h001": "blocked rollout-halted"})
	c.Hosts["h000"].State = inventory.Rescue
	c.Expect(c.Apply(), verdicts{"h000": "in-sync", "h001": "blocked rollout-halted"})
	expectRuns(t, c.Hosts["h000"], sim.Ramdisk)
	c.Quiet()
	c.expectTouched("h000")

	c.refuses = func(string, string) bool { return false }
	c.Hosts["h000"].State = ""
	c.expectAll(c.Apply(), "in-sync")
}
