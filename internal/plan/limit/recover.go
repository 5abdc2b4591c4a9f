package limit

import (
	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/reason"
)

// admitRecovery counts a recover hook in, or returns why it must wait. The hook may cut the power,
// so a host that still serves is held to the windows and the labels.
func (t *tally) admitRecovery(f *facts.Facts) reason.Status {
	serves := f.InService() && f.Record.Service.Outage == nil && !switchedOff(f)
	if serves {
		if wait := t.mayDisturb(f); wait.Reason != "" {
			return wait
		}
	}
	if t.recovering >= t.site.AtOnce || !holdsSlot(f) && t.busy >= t.site.AtOnce {
		return reason.Because(drift.ReasonWaitingTurn, "limits.atOnce lets %d hosts be worked on together", t.site.AtOnce)
	}
	t.recovering++
	if !holdsSlot(f) {
		t.busy++
	}
	if serves {
		t.countLabels(t.down, f)
	}
	return reason.Status{}
}
