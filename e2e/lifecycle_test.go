//go:build e2e

package e2e

import (
	"testing"

	"github.com/metalsync/metalsync/internal/sim"
)

func TestHostsGoFromACommitToActiveAndDriftIsMended(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	live, disk, adopted := s.addQuick("live", "live.iso"), s.add("disk", "v1.qcow2", sim.MachineSpec{}), s.addRunning("adopted")
	s.commit()
	s.writesNothing(func() { s.run("plan").exits(2) })
	s.converge()
	t.Log(s.proxy.actions(live.name), s.proxy.verbs(disk.name), s.proxy.actions(adopted.name), s.statusLog(), len(s.proxy.requests()))
	s.quiet()
}
