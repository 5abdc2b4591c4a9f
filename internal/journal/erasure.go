package journal

import "github.com/metalsync/metalsync/inventory"

// Erasure is a full or secure one, with what was known of the machine as it was asked for.
type Erasure struct {
	Method inventory.EraseMode `json:"method"`
	// Drives words those that the machine had, and Bytes is their size.
	Drives string `json:"drives"`
	Bytes  int64  `json:"bytes,omitempty"`
	// AllNVMe says that the ramdisk reaches each of them as an NVMe device.
	AllNVMe bool `json:"allNVMe,omitempty"`
	// DeletesArrays is set if software RAID is deleted first, and OwesArrays if the host declares some.
	DeletesArrays bool `json:"deletesArrays,omitempty"`
	OwesArrays    bool `json:"owesArrays,omitempty"`
}

// Vouches reports whether the step's success is kept as a fact about the machine, and so needs proof.
func (e *Effect) Vouches() bool { return e.Erasure != nil || e.BurnsIn }
