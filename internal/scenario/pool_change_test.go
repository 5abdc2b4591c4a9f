package scenario

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

func turboOn() map[string]string { return map[string]string{"Turbo": "On"} }

func mirrored() *inventory.RAID {
	return &inventory.RAID{HardwareRAIDVolumes: []inventory.HardwareVolume{{Level: "1"}}}
}

func TestAChangeWaitsForTheTenantAndThenKeepsSchedulersOff(t *testing.T) {
	t.Parallel()
	w := pool(t, "a")
	a, nova := w.Hosts["a"], tenant{w, "a"}
	a.BIOS = turboOn()
	for _, move := range []func() bool{nova.reserve, nova.startDeploy, func() bool { w.Sleep(time.Hour); return true }} {
		nova.must(move())
		report := applyReadOnly(w)
		w.Expect(report, verdicts{"a": "working waiting-tenant"})
		expectFinding(t, report.Host("a"), drift.Finding{Code: drift.FindingBIOS, Field: "Turbo", Git: "On", BMC: "Off"})
	}
	w.Quiet()

	nova.must(nova.verb("deleted"))
	before := len(w.Ironic.Writes())
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	want := []string{"a patch nodes", "a manage", "a clean", "a patch nodes", "a provide", "a patch nodes"}
	if got := w.Writes(before); !slices.Equal(got, want) || turbo(a) != "On" {
		t.Errorf("%q left Turbo %s", got, turbo(a))
	}
	expectOffered(w, "a")
	w.Quiet()
}

// beforeEachRequest runs a story once for each request of its apply, with a tenant who tries just before that one.
func beforeEachRequest(t *testing.T, prepare func() *World, tries func(tenant) bool, check func(w *World, report *drift.Report, gotIn bool)) {
	t.Helper()
	outcomes := map[bool]int{}
	for n, tried := 1, true; tried; n++ {
		w := prepare()
		w.Commit()
		var gotIn bool
		left, last := n, ""
		tried = false
		w.Ironic.SetHooks(sim.Hooks{Before: func(r sim.Request) sim.Interference {
			// Polls of a node that Ironic is at work on are all alike.
			if r.Method == http.MethodGet && r.Path == last {
				return sim.Interference{}
			}
			if last, left = r.Path, left-1; left == 0 {
				w.Ironic.SetHooks(sim.Hooks{})
				tried, gotIn = true, tries(tenant{w, "a"})
			}
			return sim.Interference{}
		}})
		w.Apply()
		w.Ironic.SetHooks(sim.Hooks{})
		outcomes[gotIn]++
		if check(w, w.Apply(), gotIn); t.Failed() {
			t.Fatalf("with a tenant before request %d: %q", n, w.Writes(0))
		}
	}
	if outcomes[true] < 2 || outcomes[false] < 2 {
		t.Errorf("the tenant got in %d times, and was kept off %d times", outcomes[true], outcomes[false])
	}
}

func TestATenantWhoGetsInKeepsTheMachine(t *testing.T) {
	t.Parallel()
	changes := map[string]func(*Host){
		"BIOS":       func(h *Host) { h.BIOS = turboOn() },
		"RAID":       func(h *Host) { h.RAID = mirrored() },
		"retirement": func(h *Host) { h.State = inventory.Retired },
	}
	for what, change := range changes {
		for how, tries := range map[string]func(tenant) bool{"reserving": tenant.reserve, "deploying": tenant.deploy} {
			t.Run(what+" "+how, func(t *testing.T) {
				t.Parallel()
				var writes int
				beforeEachRequest(t, func() *World {
					w := pool(t, "a")
					change(w.Hosts["a"])
					return w
				}, func(nova tenant) bool {
					_, found := nova.w.Ironic.Node("a")
					gotIn := found && tries(nova)
					writes = nova.w.Hosts["a"].Machine.State().Writes
					return gotIn
				}, func(w *World, report *drift.Report, gotIn bool) {
					if !gotIn {
						w.Expect(report, verdicts{"a": "in-sync"})
						return
					}
					n, instance := nodeOf(w, "a"), map[string]string{"reserving": tenant{w, "a"}.instance()}[how]
					state := map[string]string{"reserving": "available", "deploying": "active"}[how]
					if n.ProvisionState != state || n.InstanceUUID != instance || n.Protected || n.Maintenance || w.Hosts["a"].Machine.State().Writes != writes {
						t.Errorf("the tenant's node is %+v", n)
					}
					if host := report.Host("a"); host.Pool.Use != drift.Used || host.Verdict != drift.InSync && host.ReasonCode() != drift.ReasonWaitingTenant {
						t.Errorf("it is reported as %+v", host)
					}
					if what != "retirement" && !*n.AutomatedClean {
						t.Error("the node would not be cleaned after its tenant")
					}
				})
			})
		}
	}
}

func TestWhatAnUnseenTenantLeftIsNotLostWithoutAGrant(t *testing.T) {
	t.Parallel()
	var volumes int
	beforeEachRequest(t, func() *World {
		w := New(t, sim.IronicOptions{})
		a := addPooled(w, "a")
		a.AutomatedCleaningMode = inventory.CleanDisabled
		w.Apply()
		a.RAID = mirrored()
		return w
	}, func(nova tenant) bool {
		volumes = len(nova.w.Hosts["a"].Machine.State().Volumes)
		return nova.deploy() && nova.leave()
	}, func(w *World, report *drift.Report, gotIn bool) {
		if gotIn && volumes == 0 {
			w.Expect(report, verdicts{"a": "blocked wipe-not-granted"})
		}
		if data := w.Hosts["a"].Machine.State().Data; gotIn && data != "tenant" {
			t.Errorf("the data disk holds %q", data)
		}
	})
}

func TestNewVolumesAfterATenantNeedAGrantAndTheNodeStaysOnOffer(t *testing.T) {
	t.Parallel()
	w := pool(t, "a")
	a, nova := w.Hosts["a"], moveIn(w, "a")
	nova.must(nova.leave())
	a.RAID, a.BIOS = mirrored(), turboOn()
	w.Expect(applyReadOnly(w), verdicts{"a": "blocked wipe-not-granted"})
	w.Grant()
	nova.must(nova.deploy() && nova.leave())
	w.Expect(applyReadOnly(w), verdicts{"a": "blocked wipe-not-granted"})
	w.Grant()
	w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
	expectOffered(w, "a")
	if len(a.Machine.State().Volumes) != 1 || turbo(a) != "On" {
		t.Errorf("the machine is %+v", a.Machine.State())
	}
	w.Quiet()
}

func TestANodeIsOfferedAgainAfterAnyCrash(t *testing.T) {
	t.Parallel()
	for name, meanwhile := range map[string]func(*World){
		"alone":               func(*World) {},
		"with a revert":       func(w *World) { w.Hosts["a"].BIOS = nil },
		"with a lost journal": func(w *World) { w.DeleteRef(StatusRef); w.Sleep(10 * time.Minute) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			afterEveryKill(t, func() (*World, func(*drift.Report)) {
				w := pool(t, "a")
				a, nova := w.Hosts["a"], moveIn(w, "a")
				nova.must(nova.leave())
				wipes := a.Machine.State().Wipes
				a.BIOS = turboOn()
				return w, func(report *drift.Report) {
					w.Expect(report, verdicts{"a": "in-sync"})
					expectOffered(w, "a")
					if a.Machine.State().Wipes != wipes {
						t.Error("it was wiped")
					}
				}
			}, meanwhile)
		})
	}
}

func TestAReleasedNodeKeepsNoClaim(t *testing.T) {
	t.Parallel()
	w := pool(t, "a")
	w.Hosts["a"].BIOS = turboOn()
	dieAfter(w, "a clean")
	w.Hosts["a"].State = inventory.Released
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	if n := nodeOf(w, "a"); n.InstanceUUID != "" || len(n.Extra) > 0 {
		t.Errorf("the node is %+v", n)
	}
}

func TestAChangeTakesOnlyAFewNodesOutOfAPool(t *testing.T) {
	t.Parallel()
	w := pool(t, "a", "b", "c", "d", "e", "hung")
	w.Options.Policy.AtOnce = 2
	hung := tenant{w, "hung"}
	w.Hosts["hung"].Machine.SetFaults(sim.Faults{HangInStep: true})
	hung.must(hung.startDeploy())
	for _, h := range w.Hosts {
		h.BIOS = turboOn()
	}
	var most int
	w.Ironic.SetHooks(sim.Hooks{After: func(sim.Request) sim.Interference {
		claimed := slices.DeleteFunc(w.Ironic.Nodes(), func(n sim.Node) bool { return n.InstanceUUID == "" })
		most = max(most, len(claimed))
		return sim.Interference{}
	}})
	report := w.Apply()
	expectPools(t, report, drift.Pool{ResourceClass: "small", Free: 5, Used: 1})
	if most != 2 || turbo(w.Hosts["e"]) != "On" {
		t.Errorf("%d nodes were away at once: %+v", most, report.Hosts)
	}
}

func TestAChangeThatFailsCostsAPoolOneNodeUntilItIsReverted(t *testing.T) {
	t.Parallel()
	w := pool(t, "a", "b", "c")
	for _, h := range w.Hosts {
		h.BIOS, h.Ironic.ResourceClass = turboOn(), "large"
		h.Machine.SetFaults(sim.Faults{BIOSNeverApplies: true})
	}
	report := w.Apply()
	w.Expect(report, verdicts{"a": "stuck settings-failed", "b": "blocked rollout-halted", "c": "blocked rollout-halted"})
	expectPools(t, report, drift.Pool{ResourceClass: "large", Free: 2, Broken: 1})
	for _, h := range w.Hosts {
		h.BIOS = nil
	}
	expectPools(t, w.Apply(), drift.Pool{ResourceClass: "large", Free: 3})
	expectOffered(w, "a")
	w.Quiet()
}

func TestAHoldKeepsTheNextTenantOffUntilItIsLifted(t *testing.T) {
	t.Parallel()
	w := pool(t, "a")
	a, nova := w.Hosts["a"], moveIn(w, "a")
	a.BIOS, a.Hold = turboOn(), &inventory.Hold{Reason: "BIOS", Maintenance: true}
	w.Expect(w.Apply(), verdicts{"a": "held on-hold"})
	// Ironic does not hear the ramdisk of a node in maintenance.
	nova.must(nova.leave() && nodeOf(w, "a").ProvisionState == "clean wait")
	a.Hold = nil
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	if expectOffered(w, "a"); turbo(a) != "On" {
		t.Errorf("Turbo is %s", turbo(a))
	}
	w.Quiet()
}

func TestATenantWhoComesBetweenTwoReadingsIsNotTakenForAStranger(t *testing.T) {
	t.Parallel()
	w := pool(t, "a")
	nova := tenant{w, "a"}
	// The listing shows the node free and off, and the BMC shows the machine on, which calls for maintenance.
	w.Hosts["a"].Machine.Change(func(s *sim.State) { s.On = true })
	w.Ironic.SetHooks(sim.Hooks{After: func(r sim.Request) sim.Interference {
		if strings.HasPrefix(r.Path, "/v1/ports") {
			w.Ironic.SetHooks(sim.Hooks{})
			nova.must(nova.reserve() && nova.deploy())
		}
		return sim.Interference{}
	}})
	report := w.Apply()
	w.Expect(report, verdicts{"a": "in-sync"})
	expectPools(t, report, drift.Pool{ResourceClass: "small", Used: 1})
	if timesAsked(w, "a put maintenance") > 0 {
		t.Errorf("it wrote %q", w.Writes(0))
	}
}

func TestThePortsOfAPoolAreKept(t *testing.T) {
	t.Parallel()
	w := New(t, sim.IronicOptions{IPMI: true})
	addPooled(w, "a").Ironic.Interfaces = map[string]string{"boot": "ipxe"}
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	nova := moveIn(w, "a")
	port := func() drift.Port {
		ports, err := w.Client().Ports(t.Context(), nodeOf(w, "a").UUID)
		if err != nil || len(ports) != 1 {
			t.Fatalf("the ports are %+v (%v)", ports, err)
		}
		return ports[0]
	}
	w.Must(w.Client().DeletePort(t.Context(), port().UUID))
	w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
	nova.must(nova.leave())
	w.Expect(applyReadOnly(w), verdicts{"a": "in-sync"})

	nova.must(nova.verb("manage") && nova.patch(nodespec.Change{Path: "/automated_clean", Value: false}))
	disablePXE(w, port().UUID)
	nova.must(nova.verb("provide"))
	w.Sleep(5 * time.Minute)
	w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
	if expectOffered(w, "a"); !port().PXE {
		t.Error("its boot port does not boot")
	}
	w.Quiet()
}
