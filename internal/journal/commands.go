package journal

import "time"

// Pause is a stop of the whole site that a person asked for in a comment.
type Pause struct {
	By     string    `json:"by"`
	Reason string    `json:"reason,omitempty"`
	At     time.Time `json:"at"`
}

// Commands says which comments can no longer be commands.
type Commands struct {
	// Since is when commands were turned on.
	Since time.Time `json:"since"`
	// Answered holds the last command of each pull request that has had one lately. The replies
	// show the same, but can be deleted.
	Answered map[int]Answered `json:"answered,omitempty"`
}

// Answered is a command that has been dealt with.
type Answered struct {
	Comment int64     `json:"comment"`
	Written time.Time `json:"written"`
}

// Precedes goes by the time too, because the numbers start again when a repository moves to another forge.
func (a Answered) Precedes(b Answered) bool {
	return a.Comment < b.Comment || a.Written.Before(b.Written)
}
