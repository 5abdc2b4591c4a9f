package scenario

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/hooks"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

func TestRolloutFollowsThePlannedWaves(t *testing.T) {
	for name, tc := range map[string]struct {
		canary, atOnce int
		perLabel       []facts.LabelLimit
		want           []int
	}{
		"a canary, then three":   {1, 3, nil, []int{1, 2, 2, 2, 3, 3, 3, 4}},
		"no canary":              {0, 3, nil, []int{1, 1, 1, 2, 2, 2, 3, 3}},
		"two canaries":           {2, 4, nil, []int{1, 1, 2, 2, 2, 2, 3, 3}},
		"more canaries than fit": {3, 2, nil, []int{1, 1, 2, 3, 3, 4, 4, 5}},
		"one in each rack":       {1, 8, []facts.LabelLimit{{Label: "rack", AtOnce: 1}}, []int{1, 2, 2, 3, 3, 4, 4, 5}},
		"one in a named rack":    {0, 8, []facts.LabelLimit{{Label: "rack", Value: "r1", AtOnce: 1}}, []int{1, 1, 1, 2, 1, 3, 1, 4}},
		"two limits on a label":  {0, 8, []facts.LabelLimit{{Label: "rack", AtOnce: 2}, {Label: "rack", Value: "r1", AtOnce: 3}}, []int{1, 1, 1, 1, 2, 2, 2, 2}},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, 8, 2, sim.IronicOptions{})
			c.Options.Policy.Canary = tc.canary
			c.Options.Policy.AtOnce = tc.atOnce
			c.Options.Policy.PerLabel = tc.perLabel
			c.reimage("v2.qcow2")
			var planned []int
			for _, host := range c.Plan().Report.Hosts {
				planned = append(planned, host.Wave)
			}
			c.expectAll(applyAsPlanned(c.World), "in-sync")
			if taken := wavesTaken(c); !slices.Equal(planned, tc.want) || !slices.Equal(taken, tc.want) {
				t.Errorf("planned %v, took %v, want %v: %q", planned, taken, tc.want, c.events)
			}
			for name, host := range c.Hosts {
				if got := host.Machine.State(); c.story(name) != "drain harm health" || got.Running != host.Image.URL || got.Data != "ceph" {
					t.Errorf("%s: %s, and it runs %q with data %q", name, c.story(name), got.Running, got.Data)
				}
			}
			c.Quiet()
		})
	}
}

// wavesTaken puts each host one wave after the latest that was back before it was drained.
func wavesTaken(c *cluster) []int {
	waves, back := map[string]int{}, 0
	for _, event := range c.events {
		switch what, host, _ := strings.Cut(event, " "); what {
		case "drain":
			waves[host] = back + 1
		case "health":
			back = max(back, waves[host])
		}
	}
	var taken []int
	for _, machine := range c.Fleet.Machines() {
		taken = append(taken, waves[machine.Name()])
	}
	return taken
}

func TestFirstDeploymentsNeedNoCanaryWindowOrHook(t *testing.T) {
	c := newCluster(t, 1, 1, sim.IronicOptions{})
	c.Options.Policy.AtOnce = 3
	c.Options.Policy.Windows = []facts.Window{oneWindow{c.Now().Add(24 * time.Hour), time.Hour}}
	c.Fleet.Images().Set("bad.qcow2", sim.ImageBad)
	for _, name := range []string{"a", "b", "c", "d"} {
		c.Add(name, "bad.qcow2", sim.MachineSpec{})
	}
	const failed = "stuck deploy-failed"
	c.Expect(c.Apply(), verdicts{"a": failed, "b": failed, "c": failed, "d": failed})
	c.expectTouched()
	c.Quiet()
}

func TestHostsAlreadyDownCountAgainstTheirRack(t *testing.T) {
	for name, excuse := range map[string]func(*Host){
		"hold":    func(h *Host) { h.Hold = &inventory.Hold{Reason: "new power supply"} },
		"abandon": func(h *Host) { h.State, h.Reason = inventory.Abandoned, "dead" },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, 4, 2, sim.IronicOptions{})
			c.Options.Policy.PerLabel = []facts.LabelLimit{{Label: "rack", AtOnce: 1}}
			dead := c.Hosts["h000"]
			dead.Machine.PowerOff()
			dead.Machine.SetFaults(sim.Faults{Down: true})
			c.Ironic.Change("h000", func(n *sim.Node) { n.PowerState = "power off" })
			c.reimage("v2.qcow2", "h001", "h002", "h003")
			report := c.Apply()
			c.Expect(report, verdicts{"h001": "in-sync", "h002": "working waiting-turn", "h003": "in-sync"})
			c.expectTouched("h001", "h003")
			if got := report.Host("h002").Message; !strings.Contains(got, "rack=r0") {
				t.Errorf("h002 waits because %q", got)
			}
			c.Quiet()
			excuse(dead)
			c.Expect(c.Apply(), verdicts{"h002": "in-sync"})
			c.Quiet()
		})
	}
}

// Ironic forgets the power state of a machine whose BMC has died with it.
func TestHostWithAPowerFaultCountsAgainstItsRack(t *testing.T) {
	c := newCluster(t, 2, 1, sim.IronicOptions{PowerSync: time.Minute})
	c.Options.Policy.PerLabel = []facts.LabelLimit{{Label: "rack", AtOnce: 1}}
	c.Hosts["h000"].Machine.PowerOff()
	c.Hosts["h000"].Machine.SetFaults(sim.Faults{Down: true})
	c.Sleep(10 * time.Minute)
	c.reimage("v2.qcow2", "h001")
	c.Expect(c.Apply(), verdicts{"h001": "working waiting-turn"})
	c.expectTouched()
}

type oneWindow struct {
	opens time.Time
	lasts time.Duration
}

func (w oneWindow) Open(now time.Time) bool {
	return !now.Before(w.opens) && now.Before(w.opens.Add(w.lasts))
}

func (w oneWindow) Next(now time.Time) time.Time {
	if now.Before(w.opens) {
		return w.opens
	}
	return w.opens.AddDate(1, 0, 0)
}

func TestWindowsGateTheStartAndNeverCutWorkOff(t *testing.T) {
	c := newCluster(t, 2, 1, sim.IronicOptions{})
	tonight, tomorrow := oneWindow{c.Now().Add(8 * time.Hour), 5 * time.Second}, oneWindow{c.Now().Add(32 * time.Hour), time.Hour}
	c.Options.Policy.Windows = []facts.Window{tomorrow, tonight}
	c.reimage("v2.qcow2")
	before := len(c.Ironic.Writes())
	report := c.Apply()
	c.expectAll(report, "working waiting-window")
	if got := report.Host("h000").Message; !strings.Contains(got, tonight.opens.Format(time.RFC3339)) || len(c.Writes(before)) > 0 {
		t.Fatalf("%s; wrote %q", got, c.Writes(before))
	}
	c.Quiet()

	// Even the retry of a failed health check comes long after the window has closed.
	c.Wait(tonight.opens)
	c.refuses = func(hook, _ string) bool { return hook == "health" && c.Now().Before(tonight.opens.Add(2*time.Minute)) }
	c.Expect(c.Apply(), verdicts{"h000": "in-sync", "h001": "working waiting-window"})
	c.expectTouched("h000")
	c.Wait(tomorrow.opens)
	c.expectAll(c.Apply(), "in-sync")
	c.Quiet()
}

func TestHooksGetTheHostAsJSON(t *testing.T) {
	c := newCluster(t, 1, 1, sim.IronicOptions{})
	host := c.Hosts["h000"]
	host.Reboot = "kernel"
	c.expectAll(applyAsPlanned(c.World), "in-sync")
	node, _ := c.Ironic.Node("h000")
	var want []map[string]any
	for _, hook := range []string{"drain", "health"} {
		want = append(want, map[string]any{
			"hook": hook, "site": "lab", "change": "reboot kernel", "node": map[string]any{"uuid": node.UUID},
			"host": map[string]any{"name": "h000", "labels": map[string]any{"rack": "r0"}, "bootMACAddress": host.BootMACAddress, "image": host.Image.URL},
		})
	}
	if !reflect.DeepEqual(c.payloads, want) || c.story("h000") != "drain harm health" {
		t.Errorf("%s: %v", c.story("h000"), c.payloads)
	}
}

func TestFailedDrainKeepsTheHostUp(t *testing.T) {
	c := newCluster(t, 2, 1, sim.IronicOptions{})
	c.refuses = func(hook, _ string) bool { return hook == "drain" }
	c.reimage("v2.qcow2")
	before := len(c.Ironic.Writes())
	report := c.Apply()
	c.Expect(report, verdicts{"h000": "stuck drain-failed", "h001": "blocked rollout-halted"})
	if got := report.Host("h000").Message; !strings.Contains(got, "not ready") || len(c.Writes(before)) > 0 || len(c.payloads) != 3 {
		t.Fatalf("%s; %d drains; wrote %q", got, len(c.payloads), c.Writes(before))
	}
	c.Quiet()
	c.refuses = func(string, string) bool { return false }
	c.Hosts["h000"].Retry = "1"
	c.expectAll(c.Apply(), "in-sync")
	c.Quiet()
}

func TestChangeWithdrawnAfterADrainReturnsTheHostAndProvesNothing(t *testing.T) {
	c := newCluster(t, 3, 1, sim.IronicOptions{})
	c.reimage("v2.qcow2")
	applyUntilKilled(c.World, func() bool { c.mu.Lock(); defer c.mu.Unlock(); return len(c.events) > 0 })
	c.reimage("v1.qcow2")
	c.expectAll(c.Apply(), "in-sync")
	if node, _ := c.Ironic.Node("h000"); !slices.Equal(c.events, []string{"drain h000", "health h000"}) || !node.Protected {
		t.Fatalf("%q, protected: %v", c.events, node.Protected)
	}
	c.Quiet()

	c.events = nil
	c.reimage("v2.qcow2")
	c.expectAll(c.Apply(), "in-sync")
	if got := wavesTaken(c); !slices.Equal(got, []int{1, 2, 2}) {
		t.Errorf("waves %v", got)
	}
}

func TestUnreachableImageKeepsTheHostUp(t *testing.T) {
	for name, missing := range map[string]string{"image": "v2.qcow2", "checksum": "v2.qcow2.sha256"} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, 2, 1, sim.IronicOptions{})
			c.Fleet.Images().Set(missing, sim.ImageMissing)
			for _, host := range c.Hosts {
				host.Image = c.Image("v2.qcow2")
				if name == "checksum" {
					host.Image.Checksum = c.Fleet.Images().URL(missing)
				}
			}
			c.Grant()
			before := len(c.Ironic.Writes())
			c.expectAll(c.Apply(), "blocked image-unreachable")
			c.expectTouched()
			if len(c.Writes(before)) > 0 {
				t.Fatalf("wrote %q", c.Writes(before))
			}
			c.Quiet()
			c.Fleet.Images().Set(missing, sim.ImageGood)
			c.expectAll(c.Apply(), "in-sync")
		})
	}
}

func TestImageCheckCanBeTurnedOff(t *testing.T) {
	c := newCluster(t, 2, 1, sim.IronicOptions{})
	c.Options.CheckImages = false
	c.Fleet.Images().Set("v2.qcow2", sim.ImageMissing)
	c.reimage("v2.qcow2")
	c.Expect(c.Apply(), verdicts{"h000": "stuck deploy-failed", "h001": "blocked rollout-halted"})
}

func TestForbiddenImageKeepsTheHostUpEvenWithoutTheCheck(t *testing.T) {
	c := newCluster(t, 1, 1, sim.IronicOptions{})
	c.Options.CheckImages = false
	c.reimage("v2.qcow2")
	checker, err := hooks.NewImageChecker([]string{"https://images.example.com"}, nil, c.Fleet)
	c.Must(err)
	engine := c.Engine(func(o *engine.Options) { o.Images = checker })
	defer engine.Close()
	snapshot, err := engine.Apply(t.Context(), c.Now().Add(time.Hour))
	c.Must(err)
	c.expectAll(snapshot.Report, "blocked image-forbidden")
	c.expectTouched()
}

func TestWipesPerHourHoldsAcrossRuns(t *testing.T) {
	c := newCluster(t, 5, 1, sim.IronicOptions{})
	c.Options.Policy.WipesPerHour = 2
	c.reimage("v2.qcow2")
	began := c.Now()
	for range 5 {
		c.Expect(c.Apply(), verdicts{"h001": "in-sync", "h002": "working wipe-limit"})
		c.expectTouched("h000", "h001")
		c.Sleep(10 * time.Minute)
	}
	c.Wait(began.Add(65 * time.Minute))
	c.Expect(c.Apply(), verdicts{"h003": "in-sync", "h004": "working wipe-limit"})
	c.expectTouched("h000", "h001", "h002", "h003")
	c.Sleep(time.Hour)
	c.expectAll(c.Apply(), "in-sync")
	c.Quiet()
}

func TestRetirementsAndPowerOffsAreRolloutsToo(t *testing.T) {
	for name, change := range map[string]func(*Host){
		"retire":    func(h *Host) { h.State = inventory.Retired },
		"spare":     func(h *Host) { h.State = inventory.Available },
		"power off": func(h *Host) { h.Online = new(false) },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, 3, 1, sim.IronicOptions{})
			for _, host := range c.Hosts {
				change(host)
			}
			c.Grant()
			c.expectAll(applyAsPlanned(c.World), "in-sync")
			// The two that follow the canary are drained together, in either order.
			slices.Sort(c.events[2:4])
			if want := []string{"drain h000", "harm h000", "drain h001", "drain h002"}; !slices.Equal(c.events[:4], want) {
				t.Errorf("%q", c.events)
			}
			c.Quiet()
		})
	}
}

// A host that was drained to be powered off is of no use until the health hook has put it back.
func TestHostThatIsPoweredOnAgainGetsItsHealthCheck(t *testing.T) {
	c := newCluster(t, 1, 1, sim.IronicOptions{})
	for _, online := range []bool{false, true} {
		c.Hosts["h000"].Online = &online
		c.expectAll(applyAsPlanned(c.World), "in-sync")
	}
	if got := c.story("h000"); got != "drain harm health" {
		t.Error(got)
	}
	c.Quiet()
}
