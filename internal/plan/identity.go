package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
)

// IdentityOf returns what tells a machine from others. The machine may be nil.
func IdentityOf(machine *drift.Machine) journal.Identity {
	if machine == nil {
		return journal.Identity{}
	}
	return journal.Identity{Serial: machine.Serial, UUID: strings.ToLower(machine.UUID)}
}

func describeIdentity(id journal.Identity) string {
	var parts []string
	if id.Serial != "" {
		parts = append(parts, "serial "+id.Serial)
	}
	if id.UUID != "" {
		parts = append(parts, "UUID "+id.UUID)
	}
	return cmp.Or(strings.Join(parts, ", "), "no serial or UUID")
}

// mismatch is a machine that is not the one that the host means.
type mismatch struct {
	Cause
	finding drift.Finding
	edit    *drift.Edit
	remedy  string
}

// checkIdentity returns nil unless the BMC shows another machine than the host's.
func (s *Situation) checkIdentity() *mismatch {
	if s.Machine == nil {
		if s.Host.Address.Redfish() {
			return nil
		}
		return s.checkMove()
	}
	spec, seen, pinned := s.spec(), IdentityOf(s.Machine), s.Record.Identity
	expected := journal.Identity{Serial: spec.Expect.Serial, UUID: spec.Expect.UUID}
	other := func(want journal.Identity, source string) *mismatch {
		return &mismatch{
			Cause:   Cause{IdentityMismatch, fmt.Sprintf("the BMC shows %s, but %s %s", describeIdentity(seen), source, describeIdentity(want))},
			finding: drift.Finding{Code: drift.FindingIdentity, Git: describeIdentity(want), BMC: describeIdentity(seen)},
			edit:    s.acceptance(),
		}
	}
	// A new board is accepted by naming a value in which it differs from the old one.
	vouched := expected.Serial != "" && expected.Serial == seen.Serial && pinned.Serial != seen.Serial ||
		expected.UUID != "" && expected.UUID == seen.UUID && pinned.UUID != seen.UUID
	switch {
	case expected.Contradicts(seen):
		return other(expected, "the host expects")
	case pinned.Contradicts(seen) && !vouched:
		return other(pinned, "this host was first seen with")
	case s.lacksBootMAC() && !s.serialVouches():
		macs := strings.Join(s.Machine.MACs, ", ")
		return &mismatch{
			Cause:   Cause{MACMismatch, fmt.Sprintf("the machine at this address has no NIC %s; it has %s", spec.BootMACAddress, macs)},
			finding: drift.Finding{Code: drift.FindingIdentity, Field: "bootMACAddress", Git: spec.BootMACAddress, BMC: macs},
		}
	case vouched || s.serialVouches():
		return nil
	}
	return s.checkMove()
}

// readdressed reports whether the host names another BMC than the one that its machine was seen at.
func (s *Situation) readdressed() bool {
	r := s.Record
	return r.Node != "" && r.BMC.Endpoint != "" && s.Host.Address.Host != "" && !r.BMC.Same(bmcOf(s.Host.Address))
}

// hasPortFor reports whether the node has had a port with one of some MACs.
func (s *Situation) hasPortFor(macs ...string) bool {
	return slices.ContainsFunc(s.Record.Ports, func(port drift.Port) bool { return slices.Contains(macs, port.MAC) })
}

// showsKnownNIC reports whether the BMC lists a NIC that the node has had a port for.
func (s *Situation) showsKnownNIC() bool { return s.Machine != nil && s.hasPortFor(s.Machine.MACs...) }

// checkMove stops a host that has both another BMC and other NICs. Serials cannot always tell:
// some machines have none, and some vendors give many boards the same.
func (s *Situation) checkMove() *mismatch {
	r, mac := s.Record, s.spec().BootMACAddress
	if !s.readdressed() || mac == "" || len(r.Ports) == 0 || s.hasPortFor(mac) || s.showsKnownNIC() {
		return nil
	}
	return &mismatch{
		Cause:   Cause{IdentityMismatch, "both its BMC address and its boot MAC have changed, so it may be another machine than the one at " + r.BMC.Endpoint},
		finding: drift.Finding{Code: drift.FindingIdentity, Field: "bootMACAddress", Git: mac, Ironic: r.Ports[0].MAC},
		remedy: "For the same machine, set expect.serial, or without Redfish change the address and the MAC in two commits. " +
			"For another machine, retire or abandon the host as it was, and then declare the new one.",
	}
}

// followAddress is for a host whose new address nothing ties to its machine. What was given up,
// or found empty, was so at the old one.
func (s *Situation) followAddress() {
	r := &s.Record
	if !s.readdressed() || r.Identity.Matches(IdentityOf(s.Machine)) || s.showsKnownNIC() {
		return
	}
	r.Operation = nil
	if !stateOf(s.Node).phase.holdsSystem() && !r.WasActive && r.Contents.Kind != journal.Unseen {
		s.forgetContents()
		r.Contents.InUse = s.Machine.Power() != "off"
	}
}

// drivesStranger reports whether a mismatch shows that the node's own machine is not at its
// address. A boot MAC that the BMC does not list may be only a slip in Git.
func (s *Situation) drivesStranger(wrong *mismatch) bool {
	otherNICs := len(s.Record.Ports) > 0 && !s.showsKnownNIC() && !s.Record.Identity.Matches(IdentityOf(s.Machine))
	return s.pointsAtHostsBMC() && (wrong.Reason == IdentityMismatch || otherNICs)
}

func (s *Situation) lacksBootMAC() bool {
	_, unread := s.Machine.Unread[drift.PartNICs]
	mac := s.spec().BootMACAddress
	return mac != "" && !unread && len(s.Machine.MACs) > 0 && !slices.Contains(s.Machine.MACs, mac)
}

func (s *Situation) serialVouches() bool {
	return s.spec().Expect.Serial != "" && s.spec().Expect.Serial == s.Machine.Serial
}

// acceptance is the edit that takes the machine at the host's address for the host's own.
func (s *Situation) acceptance() *drift.Edit {
	spec, seen := s.spec(), IdentityOf(s.Machine)
	set := map[string]string{}
	if seen.Serial != "" && seen.Serial != spec.Expect.Serial {
		set["expect.serial"] = seen.Serial
	}
	serialIsNew := seen.Serial != "" && seen.Serial != s.Record.Identity.Serial
	if seen.UUID != "" && seen.UUID != spec.Expect.UUID && (spec.Expect.UUID != "" || !serialIsNew) {
		set["expect.uuid"] = seen.UUID
	}
	if s.lacksBootMAC() {
		set["bootMACAddress"] = s.Machine.MACs[0]
	}
	return &drift.Edit{Set: set}
}

// pin records the identity of a machine that has passed checkIdentity.
func (s *Situation) pin(machine *drift.Machine) {
	r, seen := &s.Record, IdentityOf(machine)
	if !r.Identity.Contradicts(seen) {
		r.Identity = journal.Identity{Serial: cmp.Or(r.Identity.Serial, seen.Serial), UUID: cmp.Or(r.Identity.UUID, seen.UUID)}
		return
	}
	r.Identity, r.Operation = seen, nil
	if r.Contents.Kind != journal.Deployed {
		// It may be another machine altogether, whose disks nobody has given up.
		s.forgetContents()
		r.Contents.InUse = machine.Power() != "off"
	}
}

// pointsAtHostsBMC reports whether Ironic would act on the machine that we read.
func (s *Situation) pointsAtHostsBMC() bool {
	return bmcOf(nodespec.NodeAddress(s.Node)).Same(bmcOf(s.Host.Address))
}
