package compare

import (
	"fmt"
	"maps"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/identity"
	"github.com/metalsync/metalsync/inventory"
)

// Unread words what the BMC did not say, so that the findings may be too few. It is empty if nothing is missing.
func Unread(f *facts.Facts) string { return UnreadOf(f, func(drift.Part) bool { return true }) }

// UnreadOf is Unread for the system itself and the parts that count.
func UnreadOf(f *facts.Facts, counts func(drift.Part) bool) string {
	machine := f.Machine
	if machine == nil {
		return ""
	}
	if machine.PowerState == "" {
		return "the BMC gives no power state"
	}
	if expected := identity.Unconfirmed(f); expected != "" {
		return "the host expects " + expected + ", and the BMC gives nothing to compare that with"
	}
	for _, part := range slices.Sorted(maps.Keys(machine.Unread)) {
		if counts(part) {
			return fmt.Sprintf("the BMC's %s could not be read: %s", part, machine.Unread[part])
		}
	}
	return ""
}

// DescribeAddress words the address of a BMC.
func DescribeAddress(address inventory.Address) string {
	if address.Redfish() || address.Host == "" {
		return address.Origin + address.System
	}
	return address.Scheme + "://" + journal.Endpoint(address)
}

// DescribeContents words what the disks are known to hold.
func DescribeContents(contents disks.Contents) string {
	switch {
	case contents.Kind == disks.Deployed:
		return contents.Deployment.Image.String()
	case contents.Kind == disks.RootEmpty && contents.Root != "":
		return "data disks only"
	case contents.Kind == disks.RootEmpty:
		return "whatever its last system left on the disks"
	case contents.Kind == disks.Empty && contents.Spared != "":
		return "only " + disks.DescribeSpares(contents.Spared)
	case contents.Kind == disks.Empty:
		return "nothing"
	case contents.InUse:
		return "unknown, and the machine was seen running"
	}
	return "unknown"
}
