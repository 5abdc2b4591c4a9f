package plan

import (
	"maps"
	"slices"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
)

// Topic is something that costs requests of its own, and so is read only when a decision needs it.
type Topic int

// The topics.
const (
	// AboutDisks is answered from the node's inspection, or else by the BMC.
	AboutDisks Topic = iota
	// AboutDeployment is what Ironic's validation says.
	AboutDeployment
	// AboutErrors is the node's history.
	AboutErrors
	// AboutPower is the BMC's word while Ironic is at work.
	AboutPower
	topics
)

// Question asks the engine to find something out.
type Question struct {
	Topic Topic
	// Key changes when an answer would be out of date.
	Key string
	// Optional marks one that only makes a report better, and that no admitted step waits for.
	Optional bool
	// Inspected says that the node's inventory is worth reading.
	Inspected bool
	// Trial is a node to create, validate and delete, where the host's own cannot show the answer.
	Trial []nodespec.Change
}

// Answer is what was found. What could not be read is zero, and Failed says why.
type Answer struct {
	Key    string
	At     time.Time
	Failed string

	Disks []drift.Disk
	// Objections are keyed by kind of interface. Tried says whether those to a trial are known.
	Objections, TrialObjections map[string]string
	Tried                       bool
	Errors                      []LoggedError
	Power                       string
}

// LoggedError is an error in a node's history.
type LoggedError struct {
	At   time.Time
	Text string
}

// answer returns the answer to a question, or asks it. A preview does without.
func (s *Situation) answer(q Question) (Answer, bool) {
	if answer, ok := s.Answers[q.Topic]; ok && answer.Key == q.Key {
		s.consulted[q.Topic] = true
		return answer, true
	}
	s.ask(q)
	return Answer{}, s.Unasked
}

// forgetUnconsulted keeps a report from depending on what this process happened to ask earlier.
func (s *Situation) forgetUnconsulted() {
	if len(s.Answers) > 0 {
		s.Answers = maps.Clone(s.Answers)
		maps.DeleteFunc(s.Answers, func(topic Topic, _ Answer) bool { return !s.consulted[topic] })
	}
}

func (s *Situation) ask(q Question) {
	if !s.Unasked && !slices.ContainsFunc(s.questions, func(other Question) bool { return other.Topic == q.Topic }) {
		s.questions = append(s.questions, q)
	}
}

// The microversions that brought what is asked for.
const (
	historySince   = 78
	inventorySince = 81
	// errorsErasedSince is the first whose power sync erases last_error.
	errorsErasedSince = 99
)

func (s *Situation) may(rule nodespec.Rule, since int) bool {
	return s.Node != nil && s.Capabilities.Microversion >= since && s.Capabilities.Access.May(rule, s.Node)
}

// listedDisks returns the machine's disks, which are none where nothing can list them.
func (s *Situation) listedDisks() ([]drift.Disk, bool) {
	q := Question{Topic: AboutDisks, Key: s.machineName()}
	byRamdisk := s.Node != nil && slices.Contains([]string{"agent", "inspector"}, s.Node.Interfaces["inspect"])
	if byRamdisk && !s.Node.InspectionFinishedAt.IsZero() && s.may(nodespec.ReadInventory, inventorySince) {
		q.Inspected, q.Key = true, q.Key+" "+s.Node.InspectionFinishedAt.String()
	} else if s.Machine == nil {
		return nil, true
	}
	answer, known := s.answer(q)
	return answer.Disks, known
}

// recallError gives the node back a last_error that Ironic has erased, as each power request and,
// in newer ones, each power sync does. It reports false while the history is being read.
func (s *Situation) recallError() bool {
	node, p := s.Node, s.Record.Pending
	if node == nil || !s.declared() || node.Reservation != "" || !AtRest(node) || !s.may(nodespec.ReadHistory, historySince) {
		return true
	}
	// An error in the handling of a failed step takes the place of that step's.
	overwritten := node.Fault != "" && node.Fault != powerFault && node.MaintenanceReason != "" && node.MaintenanceReason != node.LastError
	if node.LastError != "" && !overwritten {
		return true
	}
	q := Question{Topic: AboutErrors, Key: node.ProvisionState + node.ProvisionUpdatedAt.String() + node.MaintenanceReason}
	var since time.Time
	switch {
	case p != nil && powers(p.Action):
		if s.Capabilities.Microversion < errorsErasedSince || node.UpdatedAt.Equal(p.UpdatedAt) {
			return true
		}
		q.Key, since = p.At.String()+node.UpdatedAt.String(), p.UpdatedAt
	case p != nil && !lasts(p.Action), stateOf(node).pace != failed && (node.Fault == "" || node.Fault == powerFault):
		return true
	}
	answer, known := s.answer(q)
	recalled := *node
	for _, logged := range answer.Errors {
		// The error that caused a fault says more than any since.
		if logged.At.After(since) && (recalled.LastError == "" || recalled.LastError != node.MaintenanceReason || !since.IsZero()) {
			recalled.LastError = logged.Text
		}
	}
	s.Node = &recalled
	return known
}
