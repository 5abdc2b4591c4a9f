package ports

import (
	"maps"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
)

// groupName is unique in Ironic, outlasts a host's rename, and marks the group as our making.
func (w *wiring) groupName(bond string) string { return bond + "-" + w.node.UUID }

func (w *wiring) made(group *drift.PortGroup) bool {
	return strings.HasSuffix(group.Name, w.groupName(""))
}

func (w *wiring) bonds() []string { return slices.Sorted(maps.Keys(w.network.Bonds)) }

// matchGroups gives each bond the group that was made for it, or else one that has a NIC or the MAC of the bond's.
func (w *wiring) matchGroups() {
	w.groups = map[string]*drift.PortGroup{}
	named := func(bond string, group *drift.PortGroup) bool { return group.Name == w.groupName(bond) }
	for _, fits := range []func(string, *drift.PortGroup) bool{named, w.sharesNIC} {
		for _, bond := range w.bonds() {
			for i := range w.node.PortGroups {
				if group := &w.node.PortGroups[i]; w.groups[bond] == nil && w.bondOf(group.UUID) == "" && fits(bond, group) {
					w.groups[bond] = group
				}
			}
		}
	}
}

func (w *wiring) sharesNIC(bond string, group *drift.PortGroup) bool {
	return slices.ContainsFunc(w.node.Ports, func(port drift.Port) bool {
		return port.Group == group.UUID && w.network.BondOf(w.network.NICWith(w.successor(port.MAC))) == bond
	}) || group.MAC == nodespec.MACOf(w.network, bond)
}

// bondOf returns the bond that a group stands for, or "".
func (w *wiring) bondOf(uuid string) string {
	for bond, group := range w.groups {
		if group.UUID == uuid {
			return bond
		}
	}
	return ""
}

// manages reports whether the host decides which ports are in a group.
func (w *wiring) manages(uuid string) bool {
	return w.bondOf(uuid) != "" || slices.ContainsFunc(w.node.PortGroups, func(g drift.PortGroup) bool { return g.UUID == uuid && w.made(&g) })
}

func (w *wiring) groupChanges() (changes []Change) {
	for _, have := range w.node.PortGroups {
		want, bond := have, w.bondOf(have.UUID)
		if want.MAC = w.successor(have.MAC); bond != "" {
			want.Mode = w.network.Bonds[bond].Mode
		}
		if first := w.network.Ethernets[w.network.NICWith(nodespec.MACOf(w.network, bond))]; bond != "" && first != nil && w.made(&have) && !Lacks(w.f, first) {
			want.MAC = first.MACAddress
		}
		if want != have {
			changes = append(changes, Change{Action: drift.UpdatePortGroup, Group: want, Subject: w.subject(have), Want: describeGroup(want), Have: describeGroup(have)})
		}
	}
	for _, bond := range w.bonds() {
		if w.groups[bond] == nil {
			want := drift.PortGroup{Name: w.groupName(bond), MAC: nodespec.MACOf(w.network, bond), Mode: w.network.Bonds[bond].Mode}
			changes = append(changes, Change{Action: drift.AddPortGroup, Group: want, Subject: bond, Want: describeGroup(want), Have: "none"})
		}
	}
	return changes
}

// leftOverGroups finds those that we made for a bond that is no longer declared. Ironic deletes only an empty one.
func (w *wiring) leftOverGroups() (changes []Change) {
	for _, have := range w.node.PortGroups {
		if w.made(&have) && w.bondOf(have.UUID) == "" && len(w.peers(drift.Port{Group: have.UUID})) == 0 {
			changes = append(changes, Change{Action: drift.RemovePortGroup, Group: have, Subject: w.subject(have), Want: "none", Have: describeGroup(have)})
		}
	}
	return changes
}

func (w *wiring) subject(group drift.PortGroup) string {
	if bond := w.bondOf(group.UUID); bond != "" {
		return bond
	}
	return strings.TrimSpace("port group " + strings.TrimSuffix(group.Name, w.groupName("")))
}

func describeGroup(group drift.PortGroup) string {
	return strings.TrimSpace(group.MAC + " " + group.Mode)
}
