package goal

import (
	"cmp"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/identity"
	"github.com/metalsync/metalsync/inventory"
)

// RootDevice returns the hints that the host asks for. A host without any keeps its last.
func RootDevice(f *facts.Facts) map[string]any {
	if device := nodespec.RootDevice(f.Spec().RootDeviceHints); len(device) > 0 {
		return device
	}
	// A root volume takes the place of the last hints, unless we have deployed on these volumes with them.
	if deployed := f.Contents().Deployment; f.Spec().RAID.NamesRoot() && (deployed == nil || deployed.Settings["rootDeviceHints"] == "" || RAIDDiffers(f)) {
		return nil
	}
	return LastRootDevice(f)
}

// LastRootDevice returns the hints of the last deployment.
func LastRootDevice(f *facts.Facts) map[string]any {
	return nodespec.ParseRootDevice(f.Contents().RootDevice)
}

// Pin names the disk that a deployment is held to, where the host's own hints could lead to another
// disk next time. It is empty if they cannot, or if no disk can be named.
func Pin(f *facts.Facts) string {
	if !pinnable(f) {
		return ""
	}
	if pin := standingPin(f); pin != "" || !mayChooseRoot(f) {
		return pin
	}
	return chooseRoot(f)
}

// PinnedHints returns hints that name a pinned disk, or the others if there is no pin.
func PinnedHints(pin string, otherwise map[string]any) map[string]any {
	if key, value, pinned := strings.Cut(pin, " "); pinned {
		return map[string]any{key: "s== " + value}
	}
	return otherwise
}

// pinnable reports whether the hints leave the choice open. Those in the node's properties are
// left to Ironic.
func pinnable(f *facts.Facts) bool {
	hints := RootDevice(f)
	inProperties := f.Spec().Ironic.Properties["root_device"] != nil || f.Node != nil && f.Node.Properties["root_device"] != nil
	return !nodespec.Live(f.Spec()) && disks.DiskOf(hints) == "" && (len(hints) > 0 || !inProperties)
}

// standingPin is the last deployment's, for as long as the hints and the volumes are the same.
func standingPin(f *facts.Facts) string {
	if f.Record.Pin == "" || RebuildsRAID(f) || nodespec.DescribeRootDevice(RootDevice(f)) != nodespec.DescribeRootDevice(LastRootDevice(f)) {
		return ""
	}
	return f.Record.Pin
}

// mayChooseRoot reports whether we may choose the root disk ourselves. Nobody can tell which disk a
// running system is on, so that is done only while every disk is empty.
func mayChooseRoot(f *facts.Facts) bool {
	spec, c := f.Spec(), f.Contents()
	hidesDisks := spec.RAID != nil || spec.Ironic.Properties["skip_block_devices"] != nil ||
		f.Node != nil && (len(f.Node.RAIDConfig) > 0 || f.Node.Properties["skip_block_devices"] != nil)
	return c.Kind == disks.Empty && c.Spared == "" && !hidesDisks && (spec.RootDeviceHints != nil || c.RootDevice == "")
}

// AwaitsDiskList reports whether the next deployment waits for the list of disks, and asks for it.
func AwaitsDiskList(f *facts.Facts) bool {
	if !f.Deployable() || !mayChooseRoot(f) || !pinnable(f) || standingPin(f) != "" {
		return false
	}
	_, known := ListedDisks(f)
	return !known
}

// ListedDisks returns the machine's disks, which are none where nothing can list them. It reports
// false while the list is on its way.
func ListedDisks(f *facts.Facts) ([]drift.Disk, bool) {
	q := facts.Question{Topic: facts.AboutDisks, Key: identity.Name(&f.Record, f.Host)}
	if inspectedByRamdisk(f) {
		q.Inspected, q.Key = true, q.Key+" "+f.Node.InspectionFinishedAt.String()
	} else if f.Machine == nil {
		return nil, true
	}
	answer, known := f.Answer(q)
	return answer.Disks, known
}

// inspectedByRamdisk reports whether Ironic may have the ramdisk's list of disks for us.
func inspectedByRamdisk(f *facts.Facts) bool {
	return f.Node != nil && InspectsByRamdisk(f.Node) && !f.Node.InspectionFinishedAt.IsZero() && f.May(nodespec.ReadInventory, nodespec.InventorySince)
}

// InspectsByRamdisk reports whether the node's inspection boots the machine.
func InspectsByRamdisk(node *drift.Node) bool {
	return slices.Contains([]string{"agent", "inspector"}, node.Interfaces["inspect"])
}

// smallestRoot is the least that the ramdisk takes for a root disk when it has no hints.
const smallestRoot = 4 << 30

// chooseRoot names the disk that the ramdisk would choose, or returns "" if the list cannot tell.
func chooseRoot(f *facts.Facts) string {
	listed, _ := ListedDisks(f)
	if slices.ContainsFunc(listed, func(d drift.Disk) bool { return d.InVolume || d.Bytes == 0 }) {
		return ""
	}
	hints := f.Spec().RootDeviceHints
	candidates := slices.DeleteFunc(slices.Clone(listed), func(d drift.Disk) bool { return !suits(d, hints) })
	if len(candidates) == 0 {
		return ""
	}
	chosen := candidates[0]
	if hints == nil {
		chosen = slices.MinFunc(candidates, func(a, b drift.Disk) int { return cmp.Or(cmp.Compare(a.Bytes, b.Bytes), cmp.Compare(a.Name, b.Name)) })
	}
	pin := nameOf(chosen)
	if namesakes := slices.DeleteFunc(slices.Clone(listed), func(d drift.Disk) bool { return nameOf(d) != pin }); len(namesakes) > 1 || pin == f.Record.BadPin {
		return ""
	}
	return pin
}

func nameOf(d drift.Disk) string {
	if d.Serial != "" || len(d.WWN) <= len("0x")+16 {
		return disks.DiskOf(map[string]any{"serial": d.Serial, "wwn": d.WWN})
	}
	return disks.DiskOf(map[string]any{"wwn_with_extension": d.WWN})
}

// suits reports whether a disk is known to match hints that name no serial or WWN.
func suits(d drift.Disk, h *inventory.RootDeviceHints) bool {
	if h == nil {
		return d.Bytes >= smallestRoot
	}
	has := func(text, part string) bool { return strings.Contains(strings.ToLower(text), strings.ToLower(part)) }
	return (h.DeviceName == "" || h.DeviceName == d.Name || h.DeviceName == d.ByPath) && (h.HCTL == "" || h.HCTL == d.HCTL) &&
		has(d.Model, h.Model) && has(d.Vendor, h.Vendor) && has(d.WWN, h.WWN) && has(d.WWN, strings.TrimPrefix(h.WWNVendorExtension, "0x")) &&
		d.Bytes>>30 >= int64(h.MinSizeGigabytes) && (h.Rotational == nil || d.Rotational != nil && *d.Rotational == *h.Rotational)
}
