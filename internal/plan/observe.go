package plan

import (
	"cmp"
	"maps"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/inventory"
)

// observe brings the record up to what Ironic and the BMC show. It is idempotent.
func (s *Situation) observe() {
	r := &s.Record
	if s.declared() {
		r.File = s.Host.File
		s.reopen()
		s.renewAttempts()
	}
	s.observeEnding()
	if r.Ended != nil {
		s.observeAbandoned()
		return
	}
	if s.Node == nil {
		if r.Rewound {
			// Nothing is left to show what has become of the machine since.
			s.doubtContents()
		}
		s.observeAbsence()
	} else {
		s.observeNode()
		if r.Rewound && s.declared() && s.deployable() && s.contents().Kind == disks.Deployed && !s.runsWantedImage() {
			// The new image may have been written in a time that Ironic has forgotten too.
			s.doubtContents()
		}
	}
	r.Rewound = false
	s.observeSight()
	if s.declared() {
		s.observeMachine()
		s.observeTokens()
		s.observeStop()
	}
	s.observeGrants()
}

func (s *Situation) observeNode() {
	r, node := &s.Record, s.Node
	// A lost node that is back without our enrolling it comes from a backup, and may be out of date.
	if r.Node != node.UUID || r.Lost && r.Clock.State == "" && node.ProvisionState != enroll {
		s.meetNode()
	}
	r.Owned = s.ours()
	if s.Host == nil && r.BMC.Endpoint == "" {
		r.BMC = bmcOf(nodespec.NodeAddress(node))
	}
	var ourVerb *journal.Pending
	if pending := r.Pending; !s.observeRestore() && s.observePending() {
		ourVerb = pending
	} else if s.moved() {
		s.observeForeignChange()
	}
	s.receive()
	s.observeUse()
	s.wind(ourVerb)
	s.observeFailure()

	switch phase := stateOf(node).phase; {
	case node.ProvisionState == available:
		r.Provided = true
	case phase == deploying || phase.holdsSystem():
		r.Provided = false
	}
	inspected := node.InspectionFinishedAt.After(r.Inspection.After)
	tooLateUnasked := !r.Inspection.Asked && (r.Provided || node.ProvisionState == active)
	if r.Inspection.Owed && (inspected || tooLateUnasked) {
		r.Inspection = journal.Inspection{Token: r.Inspection.Token}
	}
	if r.Owned {
		s.rememberNode()
	} else if s.Host == nil && len(r.Ports) < len(node.Ports) {
		// Once the node has gone, only these may show that its machine is not new.
		r.Ports = nil
		for _, port := range node.Ports {
			r.Ports = append(r.Ports, drift.Port{MAC: port.MAC, PXE: port.PXE})
		}
	}
}

// meetNode starts the record of a node that we have not seen before.
func (s *Situation) meetNode() {
	r, node := &s.Record, s.Node
	fresh := r.Node == "" && s.contents().Kind == disks.Unseen
	// A tag of this epoch with no record: the agent stopped between enrolling and its next push.
	enrolled := s.ours() && s.tag.Epoch == s.Epoch && r.Node == "" && (node.ProvisionState == enroll || stateOf(node).phase <= cleaning)
	r.Node = node.UUID
	r.Lost = false
	r.WasActive = false
	r.Pending = nil
	r.Counted = ""
	r.Clock, r.Trouble = journal.Clock{}, journal.Trouble{For: r.Trouble.For}
	if s.tag != nil {
		if r.Identity == (journal.Identity{}) {
			r.Identity = s.tag.Identity
		}
		s.oweWipeIf(s.tag.WipeOwed)
	}
	taggedEmpty := enrolled && (s.tag.Contents == disks.Empty || s.tag.Contents == disks.Unseen)
	switch {
	case enrolled && !fresh && (taggedEmpty || s.contents().Kind == disks.Unknown):
	case taggedEmpty && !s.seenBefore:
		// The BMC must still show it off, which observeMachine decides.
		r.Inspection.Owed = true
	default:
		s.tell(s.foundOnNode())
		r.Inspection.Owed = false
	}
}

// rememberNode keeps what a lost node gets back, and notes when one has it all again.
func (s *Situation) rememberNode() {
	r, node := &s.Record, s.Node
	if r.Lost {
		if s.lostPort() != nil || node.ProvisionState == enroll || r.WasActive && node.ProvisionState != active {
			return
		}
		r.Lost, r.WasActive = false, false
	}
	if !slices.EqualFunc(r.Ports, node.Ports, samePort) {
		r.Ports = make([]drift.Port, len(node.Ports))
		for i, port := range node.Ports {
			r.Ports[i] = drift.Port{MAC: port.MAC, PXE: port.PXE, PhysicalNetwork: port.PhysicalNetwork}
			if len(port.LocalLink) > 0 {
				r.Ports[i].LocalLink = port.LocalLink
			}
		}
	}
	var properties map[string]string
	for _, key := range []string{"cpus", "cpu_arch", "memory_mb", "local_gb", "capabilities", "vendor", "root_device"} {
		if text := nodespec.Text(node.Properties[key]); text != "" {
			if properties == nil {
				properties = map[string]string{}
			}
			properties[key] = text
		}
	}
	if !maps.Equal(properties, r.Properties) {
		r.Properties = properties
	}
}

func samePort(a, b drift.Port) bool {
	return a.MAC == b.MAC && a.PXE == b.PXE && a.PhysicalNetwork == b.PhysicalNetwork &&
		(len(a.LocalLink)+len(b.LocalLink) == 0 || nodespec.Text(a.LocalLink) == nodespec.Text(b.LocalLink))
}

// observeAbsence notes that a node has gone without our deleting it. Whatever was last done through
// it has gone too, so that is a gap in our sight.
func (s *Situation) observeAbsence() {
	r := &s.Record
	p := cmp.Or(r.Pending, &journal.Pending{})
	if p.Action == drift.Enrol {
		if s.expired(p) {
			r.Pending = nil
		}
		return
	}
	if r.Clock.State == "" {
		return
	}
	wasActive := states[r.Clock.State].phase.holdsSystem()
	if p.Action == drift.Undeploy && !p.Arrived {
		// Nothing shows whether it ran, so the old system is neither trusted nor given up.
		s.doubtContents()
		s.oweWipeIf(p.Erases && p.Accepted)
		wasActive = false
	}
	// A reboot may have run, and none happens twice. A machine that it left off is still started.
	r.Reboot = cmp.Or(p.Token, r.Reboot)
	r.WasActive = r.WasActive || wasActive
	s.tell(disks.Gap{Running: r.WasActive})
	r.Lost, r.LeftOff = true, true
	r.Pending, r.Busy, r.Clock = nil, nil, journal.Clock{}
	r.Did, r.DidWork, r.Counted = "", "", ""
	r.Trouble = journal.Trouble{For: r.Trouble.For}
}

// observeMachine pins the machine's identity and judges its contents at first sight.
func (s *Situation) observeMachine() {
	r := &s.Record
	switch {
	case s.Unreadable != nil || s.Awaited || s.Conflict != nil && (s.Conflict.Reason == DuplicateMachine || s.Conflict.Reason == FileUnreadable):
		return
	case s.checkIdentity() != nil:
		return
	}
	s.followAddress()
	if s.Machine != nil {
		s.pin()
	}
	r.BMC = bmcOf(s.Host.Address)
	if s.Node == nil && r.Node == "" && s.contents().Kind == disks.Unseen {
		r.Inspection.Owed = true
	}
	s.judgeContents()
}

func bmcOf(address inventory.Address) journal.BMC {
	if address.Host == "" {
		return journal.BMC{}
	}
	return journal.BMC{Endpoint: Endpoint(address), System: address.System}
}
