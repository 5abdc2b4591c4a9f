package scenario

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

const (
	soaking    = "working soaking"
	unpromoted = "working waiting-promotion"
)

// soakingCluster has three hosts, of which the canary is back. Each Apply is a new agent, so what
// holds between two holds across a restart or a failover.
func soakingCluster(t *testing.T) (*cluster, *Host) {
	t.Helper()
	c := newCluster(t, 3, 3, sim.IronicOptions{})
	c.Options.Policy.Soak = time.Hour
	c.reimage("v2.qcow2")
	c.Expect(c.Apply(), verdicts{"h000": "in-sync", "h001": soaking, "h002": soaking})
	return c, c.Hosts["h000"]
}

// promote commits the one promotion that a report asks for, beside the earlier ones.
func (c *cluster) promote(report *drift.Report) {
	c.T.Helper()
	promotions := report.Promotions()
	if len(promotions) != 1 {
		c.T.Fatalf("the promotions are %+v", promotions)
	}
	c.commitPromotion(promotions[0])
}

func (c *cluster) commitPromotion(p inventory.Promotion) {
	document, err := inventory.PromotionDocument(p)
	c.Must(err)
	c.Files[p.Name()+".yaml"] = string(document)
}

func TestTheSoakRunsFromTheEndOfTheHealthHook(t *testing.T) {
	c := newCluster(t, 3, 3, sim.IronicOptions{})
	c.Options.Policy.Soak = time.Hour
	var back time.Time
	c.refuses = func(hook, _ string) bool {
		if hook == "health" && back.IsZero() {
			c.Sleep(20 * time.Minute)
			back = c.Now()
		}
		return false
	}
	c.reimage("v2.qcow2")
	rollouts := c.Apply().Rollouts
	if len(rollouts) != 1 || rollouts[0].SoakEnds.Before(back.Add(time.Hour)) || rollouts[0].Promotion != nil || !slices.Equal(rollouts[0].Waiting, []string{"h001", "h002"}) {
		t.Fatalf("back at %s: %+v", back, rollouts)
	}
	c.Quiet()
	c.Wait(back.Add(59 * time.Minute))
	c.Expect(c.Apply(), verdicts{"h001": soaking, "h002": soaking})
	c.expectTouched("h000")
	c.Sleep(2 * time.Minute)
	c.expectAll(c.Apply(), "in-sync")
	c.Sleep(2 * time.Hour)
	c.Quiet()
	if want := []string{"drain h000", "harm h000", "health h000", "health h000"}; !slices.Equal(c.events[:4], want) || c.story("h002") != "drain harm health" {
		t.Errorf("%q", c.events)
	}
}

func TestACanaryThatFailsInTheSoakHaltsTheRolloutUntilItIsRetried(t *testing.T) {
	for cause, fail := range map[string]func(c *cluster, canary *Host, broken bool){
		"switched off": func(_ *cluster, h *Host, broken bool) {
			if broken {
				h.Machine.PowerOff()
			}
		},
		"health Critical": func(_ *cluster, h *Host, broken bool) {
			h.Machine.Change(func(s *sim.State) { s.Health = map[bool]string{true: "Critical", false: "OK"}[broken] })
		},
		"health hook": func(c *cluster, _ *Host, broken bool) { c.refuses = func(string, string) bool { return broken } },
	} {
		t.Run(cause, func(t *testing.T) {
			c, canary := soakingCluster(t)
			c.Options.Policy.MaxFailures = 3
			fail(c, canary, true)
			c.Sleep(2 * time.Hour)
			c.Apply()
			fail(c, canary, false)
			c.Sleep(2 * time.Hour)
			report := c.Apply()
			c.Expect(report, verdicts{"h001": haltedVerdict, "h002": haltedVerdict})
			if !slices.Equal(report.Rollouts[0].Failed, []string{"h000"}) || !strings.Contains(report.Notices[0], cause) {
				t.Errorf("%+v, %q", report.Rollouts, report.Notices)
			}
			c.Quiet()
			canary.Retry = "1"
			c.Expect(c.Apply(), verdicts{"h000": "in-sync", "h001": soaking})
			c.expectTouched("h000")
			c.Sleep(2 * time.Hour)
			c.expectAll(c.Apply(), "in-sync")
		})
	}
}

func TestAFaultFromBeforeTheRolloutDoesNotFailTheSoak(t *testing.T) {
	c := newCluster(t, 2, 1, sim.IronicOptions{})
	c.Options.Policy.Soak = time.Hour
	c.Hosts["h000"].Machine.Change(func(s *sim.State) { s.Health = "Warning" })
	c.reimage("v2.qcow2")
	c.Apply()
	c.Sleep(2 * time.Hour)
	c.Expect(c.Apply(), verdicts{"h000": "drifted desynced", "h001": "in-sync"})
}

func TestTheSoakDoesNotEndOnACanaryThatCannotBeSeen(t *testing.T) {
	c, canary := soakingCluster(t)
	c.Options.Policy.Health = false
	canary.Machine.SetFaults(sim.Faults{Down: true})
	c.Sleep(2 * time.Hour)
	c.Expect(c.Apply(), verdicts{"h001": "working waiting-turn"})
	c.expectTouched("h000")
	// Its stand-in soaks in full, although the first has long been back.
	canary.Hold = &inventory.Hold{Reason: "dead BMC"}
	c.Expect(c.Apply(), verdicts{"h001": "in-sync", "h002": soaking})
	canary.Hold = nil
	canary.Machine.SetFaults(sim.Faults{})
	c.Expect(c.Apply(), verdicts{"h000": "in-sync", "h002": soaking})
}

func TestAPromotionFreesOneRolloutAndNoLaterOne(t *testing.T) {
	c := newCluster(t, 4, 3, sim.IronicOptions{})
	c.Options.Policy.PromoteManually = true
	for _, image := range []string{"v2.qcow2", "v1.qcow2", "v2.qcow2"} {
		c.Sleep(time.Hour)
		c.reimage(image, "h000", "h001")
		c.Apply()
		c.Sleep(72 * time.Hour)
		report := c.Apply()
		c.Expect(report, verdicts{"h000": "in-sync", "h001": unpromoted})
		c.Quiet()
		c.promote(report)
		c.expectAll(c.Apply(), "in-sync")
	}
	// Other hosts take the image that is proven and promoted.
	c.Sleep(time.Hour)
	c.reimage("v2.qcow2")
	report := c.Apply()
	c.Expect(report, verdicts{"h002": "in-sync", "h003": unpromoted})
	forEver := report.Promotions()[0]
	forEver.AsOf = forEver.AsOf.AddDate(50, 0, 0)
	c.commitPromotion(forEver)
	c.Expect(c.Apply(), verdicts{"h003": unpromoted})
	c.promote(report)
	c.expectAll(c.Apply(), "in-sync")
	c.Quiet()
}

func TestAPromotionNeitherShortensTheSoakNorCoversAHostThatJoinsLater(t *testing.T) {
	c := newCluster(t, 3, 3, sim.IronicOptions{})
	c.Options.Policy.Soak, c.Options.Policy.PromoteManually = time.Hour, true
	c.reimage("v2.qcow2", "h000", "h001")
	c.promote(c.Apply())
	c.Expect(c.Apply(), verdicts{"h001": soaking})
	c.Sleep(2 * time.Hour)
	c.reimage("v2.qcow2")
	report := c.Apply()
	c.Expect(report, verdicts{"h001": "in-sync", "h002": unpromoted})
	c.promote(report)
	c.expectAll(c.Apply(), "in-sync")
}

func TestEveryKindOfChangeWaitsForItsPromotion(t *testing.T) {
	for name, change := range map[string]func(*Host){
		"reboot":    func(h *Host) { h.Reboot = "1" },
		"power off": func(h *Host) { h.Online = new(false) },
		"retire":    func(h *Host) { h.State = inventory.Retired },
		"spare":     func(h *Host) { h.State, h.Image = inventory.Available, nil },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, 3, 3, sim.IronicOptions{})
			c.Options.Policy.Soak, c.Options.Policy.PromoteManually = time.Hour, true
			for _, host := range c.Hosts {
				change(host)
			}
			c.Grant()
			c.Apply()
			c.Sleep(2 * time.Hour)
			report := c.Apply()
			c.Expect(report, verdicts{"h000": "in-sync", "h001": unpromoted, "h002": unpromoted})
			c.expectTouched("h000")
			c.promote(report)
			c.expectAll(c.Apply(), "in-sync")
			c.Quiet()
		})
	}
}

func TestAHaltIsReportedWhileTheRestCannotBeRead(t *testing.T) {
	c, canary := soakingCluster(t)
	canary.Machine.PowerOff()
	c.Apply()
	for _, name := range []string{"h001", "h002"} {
		c.Hosts[name].Machine.SetFaults(sim.Faults{Down: true})
	}
	rollouts := c.Apply().Rollouts
	if len(rollouts) != 1 || !slices.Equal(rollouts[0].Failed, []string{"h000"}) || !slices.Equal(rollouts[0].Waiting, []string{"h001", "h002"}) {
		t.Fatalf("the rollouts are %+v", rollouts)
	}
}
