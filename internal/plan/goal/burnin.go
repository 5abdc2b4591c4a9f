package goal

import (
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/inventory"
)

// OwesBurnIn reports whether the machine is about to be offered or deployed, and has yet to pass its burn-in.
func OwesBurnIn(f *facts.Facts) bool {
	spec, result := f.Spec(), f.Record.BurnIn.Result
	wanted := spec.State == inventory.Available || spec.State == inventory.Pooled || spec.State == inventory.Active && !spec.ExternallyProvisioned
	if spec.BurnIn == (inventory.BurnIn{}) || !wanted || f.State().Phase.HasDeployment() {
		return false
	}
	return result == journal.BurnInFailed || result == "" && (!f.Record.Node.Provided || f.Deployable())
}

// KnownEmpty reports whether no disk holds anything, and nothing runs.
func KnownEmpty(f *facts.Facts) bool { return f.Record.Disks.Free(disks.Cost{Scope: disks.EveryDisk}) }

// SkipsBurnIn reports whether an owed burn-in cannot be had, since the machine is not empty and its way
// will not make it so. A burn-in is never a reason to lose more.
func SkipsBurnIn(f *facts.Facts) bool {
	return OwesBurnIn(f) && !KnownEmpty(f) && !CleansOnTheWay(f) && !RebuildsRAID(f)
}
