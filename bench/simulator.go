//go:build e2e

package main

import (
	"context"
	"net/http"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/metalsync/metalsync/internal/config"
	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/hooks"
	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/redfish"
	"github.com/metalsync/metalsync/internal/secrets"
	"github.com/metalsync/metalsync/internal/sim"
)

// simulatorGCPercent spends memory to save time, since the simulator shares the agent's cores.
const simulatorGCPercent = 300

// withParts can be turned off, to show what they cost.
var withParts bool

// fleetOptions describe the machines of a simulator.
type fleetOptions struct {
	hosts int
	sim.ListenOptions
	// inService starts each machine on the live ISO, with an active node that is not yet ours.
	inService bool
	ironic    sim.IronicOptions
}

// machine is a simulated one, as an inventory needs it.
type machine struct {
	*sim.Machine
	// uuid is that of its node, if it starts in service.
	uuid string
}

func (m machine) mac() string { return m.State().MACs[0] }

// simulator is machines and an Ironic, served by this program. The agent is a process of its own.
type simulator struct {
	fleet    *sim.Fleet
	ironic   *sim.Ironic
	machines []machine
	iso      string
	ca       []byte

	ironicDown atomic.Bool
	// firstWrite holds, by UUID, when Ironic was first written to about a node since the entry was deleted.
	firstWrite sync.Map
	log        readLog
}

func startSimulator(owner *scope, o fleetOptions) *simulator {
	s := &simulator{fleet: sim.NewFleet(time.Now)}
	owner.Cleanup(s.fleet.Close)
	s.fleet.StopLogging()
	s.ironic = sim.NewIronic(s.fleet, o.ironic)
	s.ironic.SetHooks(sim.Hooks{Before: s.beforeIronic})
	o.Seen = s.log.noteBMC
	s.ca = must(s.fleet.Listen(o.ListenOptions))
	check(s.ironic.Listen())
	check(s.fleet.Images().Listen())
	s.iso = s.fleet.Images().URL("live.iso")
	for i := range o.hosts {
		spec := sim.MachineSpec{Name: machineName(i)}
		if withParts {
			spec.Parts = sim.ServerParts(i)
		}
		if o.inService {
			spec.On, spec.Media = true, s.iso
		}
		m := machine{Machine: s.fleet.Add(spec)}
		if o.inService {
			m.uuid = must(s.ironic.Seed(activeNode(m.Machine, s.iso)))
		}
		s.machines = append(s.machines, m)
	}
	return s
}

func activeNode(m *sim.Machine, iso string) sim.Node {
	node := sim.NodeFor(m)
	node.ProvisionState, node.InstanceInfo = "active", map[string]any{"boot_iso": iso}
	node.Interfaces = map[string]string{"boot": "redfish-virtual-media", "deploy": "ramdisk"}
	return node
}

func (s *simulator) beforeIronic(r sim.Request) sim.Interference {
	if r.Method == http.MethodGet {
		s.log.noteIronic(s.ironic.URL() + r.Path + "?" + r.Query)
	} else {
		uuid, _, _ := strings.Cut(strings.TrimPrefix(r.Path, "/v1/nodes/"), "/")
		s.firstWrite.LoadOrStore(uuid, time.Now())
	}
	return sim.Interference{Drop: s.ironicDown.Load()}
}

// takeOver gives a site its journal and its nodes their tags, by running the real engine. Doing
// that here spares the set-up the BMCs' latency and TLS.
func (s *simulator) takeOver(configFile string) {
	// The engine is large, and the agent that is measured next needs the memory.
	defer debug.FreeOSMemory()
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	cfg := must(config.Load(configFile))
	allow := must(redfish.ParseAllow(cfg.BMC.Allow))
	loop := engine.New(engine.Options{
		Policy:     facts.Policy{Site: cfg.Site, AtOnce: cfg.Limits.AtOnce, Attempts: cfg.Limits.Attempts, Logins: cfg.Limits.Logins},
		Repo:       must(gitrepo.Open(gitrepo.Options{URL: cfg.Git.URL})),
		Repository: gitrepo.Name(cfg.Git.URL), Branch: cfg.Git.Branch, Path: cfg.Git.Path, StatusBranch: cfg.Git.StatusBranch,
		Ironic:  must(ironic.New(ironic.Options{URL: cfg.Ironic.URL, Base: s.ironic})),
		BMCs:    redfish.NewReader(redfish.Options{Allow: allow, Base: s.fleet}),
		Allow:   allow,
		Secrets: must(secrets.New(secrets.Options{Dir: cfg.Secrets.Dir, Site: cfg.Site, VersionKeyFile: cfg.Secrets.VersionKeyFile})),
		Images:  must(hooks.NewImageChecker(nil, nil, s.fleet)),
		Reads:   cfg.BMC.Concurrency, PartsEvery: cfg.BMC.PartsEvery,
		Writes: len(s.machines),
	})
	defer loop.Close()
	requireInSync(must(loop.Apply(context.Background(), time.Now().Add(time.Hour))).Report, len(s.machines))
}

// requests tells how many each BMC has had.
func (s *simulator) requests() (counts []int) {
	for _, m := range s.machines {
		state := m.State()
		counts = append(counts, state.Reads+state.Writes)
	}
	return counts
}

// requireRunning asks the machines themselves whether they were deployed.
func (s *simulator) requireRunning() {
	for _, m := range s.machines {
		require(m.State().Running == s.iso, "%s runs %q, not the live ISO", m.Name(), m.State().Running)
	}
}
