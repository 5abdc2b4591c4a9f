package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/inventory"
)

// ending is the record that the host would leave now.
func (s *Situation) ending() *drift.Ending {
	r, spec := s.Record, s.spec()
	id := r.Identity
	if id == (journal.Identity{}) {
		id = IdentityOf(s.Machine)
	}
	erased := cmp.Or(s.contents().Erased, "nothing was erased")
	if r.Disks.WipeOwed() {
		erased = "not wiped: cleaning began and did not finish"
	}
	power := "unconfirmed"
	if !s.likeness(&r).Other() {
		power = cmp.Or(s.Machine.Power(), power)
	}
	return &drift.Ending{
		Host: s.Host.Name, State: spec.State, Serial: id.Serial, UUID: id.UUID, Erased: erased,
		Power: power, Reason: spec.Reason, Commit: s.Commit, At: instant(s.Now),
	}
}

// observeEnding closes the record of a host whose last step has been made, or that needs none.
func (s *Situation) observeEnding() {
	r := &s.Record
	var ending *drift.Ending
	switch p := r.Pending; {
	case r.Ended != nil:
		return
	case p != nil && p.Ending != nil && (s.Node == nil || p.Action == drift.Release && !s.ours()):
		ending = p.Ending
	case !s.declared() || !s.spec().State.Ends() || s.Awaited || s.Conflict != nil || p != nil && p.Action == drift.Enrol:
		return
	case s.spec().State == inventory.Released && !s.ours() && s.tagErr == nil:
		ending = s.ending()
	case s.Node == nil && (s.spec().State == inventory.Abandoned || !r.Owned && !s.leftUnwiped()):
		ending = s.ending()
	default:
		return
	}
	// Until something speaks against it, a revert can take back a system that was abandoned running.
	revertible := ending.State == inventory.Abandoned && r.Owned && !r.Lost && states[r.Clock.State].phase == running &&
		s.contents().Kind == disks.Deployed && (ending.Power != "unconfirmed" || s.declared() && !s.Host.Address.Redfish())
	if revertible {
		s.tell(disks.Gap{})
	} else if ending.State != inventory.Retired || s.contents().Kind != disks.Empty {
		s.doubtContents()
	}
	s.tell(disks.Left{})
	if s.declared() && r.BMC.Endpoint == "" {
		r.BMC = bmcOf(s.Host.Address)
	}
	closed := journal.Record{
		File: r.File, BMC: r.BMC, Identity: journal.Identity{Serial: ending.Serial, UUID: ending.UUID},
		MACs: r.MACs, Disks: r.Disks, Served: r.Served, Ended: ending, Past: r.Past,
	}
	if revertible {
		closed.FormerNode, closed.Ports, closed.Properties, closed.BootMAC = r.Node, r.Ports, r.Properties, r.BootMAC
		closed.Pin, closed.RAID, closed.Flashed = r.Pin, r.RAID, r.Flashed
	}
	if r.Outage != nil && ending.State == inventory.Retired {
		closed.Completed = r.Outage.Change
	}
	*r = closed
}

// leftUnwiped reports whether the machine was last abandoned or released, and has had no node since.
func (s *Situation) leftUnwiped() bool {
	endings := endingsOf(s.Record)
	return s.Record.Node == "" && len(endings) > 0 && endings[len(endings)-1].State != inventory.Retired
}

// reopen takes a machine back into management when its host declares another goal.
func (s *Situation) reopen() {
	r, goal := &s.Record, s.spec().State
	if r.Ended == nil {
		return
	}
	owesRetirement := goal == inventory.Retired && s.leftUnwiped()
	if goal == r.Ended.State && !s.ours() || goal.Ends() && s.Node == nil && !owesRetirement {
		return
	}
	s.observeAbandoned()
	if r.FormerNode != "" && s.Awaited {
		return
	}
	returns := r.FormerNode != "" && goal == inventory.Active && s.Node == nil && s.Now.Sub(r.Ended.At) < revertPeriod
	r.Past, r.Ended = append(slices.Clone(r.Past), *r.Ended), nil
	if returns {
		// From here on it is a node that Ironic has lost.
		r.Node, r.Owned, r.Lost, r.WasActive = r.FormerNode, true, true, true
		s.tell(disks.Gap{Running: true})
	} else if r.Inspection.Owed = true; s.contents().Kind != disks.Unknown {
		s.doubtContents()
	}
	r.FormerNode = ""
}

// revertPeriod is how long an abandoned system is taken to be the one that we left.
const revertPeriod = 7 * 24 * time.Hour

// observeAbandoned gives up the thought of a revert once the machine may have been put to other use.
func (s *Situation) observeAbandoned() {
	r := &s.Record
	if r.FormerNode == "" {
		return
	}
	switched := s.witness().Power() != "" && s.witness().Power() != r.Ended.Power
	if switched || s.Node != nil || s.Host == nil && !s.Unparsed[r.File] || s.likeness(r).Other() {
		r.FormerNode, r.Ports, r.Properties = "", nil, nil
		s.doubtContents()
	}
}

// decideEnded is for a host that has left management.
func (s *Situation) decideEnded() Decision {
	ended := s.Record.Ended
	if s.Awaited && !s.spec().State.Ends() {
		return because(InProgress, "reading the BMC")
	}
	if ended.State == inventory.Released {
		return Decision{}
	}
	if s.Node != nil {
		return Decision{Reason: CameBack, Message: "it was " + string(ended.State) + ", but Ironic has a node for it again: " + s.Node.UUID,
			Remedy: "Remove that node, or declare the host again."}
	}
	same := !s.likeness(&s.Record).Other() && !s.seenBefore
	if same && s.Machine.Power() == "on" && (ended.State == inventory.Retired || ended.Power != "on") {
		return Decision{Reason: CameBack, Message: "it is " + string(ended.State) + ", but the machine is on"}
	}
	if same && ended.State == inventory.Retired && s.Machine != nil {
		if i := slices.IndexFunc(s.Machine.Media, func(m drift.Media) bool { return m.Inserted }); i >= 0 {
			return Decision{Reason: Desynced, Message: "it is retired, but its virtual drive still holds " + cmp.Or(s.Machine.Media[i].Image, "an image"), Remedy: "Eject it at the BMC."}
		}
	}
	return Decision{}
}

// endingWarnings tell a reviewer that a machine is about to leave with its disks as they are.
func (s *Situation) endingWarnings() []string {
	switch goal := s.spec().State; {
	case s.Record.Ended != nil:
	case goal == inventory.Abandoned:
		return []string{"it is neither wiped nor powered off"}
	case goal == inventory.Retired && !s.cleaningConfigured() && !s.mustErase() && s.contents().Erased == "":
		return []string{"nothing is erased, because automatedCleaningMode is disabled; set it to metadata to clean every disk"}
	}
	return nil
}

// release removes our tag and nothing else.
func (s *Situation) release() *Step {
	step := newStep(drift.Release, drift.Safe, UpdateFailed, "remove our tag, and leave node and machine as they are")
	step.Changes = []nodespec.Change{{Path: journal.TagPath}}
	step.effect.Ending = s.ending()
	return step
}

// handOver leaves a node to the shard that now selects its host.
func (s *Situation) handOver() *Step {
	tag := s.wantedTag()
	tag.Site = ""
	tag.From = s.Policy.Site
	tag.Stamp = s.Node.ProvisionUpdatedAt.UTC()
	tag.Handed, tag.Pin, tag.RootDevice = new(s.contents()), s.Record.Pin, s.contents().RootDevice
	tag.Drained = s.leftDrained()
	step := newStep(drift.Release, drift.Safe, UpdateFailed, "hand the node over to the shard that selects it")
	step.Changes = []nodespec.Change{{Path: journal.TagPath, Value: tag}}
	for _, change := range changesFor(s.Node, s.rendering().Declared()) {
		if change.Path == "/conductor_group" || change.Path == "/shard" {
			step.Changes = append(step.Changes, change)
		}
	}
	s.noteNewConductor(step)
	return step
}

// receive takes the word of the shard that handed a new node over, if nothing has happened to it since.
func (s *Situation) receive() {
	r, tag := &s.Record, s.tag
	if tag == nil || tag.Site != "" || tag.From == "" || !tag.Stamp.Equal(s.Node.ProvisionUpdatedAt) {
		return
	}
	// Release 1 gave only these.
	handed := &disks.Contents{Kind: tag.Contents, Deployment: tag.Deployment, RootDevice: tag.RootDevice}
	if !r.Received.Equal(tag.Stamp) {
		r.Received = tag.Stamp
		s.tell(disks.HandedOver{Contents: *cmp.Or(tag.Handed, handed)})
	}
	s.oweWipeIf(tag.WipeOwed)
	r.Pin, r.Drained = tag.Pin, tag.Drained
}

const abandonedPrefix = "abandoned: "

// abandon deletes the node without touching the machine. In maintenance, Ironic deletes a node
// in any state, and does not clean it.
func (s *Situation) abandon() *Step {
	if s.Node.Protected {
		return update([]nodespec.Change{{Path: "/protected", Value: false}})
	}
	if !s.Node.Maintenance {
		return setMaintenance(abandonedPrefix + s.spec().Reason)
	}
	return s.remove("without cleaning")
}

func (s *Situation) remove(how string) *Step {
	step := newStep(drift.Delete, drift.Safe, UpdateFailed, "remove the node and its ports "+how)
	step.effect.Ending = s.ending()
	return step
}

// finishRetirement is for an idle node that has been cleaned as configured.
func (s *Situation) finishRetirement() *Step {
	step := s.after([]nodespec.Field{{Path: "/instance_uuid"}}, s.remove("now that it is off"))
	if s.power() != "off" && !s.spec().DisablePowerOff {
		step = s.powerOff()
	} else if eject := s.ejectRamdisk(); eject != nil && !s.attemptsSpent(eject.stage) {
		step = eject
	}
	step.needs = disks.Cost{Scope: disks.System}
	step.Change = s.change()
	if s.Record.Outage == nil && !s.contents().InUse {
		step.Change = ""
	}
	return step
}
