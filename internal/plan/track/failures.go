package track

import (
	"cmp"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/provision"
)

// renewAttempts starts the count afresh when something that could cure the failure has changed.
func renewAttempts(f *facts.Facts) {
	t := &f.Record.Trouble
	if t.For == "" && len(t.Failures) == 0 {
		return
	}
	if f.Secrets.Version == "" && f.Spec().BMC.CredentialsName != "" {
		// A secret that cannot be read for a moment has not changed.
		return
	}
	if key := f.AttemptKey(); t.For == "" {
		t.For = key
	} else if t.For != key {
		f.Record.RenewAttempts()
	}
}

func failure(f *facts.Facts, stage drift.Reason, message string) journal.Failure {
	failed := journal.Failure{Stage: stage, Message: message, At: f.Now, Backoff: f.Backoff}
	if f.Declared() {
		failed.For = f.AttemptKey()
	}
	return failed
}

// observeFailedStep counts a failure, unless the host has been changed since, perhaps to cure just that.
func observeFailedStep(f *facts.Facts, u *Update, p *journal.Pending, message string) {
	failBurnIn(f, p, message)
	failed := failure(f, p.Stage, message)
	changed := f.Declared() && f.Secrets.Version != "" && p.For != "" && p.For != failed.For
	if p.Soft || !changed {
		u.LoginRefused = failStep(&f.Record, p, failed) || u.LoginRefused
	}
}

// observeFailure counts a failure that no pending step accounts for, once.
func observeFailure(f *facts.Facts, u *Update) {
	r, node := &f.Record, f.Node
	r.Login.ObserveFault(node)
	if r.Pending != nil || node.Reservation != "" || f.State().InTransition() {
		return
	}
	shown := journal.FailedState(node)
	if shown != "" && shown != r.Counted {
		first := len(r.Trouble.Failures) == 0
		u.LoginRefused = r.Fail(failure(f, f.State().Stage, cmp.Or(node.LastError, "the node is in "+node.ProvisionState))) || u.LoginRefused
		if first {
			r.Trouble.Since = r.Clock.Since
		}
		// Someone's cleaning has failed half way, so the disks are in no known state.
		oweWipeIf(r, node.ProvisionState == provision.CleanFailed)
	}
	r.Counted = shown
}

const (
	// historySince is the microversion that brought node history.
	historySince = 78
	// errorsErasedSince is the first whose power sync erases last_error.
	errorsErasedSince = 99
)

// recallError gives the node back a last_error that Ironic has erased, as each power request and,
// in newer ones, each power sync does. It reports false while the history is being read.
func recallError(f *facts.Facts) bool {
	node, p := f.Node, f.Record.Pending
	if node == nil || !f.Declared() || node.Reservation != "" || !provision.AtRest(node) || !f.May(nodespec.ReadHistory, historySince) {
		return true
	}
	stepFault := node.Fault != "" && node.Fault != provision.PowerFault
	// An error in the handling of a failed step takes the place of that step's.
	overwritten := stepFault && node.MaintenanceReason != "" && node.MaintenanceReason != node.LastError
	if node.LastError != "" && !overwritten {
		return true
	}
	var key string
	var since time.Time
	switch {
	case p != nil && action.Of(p.Action).Request.OnBMC():
		if f.Capabilities.Microversion < errorsErasedSince || node.UpdatedAt.Equal(p.UpdatedAt) {
			return true
		}
		key, since = p.At.String()+node.UpdatedAt.String(), p.UpdatedAt
	case p != nil && p.Vouches() && node.ProvisionState == provision.Manageable && !node.ProvisionUpdatedAt.Equal(p.Stamp):
		// It may have failed, and someone may have cleared that away.
		key, since = p.At.String()+node.ProvisionUpdatedAt.String(), p.UpdatedAt
	case p != nil && !action.Of(p.Action).Request.Lasts(), f.State().Kind != provision.Failed && !stepFault:
		return true
	default:
		key = node.ProvisionState + node.ProvisionUpdatedAt.String() + node.MaintenanceReason
	}
	answer, known := f.Answer(facts.Question{Topic: facts.AboutErrors, Key: key})
	recalled := *node
	for _, logged := range answer.Errors {
		// The error that caused a fault says more than any since.
		if logged.At.After(since) && (recalled.LastError == "" || recalled.LastError != node.MaintenanceReason || !since.IsZero()) {
			recalled.LastError = logged.Text
		}
	}
	f.Node = &recalled
	return known
}
