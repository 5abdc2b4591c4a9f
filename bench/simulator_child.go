//go:build e2e

//nolint:unparam // net/rpc serves only methods that return an error
package main

import (
	"context"
	"errors"
	"net/http"
	"net/rpc"
	"net/rpc/jsonrpc"
	"os"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/metalsync/metalsync/internal/config"
	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/hooks"
	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/redfish"
	"github.com/metalsync/metalsync/internal/scenario"
	"github.com/metalsync/metalsync/internal/secrets"
	"github.com/metalsync/metalsync/internal/sim"
)

func serveSimulator() {
	// The simulator shares the agent's cores, so it spends memory to save time.
	debug.SetGCPercent(300)
	check(rpc.RegisterName("simulation", &simulation{}))
	jsonrpc.ServeConn(pipes{os.Stdin, os.Stdout})
}

// simulation is the child's end of a simulator. The parent calls its exported methods by name.
type simulation struct {
	fleet    *sim.Fleet
	ironic   *sim.Ironic
	machines []*sim.Machine

	ironicDown atomic.Bool
	firstWrite atomic.Pointer[time.Time]
}

func (s *simulation) Start(o FleetOptions, reply *Fleet) (err error) {
	s.fleet = sim.NewFleet(time.Now)
	s.fleet.StopLogging()
	s.ironic = sim.NewIronic(s.fleet, sim.IronicOptions{})
	s.ironic.SetHooks(sim.Hooks{Before: s.beforeIronic})
	reply.CA, err = s.fleet.Listen(o.ListenOptions)
	if err = errors.Join(err, s.ironic.Listen(), s.fleet.Images().Listen()); err != nil {
		return err
	}
	reply.IronicURL, reply.ISO = s.ironic.URL(), s.fleet.Images().URL("live.iso")
	for i := range o.Hosts {
		spec := sim.MachineSpec{Name: machineName(i)}
		if o.InService {
			spec.On, spec.Media = true, reply.ISO
		}
		m := s.fleet.Add(spec)
		state := m.State()
		s.machines = append(s.machines, m)
		reply.Machines = append(reply.Machines, Machine{
			Name: m.Name(), Address: m.Address(), Origin: m.Origin(), MAC: state.MACs[0], Serial: state.Serial,
		})
		if o.InService {
			if _, err := s.ironic.Seed(activeNode(m, reply.ISO)); err != nil {
				return err
			}
		}
	}
	return nil
}

func activeNode(m *sim.Machine, iso string) sim.Node {
	node := sim.NodeFor(m)
	node.ProvisionState, node.InstanceInfo = "active", map[string]any{"boot_iso": iso}
	node.Interfaces = map[string]string{"boot": "redfish-virtual-media", "deploy": "ramdisk"}
	return node
}

func (s *simulation) beforeIronic(r sim.Request) sim.Interference {
	if r.Method != http.MethodGet {
		s.firstWrite.CompareAndSwap(nil, new(time.Now()))
	}
	return sim.Interference{Drop: s.ironicDown.Load()}
}

// TakeOver gives a site its journal and its nodes their tags, by running the real engine. Doing
// that here spares the set-up the BMCs' latency and TLS.
func (s *simulation) TakeOver(configFile string, _ *none) error {
	// The engine is large, and the agent that is measured next needs the memory.
	defer debug.FreeOSMemory()
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	return new(scope).within(func(*scope) {
		cfg := must(config.Load(configFile))
		allow := must(redfish.ParseAllow(cfg.BMC.Allow))
		loop := engine.New(engine.Options{
			Policy: facts.Policy{Site: cfg.Site, AtOnce: cfg.Limits.AtOnce, Attempts: cfg.Limits.Attempts, Logins: cfg.Limits.Logins},
			Repo:   must(gitrepo.Open(gitrepo.Options{URL: cfg.Git.URL})),
			Branch: cfg.Git.Branch, Path: cfg.Git.Path, StatusBranch: cfg.Git.StatusBranch,
			Ironic:  must(ironic.New(ironic.Options{URL: cfg.Ironic.URL, Base: s.ironic})),
			BMCs:    redfish.NewReader(redfish.Options{Allow: allow, Base: s.fleet}),
			Allow:   allow,
			Secrets: must(secrets.New(secrets.Options{Dir: cfg.Secrets.Dir, Site: cfg.Site, VersionKeyFile: cfg.Secrets.VersionKeyFile})),
			Images:  must(hooks.NewImageChecker(nil, nil, s.fleet)),
			// Whole rounds are quickest for a batch.
			Scheduler: &scenario.Serial{Now: time.Now, Skip: func(until time.Time) { time.Sleep(min(time.Until(until), time.Second)) }},
			Writes:    len(s.machines),
		})
		defer loop.Close()
		requireInSync(must(loop.Apply(context.Background(), time.Now().Add(time.Hour))).Report, len(s.machines))
	})
}

func (s *simulation) Trouble(t Trouble, _ *none) error {
	for _, i := range t.Machines {
		m := s.machines[i]
		m.SetFaults(t.Faults)
		health := "OK"
		if t.Critical {
			health = "Critical"
		}
		m.SetHealth(health)
		if t.Unplug {
			m.PowerOff()
		}
	}
	return nil
}

func (s *simulation) SetIronicDown(down bool, _ *none) error {
	s.ironicDown.Store(down)
	return nil
}

// TakeFirstWrite tells when Ironic was first written to since the last call, or zero.
func (s *simulation) TakeFirstWrite(_ none, at *time.Time) error {
	if first := s.firstWrite.Swap(nil); first != nil {
		*at = *first
	}
	return nil
}

// Running tells what each machine runs.
func (s *simulation) Running(_ none, running *[]string) error {
	for _, m := range s.machines {
		*running = append(*running, m.State().Running)
	}
	return nil
}

// Requests tells how many each BMC has had.
func (s *simulation) Requests(_ none, requests *[]int) error {
	for _, m := range s.machines {
		counts := m.State().Counts
		*requests = append(*requests, counts.Reads+counts.Writes)
	}
	return nil
}

func (s *simulation) Nodes(_ none, nodes *[]sim.Node) error {
	*nodes = s.ironic.Nodes()
	return nil
}
