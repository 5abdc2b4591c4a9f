package plan

import (
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/inventory"
)

// newGeneration starts contents that no earlier grant names.
func (s *Situation) newGeneration(kind journal.Kind) {
	old := s.Record.Contents
	contents := journal.Contents{Kind: kind, Generation: old.Generation + 1, RootDevice: old.RootDevice}
	if s.Node != nil {
		contents.Origin = s.Node.ProvisionUpdatedAt
	}
	s.Record.Contents, s.Record.Operation = contents, nil
}

// forgetContents is for disks that something may have changed behind our back.
func (s *Situation) forgetContents() {
	inUse := s.Record.Contents.InUse
	s.newGeneration(journal.Unknown)
	s.Record.Contents.InUse = inUse
}

// replaceContents takes the contents from a node whose past we did not see.
func (s *Situation) replaceContents() {
	node, phase := s.Node, stateOf(s.Node).phase
	s.newGeneration(journal.Unknown)
	contents := &s.Record.Contents
	if device, ok := node.InstanceInfo["root_device"].(map[string]any); ok && len(device) > 0 {
		contents.RootDevice = nodespec.Text(device)
	}
	if !phase.holdsSystem() {
		// A node that Ironic is at work on is on for the ramdisk's sake.
		on := node.Power() == "on" || s.witness().Power() == "on"
		contents.InUse = on && (unused(node) || phase == verifying) || phase == adopting
		return
	}
	tagIsCurrent := s.tag != nil && s.tag.Stamp.Equal(node.ProvisionUpdatedAt)
	taggedUnknown := tagIsCurrent && s.tag.Contents == journal.Unknown
	if tagIsCurrent && s.tag.Deployment != nil {
		contents.Kind, contents.Deployment = journal.Deployed, s.tag.Deployment
	} else if image := s.nodeImage(); image != nil && !taggedUnknown {
		contents.Kind = journal.Deployed
		contents.Deployment = &journal.Deployment{Image: imageOf(image, nil)}
		if node.Interfaces["deploy"] == "custom-agent" && s.declared() && s.spec().CustomDeploy != nil {
			// Ironic does not keep the name of the step.
			contents.Deployment.Image.Method = s.spec().CustomDeploy.Method
		}
	}
}

// unused reports whether Ironic has nothing on a node's machine that would explain its being on.
// An inspection through the BMC fails without touching what runs.
func unused(node *drift.Node) bool {
	return stateOf(node).phase == idle || node.ProvisionState == inspectFailed
}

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
		rebuilt := before.phase == running && now.phase == running || !s.deployedAs(r.Contents.Deployment)
		if !before.phase.holdsSystem() || rebuilt {
			s.replaceContents()
		}
	case now.phase == deploying, now.phase == adopting, now.phase == noPhase, before.phase.holdsSystem(), before.phase == noPhase:
		s.replaceContents()
	case before.phase == deploying && before.pace != failed, before.phase == adopting && before.pace != failed:
		s.forgetContents()
	case r.Clock.State == available && s.Node.ProvisionState != manageable, now.phase == deleting && before.phase != deploying && before.phase != deleting:
		s.forgetContents()
	}
}

// observeWipe notes that an owed wipe has been done, by us or by a person.
func (s *Situation) observeWipe() {
	r, node := &s.Record, s.Node
	if r.WipeOwed && node.ProvisionState == available && s.moved() && cleansItself(node) {
		r.WipeOwed = false
	}
	if s.tag == nil && node.ProvisionState == active {
		// Its owner has got past whatever failed, perhaps unseen. Those disks are in use again.
		r.WipeOwed, r.Trouble = false, journal.Trouble{}
	}
}

// judgeContents decides what a machine holds when its power is first known. Until Ironic has
// charge of a machine's power, one that is on was turned on by someone else.
func (s *Situation) judgeContents() {
	r := &s.Record
	contents := &r.Contents
	unmanaged := s.Node == nil || s.Node.ProvisionState == enroll || s.tag == nil && unused(s.Node)
	on := s.power() == "on" || s.Machine != nil && strings.HasPrefix(s.Machine.PowerState, "Powering")
	switch {
	case contents.Kind == journal.Unseen && (s.seenBefore || s.DistrustNew || s.spec().ExternallyProvisioned):
		// Without a witness, nothing shows that it is not in use.
		contents.Kind, contents.InUse = journal.Unknown, on || s.power() == ""
	case contents.Kind == journal.Unseen && on:
		contents.Kind, contents.InUse = journal.Unknown, true
	case contents.Kind == journal.Unseen && s.power() == "off":
		contents.Kind = journal.Empty
	case on && unmanaged && r.Pending == nil && !contents.InUse && (!r.Lost || contents.Kind == journal.Unknown):
		s.foundRunning()
	case s.DistrustNew && s.presumedEmpty():
		contents.Kind, contents.InUse = journal.Unknown, on
	}
}

// presumedEmpty reports whether a machine counts as empty only because it was off at first sight.
func (s *Situation) presumedEmpty() bool {
	r := s.Record
	return r.Contents.Kind == journal.Empty && r.Contents.Generation == 0 && r.Contents.Erased == "" &&
		!r.WipeOwed && r.Pending == nil && stateOf(s.Node).phase <= inspecting
}

// foundRunning notes that someone else has turned the machine on.
func (s *Situation) foundRunning() {
	if s.Record.Contents.Kind != journal.Unknown {
		s.forgetContents()
	}
	s.Record.Contents.InUse = true
}

// observeVerifiedPower is for a known machine that has no witness, and has a new node. Its power
// is first known once Ironic has verified the BMC.
func (s *Situation) observeVerifiedPower() {
	r, node := &s.Record, s.Node
	verified := states[r.Clock.State].phase <= verifying && stateOf(node).phase == idle
	if !verified || node.Power() != "on" || nodespec.NodeAddress(node).Redfish() || r.Contents.InUse || r.Contents.Kind == journal.Unseen {
		return
	}
	ourDoing := r.WipeOwed || s.declared() && s.spec().State != inventory.Active && drift.WantedPower(s.spec()) == "on"
	if !r.Lost || !ourDoing {
		s.foundRunning()
	}
}

// giveUp notes that a destructive step has begun: what it can destroy no longer counts.
func (s *Situation) giveUp(scope drift.Scope) {
	old := s.Record.Contents
	contents := journal.Contents{Kind: journal.RootEmpty, Generation: old.Generation, Origin: old.Origin, RootDevice: old.RootDevice}
	if scope == drift.AllDisks || old.Kind == journal.Empty {
		contents.Kind = journal.Empty
	}
	s.Record.Contents = contents
}

// expendable reports whether nothing worth keeping is within a scope.
func (s *Situation) expendable(scope drift.Scope) bool {
	contents := s.Record.Contents
	switch {
	case scope == "":
		return true
	case contents.InUse, stateOf(s.Node).phase.holdsSystem():
		return false
	case contents.Kind == journal.RootEmpty:
		// Other hints may choose a data disk.
		return scope == drift.RootDisk && (s.spec().State != inventory.Active || nodespec.Live(s.spec()) ||
			nodespec.DescribeRootDevice(s.rootDevice()) == nodespec.DescribeRootDevice(recordedRootDevice(contents)))
	}
	return contents.Kind == journal.Empty
}

// describeContents words what the disks are known to hold.
func describeContents(contents journal.Contents) string {
	switch {
	case contents.Kind == journal.Deployed:
		return contents.Deployment.Image.String()
	case contents.Kind == journal.RootEmpty:
		return "data disks only"
	case contents.Kind == journal.Empty:
		return "nothing"
	case contents.InUse:
		return "unknown, and the machine was seen running"
	}
	return "unknown"
}
