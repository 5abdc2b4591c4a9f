package journal

import (
	"regexp"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/provision"
)

// Node is what is remembered of the host's node.
type Node struct {
	// UUID is that of the node last seen, and Owned says whether it had our tag.
	UUID     string
	Owned    bool
	Presence Presence
	// Provided is set from when the node is available until it is deployed. A detour through
	// manageable then needs no cleaning.
	Provided bool
	// Tenant says that a tenant had the node when it was last seen, which a lost node cannot show.
	Tenant bool
	// Recalled is set for a node in a pool that has come from a backup, until it is off offer.
	Recalled bool

	// BootMAC is the port that we made, and so may remove.
	BootMAC string
	// Ports and Properties are what a lost node gets back.
	Ports      []drift.Port
	Properties map[string]string

	// Replaced gives, for each port whose NIC went with an old board, the MAC in its place.
	Replaced map[string]string
	// Cabling is kept for a host that declares its own.
	Cabling *Cabling

	// Received is the stamp of the tag with which another shard handed the node over.
	Received time.Time
	// Former is the node of a host that was abandoned running, while a revert could bring it back.
	Former string

	// Inherited is set for a BareMetalHost whose node someone else made. Instance is the instance_uuid
	// that Metal3 gave it, which an undeploy clears from the node.
	Inherited bool
	Instance  string
	// Fingerprint sums up the node as it was when it last needed no step, unless one has begun since.
	Fingerprint string
	Intrusion   *Intrusion
}

// Cabling is what one inspection heard by LLDP.
type Cabling struct {
	At         time.Time         `json:"at"`
	Neighbours []drift.Neighbour `json:"neighbours,omitempty"`
	// Retry is the host's token. Waived is set once that has changed while a running host was miscabled.
	Retry  string `json:"retry,omitempty"`
	Waived bool   `json:"waived,omitempty"`
}

// Presence says whether Ironic has the node as we left it.
type Presence uint8

// A node counts as lost from when it vanishes until it is back with its ports, and active if it was.
const (
	Present Presence = iota
	LostIdle
	// LostRunning had a deployed system, which is adopted once the node is enrolled again.
	LostRunning
)

// Lost reports whether the node is still to be restored.
func (n *Node) Lost() bool { return n.Presence != Present }

// MissingPort returns a port that a lost node has yet to get back, or nil.
func (n *Node) MissingPort(node *drift.Node) *drift.Port {
	if !n.Lost() {
		return nil
	}
	for _, port := range n.Ports {
		if nodespec.PortOf(node, port.MAC) == nil {
			return &port
		}
	}
	return nil
}

// Clock is our own timing of a node's provision state. Ironic's moves with every heartbeat.
type Clock struct {
	State string `json:"state,omitempty"`
	// Stamp is the node's provision_updated_at when we last saw its state change.
	Stamp time.Time `json:"stamp,omitzero"`
	// Since is when the node entered the phase of this state, and Progress when Step began.
	Since    time.Time `json:"since,omitzero"`
	Step     string    `json:"step,omitempty"`
	Progress time.Time `json:"progress,omitzero"`
	// OffSince is when the BMC first said that the machine is off while Ironic waits for its ramdisk.
	OffSince time.Time `json:"offSince,omitzero"`
}

// Watch is how sure we are that nobody else has used the machine.
type Watch struct {
	// Rewound is set from when the journal is found to be old until the node has been looked for.
	Rewound bool
	// ExpectOff is set while nothing of ours or of Ironic's would explain the machine's being on.
	ExpectOff bool
	// SeenOffInUse is set once a machine that someone had put to use has been seen off.
	SeenOffInUse bool
	// Nameless is set once the BMC has been read, and has given no serial, UUID or MAC to show for it.
	Nameless bool
	// PowerUnsynced is set once a running host that only Ironic can read has been in maintenance,
	// which stops Ironic's power sync, until Ironic has been made to look.
	PowerUnsynced bool
	// Rival is a digest of someone else's node that was last found to lead to the machine.
	Rival string
	// UnreadSince is when the BMC stopped answering for a machine whose disks could go without a new grant.
	UnreadSince time.Time
}

// Login follows the password that Ironic holds for the BMC.
type Login struct {
	// Confirmed is the short version of the credentials that Ironic was last seen to log in with.
	Confirmed string
	// Refused asks for the password to be stored again.
	Refused bool
	// Faulted is set while Ironic shows a power fault that has been noted.
	Faulted bool
}

// doubted stands in Login.Confirmed until Ironic has tried the password.
const doubted = "none"

// InDoubt reports whether Ironic must be made to try the password.
func (l Login) InDoubt() bool { return l.Confirmed == doubted }

// Stored is for a password that has been written to the node.
func (l *Login) Stored() { l.Refused, l.Confirmed = false, doubted }

// ObserveFault puts the password in doubt, once for each power fault.
func (l *Login) ObserveFault(node *drift.Node) {
	faulted := node.Fault == provision.PowerFault
	if faulted && !l.Faulted {
		l.Confirmed, l.Refused = doubted, l.Refused || refusedLogin.MatchString(node.MaintenanceReason)
	}
	l.Faulted = faulted
}

// refusedLogin matches what sushy and ipmitool say of a wrong password.
var refusedLogin = regexp.MustCompile(`returned code 401|AccessError|Unable to establish IPMI v2 / RMCP\+ session`)
