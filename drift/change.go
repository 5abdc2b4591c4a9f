package drift

import "time"

// ChangeKind says what began a Change.
type ChangeKind string

// The kinds of change.
const (
	// ChangeEdit is a pull request, or a commit that came without one.
	ChangeEdit ChangeKind = "edit"
	// ChangeIncident is trouble, or a repair, that followed no edit.
	ChangeIncident ChangeKind = "incident"
	// ChangePart is something that happened to one part of a machine.
	ChangePart ChangeKind = "part"
)

// Witness says who vouches for a change's pull request and approvers.
type Witness string

// The witnesses.
const (
	// ByCommit is a commit message, in which anyone who can push may write anything.
	ByCommit Witness = "commit"
	// ByStatus is what the forge told the agent when a grant was spent.
	ByStatus Witness = "status"
	ByForge  Witness = "forge"
)

// Change is one entry of a fleet's history: what began it, and what followed.
type Change struct {
	Kind ChangeKind `json:"kind"`
	// Time is when it began, and Until when the last thing followed.
	Time  time.Time `json:"time"`
	Until time.Time `json:"until"`
	Title string    `json:"title"`

	// Commit is an edit's last on the inventory branch. The rest of this group is empty where it is not known.
	Commit      string   `json:"commit,omitempty"`
	PullRequest int      `json:"pullRequest,omitempty"`
	URL         string   `json:"url,omitempty"`
	Author      string   `json:"author,omitempty"`
	Approvers   []string `json:"approvers,omitempty"`
	Source      Witness  `json:"source,omitempty"`

	// Promotes names the rollouts that an edit lets go on.
	Promotes []string `json:"promotes,omitempty"`
	// Hosts is in order of name.
	Hosts []*HostChange `json:"hosts"`
}

// HostChange is one host's share of a Change.
type HostChange struct {
	Name string `json:"name"`
	// Declaration is "added", "removed", "broken" or "corrected", or else empty.
	Declaration string        `json:"declaration,omitempty"`
	Fields      []FieldChange `json:"fields,omitempty"`
	// Granted says what a new grant lets the host lose.
	Granted string `json:"granted,omitempty"`
	// Steps are those that were journaled, in order.
	Steps []Step `json:"steps,omitempty"`
	// Trouble is the first that was reported, and Result how the host was reported last.
	Trouble *Standing   `json:"trouble,omitempty"`
	Result  *Standing   `json:"result,omitempty"`
	Part    *PartChange `json:"part,omitempty"`
}

// FieldChange is a difference in a host's spec or labels, with its profile applied.
type FieldChange struct {
	Field string `json:"field"`
	// From and To are empty for a field that is unset. Both are for one whose values are not shown.
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
}

// Standing is how a host was reported.
type Standing struct {
	Verdict Verdict `json:"verdict"`
	Reason  string  `json:"reason,omitempty"`
	Message string  `json:"message,omitempty"`
}
