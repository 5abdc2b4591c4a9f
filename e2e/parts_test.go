//go:build e2e

package e2e

import (
	"testing"

	"github.com/metalsync/metalsync/internal/sim"
)

func TestAFailedDIMMGoesFromTheDriftPullRequestToTheHistory(t *testing.T) {
	t.Parallel()
	s := newGiteaSite(t)
	s.site.configure("bmc: {powerSweep: 1s}")
	h := s.site.addRunning("db")
	h.machine.Change(func(m *sim.State) { m.Parts = []sim.Part{{Kind: "memory", Slot: "DIMM A3", Serial: "2E67A645"}} })
	s.site.commit()
	d := s.startAgent()
	d.awaitInSync(1)
	untouched := s.site.watch(h)

	const logged = "Multi-bit memory errors at DIMM_A3"
	h.machine.FailPart("DIMM A3", logged)
	s.awaitDriftWith("/metalsync hold "+h.name, logged)
	mentions(t, s.awaitDrift("open").Body, "[`"+h.name+"`]", "`DIMM A3`", "`2E67A645`")

	h.machine.ReplacePart("DIMM A3", "50D28751")
	s.awaitDrift("closed")
	d.terminate()
	mentions(t, s.site.run("history", h.name).exits(0).stdout, "DIMM A3 (serial 2E67A645) was replaced by serial 50D28751")
	untouched()
}
