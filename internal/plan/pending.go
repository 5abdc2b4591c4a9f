package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan/disks"
)

// expired reports whether a step can no longer arrive.
func (s *Situation) expired(p *journal.Pending) bool { return !s.Now.Before(p.Expires.Add(stepGrace)) }

// observePending follows the step that may be under way, and reports whether it explains the
// node's state.
func (s *Situation) observePending() bool {
	r, node := &s.Record, s.Node
	p := r.Pending
	switch {
	case p == nil:
		return false
	case verbs[p.Action] != "":
		return s.observeVerb(*p)
	case powers(p.Action) && (p.Accepted || node.TargetPowerState != "" || !node.UpdatedAt.Equal(p.UpdatedAt)):
		// Any trace counts as sent, so that no reboot happens twice.
		if node.TargetPowerState != "" || node.Reservation != "" {
			break
		}
		r.Pending = nil
		if node.LastError != "" {
			s.failStep(p, node.LastError)
		} else {
			s.succeed(p)
		}
	case p.Action == drift.Enrol, p.Ending == nil && !p.Accepted && s.shows(p):
		r.Pending = nil
		s.succeed(p)
	case s.expired(p):
		r.Pending = nil
	}
	return false
}

// shows reports whether a step that lost its answer is seen to have been made.
func (s *Situation) shows(p *journal.Pending) bool {
	return p.Action == drift.AddPort && p.BootMAC != "" && portOf(s.Node, p.BootMAC) != nil
}

// reach says, for each verb, where it ends when all goes well and which phases it passes through.
var reach = map[drift.Action]struct {
	goals  []string
	phases []phase
}{
	drift.Manage:   {[]string{manageable}, []phase{verifying}},
	drift.Inspect:  {[]string{manageable}, []phase{inspecting}},
	drift.Provide:  {[]string{available}, []phase{cleaning}},
	drift.Clean:    {[]string{manageable}, []phase{cleaning}},
	drift.Deploy:   {[]string{active}, []phase{deploying}},
	drift.Undeploy: {[]string{available}, []phase{deleting, cleaning}},
	drift.Adopt:    {[]string{active}, []phase{adopting}},
	drift.Service:  {[]string{active}, []phase{servicing}},
	drift.Abort:    {[]string{cleanFailed, inspectFailed, active}, []phase{cleaning, inspecting}},
}

func (s *Situation) observeVerb(p journal.Pending) bool {
	r, node, now := &s.Record, s.Node, stateOf(s.Node)
	// Cleaning leaves a node that Ironic calls retired in manageable.
	done := slices.Contains(reach[p.Action].goals, node.ProvisionState) || p.Erases && node.Retired && node.ProvisionState == manageable
	moved := movedFrom(node, p.State, p.Stamp)
	if !moved && !p.Arrived && (!p.Accepted || now.inTransition()) {
		if s.expired(&p) {
			r.Pending = nil
		}
		return false
	}
	offCourse := !done && !slices.Contains(reach[p.Action].phases, now.phase)
	rebuilt := done && now.phase.holdsSystem() && !s.deployedAs(cmp.Or(p.Deployment, s.contents().Deployment))
	if offCourse || rebuilt {
		// Someone else has been at work, before our step or after it.
		s.oweWipeIf(p.Erases && !now.phase.holdsSystem() && now.phase != deploying)
		r.Pending = nil
		if p.Action == drift.Deploy && !now.phase.holdsSystem() && !p.Arrived {
			s.doubtContents()
		}
		return false
	}
	if !p.Arrived {
		p.Arrived = true
		s.arrive(&p)
	}
	for _, step := range append([]string{node.Step}, node.CleanSteps...) {
		if now.phase == cleaning && now.inTransition() && step != "" && !slices.Contains(p.Ran, step) {
			p.Ran = append(slices.Clone(p.Ran), step)
		}
	}
	r.Pending = &p
	// Ironic writes last_error just before it lets the lock go.
	if now.pace != stable && now.pace != failed || node.Reservation != "" {
		return true
	}
	r.Pending = nil
	// A Redfish BIOS step that fails leaves its node manageable, with a fault.
	if done && (p.Action != drift.Clean || node.Fault == "") {
		s.succeed(&p)
	} else if !s.lostPin(&p) {
		if p.Stage == string(UndeployFailed) && now.phase == cleaning {
			// The undeploy itself is done, and its cleaning is the first of the attempts at that.
			p.Stage = string(CleanFailed)
		}
		s.failStep(&p, cmp.Or(node.LastError, "the node went to "+node.ProvisionState))
	}
	r.Counted = failureKey(node)
	return true
}

// lostPin takes in a deployment for which the ramdisk found no disk. It reports whether that was
// for a pin of ours on an empty machine, which is no failure: the next one goes without.
func (s *Situation) lostPin(p *journal.Pending) bool {
	if p.Action != drift.Deploy || !strings.Contains(s.Node.LastError, "No suitable device was found") {
		return false
	}
	s.tell(disks.NoDiskFound{})
	if p.Pin == "" {
		return false
	}
	s.Record.Pin, s.Record.BadPin = "", p.Pin
	return s.contents().Kind == disks.Empty
}

func (s *Situation) oweWipeIf(owed bool) {
	if owed {
		s.tell(disks.OwesWipe(true))
	}
}
