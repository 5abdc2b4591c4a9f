package track

import (
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/provision"
)

// Notes are what the route has found out on its way to a step, for the record.
type Notes struct {
	// OldPortGone says that the port which we made for an earlier boot MAC needs no removing.
	OldPortGone bool
	// RebootServed says that the reboot token needs no step, and SecureBootInForce that a change of
	// secure boot needs no reboot.
	RebootServed, SecureBootInForce bool
	// Clock replaces the record's, where the power of a machine that Ironic waits for has been checked.
	Clock *journal.Clock
	// Overdue is the message of a missed deadline, which is a failure of OverdueStage.
	Overdue      string
	OverdueStage drift.Reason
	// Settled says that the host needs no more steps, and HandedOver that another shard has its node.
	Settled, HandedOver bool
}

// Note returns the record after the route's notes and its step, which may be nil. It also reports
// whether a failure that it counted was a refused password.
func Note(f facts.Facts, notes Notes, step *action.Step) (_ journal.Record, loginRefused bool) {
	r := &f.Record
	if notes.OldPortGone {
		r.Node.BootMAC = ""
	}
	if notes.RebootServed {
		r.Requests.Reboot = f.Spec().Reboot
	}
	if notes.SecureBootInForce {
		r.Restart.SecureBoot = ""
	}
	if notes.Clock != nil {
		r.Clock = *notes.Clock
	}
	if notes.HandedOver {
		r.Service.DropOutage()
		r.GiveUpNode()
	}
	watchCanary(&f)
	if notes.Settled {
		endTurns(&f)
		r.Settle()
		r.Node.Fingerprint = fingerprint(&f)
		r.Repairs.Forgive(f.RepairLimit(), f.Now)
		// Without a health hook, nothing would ever put the host back.
		r.Service.Drained = r.Service.Drained && f.Health
	}
	if step != nil && cameBack(&f, step) {
		endTurns(&f)
		r.Service.EndOutage()
	}
	awaitTurn(&f, step)
	if notes.Overdue != "" && r.Counted != journal.MissedDeadline(r.Clock) {
		loginRefused = r.Fail(failure(&f, notes.OverdueStage, notes.Overdue))
		r.Counted = journal.MissedDeadline(r.Clock)
		failBurnIn(&f, r.Pending, notes.Overdue)
	}
	if step != nil && repeats(r, step) {
		message := strings.TrimSuffix("Ironic accepted "+string(step.Action)+", but it did not take effect: "+step.Detail, ": ")
		loginRefused = r.Fail(failure(&f, step.Stage, message)) || loginRefused
	}
	return f.Record, loginRefused
}

// cameBack reports whether a host is in service again after one change, as another is due. That one
// then waits its own turn.
func cameBack(f *facts.Facts, step *action.Step) bool {
	r := &f.Record
	outage := r.Service.Outage
	if outage == nil || step.Change == "" || step.Change == outage.Change || outage.Failed || r.Pending != nil || r.Restart != (journal.Restart{}) {
		return false
	}
	return f.Node != nil && f.Node.ProvisionState == provision.Active && f.Power() == "on" && (!f.Health || outage.Hooks == journal.Healthy)
}

// repeats reports whether a step is the one that has just ended well, and forgets that one. A
// provision or power request is remembered across the updates that prepare the next.
func repeats(r *journal.Record, step *action.Step) bool {
	last := r.Succeeded.Write
	if step.Request().Lasts() {
		last, r.Succeeded.Work = r.Succeeded.Work, ""
	}
	r.Succeeded.Write = ""
	return last != "" && !step.MayRepeat && last == step.Signature()
}
