package journal

import (
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/inventory"
)

type (
	// Deployment is the rendering that was deployed.
	Deployment = nodespec.Deployment
	// Image identifies what a host runs.
	Image = nodespec.Image
)

// Record is what must be remembered of one machine. Each part has its own transitions, and the
// methods here are those that concern several parts.
//
// A Record is a value: whoever changes one of its maps, slices or pointers replaces it, so that
// copies stay as they were.
type Record struct {
	// File declared the host. If it stops parsing, the host is blocked instead of orphaned.
	File string

	BMC      BMC
	Identity Identity
	// MACs are those that the BMC has listed. They tell apart twins that share a serial.
	MACs []string

	// Parts is nil until they have been read.
	Parts *Parts

	Node  Node
	Clock Clock

	Disks disks.State
	// ErasureCheck is set from the end of a full or secure erasure until that counts, or no longer matters.
	ErasureCheck *ErasureCheck
	// Approval is that of the last grant that was spent.
	Approval *drift.Approval
	// Pin is the disk that deployments are held to while the hints are those of the last one.
	// BadPin is one that the ramdisk did not find.
	Pin, BadPin string
	// RAID is a digest of the volumes that were built, and Flashed one of each component's URL.
	RAID    string
	Flashed map[string]string
	BurnIn  BurnIn
	Watch   Watch

	Service Service

	Pending   *Pending
	Succeeded Succeeded
	Restart   Restart
	Trouble   Trouble
	Counted   Counted
	Busy      *Busy
	Repairs   Repairs
	Recovery  *Recovery

	Login      Login
	Inspection Inspection
	Requests   Requests

	// Ended is set once the host has left management. Past keeps earlier endings of the machine.
	Ended *drift.Ending
	Past  []drift.Ending
}

// Tell passes an event to the kernel, which draws the conclusions about the disks.
func (r *Record) Tell(e disks.Event) { r.Disks = r.Disks.Apply(e) }

// Blank reports whether the record says nothing of any machine.
func (r *Record) Blank() bool {
	return r.Node.UUID == "" && r.Disks.Contents().Kind == disks.Unseen && r.Ended == nil && r.Pending == nil && len(r.Trouble.Failures) == 0
}

// Endings returns each time that the machine left management, the latest last.
func (r *Record) Endings() []drift.Ending {
	if r.Ended == nil {
		return r.Past
	}
	return append(slices.Clone(r.Past), *r.Ended)
}

// forgetProgress drops what held only for the node as it was last seen.
func (r *Record) forgetProgress() {
	// The way out of a rescue may have been taken, and no running system is restarted on a guess.
	r.Service.Rescued = r.Service.Rescued && !r.Pending.LeavesRescue()
	r.Pending, r.Clock, r.Node.Fingerprint = nil, Clock{}, ""
}

// forgetFailures drops the failures of a node that the host no longer has.
func (r *Record) forgetFailures() { r.Trouble, r.Counted = Trouble{For: r.Trouble.For}, "" }

// MeetNode is for a node that the record has not followed until now.
func (r *Record) MeetNode(uuid string) {
	r.Node.UUID, r.Node.Presence = uuid, Present
	r.forgetProgress()
	r.forgetFailures()
}

// LoseNode is for a node that has gone without our deleting it. Whatever was last done through it
// is unknown, so the disks may have changed.
func (r *Record) LoseNode(how Presence) {
	if r.Node.Presence != LostRunning {
		r.Node.Presence = how
	}
	r.Tell(disks.Gap{Running: r.Node.Presence == LostRunning})
	r.Watch.ExpectOff, r.Succeeded, r.Busy = true, Succeeded{}, nil
	r.forgetProgress()
	r.forgetFailures()
}

// NodeWentBack is for a node that comes from a backup of Ironic's database.
func (r *Record) NodeWentBack() {
	r.Watch.ExpectOff, r.Succeeded = true, Succeeded{}
	r.forgetProgress()
}

// GiveUpNode is for a node that now belongs to another host or site. What is known of the machine stays.
func (r *Record) GiveUpNode() {
	r.Node.UUID, r.Node.Owned, r.Service.Outage = "", false, nil
	r.Service.Turns = nil
	r.forgetProgress()
}

// Rewind is for a record of a journal that has gone back in time. Nothing that it says may permit
// a loss, or ask for a step again.
func (r *Record) Rewind() {
	managed := r.Ended == nil
	r.Tell(disks.Gap{})
	r.Watch.Rewound, r.Watch.ExpectOff = managed && r.Node.UUID != "", managed
	r.Pending, r.Succeeded, r.Restart, r.Inspection = nil, Succeeded{}, Restart{}, Inspection{}
	r.Node.Former, r.Node.Fingerprint, r.Requests.Seeded = "", "", false
	r.Service.DoubtDrain()
	r.Service.Turns = nil
}

// RenewAttempts is for a host whose declaration has changed in a way that could cure its failures.
func (r *Record) RenewAttempts() { r.Trouble, r.Succeeded = Trouble{}, Succeeded{} }

// Settle closes what was open on the way to a goal that has been reached.
func (r *Record) Settle() {
	r.Tell(disks.Settled{})
	r.RenewAttempts()
	r.Service.EndOutage()
	r.Busy, r.Restart.Shutdown = nil, Soft
}

// Close returns what is kept of a machine that leaves management.
func (r *Record) Close(ending *drift.Ending) Record {
	closed := Record{
		File: r.File, BMC: r.BMC, Identity: Identity{Serial: ending.Serial, UUID: ending.UUID}, MACs: r.MACs,
		Disks: r.Disks.Apply(disks.Left{}), Requests: Requests{Served: r.Requests.Served}, Ended: ending, Past: r.Past,
		Approval: ending.Approval,
	}
	if r.Service.Outage != nil && ending.State == inventory.Retired {
		closed.Service.Completed = r.Service.Outage.Change
		closed.Service.Turns = r.Service.Turns.Return(ending.At).Finished()
	}
	return closed
}

// CloseRevertibly also keeps what a revert needs to give a running system its node back.
func (r *Record) CloseRevertibly(ending *drift.Ending) Record {
	closed := r.Close(ending)
	closed.Node = Node{Former: r.Node.UUID, BootMAC: r.Node.BootMAC, Ports: r.Node.Ports, Properties: r.Node.Properties, Tenant: r.Node.Tenant}
	closed.Pin, closed.RAID, closed.Flashed = r.Pin, r.RAID, r.Flashed
	return closed
}

// RuleOutRevert is for a closed record whose machine may have been put to other use.
func (r *Record) RuleOutRevert() { r.Node.Former, r.Node.Ports, r.Node.Properties = "", nil, nil }

// Reopen takes a machine back into management.
func (r *Record) Reopen() { r.Past, r.Ended, r.Node.Former = r.Endings(), nil, "" }

// Revert reopens the record of an abandoned system as one whose node Ironic has lost, so that it is
// enrolled and adopted again.
func (r *Record) Revert() {
	r.Node.UUID, r.Node.Owned, r.Node.Presence = r.Node.Former, true, LostRunning
	r.Tell(disks.Gap{Running: true})
	r.Reopen()
}
