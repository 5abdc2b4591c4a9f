package track

import (
	"path"
	"strings"
	"time"

	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/inventory"
)

// origin dates contents that begin now.
func origin(f *facts.Facts) time.Time {
	if f.Node == nil {
		return time.Time{}
	}
	return f.Node.ProvisionUpdatedAt
}

// doubtContents is for disks that someone else may have changed.
func doubtContents(f *facts.Facts) { f.Record.Tell(disks.Doubted{Origin: origin(f)}) }

func oweWipeIf(r *journal.Record, owed bool) {
	if owed {
		r.Tell(disks.OwesWipe(true))
	}
}

// takeContentsFromNode is for a node whose past we did not see.
func takeContentsFromNode(f *facts.Facts) {
	r, node, tag, phase := &f.Record, f.Node, f.Tag, f.State().Phase
	found := disks.Found{Origin: origin(f), System: phase.HoldsSystem(), RootDevice: presumedRootDevice(f)}
	device, _ := node.InstanceInfo["root_device"].(map[string]any)
	if len(device) > 0 {
		found.RootDevice, r.Pin = nodespec.Text(device), ""
		if tag != nil && tag.Pin != "" && tag.Pin == disks.DiskOf(device) {
			found.RootDevice, r.Pin = tag.RootDevice, tag.Pin
		}
	}
	if !found.System {
		// A node that Ironic is at work on is on for the ramdisk's sake.
		on := node.Power() == "on" || f.FreshPower() == "on"
		found.InUse = on && (idleInIronic(f) || phase == provision.Verifying) || phase == provision.Adopting
	} else if found.Deployment = deploymentOnNode(f); found.Deployment != nil && !found.Deployment.Image.Live() {
		found.Root = disks.DiskOf(device)
	}
	r.Tell(found)
}

// deploymentOnNode returns what the tag, or else the node, says has been deployed. That may be nil.
func deploymentOnNode(f *facts.Facts) *journal.Deployment {
	if tag := f.Tag; tag != nil && tag.Stamp.Equal(f.Node.ProvisionUpdatedAt) && (tag.Deployment != nil || tag.Contents == disks.Unknown) {
		return tag.Deployment
	}
	image := nodeImage(f)
	if image == nil {
		return presumedDeployment(f)
	}
	var custom *inventory.CustomDeploy
	if f.Node.Interfaces["deploy"] == "custom-agent" && f.Declared() {
		// Ironic does not keep the name of the step.
		custom = f.Spec().CustomDeploy
	}
	return &journal.Deployment{Image: journal.ImageOf(image, custom)}
}

// nodeImage returns the image that the node names, less what Ironic rewrites as it deploys.
func nodeImage(f *facts.Facts) *inventory.Image {
	image, declared := nodespec.NodeImage(f.Node), &inventory.Image{}
	if f.Declared() && f.Spec().Image != nil {
		declared = f.Spec().Image
	}
	switch {
	case image == nil:
	case nodespec.Converted(f.Node) && declared.Format != image.Format:
		image.Checksum, image.Format = "", ""
	case strings.Contains(image.Checksum, "/") && image.Checksum == declared.Checksum && path.Base(image.URL) == path.Base(declared.URL):
		// Ironic stores the target of a redirect. One name in one list of checksums is one image.
		image.URL = declared.URL
	}
	return image
}

// deployedAs reports whether the node names the image that a deploy was to write.
func deployedAs(f *facts.Facts, deployment *journal.Deployment) bool {
	if deployment == nil {
		return true
	}
	named := nodeImage(f)
	if named == nil && deployment.Settings == nil && f.Record.Node.Inherited {
		// Metal3 had adopted it, and the node never named one.
		return true
	}
	if sent := nodespec.SentImageURL(f.Node); sent != "" && named != nil && strings.Contains(named.Checksum, "/") {
		named.URL = sent
	}
	image := journal.ImageOf(named, nil)
	image.Method = deployment.Image.Method
	return image.Same(deployment.Image)
}

// idleInIronic reports whether Ironic has nothing on the machine that would explain its being on.
// An inspection through the BMC fails without touching what runs.
func idleInIronic(f *facts.Facts) bool {
	return (f.State().Phase == provision.Idle || f.Node.ProvisionState == provision.InspectFailed) && !inRamdisk(f)
}

// ramdiskSilence is twice as long as Ironic itself trusts a silent ramdisk.
const ramdiskSilence = 10 * time.Minute

// inRamdisk reports whether fast track has left the machine waiting in Ironic's ramdisk.
func inRamdisk(f *facts.Facts) bool {
	// After a power fault Ironic has no state on record until its next sync, and fast track sets none.
	unrecorded := f.Node != nil && f.Node.Power() == "" && f.Power() == "on" && !f.Record.Watch.ExpectOff
	return (f.Node.Power() == "on" || unrecorded) && f.Now.Sub(f.Node.RamdiskHeard) < ramdiskSilence
}

// leftRamdisk reports whether that ramdisk has fallen silent, though Ironic has not powered it off.
func leftRamdisk(f *facts.Facts) bool { return idleInIronic(f) && !f.Node.RamdiskHeard.IsZero() }

// observeForeignChange judges a change of state that no step of ours explains. Whatever may
// have involved a deployment voids the grants for the machine.
func observeForeignChange(f *facts.Facts) {
	r := &f.Record
	r.Succeeded = journal.Succeeded{}
	before, now := provision.Named(r.Clock.State), f.State()
	switch {
	case !before.Ended() && before.Phase == now.Phase:
		// The same verb goes on.
	case now.Phase.HoldsSystem():
		// Servicing and rescue explain a new stamp, so behind them only another image shows a rebuild.
		rebuilt := before.Phase == provision.Running && now.Phase == provision.Running || !deployedAs(f, f.Contents().Deployment)
		if !before.Phase.HoldsSystem() || rebuilt {
			takeContentsFromNode(f)
		}
	case now.Phase.In(provision.Deploying, provision.Adopting, provision.NoPhase), before.Phase.HoldsSystem(), before.Phase == provision.NoPhase:
		takeContentsFromNode(f)
	case before.Phase.In(provision.Deploying, provision.Adopting) && before.Kind != provision.Failed,
		r.Clock.State == provision.Available && f.Node.ProvisionState != provision.Manageable,
		now.Phase == provision.Deleting && !before.Phase.In(provision.Deploying, provision.Deleting):
		// A whole deployment may have come and gone.
		doubtContents(f)
	}
	wiped := f.Node.ProvisionState == provision.Available && nodespec.CleansItself(f.Node)
	ourDeployment := f.Node.ProvisionState == provision.Active && f.Ours() && f.Tag.Stamp.Equal(f.Node.ProvisionUpdatedAt) && !f.Tag.WipeOwed
	if r.Disks.WipeOwed() && (wiped || ourDeployment) {
		// A person has finished the wipe, or we did in a time that the journal has forgotten.
		r.Tell(disks.OwesWipe(false))
	}
}
