package scenario

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

const haltedVerdict = "blocked rollout-halted"

// haltedCluster has three hosts, of which the canary could not be deployed.
func haltedCluster(t *testing.T) (*cluster, *Host) {
	t.Helper()
	c := newCluster(t, 3, 3, sim.IronicOptions{})
	canary := c.Hosts["h000"]
	canary.Machine.SetFaults(sim.Faults{FailDeployStep: true})
	c.reimage("v2.qcow2")
	c.Expect(c.Apply(), verdicts{"h000": "stuck deploy-failed", "h001": haltedVerdict, "h002": haltedVerdict})
	c.expectTouched("h000")
	return c, canary
}

func TestFailureHaltsItsChangeAcrossRestartsAndOtherWorkGoesOn(t *testing.T) {
	c, _ := haltedCluster(t)
	c.Quiet()
	c.Sleep(48 * time.Hour)
	other := c.Add("other", "v1.qcow2", sim.MachineSpec{})
	c.Expect(c.Apply(), verdicts{"other": "in-sync"})
	other.Image = c.Image("v3.qcow2")
	c.Grant()
	report := c.Apply()
	c.Expect(report, verdicts{"h001": haltedVerdict, "h002": haltedVerdict, "other": "in-sync"})
	c.expectTouched("h000", "other")
	for _, words := range []string{"v2.qcow2", "h000 failed", "spec.retry", "hold or abandon"} {
		if host := report.Host("h001"); len(report.Notices) != 1 || !strings.Contains(report.Notices[0], words) || !strings.Contains(host.Message+host.Remedy, words) {
			t.Errorf("no %q in %q, or in %q", words, report.Notices, host.Message+host.Remedy)
		}
	}
	c.Quiet()
}

func TestAHostWhoseHoldEndsTakesTurnsWithTheOneThatGotItsPlace(t *testing.T) {
	c, first := haltedCluster(t)
	second := c.Hosts["h001"]
	c.Options.Policy.AtOnce, c.Options.CheckImages = 1, false
	first.Hold = &inventory.Hold{Reason: "bad disk"}
	second.Machine.SetFaults(sim.Faults{FailDeployStep: true})
	c.Expect(c.Apply(), verdicts{"h001": "stuck deploy-failed"})

	most, skip := 0, c.Skip
	c.Skip = func(until time.Time) {
		most = max(most, len(slices.DeleteFunc(c.Ironic.Nodes(), func(n sim.Node) bool { return n.ProvisionState != "deploying" && n.ProvisionState != "wait call-back" })))
		skip(until)
	}
	for _, host := range []*Host{first, second} {
		host.Machine.SetFaults(sim.Faults{})
		host.Hold, host.Retry = nil, "1"
	}
	if c.expectAll(c.Apply(), "in-sync"); most != 1 {
		t.Errorf("%d were deployed together", most)
	}
}

func TestEveryWayOfResumingAHaltedRollout(t *testing.T) {
	for name, tc := range map[string]struct {
		resume func(*cluster, *Host)
		canary string
	}{
		"retry":   {func(_ *cluster, h *Host) { h.Machine.SetFaults(sim.Faults{}); h.Retry = "1" }, "in-sync"},
		"hold":    {func(_ *cluster, h *Host) { h.Hold = &inventory.Hold{Reason: "bad disk"} }, "held on-hold"},
		"abandon": {func(_ *cluster, h *Host) { h.State, h.Reason = inventory.Abandoned, "bad disk" }, "in-sync"},
		"correct": {func(c *cluster, h *Host) { h.Machine.SetFaults(sim.Faults{}); c.reimage("v3.qcow2") }, "in-sync"},
		"revert":  {func(c *cluster, h *Host) { h.Machine.SetFaults(sim.Faults{}); c.reimage("v1.qcow2") }, "in-sync"},
	} {
		t.Run(name, func(t *testing.T) {
			c, canary := haltedCluster(t)
			// The look for the image would hold the others back for a moment, by chance.
			c.Options.CheckImages = false
			tc.resume(c, canary)
			report := c.Apply()
			c.Expect(report, verdicts{"h000": tc.canary, "h001": "in-sync", "h002": "in-sync"})
			// Whichever host is now the canary must be back before the next one goes.
			first, next := "health h000", "drain h001"
			if name == "hold" || name == "abandon" {
				first, next = "health h001", "drain h002"
			}
			if back := slices.Index(c.events, first); back < 0 || slices.Contains(c.events[:back], next) || len(report.Notices) > 0 {
				t.Errorf("%q, notices %q", c.events, report.Notices)
			}
			c.Quiet()
		})
	}
}

func TestDeletingAFailedHostDoesNotResumeItsRollout(t *testing.T) {
	c, _ := haltedCluster(t)
	delete(c.Hosts, "h000")
	c.Expect(c.Apply(), verdicts{"h000": "orphan undeclared", "h001": haltedVerdict})
	c.Quiet()
}

func TestFailedHealthCheckIsAFailedHost(t *testing.T) {
	c := newCluster(t, 3, 1, sim.IronicOptions{})
	c.refuses = func(hook, _ string) bool { return hook == "health" }
	c.reimage("v2.qcow2")
	report := c.Apply()
	c.Expect(report, verdicts{"h000": "stuck health-failed", "h001": haltedVerdict})
	canary := c.Hosts["h000"]
	c.expectTouched("h000")
	if report.Host("h000").Node.ProvisionState != "active" {
		t.Fatalf("%+v", report.Host("h000").Node)
	}
	c.Quiet()
	c.refuses, canary.Retry = func(string, string) bool { return false }, "1"
	c.expectAll(c.Apply(), "in-sync")
	if got := canary.Machine.State().Installs; got != 2 {
		t.Errorf("%d installs", got)
	}
}

func TestFailuresBelowTheLimitLetTheRolloutGoOn(t *testing.T) {
	c := newCluster(t, 6, 1, sim.IronicOptions{})
	c.Options.Policy.AtOnce, c.Options.Policy.MaxFailures = 2, 2
	c.refuses = func(hook, host string) bool { return hook == "health" && (host == "h001" || host == "h004") }
	c.reimage("v2.qcow2")
	c.Expect(c.Apply(), verdicts{"h001": "stuck health-failed", "h003": "in-sync", "h004": "stuck health-failed", "h005": haltedVerdict})
	if all, _ := c.mostOut(); all != 2 {
		t.Errorf("%d were out together", all)
	}
	c.Quiet()
}

func TestFailedCanaryHaltsWhateverTheLimit(t *testing.T) {
	for _, canaries := range []int{1, 2} {
		c := newCluster(t, 4, 1, sim.IronicOptions{})
		c.Options.Policy.Canary, c.Options.Policy.MaxFailures = canaries, 3
		c.refuses = func(hook, host string) bool { return hook == "health" && host == "h000" }
		c.reimage("v2.qcow2")
		c.Expect(c.Apply(), verdicts{"h000": "stuck health-failed", "h002": haltedVerdict, "h003": haltedVerdict})
		c.Quiet()
	}
}

// The canary of a bad image must not be forgotten because it went on to another change.
func TestCanaryThatIsRevertedAloneLetsOnlyOneMoreFail(t *testing.T) {
	c := newCluster(t, 4, 1, sim.IronicOptions{})
	c.Fleet.Images().Set("bad.qcow2", sim.ImageBad)
	c.reimage("bad.qcow2")
	c.Apply()
	c.reimage("v1.qcow2", "h000")
	c.Expect(c.Apply(), verdicts{"h000": "in-sync", "h001": "stuck deploy-failed", "h002": haltedVerdict})
	c.expectTouched("h000", "h001")
}

// Edits that renew a failed host's attempts must not open the way for the others meanwhile.
func TestRetryOfAFailedHostLetsNoOtherGoUntilItIsBack(t *testing.T) {
	c := newCluster(t, 6, 1, sim.IronicOptions{})
	c.Options.Policy.Canary, c.Options.Policy.AtOnce = 0, 1
	c.Fleet.Images().Set("bad.qcow2", sim.ImageBad)
	c.reimage("bad.qcow2")
	c.Apply()
	c.Options.Policy.AtOnce, c.Hosts["h000"].Retry = 4, "1"
	c.Expect(c.Apply(), verdicts{"h000": "stuck deploy-failed", "h001": haltedVerdict})
	c.expectTouched("h000")
}

func TestBadImageTakesDownNoMoreThanTheLimitWhereverTheAgentDies(t *testing.T) {
	c := newCluster(t, 8, 1, sim.IronicOptions{})
	c.Options.Policy.Canary = 0
	c.Options.Policy.AtOnce = 2
	c.Options.Policy.MaxFailures = 8
	c.Fleet.Images().Set("bad.qcow2", sim.ImageBad)
	c.reimage("bad.qcow2")
	for n := 1; applyUntilKilled(c.World, atMoment(n)) == nil; n++ {
		c.Sleep(time.Second)
	}
	c.Expect(c.Apply(), verdicts{"h000": "stuck deploy-failed", "h001": "stuck deploy-failed"})
	c.expectTouched("h000", "h001")
	c.Quiet()
}

func TestLargeRolloutWithFailuresAndCrashesKeepsEveryLimit(t *testing.T) {
	const hosts, atOnce, perRack, wipesPerHour = 200, 25, 2, 120
	random := rand.New(rand.NewPCG(6, 200))
	c := newCluster(t, hosts, 20, sim.IronicOptions{})
	policy := &c.Options.Policy
	policy.AtOnce = atOnce
	policy.WipesPerHour = wipesPerHour
	policy.MaxFailures = 5
	policy.Canary = 2
	policy.PerLabel = []facts.LabelLimit{{Label: "rack", AtOnce: perRack}}
	var starts []time.Time
	drained, refusals := map[string]bool{}, map[string]*rand.Rand{}
	for i, machine := range c.Fleet.Machines() {
		refusals[machine.Name()] = rand.New(rand.NewPCG(7, uint64(i)))
	}
	c.refuses = func(hook, host string) bool {
		if hook == "drain" && !drained[host] {
			drained[host], starts = true, append(starts, c.Now())
		}
		return refusals[host].IntN(25) == 0
	}
	for _, machine := range c.Fleet.Machines() {
		machine.SetFaults(sim.Faults{FailDeployStep: random.IntN(25) == 0})
	}
	c.reimage("v2.qcow2")

	crashes, mended := 0, 0
	for run, settled := 0, false; !settled; run++ {
		report := applyUntilKilled(c.World, func() bool { return random.IntN(100) == 0 })
		if run == 1000 {
			t.Fatal("the rollout does not end")
		} else if report == nil {
			crashes++
			c.Sleep(time.Duration(random.IntN(40)) * time.Second)
			continue
		}
		settled = report.Settled()
		for _, host := range report.Hosts {
			if host.Verdict == drift.Stuck {
				mended++
				c.Hosts[host.Name].Machine.SetFaults(sim.Faults{})
				c.Hosts[host.Name].Retry = fmt.Sprint(run)
			}
		}
		c.Sleep(10 * time.Minute)
	}

	if all, inOneRack := c.mostOut(); all != atOnce || inOneRack != perRack || crashes < 10 || mended == 0 {
		t.Errorf("%d out together and %d in one rack, with %d crashes and %d hosts mended", all, inOneRack, crashes, mended)
	}
	for i := wipesPerHour; i < len(starts); i++ {
		// A start that a crash cut short is counted when it was pushed, and made a little later.
		if gap := starts[i].Sub(starts[i-wipesPerHour]); gap < 57*time.Minute {
			t.Fatalf("%d hosts started within %s", wipesPerHour+1, gap)
		}
	}
	for name, host := range c.Hosts {
		got, story := host.Machine.State(), strings.Join(slices.Compact(strings.Fields(c.story(name))), " ")
		if got.Installs != 2 || got.Running != host.Image.URL || got.Data != "ceph" || story != "drain harm health" {
			t.Errorf("%s: %s, %d installs, runs %q with data %q", name, story, got.Installs, got.Running, got.Data)
		}
	}
	c.Quiet()
}

func TestOneImageIsOneRolloutHoweverItsChecksumIsGiven(t *testing.T) {
	c := newCluster(t, 2, 1, sim.IronicOptions{})
	c.refuses = func(hook, _ string) bool { return hook == "health" }
	c.Hosts["h000"].Image, c.Hosts["h001"].Image = c.Image("v2.qcow2"), c.Image("v2.qcow2")
	c.Hosts["h001"].Image.Checksum = c.Fleet.Images().URL("v2.qcow2.sha256")
	c.Grant()
	c.Expect(c.Apply(), verdicts{"h000": "stuck health-failed", "h001": haltedVerdict})
	c.expectTouched("h000")
}

func TestANewHostThatGivesTheDigestDoesNotLiftAHalt(t *testing.T) {
	c := newCluster(t, 3, 1, sim.IronicOptions{})
	c.refuses = func(hook, _ string) bool { return hook == "health" }
	for _, host := range c.Hosts {
		host.Image = c.Image("v2.qcow2")
		host.Image.Checksum = c.Fleet.Images().URL("v2.qcow2.sha256")
	}
	c.Grant()
	halted := verdicts{"h000": "stuck health-failed", "h001": haltedVerdict, "h002": haltedVerdict}
	c.Expect(c.Apply(), halted)
	c.Add("new", "v2.qcow2", sim.MachineSpec{})
	c.Expect(c.Apply(), halted)
	delete(c.Hosts, "new")
	c.Expect(c.Apply(), halted)
	c.expectTouched("h000")
}
