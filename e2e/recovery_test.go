//go:build e2e

package e2e

import (
	"net/http"
	"os"
	"sync/atomic"
	"testing"

	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

// faultDuring gives a machine faults from the first time that an action is sent for its host,
// and mends it when another action, or the same one again, is.
func faultDuring(h *host, faults sim.Faults, from, until string) hook {
	var begun atomic.Bool
	return func(e exchange) http.HandlerFunc {
		switch {
		case e.node != h.name:
		case e.action() == from && !begun.Swap(true):
			h.machine.SetFaults(faults)
		case e.action() == until && begun.Load():
			h.machine.SetFaults(sim.Faults{})
		}
		return nil
	}
}

func TestAFailedVerificationIsTriedAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	h := s.addQuick("a", "")
	var tried atomic.Bool
	// Only Ironic is sent astray, so the agent goes on reading the BMC.
	s.proxy.setHooks(func(e exchange) http.HandlerFunc {
		if e.action() == "manage" && !tried.Swap(true) {
			_, _ = s.person.tryAPI(http.MethodPatch, "/nodes/"+h.name, []object{{"op": "add", "path": "/driver_info/redfish_password", "value": "mistyped"}}, nil)
		}
		return nil
	}, nil)
	s.converge()
	s.expectVerbs(h, "manage", "manage", "provide")
	s.quiet()
}

func TestInspectionStopsAtItsBudgetUntilARetry(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{config: "limits: {attempts: 1}"})
	h := s.add("a", "", sim.MachineSpec{})
	h.State = inventory.Manageable
	h.machine.SetFaults(sim.Faults{NoProcessors: true})

	// The count and the first error outlive the process.
	first := s.apply().expect("stuck inspect-failed", h).of(h)
	s.configure("limits: {attempts: 3}")
	last := s.apply().expect("stuck inspect-failed", h).of(h)
	if last.Attempts != 3 || last.Since.IsZero() || !last.Since.Equal(first.Since) || last.FirstError != first.FirstError {
		t.Errorf("at first %+v, and at last %+v", first, last)
	}
	mentions(t, s.run("explain", h.name).exits(0).stdout, "inspect failed", "Processors", "retry")
	s.quiet()
	s.expectVerbs(h, "manage", "inspect", "manage", "inspect", "manage", "inspect")

	h.machine.SetFaults(sim.Faults{})
	h.Retry = "1"
	s.converge()
	if s.person.node(h.name).Properties["memory_mb"] == nil {
		t.Error("the node was not inspected")
	}
}

func TestAnUndeployThatEndsInErrorIsTriedAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	h := s.addQuick("a", "live.iso")
	s.converge()
	s.proxy.forget()

	s.proxy.setHooks(faultDuring(h, sim.Faults{FailForceOff: true}, "deleted", "deleted"), nil)
	h.Image, h.Online = nil, new(false)
	s.grant()
	s.converge()
	s.expectVerbs(h, "deleted", "deleted")
	mentions(t, s.repository.git("log", "--patch", s.repository.fetchStatus()), "undeploy-failed")
	if got := h.machine.State(); got.On || got.Media != "" {
		t.Errorf("on: %t, with media %q", got.On, got.Media)
	}
	s.quiet()
}

func TestAWaitForTheRamdiskHasADeadline(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{config: "limits: {attempts: 1, overdue: {wait call-back: 1s, clean wait: 1s}}"})
	deploying, cleaning := s.addQuick("deploying", "v1.qcow2"), s.addQuick("cleaning", "")
	cleaning.AutomatedCleaningMode = inventory.CleanMetadata
	for _, h := range s.hosts {
		h.machine.SetFaults(sim.Faults{NoCallback: true})
	}
	r := s.apply().expect("stuck overdue", s.hosts...)
	mentions(t, r.of(deploying).Message, "wait call-back")
	mentions(t, s.run("explain", cleaning.name).exits(0).stdout, "clean wait", "abort")
	s.quiet()

	// With attempts to spare the agent ends the waits by itself. No ramdisk could meet so short a
	// deadline, so the next attempts are put off until it has been lifted.
	s.proxy.forget()
	s.proxy.setHooks(func(e exchange) http.HandlerFunc {
		if e.action() == "active" || e.action() == "provide" {
			return answerStatus(http.StatusServiceUnavailable)
		}
		return nil
	}, nil)
	s.configure("limits: {attempts: 3}")
	agent := s.start("apply")
	eventually(t, "both waits are ended", func() bool { return len(s.proxy.verbs(deploying.name)) > 0 && len(s.proxy.verbs(cleaning.name)) > 0 })
	agent.signal(os.Interrupt)
	agent.wait()
	s.proxy.setHooks(nil, nil)
	s.configure("limits: {overdue: null}")
	for _, h := range s.hosts {
		h.machine.SetFaults(sim.Faults{})
	}
	s.converge()
	s.expectVerbs(deploying, "deleted", "active")
	s.expectVerbs(cleaning, "abort", "manage", "provide")
	s.expectRunning(deploying, deploying.Image.URL)
}

func TestAFailedWipeStaysOwed(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{config: "limits: {attempts: 1}"})
	h := s.addRunning("a")
	s.converge()
	s.proxy.forget()

	h.machine.SetFaults(sim.Faults{FailCleanStep: true})
	h.ExternallyProvisioned, h.Online = false, new(false)
	s.grant()
	s.apply().expect("stuck clean-failed", h)

	// A person tidies the node up, and the host is wanted on again.
	s.person.provision(h.name, "manage", "manageable")
	s.person.api(http.MethodDelete, "/nodes/"+h.name+"/maintenance", nil, nil)
	h.machine.PowerOff()
	h.Online = new(true)
	must(t, os.RemoveAll(s.path("cache")))
	if got := s.apply().expect("stuck clean-failed", h).of(h); !got.WipeOwed {
		t.Errorf("no wipe is owed: %+v", got)
	}
	h.ExternallyProvisioned = true
	s.apply().expect("blocked wipe-owed", h)
	s.expectVerbs(h, "deleted")
	s.expectRunning(h, "")

	// Even with cleaning turned off, the wipe comes before the power.
	h.machine.SetFaults(sim.Faults{})
	h.ExternallyProvisioned, h.AutomatedCleaningMode = false, inventory.CleanDisabled
	s.converge()
	s.expectVerbs(h, "deleted", "provide", "power on")
	if got := h.machine.State(); got.Root != "" || got.Data != "" {
		t.Errorf("the disks hold %q and %q", got.Root, got.Data)
	}
	s.quiet()
}

// impatientIronic reaches its timeouts and power faults in seconds.
const impatientIronic = `
check_provision_state_interval = 1
clean_callback_timeout = 2
sync_power_state_interval = 1
power_failure_recovery_interval = 0
`

func TestFaultsThatIronicFindsByItself(t *testing.T) {
	t.Parallel()
	tellTogether(t, impatientIronic, nil, map[string]story{
		"a cleaning timeout is shown, and the dead machine can be replaced": deadMachineIsReplaced,
		"a power fault is cleared once the BMC is back":                     powerFaultIsCleared,
		"an error that Ironic has erased is found in the history":           erasedErrorIsFoundInTheHistory,
	})
}

func deadMachineIsReplaced(s *site, _ func()) {
	t := s.t
	s.configure("limits: {attempts: 2}")
	dead := s.addRunning("master-0")
	s.converge()
	s.proxy.forget()

	dead.machine.SetFaults(sim.Faults{NoCallback: true})
	dead.State, dead.ExternallyProvisioned, dead.Online = inventory.Retired, false, nil
	s.grant()
	got := s.apply().expect("stuck clean-failed", dead).of(dead)
	s.expectVerbs(dead, "deleted", "manage", "provide")
	mentions(t, got.Message+got.Remedy, "Timeout reached while cleaning", "abandoned")
	mentions(t, s.repository.statusFile("README.md"), "clean failed", "Timeout reached while cleaning", "abandoned")
	mentions(t, s.run("plan").exits(2).stdout, "clean failed", "Timeout reached while cleaning", "abandoned")
	s.person.patch(dead.name, "/instance_uuid", "8f1d3c1e-5b0a-4c55-9d53-0c2f6f6f0001")

	dead.machine.SetFaults(sim.Faults{Down: true})
	dead.State, dead.Reason = inventory.Abandoned, "the board is dead"
	ended := s.converge().Ended
	if s.person.hasNode(dead.name) || len(ended) != 1 || ended[0].Serial != dead.machine.State().Serial {
		t.Fatalf("node left: %t, records: %+v", s.person.hasNode(dead.name), ended)
	}
	mentions(t, ended[0].Erased, "not wiped")

	s.undeclare(dead)
	replacement := s.add("master-0", "live.iso", sim.MachineSpec{MACs: []string{dead.BootMACAddress}})
	replacement.AutomatedCleaningMode = inventory.CleanDisabled
	// It has the dead machine's NIC, so it may have its disks too.
	s.apply().expect("blocked wipe-not-granted", replacement)
	s.grant()
	if ended := s.converge().Ended; len(ended) != 1 {
		t.Errorf("the record is gone: %+v", ended)
	}
	s.expectRunning(replacement, replacement.Image.URL)
	s.quiet()
}

func powerFaultIsCleared(s *site, _ func()) {
	h := s.addRunning("a")
	// Ironic's power sync would go on calling a port that has been given up.
	s.t.Cleanup(s.person.removeNodes)
	s.converge()
	untouched := s.watch(h)

	h.machine.SetFaults(sim.Faults{Down: true})
	eventually(s.t, "Ironic gives the BMC up", func() bool { return s.person.node(h.name).Fault == "power failure" })
	s.apply().expect("unknown bmc-unreachable", h).finding(h, "maintenance", "")

	// This Ironic never clears the fault itself.
	h.machine.SetFaults(sim.Faults{})
	s.converge()
	if n := s.person.node(h.name); n.Maintenance || n.Fault != "" || n.ProvisionState != "active" {
		s.t.Errorf("the node is %+v", n)
	}
	untouched()
}
