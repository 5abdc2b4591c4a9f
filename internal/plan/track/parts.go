package track

import (
	"slices"
	"strings"

	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/internal/plan/facts"
)

// observeParts takes in a new reading of the parts, and tells the kernel of a drive that it did not know.
func observeParts(f *facts.Facts) {
	r := &f.Record
	if f.Parts == nil || f.Parts == r.Parts {
		return
	}
	if arrived, replaced := f.Parts.Drives.Since(r.Parts.Known().Drives); arrived {
		r.Tell(disks.NewDrive{Origin: origin(f), Replaced: replaced})
		if slices.ContainsFunc(replaced, func(serial string) bool { return strings.EqualFold(r.Pin, "serial "+serial) }) {
			// A deployment that is held to it could only fail.
			r.Pin = ""
		}
	}
	r.Parts = f.Parts
}
