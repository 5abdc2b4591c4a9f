package facts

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
	// AboutDrives is both of those lists, for the record of an erasure.
	AboutDrives
	// AboutDeployment is what Ironic's validation says.
	AboutDeployment
	// AboutErrors is the node's history.
	AboutErrors
	// AboutPower is the BMC's word while Ironic is at work.
	AboutPower
	// AboutCabling is what the node's last inspection heard by LLDP.
	AboutCabling
	// AboutInspectedDisks is the ramdisk's list alone, for the check of an erasure.
	AboutInspectedDisks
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

const (
	// TrialPrefix begins the name of a node that is made only to be validated.
	TrialPrefix = "metalsync-check-"
	// TrialBMC is the address of such a node, which leads nowhere.
	TrialBMC = "bmc.invalid"
	// ValidationLife is how long an answer AboutDeployment stands before it is asked for again.
	ValidationLife = 5 * time.Minute
)

// Answer is what was found. What could not be read is zero, and Failed says why.
type Answer struct {
	Key    string
	At     time.Time
	Failed string

	Disks []drift.Disk
	// InspectedDisks are the ramdisk's, where Disks are the BMC's. They are nil if Ironic gives no inventory.
	InspectedDisks []drift.Disk
	// VolumeBytes has the sizes of the volumes that Disks are in.
	VolumeBytes map[string]int64
	Neighbours  []drift.Neighbour
	// Objections are keyed by kind of interface. Tried says whether those to a trial are known.
	Objections, TrialObjections map[string]string
	Tried                       bool
	Errors                      []LoggedError
	Power                       string
}

// Lacking reports whether to ask again might give more. Some BMCs list serials only after a boot.
func (a Answer) Lacking() bool {
	return a.Failed != "" || slices.ContainsFunc(a.Disks, func(d drift.Disk) bool { return d.Serial == "" })
}

// LoggedError is an error in a node's history.
type LoggedError struct {
	At   time.Time
	Text string
}

// Asked lists the answers that a decision has looked for. A stage adds to it in its own copy of the
// facts, and returns it with its output.
type Asked struct {
	// Questions are those that had no answer.
	Questions []Question
	// found has a bit for each topic that had one.
	found uint8
}

// Answer returns the answer to a question, or asks it. It reports false if that is worth waiting for.
func (f *Facts) Answer(q Question) (Answer, bool) {
	if answer, ok := f.Answers[q.Topic]; ok && answer.Key == q.Key {
		f.Asked.found |= 1 << q.Topic
		return answer, true
	}
	f.Ask(q)
	return Answer{}, f.Unasked
}

// Ask adds a question, unless there is one on its topic.
func (f *Facts) Ask(q Question) {
	if !f.Unasked && !slices.ContainsFunc(f.Asked.Questions, func(other Question) bool { return other.Topic == q.Topic }) {
		f.Asked.Questions = append(slices.Clip(f.Asked.Questions), q)
	}
}

// UsedAnswers leaves out those that no decision of this round looked for.
func (f *Facts) UsedAnswers() map[Topic]Answer {
	used := maps.Clone(f.Answers)
	maps.DeleteFunc(used, func(topic Topic, _ Answer) bool { return f.Asked.found&(1<<topic) == 0 })
	return used
}
