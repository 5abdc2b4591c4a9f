package journal

import "time"

// BurnIn is what came of a machine's stress test. It is zero until there is a result, and for a host
// that has never asked for one.
type BurnIn struct {
	Result BurnInResult `json:"result"`
	At     time.Time    `json:"at,omitzero"`
	// Cause is that of a failure, which stands for as long as the host's retry token is Retry.
	Cause string `json:"cause,omitempty"`
	Retry string `json:"retry,omitempty"`
}

// BurnInResult says how a burn-in ended.
type BurnInResult string

// The results.
const (
	BurnInPassed BurnInResult = "passed"
	BurnInFailed BurnInResult = "failed"
	// BurnInTooLate is for a machine that was deployed without one.
	BurnInTooLate BurnInResult = "too-late"
)
