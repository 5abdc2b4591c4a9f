package scenario

import (
	"context"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/sim"
)

// applyUntilKilled is an apply whose process dies at the first moment for which dies is true. The
// moments are just before and just after each write to Ironic or Git: death at a read leaves the
// same behind as death before the next write. Nothing that it asks of either arrives after
// that. It returns nil if it died.
func applyUntilKilled(w *World, dies func() bool) *drift.Report {
	w.T.Helper()
	w.Commit()
	alive, kill := context.WithCancel(context.Background())
	defer kill()
	var mu sync.Mutex
	dead := func(writes bool) bool {
		mu.Lock()
		defer mu.Unlock()
		if writes && alive.Err() == nil && dies() {
			kill()
		}
		return alive.Err() != nil
	}
	request := func(r sim.Request) (refusal sim.Interference) {
		if dead(r.Method != http.MethodGet) {
			// The client does not repeat a read after this status, so no real time is spent waiting.
			refusal.Status = http.StatusNotImplemented
		}
		return refusal
	}
	w.Ironic.SetHooks(sim.Hooks{Before: request, After: request})
	defer w.Ironic.SetHooks(sim.Hooks{})
	w.Remote.SetHook(func(e gitrepo.Event) error {
		if e.Repo != w.Person && dead(e.Operation == "push") {
			return alive.Err()
		}
		return nil
	})
	defer w.Remote.SetHook(nil)
	agent := w.Engine()
	defer agent.Close()
	snapshot, err := agent.Apply(alive, w.Now().Add(24*time.Hour))
	if dead(false) {
		return nil
	}
	w.Must(err)
	return snapshot.Report
}

func atMoment(n int) func() bool {
	return func() bool { n--; return n == 0 }
}

// afterEveryKill runs a story once for each moment at which its apply can die. prepare returns
// the world and a check, which gets the report of the apply that follows. meanwhile happens
// between the two.
func afterEveryKill(t *testing.T, prepare func() (*World, func(*drift.Report)), meanwhile ...func(*World)) {
	t.Helper()
	for n, died := 1, true; died; n++ {
		w, check := prepare()
		died = applyUntilKilled(w, atMoment(n)) == nil
		for _, happen := range meanwhile {
			happen(w)
		}
		check(w.Apply())
		if t.Failed() {
			t.Fatalf("after a kill at moment %d: %q", n, w.Writes(0))
		}
		w.Quiet()
	}
}
