package journal

import "github.com/metalsync/metalsync/inventory"

// Erasure is a full or secure one, with what was known of the machine as it was asked for.
type Erasure struct {
	Method inventory.EraseMode `json:"method"`
	// Drives words those that the machine had, and Bytes is their size.
	Drives string `json:"drives"`
	Bytes  int64  `json:"bytes,omitempty"`
	// Serials are those that the BMC listed, which it must still list afterwards.
	Serials []string `json:"serials,omitempty"`
	// AllNVMe says that the ramdisk reaches each of them as an NVMe device.
	AllNVMe bool `json:"allNVMe,omitempty"`
	// OwesArrays is set if the host declares volumes, which Ironic forgets as it deletes software RAID.
	OwesArrays bool `json:"owesArrays,omitempty"`
}

// Vouches reports whether the step's success is kept as a fact about the machine, and so needs proof.
func (e *Effect) Vouches() bool { return e.Erasure != nil || e.BurnsIn }
