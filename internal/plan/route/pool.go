package route

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/hostfield"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/goal"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/inventory"
)

// This file takes a free node out of its pool and puts it back. Two requests take it out, and Ironic
// refuses each if a tenant was first: the claim beats a tenant who reserves the node, and manage one
// who deploys without reserving. The machine is touched only from manageable.

// outOfPool puts what keeps tenants off a node before the step that an ordinary host would take. That may be nil.
func outOfPool(f *facts.Facts, step *action.Step) *action.Step {
	if step == nil || !f.InPool() || f.State().Phase.HasDeployment() {
		return step
	}
	if f.Node.ProvisionState != provision.Available {
		if f.Record.Service.Outage != nil && step.Request() == action.Provision {
			step.Change = poolChange(f)
		}
		return step
	}
	if f.Spec().State == inventory.Retired && step.Needs.Scope >= disks.System && step.Action != drift.Manage {
		// It is switched off and deleted where no tenant can deploy it.
		step = step.PreparedBy(action.New(drift.Manage, drift.Safe, drift.ReasonVerifyFailed, "leave available"))
	}
	if final := cmp.Or(step.Prepares, step); final.Request() == action.Provision || step.Action == drift.Manage {
		return takeOut(f, step, final)
	}
	return whileClaimed(f, step)
}

// whileClaimed is for a change to the records of an available node, which need not leave that state.
func whileClaimed(f *facts.Facts, step *action.Step) *action.Step {
	switch {
	case nodespec.Claimed(f.Node) || sparesTenants(step):
		return step
	case step.Action == drift.Update:
		// Ironic makes all of a patch or none of it.
		step.Changes = append(step.Changes, claim(f).Changes...)
		return step
	}
	return step.PreparedBy(claim(f))
}

// takeOut is for work on the machine. Its claim begins an outage, so that the limits of a rollout
// bound how much of a pool is away.
func takeOut(f *facts.Facts, step, final *action.Step) *action.Step {
	step.Change = poolChange(f)
	if cost := goal.Cost(f); cost.Scope > disks.System || f.Deployable() || f.Spec().State == inventory.Retired {
		// The node stays on offer until the whole way is granted.
		step.Needs = step.Needs.And(cost)
	}
	switch {
	case !nodespec.Claimed(f.Node):
		return step.PreparedBy(claim(f))
	case f.Record.Service.Outage == nil && f.Pooled():
		// It was claimed for something else, and waits for its turn in the pool.
		return offer(f, wantedTag(f))
	case final.Action == drift.Deploy:
		return step.PreparedBy(action.Update(nodespec.Change{Path: journal.TagPath, Value: tagOutOfPool(f)}))
	}
	return step
}

func claim(f *facts.Facts) *action.Step {
	step := action.Update(nodespec.Changes(f.Node, []nodespec.Field{nodespec.Claim(f.Node)})...)
	step.Detail = "claim the node, so that no tenant can reserve it"
	return step
}

// sparesTenants reports whether a step changes nothing that a tenant chose the node for, or that its
// deployment depends on.
func sparesTenants(step *action.Step) bool {
	if step.Action != drift.Update {
		return slices.Contains([]drift.Action{drift.AddPort, drift.SetTraits, drift.CheckBMC, drift.ClearMaintenance}, step.Action)
	}
	return !slices.ContainsFunc(step.Changes, func(c nodespec.Change) bool { return concernsTenants(c.Path) })
}

func concernsTenants(path string) bool {
	return !strings.HasPrefix(path, "/driver_info/") && !slices.Contains([]string{journal.TagPath, "/name", "/automated_clean"}, path)
}

// poolChange names the rollout that a node is out of its pool for.
func poolChange(f *facts.Facts) string {
	outage := f.Record.Service.Outage
	if !f.Pooled() || outage != nil && outage.Change == goal.Change(f) {
		return goal.Change(f)
	}
	return "pool settings " + journal.Digest(settingsChange(f.Spec()), hostfield.RAID(f.Spec()))[:8]
}

// providing returns the fields that a node needs before it is provided, apart from its cleaning.
func providing(f *facts.Facts) []nodespec.Field {
	switch {
	case !f.InPool():
		return []nodespec.Field{{Path: "/instance_uuid"}}
	case f.Record.Disks.WipeOwed() != f.Tag.WipeOwed:
		// Should the journal be lost, the claim alone would pass the node for clean.
		return []nodespec.Field{nodespec.Claim(f.Node), {Path: journal.TagPath, Value: asJoining(f, wantedTag(f))}}
	}
	// No tenant gets it before its cleaning is turned on again.
	return append(joining(f), nodespec.Claim(f.Node))
}

// joining returns the tag that a node needs before a verb first leads it to its pool, or nothing.
// The host may be edited before the node is next seen, and then only the tag shows that tenants could come.
func joining(f *facts.Facts) []nodespec.Field {
	if !f.Pooled() || f.Tag.Pooled || !f.Tag.Joining.IsZero() {
		return nil
	}
	return []nodespec.Field{{Path: journal.TagPath, Value: asJoining(f, *f.Tag)}}
}

func asJoining(f *facts.Facts, tag journal.Tag) journal.Tag {
	if f.Pooled() && !tag.Pooled {
		tag.Joining = f.Node.ProvisionUpdatedAt.UTC()
	}
	return tag
}

// recall returns the step that takes a node from a backup off offer, or nil. It waits for no grant or
// limit, and makes no claim, which would pass the node for clean if the journal were lost.
func recall(f *facts.Facts) *action.Step {
	// A machine that runs is kept in maintenance instead.
	if !f.Record.Node.Recalled || !f.InPool() || f.Node.ProvisionState != provision.Available || needsShield(f) {
		return nil
	}
	return action.New(drift.Manage, drift.Safe, drift.ReasonVerifyFailed, "take it off offer, since Ironic may have forgotten a tenant")
}

// recallDespite adds that step for a host which is held or unread. It does not touch the machine, and
// a tenant would not wait. A reading that is under way may yet show the machine running.
func recallDespite(f *facts.Facts, c Choice) Choice {
	if step := recall(f); step != nil && c.Step == nil && f.Ours() && !f.Awaited && !f.Node.Maintenance && !f.Tenant() && f.Record.Pending == nil {
		c.Step, c.Purpose = step, Protect
	}
	return c
}

// provideCleaned is provide for a login that cannot turn the node's cleaning off.
func provideCleaned(f *facts.Facts) (*action.Step, error) {
	if err := f.Rendering().CannotBootRamdisk(); err != nil {
		return nil, err
	}
	if f.Contents().Kind != disks.Empty || goal.MustErase(f) {
		return erase(f)
	}
	step := action.New(drift.Provide, drift.Destructive, drift.ReasonCleanFailed, "with Ironic's cleaning, which this login cannot turn off")
	return step.Requiring(f.Node, providing(f)...), nil
}

// finishInPool is what remains for a node that no tenant has, in its goal's state. Its power is
// left alone, since a tenant may have it by the time that a request arrives.
func finishInPool(f *facts.Facts) *action.Step {
	if f.Pooled() {
		return offer(f, wantedTag(f))
	}
	return offer(f, tagOutOfPool(f))
}

// readyForTenant returns the update that an available node needs before any other change, since it
// stays on offer while those wait. That may be nil.
func readyForTenant(f *facts.Facts) *action.Step {
	switch {
	case !f.Pooled() || nodespec.Claimed(f.Node):
		return nil
	case f.Tag.Pooled:
		return offer(f, *f.Tag)
	}
	return offer(f, wantedTag(f))
}

// offer returns the update that takes our claim off a node, and readies it for a tenant's leaving, or nil.
func offer(f *facts.Facts, tag journal.Tag) *action.Step {
	fields := nodespec.Unclaimed(f.Node)
	if !hasTag(f, tag) {
		fields = append(fields, nodespec.Field{Path: journal.TagPath, Value: tag})
	}
	// Where it is unset, the conductor decides whether to clean.
	if cleans := goal.CleaningConfigured(f); f.Pooled() && (f.Node.AutomatedClean != nil || !cleans) {
		fields = append(fields, nodespec.Field{Path: "/automated_clean", Value: cleans})
	}
	changes := nodespec.Changes(f.Node, fields)
	if len(changes) == 0 {
		return nil
	}
	step := action.Update(changes...)
	if nodespec.Claimed(f.Node) {
		step.Detail = "give up the claim: " + step.Detail
	}
	return step
}

// unclaimed returns the fields that take our claim off a node which is let go, and end what we did to its cleaning meanwhile.
func unclaimed(f *facts.Facts) []nodespec.Field {
	fields := nodespec.Unclaimed(f.Node)
	if len(fields) > 0 && f.InPool() && f.Node.AutomatedClean != nil && !f.Capabilities.CleansManually() {
		fields = append(fields, nodespec.Field{Path: "/automated_clean", Value: goal.CleaningConfigured(f)})
	}
	return fields
}

// poolTag leaves out of a tag what each tenant changes, so that no tenancy asks for a write.
func poolTag(f *facts.Facts, tag journal.Tag) journal.Tag {
	lostUnderTenant := f.Node == nil && f.Record.Node.Presence == journal.LostRunning && f.Record.Node.Tenant
	if lostUnderTenant || f.InPool() && (f.Tag != nil && f.Tag.Pooled || f.Node.ProvisionState == provision.Available || f.Tenant()) {
		return journal.Tag{
			Version: tag.Version, Site: tag.Site, Repository: tag.Repository, Epoch: tag.Epoch, Identity: tag.Identity,
			WipeOwed: tag.WipeOwed, Login: tag.Login, Lessee: tag.Lessee, Contents: disks.Unknown, Pooled: true, Joined: joined(f),
		}
	}
	return tag
}

// joined returns the stamp of the system that a node of ours has brought, or now brings, into its pool.
func joined(f *facts.Facts) time.Time {
	switch {
	case f.Tag == nil:
	case f.Tag.Pooled:
		return f.Tag.Joined
	case f.Ours() && f.Tag.Stamp.Equal(f.Node.ProvisionUpdatedAt):
		return f.Tag.Stamp
	}
	return time.Time{}
}

func tagOutOfPool(f *facts.Facts) journal.Tag {
	tag := wantedTag(f)
	tag.Pooled, tag.Joined = false, time.Time{}
	return tag
}

// leased returns the node's lessee if that was declared, so that it goes when its declaration does.
func leased(f *facts.Facts) string {
	if f.Node != nil && (f.Node.Lessee == f.Spec().Ironic.Lessee || f.Tag != nil && f.Node.Lessee == f.Tag.Lessee) {
		return f.Node.Lessee
	}
	return ""
}
