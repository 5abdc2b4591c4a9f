//go:build e2e

package e2e

import (
	"slices"
	"testing"

	"github.com/metalsync/metalsync/internal/lab"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

// While it adopts, Ironic sets secure boot as the node asks, and resets a machine that stages the setting.
func TestSecureBootWaitsUntilAfterAnAdoptionAndCostsOneReset(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	staged, direct := s.addRunning("staged"), s.addRunning("direct")
	staged.machine.SetFaults(sim.Faults{StagesSecureBoot: true})
	staged.BootMode, direct.BootMode = inventory.UEFISecureBoot, inventory.UEFISecureBoot
	requireDrains(s)
	s.closeWindow()

	untouched := s.watch(s.hosts...)
	r := s.apply()
	untouched()
	for _, h := range s.hosts {
		s.expectVerbs(h, "manage", "adopt")
	}
	if s.ironic.Release == lab.Ironic21 {
		s.expectNoServicing(s.hosts...)
		return
	}
	r.expect("working waiting-window", s.hosts...)

	s.openWindow()
	s.converge()
	for _, h := range s.hosts {
		s.expectInService(h)
		// Ironic resets by turning the power off and on.
		if m := h.machine.State(); !m.BootedSecurely || m.Resets != 2 {
			t.Errorf("%s had %d power changes, and booted securely: %t", h.name, m.Resets, m.BootedSecurely)
		}
	}
	s.quiet()
}

func TestAnAdoptionThatEjectsMediaWaitsForAWindowAndADrain(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	h := s.addRunning("a")
	h.machine.SetMedia(s.image("tools.iso").URL)
	requireDrains(s)
	s.closeWindow()

	untouched := s.watch(h)
	r := s.apply()
	untouched()
	if s.ironic.Release == lab.Ironic21 {
		// This one leaves the media alone, so there is nothing to wait for.
		s.expectVerbs(h, "manage", "adopt")
		return
	}
	r.expect("working waiting-window", h)
	if slices.Contains(s.proxy.verbs(h.name), "adopt") {
		t.Fatalf("%s was sent %q", h.name, s.proxy.verbs(h.name))
	}

	s.openWindow()
	s.converge()
	s.expectVerbs(h, "manage", "adopt")
	s.expectInService(h)
	if drained, resets := drainedHosts(s), h.machine.State().Resets; !slices.Equal(drained, []string{h.name}) || resets != 0 {
		t.Errorf("%q were drained, and the machine had %d resets", drained, resets)
	}
	s.quiet()
}
