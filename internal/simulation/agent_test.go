package simulation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/hooks"
	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/inventory"
)

// agent is one process. Once it is dead, nothing that it does reaches anything.
type agent struct {
	r      *run
	index  int
	site   string
	engine *engine.Engine
	repo   *gitrepo.Repo
	dead   bool
	// inTurn keeps an agent from being run within its own request.
	inTurn bool
}

// planner is the index of a person's plan command, which meets no faults and may write nothing.
const planner = -1

var (
	errRefused = &net.OpError{Op: "dial", Net: "tcp", Err: errors.New("connection refused")}
	errReset   = errors.New("connection reset")
)

func statusBranch(site string) string { return "metalsync/" + site }

func (r *run) start(index int, site string) *agent {
	a := &agent{r: r, index: index, site: site}
	a.engine = r.world.Engine(func(o *engine.Options) {
		var err error
		o.Ironic, err = ironic.New(ironic.Options{URL: r.world.Ironic.URL(), Base: a})
		r.world.Must(err)
		o.Scheduler = &serial{now: r.world.Now, skip: r.skip}
		o.Policy, o.StatusBranch, o.OnStep = r.policy(site), statusBranch(site), a.tellStep
		if r.sharded {
			o.Selects = func(host *inventory.Host) bool { return host.Labels["site"] == site }
		}
		if r.hooks {
			hook := hooks.Hook{URL: fmt.Sprint(r.hookURL, "/", index)}
			o.Drain, o.Health = hook, hook
		}
		a.repo = o.Repo
	})
	return a
}

// agent returns the process in one of the two places, and starts one if there is none.
func (r *run) agent(index int) *agent {
	if r.agents[index] == nil {
		sites := r.sites()
		r.agents[index] = r.start(index, sites[index%len(sites)])
	}
	return r.agents[index]
}

func (r *run) crash(index int) {
	if a := r.agents[index]; a != nil {
		a.dead = true
		r.agents[index] = nil
	}
}

func (r *run) named(name string) *member {
	if at := slices.IndexFunc(r.members, func(m *member) bool { return m.name == name || slices.Contains(m.formerNames, name) }); at >= 0 {
		return r.members[at]
	}
	return nil
}

func (a *agent) tellStep(host string, step drift.Step, outcome action.Outcome) {
	if m := a.r.named(host); m != nil && !a.dead {
		result := ""
		if outcome.Result != action.Accepted {
			result = " -> not accepted: " + outcome.Message
		}
		a.r.tell(m.Machine, "  agent %d: %s %.90s%.120s", a.index, step.Action, step.Detail, result)
	}
}

// turn runs an agent until it has nothing to do at this instant, and reports whether it has more later.
func (r *run) turn(index int) (busy bool) {
	a := r.agent(index)
	if a.inTurn {
		return true
	}
	a.inTurn = true
	defer func() { a.inTurn = false }()
	full := engine.Full
	if r.routine {
		full = engine.Routine
	}
	a.engine.Wake(pick(r, engine.Changes, engine.Changes, engine.Changes, engine.Changes, engine.Changes|engine.Power, engine.Changes|engine.Power, full))
	busy = a.rounds(1 + r.rand.IntN(8))
	if !a.dead && r.chance(0.3) && !a.engine.NextPublication(engine.Progress{}).IsZero() {
		// A failed push is one of the faults.
		_, _ = a.engine.Publish(context.Background())
	}
	return busy
}

// rounds runs at most so many, and stops when the agent has only Ironic to wait for.
func (a *agent) rounds(most int) (busy bool) {
	polled := false
	for range most {
		_, before := a.r.world.Ironic.Counts()
		progress, err := a.engine.Round(context.Background())
		_, after := a.r.world.Ironic.Counts()
		wait := progress.Next.Sub(a.r.world.Now())
		if err != nil || a.dead || progress.Next.IsZero() || wait > time.Second || wait > 0 && after == before && polled {
			return a.dead || !progress.Next.IsZero()
		}
		polled = wait > 0 && after == before
		a.r.sleep(max(wait, time.Millisecond))
	}
	return true
}

// RoundTrip is the agent's way to Ironic.
func (a *agent) RoundTrip(request *http.Request) (*http.Response, error) {
	r, write := a.r, request.Method != http.MethodGet
	if a.index == planner {
		if write {
			r.oracle.fail(ruleHandsOff, nil, "a plan sent %s %s", request.Method, request.URL.Path)
		}
		return r.world.Ironic.RoundTrip(request)
	}
	if down := write && a.mayDie("before a write") || a.dead || r.ironicDown; down && write {
		return nil, errRefused
	} else if down {
		// The client does not repeat a read after this status, so no real time is spent waiting.
		return &http.Response{StatusCode: http.StatusNotImplemented, Body: http.NoBody, Request: request}, nil
	}
	if write && !r.calm && r.overlap && r.chance(0.08) {
		r.tell(nil, "  the other agent gets in before a write of agent %d", a.index)
		r.turn(1 - a.index)
	}
	r.oracle.sender = a.site
	response, err := r.world.Ironic.RoundTrip(request)
	r.oracle.sender = ""
	if err == nil && write && (a.mayDie("after a write") || !r.calm && r.chance(0.04)) {
		r.tell(nil, "  agent %d loses the reply to %s %s", a.index, request.Method, request.URL.Path)
		response.Body.Close()
		return nil, errReset
	}
	return response, err
}

func (a *agent) mayDie(when string) bool {
	if !a.dead && !a.r.calm && a.r.chance(0.02) {
		a.r.tell(nil, "  agent %d crashes %s", a.index, when)
		a.r.crash(a.index)
	}
	return a.dead
}

func (r *run) onGit(event gitrepo.Event) error {
	if event.Repo == r.world.Person || event.Repo == r.planning && event.Operation != "push" {
		return nil
	}
	if event.Repo == r.planning {
		r.oracle.fail(ruleHandsOff, nil, "a plan pushed %s", event.Ref)
	}
	at := slices.IndexFunc(r.agents[:], func(a *agent) bool { return a != nil && a.repo == event.Repo })
	if at < 0 || r.gitDown {
		return errReset
	}
	a, pushed := r.agents[at], event.Operation == "push" && event.Done
	if pushed {
		r.oracle.notePush(a.site)
	}
	switch {
	case event.Operation == "push" && !pushed && a.mayDie("before a push to "+event.Ref), pushed && a.mayDie("after a push to "+event.Ref):
		return errReset
	case !pushed || r.calm:
	case r.chance(0.03):
		r.tell(nil, "  agent %d loses the reply to a push to %s", a.index, event.Ref)
		return errReset
	case r.overlap && r.chance(0.04):
		r.tell(nil, "  agent %d is frozen after a push, and the other runs", a.index)
		r.sleep(pick(r, 5*time.Second, time.Minute))
		r.turn(1 - a.index)
	}
	return nil
}

// serveHooks answers the drain and health hooks on a loopback port, while the agent waits.
func (r *run) serveHooks() {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		var call struct {
			Hook string
			Host struct{ Name string }
		}
		// The path is the agent's place, which a dead one has left.
		caller := r.agents[strings.Count(request.URL.Path, "1")]
		if json.NewDecoder(request.Body).Decode(&call) != nil || caller == nil || !r.calm && r.chance(0.1) {
			http.Error(w, "not now", http.StatusServiceUnavailable)
			return
		}
		r.oracle.noteHook(r.named(call.Host.Name).Machine, call.Hook)
	}))
	r.world.T.Cleanup(server.Close)
	r.hookURL = server.URL
}
