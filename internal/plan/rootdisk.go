package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/inventory"
)

// rootDevice returns the hints that the host asks for. A host without any keeps its last.
func (s *Situation) rootDevice() map[string]any {
	if device := nodespec.RootDevice(s.spec().RootDeviceHints); len(device) > 0 {
		return device
	}
	return s.recordedRootDevice()
}

func (s *Situation) recordedRootDevice() map[string]any {
	return nodespec.ParseRootDevice(s.contents().RootDevice)
}

// target returns the hints that a deployment is sent with. Where the host's own could lead to
// another disk next time, they name the disk that we have pinned instead.
func (s *Situation) target() (hints map[string]any, pin string) {
	if hints = s.rootDevice(); s.pinnable(hints) {
		if pin = s.standingPin(); pin == "" && s.mayLearnRoot() {
			pin = s.chooseRoot()
		}
	}
	return hintsFor(pin, hints), pin
}

func hintsFor(pin string, otherwise map[string]any) map[string]any {
	if key, value, pinned := strings.Cut(pin, " "); pinned {
		return map[string]any{key: "s== " + value}
	}
	return otherwise
}

// pinnable reports whether hints leave the choice open. Those in the node's properties are Ironic's
// own kind, and are left to it.
func (s *Situation) pinnable(hints map[string]any) bool {
	inProperties := s.spec().Ironic.Properties["root_device"] != nil || s.Node != nil && s.Node.Properties["root_device"] != nil
	return !nodespec.Live(s.spec()) && disks.DiskOf(hints) == "" && (len(hints) > 0 || !inProperties)
}

// standingPin is the last deployment's, for as long as the hints and the volumes are the same.
func (s *Situation) standingPin() string {
	if s.Record.Pin == "" || s.raidDiffers() || nodespec.DescribeRootDevice(s.rootDevice()) != nodespec.DescribeRootDevice(s.recordedRootDevice()) {
		return ""
	}
	return s.Record.Pin
}

// mayLearnRoot reports whether we may choose the root disk ourselves. Nobody can tell which disk a
// running system is on, so that is done only while every disk is empty.
func (s *Situation) mayLearnRoot() bool {
	spec, c := s.spec(), s.contents()
	hidesDisks := spec.RAID != nil || spec.Ironic.Properties["skip_block_devices"] != nil ||
		s.Node != nil && (len(s.Node.RAIDConfig) > 0 || s.Node.Properties["skip_block_devices"] != nil)
	return c.Kind == disks.Empty && c.Spared == "" && !hidesDisks && (spec.RootDeviceHints != nil || c.RootDevice == "")
}

// learningRoot reports whether the next deployment waits for the list of disks.
func (s *Situation) learningRoot() bool {
	if !s.deployable() || !s.mayLearnRoot() || !s.pinnable(s.rootDevice()) || s.standingPin() != "" {
		return false
	}
	_, known := s.listedDisks()
	return !known
}

// smallestRoot is the least that the ramdisk takes for a root disk when it has no hints.
const smallestRoot = 4 << 30

// chooseRoot names the disk that the ramdisk would choose, or returns "" if the list cannot tell.
func (s *Situation) chooseRoot() string {
	listed, _ := s.listedDisks()
	if slices.ContainsFunc(listed, func(d drift.Disk) bool { return d.InVolume || d.Bytes == 0 }) {
		return ""
	}
	hints := s.spec().RootDeviceHints
	candidates := slices.DeleteFunc(slices.Clone(listed), func(d drift.Disk) bool { return !suits(d, hints) })
	if len(candidates) == 0 {
		return ""
	}
	chosen := candidates[0]
	if hints == nil {
		chosen = slices.MinFunc(candidates, func(a, b drift.Disk) int { return cmp.Or(cmp.Compare(a.Bytes, b.Bytes), cmp.Compare(a.Name, b.Name)) })
	}
	pin := nameOf(chosen)
	if namesakes := slices.DeleteFunc(slices.Clone(listed), func(d drift.Disk) bool { return nameOf(d) != pin }); len(namesakes) > 1 || pin == s.Record.BadPin {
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

// suggestHint says why any disk may go, and how to avoid that.
func (s *Situation) suggestHint() string {
	why := "nothing that cannot change names the root disk"
	if hints := nodespec.DescribeRootDevice(s.rootDevice()); hints != "" {
		why = "the hints (" + hints + ") may lead to another disk at each boot"
	}
	why += "; to keep the others, set rootDeviceHints.serialNumber to "
	if serial, known := strings.CutPrefix(s.contents().Root, "serial "); known {
		return why + serial
	}
	listed, _ := s.listedDisks()
	var choices []string
	for _, d := range listed {
		if d.Serial != "" && !d.InVolume {
			choices = append(choices, fmt.Sprintf("%s (%d GiB)", d.Serial, d.Bytes>>30))
		}
	}
	if len(choices) == 0 {
		return why + "the root disk's"
	}
	return why + "the root disk's, among " + clip(strings.Join(choices, ", "))
}
