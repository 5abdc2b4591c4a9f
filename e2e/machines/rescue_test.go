//go:build e2e && machines && linux

package machines

import (
	"slices"
	"testing"

	"github.com/metalsync/metalsync/internal/lab"
	"github.com/metalsync/metalsync/inventory"
)

func TestARescueAndTheWayBackChangeNoByte(t *testing.T) {
	const password = "lab-rescue-secret"
	// Ironic 29 cannot rescue through virtual media, and these machines have no network boot.
	t.Setenv("METALSYNC_IRONIC", string(lab.IronicNewest))
	s := newSite(t, ownLab(t, `[conductor]
rescue_kernel = http://192.0.2.1:8080/ramdisk.kernel
rescue_ramdisk = http://192.0.2.1:8080/ramdisk.initrd
`))
	h := s.adopt(smallData)
	// An image that was only adopted would otherwise wait to be deployed.
	h.ExternallyProvisioned = true
	root := h.read(h.Root)
	unchanged := func() {
		h.expectSame(h.Root, root)
		h.expectDataKept()
	}

	s.story("the rescue ramdisk boots, takes its password, and stays on")
	must(t, s.Write("secrets/rescue/password", password))
	h.State, h.Rescue.CredentialsName = inventory.Rescue, "rescue"
	if node := s.converge(unchanged).expect(h, "in-sync").Node; node.ProvisionState != "rescue" {
		t.Fatalf("its node is in %s", node.ProvisionState)
	}
	eventually(t, "the agent has left the ramdisk to the operator", func() bool { return slices.Contains(h.said(), "agent ended") || !h.AsBMCShows().On })
	mentions(t, h.console(), "LAB ramdisk up", "finalize_rescue", "LAB ramdisk disk")
	s.converge(h.watch())

	s.story("its own system runs again")
	h.State = ""
	s.converge(unchanged)
	h.expectRuns("a")
	unchanged()
	s.converge(h.watch())
	omits(t, s.git("log", "--patch", s.statusCommit())+h.ConsoleLog(), password)
}
