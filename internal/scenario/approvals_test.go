package scenario

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

// forgeSays gives every grant one origin, or fails for nil. It returns the count of questions.
func forgeSays(w *World, approval *drift.Approval) (asked *int) {
	asked = new(int)
	w.Options.FindOrigins = func(_ context.Context, commit string, grants []inventory.Grant) (map[string]facts.Origin, error) {
		if *asked++; approval == nil {
			return nil, errors.New("502 Bad Gateway")
		}
		origins := map[string]facts.Origin{}
		for _, g := range grants {
			origin := facts.Origin{Approval: *approval}
			origin.Token, origin.Commit = g.Token, commit
			origins[g.Token] = origin
		}
		return origins, nil
	}
	return asked
}

func TestAGrantWaitsForItsApprovals(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	w.Options.Policy.Approvals, a.Image = 2, w.Image("v2.qcow2")
	forgeSays(w, &drift.Approval{})
	w.Grant()
	writes := len(w.Ironic.Writes())
	for want, approval := range map[string]*drift.Approval{
		"blocked grant-not-approved:no pull request": {},
		"blocked grant-not-approved:1 of the 2":      {PullRequest: 7, Approvers: []string{"bob"}},
		"blocked approval-unknown:502":               nil,
	} {
		forgeSays(w, approval)
		verdict, words, _ := strings.Cut(want, ":")
		for _, report := range []*drift.Report{w.Plan().Report, w.Apply()} {
			w.Expect(report, verdicts{"a": verdict})
			if host := report.Host("a"); !strings.Contains(host.Message, words) || host.Loses == "" || len(report.StaleGrants) > 0 || len(w.Writes(writes)) > 0 {
				t.Fatalf("%+v, stale %v, after %q", host, report.StaleGrants, w.Writes(writes))
			}
		}
	}

	asked := forgeSays(w, &drift.Approval{PullRequest: 7, Approvers: []string{"bob", "carol"}})
	report := w.Apply()
	w.Expect(report, verdicts{"a": "in-sync"})
	w.Quiet()
	if got := report.Host("a").Approval; got == nil || !slices.Equal(got.Approvers, []string{"bob", "carol"}) || *asked != 1 {
		t.Errorf("recorded %+v, after %d questions", got, *asked)
	}
}

func TestAnApprovalThatIsNotRequiredIsRecordedLate(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	a.State, a.Image, a.Online = inventory.Retired, nil, nil
	forgeSays(w, nil)
	w.Grant()
	expectEnded := func(want string) {
		t.Helper()
		w.Expect(w.Apply(), verdicts{"a": "in-sync"})
		if page, err := fs.ReadFile(w.Status(), "ended.md"); err != nil || !strings.Contains(string(page), want) {
			t.Fatalf("no %q in\n%s (%v)", want, page, err)
		}
	}
	expectEnded("the forge has not said")
	w.Sleep(time.Minute)
	asked := forgeSays(w, &drift.Approval{PullRequest: 7, Author: "alice", Commenter: "bob", Approvers: []string{"carol"}})
	expectEnded("pull request 7 by `alice`, asked for by `bob`, approved by `carol`")
	if w.Quiet(); *asked != 1 {
		t.Errorf("the forge was asked %d times", *asked)
	}
}

func TestAGrantThatNamesOnlyTheSerialOutlastsARename(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	a.Image = w.Image("v2.qcow2")
	w.Grant()
	delete(w.Hosts, "a")
	w.Hosts["b"] = a
	w.Expect(w.Apply(), verdicts{"b": "in-sync"})
}
