// Package drift describes what Ironic and the BMCs say, compares it with what Git declares, and
// holds the report. It is pure. A value that could not be read is zero, and never a finding.
package drift

import "time"

// Node is Ironic's record of a machine. Numbers in its maps are json.Number.
type Node struct {
	UUID   string
	Name   string
	Driver string
	// Interfaces is keyed by kind: "boot", "deploy", "inspect" and so on.
	Interfaces map[string]string

	ProvisionState string
	// PowerState is "power on", "power off" or empty.
	PowerState       string
	TargetPowerState string
	// Step is the running clean, deploy or service step, as "interface.step".
	Step      string
	LastError string
	// Reservation names the conductor that holds the lock.
	Reservation string

	Maintenance       bool
	MaintenanceReason string
	Fault             string
	Protected         bool
	// AutomatedClean is nil when the conductor's setting decides.
	AutomatedClean  *bool
	DisablePowerOff bool
	// Retired is Ironic's own mark, which keeps a node from becoming available.
	Retired bool
	// Parent is the UUID of the node that this one is part of, as a DPU is of its server.
	Parent string

	// Description is a person's text, and Chassis the UUID of Ironic's record of an enclosure.
	Description, Chassis string
	ConsoleEnabled       bool

	// CleanSteps lists the steps of the cleaning that is under way, as Step names them.
	CleanSteps []string
	// Erasing is zero until the ramdisk has first been booted to clean.
	Erasing EraseSettings
	// RamdiskHeard is the last heartbeat of a ramdisk that Ironic has not powered off since.
	RamdiskHeard time.Time

	InstanceUUID   string
	ResourceClass  string
	ConductorGroup string
	Shard          string
	Traits         []string

	// Owner and Lessee are Keystone projects.
	Owner, Lessee string
	// AutomaticLessee is set when Ironic took Lessee from the deployment, and clears it at its end.
	AutomaticLessee bool
	// Redacted is set when Ironic hides DriverInfo, LastError or Reservation from this login, as it
	// does from a lessee. What is hidden is empty, and not known.
	Redacted bool

	DriverInfo       map[string]any
	InstanceInfo     map[string]any
	Properties       map[string]any
	Extra            map[string]any
	RAIDConfig       map[string]any
	TargetRAIDConfig map[string]any
	// NetworkData has only its key "metalsync" while it is as a host's network gave it.
	NetworkData map[string]any

	UpdatedAt time.Time
	// ProvisionUpdatedAt moves with every change of provision state, and with agent heartbeats.
	ProvisionUpdatedAt   time.Time
	InspectionFinishedAt time.Time

	// Ports are sorted by MAC.
	Ports      []Port
	PortGroups []PortGroup
}

// Port is one NIC of a node.
type Port struct {
	UUID            string         `json:"-"`
	NodeUUID        string         `json:"-"`
	MAC             string         `json:"mac"`
	PXE             bool           `json:"pxe,omitempty"`
	PhysicalNetwork string         `json:"physicalNetwork,omitempty"`
	LocalLink       map[string]any `json:"localLink,omitempty"`
	// Group is the UUID of its port group.
	Group string `json:"-"`
}

// PortGroup is a bond of a node's ports.
type PortGroup struct {
	UUID, NodeUUID  string
	Name, MAC, Mode string
}

// Neighbour is the switch port that a NIC heard from by LLDP. What the switch did not say is empty.
type Neighbour struct {
	MAC             string `json:"mac"`
	Switch          string `json:"switch,omitempty"`
	SwitchID        string `json:"switchID,omitempty"`
	Port            string `json:"port,omitempty"`
	PortDescription string `json:"portDescription,omitempty"`
}
