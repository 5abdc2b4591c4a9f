package convert

import (
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/inventory"
)

// showsTenants reports whether a node is leased, or reserved as Nova and allocations do it. Metal3
// gives an instance to each host that it deploys, so on its nodes that shows nothing.
func showsTenants(node *drift.Node) bool {
	if tag, _ := journal.ReadTag(node); tag != nil {
		return tag.Pooled
	}
	return node.Lessee != "" || node.InstanceUUID != "" && !strings.Contains(node.Name, "~")
}

// heldBack are the states of a node that its operator has not offered to anyone.
var heldBack = []string{"enroll", "verifying", "manageable", "inspecting", "inspect wait", "inspect failed"}

// pools reports whether a node of an Ironic that has tenants is theirs to use.
func pools(node *drift.Node) bool {
	if tag, _ := journal.ReadTag(node); tag != nil {
		return tag.Pooled
	}
	// Metal3 keeps its free hosts manageable.
	return !slices.Contains(heldBack, node.ProvisionState) || node.ProvisionState == "manageable" && strings.Contains(node.Name, "~")
}

// asPooled leaves out of an imported spec what the node's present tenant has chosen.
func asPooled(spec inventory.Spec, node *drift.Node) inventory.Spec {
	if node.InspectionFinishedAt.IsZero() {
		spec.InspectionMode = inventory.InspectDisabled
	}
	if deploy := spec.Ironic.Interfaces["deploy"]; deploy == "ramdisk" || deploy == "custom-agent" {
		// These go with the kind of image.
		delete(spec.Ironic.Interfaces, "deploy")
	}
	return spec.AsPooled()
}
