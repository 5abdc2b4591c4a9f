package track

import (
	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan/facts"
)

// beginApproval notes the grant that a step spends. Where no approval is required, the forge may
// answer only later.
func beginApproval(site *facts.Site, r *journal.Record, token string) {
	r.Approval = nil
	if site.Origins != nil {
		r.Approval = &drift.Approval{Token: token}
		observeApproval(site, r)
	}
}

// observeApproval takes in the forge's answer, until that has named a pull request.
func observeApproval(site *facts.Site, r *journal.Record) {
	was := r.Approval
	if was == nil || was.PullRequest != 0 {
		return
	}
	origin := site.Origins[was.Token]
	if origin.Commit == "" || was.Commit != "" && (origin.PullRequest == 0 || origin.Commit != was.Commit) {
		return
	}
	r.Approval = new(origin.Approval)
	if r.Ended != nil && r.Ended.Approval != nil {
		r.Ended = approvedBy(r.Ended, r.Approval)
	}
}

func approvedBy(ending *drift.Ending, approval *drift.Approval) *drift.Ending {
	ending = new(*ending)
	ending.Approval = approval
	return ending
}
