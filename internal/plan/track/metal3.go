package track

import (
	"github.com/metalsync/metalsync/internal/hostfield"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/inventory"
)

// Metal3 keeps in Kubernetes what it has deployed and built, and its Ironic usually starts empty. So
// a node that it has enrolled again shows little, and the manifest is the best witness that is left.

// underMetal3 reports whether a BareMetalHost declares the host, and no site has tagged a node for it.
func underMetal3(f *facts.Facts) bool {
	return f.Declared() && f.Host.Metal3 != nil && f.Tag == nil && f.TagErr == nil
}

// claimedFromMetal3 reports whether the host says that Metal3 has had its machine, with or without a node to show for it.
func claimedFromMetal3(f *facts.Facts) bool { return f.Host.Metal3 != nil && f.Spec().TakeOver }

// observeMetal3 keeps what a hand-over must carry on.
func observeMetal3(f *facts.Facts) {
	if !f.Declared() || f.Host.Metal3 == nil {
		return
	}
	known := &f.Record.Node
	known.Inherited = known.Inherited || underMetal3(f)
	if f.Node.InstanceUUID != "" && f.Spec().State == inventory.Active && !f.InPool() && !nodespec.Claimed(f.Node) {
		known.Instance = f.Node.InstanceUUID
	}
	// An image that comes with the claim is a wish, and no longer one that Metal3 has seen to.
	unnamed := f.Node.ProvisionState == provision.Active && f.Contents().Deployment == nil && nodespec.NodeImage(f.Node) == nil
	if unnamed && !f.Spec().TakeOver && presumedDeployment(f) != nil {
		takeContentsFromNode(f)
	}
}

// presumedDeployment is for a running node that names no image. Metal3 would not leave a host running
// with another image than its manifest's. It returns nil if nothing can be presumed.
func presumedDeployment(f *facts.Facts) *journal.Deployment {
	if !underMetal3(f) {
		return nil
	}
	spec := f.Spec()
	if spec.ExternallyProvisioned || spec.Image == nil && spec.CustomDeploy == nil {
		return nil
	}
	if seen := f.Contents().Deployment; seen != nil && spec.CustomDeploy == nil {
		return &journal.Deployment{Image: seen.Image}
	}
	return &journal.Deployment{Image: f.WantedImage()}
}

// presumedRootDevice returns the hints that Metal3 has for a node which shows none, as JSON, or "".
func presumedRootDevice(f *facts.Facts) string {
	if !underMetal3(f) || f.Host.Metal3.DefaultRoot == "" || f.Contents().RootDevice != "" ||
		nodespec.NodeImage(f.Node) != nil || f.Node.Properties["root_device"] != nil {
		return ""
	}
	return nodespec.Text(nodespec.RootDevice(&inventory.RootDeviceHints{DeviceName: f.Host.Metal3.DefaultRoot}))
}

// presumeRAID is for a host that is seen for the first time. If it runs and Ironic knows nothing of
// its volumes, they are those that Metal3 built before it deployed.
func presumeRAID(f *facts.Facts) {
	if !underMetal3(f) || f.Record.RAID != "" {
		return
	}
	dropped := f.Node == nil && f.Spec().TakeOver && f.Spec().ExternallyProvisioned
	if dropped || f.HoldsSystem() && len(f.Node.TargetRAIDConfig)+len(f.Node.RAIDConfig) == 0 {
		f.Record.RAID = hostfield.RAID(f.Spec())
	}
}
