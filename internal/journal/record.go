package journal

import (
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/disks"
)

type (
	// Deployment is the rendering that was deployed.
	Deployment = nodespec.Deployment
	// Image identifies what a host runs.
	Image = nodespec.Image
)

// Record is what must be remembered of one machine. It is a value: whoever changes one of its
// maps, slices or pointers replaces it, so that copies stay as they were.
type Record struct {
	// File declared the host. If it stops parsing, the host is blocked instead of orphaned.
	File string `json:"file,omitempty"`
	// Labels keep a host that is down in its rack's limit while it is not declared.
	Labels map[string]string `json:"labels,omitempty"`

	BMC      BMC      `json:"bmc,omitzero"`
	Identity Identity `json:"identity,omitzero"`
	// MACs are those that the BMC has listed. They tell apart twins that share a serial.
	MACs []string `json:"macs,omitempty"`
	// BootMAC is the port that we made, and so may remove.
	BootMAC string `json:"bootMAC,omitempty"`

	// Node is the UUID of the node last seen.
	Node  string `json:"node,omitempty"`
	Owned bool   `json:"owned,omitempty"`
	// Lost is set from when the node vanishes until it is back as it was.
	Lost bool `json:"lost,omitempty"`
	// WasActive says that a lost node is to be adopted.
	WasActive bool `json:"wasActive,omitempty"`
	// Provided is set from when the node is available until it is deployed. A detour through
	// manageable then needs no cleaning.
	Provided bool `json:"provided,omitempty"`
	// Ports and Properties are what a lost node gets back.
	Ports      []drift.Port      `json:"ports,omitempty"`
	Properties map[string]string `json:"properties,omitempty"`
	Clock      Clock             `json:"clock,omitzero"`

	Disks disks.State `json:"disks,omitzero"`
	// Pin is the disk that deployments are held to while the hints are those of the last one.
	// BadPin is one that the ramdisk did not find.
	Pin    string `json:"pin,omitempty"`
	BadPin string `json:"badPin,omitempty"`
	// Rewound is set from when the journal is found to be old until the node has been seen.
	Rewound bool `json:"rewound,omitempty"`
	// LeftOff is set while nothing of ours or of Ironic's would explain the machine's being on.
	LeftOff bool `json:"leftOff,omitempty"`
	// BlindSince is when we lost sight of a machine that has disks to give up without a new grant.
	BlindSince time.Time `json:"blindSince,omitzero"`
	// StopNeedsGrant is set once the host's stop has been one of too many.
	StopNeedsGrant bool `json:"stopNeedsGrant,omitempty"`

	Outage *Outage `json:"outage,omitempty"`
	// Drained is set for a host that was drained and is out of service on purpose. When it runs
	// again, the health hook puts it back.
	Drained bool `json:"drained,omitempty"`
	// Completed is the last change that the host came through, which proves it for the others.
	Completed string `json:"completed,omitempty"`

	Pending *Pending `json:"pending,omitempty"`
	// Did and DidWork are the signatures of the change to the node, and of the verb or power
	// request, that last ended well. Needing one again means that it did not take.
	Did     string `json:"did,omitempty"`
	DidWork string `json:"didWork,omitempty"`
	// Staged is the signature of a change of secure boot that waits for its reboot.
	Staged string `json:"staged,omitempty"`
	// SoftFailed makes the next power step a hard one. A reboot sets it after any soft request.
	SoftFailed bool    `json:"softFailed,omitempty"`
	Trouble    Trouble `json:"trouble,omitzero"`
	// Counted names the failure that the node shows, so that it counts once.
	Counted string  `json:"counted,omitempty"`
	Busy    *Busy   `json:"busy,omitempty"`
	Repairs Repairs `json:"repairs,omitzero"`

	// Confirmed is the short version of the credentials that Ironic was last seen to log in with.
	Confirmed string `json:"confirmed,omitempty"`
	// Relogin asks for the password to be stored again, because Ironic's was refused.
	Relogin bool `json:"relogin,omitempty"`
	// Faulted is set while Ironic shows a power fault that has been noted.
	Faulted    bool       `json:"faulted,omitempty"`
	Inspection Inspection `json:"inspection,omitzero"`
	// Primed is set once the tokens that the host had at first sight have been noted.
	Primed bool `json:"primed,omitempty"`
	// Reboot is the last reboot token that was acted on.
	Reboot string `json:"reboot,omitempty"`
	// Served holds digests of earlier reboot and reinspect tokens, so that a revert repeats nothing.
	Served []string `json:"served,omitempty"`
	// RAID is a digest of the volumes that were built, and Flashed one of each component's URL.
	RAID    string            `json:"raid,omitempty"`
	Flashed map[string]string `json:"flashed,omitempty"`

	// Received is the stamp of the tag with which another shard handed the node over.
	Received time.Time `json:"received,omitzero"`
	// FormerNode is the node of a host that was abandoned running, while a revert could bring it back.
	FormerNode string `json:"formerNode,omitempty"`
	// Ended is set once the host has left management. Past keeps earlier endings of the machine.
	Ended *drift.Ending  `json:"ended,omitempty"`
	Past  []drift.Ending `json:"past,omitempty"`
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

// Outage lasts from the first step that takes a host out of service until it is back.
type Outage struct {
	// Change names what is being rolled out.
	Change  string    `json:"change"`
	Since   time.Time `json:"since"`
	Drained bool      `json:"drained,omitempty"`
	// Acted is set once the change itself has begun, so that a withdrawn one proves nothing.
	Acted   bool `json:"acted,omitempty"`
	Healthy bool `json:"healthy,omitempty"`
	// Failed outlasts a renewal of the attempts: the host counts as failed until it is back.
	Failed bool `json:"failed,omitempty"`
}

// Pending is a step that may have been sent and has not been seen to end.
type Pending struct {
	Action    drift.Action `json:"action"`
	Risk      drift.Risk   `json:"risk"`
	Stage     string       `json:"stage"`
	Signature string       `json:"signature,omitempty"`
	// Trying is the Trouble.For of the declaration that asked for the step.
	Trying string    `json:"trying,omitempty"`
	At     time.Time `json:"at"`
	// Expires is the last moment at which the step may be sent.
	Expires time.Time `json:"expires"`
	// Accepted is set when Ironic has said yes, and Arrived once the node has shown the step.
	Accepted bool `json:"accepted,omitempty"`
	Arrived  bool `json:"arrived,omitempty"`

	// State, Stamp and UpdatedAt are the node's as the step was decided.
	State     string    `json:"state,omitempty"`
	Stamp     time.Time `json:"stamp,omitzero"`
	UpdatedAt time.Time `json:"updatedAt,omitzero"`

	// Ran lists the clean steps that were asked for, or seen.
	Ran []string `json:"ran,omitempty"`

	Effect
}

// Effect is what becomes true when a step ends well.
type Effect struct {
	// Cost is that of the request itself.
	Cost disks.Cost `json:"cost,omitzero"`
	// Pin is the disk that we, and not the hints, chose for a deployment.
	Pin string `json:"pin,omitempty"`
	// Repair names the declaration, for a step that puts right what has gone astray.
	Repair     string            `json:"repair,omitempty"`
	Erases     bool              `json:"erases,omitempty"`
	Soft       bool              `json:"soft,omitempty"`
	Deployment *Deployment       `json:"deployment,omitempty"`
	RootDevice string            `json:"rootDevice,omitempty"`
	BootMAC    string            `json:"bootMAC,omitempty"`
	Login      string            `json:"login,omitempty"`
	RAID       string            `json:"raid,omitempty"`
	Flashes    map[string]string `json:"flashes,omitempty"`
	Token      string            `json:"token,omitempty"`
	Ending     *drift.Ending     `json:"ending,omitempty"`
}

// Trouble counts failures on the way to one goal.
type Trouble struct {
	// For is a digest of what was being tried. Another one starts the count afresh.
	For   string    `json:"for,omitempty"`
	Since time.Time `json:"since,omitzero"`
	First string    `json:"first,omitempty"`
	Last  string    `json:"last,omitempty"`
	// Failures is keyed by stage, and Stage is the one that failed last.
	Failures map[string]int `json:"failures,omitempty"`
	Stage    string         `json:"stage,omitempty"`
	RetryAt  time.Time      `json:"retryAt,omitzero"`
}

// Repairs counts how often one thing has been put right under one declaration.
type Repairs struct {
	For string `json:"for"`
	// Counts is keyed by the signature of the step.
	Counts map[string]int `json:"counts"`
	Last   time.Time      `json:"last"`
}

// Busy is a step that Ironic keeps turning away or not answering.
type Busy struct {
	Since   time.Time `json:"since"`
	Until   time.Time `json:"until"`
	Message string    `json:"message"`
}

// Inspection says whether one is still to come.
type Inspection struct {
	Owed bool `json:"owed,omitempty"`
	// Asked is set when Token, rather than enrolment, made it owed.
	Asked bool   `json:"asked,omitempty"`
	Token string `json:"token,omitempty"`
	// After is when the last one had finished by then.
	After time.Time `json:"after,omitzero"`
}
