package disks

import (
	"slices"
	"strings"
	"time"
)

// NewDrive is a drive that has come into the machine. Nobody has given up what it holds, so the machine
// is not empty, and no earlier grant fits.
type NewDrive struct {
	Origin time.Time
	// Replaced are the serials of the drives that have left their slots to others.
	Replaced []string
}

func (e NewDrive) apply(v *stored) {
	if slices.ContainsFunc(e.Replaced, func(serial string) bool { return strings.EqualFold(v.Contents.Root, "serial "+serial) }) {
		// The system has left with its disk.
		v.forget(e.Origin)
	} else {
		Gap{}.apply(v)
	}
}
