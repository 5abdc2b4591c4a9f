// Package identity says whether the machine that a BMC shows is the one that a host means. Serial,
// UUID and MACs are evidence together: no single value proves or disproves a machine.
package identity

import (
	"cmp"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/reason"
	"github.com/metalsync/metalsync/inventory"
)

// Of returns what tells a machine from others. The machine may be nil.
func Of(machine *drift.Machine) journal.Identity {
	if machine == nil {
		return journal.Identity{}
	}
	return journal.Identity{Serial: machine.Serial, UUID: strings.ToLower(machine.UUID)}
}

// MACs returns those that can tell a machine from others. A USB link to the BMC that is not
// marked as such has one locally administered address for every board.
func MACs(machine *drift.Machine) []string {
	if machine == nil || machine.Unread[drift.PartNICs] != "" {
		return nil
	}
	local := func(mac string) bool { return len(mac) > 1 && strings.ContainsRune("2367abef", rune(mac[1])) }
	if universal := slices.DeleteFunc(machine.HostMACs(), local); len(universal) > 0 {
		return universal
	}
	return machine.HostMACs()
}

// Likeness says whether a machine is a record's.
func Likeness(machine *drift.Machine, record *journal.Record) journal.Likeness {
	return record.Likeness(Of(machine), MACs(machine))
}

// Describe words an identity. Tokens depend on these words.
func Describe(id journal.Identity) string {
	var parts []string
	if id.Serial != "" {
		parts = append(parts, "serial "+id.Serial)
	}
	if id.UUID != "" {
		parts = append(parts, "UUID "+id.UUID)
	}
	return cmp.Or(strings.Join(parts, ", "), "no serial or UUID")
}

// Name is how a grant names a machine: by its identity, or by its BMC where it has none.
func Name(r *journal.Record, host *inventory.Host) string {
	if r.Identity != (journal.Identity{}) {
		return Describe(r.Identity)
	}
	return "BMC " + cmp.Or(host.Address.Key(), "of node "+r.Node.UUID)
}

// Names returns each way in which a grant may name a machine: a host's line gives only the serial.
func Names(r *journal.Record, host *inventory.Host) []string {
	if r.Identity.Serial != "" && r.Identity.UUID != "" {
		return []string{Name(r, host), Describe(serialOnly(r.Identity))}
	}
	return []string{Name(r, host)}
}

// Mismatch is a machine that is not the one that the host means.
type Mismatch struct {
	reason.Status
	Finding drift.Finding
	// Edit would accept the machine as the host's.
	Edit *drift.Edit
}

// Check returns nil unless the BMC shows another machine than the host's.
func Check(f *facts.Facts) *Mismatch {
	if f.Machine == nil {
		if f.Witnessed() {
			return nil
		}
		return checkNewAddress(f)
	}
	spec, seen, pinned := f.Spec(), Of(f.Machine), f.Record.Identity
	expected := expected(f)
	// A new board is accepted by naming a value in which it differs from the old one.
	names := func(part func(journal.Identity) journal.Identity) bool {
		return part(expected).Matches(seen) && !part(pinned).Matches(seen)
	}
	vouched := expected != (journal.Identity{}) && (names(serialOnly) || names(uuidOnly))
	switch likeness := Likeness(f.Machine, &f.Record); {
	case contradictsTag(f):
		return otherTag(f)
	case expected.Contradicts(seen):
		return otherBoard(f, expected, "the host expects")
	case likeness == journal.OtherBoard && !vouched:
		return otherBoard(f, pinned, "this host was first seen with")
	case LacksBootMAC(f) && !SerialVouches(f):
		macs := strings.Join(f.Machine.HostMACs(), ", ")
		return &Mismatch{
			Status:  reason.Because(drift.ReasonMACMismatch, "the machine at this address has no NIC %s; it has %s", spec.BootMACAddress, macs),
			Finding: drift.Finding{Code: drift.FindingIdentity, Field: "bootMACAddress", Git: spec.BootMACAddress, BMC: macs},
		}
	case likeness == journal.OtherNICs && !acceptsNICs(f):
		return cmp.Or(checkNewAddress(f), twin(f))
	case vouched:
		return nil
	case SerialVouches(f):
		return unprovenMove(f)
	}
	return cmp.Or(checkNewAddress(f), unprovenMove(f))
}

func serialOnly(id journal.Identity) journal.Identity { return journal.Identity{Serial: id.Serial} }
func uuidOnly(id journal.Identity) journal.Identity   { return journal.Identity{UUID: id.UUID} }

func otherBoard(f *facts.Facts, want journal.Identity, source string) *Mismatch {
	spec, seen := f.Spec(), Of(f.Machine)
	set := map[string]string{}
	if seen.Serial != "" && seen.Serial != spec.Expect.Serial {
		set["expect.serial"] = seen.Serial
	}
	serialIsNew := seen.Serial != "" && seen.Serial != f.Record.Identity.Serial
	if seen.UUID != "" && seen.UUID != spec.Expect.UUID && (spec.Expect.UUID != "" || !serialIsNew) {
		set["expect.uuid"] = seen.UUID
	}
	if contradictsTag(f) {
		set["expect.serviceTag"] = shownTag(f.Machine)
	}
	proposeNICs(f, set)
	return &Mismatch{
		Status:  reason.Because(drift.ReasonIdentityMismatch, "the BMC shows %s, but %s %s", Describe(seen), source, Describe(want)),
		Finding: drift.Finding{Code: drift.FindingIdentity, Git: Describe(want), BMC: Describe(seen)},
		Edit:    &drift.Edit{Set: set},
	}
}

// acceptsNICs reports whether a person has named one of the machine's new NICs.
func acceptsNICs(f *facts.Facts) bool {
	return f.Machine.HasMAC(f.Spec().BootMACAddress) && (!readdressed(f) || SerialVouches(f))
}

// twin is a machine that nothing but its NICs tells from the host's.
func twin(f *facts.Facts) *Mismatch {
	known, macs := strings.Join(f.Record.MACs, ", "), strings.Join(f.Machine.HostMACs(), ", ")
	status := reason.Because(drift.ReasonIdentityMismatch, "the machine at this address has none of the NICs that this host was seen with (%s); it has %s", known, macs)
	status.Remedy = "Correct bmc.address: machines can share a serial. If its NICs were replaced, set bootMACAddress to a new one, and expect.serial too if it has moved."
	return &Mismatch{Status: status, Finding: drift.Finding{Code: drift.FindingIdentity, Field: "macs", Git: known, BMC: macs}}
}

// checkNewAddress stops a host that has both another BMC and other NICs. Serials cannot always
// tell: some machines have none, and some vendors give many boards the same.
func checkNewAddress(f *facts.Facts) *Mismatch {
	r, mac := &f.Record, f.Spec().BootMACAddress
	if !readdressed(f) || mac == "" || len(r.Node.Ports) == 0 || hadPort(r, mac) || showsKnownNIC(f) {
		return nil
	}
	status := reason.Because(drift.ReasonIdentityMismatch, "both its BMC address and its boot MAC have changed, so it may be another machine than the one at %s", r.BMC.Endpoint)
	status.Remedy = "For the same machine, set expect.serial, or without Redfish change the address and the MAC in two commits. " +
		"For another machine, retire or abandon the host as it was, and then declare the new one."
	return &Mismatch{Status: status, Finding: drift.Finding{Code: drift.FindingIdentity, Field: "bootMACAddress", Git: mac, Ironic: r.Node.Ports[0].MAC}}
}

// readdressed reports whether the host names another BMC than the one that its machine was seen at.
func readdressed(f *facts.Facts) bool {
	r := &f.Record
	return r.Node.UUID != "" && r.BMC.Endpoint != "" && f.Host.Address.Host != "" && !r.BMC.Same(journal.BMCOf(f.Host.Address))
}

func hadPort(r *journal.Record, macs ...string) bool {
	return slices.ContainsFunc(r.Node.Ports, func(port drift.Port) bool { return slices.Contains(macs, port.MAC) })
}

// showsKnownNIC reports whether the BMC lists a NIC that the node has had a port for.
func showsKnownNIC(f *facts.Facts) bool {
	return f.Machine != nil && hadPort(&f.Record, f.Machine.HostMACs()...)
}

// UnprovenAddress reports whether the host has a new BMC address that nothing ties to its machine.
func UnprovenAddress(f *facts.Facts) bool {
	return readdressed(f) && Likeness(f.Machine, &f.Record) == journal.Unsure && !showsKnownNIC(f)
}

// NodeDrivesStranger reports whether Ironic would act on the wrong machine through the node. A boot
// MAC that the BMC does not list is not enough, since that may be only a slip in Git.
func (m *Mismatch) NodeDrivesStranger(f *facts.Facts) bool {
	otherNICs := len(f.Record.Node.Ports) > 0 && !showsKnownNIC(f) && !uuidOnly(f.Record.Identity).Matches(Of(f.Machine))
	sameBMC := journal.BMCOf(nodespec.NodeAddress(f.Node)).Same(journal.BMCOf(f.Host.Address))
	return sameBMC && (m.Reason == drift.ReasonIdentityMismatch || otherNICs)
}

// LacksBootMAC reports whether the BMC has listed all its NICs, and the boot MAC is not among them.
func LacksBootMAC(f *facts.Facts) bool {
	if f.Machine == nil {
		return false
	}
	mac := f.Spec().BootMACAddress
	return mac != "" && !f.Machine.HasMAC(mac) && f.Machine.BlankNICs == 0 && len(MACs(f.Machine)) > 0
}
