package journal

import (
	"time"

	"github.com/metalsync/metalsync/inventory"
)

// Erasure is a full or secure one, with what was known of the machine as it was asked for.
type Erasure struct {
	Method inventory.EraseMode `json:"method"`
	// Drives words those that the machine had, and Bytes is their size.
	Drives string `json:"drives"`
	Bytes  int64  `json:"bytes,omitempty"`
	// Serials are those that the BMC listed, which it must still list afterwards.
	Serials []string `json:"serials,omitempty"`
	// Expected are the drives that the ramdisk must be shown to reach.
	Expected []ErasedDrive `json:"expected,omitempty"`
	// Earlier is their comparison with an inspection from before, if there is one.
	Earlier *DriveComparison `json:"earlier,omitempty"`
	// AllNVMe says that the ramdisk reaches each of them as an NVMe device.
	AllNVMe bool `json:"allNVMe,omitempty"`
	// OwesArrays is set if the host declares volumes, which Ironic forgets as it deletes software RAID.
	OwesArrays bool `json:"owesArrays,omitempty"`
}

// ErasedDrive is a drive that the BMC listed before an erasure.
type ErasedDrive struct {
	Slot   string `json:"slot,omitempty"`
	Serial string `json:"serial,omitempty"`
	Bytes  int64  `json:"bytes,omitempty"`
	// Volumes are those of a controller that it is in.
	Volumes []Volume `json:"volumes,omitempty"`
	// OutOfReach is for one that was failed or withheld, whatever an inspection shows at another time.
	OutOfReach bool `json:"outOfReach,omitempty"`
}

// Volume is numbered within one list of drives.
type Volume struct {
	Number int   `json:"number"`
	Bytes  int64 `json:"bytes,omitempty"`
}

// ErasureCheck is an erasure that has run to its end, and does not count yet. The ramdisk says nothing
// of a drive that it did not find, and lists its disks only in an inspection.
type ErasureCheck struct {
	Erasure
	// Overwrite words what the conductor had done to a disk. Formats says that it had an NVMe drive formatted, or failed.
	Overwrite string `json:"overwrite,omitempty"`
	Formats   bool   `json:"formats,omitempty"`
	// Doubt says why nothing can make this erasure count.
	Doubt string `json:"doubt,omitempty"`
	// InspectedAt is when our inspection ended, and Comparison what it showed.
	InspectedAt time.Time        `json:"inspectedAt,omitzero"`
	Comparison  *DriveComparison `json:"comparison,omitempty"`
}

// DriveComparison is of the BMC's drives with the ramdisk's disks.
type DriveComparison struct {
	// Found words what agreed.
	Found string `json:"found,omitempty"`
	// Missing are the drives that were not shown to be there, and Why words that.
	Missing []ErasedDrive `json:"missing,omitempty"`
	Why     string        `json:"why,omitempty"`
	// OtherKinds is set if the ramdisk has a disk that is not NVMe.
	OtherKinds bool `json:"otherKinds,omitempty"`
}

// Open reports whether the drives are yet to be compared.
func (c *ErasureCheck) Open() bool { return c != nil && c.Doubt == "" && c.Comparison == nil }

// Unconfirmed returns the drives that the ramdisk has not been shown to reach.
func (c *ErasureCheck) Unconfirmed() []ErasedDrive {
	if c.Comparison == nil {
		return c.Expected
	}
	return c.Comparison.Missing
}

// Vouches reports whether the step's success is kept as a fact about the machine, and so needs proof.
func (e *Effect) Vouches() bool { return e.Erasure != nil || e.BurnsIn }
