package route

import (
	"cmp"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/compare"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/identity"
	"github.com/metalsync/metalsync/internal/plan/provision"
)

// withLastResort adds the recover hook to the choice for a node that no request can free, if it may run.
func withLastResort(f *facts.Facts, c Choice) Choice {
	if !mayRecover(f) {
		return c
	}
	step := action.New(drift.Recover, drift.Disruptive, drift.ReasonOverdue, "run the recover hook")
	if due := hungAt(f); f.Now.Before(due) {
		c.Advice, c.Wake = step, due
	} else {
		c.Step, c.Purpose = step, LastResort
	}
	return c
}

// mayRecover reports whether the incident has yet to have its hook, and that would reach the right
// BMC at no bad moment. The BMC need not answer, which is often the trouble.
func mayRecover(f *facts.Facts) bool {
	if !f.Recover || f.Record.Recovery != nil || !f.Declared() || !f.Ours() || f.Tenant() || f.OnHold() || f.Awaited {
		return false
	}
	node := f.Node
	byPerson := node.Maintenance && !strings.HasPrefix(node.MaintenanceReason, maintenancePrefix) && !maintenanceIsIronics(f)
	flashes := strings.Contains(node.Step, "firmware") || f.Record.Pending != nil && len(f.Record.Pending.Flashes) > 0 || f.Machine != nil && f.Machine.State == "Updating"
	forbidden := f.Unreadable != nil && f.Unreadable.Reason == drift.ReasonBMCNotAllowed
	return !byPerson && !flashes && !forbidden && !node.Redacted && !compare.AddressDiffers(f) && identity.Check(f) == nil
}

// hungAt is when the node will have been in its very state for too long. Slow work is overdue
// too, but passes through the locked states only for a moment.
func hungAt(f *facts.Facts) time.Time {
	if !f.State().InTransition() {
		return time.Time{}
	}
	return f.Node.ProvisionUpdatedAt.Add(cmp.Or(f.Overdue[f.Node.ProvisionState], f.State().Deadline))
}

// lockedOut is the choice for a node at rest whose lock has turned our step away for too long, if its hook is due.
func lockedOut(f *facts.Facts) (Choice, bool) {
	busy := f.Record.Busy
	if busy == nil || f.Now.Sub(busy.Since) < provision.LockDeadline || !mayRecover(f) || f.Node.Reservation == "" || !strings.Contains(busy.Message, "is locked") {
		return Choice{}, false
	}
	c := because(drift.ReasonIronicBusy, "Ironic takes no request for its node: %s", busy.Message)
	c.Since = journal.Instant(busy.Since)
	return withLastResort(f, c), true
}
