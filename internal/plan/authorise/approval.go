package authorise

import (
	"fmt"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/reason"
)

// unapproved withholds a step that would spend a grant which too few people have approved.
func unapproved(f *facts.Facts, step *action.Step) *Decision {
	if f.Approvals == 0 || !step.Spends() {
		return nil
	}
	switch origin, known := f.Origins[step.Permit.Token()]; {
	case !known && f.Unasked:
		// A preview or a forecast, whose grant is still to be merged. Neither sends a step.
		return nil
	case !known:
		return because(drift.ReasonInProgress, "asking the forge who approved its grant")
	case origin.Failed != "":
		return because(drift.ReasonApprovalUnknown, "who approved its grant is unknown: %s", reason.Clip(origin.Failed))
	case origin.PullRequest == 0:
		return because(drift.ReasonGrantNotApproved, "its grant came by commit %.10s and no pull request, but approvals.destructive is %d", origin.Commit, f.Approvals)
	case len(origin.Approvers) < f.Approvals:
		text := fmt.Sprintf("pull request %d brought its grant with %d of the %d approvals that approvals.destructive asks for", origin.PullRequest, len(origin.Approvers), f.Approvals)
		return because(drift.ReasonGrantNotApproved, "%s", reason.Clip(strings.Join(append([]string{text}, origin.Discounted...), "; ")))
	}
	return nil
}
