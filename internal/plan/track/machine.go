package track

import (
	"cmp"
	"slices"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/identity"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/internal/redact"
)

// observeMachine pins the machine's identity, and judges its contents by its power.
func observeMachine(f *facts.Facts) {
	r := &f.Record
	contested := f.Conflict != nil && (f.Conflict.Reason == drift.ReasonDuplicateMachine || f.Conflict.Reason == drift.ReasonFileUnreadable)
	if f.Unread() || contested || identity.Check(f) != nil {
		return
	}
	if identity.UnprovenAddress(f) {
		// What was given up, or found empty, was so at the old one.
		doubtMachine(f)
	}
	if f.Machine != nil {
		pinIdentity(f)
		observeParts(f)
	}
	r.BMC, r.Watch.Rival = journal.BMCOf(f.Host.Address), f.Rival
	observePowerSync(f)
	if unenrolled := f.Node == nil && r.Node.UUID == ""; unenrolled && claimedFromMetal3(f) {
		// Metal3 has inspected it, and would not boot it for that again.
		r.Inspection.Drop()
	} else if unenrolled && f.Contents().Kind == disks.Unseen {
		r.Inspection.Owe()
	}
	observePower(f)
}

// observePowerSync notes a time in which nobody watches a running machine's power.
func observePowerSync(f *facts.Facts) {
	watch := &f.Record.Watch
	watch.PowerUnsynced = f.Machine == nil && f.Ours() && f.HoldsSystem() && (watch.PowerUnsynced || f.Node.Maintenance)
}

// doubtMachine is for what may be another machine altogether, whose disks nobody has given up.
func doubtMachine(f *facts.Facts) {
	f.Record.Tell(disks.Gap{})
	if f.Contents().Kind == disks.Unknown && !f.HoldsSystem() && f.Machine.Power() != "off" {
		f.Record.Tell(disks.SeenRunning{Origin: origin(f)})
	}
}

// macsKept bounds the NICs that a record names.
const macsKept = 8

// pinIdentity is for a machine that has passed identity.Check.
func pinIdentity(f *facts.Facts) {
	r, seen, macs := &f.Record, identity.Of(f.Machine), identity.MACs(f.Machine)
	if r.Likeness(seen, macs).Other() {
		noteNewNICs(f)
		r.Identity, r.MACs = seen, nil
		doubtMachine(f)
	}
	r.Identity = journal.Identity{Serial: cmp.Or(r.Identity.Serial, seen.Serial), UUID: cmp.Or(r.Identity.UUID, seen.UUID)}
	for _, mac := range macs {
		if len(r.MACs) < macsKept && !slices.Contains(r.MACs, mac) {
			r.MACs = append(slices.Clone(r.MACs), mac)
		}
	}
	r.Watch.Nameless = r.Identity == (journal.Identity{}) && len(r.MACs) == 0
}

// observePower takes a new machine that is off for empty, and one that is on unexplained for in use.
func observePower(f *facts.Facts) {
	r, power := &f.Record, f.Power()
	if f.Machine != nil && f.Machine.PowerState != "" && power == "" {
		power = "on"
	}
	// A journal that has been lost, or a project that we cannot see, may have known the machine.
	isNew := !f.SeenBefore && !f.DistrustNew && f.Epoch <= 1 && !f.Capabilities.HidesNodes() && !claimedFromMetal3(f)
	if !isNew && presumedEmpty(f) {
		r.Tell(disks.Gap{})
	}
	r.Tell(disks.FirstSeen{Power: power, New: isNew && !f.Spec().ExternallyProvisioned})

	switch now := f.State(); {
	case now.Phase.HoldsSystem():
		r.Watch.ExpectOff = false
		observeLiveImage(f)
	case now.InTransition() && now.Phase == provision.Cleaning && !nodespec.CleansItself(f.Node) && !inRamdisk(f):
		// A node that is provided passes through cleaning even with that turned off, but nothing boots.
	case now.InTransition() && now.Phase == provision.Inspecting && action.New(drift.Inspect, "", "", "").Cost(f.Node).Scope == disks.Nothing:
		// Nor does anything boot for an inspection through the BMC.
	case now.InTransition() && now.Phase != provision.Verifying || inRamdisk(f):
		r.Watch.ExpectOff = false
	case r.Pending != nil || !provision.AtRest(f.Node):
	case power == "on":
		// Until Ironic has charge of a machine's power, one that is on was turned on by someone else.
		unmanaged := f.Node == nil || f.Node.ProvisionState == provision.Enroll || f.Tag == nil && idleInIronic(f)
		if r.Watch.ExpectOff || unmanaged || f.Node.Power() == "off" || leftRamdisk(f) {
			r.Tell(disks.SeenRunning{Origin: origin(f)})
		}
		if r.Watch.SeenOffInUse && f.Contents().InUse {
			// It may run another system than the one that was granted.
			doubtContents(f)
		}
		r.Watch.SeenOffInUse = false
	case f.Node.Power() != "on":
		r.Watch.ExpectOff, r.Watch.SeenOffInUse = true, power == "off" && f.Contents().InUse
	}
}

// presumedEmpty reports whether a machine counts as empty only because it was off when first seen.
func presumedEmpty(f *facts.Facts) bool {
	r, c := &f.Record, f.Contents()
	return c.Kind == disks.Empty && c.Generation == 0 && c.Erased == "" && !c.Unconfirmed &&
		!r.Disks.WipeOwed() && r.Pending == nil && f.State().Phase.BeforeCleaning()
}

// observeLiveImage notices a machine that already has the live ISO which we have yet to give it,
// as after a restore of both the journal and Ironic's database.
func observeLiveImage(f *facts.Facts) {
	deployment := f.Contents().Deployment
	if f.Machine == nil || deployment == nil || !nodespec.Live(f.Spec()) {
		return
	}
	wanted := f.WantedImage().URL
	inserted := func(m drift.Media) bool { return m.Inserted && redact.URL(m.Image) == wanted }
	if deployment.Image.URL != wanted && slices.ContainsFunc(f.Machine.Media, inserted) {
		doubtContents(f)
	}
}

// longestUnread is how long a BMC may go unread, as it does while it restarts, before someone
// could have put its machine to use and switched it off again.
const longestUnread = time.Hour

// observeUnread notes a time in which we could not see a machine whose disks would go without a new grant.
func observeUnread(f *facts.Facts) {
	r, kind, since := &f.Record, f.Contents().Kind, &f.Record.Watch.UnreadSince
	exposed := kind == disks.Empty || kind == disks.RootEmpty || r.Disks.Operating() && !f.HoldsSystem()
	gap := f.Removed() && provision.AtRest(f.Node)
	switch {
	case !exposed || f.Leaving:
		*since = time.Time{}
		return
	case f.Awaited:
	case f.Declared() && f.Unreadable == nil && identity.Check(f) == nil:
		gap = !since.IsZero() && f.Now.Sub(*since) >= longestUnread
		*since = time.Time{}
	case since.IsZero() && provision.AtRest(f.Node):
		*since = journal.Instant(f.Now)
	}
	if gap {
		r.Tell(disks.Gap{})
		*since, r.Watch.ExpectOff = time.Time{}, true
	}
}
