//go:build e2e && machines && linux

package machines

import (
	"strings"
	"testing"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/lab/machines"
	"github.com/metalsync/metalsync/inventory"
)

const noSuitableDevice = "No suitable device was found"

// cause is all that a report says about why a host failed.
func cause(entry *drift.HostReport) string {
	return strings.Join([]string{entry.Message, entry.FirstError, entry.LastError}, "\n")
}

func TestAHintThatMatchesNoDisk(t *testing.T) {
	s := newSite(t, sharedLab(t))
	// A BMC that lists the serials might let the agent refuse the hint, before the ramdisk can.
	spec := smallData
	spec.HideSerials = true
	h := s.adopt(spec)
	root := h.read(h.Root)

	s.story("the deployment fails with its cause, and writes nothing")
	h.Image, h.RootDeviceHints = s.image("b"), &inventory.RootDeviceHints{SerialNumber: "MISTYPED"}
	s.grant(h)
	mentions(t, cause(s.apply().expect(h, "stuck deploy-failed")), noSuitableDevice)
	h.expectSame(h.Root, root)
	h.expectDataKept()

	s.story("the corrected hint names a disk that the grant did not, and is not charged with that failure")
	h.RootDeviceHints = hintFor(h.Root)
	s.apply().expect(h, "blocked wipe-not-granted")
	h.expectSame(h.Root, root)
	s.grant(h)
	omits(t, s.converge().text, noSuitableDevice)
	h.expectHolds(h.Root, "b")
	h.expectDataKept()
	h.expectRuns("b")
}

func TestAWrongChecksum(t *testing.T) {
	s := newSite(t, sharedLab(t))
	h := s.adopt(smallData)

	s.story("the deployment fails with its cause, but only after it has written the image")
	h.Image = s.image("b")
	h.Image.Checksum = s.image("c").Checksum
	s.grant(h)
	mentions(t, cause(s.apply().expect(h, "stuck deploy-failed")), "checksum", h.Image.Checksum)
	h.expectHolds(h.Root, "b")
	h.expectDataKept()

	s.story("the rejected image is neither adopted nor booted")
	rejected, events := h.read(h.Root), h.Events()
	h.ExternallyProvisioned = true
	omits(t, s.apply().expect(h, "blocked deploy-owed").Remedy, "set externallyProvisioned")
	omits(t, strings.TrimPrefix(h.Events(), events), "on, from")
	h.expectSame(h.Root, rejected)

	s.story("a revert needs no new grant")
	h.Image, h.ExternallyProvisioned = s.image("a"), false
	s.converge()
	h.expectHolds(h.Root, "a")
	h.expectDataKept()
	h.expectRuns("a")
}

func TestARamdiskThatDies(t *testing.T) {
	s := newSite(t, sharedLab(t))
	h := s.adopt(machines.Spec{})

	s.story("a power cut while the image is written is given up on, long before the wait is overdue")
	h.Image = new(machines.Stalling(*s.image("b")))
	s.grant(h)
	before := h.read(h.Root)
	r := s.apply(when(func() bool { return h.read(h.Root) != before }, h.CutPower))
	mentions(t, cause(r.expect(h, "stuck overdue")), "BMC", "off")
	h.expectDataKept()

	s.story("a ramdisk that hangs with the power on is given up on when the wait is overdue")
	s.configure("limits: {attempts: 1, overdue: {wait call-back: 1m}}")
	h.Retry = "1"
	r = s.apply(when(func() bool { return h.AsBMCShows().On }, h.Hang))
	mentions(t, cause(r.expect(h, "stuck")), "wait call-back")
	h.expectDataKept()

	s.story("another attempt, under the same grant, mends the half-written disk")
	// With the usual deadline, only a power cut ends the wait that has hung.
	s.configure("")
	h.CutPower()
	h.Image, h.Retry = s.image("b"), "2"
	s.converge()
	h.expectHolds(h.Root, "b")
	h.expectDataKept()
	h.expectRuns("b")
}
