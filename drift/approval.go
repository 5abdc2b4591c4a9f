package drift

// Approval says how a grant came to the inventory branch, and who stood behind it.
type Approval struct {
	Token string `json:"token"`
	// Commit brought the grant to the branch. It is empty, like all that follows, until the forge has answered.
	Commit string `json:"commit,omitempty"`
	// PullRequest is zero if none brought it.
	PullRequest int    `json:"pullRequest,omitempty"`
	URL         string `json:"url,omitempty"`
	// Author is the login of whoever opened the pull request, or else the name on the commit.
	Author string `json:"author,omitempty"`
	// Commenter asked for the grant in a comment, as the commit that added it says.
	Commenter string `json:"commenter,omitempty"`
	// Approvers are those whose approvals count, in order.
	Approvers []string `json:"approvers,omitempty"`
}
