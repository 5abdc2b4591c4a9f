package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/disks"
)

// IdentityOf returns what tells a machine from others. The machine may be nil.
func IdentityOf(machine *drift.Machine) journal.Identity {
	if machine == nil {
		return journal.Identity{}
	}
	return journal.Identity{Serial: machine.Serial, UUID: strings.ToLower(machine.UUID)}
}

// ownMACs returns the MACs that can tell a machine from others. Some BMCs list their USB link to
// the host too, with one locally administered address for every board.
func ownMACs(machine *drift.Machine) []string {
	if machine == nil || machine.Unread[drift.PartNICs] != "" {
		return nil
	}
	local := func(mac string) bool { return len(mac) > 1 && strings.ContainsRune("2367abef", rune(mac[1])) }
	if universal := slices.DeleteFunc(slices.Clone(machine.MACs), local); len(universal) > 0 {
		return universal
	}
	return slices.Clone(machine.MACs)
}

// likeness says whether the machine at the host's address is a record's.
func (s *Situation) likeness(record *journal.Record) journal.Likeness {
	return record.Likeness(IdentityOf(s.Machine), ownMACs(s.Machine))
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
	names := func(part func(journal.Identity) journal.Identity) bool {
		return part(expected).Matches(seen) && !part(pinned).Matches(seen)
	}
	vouched := expected != (journal.Identity{}) && (names(serialOnly) || names(uuidOnly))
	likeness := s.likeness(&s.Record)
	switch {
	case expected.Contradicts(seen):
		return other(expected, "the host expects")
	case likeness == journal.OtherBoard && !vouched:
		return other(pinned, "this host was first seen with")
	case s.lacksBootMAC() && !s.serialVouches():
		macs := strings.Join(s.Machine.MACs, ", ")
		return &mismatch{
			Cause:   Cause{MACMismatch, fmt.Sprintf("the machine at this address has no NIC %s; it has %s", spec.BootMACAddress, macs)},
			finding: drift.Finding{Code: drift.FindingIdentity, Field: "bootMACAddress", Git: spec.BootMACAddress, BMC: macs},
		}
	case likeness == journal.OtherNICs && !s.acceptsNICs():
		return cmp.Or(s.checkMove(), s.twin())
	case vouched || s.serialVouches():
		return nil
	}
	return s.checkMove()
}

func serialOnly(id journal.Identity) journal.Identity { return journal.Identity{Serial: id.Serial} }
func uuidOnly(id journal.Identity) journal.Identity   { return journal.Identity{UUID: id.UUID} }

// acceptsNICs reports whether a person has named one of the machine's new NICs.
func (s *Situation) acceptsNICs() bool {
	return slices.Contains(s.Machine.MACs, s.spec().BootMACAddress) && (!s.readdressed() || s.serialVouches())
}

// twin is a machine that nothing but its NICs tells from the host's.
func (s *Situation) twin() *mismatch {
	known, macs := strings.Join(s.Record.MACs, ", "), strings.Join(s.Machine.MACs, ", ")
	return &mismatch{
		Cause:   Cause{IdentityMismatch, fmt.Sprintf("the machine at this address has none of the NICs that this host was seen with (%s); it has %s", known, macs)},
		finding: drift.Finding{Code: drift.FindingIdentity, Field: "macs", Git: known, BMC: macs},
		remedy:  "Correct bmc.address: machines can share a serial. If its NICs were replaced, set bootMACAddress to a new one, and expect.serial too if it has moved.",
	}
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
	if s.readdressed() && s.likeness(&s.Record) == journal.Unsure && !s.showsKnownNIC() {
		s.mayBeAnother()
	}
}

// mayBeAnother is for what may be another machine altogether, whose disks nobody has given up.
func (s *Situation) mayBeAnother() {
	s.tell(disks.Gap{})
	if kind := s.contents().Kind; kind == disks.Unknown && !stateOf(s.Node).phase.holdsSystem() && s.Machine.Power() != "off" {
		s.tell(disks.SeenRunning{Origin: s.origin()})
	}
}

// drivesStranger reports whether a mismatch shows that the node's own machine is not at its
// address. A boot MAC that the BMC does not list may be only a slip in Git.
func (s *Situation) drivesStranger(wrong *mismatch) bool {
	otherNICs := len(s.Record.Ports) > 0 && !s.showsKnownNIC() && !uuidOnly(s.Record.Identity).Matches(IdentityOf(s.Machine))
	return s.pointsAtHostsBMC() && (wrong.Reason == IdentityMismatch || otherNICs)
}

func (s *Situation) lacksBootMAC() bool {
	_, unread := s.Machine.Unread[drift.PartNICs]
	mac := s.spec().BootMACAddress
	return mac != "" && !unread && len(s.Machine.MACs) > 0 && !slices.Contains(s.Machine.MACs, mac)
}

func (s *Situation) serialVouches() bool {
	return journal.Identity{Serial: s.spec().Expect.Serial}.Matches(IdentityOf(s.Machine))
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

// macsKept bounds the NICs that a record names.
const macsKept = 8

// pin records the identity of a machine that has passed checkIdentity.
func (s *Situation) pin() {
	r, seen, macs := &s.Record, IdentityOf(s.Machine), ownMACs(s.Machine)
	if r.Likeness(seen, macs).Other() {
		r.Identity, r.MACs = seen, nil
		s.mayBeAnother()
	}
	r.Identity = journal.Identity{Serial: cmp.Or(r.Identity.Serial, seen.Serial), UUID: cmp.Or(r.Identity.UUID, seen.UUID)}
	for _, mac := range macs {
		if len(r.MACs) < macsKept && !slices.Contains(r.MACs, mac) {
			r.MACs = append(slices.Clone(r.MACs), mac)
		}
	}
}

// pointsAtHostsBMC reports whether Ironic would act on the machine that we read.
func (s *Situation) pointsAtHostsBMC() bool {
	return bmcOf(nodespec.NodeAddress(s.Node)).Same(bmcOf(s.Host.Address))
}
