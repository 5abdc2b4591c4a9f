//go:build e2e && machines && linux

package machines

import (
	"regexp"
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/lab/machines"
	"github.com/metalsync/metalsync/inventory"
)

var stepsDone = regexp.MustCompile(`Clean step completed.*`)

func TestABurnInAndAFullErasure(t *testing.T) {
	s := newSite(t, sharedLab(t))
	h := s.add(machines.Spec{RootGiB: 1, DataGiB: 1})
	// Without a hint, the ramdisk waits once more for a larger disk.
	h.Ironic.Properties = map[string]any{"root_device": map[string]any{"serial": h.Root.Serial}}
	s.burnIn(h)

	s.story("the disks get a mirror, and data inside and beside it")
	h.RAID = &inventory.RAID{SoftwareRAIDVolumes: []inventory.SoftwareVolume{{Level: "1"}}}
	s.converge()
	omits(t, lastLines(h.console(), stepsDone), "burnin_")
	for _, d := range []*machines.Drive{h.Root, h.Data} {
		must(t, d.Fill("old bytes"))
		if got := h.read(d); got.Array == "" || got.Zeroed() {
			t.Fatalf("%s holds %s", d.Serial, got)
		}
	}

	s.story("drives that cannot erase themselves are not erased securely, nor retired")
	h.State, h.Erase = inventory.Retired, inventory.EraseSecure
	report := s.apply(h.watch())
	if mentions(t, report.expect(h, "blocked unsupported").Message, h.Root.Serial, h.Data.Serial); len(report.Ended) > 0 {
		t.Errorf("the records are %+v", report.Ended)
	}

	s.story("a full erasure leaves no byte, and is not called secure")
	h.Erase = inventory.EraseFull
	erased := s.retire(h)
	mentions(t, erased, "full, by deploy.erase_devices", "1 random pass, then zeros", "an inspection afterwards found the serial of", h.Root.Serial, h.Data.Serial)
	omits(t, erased, "secure", "skipped", "not confirmed", "found only")
	for _, d := range []*machines.Drive{h.Root, h.Data} {
		if got := h.read(d); !got.Zeroed() {
			t.Errorf("%s holds %s", d.Serial, got)
		}
	}
}

func (s *site) burnIn(h *host) {
	s.t.Helper()
	stressMemory := func(share string) {
		must(s.t, s.ConfigureDriverInfo("agent_burnin_vm_vm-bytes: "+share, "limits: {attempts: 1}\n"))
	}
	s.story("a burn-in that fails keeps the machine out of its pool, with stress-ng's words")
	h.State, h.BurnIn = inventory.Pooled, inventory.BurnIn{CPU: inventory.StressTime(3 * time.Second), Memory: inventory.StressTime(3 * time.Second)}
	stressMemory("1")
	mentions(s.t, s.apply().expect(h, "stuck burn-in-failed").Message, "stress-ng (vm) failed", "--timeout 3", "out of range")

	s.story("one that passes writes no disk")
	h.State, h.Retry = inventory.Available, "1"
	stressMemory("64M")
	s.converge()
	mentions(s.t, lastLines(h.console(), stepsDone), "burnin_cpu", "burnin_memory")
	h.expectDataKept()
}
