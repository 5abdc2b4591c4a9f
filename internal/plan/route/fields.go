package route

import (
	"cmp"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/compare"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/internal/plan/reason"
	"github.com/metalsync/metalsync/internal/plan/track"
	"github.com/metalsync/metalsync/inventory"
)

// reconcileNode returns the step that corrects a node's own records, whatever its state, or nil.
func reconcileNode(f *facts.Facts, notes *track.Notes) (*action.Step, error) {
	if step := reconcileFields(f); step != nil {
		return step, nil
	}
	if err := f.Rendering().Unsupported(); err != nil && !f.HoldsSystem() && !f.Spec().State.Ends() {
		return nil, err
	}
	port := reconcilePorts(f, notes)
	return cmp.Or(confirmLogin(f), rewireInMaintenance(f, port), leaveMaintenance(f), port, reconcileTraits(f)), nil
}

// asRepair marks a step that corrects drift with no change in Git, so that its repeats are counted.
func asRepair(f *facts.Facts, step *action.Step) *action.Step {
	if !f.Record.Node.Lost() && !f.Record.Disks.Operating() {
		step.Effect.Repair = journal.Digest(f.AttemptKey(), f.Spec().Online)
	}
	return step
}

// wantedTag is the tag as it stands while the node is at rest.
func wantedTag(f *facts.Facts) journal.Tag {
	r, contents := &f.Record, f.Contents()
	tag := journal.Tag{
		Version: journal.TagVersion, Site: f.Policy.Site, Repository: f.Repository, Epoch: f.Epoch,
		Identity: r.Identity, Contents: contents.Kind, WipeOwed: r.Disks.WipeOwed(), Login: f.Secrets.Version, Lessee: leased(f),
	}
	if f.Tag != nil && f.Tag.Login != "" {
		tag.Login = f.Tag.Login
	}
	if f.Node != nil && f.Node.ProvisionState == provision.Active {
		tag.Deployment, tag.Stamp = contents.Deployment, f.Node.ProvisionUpdatedAt.UTC()
		if r.Pin != "" {
			tag.Pin, tag.RootDevice = r.Pin, contents.RootDevice
		}
	}
	return poolTag(f, tag)
}

// takeOver makes someone else's node ours. It writes our tag and protection, and nothing more.
func takeOver(f *facts.Facts) *action.Step {
	changes := []nodespec.Change{{Path: journal.TagPath, Value: wantedTag(f)}}
	if f.Node.ProvisionState == provision.Active && !f.Node.Protected && f.Spec().State == inventory.Active {
		changes = append(changes, nodespec.Change{Path: "/protected", Value: true})
	}
	step := action.Update(changes...)
	step.Detail = "take the node over: " + step.Detail
	return step
}

// changeable reports whether Ironic lets interfaces be changed now.
func changeable(f *facts.Facts) bool {
	return f.State().Phase == provision.Idle || f.Node.ProvisionState == provision.Enroll
}

func reconcileFields(f *facts.Facts) *action.Step {
	in := f.Rendering()
	fields := append(in.Declared(), in.Owned()...)
	if !changeable(f) || in.Unsupported() != nil {
		fields = slices.DeleteFunc(fields, func(field nodespec.Field) bool { return field.Idle })
	}
	if f.Tenant() {
		fields = slices.DeleteFunc(fields, func(field nodespec.Field) bool { return concernsTenants(field.Path) })
	}
	changes := nodespec.Changes(f.Node, fields)
	if slices.ContainsFunc(changes, func(c nodespec.Change) bool { return c.Path == "/driver" }) {
		// The old hardware type's interfaces may not suit the new one.
		in.Node = nil
		changes = append(in.Preferred(), changes...)
	}
	if name := nextName(f); name != f.Node.Name {
		changes = append(changes, nodespec.Change{Path: "/name", Value: name})
	}
	relogin := needsLogin(f, changes)
	if relogin {
		tag := *f.Tag
		tag.Login = f.Secrets.Version
		changes = append(append(changes, login(f)...), nodespec.Change{Path: journal.TagPath, Value: tag})
	}
	if len(changes) == 0 {
		return nil
	}
	step := warnOfNewConductor(f, action.Update(changes...))
	if replaced := nodespec.ReplacedRamdisk(f.Node, changes); replaced != "" {
		step.Detail += "; replaces " + reason.Clip(replaced)
	}
	// The site's own driver_info and a new password are no repairs, and are in no digest.
	if !slices.ContainsFunc(changes, func(c nodespec.Change) bool { return strings.HasPrefix(c.Path, "/driver_info/") }) && f.Record.Service.Outage == nil {
		asRepair(f, step)
	}
	if relogin {
		// Storing a refused password again is part of the attempt that failed, and may be needed for each.
		step.Effect.Login, step.MayRepeat = journal.ShortVersion(f.Secrets.Version), f.Record.Login.Refused
	}
	return step
}

// warnOfNewConductor adds what Ironic does of its own accord once an active node has another conductor.
func warnOfNewConductor(f *facts.Facts, step *action.Step) *action.Step {
	if f.Node.ProvisionState != provision.Active || !slices.ContainsFunc(step.Changes, func(c nodespec.Change) bool { return c.Path == "/conductor_group" }) {
		return step
	}
	step.Risk = drift.Disruptive
	if nodespec.Live(f.Spec()) {
		step.Detail += "; the new conductor ejects the live ISO and inserts it again, without a reboot"
	} else {
		step.Detail += "; the new conductor sets the boot device again, without a reboot"
	}
	return step
}

// nextName is the host's name, or a temporary one while two nodes exchange theirs.
func nextName(f *facts.Facts) string {
	switch {
	case f.NameHeld && f.NameWanted:
		return "renaming-" + f.Node.UUID
	case f.NameHeld:
		return f.Node.Name
	}
	return f.NodeName()
}

func login(f *facts.Facts) []nodespec.Change {
	var system string
	if f.Machine != nil {
		system = f.Machine.System
	}
	return nodespec.Login(f.Host.Address, system)
}

// needsLogin reports whether the BMC's address and password must be stored along with some changes.
func needsLogin(f *facts.Facts, changes []nodespec.Change) bool {
	if f.Host.Address.Host == "" || f.Secrets.Version == "" {
		return false
	}
	changesAccount := func(c nodespec.Change) bool { return strings.HasSuffix(c.Path, "_username") || c.Path == "/driver" }
	return f.Record.Login.Refused || compare.PasswordIsOld(f) || compare.AddressDiffers(f) || slices.ContainsFunc(changes, changesAccount)
}

// confirmLogin has Ironic try a password that it has not used yet. Verification does that for a
// node in enroll.
func confirmLogin(f *facts.Facts) *action.Step {
	if !f.Record.Login.InDoubt() || f.Node.ProvisionState == provision.Enroll || f.Host.Address.Host == "" {
		return nil
	}
	step := action.New(drift.CheckBMC, drift.Safe, drift.ReasonCheckFailed, "confirm that Ironic can reach the BMC")
	step.Effect.Login = cmp.Or(journal.ShortVersion(f.Tag.Login), "any")
	return step
}

func reconcileTraits(f *facts.Facts) *action.Step {
	missing := compare.MissingTraits(f)
	if len(missing) == 0 {
		return nil
	}
	step := action.New(drift.SetTraits, drift.Safe, drift.ReasonUpdateFailed, strings.Join(missing, ", "))
	step.Traits = slices.Concat(f.Node.Traits, missing)
	return asRepair(f, step)
}
