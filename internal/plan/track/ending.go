package track

import (
	"cmp"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/goal"
	"github.com/metalsync/metalsync/internal/plan/identity"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/inventory"
)

// observeEnding closes the record of a host whose last step has been made, or that needs none.
func observeEnding(f *facts.Facts) {
	r := &f.Record
	var ending *drift.Ending
	switch p := r.Pending; {
	case r.Ended != nil:
		return
	case p != nil && p.Ending != nil && (f.Node == nil || p.Action == drift.Release && !f.Ours()):
		ending = p.Ending
	case !f.Declared() || !f.Spec().State.Ends() || f.Awaited || f.Conflict != nil || p != nil && p.Action == drift.Enrol:
		return
	case f.Spec().State == inventory.Released && !f.Ours() && f.TagErr == nil,
		f.Node == nil && (f.Spec().State == inventory.Abandoned || !r.Node.Owned && !leftUnwiped(r) && !goal.OwesErasure(f)):
		ending = goal.Ending(f)
	default:
		return
	}
	if r.Approval != nil && r.Disks.Operating() {
		ending = approvedBy(ending, r.Approval)
	}
	if f.Declared() && r.BMC.Endpoint == "" {
		r.BMC = journal.BMCOf(f.Host.Address)
		if f.Node != nil {
			// Nothing has confirmed the host's address.
			r.BMC = cmp.Or(journal.BMCOf(nodespec.NodeAddress(f.Node)), r.BMC)
		}
	}
	// Until something speaks against it, a revert can take back a system that was abandoned running.
	if ending.State == inventory.Abandoned && r.Node.Owned && !r.Node.Lost() && provision.Named(r.Clock.State).Phase == provision.Running &&
		f.Contents().Kind == disks.Deployed && (ending.Power != "unconfirmed" || f.Declared() && !f.Witnessed()) {
		r.Tell(disks.Gap{})
		*r = r.CloseRevertibly(ending)
		return
	}
	if ending.State != inventory.Retired || f.Contents().Kind != disks.Empty {
		doubtContents(f)
	}
	*r = r.Close(ending)
}

// leftUnwiped reports whether the machine was last abandoned or released, and has had no node since.
func leftUnwiped(r *journal.Record) bool {
	endings := r.Endings()
	return r.Node.UUID == "" && len(endings) > 0 && endings[len(endings)-1].State != inventory.Retired
}

// revertPeriod is how long an abandoned system is taken to be the one that we left.
const revertPeriod = 7 * 24 * time.Hour

// reopen takes a machine back into management when its host declares another goal.
func reopen(f *facts.Facts) {
	r, state := &f.Record, f.Spec().State
	if r.Ended == nil {
		return
	}
	owesRetirement := state == inventory.Retired && leftUnwiped(r)
	if state == r.Ended.State && !f.Ours() || state.Ends() && f.Node == nil && !owesRetirement {
		return
	}
	observeAbandoned(f)
	keepsSystem := state == inventory.Active || state == inventory.Rescue || state == inventory.Pooled && r.Node.Tenant
	switch revertible := r.Node.Former != ""; {
	case revertible && f.Awaited:
	case revertible && keepsSystem && f.Node == nil && f.Now.Sub(r.Ended.At) < revertPeriod:
		r.Revert()
	default:
		r.Reopen()
		r.Inspection.Owe()
		if f.Contents().Kind != disks.Unknown {
			doubtContents(f)
		}
	}
}

// observeAbandoned rules out a revert once the machine may have been put to other use.
func observeAbandoned(f *facts.Facts) {
	r := &f.Record
	if r.Node.Former == "" {
		return
	}
	switched := f.FreshPower() != "" && f.FreshPower() != r.Ended.Power
	if switched || f.Node != nil || f.Removed() || identity.Likeness(f.Machine, r).Other() {
		r.RuleOutRevert()
		doubtContents(f)
	}
}
