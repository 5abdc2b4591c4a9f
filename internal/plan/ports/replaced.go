package ports

import (
	"cmp"
	"maps"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/identity"
	"github.com/metalsync/metalsync/inventory"
)

// gone reports whether the BMC has listed all its NICs, and none has a MAC.
func gone(f *facts.Facts, mac string) bool {
	return f.Machine != nil && !f.Machine.HasMAC(mac) && f.Machine.BlankNICs == 0 && len(identity.MACs(f.Machine)) > 0
}

// Lacks reports whether the BMC shows that the machine does not have a declared NIC.
func Lacks(f *facts.Facts, nic *inventory.Ethernet) bool {
	return !nic.Unlisted && gone(f, nic.MACAddress)
}

// swap is the port of a NIC that has been taken out, and the MAC of the one in its place.
type swap struct {
	old drift.Port
	mac string
}

// replacements returns the ports that a new board, or a new boot NIC, has left behind.
func replacements(f *facts.Facts) (swaps []swap) {
	spec, pairs := f.Spec(), f.Record.Node.Replaced
	if boot := spec.BootMACAddress; len(pairs) == 0 && f.Machine != nil && f.Machine.HasMAC(boot) && nodespec.PortOf(f.Node, boot) == nil {
		if old := identity.FormerBootMAC(f); old != "" {
			pairs = map[string]string{old: boot}
		}
	}
	if len(pairs) == 0 {
		return nil
	}
	for _, mac := range slices.Sorted(maps.Keys(pairs)) {
		old := nodespec.PortOf(f.Node, mac)
		if old != nil && mac != spec.BootMACAddress && spec.Network.NICWith(mac) == "" && (mac != f.Record.Node.BootMAC || WorthKeeping(f, old)) {
			swaps = append(swaps, swap{*old, pairs[mac]})
		}
	}
	return swaps
}

// WorthKeeping reports whether a port has more than its MAC, or may have an instance's network bound to it.
func WorthKeeping(f *facts.Facts, port *drift.Port) bool {
	return len(port.LocalLink) > 0 || port.PhysicalNetwork != "" || port.Group != "" || f.Node.InstanceUUID != "" && f.HoldsSystem()
}

// Replaces reports whether Changes gives a port to a new NIC, or removes it once that has its own.
func Replaces(f *facts.Facts, mac string) bool {
	return slices.ContainsFunc(replacements(f), func(s swap) bool { return s.old.MAC == mac })
}

// successor returns the MAC that replaces one, or that one.
func (w *wiring) successor(mac string) string {
	for _, s := range w.swaps {
		if s.old.MAC == mac {
			return s.mac
		}
	}
	return mac
}

func (w *wiring) replaced(mac string) bool { return w.successor(mac) != mac }

// takesOver reports whether a NIC gets the port of the one that it replaces.
func (w *wiring) takesOver(mac string) bool {
	return slices.ContainsFunc(w.swaps, func(s swap) bool { return s.mac == mac })
}

// swapChanges gives each old port its new MAC, so that all else stays, also what Neutron has bound to it.
func (w *wiring) swapChanges() (changes []Change) {
	for _, s := range w.swaps {
		want, have := s.old, nodespec.PortOf(w.node, s.mac)
		want.MAC = s.mac
		change := Change{Action: drift.UpdatePort, Subject: cmp.Or(w.network.NICWith(s.mac), s.mac), Have: w.describe(s.old)}
		if have != nil {
			want = w.inherit(*have, s.old)
		} else if w.f.Tenant() {
			// That needs maintenance. Meanwhile the cleaning after the tenant must find the node.
			change.Action, want.UUID = drift.AddPort, ""
		}
		change.Port, change.Want = want, w.describe(want)
		if have != nil && same(want, *have) {
			change.Action, change.Port, change.Subject, change.Want = drift.RemovePort, s.old, s.old.MAC, "none"
		}
		changes = append(changes, change)
	}
	return changes
}

// inherit fills in what a NIC's own port lacks, from the one that it replaces.
func (w *wiring) inherit(port, old drift.Port) drift.Port {
	if len(port.LocalLink) == 0 {
		port.LocalLink = old.LocalLink
	}
	port.PhysicalNetwork, port.Group = cmp.Or(port.PhysicalNetwork, old.PhysicalNetwork), cmp.Or(port.Group, old.Group)
	return w.acceptable(port)
}
