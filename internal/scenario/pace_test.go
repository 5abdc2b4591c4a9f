package scenario

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/journal"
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

func TestARolloutPushesSixTimesAMinuteBesideItsBatchesOfSteps(t *testing.T) {
	const hosts, atOnce = 12, 4
	w := New(t, sim.IronicOptions{})
	w.Options.Policy.AtOnce, w.Options.Policy.Canary = atOnce, 0
	for i := range hosts {
		w.Add(fmt.Sprint("h", i), "v1.qcow2", sim.MachineSpec{})
	}
	w.Apply()
	for _, host := range w.Hosts {
		host.Image = w.Image("v2.qcow2")
	}
	w.Grant()
	var e *engine.Engine
	var others []time.Time
	batches, steps, forSteps := 0, 0, false
	e = w.Engine(func(o *engine.Options) {
		// As an alerter does, when each report has news for it.
		o.OnReport = func(*engine.Snapshot) {
			e.Note(func(site *journal.Site) { site.PauseComment.Comment = w.Now().Unix() })
		}
	})
	defer e.Close()
	w.Remote.SetHook(func(event gitrepo.Event) error {
		if event.Repo == w.Person || event.Operation != "push" || !event.Done {
			return nil
		}
		if event.Ref == StatusRef {
			w.Status()
			for entry, err := range w.Person.Log(w.Ref(StatusRef)) {
				w.Must(err)
				if forSteps = strings.HasPrefix(entry.Message, "Start "); forSteps {
					batches, steps = batches+1, steps+strings.Count(entry.Message, "\nStep: ")
				}
				break
			}
		}
		if !forSteps {
			others = append(others, w.Now())
		}
		return nil
	})
	snapshot, err := e.Apply(t.Context(), w.Now().Add(6*time.Hour))
	w.Must(err)
	t.Logf("%d steps in %d pushes, and %d other pushes", steps, batches, len(others))
	if !snapshot.Report.Settled() || len(others) < 12 || steps < 2*hosts || batches*(atOnce-1) > steps {
		t.Fatalf("settled is %t", snapshot.Report.Settled())
	}
	// The last are those of a command which is about to exit.
	for i := 6; i < len(others) && others[i].Before(w.Now()); i++ {
		if took := others[i].Sub(others[i-6]); took < time.Minute {
			t.Fatalf("pushes %d to %d came within %s", i-6, i, took)
		}
	}
}
