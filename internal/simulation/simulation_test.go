package simulation

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/scenario"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

var (
	seeds     = flag.Int("seeds", 40, "how many seeds to run")
	firstSeed = flag.Int("first", 1, "the first seed")
	onlySeed  = flag.Int("seed", 0, "replay this seed and tell its story")
)

const (
	fleetSize = 5
	turns     = 150
)

func TestSeeds(t *testing.T) {
	// A seed keeps little and allocates much.
	debug.SetGCPercent(1000)
	first, count := *firstSeed, *seeds
	if *onlySeed != 0 {
		first, count = *onlySeed, 1
	}
	for seed := first; seed < first+count; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			r := newRun(t, seed)
			defer func() {
				if *onlySeed != 0 {
					t.Log("\n" + strings.Join(r.story, "\n"))
				} else if t.Failed() {
					t.Logf("replay it: go test ./internal/simulation -v -seed %d", seed)
				}
			}()
			r.play()
			r.converge()
		})
	}
}

func TestASeedReplays(t *testing.T) {
	a, b := newRun(t, 7), newRun(t, 7)
	a.play()
	b.play()
	if len(a.story) < turns/4 || !slices.Equal(a.story, b.story) {
		t.Fatalf("two runs of one seed differ, or tell too little: %d and %d lines", len(a.story), len(b.story))
	}
}

// run is one seed's world.
type run struct {
	*scenario.World
	rand    *rand.Rand
	oracle  *oracle
	agents  [2]*agent
	members []*member
	story   []string

	// calm stops the random faults of requests.
	calm                bool
	gitDown, ironicDown bool
	names               int
}

// member is a machine with its host, which may be undeclared for a while.
type member struct {
	*scenario.Host
	name     string
	declared bool
	// earlier is the spec before the last edit.
	earlier inventory.Spec
}

func newRun(t *testing.T, seed int) *run {
	r := &run{rand: rand.New(rand.NewPCG(uint64(seed), 1))}
	r.World = scenario.New(t, sim.IronicOptions{Microversion: pick(r, 82, 82, sim.NewestMicroversion), AutomatedClean: r.chance(0.5), CallbackTimeout: pick(r, 10*time.Minute, 3*time.Hour)})
	policy := &r.Options.Policy
	policy.AtOnce = pick(r, 1, 2, 3)
	policy.WipesPerHour = pick(r, 2, 10)
	policy.Canary = pick(r, 0, 1)
	policy.MaxFailures = pick(r, 1, 2)
	policy.Backoff = 20 * time.Second
	policy.Overdue = map[string]time.Duration{"wait call-back": 15 * time.Minute, "clean wait": 15 * time.Minute}
	r.oracle = newOracle(r)
	for range fleetSize {
		r.addMember()
	}
	r.commit()
	r.Remote.SetHook(r.onGit)
	r.Ironic.SetHooks(sim.Hooks{Before: r.oracle.beforeRequest, After: r.oracle.afterRequest})
	r.Fleet.OnHarm(r.oracle.onHarm)
	return r
}

func (r *run) addMember() {
	var machine sim.MachineSpec
	if r.chance(0.25) {
		machine = sim.MachineSpec{On: true, Root: "someone's system", Data: "someone's data"}
	}
	m := &member{name: r.newName(), declared: true}
	m.Host = r.Add(m.name, pick(r, "v1.qcow2", "v1.qcow2", "live.iso", ""), machine)
	m.AutomatedCleaningMode = pick(r, inventory.CleanMetadata, inventory.CleanDisabled)
	if machine.On && r.chance(0.5) {
		m.Image, m.ExternallyProvisioned = nil, true
	}
	m.earlier = m.Spec
	r.members = append(r.members, m)
	r.oracle.watch(m)
}

func (r *run) newName() string {
	r.names++
	return fmt.Sprintf("h%d", r.names)
}

func pick[T any](r *run, choices ...T) T { return choices[r.rand.IntN(len(choices))] }

func (r *run) chance(p float64) bool { return r.rand.Float64() < p }

func (r *run) tell(format string, args ...any) {
	r.story = append(r.story, r.Now().Format("15:04:05.000 ")+fmt.Sprintf(format, args...))
}

func (r *run) commit() {
	clear(r.Hosts)
	for _, m := range r.members {
		if m.declared {
			r.Hosts[m.name] = m.Host
		}
	}
	r.Commit()
	r.oracle.noteInventory()
}

func (r *run) play() {
	second := r.chance(0.5)
	for range turns {
		if r.chance(0.3) {
			r.event()
		}
		r.turn(0)
		if second && r.chance(0.4) {
			r.turn(1)
		}
		r.Sleep(pick(r, time.Second, time.Second, 3*time.Second, 10*time.Second, 30*time.Second, 45*time.Second, 4*time.Minute))
		r.oracle.look()
	}
}

// converge ends the faults. Every host must then be as declared or have a reason, and after a
// person has done what the reasons ask, be as declared.
func (r *run) converge() {
	r.tell("the faults stop")
	r.calm, r.gitDown, r.ironicDown = true, false, false
	for i := range r.agents {
		r.crash(i)
	}
	for _, m := range r.members {
		m.Machine.SetFaults(sim.Faults{})
	}
	r.Ironic.RestartConductor()
	r.apply()
	// Overdue work, which an apply does not wait for, may end now that its fault has gone.
	r.Sleep(10 * time.Minute)
	r.checkReport(r.apply())
	r.Quiet()

	r.tell("a person does what the report asks")
	r.Options.Policy.WipesPerHour = 100
	r.Options.Policy.AtOnce = 100
	r.Options.Policy.MaxFailures = 100
	r.oracle.limitsOff = true
	r.Options.Policy.Canary = 0
	clear(r.Files)
	for _, m := range r.members {
		m.declared = true
		m.Hold = nil
		m.Retry = "last"
		m.TakeOver = true
		if node := r.oracle.nodeOf(m); node != nil && node.MaintenanceReason == personsReason {
			r.Ironic.Change(node.UUID, func(n *sim.Node) { n.Maintenance, n.MaintenanceReason, n.Fault = false, "", "" })
		}
	}
	var report *drift.Report
	for range 3 {
		r.grant(1)
		report = r.apply()
	}
	r.checkReport(report)
	for _, host := range report.Hosts {
		if !slices.Contains([]string{"", "offline", "needs-reimage", "desynced", "came-back", "wipe-owed"}, host.Reason) {
			r.T.Errorf("%s ends %s, %s: %s", host.Name, host.Verdict, host.Reason, host.Message)
		}
	}
	r.Quiet()
}

func (r *run) apply() *drift.Report {
	r.commit()
	r.Options.OnStep = r.tellStep("apply")
	// Long enough for every backoff and deadline.
	report := r.ApplyFor(24 * time.Hour)
	// An apply does not wait for the hourly limit: the next run of its schedule goes on.
	for range fleetSize {
		if slices.ContainsFunc(report.Hosts, func(host drift.HostReport) bool { return host.Reason == "wipe-limit" }) {
			r.Sleep(time.Hour)
			report = r.ApplyFor(24 * time.Hour)
		}
	}
	return report
}

func (r *run) checkReport(report *drift.Report) {
	for _, m := range r.members {
		host := report.Host(m.name)
		if !m.declared {
			continue
		}
		switch {
		case host.Verdict == drift.Working && host.Reason != "waiting-turn" && !host.Watched, host.Verdict == drift.Unknown, host.Reason == "steps-planned":
			r.T.Errorf("%s is still %s, %s: %s", m.name, host.Verdict, host.Reason, host.Message)
		case host.Verdict != drift.InSync && host.Message == "":
			r.T.Errorf("%s is %s with no message", m.name, host.Verdict)
		case host.Verdict == drift.InSync:
			r.oracle.checkInSync(m)
		}
	}
}
