//go:build e2e && machines && linux

package machines

import (
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/lab/machines"
	"github.com/metalsync/metalsync/inventory"
)

// retire takes a host through a granted retirement, and returns what its record says was erased.
func (s *site) retire(h *host) (erased string) {
	s.t.Helper()
	h.State, h.Online = inventory.Retired, nil
	s.grant(h)
	ended := s.converge().Ended
	if len(ended) != 1 || ended[0].Power != "off" {
		s.t.Fatalf("the records are %+v", ended)
	}
	if state := h.AsBMCShows(); state.On || state.Media != "" {
		s.t.Errorf("the retired machine has power %t, and the ISO %q", state.On, state.Media)
	}
	s.t.Logf("erased: %s", ended[0].Erased)
	mentions(s.t, s.git("show", s.statusCommit()+":ended.md"), h.Name)
	return ended[0].Erased
}

func TestAFullReimageAndARetirement(t *testing.T) {
	s := newSite(t, sharedLab(t))
	h := s.adopt(smallData)

	s.story("a full reimage, to a qcow2 image, erases the data disk too")
	h.Image, h.Reimage = s.image("c"), inventory.ReimageFull
	if loses := s.grant(h); !strings.HasPrefix(loses, "every disk") {
		t.Errorf("the grant loses %s", loses)
	}
	s.converge()
	h.expectHolds(h.Root, "c")
	h.expectErased(h.Data)
	h.expectRuns("c")

	s.story("a retirement erases the metadata of every disk, and claims no more")
	must(t, h.Data.Seed())
	backup := s.statusCommit()
	mentions(t, s.retire(h), "every disk", "metadata")
	h.expectErased(h.Root, h.Data)
	if !h.read(h.Data).Marker {
		t.Error("the data is gone too, so the ramdisk did more than erase metadata")
	}

	s.expectNextOwnerLeftAlone(h, backup)
}

func (s *site) expectNextOwnerLeftAlone(h *host, backup string) {
	s.t.Helper()
	s.story("a status branch restored to before the retirement leaves the machine's next owner alone")
	must(s.t, h.Data.Seed())
	h.installByHand("b")
	h.expectRuns("b")
	s.restoreStatus(backup)
	s.apply(h.watch()).expectTrouble(h)
}

func TestADiskThatCleaningSkipsIsNeitherPromisedNorCalledErased(t *testing.T) {
	s := newSite(t, sharedLab(t))
	h := s.adoptAs(machines.Spec{}, func(h *host) {
		h.Ironic.Properties = map[string]any{"skip_block_devices": []any{map[string]any{"serial": h.Data.Serial}}}
	})

	s.story("the plan promises nothing of the disk that is skipped")
	h.State, h.Online = inventory.Retired, nil
	mentions(t, s.apply(h.watch()).expect(h, "blocked wipe-not-granted").Grant.Loses, "every disk", "even the partitions", h.Data.Serial)

	s.story("the ramdisk erases the filesystem on it and leaves the rest, and the record does not call it erased")
	mentions(t, s.retire(h), "except", h.Data.Serial)
	h.expectErased(h.Root)
	if got := h.read(h.Data); !got.Table || !got.Marker || got.Filesystem {
		t.Errorf("the data disk holds %s", got)
	}
}

// With fast track, Ironic leaves the ramdisk running after cleaning, with its ISO in the drive.
func TestARetirementUnderFastTrackWhereCleaningErasesNothing(t *testing.T) {
	s := newSite(t, ownLab(t, "[deploy]\nfast_track = true\nerase_devices_metadata_priority = 0\n"))
	h := s.adopt(machines.Spec{})
	backup := s.statusCommit()

	mentions(t, s.retire(h), "every disk")
	h.expectErased(h.Root, h.Data)

	s.expectNextOwnerLeftAlone(h, backup)
}
