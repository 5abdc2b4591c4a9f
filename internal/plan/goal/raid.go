package goal

import (
	"github.com/metalsync/metalsync/internal/hostfield"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/inventory"
)

// RAIDWork returns the volumes that are built when the node is next idle, with the digest that then
// stands for them. It returns nil if they are left as they are.
func RAIDWork(f *facts.Facts) (_ *nodespec.RAID, digest string) {
	switch spec := f.Spec(); {
	case RAIDDiffers(f):
		inForce := *spec
		if len(RootDevice(f)) > 0 {
			// Hints that are kept from the last deployment choose the root as well as declared ones.
			inForce.RootDeviceHints = &inventory.RootDeviceHints{}
		}
		return nodespec.RAIDOf(&inForce), hostfield.RAID(spec)
	case ClearsSoftwareRAID(f):
		return &nodespec.RAID{Software: true}, journal.Digest(spec.RAID)
	}
	return nil, ""
}

// RebuildsRAID reports whether there is such work.
func RebuildsRAID(f *facts.Facts) bool { return RAIDDiffers(f) || ClearsSoftwareRAID(f) }

// ClearsSoftwareRAID reports whether the host declares an empty list of software volumes, and its node
// has some. Kubernetes writes that list into hosts that never had any, so it alone asks for nothing.
func ClearsSoftwareRAID(f *facts.Facts) bool {
	spec := f.Spec()
	return spec.RAID != nil && spec.RAID.SoftwareRAIDVolumes != nil && nodespec.RAIDOf(spec) == nil && !spec.State.Ends() &&
		nodespec.HasSoftwareRAID(f.Node) && f.Record.RAID != journal.Digest(spec.RAID)
}
