package scenario

import (
	"slices"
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
			a.BMC.Address = address(other)
			a.BootMACAddress = other.State().MACs[0]
			a.Image = w.Image("v1.qcow2")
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
	a.BMC.Address = a.Machine.IPMIAddress()
	a.State = ""
	a.Image = w.Image("v1.qcow2")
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
	w.Expect(w.Apply(), verdicts{"a": "blocked mac-mismatch"})
	if len(w.Writes(before)) > 0 {
		t.Fatal(w.Writes(before))
	}
}

func TestAnExpectedSerialThatCannotBeCheckedStopsTheHost(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	w.Add("a", "v1.qcow2", nameless(sim.MachineSpec{Root: "theirs"})).Expect.Serial = "CN7016"
	harmless(w)
	w.Expect(w.Apply(), verdicts{"a": "unknown bmc-partial"})
}

func TestNamesCanBeExchanged(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	b := w.Add("b", "v2.qcow2", sim.MachineSpec{})
	w.Apply()
	was, _ := w.Ironic.Node("a")
	untouched(w)
	w.Hosts["a"], w.Hosts["b"] = b, a
	w.Expect(w.Apply(), verdicts{"a": "in-sync", "b": "in-sync"})
	if now, _ := w.Ironic.Node("b"); now.UUID != was.UUID {
		t.Fatal("the node did not follow its machine")
	}
	w.Quiet()
}

func TestSwappedAddressesBlockUntilGitFollows(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	b := w.Add("b", "v2.qcow2", sim.MachineSpec{})
	w.Apply()
	untouched(w)
	w.Fleet.SwapAddresses(a.Machine, b.Machine)
	report := w.Apply()
	w.Expect(report, verdicts{"a": "blocked identity-mismatch", "b": "blocked identity-mismatch"})
	if !report.Host("a").Node.Maintenance {
		t.Fatal("Ironic's power sync could act on a stranger")
	}
	w.Quiet()
	a.BMC.Address, b.BMC.Address = a.Machine.Address(), b.Machine.Address()
	w.Expect(w.Apply(), verdicts{"a": "in-sync", "b": "in-sync"})
	w.Quiet()
}

func TestANewBoardIsAcceptedByTheProposedEdit(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	a.Machine.SwapBoard()
	a.Machine.Change(func(s *sim.State) { s.MACs = []string{"52:54:00:aa:bb:cc"} })
	untouched(w)
	edit := w.Apply().Host("a").Edit
	a.Expect.Serial = edit.Set["expect.serial"]
	a.BootMACAddress = edit.Set["bootMACAddress"]
	w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
	if node, _ := w.Ironic.Node("a"); !slices.Equal(node.MACs, []string{"52:54:00:aa:bb:cc"}) || node.Maintenance {
		t.Fatalf("%+v", node)
	}
	w.Quiet()
}

func TestAReplacementTakesTheNameOfADeadMachine(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	a.State, a.Reason = inventory.Abandoned, "dead"
	w.Apply()
	w.Add("a", "v1.qcow2", sim.MachineSpec{})
	report := w.Apply()
	w.Expect(report, verdicts{"a": "in-sync"})
	if len(report.Ended) != 1 || report.Ended[0].Serial != a.Machine.State().Serial {
		t.Fatalf("%+v", report.Ended)
	}
	w.Quiet()
}

func TestAHostWaitsForTheRemovalOfItsPredecessor(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	again := *a
	again.BootMACAddress, a.State = "", inventory.Retired
	w.Hosts["again"] = &again
	w.Expect(w.Apply(), verdicts{"a": "blocked wipe-not-granted", "again": "working waiting-turn"})
	w.Grant()
	w.Expect(w.Apply(), verdicts{"a": "in-sync", "again": "blocked wipe-not-granted"})
	w.Grant()
	w.Expect(w.Apply(), verdicts{"a": "in-sync", "again": "in-sync"})
	w.Quiet()
}
