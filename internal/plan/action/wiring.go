package action

import (
	"cmp"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
)

// Rewired returns a node as it is after a step on one of its ports or port groups.
func (s *Step) Rewired(node drift.Node) drift.Node {
	if s.Request() == WritePort {
		node.Ports = slices.DeleteFunc(slices.Clone(node.Ports), func(p drift.Port) bool {
			return p.MAC == s.Port.MAC || p.UUID != "" && p.UUID == s.Port.UUID
		})
		if s.Action != drift.RemovePort {
			node.Ports = append(node.Ports, s.Port)
			slices.SortFunc(node.Ports, func(a, b drift.Port) int { return strings.Compare(a.MAC, b.MAC) })
		}
		return node
	}
	// A forecast has no UUID for a new group.
	group := s.Group
	group.UUID = cmp.Or(group.UUID, group.Name)
	node.PortGroups = slices.DeleteFunc(slices.Clone(node.PortGroups), func(g drift.PortGroup) bool { return g.UUID == group.UUID })
	if s.Action != drift.RemovePortGroup {
		node.PortGroups = append(node.PortGroups, group)
	}
	return node
}
