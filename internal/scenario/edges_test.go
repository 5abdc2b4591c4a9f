package scenario

import (
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

const filler = "To Be Filled By O.E.M."

// nameless returns a machine whose BMC gives filler for its serial and UUID.
func nameless(spec sim.MachineSpec) sim.MachineSpec {
	spec.Serial, spec.UUID = filler, "00000000-0000-0000-0000-000000000000"
	return spec
}

// harmless fails the test if anything is lost, switched off or restarted from now on.
func harmless(w *World) {
	w.Fleet.OnHarm(func(harm sim.Harm) { w.T.Errorf("%s: %s (%s)", harm.Machine.Name(), harm.Kind, harm.Lost) })
}

// seedNode gives a host's machine a node that someone else made.
func seedNode(w *World, name, state string, change func(*sim.Node)) {
	w.T.Helper()
	node := sim.NodeFor(w.Hosts[name].Machine)
	node.Name, node.ProvisionState = name, state
	if change != nil {
		change(&node)
	}
	_, err := w.Ironic.Seed(node)
	w.Must(err)
}

func TestDistrustCoversMachinesSeenBeforeItWasSet(t *testing.T) {
	for _, observe := range []bool{true, false} {
		w := New(t, sim.IronicOptions{})
		a := w.Add("a", "", sim.MachineSpec{Root: "theirs", Data: "ceph"})
		a.State, w.Options.Observe = inventory.Manageable, observe
		harmless(w)
		w.Apply()
		a.State, a.Image = "", w.Image("v1.qcow2")
		w.Options.Observe, w.Options.Policy.DistrustNew = false, true
		w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
		w.Quiet()
		w.Fleet.OnHarm(nil)
		w.Grant()
		w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
	}
}

func TestAnIPMIMachineFoundRunningAgainIsLeftAlone(t *testing.T) {
	for name, leave := range map[string]func(*World, *Host){
		"abandoned": func(w *World, a *Host) {
			a.State, a.Reason = inventory.Abandoned, "dead"
			w.Expect(w.Apply(), verdicts{"a": "in-sync"})
			a.State, a.Reason = "", ""
		},
		"lost": func(w *World, _ *Host) { w.Ironic.EraseDatabase() },
	} {
		t.Run(name, func(t *testing.T) {
			w := New(t, sim.IronicOptions{IPMI: true})
			a := w.Add("a", "", sim.MachineSpec{})
			a.BMC.Address, a.Online, a.AutomatedCleaningMode = a.Machine.IPMIAddress(), new(false), inventory.CleanDisabled
			w.Expect(w.Apply(), verdicts{"a": "in-sync"})
			leave(w, a)
			a.Machine.Change(func(s *sim.State) { s.Root = "theirs" })
			a.Machine.PowerOn()
			harmless(w)
			w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
			w.Quiet()
		})
	}
}

func TestARunningMachineIsLeftAloneWhenItsIdleNodeIsTakenOver(t *testing.T) {
	for _, c := range []struct{ state, power string }{{"manageable", "power off"}, {"available", ""}, {"inspect failed", "power on"}} {
		t.Run(c.state, func(t *testing.T) {
			w := New(t, sim.IronicOptions{})
			a := w.Add("a", "", sim.MachineSpec{On: true, Root: "theirs"})
			a.TakeOver, a.Online, a.AutomatedCleaningMode = true, new(false), inventory.CleanDisabled
			seedNode(w, "a", c.state, func(node *sim.Node) { node.PowerState = c.power })
			harmless(w)
			w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
			w.Quiet()
		})
	}
}

func TestANameDoesNotCarryEmptinessToAnotherMachine(t *testing.T) {
	for _, kind := range []string{"ipmi", "filler", "shared serial"} {
		t.Run(kind, func(t *testing.T) {
			w := New(t, sim.IronicOptions{IPMI: true, PowerSync: time.Minute})
			first, second, address := sim.MachineSpec{}, sim.MachineSpec{Name: "other", On: true, Root: "theirs"}, (*sim.Machine).Address
			switch kind {
			case "ipmi":
				address = (*sim.Machine).IPMIAddress
			case "filler":
				first, second = nameless(first), nameless(second)
			default:
				first.Serial, first.UUID = "CN7016", "4c4c4544-0042-3510-8052-b4c04f4e3132"
				second.Serial, second.UUID = first.Serial, first.UUID
			}
			a, other := w.Add("a", "", first), w.Fleet.Add(second)
			a.BMC.Address = address(a.Machine)
			w.Expect(w.Apply(), verdicts{"a": "in-sync"})

			harmless(w)
			a.BMC.Address, a.BootMACAddress, a.Image = address(other), other.State().MACs[0], w.Image("v1.qcow2")
			w.Expect(w.Apply(), verdicts{"a": "blocked identity-mismatch"})
			w.Sleep(time.Hour)
			w.Quiet()

			// The remedy: the old node goes, and the machine is then a new one.
			a.State, a.Reason = inventory.Abandoned, "another machine has its name"
			w.Expect(w.Apply(), verdicts{"a": "in-sync"})
			a.State, a.Reason = "", ""
			w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
		})
	}
}

func TestANewIPMIAddressMayBeAnotherMachine(t *testing.T) {
	w := New(t, sim.IronicOptions{IPMI: true})
	a, mistaken := w.Add("a", "", sim.MachineSpec{On: true, Root: "theirs"}), w.Fleet.Add(sim.MachineSpec{Name: "other"})
	a.BMC.Address, a.State = mistaken.IPMIAddress(), inventory.Manageable
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	harmless(w)
	a.BMC.Address, a.State, a.Image = a.Machine.IPMIAddress(), "", w.Image("v1.qcow2")
	w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted"})
	w.Quiet()
	w.Fleet.OnHarm(nil)
	w.Grant()
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
}

func TestSwappedMachinesWithoutSerialsAreKeptFromThePowerSync(t *testing.T) {
	w := New(t, sim.IronicOptions{PowerSync: time.Minute})
	a, b := w.Add("a", "v1.qcow2", nameless(sim.MachineSpec{})), w.Add("b", "", nameless(sim.MachineSpec{}))
	w.Expect(w.Apply(), verdicts{"a": "in-sync", "b": "in-sync"})
	harmless(w)
	w.Fleet.SwapAddresses(a.Machine, b.Machine)
	w.Expect(w.Apply(), verdicts{"a": "blocked mac-mismatch", "b": "blocked mac-mismatch"})
	w.Sleep(time.Hour)
	w.Fleet.SwapAddresses(a.Machine, b.Machine)
	w.Expect(w.Apply(), verdicts{"a": "in-sync", "b": "in-sync"})

	// A slip in Git says nothing against the node.
	before := len(w.Ironic.Writes())
	a.BootMACAddress = "52:54:00:ff:ff:ff"
	if w.Expect(w.Apply(), verdicts{"a": "blocked mac-mismatch"}); len(w.Writes(before)) > 0 {
		t.Fatal(w.Writes(before))
	}
}

func TestAnExpectedSerialThatCannotBeCheckedStopsTheHost(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	w.Add("a", "v1.qcow2", nameless(sim.MachineSpec{Root: "theirs"})).Expect.Serial = "CN7016"
	harmless(w)
	w.Expect(w.Apply(), verdicts{"a": "unknown bmc-partial"})
}
