package scenario

import (
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/sim"
)

func TestFailedLoginsStayWithinTheBudget(t *testing.T) {
	w, a := running(t, sim.IronicOptions{})
	a.Machine.SetFaults(sim.Faults{LockoutAfter: 5})
	a.Machine.SetPassword("another")
	for range 10 {
		w.Expect(w.Apply(), verdicts{"a": "unknown bmc-login-refused"})
		w.Plan()
		w.Sleep(5 * time.Minute)
	}
	if failed := a.Machine.State().FailedLogins; failed != 2 {
		t.Fatalf("%d failed logins", failed)
	}
	before := len(w.Ironic.Writes())
	w.SetSecret("bmc", "password", "another")
	w.Expect(applyAsPlanned(w), verdicts{"a": "in-sync"})
	if node, _ := w.Ironic.Node("a"); node.DriverInfo["redfish_password"] != "another" || len(w.Writes(before)) != 1 {
		t.Fatalf("wrote %q", w.Writes(before))
	}
	w.Quiet()
}

func TestWithASeparateReaderAWrongPasswordNeverReachesIronic(t *testing.T) {
	w := New(t, sim.IronicOptions{})
	w.Options.ReaderCredentials = "reader"
	w.SetSecret("reader", "username", "admin")
	w.SetSecret("reader", "password", "sim-bmc-secret")
	a := w.Add("a", "", sim.MachineSpec{})
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	w.SetSecret("bmc", "password", "mistyped")
	w.Expect(w.ApplyFor(30*time.Minute), verdicts{"a": "unknown bmc-login-refused"})
	if node, _ := w.Ironic.Node("a"); node.DriverInfo["redfish_password"] != "sim-bmc-secret" || a.Machine.State().FailedLogins != 2 {
		t.Fatalf("Ironic has %q after %d failed logins", node.DriverInfo["redfish_password"], a.Machine.State().FailedLogins)
	}
	w.Quiet()
	a.Machine.SetPassword("another")
	w.SetSecret("reader", "password", "another")
	w.SetSecret("bmc", "password", "another")
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	if node, _ := w.Ironic.Node("a"); node.DriverInfo["redfish_password"] != "another" {
		t.Fatal("the right password was not stored")
	}
}

func TestRefusedIPMILoginsCountOnlyInARow(t *testing.T) {
	w := New(t, sim.IronicOptions{IPMI: true})
	a := w.Add("a", "", sim.MachineSpec{})
	a.BMC.Address, a.Online = a.Machine.IPMIAddress(), new(false)
	w.Expect(w.Apply(), verdicts{"a": "in-sync"})
	for range 3 {
		a.Online = new(!*a.Online)
		a.Machine.SetPassword("for a moment")
		w.ApplyFor(20 * time.Second)
		if len(w.Journal().Logins) == 0 {
			t.Fatalf("the refusal was not counted: %+v", w.Journal().Records.Of("a").Trouble)
		}
		a.Machine.SetPassword("sim-bmc-secret")
		w.Sleep(61 * time.Minute)
		w.Expect(w.Apply(), verdicts{"a": "in-sync"})
		w.Quiet()
	}
}
