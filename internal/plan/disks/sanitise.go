package disks

import "github.com/metalsync/metalsync/inventory"

// sanitiseBegun stands in Contents.Sanitised until Ironic has confirmed the erasure.
const sanitiseBegun = "begun"

// Sanitised is a full or secure erasure of ours that Ironic has confirmed.
type Sanitised struct {
	Method inventory.EraseMode
	// Erased words it for the record.
	Erased string
}

func (e Sanitised) apply(v *stored) {
	// Otherwise we have lost sight of the machine since it began.
	if c := &v.Contents; c.Sanitised == sanitiseBegun {
		c.Sanitised, c.Erased, c.Unconfirmed, v.WipeOwed = e.Method, e.Erased, false, false
	}
}

// ErasedAs reports whether the disks are known to have had a full or secure erasure, or a better one.
func (c Contents) ErasedAs(method inventory.EraseMode) bool {
	return c.Sanitised == method || c.Sanitised == inventory.EraseSecure
}

// Sanitising reports whether such an erasure has begun, does not count yet, and still can.
func (c Contents) Sanitising() bool { return c.Sanitised == sanitiseBegun }
