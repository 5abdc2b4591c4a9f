package track

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/provision"
)

func observeNode(f *facts.Facts, u *Update) {
	r, node := &f.Record, f.Node
	if r.Node.Lost() && f.Ours() && node.UUID == r.Node.NextUUID() {
		r.Node.UUID = node.UUID
	}
	observeReplacement(f)
	forgotten := r.Watch.Rewound || r.Node.UUID == "" && f.Epoch > 1
	// A lost node that is back without our enrolling it comes from a backup, and may be out of date.
	if r.Node.UUID != node.UUID || r.Node.Lost() && r.Clock.State == "" && node.ProvisionState != provision.Enroll {
		meetNode(f)
	}
	r.Node.Owned = f.Ours()
	if f.Host == nil && r.BMC.Endpoint == "" {
		r.BMC = journal.BMCOf(nodespec.NodeAddress(node))
	}
	var ourVerb *journal.Pending
	if pending := r.Pending; !observeRestore(f) && observePending(f, u) {
		ourVerb = pending
	} else if r.Clock.State != "" && changedSince(node, r.Clock.State, r.Clock.Stamp) {
		observeForeignChange(f)
	}
	observeIntrusion(f)
	observeHandover(f)
	observeMetal3(f)
	observePool(f, ourVerb)
	observeRescue(f, ourVerb)
	if f.Tag == nil && node.ProvisionState == provision.Active {
		// Its owner has got past whatever failed, perhaps while we were not looking.
		r.Tell(disks.OwesWipe(false))
		r.Trouble = journal.Trouble{}
	}
	restartDeadline(f, ourVerb)
	observeFailure(f, u)
	observeRecovery(f, forgotten)

	if node.ProvisionState == provision.Available {
		r.Node.Provided = true
	} else if f.State().Phase == provision.Deploying || f.HoldsSystem() {
		r.Node.Provided = false
	}
	inspected := node.InspectionFinishedAt.After(r.Inspection.After)
	tooLateUnasked := !r.Inspection.Requested() && (r.Node.Provided || node.ProvisionState == provision.Active)
	if r.Inspection.Owed() && (inspected || tooLateUnasked) {
		r.Inspection.End()
	}
	if r.Node.Owned {
		rememberNode(&r.Node, node)
	} else if f.Host == nil && len(r.Node.Ports) < len(node.Ports) {
		// Once the node has gone, only these may show that its machine is not new.
		r.Node.Ports = nil
		for _, port := range node.Ports {
			r.Node.Ports = append(r.Node.Ports, drift.Port{MAC: port.MAC, PXE: port.PXE})
		}
	}
}

// meetNode starts the record of a node that we have not seen before.
func meetNode(f *facts.Facts) {
	r, phase := &f.Record, f.State().Phase
	fresh := r.Node.UUID == "" && f.Contents().Kind == disks.Unseen
	// A tag of this epoch with no record: the agent stopped between enrolling and its next push.
	enrolled := f.Ours() && f.Tag.Epoch == f.Epoch && r.Node.UUID == "" && (phase.BeforeCleaning() || phase == provision.Cleaning)
	if r.Node.Owned {
		recallFromPool(f)
	}
	r.MeetNode(f.Node.UUID)
	if f.Tag != nil {
		r.Identity = cmp.Or(r.Identity, f.Tag.Identity)
		oweWipeIf(r, f.Tag.WipeOwed)
	}
	taggedEmpty := enrolled && (f.Tag.Contents == disks.Empty || f.Tag.Contents == disks.Unseen)
	switch {
	case enrolled && !fresh && (taggedEmpty || f.Contents().Kind == disks.Unknown):
	case taggedEmpty && !f.SeenBefore:
		// The BMC must still show it off, which observeMachine decides.
		r.Inspection.Owe()
	default:
		takeContentsFromNode(f)
		r.Inspection.Drop()
	}
}

// rememberNode keeps what a lost node gets back, and notes when one has it all again.
func rememberNode(known *journal.Node, node *drift.Node) {
	if known.Lost() {
		awaitsAdoption := known.Presence == journal.LostRunning && node.ProvisionState != provision.Active
		if known.MissingPort(node) != nil || node.ProvisionState == provision.Enroll || awaitsAdoption {
			return
		}
		known.Presence = journal.Present
	}
	if !slices.EqualFunc(known.Ports, node.Ports, samePort) {
		known.Ports = make([]drift.Port, len(node.Ports))
		for i, port := range node.Ports {
			known.Ports[i] = drift.Port{MAC: port.MAC, PXE: port.PXE, PhysicalNetwork: port.PhysicalNetwork}
			if len(port.LocalLink) > 0 {
				known.Ports[i].LocalLink = port.LocalLink
			}
		}
		forgetReplacedPorts(known)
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
	if !maps.Equal(properties, known.Properties) {
		known.Properties = properties
	}
}

func samePort(a, b drift.Port) bool {
	return a.MAC == b.MAC && a.PXE == b.PXE && a.PhysicalNetwork == b.PhysicalNetwork &&
		nodespec.SameLink(a.LocalLink, b.LocalLink)
}

// observeAbsence notes that a node has gone without our deleting it.
func observeAbsence(f *facts.Facts) {
	r := &f.Record
	p := cmp.Or(r.Pending, &journal.Pending{})
	if p.Action == drift.Enrol {
		if p.Expired(f.Now) {
			r.Pending = nil
		}
		return
	}
	if r.Clock.State == "" {
		return
	}
	lost := journal.LostIdle
	if p.Action == drift.Undeploy && !p.Arrived {
		// Nothing shows whether it ran, so the old system is neither trusted nor given up.
		doubtContents(f)
		oweWipeIf(r, p.Erases && p.Accepted)
	} else if provision.Named(r.Clock.State).Phase.HoldsSystem() {
		lost = journal.LostRunning
	}
	// A reboot may have run, and none happens twice. A machine that it left off is still started.
	if p.Action != drift.ShutDown {
		r.Requests.Reboot = cmp.Or(p.Token, r.Requests.Reboot)
	}
	r.LoseNode(lost)
}

// observeRestore notices a node from a backup of Ironic's database, and reports whether it is one.
// What it says of the machine is older than what we know.
func observeRestore(f *facts.Facts) bool {
	r, earliest := &f.Record, f.Record.Clock.Stamp
	if r.Pending != nil {
		// Our step may have gone to a conductor whose clock is behind the last one's.
		earliest = earliest.Add(-journal.Grace)
	}
	if r.Clock.State == "" || !f.Node.ProvisionUpdatedAt.Before(earliest) {
		return false
	}
	if provision.Named(r.Clock.State).Phase.HoldsSystem() != f.HoldsSystem() || r.Pending != nil && r.Pending.Risk == drift.Destructive {
		doubtContents(f)
	} else {
		r.Tell(disks.Gap{})
	}
	r.NodeWentBack()
	recallFromPool(f)
	return true
}

// observeHandover takes the word of the shard that handed a node over, if nothing has happened to it since.
func observeHandover(f *facts.Facts) {
	r, tag := &f.Record, f.Tag
	if tag == nil || tag.Site != "" || tag.From == "" || !tag.Stamp.Equal(f.Node.ProvisionUpdatedAt) {
		return
	}
	if !r.Node.Received.Equal(tag.Stamp) {
		r.Node.Received = tag.Stamp
		release1 := &disks.Contents{Kind: tag.Contents, Deployment: tag.Deployment, RootDevice: tag.RootDevice}
		r.Tell(disks.HandedOver{Contents: *cmp.Or(tag.Handed, release1)})
	}
	oweWipeIf(r, tag.WipeOwed)
	r.Pin, r.Service.Drained = tag.Pin, tag.Drained
}

// changedSince reports whether a node has left a state, or has left it and come back.
func changedSince(node *drift.Node, state string, stamp time.Time) bool {
	// Heartbeats move the stamp during a transition.
	now := provision.Of(node)
	return node.ProvisionState != state || !now.InTransition() && now.Kind != provision.Paused && !node.ProvisionUpdatedAt.Equal(stamp)
}

// restartDeadline keeps our own clock. It restarts with each verb and each step of Ironic's, and not
// with heartbeats or the changes between working and waiting. ourVerb is nil unless one explains the state.
func restartDeadline(f *facts.Facts, ourVerb *journal.Pending) {
	clock, node := &f.Record.Clock, f.Node
	began := node.ProvisionUpdatedAt
	if began.IsZero() || began.After(f.Now) {
		began = f.Now
	}
	if ourVerb != nil && began.Before(ourVerb.At) {
		began = ourVerb.At
	}
	before, now := provision.Named(clock.State), f.State()
	continues := before.InTransition() && now.InTransition() && before.Phase == now.Phase
	predatesOurVerb := ourVerb != nil && now.InTransition() && clock.Since.Before(ourVerb.At.Truncate(time.Second))
	if clock.State == "" || changedSince(node, clock.State, clock.Stamp) && !continues || predatesOurVerb {
		*clock = journal.Clock{Since: journal.Instant(began), Stamp: node.ProvisionUpdatedAt}
	}
	clock.State = node.ProvisionState
	if now.InTransition() && node.Step != "" && node.Step != clock.Step {
		clock.Step, clock.Progress = node.Step, journal.Instant(began)
	}
}
