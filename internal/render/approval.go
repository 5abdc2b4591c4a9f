package render

import (
	"fmt"
	"strings"

	"github.com/metalsync/metalsync/drift"
)

// approvalText says how a grant came. quote makes outside text safe where it is shown.
func approvalText(a *drift.Approval, quote func(string) string) string {
	switch {
	case a == nil:
		return ""
	case a.Commit == "":
		return "the forge has not said who approved it"
	case a.PullRequest == 0:
		return "commit " + quote(shortCommit(a.Commit)) + " by " + quote(a.Author) + ", with no pull request"
	}
	text := fmt.Sprintf("pull request %d by %s", a.PullRequest, quote(a.Author))
	if a.Commenter != "" {
		text += ", asked for by " + quote(a.Commenter)
	}
	if len(a.Approvers) == 0 {
		return text + ", with no approval"
	}
	approvers := make([]string, len(a.Approvers))
	for i, login := range a.Approvers {
		approvers[i] = quote(login)
	}
	return text + ", approved by " + strings.Join(approvers, ", ")
}
