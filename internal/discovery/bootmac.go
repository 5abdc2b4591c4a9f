package discovery

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/plan/identity"
	"github.com/metalsync/metalsync/internal/redfish"
)

func listsAllNICs(m *machine) bool { return len(identity.MACs(&m.Machine)) > 0 && m.BlankNICs == 0 }

// bootMAC chooses one and says why, or says why there is none. ordered is the manifest's, or empty.
// No MAC is chosen that is shared with another machine.
func bootMAC(m *machine, ordered string, shared func(mac string) bool) (mac, why string) {
	if ordered != "" && !shared(ordered) && (m.HasMAC(ordered) || !listsAllNICs(m)) {
		return ordered, "the manifest names it"
	}
	own := identity.MACs(&m.Machine)
	nics := slices.DeleteFunc(slices.Clone(m.NICs), func(nic redfish.NIC) bool {
		return shared(nic.MAC) || len(own) > 0 && !slices.Contains(own, nic.MAC)
	})
	switch unread := m.Unread[drift.PartNICs]; {
	case len(nics) > 0:
	case unread != "":
		return "", "the BMC does not give its NICs: " + unread
	case len(m.NICs) > 0:
		return "", "another machine shows the same NICs"
	default:
		return "", "the BMC lists no NIC"
	}
	slices.SortFunc(nics, byPreference)
	// A BMC may give a NIC neither an ID nor a path.
	name := cmp.Or(strings.Trim(nics[0].ID, "/."), nics[0].MAC)
	if !strings.HasPrefix(name, "NIC") {
		name = "NIC " + name
	}
	return nics[0].MAC, name + " is " + whyFirst(nics)
}

// byPreference puts a link first: a new machine's boot order often starts with a port that nobody has cabled.
func byPreference(a, b redfish.NIC) int {
	return cmp.Or(
		trueFirst(a.LinkUp, b.LinkUp), trueFirst(a.BootRank > 0, b.BootRank > 0), cmp.Compare(a.BootRank, b.BootRank),
		trueFirst(!a.Disabled, !b.Disabled), byID(a, b))
}

func byID(a, b redfish.NIC) int {
	return cmp.Or(strings.Compare(sortable(a.ID), sortable(b.ID)), strings.Compare(a.MAC, b.MAC))
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

var number = regexp.MustCompile(`\d+`)

// sortable puts NIC 2 before NIC 10.
func sortable(id string) string {
	return number.ReplaceAllStringFunc(id, func(digits string) string { return fmt.Sprintf("%020s", digits) })
}

func whyFirst(nics []redfish.NIC) string {
	first := nics[0]
	linked := len(slices.DeleteFunc(slices.Clone(nics), func(nic redfish.NIC) bool { return !nic.LinkUp }))
	switch {
	case len(nics) == 1:
		return "the only one"
	case linked == 1:
		return fmt.Sprintf("the only one of %d with a link", len(nics))
	case linked > 1 && first.BootRank > 0:
		return fmt.Sprintf("first in the boot order, of %d with a link", linked)
	case linked > 1:
		return fmt.Sprintf("the first of %d with a link", linked)
	case first.BootRank > 0:
		return "first in the boot order; none shows a link"
	}
	return fmt.Sprintf("the first of %d; none shows a link, so check it", len(nics))
}
