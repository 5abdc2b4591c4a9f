package scenario

import (
	"fmt"
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/sim"
)

func TestReportsKeepToSixPushesAMinute(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	w.Options.Policy.AtOnce = 3
	for i := range 12 {
		w.Add(fmt.Sprint("h", i), "v1.qcow2", sim.MachineSpec{})
	}
	w.Commit()
	var pushed []time.Time
	told, shown := 0, ""
	e := w.Engine(func(o *engine.Options) {
		o.OnReport = func(*engine.Snapshot) {
			told++
			tip := w.Ref(StatusRef)
			w.Must(w.Person.Fetch(t.Context(), tip))
			tree, err := w.Person.Tree(tip)
			w.Must(err)
			if report, _ := tree.Hash("report.json"); report != shown {
				pushed, shown = append(pushed, w.Now()), report
			}
		}
	})
	defer e.Close()
	snapshot, err := e.Apply(t.Context(), w.Now().Add(6*time.Hour))
	w.Must(err)
	if !snapshot.Report.Settled() || len(pushed) < 8 || told <= len(pushed) {
		t.Fatalf("settled is %t after %d reports, of which %d were pushed", snapshot.Report.Settled(), told, len(pushed))
	}
	// The last is that of a command which is about to exit.
	for i := 6; i < len(pushed)-1; i++ {
		if pushed[i].Sub(pushed[i-6]) < time.Minute {
			t.Fatalf("7 reports were pushed in %s", pushed[i].Sub(pushed[i-6]))
		}
	}
	w.Quiet()
}
