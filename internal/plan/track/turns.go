package track

import (
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/compare"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/inventory"
)

// awaitTurn notes since when a host waits for the change that its step is towards.
func awaitTurn(f *facts.Facts, step *action.Step) {
	if s := &f.Record.Service; f.Gated() && step != nil && step.Change != "" && (s.Outage != nil || f.InRollouts()) {
		s.Turns = s.Turns.Await(step.Change, f.Now)
	}
}

// endTurns is for a host whose outage, if it has one, is about to end. It notes the state in which
// the host begins its soak.
func endTurns(f *facts.Facts) {
	if s := &f.Record.Service; s.Outage != nil {
		s.Turns = s.Turns.Return(f.Now).Amend(func(t *journal.Turn) { t.On, t.Faults = f.Power() == "on", faults(f) })
	}
}

// watchCanary keeps a failure in the soak, which a repair would otherwise hide: a canary that has
// switched itself off is on again a moment later.
func watchCanary(f *facts.Facts) {
	s := &f.Record.Service
	if f.OnHold() {
		// Another host becomes the canary, and to lift the hold must not halt the rollout again.
		s.Turns = s.Turns.Without(func(t journal.Turn) bool { return t.Failure != "" })
	}
	if len(f.CanaryOf) == 0 || !f.Declared() || f.Awaited || s.Outage != nil {
		return
	}
	s.Turns = s.Turns.Amend(func(t *journal.Turn) {
		switch {
		case !t.Done() || !slices.Contains(f.CanaryOf, t.Change):
			return
		case t.Failure == "":
			if t.Failure = soakFailure(f, t); t.Failure != "" {
				t.Retry = f.Spec().Retry
			}
		case t.Retry != f.Spec().Retry:
			t.Failure, t.Retry, t.Back, t.On = "", "", f.Now.UTC(), false
		}
		t.On = (t.On || f.Power() == "on") && drift.WantedPower(f.Spec()) != "off"
	})
}

func soakFailure(f *facts.Facts, t *journal.Turn) string {
	newFaults := slices.DeleteFunc(faults(f), func(fault string) bool { return slices.Contains(t.Faults, fault) })
	switch stage := f.Record.Trouble.Stage; {
	case t.On && f.HoldsSystem() && f.Power() == "off" && f.Spec().State == inventory.Active && drift.WantedPower(f.Spec()) != "off":
		return "it was found switched off"
	case f.Node != nil && f.Node.Fault == provision.PowerFault:
		return "Ironic could not read its power"
	case len(newFaults) > 0:
		return "its BMC reported the health " + strings.Join(newFaults, ", ")
	case stage == drift.ReasonHealthFailed && f.AttemptsSpent(stage):
		return "the health hook failed"
	}
	return ""
}

func faults(f *facts.Facts) (faults []string) {
	if f.Machine == nil || !f.Declared() {
		return nil
	}
	for _, finding := range compare.Findings(f) {
		if finding.Kind() == drift.FindingHealth {
			faults = append(faults, finding.BMC)
		}
	}
	return faults
}
