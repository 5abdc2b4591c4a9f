//go:build e2e && machines && linux

package machines

import (
	"slices"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/lab/machines"
	"github.com/metalsync/metalsync/inventory"
)

func TestNoDiskIsPromisedWhileTheRootDiskIsNotKnown(t *testing.T) {
	s := newSite(t, sharedLab(t))
	h := s.adoptAs(smallData, func(*host) {})
	h.Image = s.image("b")
	untouched := h.watch()

	for _, story := range []struct {
		title string
		hints *inventory.RootDeviceHints
	}{
		{"a device's name", &inventory.RootDeviceHints{DeviceName: "/dev/sda"}},
		{"a size", &inventory.RootDeviceHints{MinSizeGigabytes: 5}},
		{"no hints", nil},
	} {
		s.story("with " + story.title + ", the plan says that any disk may go")
		h.RootDeviceHints = story.hints
		plan := s.plan()
		mentions(t, plan, "any disk", "serialNumber")
		omits(t, plan, "data disks kept", "data disks are kept")
	}
	if loss := s.apply(untouched).expect(h, "blocked wipe-not-granted").Loss; loss != "any-disk" {
		t.Errorf("the loss is %q", loss)
	}

	s.story("the grant says so too, and the ramdisk does take the data disk")
	loses := s.grant(h)
	if !strings.HasPrefix(loses, "any disk") {
		t.Errorf("the grant loses %s", loses)
	}
	root := h.read(h.Root)
	s.converge()
	h.expectHolds(h.Data, "b")
	h.expectSame(h.Root, root)
}

func TestAHintThatMovesToTheDataDiskPromisesNothingOfIt(t *testing.T) {
	s := newSite(t, sharedLab(t))
	h := s.adopt(smallData)
	h.Image = s.image("b")
	s.expectDataAtRisk(h)
}

// expectDataAtRisk points a host's hints at its data disk, and checks that plan, report and grant own up to that.
func (s *site) expectDataAtRisk(h *host) {
	s.t.Helper()
	h.RootDeviceHints = hintFor(h.Data)
	plan := s.plan()
	mentions(s.t, plan, h.Data.Serial)
	omits(s.t, plan, "data disks kept", "data disks are kept")
	entry := s.apply(h.watch()).expect(h, "blocked wipe-not-granted")
	if entry.Loss != "named-disk" {
		s.t.Errorf("the loss is %q", entry.Loss)
	}
	mentions(s.t, entry.Grant.Loses, h.Data.Serial)
	omits(s.t, entry.Grant.Loses, "data disks are kept")
}

func TestInspectionFindsTheDiskThatADeviceNameMeant(t *testing.T) {
	s := newSite(t, sharedLab(t))
	spec := smallData
	spec.HideSerials = true
	h := s.add(spec)

	s.story("agent inspection boots the ramdisk, and writes nothing")
	blank := h.read(h.Root)
	h.InspectionMode = inventory.InspectAgent
	s.converge()
	h.expectSame(h.Root, blank)
	h.expectDataKept()
	if !slices.Contains(h.said(), "ramdisk disk sda "+h.Root.Serial) {
		t.Fatalf("the ramdisk said %q", h.said())
	}

	s.story("a deployment to /dev/sda")
	h.Image, h.Online, h.RootDeviceHints = s.image("a"), new(true), &inventory.RootDeviceHints{DeviceName: "/dev/sda"}
	s.converge()
	h.expectHolds(h.Root, "a")
	h.expectDataKept()

	s.story("a reimage keeps to that disk, when /dev/sda has become the data disk")
	h.SwapDisks()
	h.Image = s.image("b")
	mentions(t, s.grant(h), "the root disk", h.Root.Serial, "data disks are kept")
	s.converge()
	h.expectHolds(h.Root, "b")
	h.expectDataKept()
	mentions(t, h.ConsoleLog(), "ramdisk disk sda "+h.Data.Serial)
	h.expectRuns("b")
}

func TestADeploymentWithoutHintsIsHeldToItsDisk(t *testing.T) {
	s := newSite(t, sharedLab(t))
	h := s.add(machines.Spec{RootGiB: 6, DataGiB: 7})

	s.story("a first deployment takes the smaller disk")
	h.Image, h.Online = s.image("a"), new(true)
	s.converge()
	h.expectHolds(h.Root, "a")
	h.expectDataKept()

	s.story("a reimage keeps to that disk, when a still smaller one has been put in")
	must(t, h.ReplaceData(5))
	h.data = h.read(h.Data)
	h.Image = s.image("b")
	mentions(t, s.grant(h), "the root disk", h.Root.Serial, "data disks are kept")
	s.converge()
	h.expectHolds(h.Root, "b")
	h.expectDataKept()
	h.expectRuns("b")

	s.story("a grant for that disk does not cover a property that chooses the other")
	untouched := h.watch()
	h.Image = s.image("a")
	mentions(t, s.grant(h), "data disks are kept")
	h.Ironic.Properties = map[string]any{"root_device": map[string]any{"serial": h.Data.Serial}}
	s.apply(untouched).expect(h, "blocked wipe-not-granted")

	s.story("nor hints that move to the other, of which nothing is promised")
	h.Ironic.Properties = nil
	s.expectDataAtRisk(h)
}
