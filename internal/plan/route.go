package plan

import (
	"cmp"
	"errors"
	"reflect"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/inventory"
)

var (
	errOffline      = errors.New("online is false")
	errListingDisks = errors.New("listing its disks")
	errDeployOwed   = errors.New("a deployment has begun to write its disk and did not finish, so what it would boot is not to be trusted")
)

// route returns the next step on the way to the goal, or nil at the goal. It knows nothing of
// grants, attempts or limits.
func (s *Situation) route() (*Step, error) {
	if s.Node == nil {
		if s.learningRoot() {
			return nil, errListingDisks
		}
		return s.enrol()
	}
	if s.Node.ProvisionState == serviceFailed && s.Record.Outage != nil && s.power() == "off" && drift.WantedPower(s.spec()) != "off" {
		// The failure has left the machine off, and it need not stay so while the host is stuck.
		return s.asRepair(powerOn("after the failed servicing")), nil
	}
	if step, err := s.mend(); step != nil || err != nil {
		return step, err
	}
	switch s.Node.ProvisionState {
	case enroll:
		step := verb(drift.Manage, drift.Safe, VerifyFailed, "let Ironic verify the BMC")
		step.effect.Login = shortVersion(s.tag.Login)
		return step, nil
	case manageable:
		return s.fromManageable()
	case available:
		return s.fromAvailable()
	case active, serviceFailed:
		return s.fromActive()
	}
	step := s.wayOut()
	if step.Action == drift.Undeploy {
		return s.undeploy(step.stage)
	}
	return step, nil
}

// wayOut returns the verb that leaves a failed state, or nil if only a person should.
func (s *Situation) wayOut() *Step {
	stage := stateOf(s.Node).stage
	if t := s.Record.Trouble; t.Stage == string(SettingsFailed) || stage == CleanFailed && t.Stage == string(DeployFailed) {
		stage = Reason(t.Stage)
	}
	switch s.Node.ProvisionState {
	case enroll, inspectFailed, cleanFailed, adoptFailed:
		return verb(drift.Manage, drift.Safe, stage, "leave "+s.Node.ProvisionState)
	case deployFailed:
		return s.undeployAsItIs(DeployFailed)
	case undeployError:
		return s.undeployAsItIs(cmp.Or(Reason(s.Record.Trouble.Stage), UndeployFailed))
	}
	return nil
}

func (s *Situation) adopts() bool {
	return s.Record.WasActive || s.spec().State == inventory.Active && s.spec().ExternallyProvisioned
}

// deployable reports whether the host asks for a deployment of ours.
func (s *Situation) deployable() bool {
	spec := s.spec()
	return spec.State == inventory.Active && !spec.ExternallyProvisioned && drift.WantedPower(spec) != "off"
}

func (s *Situation) cleaningConfigured() bool {
	return s.spec().AutomatedCleaningMode != inventory.CleanDisabled
}

// mustErase reports whether the goal cannot be reached without cleaning every disk first.
func (s *Situation) mustErase() bool {
	spec, contents := s.spec(), s.contents()
	switch {
	case s.Record.Disks.WipeOwed():
		return true
	case spec.State == inventory.Retired:
		return s.cleaningConfigured() && contents.Erased == ""
	case spec.State != inventory.Active:
		// Its undeploy could not clean.
		return s.cleaningConfigured() && s.Capabilities.CleansManually() && contents.Kind == disks.RootEmpty && s.Record.Disks.Operating()
	}
	return s.deployable() && spec.Reimage == inventory.ReimageFull && contents.Kind != disks.Empty
}

// cleansOnTheWay reports whether the node is cleaned as it next becomes available.
func (s *Situation) cleansOnTheWay() bool {
	if s.mustErase() {
		return true
	}
	if !s.cleaningConfigured() || s.Record.Provided || s.contents().Erased != "" {
		return false
	}
	// On the way to a deployment, only a machine that is new to us is cleaned unasked.
	return s.spec().State != inventory.Active || s.contents().Kind == disks.Empty && s.Node != nil && s.Node.ProvisionState == manageable
}

func (s *Situation) fromManageable() (*Step, error) {
	goal := s.spec().State
	if s.adopts() {
		return s.adopt()
	}
	if goal == inventory.Retired {
		if s.mustErase() {
			return s.provide()
		}
		return s.finishRetirement(), nil
	}
	if step, err := s.inspect(); step != nil || err != nil {
		return step, err
	}
	if step, err := s.configureIdle(); step != nil || err != nil {
		return step, err
	}
	if goal == inventory.Manageable && !s.mustErase() {
		return s.finish(), nil
	}
	if _, err := s.deployment(); err != nil && s.deployable() {
		return nil, err
	}
	return s.provide()
}

func (s *Situation) fromAvailable() (*Step, error) {
	goal := s.spec().State
	if goal == inventory.Retired && !s.mustErase() {
		return s.finishRetirement(), nil
	}
	detour, err := s.fromManageableOnly()
	if err != nil {
		return nil, err
	}
	if detour != nil || goal == inventory.Manageable {
		step := verb(drift.Manage, drift.Safe, VerifyFailed, "leave available")
		if detour != nil {
			step = detour.first(step)
		}
		return step, nil
	}
	if s.learningRoot() {
		return nil, errListingDisks
	}
	if s.deployable() {
		return s.deploy()
	}
	if step := s.finish(); step != nil || goal != inventory.Active {
		return step, nil
	}
	return nil, errOffline
}

// fromManageableOnly returns the step for whose sake an available node must go back.
func (s *Situation) fromManageableOnly() (*Step, error) {
	switch {
	case s.adopts():
		return s.adopt()
	case s.mustErase():
		return s.provide()
	}
	if step, err := s.inspect(); step != nil || err != nil {
		return step, err
	}
	return s.configureIdle()
}

func (s *Situation) fromActive() (*Step, error) {
	spec := s.spec()
	if spec.State != inventory.Active {
		return s.undeploy(UndeployFailed)
	}
	if s.deployable() && s.wantsReimage() {
		// Nothing is taken down for a deployment that this Ironic cannot make.
		if _, err := s.deployment(); err != nil {
			return nil, err
		}
		if _, err := s.inspect(); err != nil {
			return nil, err
		}
		if _, err := s.configureIdle(); err != nil {
			return nil, err
		}
		return s.undeploy(UndeployFailed)
	}
	if step, err := s.service(); step != nil || err != nil {
		return step, err
	}
	if s.Node.ProvisionState == serviceFailed {
		return s.leaveServiceFailed()
	}
	return s.finish(), nil
}

// demandsReimage reports whether the host asks for another image or other volumes than it has.
func (s *Situation) demandsReimage() bool {
	return s.deployable() && (!s.runsWantedImage() || s.raidDiffers() && s.contents().Deployment.Settings != nil)
}

// wantsReimage reports whether the deployment is to be replaced: on demand, or for a lesser
// difference if someone has granted that very one.
func (s *Situation) wantsReimage() bool {
	if s.demandsReimage() {
		return true
	}
	if !s.Record.Disks.Operating() && len(s.grants().Tokens) == 0 || len(s.awaitingReimage(s.findings())) == 0 {
		return false
	}
	_, missing := s.permit(s.routeCost())
	return missing == nil
}

// finish is what remains in the goal's state: power, then the node's own records.
func (s *Situation) finish() *Step {
	if changes := changesFor(s.Node, s.restingFields()); len(changes) == 1 && changes[0].Path == "/protected" {
		return s.asRepair(update(changes))
	} else if len(changes) > 0 {
		return update(changes)
	}
	return cmp.Or(s.mendPower(), s.ejectRamdisk())
}

func (s *Situation) restingFields() []nodespec.Field {
	node := s.Node
	var fields []nodespec.Field
	// Most tags are as they should be, which this shows without encoding them.
	if tag := s.wantedTag(); !s.hasTag(tag) {
		fields = append(fields, nodespec.Field{Path: journal.TagPath, Value: tag})
	}
	if node.DriverInfo["fast_track"] == ourFastTrack && s.DriverInfo["fast_track"] == nil {
		fields = append(fields, nodespec.Field{Path: fastTrackPath})
	}
	if node.AutomatedClean != nil && !s.Capabilities.CleansManually() {
		fields = append(fields, nodespec.Field{Path: "/automated_clean", Value: s.cleaningConfigured()})
	}
	if node.ProvisionState != active {
		return fields
	}
	fields = append(fields, nodespec.Field{Path: "/protected", Value: true})
	if s.runsWantedImage() && s.contents().Deployment.Settings != nil {
		fields = append(fields, nodespec.Source(s.spec().Image)...)
	}
	return fields
}

// hasTag lets a tag of release 1 be once some node names the repository, which is all that it takes
// to stop a fork. So an upgrade does not patch every node.
func (s *Situation) hasTag(wanted journal.Tag) bool {
	if s.tag != nil && s.tag.Repository == "" && !s.unclaimed {
		wanted.Repository = ""
	}
	return reflect.DeepEqual(&wanted, s.tag)
}
