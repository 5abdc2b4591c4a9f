package compare

import (
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/inventory"
)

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
