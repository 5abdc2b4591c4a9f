package scenario

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/sim"
)

type agentDied struct{}

// applyUntilKilled is an apply whose process dies at the first moment for which dies is true. The
// moments are just before and just after each write to Ironic or Git: death at a read leaves the
// same behind as death before the next write. It returns nil if it died.
func applyUntilKilled(w *World, dies func() bool) (report *drift.Report) {
	w.T.Helper()
	w.Commit()
	moment := func(writes bool) {
		if writes && dies() {
			panic(agentDied{})
		}
	}
	request := func(r sim.Request) sim.Interference { moment(r.Method != http.MethodGet); return sim.Interference{} }
	w.Ironic.SetHooks(sim.Hooks{Before: request, After: request})
	w.Remote.SetHook(func(e gitrepo.Event) error { moment(e.Operation == "push"); return nil })
	defer func() {
		w.Ironic.SetHooks(sim.Hooks{})
		w.Remote.SetHook(nil)
		if cause := recover(); cause != nil && cause != (agentDied{}) {
			panic(cause)
		}
	}()
	engine := w.Engine()
	snapshot, err := engine.Apply(context.Background(), w.Now().Add(24*time.Hour))
	w.Must(err)
	engine.Close()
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
