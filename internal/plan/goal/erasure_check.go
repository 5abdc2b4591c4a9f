package goal

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/oneline"
	"github.com/metalsync/metalsync/internal/plan/facts"
)

// InspectedSinceErasure reports whether Ironic's inventory is that of our inspection after the erasure.
func InspectedSinceErasure(f *facts.Facts) bool {
	at := f.Record.ErasureCheck.InspectedAt
	return f.Node != nil && !at.IsZero() && at.Equal(f.Node.InspectionFinishedAt)
}

// CompareDrives is for that inspection. It returns nil while its list is on its way, or has failed.
func CompareDrives(f *facts.Facts) (_ *journal.DriveComparison, failed string) {
	c := f.Record.ErasureCheck
	answer, known := f.Answer(facts.Question{Topic: facts.AboutInspectedDisks, Key: c.InspectedAt.String()})
	switch {
	case !known || answer.Failed != "":
		return nil, answer.Failed
	case answer.Key == "":
		// A forecast goes on as if all were well.
		return &journal.DriveComparison{}, ""
	case answer.InspectedDisks == nil:
		return Unchecked(f, "Ironic gives no inventory"), ""
	}
	return compareDrives(c.Expected, answer.InspectedDisks, "an inspection afterwards"), ""
}

// Unchecked stands for a comparison that cannot be had. An earlier one stands, whatever it showed.
func Unchecked(f *facts.Facts, why string) *journal.DriveComparison {
	c := f.Record.ErasureCheck
	accepted := slices.DeleteFunc(slices.Clone(c.Expected), func(d journal.ErasedDrive) bool { return !accepts(f.Spec().UnconfirmedDrives, d.Slot, d.Serial) })
	return cmp.Or(c.Earlier, &journal.DriveComparison{
		Found:   "the BMC's drives were not checked against the disks that the ramdisk found, because " + why + ", so no one of them is known to be erased",
		Missing: accepted, Why: "unconfirmedDrives named " + NameDrives(accepted),
	})
}

// RamdiskInspection returns the interface by which the ramdisk can list its disks, or why it cannot.
func RamdiskInspection(f *facts.Facts) (string, error) {
	if !f.May(nodespec.ReadInventory, nodespec.InventorySince) {
		return "", errors.New("to read an inspection needs API 1.81, and a login that may")
	}
	name, err := f.Rendering().RamdiskInspection()
	// Ironic 21.4, which has no other, keeps both inventories and then gives neither.
	if name == "inspector" && inspectedByRamdisk(f) {
		return "", errors.New("a second inspection by ironic-inspector may leave the inventory unreadable")
	}
	return name, err
}

// WhyErasureIsUnconfirmed returns "" unless one has run to its end, and does not count.
func WhyErasureIsUnconfirmed(f *facts.Facts) string {
	switch c := f.Record.ErasureCheck; {
	case c == nil:
		return ""
	case c.Open():
		return "no inspection showed that the ramdisk finds " + NameDrives(c.Expected)
	case c.Doubt != "":
		return c.Doubt
	default:
		return c.Comparison.Why
	}
}

// NoProof words an erasure that does not count.
func NoProof(c *journal.ErasureCheck, why string) string {
	return "Ironic's erase_devices succeeded, but that is no proof of a " + string(c.Method) + " erasure: " + why
}

// Unaccepted leaves out the drives that the host names in unconfirmedDrives.
func Unaccepted(f *facts.Facts, drives []journal.ErasedDrive) []journal.ErasedDrive {
	return slices.DeleteFunc(slices.Clone(drives), func(d journal.ErasedDrive) bool { return accepts(f.Spec().UnconfirmedDrives, d.Slot, d.Serial) })
}

func accepts(names []string, slot, serial string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		return name != "" && (strings.EqualFold(name, slot) || strings.EqualFold(name, serial))
	})
}

// OrAccept ends a remedy with the way on that is always open.
func OrAccept(drives []journal.ErasedDrive) string {
	return "; or, to go on without that proof, add to unconfirmedDrives the serial or slot of " + NameDrives(drives)
}

// NameDrives gives the slot and the serial of each.
func NameDrives(drives []journal.ErasedDrive) string {
	names := make([]string, len(drives))
	for i, d := range drives {
		names[i] = cmp.Or(d.Serial, "a drive without a serial") + " in slot " + d.Slot
	}
	return oneline.Cut(strings.Join(names, ", "), longestSerials, "...")
}
