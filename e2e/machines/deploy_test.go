//go:build e2e && machines && linux

package machines

import (
	"testing"

	"github.com/metalsync/metalsync/inventory"
)

// This is the one test that CI runs.
func TestADeploymentAndAReimage(t *testing.T) {
	s := newSite(t, sharedLab(t))
	h := s.add(smallData)

	s.story("a first deployment, with user data")
	must(t, s.Write("secrets/hello/userData", "Hello from Git\n"))
	h.Image, h.Online, h.RootDeviceHints, h.UserData = s.image("a"), new(true), hintFor(h.Root), &inventory.SecretRef{Name: "hello"}
	s.converge()
	h.expectHolds(h.Root, "a")
	h.expectDataKept()
	mentions(t, h.expectRuns("a"), "user_data: Hello from Git", `"`+h.Name+`"`)

	s.story("a new image writes nothing without a grant")
	untouched := h.watch()
	h.Image, h.AutomatedCleaningMode = s.image("b"), inventory.CleanMetadata
	s.apply(untouched).expect(h, "blocked wipe-not-granted")

	s.story("a granted reimage replaces the root disk alone, although cleaning is on and the disks have swapped names")
	h.SwapDisks()
	must(t, s.Write("secrets/hello/userData", "Hello again\n"))
	mentions(t, s.grant(h), "the root disk", "data disks are kept")
	s.converge()
	h.expectHolds(h.Root, "b")
	h.expectDataKept()
	mentions(t, h.expectRuns("b"), "user_data: Hello again")

	s.story("the spent grant does nothing more")
	untouched = h.watch()
	s.converge(untouched)
}
