package plan

import (
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/internal/redact"
	"github.com/metalsync/metalsync/inventory"
)

// This file turns what Ironic shows into events for the disks package, which draws the conclusions.

func (s *Situation) contents() disks.Contents { return s.Record.Disks.Contents() }

func (s *Situation) tell(e disks.Event) { s.Record.Disks = s.Record.Disks.Apply(e) }

// origin dates contents that begin now.
func (s *Situation) origin() time.Time {
	if s.Node == nil {
		return time.Time{}
	}
	return s.Node.ProvisionUpdatedAt
}

// doubtContents is for disks that something may have changed behind our back.
func (s *Situation) doubtContents() { s.tell(disks.Doubted{Origin: s.origin()}) }

// foundOnNode takes the contents from a node whose past we did not see.
func (s *Situation) foundOnNode() disks.Found {
	node, phase := s.Node, stateOf(s.Node).phase
	found := disks.Found{Origin: s.origin(), System: phase.holdsSystem()}
	device, _ := node.InstanceInfo["root_device"].(map[string]any)
	if len(device) > 0 {
		found.RootDevice, s.Record.Pin = nodespec.Text(device), ""
		if s.tag != nil && s.tag.Pin != "" && s.tag.Pin == disks.DiskOf(device) {
			found.RootDevice, s.Record.Pin = s.tag.RootDevice, s.tag.Pin
		}
	}
	if !found.System {
		// A node that Ironic is at work on is on for the ramdisk's sake.
		on := node.Power() == "on" || s.witness().Power() == "on"
		found.InUse = on && (s.unused() || phase == verifying) || phase == adopting
		return found
	}
	tagIsCurrent := s.tag != nil && s.tag.Stamp.Equal(node.ProvisionUpdatedAt)
	taggedUnknown := tagIsCurrent && s.tag.Contents == disks.Unknown
	if tagIsCurrent && s.tag.Deployment != nil {
		found.Deployment = s.tag.Deployment
	} else if image := s.nodeImage(); image != nil && !taggedUnknown {
		found.Deployment = &journal.Deployment{Image: imageOf(image, nil)}
		if node.Interfaces["deploy"] == "custom-agent" && s.declared() && s.spec().CustomDeploy != nil {
			// Ironic does not keep the name of the step.
			found.Deployment.Image.Method = s.spec().CustomDeploy.Method
		}
	}
	if found.Deployment != nil && !found.Deployment.Image.Live() {
		found.Root = disks.DiskOf(device)
	}
	return found
}

// unused reports whether Ironic has nothing on a node's machine that would explain its being on.
// An inspection through the BMC fails without touching what runs.
func (s *Situation) unused() bool {
	return (stateOf(s.Node).phase == idle || s.Node.ProvisionState == inspectFailed) && !s.inRamdisk()
}

// ramdiskSilence is twice as long as Ironic itself trusts a silent ramdisk.
const ramdiskSilence = 10 * time.Minute

// inRamdisk reports whether fast track has left the machine waiting in Ironic's ramdisk.
func (s *Situation) inRamdisk() bool {
	return s.Node != nil && s.Node.Power() == "on" && s.Now.Sub(s.Node.RamdiskHeard) < ramdiskSilence
}

// leftRamdisk reports whether that ramdisk has fallen silent, though Ironic has not powered it off.
func (s *Situation) leftRamdisk() bool { return s.unused() && !s.Node.RamdiskHeard.IsZero() }

// observeForeignChange judges a change of state that no step of ours explains. Whatever may
// have involved a deployment voids the grants for the machine.
func (s *Situation) observeForeignChange() {
	r := &s.Record
	r.Did, r.DidWork = "", ""
	before, now := states[r.Clock.State], stateOf(s.Node)
	carriedOn := before.pace != stable && before.pace != failed && before.phase == now.phase
	switch {
	case carriedOn:
	case now.phase.holdsSystem():
		// Servicing and rescue explain a new stamp, so behind them only another image shows a rebuild.
		rebuilt := before.phase == running && now.phase == running || !s.deployedAs(s.contents().Deployment)
		if !before.phase.holdsSystem() || rebuilt {
			s.tell(s.foundOnNode())
		}
	case now.phase == deploying, now.phase == adopting, now.phase == noPhase, before.phase.holdsSystem(), before.phase == noPhase:
		s.tell(s.foundOnNode())
	case before.phase == deploying && before.pace != failed, before.phase == adopting && before.pace != failed:
		s.doubtContents()
	case r.Clock.State == available && s.Node.ProvisionState != manageable, now.phase == deleting && before.phase != deploying && before.phase != deleting:
		s.doubtContents()
	}
	ourDeployment := s.Node.ProvisionState == active && s.ours() && s.tag.Stamp.Equal(s.Node.ProvisionUpdatedAt) && !s.tag.WipeOwed
	if r.Disks.WipeOwed() && (s.Node.ProvisionState == available && cleansItself(s.Node) || ourDeployment) {
		// A person has finished the wipe, or we did in a time that the journal has forgotten.
		s.tell(disks.OwesWipe(false))
	}
}

// observeRestore notices a node from a backup of Ironic's database, and reports whether it is one.
// What it says of the machine is older than what we know.
func (s *Situation) observeRestore() bool {
	r, node := &s.Record, s.Node
	if r.Clock.State == "" || !node.ProvisionUpdatedAt.Before(r.Clock.Stamp.Add(-s.clockSlack())) {
		return false
	}
	had, has := states[r.Clock.State].phase.holdsSystem(), stateOf(node).phase.holdsSystem()
	if had != has || r.Pending != nil && r.Pending.Risk == drift.Destructive {
		s.doubtContents()
	} else {
		s.tell(disks.Gap{})
	}
	r.Pending, r.Did, r.DidWork, r.LeftOff, r.Clock = nil, "", "", true, journal.Clock{}
	return true
}

// clockSlack allows for two conductors' clocks, where our own step may have moved the node.
func (s *Situation) clockSlack() time.Duration {
	if s.Record.Pending != nil {
		return stepGrace
	}
	return 0
}

// Rewound returns a record of a journal that has gone back in time. Nothing that it says may permit
// a loss, or ask for a step again.
func Rewound(r journal.Record) journal.Record {
	r.Disks = r.Disks.Apply(disks.Gap{})
	r.Rewound = r.Ended == nil && r.Node != ""
	r.Pending, r.Did, r.DidWork, r.Staged, r.FormerNode = nil, "", "", "", ""
	r.Primed, r.LeftOff, r.SoftFailed, r.Inspection = false, r.Ended == nil, false, journal.Inspection{}
	return r
}

// judgeContents draws what follows from the machine's power.
func (s *Situation) judgeContents() {
	r := &s.Record
	power := s.power()
	if s.Machine != nil && strings.HasPrefix(s.Machine.PowerState, "Powering") {
		power = "on"
	}
	isNew := !s.seenBefore && !s.distrustsNew()
	if !isNew && s.presumedEmpty() {
		s.tell(disks.Gap{})
	}
	s.tell(disks.FirstSeen{Power: power, New: isNew && !s.spec().ExternallyProvisioned})

	now := stateOf(s.Node)
	switch {
	case now.phase.holdsSystem():
		r.LeftOff = false
		s.observeLiveImage()
	case now.inTransition() && now.phase != verifying || s.inRamdisk():
		r.LeftOff = false
	case r.Pending != nil || !AtRest(s.Node):
	case power == "on":
		// Until Ironic has charge of a machine's power, one that is on was turned on by someone else.
		unmanaged := s.Node == nil || s.Node.ProvisionState == enroll || s.tag == nil && s.unused()
		if r.LeftOff || unmanaged || s.Node.Power() == "off" || s.leftRamdisk() {
			s.tell(disks.SeenRunning{Origin: s.origin()})
		}
	case s.Node.Power() != "on":
		r.LeftOff = true
	}
}

// distrustsNew reports whether a machine that we have no record of may yet hold something: a
// journal that has been lost, or a project that we cannot see, may have known it.
func (s *Situation) distrustsNew() bool {
	return s.DistrustNew || s.Epoch > 1 || s.Capabilities.HidesNodes()
}

// presumedEmpty reports whether a machine counts as empty only because it was off at first sight.
func (s *Situation) presumedEmpty() bool {
	r, c := &s.Record, s.contents()
	return c.Kind == disks.Empty && c.Generation == 0 && c.Erased == "" && !c.Unconfirmed &&
		!r.Disks.WipeOwed() && r.Pending == nil && stateOf(s.Node).phase <= inspecting
}

// observeLiveImage notices a machine that already has the live ISO which we have yet to give it,
// as after a restore of both the journal and Ironic's database.
func (s *Situation) observeLiveImage() {
	deployment := s.contents().Deployment
	if s.Machine == nil || deployment == nil || !nodespec.Live(s.spec()) || deployment.Image.URL == s.wantedImage().URL {
		return
	}
	for _, media := range s.Machine.Media {
		if media.Inserted && redact.URL(media.Image) == s.wantedImage().URL {
			s.doubtContents()
			return
		}
	}
}

// longestBlindness is how long a BMC may go unread, as it does while it restarts, before someone
// could have put its machine to use and switched it off again.
const longestBlindness = time.Hour

// observeSight notes a gap in our sight of a machine whose disks would go without a new grant.
func (s *Situation) observeSight() {
	r, kind := &s.Record, s.contents().Kind
	exposed := kind == disks.Empty || kind == disks.RootEmpty || r.Disks.Operating() && !stateOf(s.Node).phase.holdsSystem()
	gap := s.Host == nil && !s.Unparsed[r.File] && AtRest(s.Node)
	switch {
	case !exposed || s.Leaving:
		r.BlindSince = time.Time{}
		return
	case s.Awaited:
	case s.declared() && s.Unreadable == nil && s.checkIdentity() == nil:
		gap = !r.BlindSince.IsZero() && s.Now.Sub(r.BlindSince) >= longestBlindness
		r.BlindSince = time.Time{}
	case r.BlindSince.IsZero() && AtRest(s.Node):
		r.BlindSince = instant(s.Now)
	}
	if gap {
		s.tell(disks.Gap{})
		r.BlindSince, r.LeftOff = time.Time{}, true
	}
}

// describeContents words what the disks are known to hold.
func describeContents(contents disks.Contents) string {
	switch {
	case contents.Kind == disks.Deployed:
		return contents.Deployment.Image.String()
	case contents.Kind == disks.RootEmpty && contents.Root != "":
		return "data disks only"
	case contents.Kind == disks.RootEmpty:
		return "whatever its last system left on the disks"
	case contents.Kind == disks.Empty && contents.Spared != "":
		return "only " + disks.DescribeSpares(contents.Spared)
	case contents.Kind == disks.Empty:
		return "nothing"
	case contents.InUse:
		return "unknown, and the machine was seen running"
	}
	return "unknown"
}

// observeUse is for someone else's node, whose owner has got past whatever failed, perhaps unseen.
func (s *Situation) observeUse() {
	if s.tag == nil && s.Node.ProvisionState == string(inventory.Active) {
		s.tell(disks.OwesWipe(false))
		s.Record.Trouble = journal.Trouble{}
	}
}
