package plan

import (
	"time"

	"github.com/metalsync/metalsync/drift"
)

// Ironic's provision states that decisions name.
const (
	enroll        = "enroll"
	manageable    = "manageable"
	available     = "available"
	active        = "active"
	inspectFailed = "inspect failed"
	cleanFailed   = "clean failed"
	deployFailed  = "deploy failed"
	undeployError = "error"
	adoptFailed   = "adopt failed"
	serviceFailed = "service failed"
	waitCallBack  = "wait call-back"
)

// phase groups the states that one verb passes through, its failed state included.
type phase int

const (
	noPhase phase = iota
	verifying
	idle
	inspecting
	cleaning
	deploying
	adopting
	running
	servicing
	rescuing
	deleting
)

// pace says what moves a node out of a state.
type pace int

const (
	// unlisted is a state that the table lacks. It means hands off.
	unlisted pace = iota
	stable
	failed
	// locked states are left only when the conductor's worker ends.
	locked
	// waiting states are left when the ramdisk calls back, or on a verb.
	waiting
	// paused states were asked for by a person, who must also end them.
	paused
)

type state struct {
	phase phase
	pace  pace
	// overdue is the default time that a step may take in this state.
	overdue time.Duration
	// stage is what has failed, if the node fails or is overdue here.
	stage Reason
}

var states = map[string]state{
	enroll:      {verifying, stable, 0, VerifyFailed},
	"verifying": {verifying, locked, 10 * time.Minute, VerifyFailed},
	manageable:  {idle, stable, 0, ""},
	available:   {idle, stable, 0, ""},

	"inspecting":   {inspecting, locked, 30 * time.Minute, InspectFailed},
	"inspect wait": {inspecting, waiting, 45 * time.Minute, InspectFailed},
	inspectFailed:  {inspecting, failed, 0, InspectFailed},

	"cleaning":   {cleaning, locked, time.Hour, CleanFailed},
	"clean wait": {cleaning, waiting, time.Hour, CleanFailed},
	"clean hold": {cleaning, paused, 0, ""},
	cleanFailed:  {cleaning, failed, 0, CleanFailed},

	"deploying":   {deploying, locked, 30 * time.Minute, DeployFailed},
	waitCallBack:  {deploying, waiting, time.Hour, DeployFailed},
	"deploy hold": {deploying, paused, 0, ""},
	deployFailed:  {deploying, failed, 0, DeployFailed},

	"adopting":  {adopting, locked, 10 * time.Minute, AdoptFailed},
	adoptFailed: {adopting, failed, 0, AdoptFailed},

	active: {running, stable, 0, ""},

	"servicing":    {servicing, locked, 2 * time.Hour, SettingsFailed},
	"service wait": {servicing, waiting, 2 * time.Hour, SettingsFailed},
	"service hold": {servicing, paused, 0, ""},
	serviceFailed:  {servicing, failed, 0, SettingsFailed},

	"rescuing":        {rescuing, locked, 30 * time.Minute, RescueFailed},
	"rescue wait":     {rescuing, waiting, time.Hour, RescueFailed},
	"rescue":          {rescuing, paused, 0, ""},
	"unrescuing":      {rescuing, locked, 30 * time.Minute, RescueFailed},
	"rescue failed":   {rescuing, failed, 0, RescueFailed},
	"unrescue failed": {rescuing, failed, 0, RescueFailed},

	"deleting":    {deleting, locked, 30 * time.Minute, UndeployFailed},
	undeployError: {deleting, failed, 0, UndeployFailed},
}

const (
	// overdueAtRest bounds a lock or a power change outside any transition.
	overdueAtRest = 30 * time.Minute
	// overdueErase bounds a full erase for as long as the ramdisk keeps calling back.
	overdueErase = 72 * time.Hour
)

func (s state) inTransition() bool { return s.pace == locked || s.pace == waiting }

// holdsSystem reports whether a node in this phase has a deployment that was completed.
func (p phase) holdsSystem() bool { return p == running || p == servicing || p == rescuing }

func stateOf(node *drift.Node) state {
	if node == nil {
		return state{}
	}
	return states[node.ProvisionState]
}

// AtRest reports whether nothing is being done to a node's machine, so that a reading of it lasts.
func AtRest(node *drift.Node) bool {
	return node == nil || !stateOf(node).inTransition() && node.TargetPowerState == ""
}
