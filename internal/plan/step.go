package plan

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strings"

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
	Port    drift.Port
	// Verb is the target of a provision or power request.
	Verb   string
	Steps  []nodespec.Step
	Traits []string
	RAID   map[string]any
	// Text is the reason for maintenance, and On the state of secure boot.
	Text string
	On   bool

	// Journaled steps are pushed to the journal before they are sent.
	Journaled bool
	// Guarded steps are safe only for the node as it was decided on, so it is read again first.
	Guarded bool
	// Change names the rollout that the step belongs to, if it can take a host out of service.
	Change string

	// Permit is the kernel's leave to send the step.
	Permit disks.Permit

	stage Reason
	// needs is what must be permitted: the cost of this step, or of the one that it prepares.
	needs  disks.Cost
	effect journal.Effect
	// prepares is the step that this one is for, if it is only a preparation.
	prepares *Step
	// bootsRamdisk marks a servicing that needs the ramdisk, or its preparation.
	bootsRamdisk bool
	// unchecked marks a step that waits for Ironic to validate the node.
	unchecked bool
	// opens is set on the step that takes a host out of service.
	opens bool
}

func newStep(action drift.Action, risk drift.Risk, stage Reason, detail string) *Step {
	return &Step{Step: drift.Step{Action: action, Risk: risk, Detail: detail}, stage: stage}
}

// verbs maps the actions that are provision requests to their targets.
var verbs = map[drift.Action]string{
	drift.Manage: "manage", drift.Inspect: "inspect", drift.Provide: "provide", drift.Clean: "clean",
	drift.Deploy: "active", drift.Undeploy: "deleted", drift.Adopt: "adopt", drift.Abort: "abort", drift.Service: "service",
}

func verb(action drift.Action, risk drift.Risk, stage Reason, detail string) *Step {
	step := newStep(action, risk, stage, detail)
	step.Verb = verbs[action]
	return step
}

// provisions reports whether the step is a provision request.
func (st *Step) provisions() bool { return verbs[st.Action] != "" }

// lasts reports whether Ironic goes on working after it has accepted the step.
func (st *Step) lasts() bool { return lasts(st.Action) }

func lasts(action drift.Action) bool { return verbs[action] != "" || powers(action) }

// powers reports whether an action is one on the BMC that leaves the provision state as it is.
func powers(action drift.Action) bool {
	switch action {
	case drift.PowerOn, drift.PowerOff, drift.ShutDown, drift.SoftReboot, drift.Reboot, drift.SetSecureBoot, drift.EjectMedia:
		return true
	}
	return false
}

// Touches reports whether the step acts on the machine, and not only on Ironic's records.
func (st *Step) Touches() bool { return st.Risk != drift.Safe && st.Action != drift.Drain }

func update(changes []nodespec.Change) *Step {
	names := make([]string, len(changes))
	for i, change := range changes {
		names[i] = fieldName(change.Path)
	}
	step := newStep(drift.Update, drift.Safe, UpdateFailed, strings.Join(names, ", "))
	step.Changes = changes
	return step
}

// fieldName words a JSON pointer as Ironic's own client would.
func fieldName(path string) string { return strings.ReplaceAll(path[1:], "/", ".") }

// first makes a step the preparation of another. It waits for whatever that one waits for, so
// that a node is not unprotected, say, for an undeploy that nobody has granted.
func (st *Step) first(preparation *Step) *Step {
	preparation.stage, preparation.prepares = st.stage, cmp.Or(st.prepares, st)
	preparation.needs, preparation.bootsRamdisk = st.needs, st.bootsRamdisk
	preparation.Change = st.Change
	return preparation
}

// after returns the update that gives the node the fields that a step needs, or the step itself.
func (s *Situation) after(fields []nodespec.Field, step *Step) *Step {
	if changes := changesFor(s.Node, fields); len(changes) > 0 {
		prepared := nodespec.Apply(*s.Node, changes)
		return step.need(&prepared).first(update(changes))
	}
	return step.need(s.Node)
}

func changesFor(node *drift.Node, fields []nodespec.Field) []nodespec.Change {
	var changes []nodespec.Change
	for _, field := range nodespec.Differing(node, fields) {
		changes = append(changes, nodespec.Change{Path: field.Path, Value: field.Value})
	}
	return changes
}

// signature is equal for two steps that would do the same.
func (st *Step) signature() string {
	paths := make([]string, len(st.Changes))
	for i, change := range st.Changes {
		paths[i] = change.Path
		// Values may hold secrets, and the journal holds no plain hash of one.
		if change.Path == journal.TagPath || change.Path == "/name" || change.Path == "/automated_clean" {
			paths[i] += nodespec.Text(change.Value)
		}
	}
	return digest(st.Action, st.Verb, st.Detail, paths, st.Port.MAC, st.effect.Token)
}

// digest is a short name for some values, which holds for as long as their JSON does.
func digest(values ...any) string {
	sum := sha256.New()
	// Everything given here was decoded from JSON or YAML.
	_ = json.NewEncoder(sum).Encode(values)
	return hex.EncodeToString(sum.Sum(nil)[:8])
}
