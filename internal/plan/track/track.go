// Package track is the planner's second stage, and the only one that changes a matched record. It
// brings the record up to what Ironic and the BMC show (Observe), takes in what the route has
// concluded (Note), and records a step before and after it is sent (Begin, Finish).
package track

import (
	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/internal/plan/facts"
)

// Update is a host's record after an observation.
type Update struct {
	Record journal.Record
	// Node has back the last error that Ironic may have erased.
	Node *drift.Node
	// Deferred is set if nothing could be observed: a step is out, or the node's history or the drives are being read.
	Deferred bool
	// LoginRefused says that a failure which has just been counted was a refused password.
	LoginRefused bool
	Asked        facts.Asked
}

// Observe returns the record as it follows from the facts. To observe the same again changes nothing.
func Observe(f facts.Facts) Update {
	u := Update{Deferred: f.Sending || !recallError(&f) || !hasDrivesAfter(&f)}
	if !u.Deferred {
		observe(&f, &u)
	}
	u.Record, u.Node, u.Asked = f.Record, f.Node, f.Asked
	return u
}

func observe(f *facts.Facts, u *Update) {
	r := &f.Record
	observeApproval(f.Site, r)
	if f.Declared() {
		r.File = f.Host.File
		reopen(f)
		renewAttempts(f)
	}
	if observeEnding(f); f.Declared() {
		// The host may have been edited since its last step.
		reopen(f)
	}
	if r.Ended != nil {
		observeAbandoned(f)
		observeGrants(f)
		return
	}
	if f.Node == nil {
		if r.Watch.Rewound {
			// Nothing is left to show what has become of the machine since.
			doubtContents(f)
		}
		observeAbsence(f)
	} else {
		observeNode(f, u)
		if r.Watch.Rewound && f.Declared() && f.Deployable() && f.Contents().Kind == disks.Deployed && !f.RunsWantedImage() {
			// The new image may have been written in a time that Ironic has forgotten too.
			doubtContents(f)
		}
	}
	r.Watch.Rewound = false
	observeUnread(f)
	if f.Declared() {
		observeMachine(f)
		observeUseInPool(f)
		observeTokens(f)
		observeErasureCheck(f)
		observeBurnIn(f)
		observeCabling(f)
		// A host stays among too many stops, so that granting some does not free the rest.
		r.Service.StopNeedsGrant = f.StopsPerChange != nil && f.WantsStop() && (r.Service.StopNeedsGrant || f.TooManyStops && r.Service.Outage == nil)
	} else if f.Node != nil {
		observePowerSync(f)
	}
	observeGrants(f)
}

// Keep reports whether a record is worth a place in the journal.
func Keep(f *facts.Facts) bool {
	r, contents := &f.Record, f.Contents()
	stays := !f.Leaving && (f.Host != nil || f.Node != nil || r.Node.Owned)
	notHandedOver := f.Node != nil && f.Ours()
	hasPast := r.Ended != nil || len(r.Past) > 0 || contents.Generation > 0 || contents.Kind == disks.Unknown
	return stays || notHandedOver || hasPast || f.Unparsed[r.File]
}
