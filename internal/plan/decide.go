package plan

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/inventory"
)

// Decide updates the situation's record from what was observed, and picks at most one step.
func Decide(s *Situation) Decision {
	s.tag, s.tagErr, s.loginRefused, s.questions = nil, nil, false, nil
	if s.Node != nil {
		s.tag, s.tagErr = journal.ReadTag(s.Node)
	}
	var d Decision
	if s.Sending || !s.recallError() {
		d = s.underWay()
	} else {
		s.observe()
		d = s.decide()
		if s.declared() && s.ours() && AtRest(s.Node) && !s.unread() {
			// The forecast names the root disk, wherever on its way the host stands.
			s.learningRoot()
		}
	}
	d.Record, d.LoginRefused, d.Questions = s.Record, s.loginRefused, s.questions
	d.Verdict = cmp.Or(d.Verdict, d.Reason.Verdict())
	d.Remedy = cmp.Or(d.Remedy, d.Reason.Remedy())
	return d
}

func because(reason Reason, format string, args ...any) Decision {
	return Decision{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func (c Cause) decision() Decision { return Decision{Reason: c.Reason, Message: c.Message} }

// decide goes through what can stand in a host's way, the weightiest first.
func (s *Situation) decide() Decision {
	switch {
	case s.Host == nil:
		return s.decideUndeclared()
	case len(s.Host.Errors) > 0:
		problem := s.Host.Errors[0]
		return because(InvalidHost, "%s:%d: %s", problem.File, problem.Line, problem.Message)
	case s.tagErr != nil:
		return because(TagUnreadable, "%v", s.tagErr)
	case s.Leaving:
		return s.decideLeaving()
	case s.Record.Ended != nil:
		return s.decideEnded()
	case s.Conflict != nil:
		return s.Conflict.decision()
	case s.tag != nil && !s.ours() && s.tag.Site != "":
		return because(ClaimedElsewhere, "its node belongs to the site %s", s.tag.Site)
	case s.Node != nil && s.Node.Parent == s.Node.UUID:
		return because(SelfParent, "its node is its own parent, as the Ironic of Debian 13 makes each node that is patched")
	}
	if step := s.shield(); step != nil {
		return s.gate(step)
	}
	if d, held := s.decideHold(); held {
		return d
	}
	if s.ours() && !s.lockedOrUnsettled() {
		// Ironic neither deletes a protected node, nor lets one be changed while it works on it.
		atWork := stateOf(s.Node).inTransition()
		switch goal := s.spec().State; {
		case goal == inventory.Abandoned && (!atWork || !s.Node.Protected):
			return s.gate(s.asStop(s.abandon()))
		case atWork && strings.HasPrefix(s.Node.MaintenanceReason, maintenancePrefix+abandonedPrefix):
			// In maintenance, the work would neither go on nor time out.
			return s.gate(clearMaintenance(UpdateFailed))
		case goal == inventory.Released && !atWork:
			return s.gate(s.release())
		}
	}
	if d, moving := s.decideMoving(); moving {
		return d
	}
	if s.Node != nil && !s.ours() {
		return s.decideForeign()
	}
	if d, stopped := s.decideUnverified(); stopped {
		return d
	}
	if s.Node == nil && s.Record.Node != "" && !s.Record.Owned && !s.spec().TakeOver {
		return because(NodeVanished, "its node %s, which we did not own, is gone from Ironic", s.Record.Node)
	}
	return s.decideOwned()
}

// lockedOrUnsettled reports whether a write would be refused, or could cross one of ours.
func (s *Situation) lockedOrUnsettled() bool {
	p := s.Record.Pending
	return stateOf(s.Node).pace == locked || s.Node.TargetPowerState != "" || p != nil && !p.Arrived || s.Awaited
}

func (s *Situation) decideUndeclared() Decision {
	r := s.Record
	if s.Unparsed[r.File] && r.Ended == nil {
		return because(FileUnreadable, "%s, which declared this host, cannot be parsed", r.File)
	}
	if s.Node == nil {
		return Decision{}
	}
	d := because(Undeclared, "no host declares this node, which is in %s and is left alone", s.Node.ProvisionState)
	if since, deadline := s.deadline(); stateOf(s.Node).inTransition() && !s.Now.Before(deadline) {
		d.Message = fmt.Sprintf("no host declares this node, which is overdue in %s", s.Node.ProvisionState)
		d.Since = since
	}
	return d
}

func (s *Situation) decideLeaving() Decision {
	if !s.ours() {
		// It no longer counts against this site's limits.
		s.Record.Outage, s.Record.Labels = nil, nil
		return Decision{}
	}
	if d, moving := s.decideMoving(); moving {
		d.Step = nil
		return d
	}
	return s.gate(s.handOver())
}

// decideForeign is for a node that someone else made.
func (s *Situation) decideForeign() Decision {
	node, now, spec := s.Node, stateOf(s.Node), s.spec()
	claims := spec.TakeOver || s.tag != nil
	if claims && spec.State == inventory.Abandoned {
		return s.gate(s.takeOver())
	}
	if d, stopped := s.decideUnverified(); stopped {
		return d
	}
	switch {
	case claims:
		return s.gate(s.takeOver())
	case now.pace == failed || failedVerification(node):
		return Decision{Reason: now.stage, Since: s.Record.Clock.Since, Withheld: s.wayOut(),
			Message: fmt.Sprintf("the node is in %s: %s", node.ProvisionState, s.lastError()),
			Remedy:  "We do not own this node. Recover it through its owner, or set takeOver: true."}
	case node.Fault == powerFault:
		return Decision{Reason: PowerFailed, Message: "Ironic cannot read its power: " + clip(node.MaintenanceReason),
			Remedy: "Check that Ironic can reach the BMC, and has the right password."}
	case now.pace == unlisted || now.pace == paused:
		return s.handsOff()
	case spec.State.Ends():
		return because(NotOwned, "it is to be %s, but its node is not ours", spec.State)
	}
	if part := s.unreadPart(anyPart); part != "" {
		return because(BMCPartial, "%s", part)
	}
	if findings := s.findings(); len(findings) > 0 {
		return because(Watched, "it differs in %s, and its node is not ours to mend", codesOf(findings))
	}
	return Decision{}
}

func (s *Situation) handsOff() Decision {
	d := because(HandsOff, "the node is in %s, which someone asked Ironic for", s.Node.ProvisionState)
	if stateOf(s.Node).pace == unlisted {
		d.Message = fmt.Sprintf("the node is in %q, a state that this metalsync does not know", clip(s.Node.ProvisionState))
	}
	d.Since = s.Record.Clock.Since
	return d
}
