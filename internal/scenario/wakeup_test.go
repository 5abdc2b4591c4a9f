package scenario

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/sim"
)

// A second push comes at each moment in turn at which the daemon, busy with the first, asks Git or
// Ironic or reports. It runs on the real scheduler, and nothing polls Git, so only the wake-up can
// bring the second push in.
func TestNoWakeUpIsLost(t *testing.T) {
	for name, edit := range map[string]func(*Host){
		"a step":   func(h *Host) { h.Online = new(false) },
		"a report": func(h *Host) { h.Labels = map[string]string{"rack": "r1"} },
	} {
		moments := int64(0)
		for more := true; more && !t.Failed(); moments++ {
			synctest.Test(t, func(t *testing.T) { more = secondPushAt(t, moments, edit) })
		}
		if moments < 8 && !t.Failed() {
			t.Errorf("a push that leads to %s has only %d moments", name, moments)
		}
	}
}

// secondPushAt reports whether there is such a moment.
func secondPushAt(t *testing.T, moment int64, first func(*Host)) (pushed bool) {
	w, a := running(t, sim.IronicOptions{})
	var agent *engine.Engine
	var lastRead atomic.Value
	var left atomic.Int64
	left.Store(-1)
	pass := func() {
		if left.Add(-1) == 0 {
			w.Files["notes.txt"] = "more"
			w.Commit()
			agent.Wake(engine.Changes)
		}
	}
	agent = w.Engine(func(o *engine.Options) {
		o.Scheduler, o.OnReport = nil, func(*engine.Snapshot) { pass() }
		o.Verify = func(commit string) error { lastRead.Store(commit); return nil }
	})
	defer agent.Close()
	w.Ironic.SetHooks(sim.Hooks{Before: func(sim.Request) sim.Interference { pass(); return sim.Interference{} }})
	w.Remote.SetHook(func(e gitrepo.Event) error {
		if e.Repo != w.Person {
			pass()
		}
		return nil
	})
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan struct{})
	go func() { agent.Run(ctx, func(engine.Progress, error) {}); close(ended) }()
	defer func() { stop(); <-ended }()
	time.Sleep(time.Second)

	first(a)
	w.Commit()
	left.Store(moment + 1)
	agent.Wake(engine.Changes)
	time.Sleep(time.Second / 4)
	pushed = left.Swap(-1) <= 0
	time.Sleep(time.Second / 4)
	if head := w.Ref(MainRef); lastRead.Load() != head {
		t.Errorf("after a push at moment %d, the daemon is at %v and the branch at %s", moment, lastRead.Load(), head)
	}
	return pushed
}
