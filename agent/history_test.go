package agent

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/render"
	"github.com/metalsync/metalsync/internal/sim"
)

func TestHistoryNeedsNeitherIronicNorADeclaration(t *testing.T) {
	r := newRig(t)
	delete(r.settings, "alerts")
	apply := func() string {
		commit := r.commit()
		_, err := r.open(Options{}).Apply(t.Context(), time.Minute)
		r.must(err)
		return commit
	}
	if _, err := r.open(Options{}).History(t.Context(), "old"); err == nil || !strings.Contains(err.Error(), "metalsync/lab, which does not exist yet") {
		t.Errorf("with no status branch, got %v", err)
	}
	r.add("old", sim.Faults{})
	added := apply()
	neighbour := "rack~0"
	for i := 1; render.HostFile(neighbour) != render.HostFile("old"); i++ {
		neighbour = fmt.Sprint("rack~", i)
	}
	r.add(neighbour, sim.Faults{})
	apply()
	r.specs["new"] = r.specs["old"]
	delete(r.specs, "old")
	renamed := apply()
	r.stopIronic()

	a := r.open(Options{})
	history, err := a.History(t.Context(), "old")
	r.must(err)
	var got []string
	for _, event := range history.Events {
		switch {
		case event.Step != nil && event.Step.Action == drift.Deploy:
			got = append(got, "deploy "+event.Commit)
		case event.Host != nil && event.Host.Verdict == drift.InSync:
			got = append(got, "in-sync "+event.Commit)
		case event.Host == nil && event.Step == nil:
			got = append(got, "gone "+event.Commit)
		}
	}
	if want := []string{"deploy " + added, "in-sync " + added, "gone " + renamed}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	for _, name := range []string{strings.Replace(neighbour, "~", "/", 1), strings.TrimPrefix(neighbour, "rack~")} {
		if history, err := a.History(t.Context(), name); err != nil || history.Name != neighbour || len(history.Events) == 0 {
			t.Errorf("%s gave %+v, %v", name, history, err)
		}
	}
	if _, err := a.History(t.Context(), "neww"); err == nil || !strings.Contains(err.Error(), "did you mean new?") {
		t.Errorf("a misspelt name gave %v", err)
	}
}
