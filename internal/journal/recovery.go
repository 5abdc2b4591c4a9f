package journal

import "time"

// Recovery is the one run of the recover hook that an incident gets. It is kept apart from Pending,
// which still follows the step that hangs.
type Recovery struct {
	// Incident is the Clock.Since of the state in which the node hangs.
	Incident time.Time `json:"incident"`
	// At is zero if the hook may have run in a time that the journal has forgotten.
	At time.Time `json:"at,omitzero"`
	// Ended is set once the hook has, and Failure if that went badly.
	Ended   bool   `json:"ended,omitempty"`
	Failure string `json:"failure,omitempty"`
}

// Open reports whether the hook has begun and has not been seen to end. The Recovery may be nil.
func (r *Recovery) Open() bool { return r != nil && !r.At.IsZero() && !r.Ended }
