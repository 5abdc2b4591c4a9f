//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/lab"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

func TestIronicLosesItsDatabase(t *testing.T) {
	t.Parallel()
	tellTogether(t, "", []event{(*lab.IronicServer).EraseDatabase}, map[string]story{
		"nodes come back with all their ports, and are adopted":  nodesComeBack,
		"a failed adoption never falls back to cleaning":         failedAdoptionTouchesNothing,
		"losing the status branch and cache too touches nothing": losingEverythingTouchesNothing,
		"a host that was stuck in deploying takes a grant":       stuckDeploySurvivesTheLoss,
	})
}

func nodesComeBack(s *site, next func()) {
	disk := s.add("disk", "v1.qcow2", sim.MachineSpec{MACs: []string{s.mac(1), s.mac(2)}})
	disk.AutomatedCleaningMode, disk.RootDeviceHints = inventory.CleanDisabled, &inventory.RootDeviceHints{DeviceName: "/dev/sda"}
	adopted := s.addRunning("adopted")
	s.converge()
	before, macs := s.person.node(disk.name), s.person.macs(disk.name)
	untouched := s.watch(s.hosts...)

	next()
	s.proxy.forget()
	mentions(s.t, strings.Join(s.plan().Notices, "\n"), "2 of this site's nodes vanished")
	s.converge()
	untouched()
	s.expectVerbs(disk, "manage", "adopt")
	s.expectVerbs(adopted, "manage", "adopt")
	after := s.person.node(disk.name)
	if got := s.person.macs(disk.name); len(macs) != 2 || !slices.Equal(got, macs) {
		s.t.Errorf("the ports were %q, and are %q", macs, got)
	}
	kept := func(n node) []any {
		return []any{n.UUID, n.ProvisionState, n.Protected, n.DeployInterface, n.DriverInfo,
			n.InstanceInfo["image_source"], n.InstanceInfo["root_device"], fmt.Sprint(n.Properties["memory_mb"], n.Properties["cpu_arch"])}
	}
	if !reflect.DeepEqual(kept(before), kept(after)) {
		s.t.Errorf("the node was\n%v\nand is\n%v", kept(before), kept(after))
	}
	s.quiet()
}

func failedAdoptionTouchesNothing(s *site, next func()) {
	s.configure("limits: {attempts: 2}")
	a, b := s.addQuick("a", "live.iso"), s.addQuick("b", "live.iso")
	s.converge()
	untouched := s.watch(a, b)

	next()
	s.proxy.forget()
	// This Ironic adopts without fetching the ISO, so the node is made to lack it instead.
	s.proxy.setHooks(func(e exchange) http.HandlerFunc {
		if e.action() == "adopt" {
			_, _ = s.person.tryAPI(http.MethodPatch, "/nodes/"+e.node, []object{{"op": "remove", "path": "/instance_info/boot_iso"}}, nil)
		}
		return nil
	}, nil)
	r := s.apply().expect("stuck adopt-failed", a, b)
	if len(r.Incidents) != 1 || len(r.Incidents[0].Hosts) != 2 {
		s.t.Errorf("incidents: %+v", r.Incidents)
	}
	s.expectVerbs(a, "manage", "adopt", "manage", "adopt")
	s.quiet()

	s.proxy.setHooks(nil, nil)
	a.Retry, b.Retry = "1", "1"
	s.converge()
	untouched()
}

func loseOwnState(s *site) {
	s.t.Helper()
	s.repository.git("push", "origin", "--delete", s.repository.statusBranch())
	must(s.t, os.RemoveAll(s.path("cache")))
}

func losingEverythingTouchesNothing(s *site, next func()) {
	live, adopted := s.addQuick("live", "live.iso"), s.addRunning("adopted")
	// A deployed machine that is off looks just like a new one.
	asleep := s.addQuick("asleep", "v1.qcow2")
	s.converge()
	asleep.Online, asleep.AutomatedCleaningMode = new(false), inventory.CleanMetadata
	s.converge()
	untouched := s.watch(s.hosts...)

	loseOwnState(s)
	s.proxy.forget()
	mentions(s.t, strings.Join(s.plan().Notices, "\n"), "journal was lost")
	mentions(s.t, s.run("apply").exits(0).stderr, "journal was lost")
	for _, h := range s.hosts {
		s.expectVerbs(h)
	}

	next()
	loseOwnState(s)
	asleep.Online = new(true)
	s.apply().expect("in-sync", adopted).expect("blocked wipe-not-granted", live, asleep)
	s.quiet()
	live.ExternallyProvisioned = true
	s.apply().expect("in-sync", live)
	untouched()
}

func stuckDeploySurvivesTheLoss(s *site, next func()) {
	h := hangInDeploying(s)
	next()
	h.machine.SetFaults(sim.Faults{})
	s.configure("limits: {overdue: null}")
	// Nothing is left to show what became of the deployment.
	s.apply().expect("blocked wipe-not-granted", h)
	s.grant(h)
	s.converge()
	s.expectRunning(h, h.Image.URL)
	s.quiet()
}
