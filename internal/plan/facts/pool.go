package facts

import (
	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/inventory"
)

// assumeTenants takes a watched host that asks for no deployment as pooled, where the site says so.
// That ends once the node has a tag, which in a forecast is between two decisions.
func assumeTenants(f *Facts) {
	if f.written != nil {
		f.Host, f.written = f.written, nil
	}
	if !f.Tenants || !f.Declared() || f.Node == nil || f.Tag != nil {
		return
	}
	if spec := f.Spec(); spec.State == inventory.Available && spec.Image == nil && spec.CustomDeploy == nil {
		pooled := *f.Host
		pooled.Spec = spec.AsPooled()
		f.Host, f.written = &pooled, f.Host
	}
}

// Pooled reports whether the host's goal is to be in a pool.
func (f *Facts) Pooled() bool { return f.Host != nil && f.Spec().State == inventory.Pooled }

// InPool reports whether tenants may have or take the node: the host is pooled, or has yet to leave its pool.
func (f *Facts) InPool() bool {
	return f.Node != nil && (f.Pooled() || f.Tag != nil && (f.Tag.Pooled || joinHasBegun(f)))
}

func joinHasBegun(f *Facts) bool {
	return !f.Tag.Joining.IsZero() && !f.Tag.Joining.Equal(f.Node.ProvisionUpdatedAt)
}

// Tenant reports whether a tenant has reserved the node, or has a deployment on it in any state.
func (f *Facts) Tenant() bool {
	switch {
	case !f.InPool():
		return false
	case f.State().Phase.HasDeployment():
		return !deploymentIsOurs(f)
	}
	return f.Node.InstanceUUID != "" && !nodespec.Claimed(f.Node)
}

// PoolAtWork reports whether Ironic is at work on a node in a pool, at someone else's request.
func (f *Facts) PoolAtWork() bool {
	if !f.InPool() || f.Record.Pending != nil || provision.AtRest(f.Node) {
		return false
	}
	if f.Tenant() || !f.Ours() {
		return true
	}
	// Until its first offer the work is ours, even if the journal has missed its start.
	phase := f.State().Phase
	return !phase.HasDeployment() && !nodespec.Claimed(f.Node) && (f.Tag.Pooled || phase == provision.Cleaning)
}

// deploymentIsOurs tells what we deployed before a host was pooled from what a tenant has. A system
// that we only adopted counts as a tenant's.
func deploymentIsOurs(f *Facts) bool {
	r, contents := &f.Record, f.Contents()
	switch {
	case !f.Ours():
		return false
	case r.Node.Lost():
		// We are giving the running system its node back.
		return true
	case f.Tag.Pooled:
		return false
	case r.Pending != nil && r.Pending.Risk == drift.Destructive, r.Disks.Operating():
		return true
	case contents.Kind == disks.Deployed:
		return contents.Deployment.Settings != nil
	}
	// Anyone else's deployment makes the contents unknown.
	return contents.Kind == disks.Empty || contents.Kind == disks.RootEmpty
}
