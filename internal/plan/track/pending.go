package track

import (
	"cmp"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/provision"
)

// observePending follows the step that may be under way, and reports whether it explains the
// node's state.
func observePending(f *facts.Facts, u *Update) bool {
	r, node, p := &f.Record, f.Node, f.Record.Pending
	if p == nil {
		return false
	}
	switch request := action.Of(p.Action).Request; {
	case request == action.Provision:
		return observeVerb(f, u, *p)
	case request.OnBMC() && (p.Accepted || node.TargetPowerState != "" || !node.UpdatedAt.Equal(p.UpdatedAt)):
		// Any trace counts as sent, so that no reboot happens twice.
		r.Watch.ExpectOff = false
		if node.TargetPowerState != "" || node.Reservation != "" {
			break
		}
		r.Pending = nil
		if node.LastError != "" {
			observeFailedStep(f, u, p, node.LastError)
		} else {
			*r = succeed(*r, p, node, f.Now)
		}
	case request == action.CreateNode, request == action.WritePort && !p.Accepted && p.BootMAC != "" && nodespec.PortOf(node, p.BootMAC) != nil:
		// The answer was lost, but what it made is there.
		r.Pending = nil
		*r = succeed(*r, p, node, f.Now)
	case p.Expired(f.Now):
		r.Pending = nil
	}
	return false
}

// observeVerb is observePending for a provision request.
func observeVerb(f *facts.Facts, u *Update, p journal.Pending) bool {
	r, node, now, row := &f.Record, f.Node, f.State(), action.Of(p.Action)
	if !changedSince(node, p.State, p.Stamp) && !p.Arrived && (!p.Accepted || now.InTransition()) {
		if p.Expired(f.Now) {
			r.Pending = nil
		}
		return false
	}
	// Cleaning leaves a node that Ironic calls retired in manageable.
	done := slices.Contains(row.Ends, node.ProvisionState) || p.Erases && node.Retired && node.ProvisionState == provision.Manageable
	offCourse := !done && !now.Phase.In(row.Through...)
	rebuilt := done && now.Phase.HoldsSystem() && !deployedAs(f, cmp.Or(p.Deployment, f.Contents().Deployment))
	if offCourse || rebuilt {
		// Someone else has been at work, before our step or after it.
		oweWipeIf(r, p.Erases && !now.Phase.HoldsSystem() && now.Phase != provision.Deploying)
		r.Pending = nil
		if p.Action == drift.Deploy && !now.Phase.HoldsSystem() && !p.Arrived {
			doubtContents(f)
		}
		return false
	}
	if !p.Arrived {
		p.Arrived = true
		beginVerb(f, &p)
	}
	for _, step := range append([]string{node.Step}, node.CleanSteps...) {
		if now.Phase == provision.Cleaning && now.InTransition() && step != "" && !slices.Contains(p.Ran, step) {
			p.Ran = append(slices.Clone(p.Ran), step)
		}
	}
	r.Pending = &p
	// Ironic writes last_error just before it lets the lock go.
	if !now.Ended() || node.Reservation != "" {
		return true
	}
	drives, _ := drivesAfter(f)
	r.Pending = nil
	// A Redfish BIOS step that fails leaves its node manageable, with a fault.
	if done && (p.Action != drift.Clean || node.Fault == "") && (!p.Vouches() || ranToItsEnd(&p, node)) {
		if *r = succeed(*r, &p, node, f.Now); p.Erasure != nil {
			observeErasure(f, *p.Erasure, drives)
		} else if p.Action == drift.Inspect {
			observeInspection(f, &p)
		}
	} else if !dropBadPin(f, &p) {
		if p.Stage == drift.ReasonUndeployFailed && now.Phase == provision.Cleaning {
			// The undeploy itself is done, and its cleaning is the first of the attempts at that.
			p.Stage = drift.ReasonCleanFailed
		}
		observeFailedStep(f, u, &p, cmp.Or(node.LastError, "the node went to "+node.ProvisionState))
	}
	r.Counted = journal.FailedState(node)
	return true
}

// beginVerb notes what is true as soon as a verb has begun, however it ends.
func beginVerb(f *facts.Facts, p *journal.Pending) {
	r := &f.Record
	r.Watch.ExpectOff = r.Watch.ExpectOff && p.Risk == drift.Safe
	if p.Action == drift.Adopt && r.Node.Presence != journal.LostRunning && f.Contents().Kind != disks.Unknown {
		doubtContents(f)
	}
	r.Tell(disks.Began{Cost: p.Cost, Deploys: p.Action == drift.Deploy, Wipes: p.Erases, BuildsRAID: p.RAID != ""})
	if p.Erasure != nil {
		r.ErasureCheck = nil
	}
	if p.RAID != "" || p.Erasure != nil && p.Erasure.OwesArrays {
		// The old volumes are gone, whether or not the new ones come.
		r.RAID, r.Pin = "", ""
	}
}

// dropBadPin takes in a deployment for which the ramdisk found no disk. It reports whether that was
// for a pin of ours on an empty machine, which is no failure: the next one goes without.
func dropBadPin(f *facts.Facts, p *journal.Pending) bool {
	if p.Action != drift.Deploy || !strings.Contains(f.Node.LastError, "No suitable device was found") {
		return false
	}
	f.Record.Tell(disks.NoDiskFound{})
	if p.Pin == "" {
		return false
	}
	f.Record.Pin, f.Record.BadPin = "", p.Pin
	return f.Contents().Kind == disks.Empty
}
