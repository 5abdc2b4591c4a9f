package simulation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/scenario"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

// setup is how a site's Ironic and agents are configured.
type setup struct {
	microversion              int
	automatedClean, fastTrack bool
	// forcesPower makes Ironic's power sync change the machine rather than its record.
	forcesPower     bool
	callbackTimeout time.Duration

	// sharded gives each of two agents its own site. Otherwise overlap makes both work on one.
	sharded, overlap bool

	atOnce, wipesPerHour, perRack int
	// stopsPerChange is zero for no limit.
	stopsPerChange              int
	canary, maxFailures         int
	grantLifetime               time.Duration
	windows, hooks, distrustNew bool
	// routine makes the full passes that come by chance those of a schedule.
	routine bool
}

const (
	// unlimited is a limit that no run reaches.
	unlimited = 100
	powerSync = 2 * time.Minute
)

func plainSetup() setup {
	return setup{
		microversion: sim.NewestMicroversion, callbackTimeout: 10 * time.Minute,
		atOnce: unlimited, wipesPerHour: unlimited, maxFailures: 1, grantLifetime: 5 * time.Hour,
	}
}

// run is one simulated site, with everyone who acts on it.
type run struct {
	world *scenario.World
	setup
	rand    *rand.Rand
	oracle  *oracle
	members []*member
	agents  [2]*agent
	// planning is the Git client of the latest plan command.
	planning *gitrepo.Repo
	story    []line
	began    time.Time

	// calm stops the random faults of requests.
	calm                        bool
	gitDown, ironicDown, paused bool
	// foreign holds the machines of the nodes that others made, whose addresses may lead nowhere.
	foreign map[string]*sim.Machine
	backups backups
	// journalLost is set once any of a journal has been.
	journalLost bool
	// brokenFile says that the inventory branch has a file that cannot be parsed.
	brokenFile bool
	hookURL    string
	waitsLeft  int
	counter    int
}

// member is a machine with its host, which may be undeclared for a while.
type member struct {
	*scenario.Host
	truth            *truth
	name, site, rack string
	formerNames      []string
	declared, ipmi   bool
	// earlier is the spec before the last edit.
	earlier inventory.Spec
	// unseen is set from a change by hand until an agent has had a pass over the machine.
	unseen bool
	// nodeOutdated is set once Ironic has been restored to before a change of the disks.
	nodeOutdated bool
	// newBoard is set from a swap until the host vouches for it.
	newBoard bool
}

// line is one line of a run's story.
type line struct {
	about *sim.Machine
	at    time.Duration
	text  string
}

func newRun(t testing.TB, s setup) *run {
	r := &run{setup: s, rand: rand.New(rand.NewPCG(0, 0)), calm: true, foreign: map[string]*sim.Machine{}}
	r.world = scenario.New(t, sim.IronicOptions{
		Microversion: s.microversion, IPMI: true, AutomatedClean: s.automatedClean, FastTrack: s.fastTrack,
		CallbackTimeout: s.callbackTimeout, PowerSync: powerSync, PowerSyncOnlyRecords: !s.forcesPower,
	})
	r.began = r.world.Now()
	r.world.Fleet.StopLogging()
	r.oracle = &oracle{setup: &r.setup, now: r.world.Now, ironic: r.world.Ironic, machineOf: r.machineOf, tell: r.tell, stops: map[commitAt]int{}}
	r.world.Options.LookUp = r.lookUp
	r.world.Options.Paused = func() bool { return r.paused }
	r.world.Remote.SetHook(r.onGit)
	r.world.Ironic.SetHooks(sim.Hooks{Before: r.oracle.beforeRequest, After: r.oracle.afterRequest})
	r.world.Fleet.OnHarm(r.oracle.onHarm)
	if s.hooks {
		r.serveHooks()
	}
	return r
}

func (r *run) policy(site string) facts.Policy {
	p := r.world.Options.Policy
	p.Site, p.AtOnce, p.WipesPerHour, p.Canary, p.MaxFailures = site, r.atOnce, r.wipesPerHour, r.canary, r.maxFailures
	p.DistrustNew, p.Drain, p.Health = r.distrustNew, r.hooks, r.hooks
	p.Attempts, p.Backoff = 2, 20*time.Second
	p.Overdue = map[string]time.Duration{"wait call-back": 15 * time.Minute, "clean wait": 15 * time.Minute}
	if r.perRack > 0 {
		p.PerLabel = []facts.LabelLimit{{Label: "rack", AtOnce: r.perRack}}
	}
	if p.GrantLifetime = r.grantLifetime; r.stopsPerChange > 0 {
		p.StopsPerChange = new(r.stopsPerChange)
	}
	if r.windows {
		p.Windows = []facts.Window{window{}}
	}
	return p
}

// window is open in the second half of each hour.
type window struct{}

func (window) Open(now time.Time) bool { return now.Minute() >= 30 }

func (window) Next(now time.Time) time.Time {
	return now.Add(30 * time.Minute).Truncate(time.Hour).Add(30 * time.Minute)
}

func (r *run) sites() []string {
	if r.sharded {
		return []string{"east", "west"}
	}
	return []string{"lab"}
}

// add makes a machine and declares its host. Whatever the machine starts with is someone's.
func (r *run) add(image string, machine sim.MachineSpec) *member {
	m := &member{name: fmt.Sprint("h", len(r.members)+1), site: r.sites()[0], rack: "r1", declared: true}
	m.Host = r.world.Add(m.name, image, machine)
	m.truth, m.earlier = r.oracle.watch(m.Machine), m.Spec
	if machine.Root != "" {
		m.truth.moveIn()
		m.unseen = true
	}
	r.members = append(r.members, m)
	return m
}

func (m *member) declaration() *declaration {
	if !m.declared {
		return nil
	}
	return &declaration{m.Spec, m.site, m.rack}
}

// address is where the member's BMC really is.
func (m *member) address() string {
	if m.ipmi {
		return m.Machine.IPMIAddress()
	}
	return m.Machine.Address()
}

// commit pushes the inventory, and tells the oracle.
func (r *run) commit() {
	r.push()
	r.brokenFile = len(r.world.Files) > 0
	r.oracle.commits++
	for _, m := range r.members {
		r.oracle.declare(m.truth, m.declaration())
	}
}

func (r *run) push() {
	clear(r.world.Hosts)
	for _, m := range r.members {
		if m.declared {
			m.Labels = map[string]string{"site": m.site, "rack": m.rack}
			r.world.Hosts[m.name] = m.Host
		}
	}
	r.world.Commit()
}

func (r *run) machineOf(node *sim.Node) *sim.Machine {
	for _, m := range r.members {
		if node.DriverInfo["redfish_address"] == m.Machine.Origin() || m.ipmi && fmt.Sprint("ipmi://", node.DriverInfo["ipmi_address"]) == m.address() {
			return m.Machine
		}
	}
	return r.foreign[node.UUID]
}

// nodeOf returns a node that leads to a member's machine, or nil.
func (r *run) nodeOf(m *member) *sim.Node {
	nodes := r.world.Ironic.Nodes()
	if at := slices.IndexFunc(nodes, func(node sim.Node) bool { return r.machineOf(&node) == m.Machine }); at >= 0 {
		return &nodes[at]
	}
	return nil
}

// sleep lets time pass with no agent at work.
func (r *run) sleep(d time.Duration) {
	end := r.world.Now().Add(d)
	// The oracle looks after each piece of Ironic's work, so that it never mixes one up with the next.
	for r.world.Now().Before(end) {
		until := end
		if next, pending := r.world.Ironic.NextEvent(); pending && next.After(r.world.Now()) && next.Before(end) {
			until = next
		}
		r.world.Sleep(until.Sub(r.world.Now()))
		r.oracle.look()
	}
}

func (r *run) untilSync() time.Duration { return powerSync - r.world.Now().Sub(r.began)%powerSync }

// skip is an agent that waits. It oversleeps until Ironic next moves, which saves the polls that
// would find nothing.
func (r *run) skip(until time.Time) {
	d := max(until.Sub(r.world.Now()), time.Millisecond)
	if r.waitsLeft--; r.waitsLeft < 0 {
		r.oracle.fail(ruleRest, nil, "an apply never comes to rest")
		d = longestApply
	}
	if next, pending := r.world.Ironic.NextEvent(); pending && d > time.Millisecond {
		d = max(d, min(next.Sub(r.world.Now()), 5*time.Minute))
	}
	r.sleep(d)
}

func pick[T any](r *run, choices ...T) T { return choices[r.rand.IntN(len(choices))] }

func (r *run) chance(p float64) bool { return r.rand.Float64() < p }

// fresh returns a text that has not been used before.
func (r *run) fresh(prefix string) string {
	r.counter++
	return fmt.Sprint(prefix, r.counter)
}

// tell adds to the story. The machine is nil for what concerns all.
func (r *run) tell(about *sim.Machine, format string, args ...any) {
	r.story = append(r.story, line{about, r.world.Now().Sub(r.began), fmt.Sprintf(format, args...)})
}
