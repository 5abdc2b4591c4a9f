package limit

import (
	"cmp"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/authorise"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/goal"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/inventory"
)

// excused reports whether a person has taken a host out of the counts.
func excused(f *facts.Facts) bool {
	return f.Host != nil && (f.OnHold() || f.Spec().State == inventory.Abandoned || f.Spec().State == inventory.Released)
}

// holdsSlot reports whether a host counts against limits.atOnce.
func holdsSlot(f *facts.Facts) bool {
	return atWork(f) || f.Record.Service.Outage != nil && !excused(f)
}

// atWork reports whether disruptive or destructive work on a host is under way.
func atWork(f *facts.Facts) bool {
	r, now := &f.Record, f.State()
	// Work goes on after the step that was to end it has expired unsent, under a hold, and while its host is abandoned.
	ourVerb := r.Pending != nil && action.Of(r.Pending.Action).Request == action.Provision
	unrecorded := !ourVerb && r.Node.Owned && now.InTransition() && now.Phase.In(provision.Cleaning, provision.Deploying) && !f.PoolAtWork()
	return unrecorded || riskyStepOut(f) || recovering(f)
}

func riskyStepOut(f *facts.Facts) bool {
	return f.Record.Pending != nil && f.Record.Pending.Risk != drift.Safe
}

// recovering reports whether the host's recover hook is running.
func recovering(f *facts.Facts) bool { return f.Sending && f.Record.Recovery.Open() }

// isDown reports whether a host that is to be active is stuck, is off, on purpose or not, or has
// lost the system that it had.
func isDown(f *facts.Facts, d *authorise.Decision) bool {
	if !f.Declared() || f.Spec().State != inventory.Active {
		return f.WantsRescue() && switchedOff(f)
	}
	undeployed := f.Record.Service.Completed != "" && !f.InService()
	return switchedOff(f) || undeployed || f.Node != nil && !f.HoldsSystem() && d.Verdict() == drift.Stuck
}

// switchedOff reports whether a deployed host serves nothing, being off or in rescue. A machine that has lost its power
// has often lost its BMC too.
func switchedOff(f *facts.Facts) bool {
	deployed := f.HoldsSystem() || f.Record.Node.Presence == journal.LostRunning
	off := f.Power() == "off" || f.Awaited && f.Node.Power() == "off" || f.Power() == "" && f.HoldsSystem() && f.Node.Fault == provision.PowerFault
	return deployed && (f.Spec().State == inventory.Active || f.WantsRescue()) && (off || f.InRescue())
}

func labelsOf(f *facts.Facts) map[string]string {
	if f.Host != nil {
		return f.Host.Labels
	}
	return f.Record.Service.Labels
}

// limitedBy returns the host's label that a limit counts by, and whether the limit applies to it.
func limitedBy(f *facts.Facts, limit facts.LabelLimit) (labelValue, bool) {
	value, ok := labelsOf(f)[limit.Label]
	return labelValue{limit.Label, value}, ok && (limit.Value == "" || limit.Value == value)
}

// aliases makes one rollout of one file, whether a host gives its digest or a list of checksums.
// It maps the name of the second change to that of the first. The journal keeps each host's own
// name, so that an edit to another host cannot part a rollout from its failures.
type aliases map[string]string

func aliasesOf(hosts []*facts.Facts) aliases {
	digests := map[string]string{}
	for i := range hosts {
		if image := hosts[i].Named; image != nil && image.Source != "" && image.Digest > digests[image.Source] {
			digests[image.Source] = image.Digest
		}
	}
	names := aliases{}
	for i := range hosts {
		if image := hosts[i].Named; image != nil && image.Digest == "" && digests[image.Source] != "" {
			withDigest := *image
			withDigest.Digest = digests[image.Source]
			names[goal.ReimageTo(hosts[i].Spec(), *image)] = goal.ReimageTo(hosts[i].Spec(), withDigest)
		}
	}
	return names
}

// of returns the name by which a change is counted.
func (a aliases) of(change string) string { return cmp.Or(a[change], change) }
