//go:build e2e

package e2e

import (
	"net/http"
	"slices"
	"testing"

	"github.com/metalsync/metalsync/internal/sim"
	"github.com/metalsync/metalsync/inventory"
)

func TestRenamesAndMovesChangeOnlyNames(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	a, b, c, d := s.addRunning("a"), s.addRunning("b"), s.addRunning("c"), s.addQuick("d", "live.iso")
	before := s.converge()
	uuids := map[*host]string{}
	for _, h := range s.hosts {
		uuids[h] = before.of(h).Node.UUID
		h.dir = "row-7/rack-2"
	}
	s.proxy.forget()
	untouched := s.watch(s.hosts...)

	a.name, b.name = b.name, a.name
	c.name += ".example.com"
	d.name += "-new"
	if r := s.converge(); len(r.Hosts) != len(s.hosts) {
		t.Errorf("the report lists %+v", r.Hosts)
	}
	untouched()
	for h, uuid := range uuids {
		if got := s.person.node(uuid).Name; got != h.name {
			t.Errorf("the node of %s is named %s", h.name, got)
		}
	}
	for _, write := range s.proxy.writes() {
		if write.action() != "patch nodes" {
			t.Errorf("Ironic was sent %s", write)
		}
	}
	s.quiet()
}

func TestAStaleNodeThatHoldsAMACIsNamedAndLeftAlone(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	h := s.addQuick("new", "")
	old := s.add("old", "", sim.MachineSpec{MACs: []string{h.BootMACAddress}})
	s.undeclare(old)
	stale := s.person.enrol(old.name, old.machine)

	r := s.apply().expect("blocked mac-taken", h).expect("orphan undeclared", old)
	mentions(t, r.of(h).Message, old.name, stale.UUID)
	s.undeclare(h)
	if r := s.apply(); len(r.Hosts) != 1 {
		t.Errorf("the withdrawn host is still listed: %+v", r.Hosts)
	}
	s.expectNoWrites()

	// Asked to, the agent removes the one before it makes the other.
	old.State, old.Reason, old.TakeOver = inventory.Abandoned, "its NIC was moved", true
	s.hosts = []*host{h, old}
	s.converge()
	writes := s.proxy.writes()
	removed := slices.IndexFunc(writes, func(e exchange) bool { return e.action() == "delete nodes" })
	made := slices.IndexFunc(writes, func(e exchange) bool { return e.action() == "post nodes" })
	if removed < 0 || made < removed || !slices.Equal(s.person.macs(h.name), []string{h.BootMACAddress}) {
		t.Errorf("Ironic was sent %q", writes)
	}
	s.quiet()
}

func TestSomeoneElsesNodeIsWatchedThenTakenOverThenReleased(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	h := s.addRunning("a")
	h.Ironic.Properties = object{"rack": "r7"}
	theirs := s.person.enrol(h.name, h.machine)
	s.person.provision(h.name, "manage", "manageable")
	s.person.provision(h.name, "adopt", "active")
	untouched := s.watch(h)

	s.apply().expect("drifted watched", h)
	s.expectNoWrites()

	h.TakeOver = true
	s.converge()
	if n := s.person.node(h.name); n.UUID != theirs.UUID || n.Extra["metalsync"] == nil || !n.Protected || n.Properties["rack"] != "r7" {
		t.Errorf("taken over, the node is %+v", n)
	}

	h.State, h.TakeOver = inventory.Released, false
	ended := s.converge().Ended
	if n := s.person.node(h.name); n.Extra["metalsync"] != nil || n.ProvisionState != "active" || len(ended) != 1 {
		t.Errorf("released, the node is %+v, with the records %+v", n, ended)
	}
	s.expectVerbs(h)
	untouched()
	s.quiet()

	s.proxy.forget()
	h.machine.PowerOff()
	s.converge()
	s.expectNoWrites()
}

func TestAHoldKeepsEveryoneOffAMachineWhoseBoardIsReplaced(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	h := s.addQuick("a", "live.iso")
	s.converge()
	s.proxy.forget()
	untouched := s.watch(h)

	h.Hold = &inventory.Hold{Reason: "new board", Maintenance: true}
	if r := s.apply().expect("held on-hold", h); r.code != 0 || !s.person.node(h.name).Maintenance {
		t.Errorf("exit code %d, and the node is %+v", r.code, s.person.node(h.name))
	}
	h.machine.PowerOff()
	h.machine.SwapBoard()
	s.apply().expect("held on-hold", h)

	h.Hold = nil
	edit := s.apply().expect("blocked identity-mismatch", h).of(h).Edit
	serial := h.machine.State().Serial
	if edit == nil || len(edit.Set) != 1 || edit.Set["expect.serial"] != serial || !s.person.node(h.name).Maintenance {
		t.Fatalf("the edit is %+v, and the node %+v", edit, s.person.node(h.name))
	}
	mentions(t, s.run("plan").exits(2).stdout, "expect.serial", serial)
	untouched()

	h.Expect.Serial = serial
	s.converge()
	s.expectVerbs(h, "power on")
	s.expectRunning(h, h.Image.URL)

	// Maintenance that a person set is never cleared.
	s.person.api(http.MethodPut, "/nodes/"+h.name+"/maintenance", object{"reason": "fan noise"}, nil)
	s.proxy.forget()
	mentions(t, s.apply().expect("blocked maintenance", h).of(h).Message, "fan noise")
	s.expectNoWrites()
}

func TestBMCsThatMoveAreFollowed(t *testing.T) {
	t.Parallel()
	s := newSite(t, siteOptions{})
	moved, a, b := s.addRunning("moved"), s.addRunning("a"), s.addRunning("b")
	before := s.converge()
	s.proxy.forget()
	untouched := s.watch(s.hosts...)

	must(t, moved.machine.Listen())
	moved.BMC.Address = moved.machine.Address()
	s.fleet.SwapAddresses(a.machine, b.machine)
	mixed := s.apply().expect("in-sync", moved).expect("blocked identity-mismatch", a, b).of(a)
	mentions(t, mixed.Message, b.name)
	if mixed.Edit != nil {
		t.Errorf("%s is invited to take the machine of %s: %v", a.name, b.name, mixed.Edit)
	}
	if !s.person.node(a.name).Maintenance || !s.person.node(b.name).Maintenance {
		t.Error("Ironic's power sync could act on the wrong machine")
	}

	a.BMC.Address, b.BMC.Address = a.machine.Address(), b.machine.Address()
	s.converge()
	for _, h := range s.hosts {
		if n := s.person.node(h.name); n.UUID != before.of(h).Node.UUID || n.Maintenance || n.DriverInfo["redfish_address"] != h.machine.Origin() {
			t.Errorf("%s, at %s, has the node %+v", h.name, h.machine.Origin(), n)
		}
		s.expectVerbs(h)
	}
	untouched()
	s.quiet()
}
