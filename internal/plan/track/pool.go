package track

import (
	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/provision"
)

// observePool allows for tenants, who come and go between any two readings. The record's clock must
// still be that of the last one. ourVerb is nil unless one explains the node's state.
func observePool(f *facts.Facts, ourVerb *journal.Pending) {
	r, claimed := &f.Record, nodespec.Claimed(f.Node)
	if !f.InPool() {
		r.Node.Tenant, r.Node.Recalled = false, false
		return
	}
	switch {
	case r.Node.Lost():
		// A tenant may have had the machine when its node went.
		r.Node.Provided = false
	case r.Clock.State == "":
		// The journal has forgotten that we took the node out, and the node has not.
		r.Node.Provided = claimed && f.Ours() && f.Tag.Pooled
	case ourVerb != nil:
		if r.Pending == nil && !claimed && mayHideTenant(f.Node, ourVerb) {
			doubtContents(f)
		}
	case changedSince(f.Node, r.Clock.State, r.Clock.Stamp):
		observeTenancy(f)
	}
	if f.Tenant() {
		// Whatever we took the node out for has not begun.
		r.Service.DropOutage()
	}
	if !r.Node.Lost() {
		r.Node.Tenant = f.Ours() && f.Tenant()
	}
	if r.Node.Recalled && (f.Node.ProvisionState == provision.Manageable || f.State().Phase.HasDeployment()) {
		// From manageable it joins its pool afresh, and a deployment ends in the cleaning between tenants.
		r.Node.Recalled, r.Node.Provided = false, false
	}
}

// recallFromPool is for a node from a backup, which may be on offer with what a later tenant has left.
func recallFromPool(f *facts.Facts) { f.Record.Node.Recalled = f.Ours() && f.InPool() }

// mayHideTenant reports whether a verb's result looks the same after a whole tenancy that left its
// data behind. Only the claim shows the difference, since each undeploy removes that.
func mayHideTenant(node *drift.Node, p *journal.Pending) bool {
	cleaned := p.Erases && nodespec.CleansItself(node)
	return !cleaned && (p.State == provision.Available || p.Action == drift.Provide || p.Action == drift.Undeploy)
}

// mayHaveHadTenant reports whether a whole tenancy fits between the record's clock and the node's state.
func mayHaveHadTenant(f *facts.Facts) bool {
	r, phase := &f.Record, f.State().Phase
	offered := r.Node.Provided || f.Tag != nil && f.Tag.Pooled || f.Node.ProvisionState == provision.Available || phase == provision.Cleaning
	// Work that was under way explains one change, but only the claim shows that none followed it.
	explained := !provision.Named(r.Clock.State).Ended() && nodespec.Claimed(f.Node)
	return offered && !explained && !phase.HasDeployment()
}

// observeUseInPool makes a machine that was found running join its pool afresh, once it is out of it.
func observeUseInPool(f *facts.Facts) {
	if f.InPool() && f.Contents().InUse && f.Node.ProvisionState != provision.Available {
		f.Record.Node.Provided = false
	}
}

// observeTenancy is for a change of state that no step of ours explains.
func observeTenancy(f *facts.Facts) {
	r, node := &f.Record, f.Node
	kind := f.Contents().Kind
	if mayHaveHadTenant(f) && (kind == disks.Empty || kind == disks.RootEmpty || r.Disks.Operating()) {
		doubtContents(f)
	}
	cleans := node.AutomatedClean == nil || *node.AutomatedClean
	if node.ProvisionState == provision.Manageable && (node.LastError != "" || cleans && !nodespec.Claimed(node)) {
		// Someone may have taken it out of a failed cleaning, whose error any power request erases.
		r.Node.Provided = false
	}
	offered := node.ProvisionState == provision.Available
	if inUse := f.HoldsSystem() && f.Tenant(); !offered && !inUse {
		return
	}
	// What one tenant did to the machine, or failed to, does not count against the next.
	r.Trouble, r.Repairs = journal.Trouble{}, journal.Repairs{}
	if !offered || node.AutomatedClean == nil {
		r.Tell(disks.OwesWipe(false))
	}
}
