// Package disks is the one place that decides loss. It knows what each machine holds (State), what
// a request to Ironic costs (CostOf), and which grant permits that (Authorise). It is pure.
//
// A State changes only by Apply, and a Permit comes only from Authorise. Their fields are
// unexported, so no other package can give a disk up, or permit a step.
package disks

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/inventory"
)

// Kind is what is known of a machine's disks.
type Kind string

// The kinds of contents.
const (
	// Unseen is a machine whose power state has never been read.
	Unseen Kind = ""
	// Unknown may be anything, so it is worth keeping.
	Unknown Kind = "unknown"
	// Deployed holds a known image.
	Deployed Kind = "deployed"
	// RootEmpty has given up its system, and the disks that Root and Written name.
	RootEmpty Kind = "root-empty"
	// Empty has nothing to lose, but for what Spared names.
	Empty Kind = "empty"
)

// Contents is what a machine holds. A grant names Generation and Origin, which never recur.
type Contents struct {
	Kind       Kind `json:"kind,omitempty"`
	Generation int  `json:"generation,omitempty"`
	// Origin is the node's provision_updated_at when the contents were first seen. It tells apart
	// two deployments that both happened since the journal was last written.
	Origin time.Time `json:"origin,omitzero"`
	// InUse marks a machine that was seen running while no node was active for it.
	InUse      bool                 `json:"inUse,omitempty"`
	Deployment *nodespec.Deployment `json:"deployment,omitempty"`

	// RootDevice is the hints of the last deployment, as JSON. It proves nothing of the disks.
	RootDevice string `json:"rootDevice,omitempty"`
	// Root is the disk that the system was written to, as DiskOf names it, where that is certain.
	Root string `json:"root,omitempty"`
	// Unfinished counts the deployments that may have written a disk and did not end well, and
	// Written names the disk of the last.
	Unfinished int    `json:"unfinished,omitempty"`
	Written    string `json:"written,omitempty"`

	// Erased says how the disks were cleaned, if that was seen and nothing was deployed since.
	// Unconfirmed marks a cleaning that ended well without our seeing it erase.
	Erased      string `json:"erased,omitempty"`
	Unconfirmed bool   `json:"unconfirmed,omitempty"`
	// Sanitised is the full or secure erasure that Erased tells of, or says that one has begun.
	Sanitised inventory.EraseMode `json:"sanitised,omitempty"`
	// Spared is the Cost.Spares under which the disks were given up.
	Spared string `json:"spared,omitempty"`
}

// State is what is known of one machine's disks and grants. The zero State has never been seen.
type State struct{ v stored }

// stored is a value. Whoever changes a slice or a pointer of it replaces that.
type stored struct {
	Contents Contents `json:"contents,omitzero"`
	WipeOwed bool     `json:"wipeOwed,omitempty"`
	// Spent holds the latest tokens, for the report. Older ones are void by their generation.
	Spent     []string   `json:"spent,omitempty"`
	Operation *operation `json:"operation,omitempty"`
	// Grants are those that have been offered in this generation.
	Grants []offer `json:"grants,omitempty"`
}

// Contents returns what the machine holds.
func (s State) Contents() Contents { return s.v.Contents }

// WipeOwed reports whether a cleaning has begun and has not been seen to erase the disks.
func (s State) WipeOwed() bool { return s.v.WipeOwed }

// Operating reports whether a grant has been spent on a change that is not complete.
func (s State) Operating() bool { return s.v.Operation != nil }

// OperatingSince reports whether that began on a commit of the inventory.
func (s State) OperatingSince(commit string) bool {
	return s.Operating() && s.v.Operation.Commit == commit
}

// Watching reports whether a Declared event could change the state even with no grant on offer.
func (s State) Watching() bool {
	return s.Operating() || slices.ContainsFunc(s.v.Grants, offer.waiting)
}

// Ended reports whether a token is spent, called off or lapsed.
func (s State) Ended(token string, g Grants) bool {
	o, _ := s.v.offer(token)
	return o.ended(g) || slices.Contains(s.v.Spent, token)
}

// Spent returns the tokens that were spent last.
func (s State) Spent() []string { return slices.Clone(s.v.Spent) }

// MarshalJSON gives the journal's form.
func (s State) MarshalJSON() ([]byte, error) { return json.Marshal(s.v) }

// UnmarshalJSON reads the journal's form.
func (s *State) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &s.v) }

// FromFormat1 reads the state from a whole record of a journal of format 1.
func FromFormat1(record []byte) (State, error) {
	var s State
	err := s.UnmarshalJSON(record)
	if c := &s.v.Contents; c.Kind == RootEmpty || c.Deployment != nil && !c.Deployment.Image.Live() {
		c.Root = DiskOf(nodespec.ParseRootDevice(c.RootDevice))
	}
	return s, err
}
