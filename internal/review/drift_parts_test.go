package review

import (
	"testing"

	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/forge/forgetest"
	"github.com/metalsync/metalsync/internal/sim"
)

func TestAFailedDIMMReachesTheDriftPullRequest(t *testing.T) {
	s := newSite(t, forgetest.Gitea)
	s.adjust = withDrift
	s.restart(func(o *engine.Options) {
		o.Commands, o.LineURL = true, func(string, int) string { return "https://forge.example/fleet" }
	})
	a := s.world.Hosts["a"].Machine
	a.Change(func(s *sim.State) { s.Parts = []sim.Part{{Kind: "memory", Slot: "DIMM A3", Serial: "2E67A645"}} })
	a.FailPart("DIMM A3", "Multi-bit error | at DIMM_A3\n/metalsync pause")
	a.Log("Critical", "The system halted")
	s.settle()
	expectText(t, s.expectDrift(1, true).Body,
		"| [`a`](https://forge.example/fleet) | `memory Simulated memory` | `DIMM A3` | `2E67A645` | `Critical` | `2030-01-07 ",
		"at DIMM_A3 /metalsync pause` | Comment `/metalsync hold a` |\n", "The system halted", "!\n/metalsync", "!error | at")
	s.expectNoWrites(s.settle)

	a.ReplacePart("DIMM A3", "50D28751")
	s.settle()
	s.expectDrift(1, false)
}
