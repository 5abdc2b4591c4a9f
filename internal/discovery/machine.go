package discovery

import (
	"cmp"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan/identity"
	"github.com/metalsync/metalsync/internal/redfish"
	"github.com/metalsync/metalsync/inventory"
)

// machine is a server that was found.
type machine struct {
	*redfish.System
	bmc *bmc
	// address has its system.
	address inventory.Address
	// holders are the hosts that declare that address, whichever machine they mean.
	holders []*inventory.Host
}

// url is how a note names the machine's place.
func (m *machine) url() string { return m.address.Origin + m.address.System }

// addressAs is a value for bmc.address.
func (m *machine) addressAs(scheme string) string {
	transport, rest, _ := strings.Cut(m.url(), "://")
	if transport == "http" {
		scheme += "+http"
	}
	return scheme + "://" + rest
}

// label is what is printed on the machine.
func (m *machine) label() string { return cmp.Or(m.ServiceTag, m.Serial) }

func (m *machine) describe() string {
	if m.ServiceTag != "" {
		return "service tag " + m.ServiceTag
	}
	if m.Serial != "" {
		return "serial " + m.Serial
	}
	return identity.Describe(identity.Of(&m.Machine))
}

// plain is a serial or a tag, however it was written. It is empty for none.
func plain(serial string) string { return journal.Identity{Serial: serial}.Plain().Serial }

func (m *machine) hasLabel(serial string) bool {
	return plain(serial) != "" && (plain(serial) == plain(m.Serial) || plain(serial) == plain(m.ServiceTag))
}

// marksOf lists the values by which a machine may be found, each with its kind.
func marksOf(serials []string, uuid string, macs []string) (marks []string) {
	add := func(kind, value string) {
		if value != "" {
			marks = append(marks, kind+" "+value)
		}
	}
	for _, serial := range serials {
		add("serial", plain(serial))
	}
	add("UUID", journal.Identity{UUID: uuid}.Plain().UUID)
	for _, mac := range macs {
		add("MAC", mac)
	}
	return marks
}

func (m *machine) marks() []string {
	return marksOf([]string{m.Serial, m.ServiceTag}, m.UUID, m.HostMACs())
}

// declaredMACs lists the boot MAC and those of the host's network.
func declaredMACs(host *inventory.Host) (macs []string) {
	macs = append(macs, host.Spec.BootMACAddress)
	for _, nic := range host.Spec.Network.NICs() {
		macs = append(macs, nic.MACAddress)
	}
	return slices.DeleteFunc(macs, func(mac string) bool { return mac == "" })
}

func marksOfHost(host *inventory.Host, seen engine.SeenMachine) []string {
	expect := host.Spec.Expect
	return append(marksOf([]string{expect.Serial, expect.ServiceTag}, expect.UUID, declaredMACs(host)),
		marksOf([]string{seen.Identity.Serial}, seen.Identity.UUID, seen.MACs)...)
}

func (m *machine) likeness(id journal.Identity, macs []string) journal.Likeness {
	return identity.Likeness(&m.Machine, &journal.Record{Identity: id, MACs: macs})
}

// isSame reports whether two addresses show one machine. Blades may share a serial and show nothing
// else, so within one BMC it takes a NIC too.
func (m *machine) isSame(other *machine) bool {
	if m.bmc == other.bmc && (len(m.NICs) == 0 || len(other.NICs) == 0) {
		return false
	}
	// One value may outweigh another over time, as firmware changes. Two readings of now must agree.
	return !identity.Of(&m.Machine).Contradicts(identity.Of(&other.Machine)) &&
		m.likeness(identity.Of(&other.Machine), identity.MACs(&other.Machine)) == journal.Alike
}

// likenessTo goes by the journal, and where that cannot tell, by what the host declares.
func (m *machine) likenessTo(host *inventory.Host, seen engine.SeenMachine) journal.Likeness {
	if likeness := m.likeness(seen.Identity, seen.MACs); likeness != journal.Unsure {
		return likeness
	}
	expect := host.Spec.Expect
	id := journal.Identity{Serial: expect.Serial, UUID: expect.UUID}
	switch {
	case m.hasLabel(expect.Serial), expect.Serial == "" && m.hasLabel(expect.ServiceTag):
		id.Serial = m.Serial
	case expect.ServiceTag != "" && m.ServiceTag != "" && !m.hasLabel(expect.ServiceTag):
		return journal.OtherBoard
	}
	return m.likeness(id, declaredMACs(host))
}

// index finds whatever shares a mark with something else, without comparing every pair.
type index[T comparable] map[string][]T

func (x index[T]) add(item T, marks []string) {
	for _, mark := range marks {
		x[mark] = append(x[mark], item)
	}
}

func (x index[T]) find(marks []string) (found []T) {
	seen := map[T]bool{}
	for _, mark := range marks {
		for _, item := range x[mark] {
			if !seen[item] {
				seen[item], found = true, append(found, item)
			}
		}
	}
	return found
}
