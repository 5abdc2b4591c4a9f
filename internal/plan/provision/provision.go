// Package provision is the table of Ironic's provision states. No step is taken in a state that it lacks.
package provision

import (
	"slices"
	"time"

	"github.com/metalsync/metalsync/drift"
)

// The states that decisions name, spelt as Ironic does.
const (
	Enroll        = "enroll"
	Manageable    = "manageable"
	Available     = "available"
	Active        = "active"
	InspectFailed = "inspect failed"
	CleanFailed   = "clean failed"
	DeployFailed  = "deploy failed"
	UndeployError = "error"
	AdoptFailed   = "adopt failed"
	ServiceFailed = "service failed"
	WaitCallBack  = "wait call-back"
	Rescue        = "rescue"
	RescueWait    = "rescue wait"
	RescueFailed  = "rescue failed"
)

// PowerFault is the fault of a node whose power Ironic cannot read.
const PowerFault = "power failure"

// Phase groups the states that one verb passes through, its failed state included. Phases have no order.
type Phase uint8

// The phases. NoPhase is that of no node, and of a state that the table lacks.
const (
	NoPhase Phase = iota
	Verifying
	Idle
	Inspecting
	Cleaning
	Deploying
	Adopting
	Running
	Servicing
	Rescuing
	Deleting
)

// In reports whether the phase is one of some.
func (p Phase) In(phases ...Phase) bool { return slices.Contains(phases, p) }

// HoldsSystem reports whether a node in this phase has a finished deployment.
func (p Phase) HoldsSystem() bool { return p.In(Running, Servicing, Rescuing) }

// HasDeployment reports whether a node in this phase has a deployment, finished or not.
func (p Phase) HasDeployment() bool { return p.HoldsSystem() || p.In(Deploying, Adopting, Deleting) }

// BeforeCleaning reports whether a new node can reach this phase with its disks untouched.
func (p Phase) BeforeCleaning() bool { return p.In(NoPhase, Verifying, Idle, Inspecting) }

// Kind says what moves a node out of a state.
type Kind uint8

// The kinds.
const (
	// Unlisted is a state that the table lacks.
	Unlisted Kind = iota
	// Stable and Failed states are left on a verb.
	Stable
	Failed
	// Locked states are left only when the conductor's worker ends.
	Locked
	// Waiting states are left when the ramdisk calls back, or on a verb.
	Waiting
	// Paused states were asked for by a person, who must also end them.
	Paused
)

// State is one row of the table.
type State struct {
	Phase Phase
	Kind  Kind
	// Deadline is how long one of Ironic's steps may take here, unless the policy says otherwise.
	Deadline time.Duration
	// Stage is what has failed, if the node fails or is overdue here.
	Stage drift.Reason
}

var states = map[string]State{
	Enroll:      {Verifying, Stable, 0, drift.ReasonVerifyFailed},
	"verifying": {Verifying, Locked, 10 * time.Minute, drift.ReasonVerifyFailed},
	Manageable:  {Idle, Stable, 0, ""},
	Available:   {Idle, Stable, 0, ""},

	"inspecting":   {Inspecting, Locked, 30 * time.Minute, drift.ReasonInspectFailed},
	"inspect wait": {Inspecting, Waiting, 45 * time.Minute, drift.ReasonInspectFailed},
	InspectFailed:  {Inspecting, Failed, 0, drift.ReasonInspectFailed},

	"cleaning":   {Cleaning, Locked, time.Hour, drift.ReasonCleanFailed},
	"clean wait": {Cleaning, Waiting, time.Hour, drift.ReasonCleanFailed},
	"clean hold": {Cleaning, Paused, 0, ""},
	CleanFailed:  {Cleaning, Failed, 0, drift.ReasonCleanFailed},

	"deploying": {Deploying, Locked, 30 * time.Minute, drift.ReasonDeployFailed},
	// Metal3's Ironic waits for 80 minutes, and makes its last try at a network boot after 60.
	WaitCallBack:  {Deploying, Waiting, 85 * time.Minute, drift.ReasonDeployFailed},
	"deploy hold": {Deploying, Paused, 0, ""},
	DeployFailed:  {Deploying, Failed, 0, drift.ReasonDeployFailed},

	"adopting":  {Adopting, Locked, 10 * time.Minute, drift.ReasonAdoptFailed},
	AdoptFailed: {Adopting, Failed, 0, drift.ReasonAdoptFailed},

	Active: {Running, Stable, 0, ""},

	"servicing":    {Servicing, Locked, 2 * time.Hour, drift.ReasonSettingsFailed},
	"service wait": {Servicing, Waiting, 2 * time.Hour, drift.ReasonSettingsFailed},
	"service hold": {Servicing, Paused, 0, ""},
	ServiceFailed:  {Servicing, Failed, 0, drift.ReasonSettingsFailed},

	"rescuing":        {Rescuing, Locked, 30 * time.Minute, drift.ReasonRescueFailed},
	RescueWait:        {Rescuing, Waiting, time.Hour, drift.ReasonRescueFailed},
	Rescue:            {Rescuing, Stable, 0, ""},
	"unrescuing":      {Rescuing, Locked, 30 * time.Minute, drift.ReasonRescueFailed},
	RescueFailed:      {Rescuing, Failed, 0, drift.ReasonRescueFailed},
	"unrescue failed": {Rescuing, Failed, 0, drift.ReasonRescueFailed},

	"deleting":    {Deleting, Locked, 30 * time.Minute, drift.ReasonUndeployFailed},
	UndeployError: {Deleting, Failed, 0, drift.ReasonUndeployFailed},
}

// LockDeadline bounds a lock or a power change outside any transition.
const LockDeadline = 30 * time.Minute

// Named returns the row of a state.
func Named(name string) State { return states[name] }

// Of returns the row of a node's state. The node may be nil.
func Of(node *drift.Node) State {
	if node == nil {
		return State{}
	}
	return states[node.ProvisionState]
}

// InTransition reports whether Ironic leaves the state by itself.
func (s State) InTransition() bool { return s.Kind == Locked || s.Kind == Waiting }

// Ended reports whether the last verb has run its course, well or badly.
func (s State) Ended() bool { return s.Kind == Stable || s.Kind == Failed }

// Unmanaged reports whether only a person may move a node out of the state.
func (s State) Unmanaged() bool { return s.Kind == Unlisted || s.Kind == Paused }

// AtRest reports whether nothing is being done to a node's machine, so that a reading of it lasts.
func AtRest(node *drift.Node) bool {
	return node == nil || !Of(node).InTransition() && node.TargetPowerState == ""
}

// HasFailed includes a failed verification, which has no state of its own: the node returns to enroll.
func HasFailed(node *drift.Node) bool {
	return Of(node).Kind == Failed || node.ProvisionState == Enroll && node.LastError != "" && !node.ProvisionUpdatedAt.IsZero()
}
