package nodespec

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/inventory"
)

// claimPrefix is "metals" in hex, so that a person can tell a claim from a tenant's instance.
const claimPrefix = "6d657461-6c73-"

// Claim is the field that keeps schedulers off a node. Ironic sets an instance_uuid only where there
// is none, under the node's lock, and both Nova and allocations reserve a node that way: so of a
// claim and a tenant's reservation exactly one succeeds. The value follows from the node alone, so
// any agent knows it again, with or without a journal.
func Claim(node *drift.Node) Field {
	sum := sha256.Sum256([]byte(node.UUID))
	return Field{Path: "/instance_uuid", Value: fmt.Sprintf("%s4%.3x-8%.3x-%x", claimPrefix, twelveBits(sum[0:]), twelveBits(sum[2:]), sum[4:10])}
}

func twelveBits(b []byte) int { return int(b[0])<<4 | int(b[1])>>4 }

// Claimed reports whether a node has its Claim. The node may be nil.
func Claimed(node *drift.Node) bool {
	return node != nil && strings.HasPrefix(node.InstanceUUID, claimPrefix) && node.InstanceUUID == Claim(node).Value
}

// Unclaimed returns the field that takes a Claim off a node, and none if the instance is a tenant's.
func Unclaimed(node *drift.Node) []Field {
	if !Claimed(node) {
		return nil
	}
	return []Field{{Path: "/instance_uuid"}}
}

// forTenants returns the fields of a node of ours that say who may deploy it, and how it then boots.
func (in Input) forTenants() (fields []Field) {
	spec := &in.Host.Spec
	if spec.Ironic.Lessee == "" && in.Leased != "" && in.Node.Lessee == in.Leased {
		fields = append(fields, Field{Path: "/lessee"})
	}
	if spec.State == inventory.Pooled && spec.BootMode != "" {
		fields = append(fields, Field{Path: "/properties/capabilities", Value: in.capabilities()})
	}
	return fields
}
