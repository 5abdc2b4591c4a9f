package journal

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/plan/disks"
)

// TagVersion is the format of the tags that this program writes.
const TagVersion = 1

const tagKey = "metalsync"

// TagPath is where a node holds its tag.
const TagPath = "/extra/" + tagKey

// Tag marks a node as ours, and holds enough to rebuild its record if the journal is lost.
type Tag struct {
	Version int    `json:"version"`
	Site    string `json:"site,omitempty"`
	// Repository is the one whose agent wrote the tag. Release 1 did not say.
	Repository string `json:"repository,omitempty"`
	// From is the shard that gave the node up, for the one that now selects its host.
	From  string `json:"from,omitempty"`
	Epoch int    `json:"epoch,omitempty"`

	Identity Identity   `json:"identity,omitzero"`
	Contents disks.Kind `json:"contents,omitempty"`
	// Deployment holds for as long as the node's provision_updated_at is Stamp.
	Deployment *Deployment `json:"deployment,omitempty"`
	Stamp      time.Time   `json:"stamp,omitzero"`
	WipeOwed   bool        `json:"wipeOwed,omitempty"`
	// Pin is the disk that we chose for the hints in RootDevice, which the node then does not show.
	Pin        string `json:"pin,omitempty"`
	RootDevice string `json:"rootDevice,omitempty"`
	// Handed and Drained go along to the next shard.
	Handed  *disks.Contents `json:"handed,omitempty"`
	Drained bool            `json:"drained,omitempty"`
	// Login is the version of the credentials that Ironic holds.
	Login string `json:"login,omitempty"`
	// Pooled is set from when the node is offered to tenants until we have taken it out for good.
	Pooled bool `json:"pooled,omitempty"`
	// Joining is the node's provision_updated_at before the verb that first leads it to its pool. Once that
	// has changed a tenant may have come, although Pooled is still to be written.
	Joining time.Time `json:"joining,omitzero"`
	// Joined is the Stamp of the running system, if any, with which the node came into its pool.
	Joined time.Time `json:"joined,omitzero"`
	// Lessee is the node's, if a host has declared it.
	Lessee string `json:"lessee,omitempty"`
}

// ReadTag returns the tag of a node, or nil if it has none. Others may share it, so it must not be changed.
func ReadTag(node *drift.Node) (*Tag, error) {
	switch value := node.Extra[tagKey].(type) {
	case nil:
		return nil, nil
	case *Tag:
		return value, nil
	case Tag:
		return &value, nil
	default:
		var tag Tag
		text, err := json.Marshal(value)
		if err == nil {
			err = json.Unmarshal(text, &tag)
		}
		if tag.Version > TagVersion {
			return nil, fmt.Errorf("the node's tag has format %d, and this metalsync reads up to %d", tag.Version, TagVersion)
		}
		if err != nil || tag.Version < 1 {
			return nil, fmt.Errorf("extra.%s on the node is not a tag that metalsync wrote", tagKey)
		}
		return &tag, nil
	}
}

// Decoded returns the node with its tag decoded in place, which makes ReadTag cheap.
// A tag that is decoded already is not written again, since other goroutines may share its map.
func Decoded(node *drift.Node) *drift.Node {
	if _, done := node.Extra[tagKey].(*Tag); done {
		return node
	}
	if tag, err := ReadTag(node); err == nil && tag != nil {
		node.Extra[tagKey] = tag
	}
	return node
}
