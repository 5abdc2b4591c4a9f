package route

import (
	"cmp"
	"errors"
	"reflect"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/compare"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/goal"
	"github.com/metalsync/metalsync/internal/plan/grant"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/internal/plan/track"
	"github.com/metalsync/metalsync/inventory"
)

// Any other error from this file says what this Ironic or BMC cannot do.
var (
	errOffline      = errors.New("it has an image, but online is false")
	errListingDisks = errors.New("listing its disks")
	errDeployOwed   = errors.New("a deployment has begun to write its disk and did not finish, so what it would boot is not to be trusted")
)

// towardsGoal returns the next step from the node's provision state, or nil at the goal.
func towardsGoal(f *facts.Facts, notes *track.Notes) (*action.Step, error) {
	if f.Node == nil {
		if goal.AwaitsDiskList(f) {
			return nil, errListingDisks
		}
		return enrol(f)
	}
	if f.Node.ProvisionState == provision.ServiceFailed && f.Record.Service.Outage != nil && f.Power() == "off" && drift.WantedPower(f.Spec()) != "off" {
		// The failure has left the machine off, and it need not stay so while the host is stuck.
		return asRepair(f, powerOn("after the failed servicing")), nil
	}
	if step, err := enableRescue(f); step != nil || err != nil {
		return step, err
	}
	if step, err := reconcileNode(f, notes); step != nil || err != nil {
		return step, err
	}
	if f.WantsRescue() && f.HoldsSystem() {
		return rescue(f)
	} else if f.InRescue() {
		return leaveRescue(f, notes)
	}
	switch f.Node.ProvisionState {
	case provision.Enroll:
		step := action.New(drift.Manage, drift.Safe, drift.ReasonVerifyFailed, "let Ironic verify the BMC")
		step.Effect.Login = journal.ShortVersion(f.Tag.Login)
		return step, nil
	case provision.Manageable:
		return fromManageable(f, notes)
	case provision.Available:
		return fromAvailable(f, notes)
	case provision.Active, provision.ServiceFailed:
		return fromActive(f, notes)
	}
	step := leaveFailure(f)
	if step.Action == drift.Undeploy {
		return undeploy(f, step.Stage)
	}
	return step, nil
}

// leaveFailure returns the verb that leaves a failed state, or nil if only a person should.
func leaveFailure(f *facts.Facts) *action.Step {
	stage, last := f.State().Stage, f.Record.Trouble.Stage
	if last == drift.ReasonSettingsFailed || stage == drift.ReasonCleanFailed && last == drift.ReasonDeployFailed {
		// The cleaning was part of that attempt.
		stage = last
	}
	switch f.Node.ProvisionState {
	case provision.Enroll, provision.InspectFailed, provision.CleanFailed, provision.AdoptFailed:
		return action.New(drift.Manage, drift.Safe, stage, "leave "+f.Node.ProvisionState)
	case provision.DeployFailed:
		return undeployStep(f, drift.ReasonDeployFailed, f.Node.AutomatedClean)
	case provision.UndeployError:
		return undeployStep(f, cmp.Or(last, drift.ReasonUndeployFailed), f.Node.AutomatedClean)
	}
	return nil
}

func adopts(f *facts.Facts) bool {
	return f.Record.Node.Presence == journal.LostRunning || (f.Spec().State == inventory.Active || f.WantsRescue()) && f.Spec().ExternallyProvisioned
}

func fromManageable(f *facts.Facts, notes *track.Notes) (*action.Step, error) {
	state := f.Spec().State
	switch {
	case adopts(f):
		return adopt(f)
	case state == inventory.Retired && goal.MustErase(f):
		return provide(f)
	case state == inventory.Retired:
		return finishRetirement(f), nil
	}
	if step, err := prepare(f); step != nil || err != nil {
		return step, err
	}
	if state == inventory.Manageable && !goal.MustErase(f) {
		return finish(f, notes), nil
	}
	if goal.StaysManageable(f) {
		return restIdle(f, notes)
	}
	if _, err := goal.DeploymentFields(f); err != nil && f.Deployable() {
		return nil, err
	}
	return provide(f)
}

// prepare returns the inspection or the manual cleaning that an idle node needs, or nil.
func prepare(f *facts.Facts) (*action.Step, error) {
	if step, err := inspect(f); step != nil || err != nil {
		return step, err
	}
	// New volumes would make the machine count as empty, and may hide what the old ones held.
	if step, err := sanitise(f); step != nil || err != nil {
		return step, err
	}
	return configureIdle(f)
}

func fromAvailable(f *facts.Facts, notes *track.Notes) (*action.Step, error) {
	state := f.Spec().State
	if state == inventory.Retired && !goal.MustErase(f) {
		return finishRetirement(f), nil
	}
	if step := readyForTenant(f); step != nil {
		return step, nil
	}
	detour, err := needsManageable(f)
	if err != nil {
		return nil, err
	}
	if detour != nil || state == inventory.Manageable {
		step := action.New(drift.Manage, drift.Safe, drift.ReasonVerifyFailed, "leave available")
		if detour != nil {
			step = detour.PreparedBy(step)
		}
		return step, nil
	}
	if goal.AwaitsDiskList(f) {
		return nil, errListingDisks
	}
	if f.Deployable() {
		return deploy(f)
	}
	return restIdle(f, notes)
}

// restIdle is for an idle node that is not to be deployed now.
func restIdle(f *facts.Facts, notes *track.Notes) (*action.Step, error) {
	if step := finish(f, notes); step != nil || f.Spec().State != inventory.Active {
		return step, nil
	}
	return nil, errOffline
}

// needsManageable returns the step for whose sake an available node must go back, or nil.
func needsManageable(f *facts.Facts) (*action.Step, error) {
	switch {
	case adopts(f):
		return adopt(f)
	case goal.MustErase(f):
		return provide(f)
	}
	if step := enablePXE(f); step != nil && (f.Deployable() || f.Pooled()) && strings.HasSuffix(f.Node.Interfaces["boot"], "pxe") {
		return step, nil
	}
	if step, err := prepare(f); step != nil || err != nil {
		return step, err
	}
	return burnIn(f)
}

func fromActive(f *facts.Facts, notes *track.Notes) (*action.Step, error) {
	stays := f.Spec().State == inventory.Active && !goal.DemandsReimage(f)
	if onButRecordedOff(f) && f.Node.ProvisionState == provision.Active && (!stays || drift.WantedPower(f.Spec()) != "off") {
		// The power sync would not wait for whatever the next step waits for.
		return asRepair(f, recordPower()), nil
	}
	if f.Spec().State != inventory.Active {
		return undeploy(f, drift.ReasonUndeployFailed)
	}
	if f.Deployable() && wantsReimage(f) {
		// Nothing is taken down for a deployment that this Ironic cannot make.
		if _, err := goal.DeploymentFields(f); err != nil {
			return nil, err
		}
		if _, err := inspect(f); err != nil {
			return nil, err
		}
		if _, err := configureIdle(f); err != nil {
			return nil, err
		}
		return undeploy(f, drift.ReasonUndeployFailed)
	}
	if step := leaveForgottenRescue(f); step != nil {
		return step, nil
	}
	if step, err := configureRunning(f, notes); step != nil || err != nil {
		return step, err
	}
	if f.Node.ProvisionState == provision.ServiceFailed {
		return leaveServiceFailed(f)
	}
	return finish(f, notes), nil
}

// wantsReimage reports whether the deployment is to be replaced: on demand, or for a lesser
// difference if someone has granted that very one.
func wantsReimage(f *facts.Facts) bool {
	if goal.DemandsReimage(f) {
		return true
	}
	if !f.Record.Disks.Operating() && len(grant.OnOffer(f).Tokens) == 0 || len(compare.FixedByReimage(f, compare.Findings(f))) == 0 {
		return false
	}
	return granted(f)
}

// finish is what remains in the goal's state: the node's own records, then power and media.
func finish(f *facts.Facts, notes *track.Notes) *action.Step {
	if f.InPool() {
		return finishInPool(f)
	}
	if changes := nodespec.Changes(f.Node, restingFields(f)); len(changes) == 1 && changes[0].Path == "/protected" {
		return asRepair(f, action.Update(changes...))
	} else if len(changes) > 0 {
		return action.Update(changes...)
	}
	return cmp.Or(reconcilePower(f, notes), ejectRamdisk(f))
}

func restingFields(f *facts.Facts) (fields []nodespec.Field) {
	node := f.Node
	fields = nodespec.Unclaimed(node)
	// Most tags are as they should be, which this shows without encoding them.
	if tag := wantedTag(f); !hasTag(f, tag) {
		fields = append(fields, nodespec.Field{Path: journal.TagPath, Value: tag})
	}
	if node.DriverInfo["fast_track"] == ourFastTrack && f.DriverInfo["fast_track"] == nil {
		fields = append(fields, nodespec.Field{Path: fastTrackPath})
	}
	if node.AutomatedClean != nil && !f.Capabilities.CleansManually() {
		fields = append(fields, nodespec.Field{Path: "/automated_clean", Value: goal.CleaningConfigured(f)})
	}
	if node.ProvisionState != provision.Active {
		return fields
	}
	fields = append(fields, nodespec.Field{Path: "/protected", Value: true})
	if f.RunsWantedImage() && f.Contents().Deployment.Settings != nil {
		fields = append(fields, nodespec.Source(f.Spec().Image)...)
	}
	return fields
}

// hasTag lets a tag of release 1 be once some node names the repository, which is all that it takes
// to stop a fork. So an upgrade does not patch every node.
func hasTag(f *facts.Facts, wanted journal.Tag) bool {
	if f.Tag != nil && f.Tag.Repository == "" && !f.MustClaim {
		wanted.Repository = ""
	}
	return reflect.DeepEqual(&wanted, f.Tag)
}
