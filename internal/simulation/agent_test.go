package simulation

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/pass"
	"github.com/metalsync/metalsync/internal/plan"
)

// agent is one process. Once it is dead, nothing that it does reaches anything.
type agent struct {
	r      *run
	index  int
	engine *pass.Engine
	repo   *gitrepo.Repo
	dead   bool
	// inTurn keeps an agent from being run within its own request.
	inTurn bool
}

var (
	errRefused = &net.OpError{Op: "dial", Net: "tcp", Err: errors.New("connection refused")}
	errReset   = errors.New("connection reset")
)

func (r *run) start(index int) *agent {
	a := &agent{r: r, index: index}
	a.engine = r.Engine(func(o *pass.Options) {
		var err error
		o.Ironic, err = ironic.New(ironic.Options{URL: r.Ironic.URL(), Base: a})
		r.Must(err)
		a.repo, o.OnStep = o.Repo, r.tellStep(fmt.Sprint("agent ", index))
	})
	return a
}

func (r *run) tellStep(who string) func(string, drift.Step, plan.Outcome) {
	return func(host string, step drift.Step, outcome plan.Outcome) {
		r.tell("%s: %s %s (%s) -> %d %s", who, host, step.Action, step.Detail, outcome.Result, outcome.Message)
	}
}

func (r *run) crash(index int) {
	if a := r.agents[index]; a != nil {
		a.dead = true
		r.agents[index] = nil
	}
}

// turn runs an agent until it has nothing to do at this instant.
func (r *run) turn(index int) {
	if r.agents[index] == nil {
		r.agents[index] = r.start(index)
	}
	a, ctx := r.agents[index], context.Background()
	if a.inTurn {
		return
	}
	a.inTurn = true
	defer func() { a.inTurn = false }()
	a.engine.Wake(pick(r, pass.Changes, pass.Changes, pass.Changes, pass.Changes|pass.Power, pass.Full))
	for range 1 + r.rand.IntN(8) {
		progress, err := a.engine.Round(ctx)
		if err != nil || a.dead || progress.Next.IsZero() || progress.Next.After(r.Now().Add(time.Second)) {
			break
		}
		r.Wait(progress.Next)
	}
	if !a.dead && r.chance(0.4) && !a.engine.NextPublication(pass.Progress{}).IsZero() {
		// A failed push is one of the faults.
		_, _ = a.engine.Publish(ctx)
	}
}

// RoundTrip is the agent's way to Ironic.
func (a *agent) RoundTrip(request *http.Request) (*http.Response, error) {
	r, write := a.r, request.Method != http.MethodGet
	if down := write && a.mayDie("before") || a.dead || r.ironicDown; down && write {
		return nil, errRefused
	} else if down {
		// The client does not repeat a read after this status, so no real time is spent waiting.
		return &http.Response{StatusCode: http.StatusNotImplemented, Body: http.NoBody, Request: request}, nil
	}
	if write && !r.calm && r.chance(0.05) {
		// The other agent gets in between a decision and its request.
		r.turn(1 - a.index)
	}
	response, err := r.Ironic.RoundTrip(request)
	if err == nil && write && (a.mayDie("after") || !r.calm && r.chance(0.04)) {
		r.tell("agent %d loses the reply to %s %s", a.index, request.Method, request.URL.Path)
		response.Body.Close()
		return nil, errReset
	}
	return response, err
}

func (a *agent) mayDie(when string) bool {
	if !a.dead && !a.r.calm && a.r.chance(0.02) {
		a.r.tell("agent %d crashes %s a write", a.index, when)
		a.r.crash(a.index)
	}
	return a.dead
}

func (r *run) onGit(event gitrepo.Event) error {
	if event.Repo == r.Person {
		return nil
	}
	pushed := event.Operation == "push" && event.Done
	if pushed {
		r.oracle.afterPush()
	}
	a := r.agentOf(event.Repo)
	switch {
	case a == nil && (r.calm || r.oracle.byPerson):
		return nil
	case a == nil, r.gitDown, event.Operation == "push" && a.mayDie("around"):
		return errReset
	case !pushed || r.calm:
		return nil
	case r.chance(0.03):
		r.tell("agent %d loses the reply to a push", a.index)
		return errReset
	case r.chance(0.03):
		r.tell("agent %d is paused after a push", a.index)
		r.Sleep(pick(r, 5*time.Second, time.Minute))
		r.turn(1 - a.index)
	}
	return nil
}

func (r *run) agentOf(repo *gitrepo.Repo) *agent {
	for _, a := range r.agents {
		if a != nil && a.repo == repo {
			return a
		}
	}
	return nil
}
