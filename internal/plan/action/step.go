package action

import (
	"cmp"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/disks"
)

// Step is one write, as data. Whoever sends it makes no choice.
type Step struct {
	drift.Step

	// Changes are those of an enrolment, an update or a release.
	Changes []nodespec.Change
	// Port or Group is as it should become.
	Port  drift.Port
	Group drift.PortGroup
	// Verb is the target of a provision or power request, and Steps go with it.
	Verb   string
	Steps  []nodespec.Step
	Traits []string
	RAID   map[string]any
	// Text is the reason for maintenance, and On the state of secure boot.
	Text string
	On   bool

	// Stage is the budget of attempts that a failure is counted in.
	Stage drift.Reason
	// Change names the rollout that the step belongs to, if it can take a host out of service.
	Change string
	// Needs is what must be permitted: the cost of this step, or of the one that it prepares.
	Needs  disks.Cost
	Effect journal.Effect
	// Prepares is the step that this one is for, if it is only a preparation.
	Prepares *Step
	// BootsRamdisk marks a servicing that needs the ramdisk, or its preparation.
	BootsRamdisk bool
	// MayRepeat marks a step that can be needed twice running although it took effect.
	MayRepeat bool

	Clearance
}

// Clearance is what the authorise stage adds to a step.
type Clearance struct {
	// Permit is the kernel's permission to send the step.
	Permit disks.Permit
	// Journaled steps are pushed to the journal before they are sent.
	Journaled bool
	// Guarded steps are safe only for the node as it was decided on, so it is read again first.
	Guarded bool
	// BeginsOutage is set on the step that takes a host out of service.
	BeginsOutage bool
	// Follows is set by the limit stage, if that host goes after a soak or a promotion.
	Follows bool
	// Unvalidated marks a step that waits for Ironic to validate the node.
	Unvalidated bool
}

// New returns a step with the verb of its action.
func New(a drift.Action, risk drift.Risk, stage drift.Reason, detail string) *Step {
	return &Step{Step: drift.Step{Action: a, Risk: risk, Detail: detail}, Verb: Of(a).Verb, Stage: stage}
}

// Update returns the step that patches a node.
func Update(changes ...nodespec.Change) *Step {
	names := make([]string, len(changes))
	for i, change := range changes {
		names[i] = nodespec.FieldName(change.Path)
	}
	step := New(drift.Update, drift.Safe, drift.ReasonUpdateFailed, strings.Join(names, ", "))
	step.Changes = changes
	return step
}

// Request is how the step is sent.
func (s *Step) Request() Request { return Of(s.Action).Request }

// Touches reports whether the step acts on the machine, and not only on Ironic's records.
func (s *Step) Touches() bool { return s.Risk != drift.Safe && s.Action != drift.Drain }

// DependsOnMachine reports whether the step is safe only for the machine as it was last read. The
// end of maintenance starts Ironic's power sync.
func (s *Step) DependsOnMachine() bool { return s.Touches() || s.Action == drift.ClearMaintenance }

// Spends reports whether beginning the step starts a granted operation.
func (s *Step) Spends() bool { return s.Permit.Token() != "" }

// Wipes reports whether that operation counts against limits.wipesPerHour.
func (s *Step) Wipes() bool { return s.Spends() && s.Needs.Scope != disks.Stop }

// Cost is what the kernel says that the step can lose on a node.
func (s *Step) Cost(node *drift.Node) disks.Cost {
	return disks.CostOf(disks.Request{Action: s.Action, Verb: s.Verb, Steps: s.Steps}, node)
}

// PricedOn raises Needs to the step's cost on a node.
func (s *Step) PricedOn(node *drift.Node) *Step {
	s.Needs = s.Needs.And(s.Cost(node))
	return s
}

// PreparedBy returns the preparation, made to wait for whatever this step waits for. So a node is
// not unprotected, say, for an undeploy that nobody has granted.
func (s *Step) PreparedBy(preparation *Step) *Step {
	preparation.Stage, preparation.Change, preparation.Prepares = s.Stage, s.Change, cmp.Or(s.Prepares, s)
	preparation.Needs, preparation.BootsRamdisk = s.Needs, s.BootsRamdisk
	return preparation
}

// Requiring returns the update that gives a node the fields that the step needs, or the step if it has them.
func (s *Step) Requiring(node *drift.Node, fields ...nodespec.Field) *Step {
	if changes := nodespec.Changes(node, fields); len(changes) > 0 {
		prepared := nodespec.Apply(*node, changes)
		return s.PricedOn(&prepared).PreparedBy(Update(changes...))
	}
	return s.PricedOn(node)
}

// Signature is equal for two steps that would do the same.
func (s *Step) Signature() string {
	paths := make([]string, len(s.Changes))
	for i, change := range s.Changes {
		paths[i] = change.Path
		// Other values may hold secrets, and the journal holds no plain hash of one.
		if change.Path == journal.TagPath || change.Path == "/name" || change.Path == "/automated_clean" {
			paths[i] += nodespec.Text(change.Value)
		}
	}
	return journal.Digest(s.Action, s.Verb, s.Detail, paths, s.Port.MAC, s.Effect.Token)
}

// Result is what came of sending a step.
type Result int

// The results.
const (
	Accepted Result = iota
	// NotSent is for a step that expired or found the node changed. It costs no attempt.
	NotSent
	// TurnedAway is a lock, a lack of workers or an outage. It costs no attempt either.
	TurnedAway
	// Unsure is a request that may or may not have been applied.
	Unsure
	Refused
)

// Outcome is a Result with Ironic's or the hook's words.
type Outcome struct {
	Result  Result
	Message string
	At      time.Time
}
