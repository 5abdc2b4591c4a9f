package journal

import (
	"slices"
	"strings"
	"time"
)

// Turn is a host's part in the rollout of one change, kept at a site that soaks or promotes.
type Turn struct {
	Change string `json:"change"`
	// Since is when the host was first seen to need the change, and Back when it was in service with it.
	Since time.Time `json:"since"`
	Back  time.Time `json:"back,omitzero"`
	// Acted is set once the change itself has begun.
	Acted bool `json:"acted,omitempty"`
	// Follower is set for a host that went after the canaries had proven the change.
	Follower bool `json:"follower,omitempty"`
	// Checked is when the host last passed the health hook.
	Checked time.Time `json:"checked,omitzero"`
	// On and Faults are how a canary was last seen, so that what was wrong before the soak does not fail it.
	On     bool     `json:"on,omitempty"`
	Faults []string `json:"faults,omitempty"`
	// Failure is what happened to a canary in the soak. It stands for as long as spec.retry is Retry.
	Failure string `json:"failure,omitempty"`
	Retry   string `json:"retry,omitempty"`
}

// Done reports whether the host has come through the change.
func (t Turn) Done() bool { return !t.Back.IsZero() }

// Turns has at most one of each kind of change, since a host can prove an image and a setting at
// once, but not two images. Its methods return a changed copy.
type Turns []Turn

// kindOf goes by a change's first word. A new state ends a deployment as a new image does.
func kindOf(change string) string {
	kind, _, _ := strings.Cut(change, " ")
	return strings.Replace(kind, "become", "reimage", 1)
}

// Without leaves some turns out.
func (ts Turns) Without(drop func(Turn) bool) Turns {
	if !slices.ContainsFunc(ts, drop) {
		return ts
	}
	return append(Turns(nil), slices.DeleteFunc(slices.Clone(ts), drop)...)
}

// Amend changes each turn.
func (ts Turns) Amend(change func(*Turn)) Turns {
	ts = slices.Clone(ts)
	for i := range ts {
		change(&ts[i])
	}
	return ts
}

// Open returns the unfinished turn of a change, which is zero if there is none.
func (ts Turns) Open(change string) Turn {
	for _, t := range ts {
		if t.Change == change && !t.Done() {
			return t
		}
	}
	return Turn{}
}

// Await is for a host whose next step is towards a change.
func (ts Turns) Await(change string, now time.Time) Turns {
	if ts.Open(change).Change != "" {
		return ts
	}
	kept := ts.Without(func(t Turn) bool { return kindOf(t.Change) == kindOf(change) || !t.Acted })
	return append(slices.Clip(kept), Turn{Change: change, Since: Instant(now)})
}

// Finished leaves out the turns that the host has not come through.
func (ts Turns) Finished() Turns { return ts.Without(func(t Turn) bool { return !t.Done() }) }

// Return is for a host that is back. The health hook may have ended later than now, which is when
// Ironic was read.
func (ts Turns) Return(now time.Time) Turns {
	return ts.Amend(func(t *Turn) {
		if t.Acted && !t.Done() {
			t.Back = slices.MaxFunc([]time.Time{now, t.Checked}, time.Time.Compare).UTC()
		}
	})
}
