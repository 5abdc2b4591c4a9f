//go:build e2e && machines && linux

package machines

import (
	"testing"

	"github.com/metalsync/metalsync/internal/lab/machines"
	"github.com/metalsync/metalsync/inventory"
)

func TestSoftwareRAID(t *testing.T) {
	s := newSite(t, sharedLab(t))
	h := s.add(machines.Spec{RootGiB: 5, DataGiB: 5})

	s.story("a first deployment builds a mirror, and boots from it")
	h.Image, h.Online, h.AutomatedCleaningMode = s.image("a"), new(true), inventory.CleanMetadata
	h.RAID = &inventory.RAID{SoftwareRAIDVolumes: []inventory.SoftwareVolume{{Level: "1"}}}
	s.converge()
	h.expectHolds(h.Root, "a")
	h.expectHolds(h.Data, "a")
	if first, second := h.read(h.Root).Array, h.read(h.Data).Array; first == "" || first != second {
		t.Errorf("the disks belong to the arrays %q and %q", first, second)
	}
	h.expectRuns("a")

	s.story("the array is not built again")
	untouched := h.watch()
	s.converge(untouched)
}
