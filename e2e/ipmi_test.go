//go:build e2e

package e2e

import (
	"slices"
	"strings"

	"github.com/metalsync/metalsync/internal/lab"
	"github.com/metalsync/metalsync/inventory"
)

// addIPMI declares a host on OpenIPMI's simulator. Nothing boots there, so it is neither inspected nor cleaned.
func (s *site) addIPMI(name string) (*host, *lab.IPMI) {
	s.t.Helper()
	bmc := lab.StartIPMI(s.t)
	s.setSecret("ipmi", "username", bmc.User)
	s.setSecret("ipmi", "password", bmc.Password)
	h := &host{name: s.name + "-" + name, Spec: inventory.Spec{
		BMC: inventory.BMC{Address: "ipmi://" + bmc.Address, CredentialsName: "ipmi"}, BootMACAddress: s.mac(1),
		InspectionMode: inventory.InspectDisabled, AutomatedCleaningMode: inventory.CleanDisabled,
	}}
	s.declare(h)
	return h, bmc
}

func ipmiFromEnrolmentToRetirement(s *site, _ func()) {
	t := s.t
	h, bmc := s.addIPMI("a")
	if entry := s.converge().of(h); !entry.Unverified || len(bmc.Changes()) > 0 {
		t.Errorf("the BMC was sent %q for %+v", bmc.Changes(), entry)
	}

	h.Image, h.Online = s.image("live.iso"), new(true)
	s.converge()
	s.expectVerbs(h, "manage", "provide", "active")
	if !bmc.On() || !slices.Contains(bmc.Changes(), "boot pxe") {
		t.Errorf("on: %t, after %q", bmc.On(), bmc.Changes())
	}
	s.quiet()

	for _, online := range []bool{false, true} {
		h.Online = new(online)
		s.converge()
		if bmc.On() != online {
			t.Errorf("on: %t, after %q", bmc.On(), bmc.Changes())
		}
	}

	h.State, h.Image, h.Online = inventory.Retired, nil, nil
	s.apply().expect("blocked wipe-not-granted", h)
	if !bmc.On() {
		t.Error("it was powered off without a grant")
	}
	s.grant()
	ended := s.converge().Ended
	if bmc.On() || s.person.hasNode(h.name) || len(ended) != 1 {
		t.Fatalf("on: %t, node left: %t, records: %+v", bmc.On(), s.person.hasNode(h.name), ended)
	}
	mentions(t, ended[0].Erased, "nothing")
	if strings.Contains(s.repository.git("log", "--patch", s.repository.fetchStatus()), bmc.Password) {
		t.Error("the password is on the status branch")
	}
	s.quiet()
}

func ipmiPasswordIsWrong(s *site, _ func()) {
	s.configure("limits: {attempts: 1}")
	h, bmc := s.addIPMI("a")
	s.setSecret("ipmi", "password", "mistyped")
	mentions(s.t, s.apply().expect("stuck verify-failed", h).of(h).LastError, "IPMI call failed")

	s.setSecret("ipmi", "password", bmc.Password)
	s.converge()
	if len(bmc.Changes()) > 0 {
		s.t.Errorf("the BMC was sent %q", bmc.Changes())
	}
	s.quiet()
}
