// Package goal works out what a host asks for in concrete terms: which deployment on which disk,
// which firmware and volumes, whether the disks are to be cleaned, and what all that can lose.
package goal

import (
	"cmp"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/hostfield"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/identity"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/inventory"
)

// Change names what the host is taken down for. Hosts with the same one form a rollout.
func Change(f *facts.Facts) string {
	if state := f.Spec().State; state != inventory.Active {
		return "become " + string(state)
	}
	return ReimageTo(f.Spec(), f.WantedImage())
}

// ReimageTo names the rollout of an image.
func ReimageTo(spec *inventory.Spec, image journal.Image) string {
	return "reimage to " + image.URL[strings.LastIndex(image.URL, "/")+1:] + " " + journal.Digest(image.Key(), hostfield.RAID(spec))[:8]
}

// Deployment is the one rendering that is both deployed and compared.
func Deployment(f *facts.Facts) *journal.Deployment {
	wanted := hostfield.Deployment{Spec: f.Spec(), RootDevice: RootDevice(f), Versions: f.Secrets.Versions, Renderings: f.Host.Renderings}
	return &journal.Deployment{Image: f.WantedImage(), Settings: wanted.Settings()}
}

// DeploymentFields returns what the node must hold to be deployed, or why this Ironic cannot deploy it.
func DeploymentFields(f *facts.Facts) ([]nodespec.Field, error) {
	in := f.Rendering()
	if err := cmp.Or(in.Unsupported(), in.CannotDeploy()); err != nil {
		return nil, err
	}
	return in.Deployment(PinnedHints(Pin(f), RootDevice(f)))
}

// DemandsReimage reports whether the host asks for another image or other volumes than it has.
func DemandsReimage(f *facts.Facts) bool {
	return f.Deployable() && (!f.RunsWantedImage() || RAIDDiffers(f) && f.Contents().Deployment.Settings != nil)
}

// CleaningConfigured reports whether the host wants its disks cleaned between uses.
func CleaningConfigured(f *facts.Facts) bool {
	return f.Spec().AutomatedCleaningMode != inventory.CleanDisabled
}

// OwesInspection reports whether the node is inspected when it is next manageable.
func OwesInspection(f *facts.Facts) bool {
	return f.Record.Inspection.Owed() && f.Spec().InspectionMode != inventory.InspectDisabled
}

// MustErase reports whether the goal cannot be reached without cleaning every disk first.
func MustErase(f *facts.Facts) bool {
	spec, contents := f.Spec(), f.Contents()
	switch {
	case f.Record.Disks.WipeOwed(), OwesErasure(f):
		return true
	case spec.State == inventory.Retired:
		return CleaningConfigured(f) && contents.Erased == ""
	case spec.State != inventory.Active:
		// This login's undeploy cannot clean, so the cleaning is a step of its own.
		return CleaningConfigured(f) && f.Capabilities.CleansManually() && contents.Kind == disks.RootEmpty && f.Record.Disks.Operating()
	}
	return f.Deployable() && spec.Reimage == inventory.ReimageFull && contents.Kind != disks.Empty
}

// CleansOnTheWay reports whether the node is cleaned as it next becomes available.
func CleansOnTheWay(f *facts.Facts) bool {
	if MustErase(f) {
		return true
	}
	if !CleaningConfigured(f) || f.Record.Node.Provided || f.Contents().Erased != "" || f.WantsRescue() {
		return false
	}
	// On the way to a deployment, only a machine that is new to us is cleaned unasked.
	return f.Spec().State != inventory.Active || f.Contents().Kind == disks.Empty && f.Node != nil && f.Node.ProvisionState == provision.Manageable
}

// Cost is the most that the whole way to the goal can lose, so that one grant covers all of it. It
// prices the requests that are to come, on the node as it will be by then.
func Cost(f *facts.Facts) disks.Cost {
	spec := f.Spec()
	cost := disks.Cost{Scope: disks.System, Deployed: f.HoldsSystem()}
	var node drift.Node
	if f.Node != nil {
		node = *f.Node
	}
	if cost.Deployed {
		node.InstanceInfo = nil
	}
	node.ProvisionState, node.AutomatedClean = provision.Manageable, new(true)
	node = nodespec.Apply(node, nodespec.Changes(&node, f.Rendering().Declared()))
	add := func(a drift.Action, steps []nodespec.Step) {
		cost = cost.And(disks.CostOf(disks.Request{Action: a, Verb: action.Of(a).Verb, Steps: steps}, &node))
	}
	if MustErase(f) || spec.State != inventory.Active && CleansOnTheWay(f) || JoinsPool(f) || f.Pooled() && CleanedUnasked(f) {
		add(drift.Provide, nil)
	}
	if OwesErasure(f) {
		add(drift.Clean, []nodespec.Step{EraseDevices})
	}
	if raid, _ := RAIDWork(f); raid != nil {
		add(drift.Clean, raid.Steps())
	}
	if f.Deployable() {
		// A deployment that cannot be rendered is refused before any grant is asked for.
		fields, _ := DeploymentFields(f)
		node = nodespec.Apply(node, nodespec.Changes(&node, fields))
		add(drift.Deploy, nodespec.DeploySteps(spec))
	}
	return cost
}

// Ending is the lasting record that the host would leave if it left management now.
func Ending(f *facts.Facts) *drift.Ending {
	r, spec := &f.Record, f.Spec()
	id := r.Identity
	if f.Node == nil || f.Host.Address.Same(nodespec.NodeAddress(f.Node)) {
		id = cmp.Or(id, identity.Of(f.Machine))
	}
	erased := cmp.Or(f.Contents().Erased, "nothing was erased")
	if r.Disks.WipeOwed() {
		erased = "not wiped: cleaning began and did not finish"
	}
	if why := WhyErasureIsUnconfirmed(f); why != "" && f.Contents().Sanitising() {
		erased = "erase_devices ran, and was not confirmed: " + why
	} else if why != "" {
		erased += "; an erase_devices before that was not confirmed: " + why
	}
	power := "unconfirmed"
	if !identity.Likeness(f.Machine, r).Other() {
		power = cmp.Or(f.Machine.Power(), power)
	}
	return &drift.Ending{
		Host: f.Host.Name, State: spec.State, Serial: id.Serial, UUID: id.UUID, Erased: erased,
		Power: power, Reason: spec.Reason, Commit: f.Commit, At: journal.Instant(f.Now),
	}
}
