package drift

import "time"

// Timeline is what Ironic, the BMC and the journal say happened to a host that is in trouble.
type Timeline struct {
	// Events are oldest first. Those that have no time come before the rest.
	Events []Event `json:"events"`
	// Unread says what could not be read, and so is missing.
	Unread []string `json:"unread,omitempty"`
}

// Event is one line of a timeline.
type Event struct {
	// At is by the clock of its source, and zero if that gives no time.
	At     time.Time `json:"at,omitzero"`
	Source Source    `json:"source"`
	// Fault marks an error or a warning.
	Fault bool   `json:"fault,omitempty"`
	Text  string `json:"text"`
}

// Source says where an event comes from.
type Source string

// The sources.
const (
	SourceAgent   Source = "metalsync"
	SourceHistory Source = "ironic"
	// SourceStep is the state and the step at which the node has failed or hangs.
	SourceStep Source = "step"
	SourceBoot Source = "boot"
	SourceLog  Source = "bmc"
)
