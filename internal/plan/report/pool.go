package report

import (
	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/compare"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/internal/plan/reason"
)

// poolMember returns a host's place in its pool, or nil if it is in none. The resource class is the
// node's, since that is what a scheduler goes by.
func poolMember(f *facts.Facts, verdict drift.Verdict) *drift.PoolMember {
	if !f.Pooled() && !f.InPool() {
		return nil
	}
	member := &drift.PoolMember{Use: use(f, verdict)}
	if f.Node == nil {
		member.ResourceClass = f.Spec().Ironic.ResourceClass
		return member
	}
	member.ResourceClass, member.Lessee = reason.Clip(f.Node.ResourceClass), reason.Clip(f.Node.Lessee)
	if !nodespec.Claimed(f.Node) {
		member.Instance = reason.Clip(f.Node.InstanceUUID)
	}
	return member
}

func use(f *facts.Facts, verdict drift.Verdict) drift.Use {
	node := f.Node
	critical := f.Machine != nil && (f.Machine.Health == "Critical" || f.Machine.HealthRollup == "Critical")
	switch {
	case verdict == drift.Stuck, critical, node != nil && (node.Maintenance || provision.HasFailed(node)):
		return drift.Broken
	case f.Tenant():
		return drift.Used
	case node != nil && node.InstanceUUID == "" && compare.OnOffer(f):
		return drift.Free
	case verdict == drift.Blocked, verdict == drift.Unknown:
		return drift.Broken
	}
	return drift.Busy
}
