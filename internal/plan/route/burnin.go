package route

import (
	"errors"
	"fmt"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/goal"
)

// burnIn returns the next step towards an owed burn-in, or nil. The kernel prices the stress steps at
// every disk, so they are never sent to a machine with something to lose.
func burnIn(f *facts.Facts) (*action.Step, error) {
	switch skips := goal.SkipsBurnIn(f); {
	case skips && f.Record.BurnIn.Result == journal.BurnInFailed:
		return nil, errors.New("it has failed a burn-in, and is no longer known to be empty for another; have it cleaned, as by reimage: full, or remove burnIn")
	case skips || !goal.OwesBurnIn(f):
		return nil, nil
	}
	if err := f.Rendering().CannotBootRamdisk(); err != nil {
		return nil, err
	}
	if !goal.KnownEmpty(f) || goal.MustErase(f) {
		// The automated cleaning would end in available, where a tenant could take the node untested.
		return erase(f)
	}
	step := action.New(drift.Clean, drift.Disruptive, drift.ReasonCleanFailed, "")
	var fields []nodespec.Field
	var parts []string
	for _, stress := range nodespec.Stresses(f.Spec().BurnIn) {
		if _, set := f.SiteDriverInfo()[stress.Key]; set {
			return nil, fmt.Errorf("burnIn.%s sets %s, so ironic.driverInfo must not", stress.Part, stress.Key)
		}
		step.Steps, fields = append(step.Steps, stress.Step()), append(fields, stress.Field())
		parts = append(parts, fmt.Sprint(stress.Part, " for ", stress.Time))
	}
	step.Detail, step.Change, step.Effect.BurnsIn = "burn-in: "+strings.Join(parts, ", "), goal.Change(f), true
	return inRamdisk(f, step, fields...)
}

// burnInFailed holds a machine that has failed under stress. It is not tried again unasked, since a
// fault that comes and goes would pass in the end.
func burnInFailed(f *facts.Facts) (Choice, bool) {
	b := &f.Record.BurnIn
	if b.Result != journal.BurnInFailed || b.Retry != f.Spec().Retry || !goal.OwesBurnIn(f) {
		return Choice{}, false
	}
	c := because(drift.ReasonBurnInFailed, "it has failed its burn-in: %s", b.Cause)
	c.Since = b.At
	return c, true
}
