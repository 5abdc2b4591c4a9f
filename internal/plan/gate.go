package plan

import (
	"cmp"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/inventory"
)

// gate decides whether the step that the route needs may be sent now.
func (s *Situation) gate(step *Step) Decision {
	r := &s.Record
	step = s.drainFirst(s.unshieldFirst(step.need(s.Node)))
	did := &r.Did
	if step.lasts() {
		did = &r.DidWork
	}
	if *did != "" && *did == step.signature() {
		s.fail(step.stage, strings.TrimSuffix("Ironic accepted "+string(step.Action)+", but it did not take effect: "+step.Detail, ": "))
	}
	*did, r.Did = "", ""
	step.opens = step.Change != "" && r.Outage == nil && s.inService()
	if d := s.withhold(step); d != nil {
		d.Withheld = step
		return *d
	}
	step.Journaled, step.Guarded = s.mustJournal(step), mustGuard(step)
	return Decision{Reason: StepsPlanned, Message: "next: " + string(step.Action), Step: step}
}

func (s *Situation) inService() bool {
	return stateOf(s.Node).phase.holdsSystem() || s.contents().InUse
}

// drainFirst puts the drain hook before a step that takes a running host down.
func (s *Situation) drainFirst(step *Step) *Step {
	outage := s.Record.Outage
	if !s.Drain || step.Change == "" || !s.inService() || s.power() == "off" || outage != nil && outage.Drained {
		return step
	}
	drain := step.first(newStep(drift.Drain, drift.Disruptive, DrainFailed, "run the drain hook"))
	drain.stage = DrainFailed
	return drain
}

func (s *Situation) withhold(step *Step) *Decision {
	r := &s.Record
	if s.attemptsSpent(step.stage) {
		return &Decision{Reason: step.stage, Message: s.describeFailure(step.stage), Since: r.Trouble.Since}
	}
	if d := s.withholdForbidden(step); d != nil {
		return d
	}
	if d := cmp.Or(s.withholdRepair(step), s.withholdForNode(step)); d != nil {
		return d
	}
	d := s.authorise(step)
	if objection := s.preflight(step); objection != "" {
		return &Decision{Reason: DeployWouldFail, Message: "Ironic objects to what would follow, so it stays as it is: " + objection, Grant: cmp.Or(d, &Decision{}).Grant}
	}
	if d != nil {
		return d
	}
	if d := s.withholdDeployment(step); d != nil {
		return d
	}
	if s.LoginsSpent && (step.lasts() || step.effect.Login != "") {
		return &Decision{Reason: BMCLoginRefused, Message: "the BMC refuses the credentials " + s.spec().BMC.CredentialsName + ", which Ironic needs"}
	}
	if r.Trouble.Failures[string(step.stage)] > 0 && s.Now.Before(r.Trouble.RetryAt) {
		return &Decision{Reason: Retrying, Message: s.describeFailure(step.stage), Since: r.Trouble.Since, Wake: r.Trouble.RetryAt}
	}
	if busy := r.Busy; busy != nil && s.Now.Before(busy.Until) {
		d := &Decision{Reason: InProgress, Message: "Ironic has not taken " + string(step.Action) + ": " + busy.Message, Since: instant(busy.Since), Wake: busy.Until}
		if s.Now.Sub(busy.Since) >= overdueAtRest {
			d.Reason = IronicBusy
		}
		return d
	}
	return nil
}

// withholdForNode holds back what would go wrong for the way that Ironic has the node.
func (s *Situation) withholdForNode(step *Step) *Decision {
	reuses := step.Action == drift.Provide || step.needs.Scope >= disks.System
	switch {
	case s.selfParent != "" && len(step.Changes) > 0:
		return &Decision{Reason: SelfParent, Message: "no node is created or changed while the node " + s.selfParent + " is its own parent"}
	case s.Node != nil && s.Node.Retired && reuses && (s.spec().State == inventory.Active || s.spec().State == inventory.Available):
		return &Decision{Reason: NodeRetired, Message: "someone has marked its node as retired in Ironic, which keeps it from being used again"}
	}
	return nil
}

// withholdDeployment keeps a host up, and a machine untouched, unless its deployment can follow.
func (s *Situation) withholdDeployment(step *Step) *Decision {
	spec := s.spec()
	if s.Secrets.RamdiskLacks && step.provisions() && step.Touches() && !stateOf(s.Node).inTransition() {
		return &Decision{Reason: SecretUnreadable, Message: s.Secrets.Missing}
	}
	destroys := step.needs.Scope >= disks.System || step.needs.Scope == disks.Interruption && s.contents().InUse
	if spec.State != inventory.Active || spec.ExternallyProvisioned || !destroys || stateOf(s.Node).inTransition() {
		return nil
	}
	switch {
	case s.Secrets.Missing != "":
		return &Decision{Reason: SecretUnreadable, Message: s.Secrets.Missing}
	case s.Image.Forbidden != "":
		return &Decision{Reason: ImageForbidden, Message: s.Image.Forbidden}
	case !s.inService() && !step.Spends() && (spec.Image == nil || spec.Image.OCIAuthSecretName == ""):
		// Ironic's own error says enough, except for a registry login that it cannot use.
		return nil
	case s.Image.Unreachable != "":
		return &Decision{Reason: ImageUnreachable, Message: s.Image.Unreachable, CheckImage: s.Image.Due, Wake: s.Image.DueAt}
	case s.Image.Due:
		return &Decision{Reason: InProgress, Message: "looking for the image", CheckImage: true}
	}
	return nil
}

// mustGuard reports whether a change to the node since it was read could make the step harmful.
func mustGuard(step *Step) bool {
	return step.Touches() || step.Action == drift.Delete || step.provisions() && step.Action != drift.Manage
}

// mustJournal reports whether an agent that knew nothing of the step could go wrong.
func (s *Situation) mustJournal(step *Step) bool {
	r := &s.Record
	switch {
	case step.Risk != drift.Safe, step.Spends(), step.opens, r.Trouble.Failures[string(step.stage)] > 0, r.Lost:
		return true
	case step.Action == drift.Adopt, step.Action == drift.Delete, step.Action == drift.Release:
		return true
	}
	// A node that leaves available unexplained may have been deployed.
	return step.provisions() && (s.Node.ProvisionState == available || r.Inspection.Asked)
}
