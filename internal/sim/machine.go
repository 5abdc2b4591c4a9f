package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// MachineSpec describes a machine. Every empty field gets a default, unique where it must be.
type MachineSpec struct {
	Name, Serial, UUID  string
	Manufacturer, Model string
	// MACs defaults to one address.
	MACs []string
	// Cables gives, by MAC, the switch and its port that the ramdisk hears by LLDP.
	Cables map[string][2]string
	// Username and Password default to "admin" and "sim-bmc-secret".
	Username, Password string

	// On starts the machine: from Media if it has one, else from Root.
	On bool
	// Root and Data are what the first drive and the other drives hold. Empty means blank.
	Root, Data string
	// Media is the URL of an inserted ISO.
	Media string

	// Disks gives the size of each drive in GiB. The default is two of 480.
	Disks []int
	// DiskSerials gives the serial of each drive. The defaults are DISK0000001A, DISK0000001B and so on.
	DiskSerials     []string
	MemoryGiB, CPUs int
	// NVMe is the protocol of every drive. Otherwise they are SATA, and cannot erase themselves.
	NVMe bool
	// BIOS defaults to ProcVirtualization, LogicalProc (both Enabled) and SriovGlobalEnable (Disabled).
	// A number, true or false gives an attribute that type, unless its name ends in Tag. One whose
	// name ends in Password reads as null.
	BIOS map[string]string
	// Firmware gives versions by component. The default has "bios" and "bmc", both at 1.0.0.
	Firmware map[string]string
	// Parts defaults to none, and the BMC then lists no memory, network adapters or power supplies.
	Parts []Part
}

// Ramdisk is what State.Running says of a machine that runs the deploy ramdisk.
const Ramdisk = "ramdisk"

// State is the truth about a machine at one moment.
type State struct {
	// MachineSpec is as things are now. A deploy puts the image's URL in Root.
	MachineSpec
	// Running is the live ISO's URL, what the boot disk held at boot, Ramdisk, or empty.
	Running string
	// BootsData is set once an image was written to another drive than the first. Data is then that image.
	BootsData bool
	Health    string
	// BootTarget is the override ("Cd", "Hdd", "Pxe" or "None"), and BootEnabled how long it lasts.
	BootTarget, BootEnabled string
	// BootMode is "UEFI" or "Legacy".
	BootMode   string
	SecureBoot bool
	// PendingSecureBoot is what a BMC that stages the setting will make of it at the next boot.
	PendingSecureBoot *bool
	// BootedSecurely is SecureBoot as it was at the last boot: Redfish's SecureBootCurrentBoot.
	BootedSecurely bool
	PendingBIOS    map[string]string
	Volumes        []Volume
	Log            []LogEntry
	// Sanitised says, by serial, what erase_devices has done to each drive or volume since any was last written.
	Sanitised map[string]Sanitising
	// Stressed lists the burn-in steps that have run, each with its time.
	Stressed []string
	Counts
}

// Counts says what has been done to a machine, out-of-band changes aside.
type Counts struct {
	// Reads counts Redfish GETs. Writes counts changes asked of the BMC, other than to sessions.
	Reads, Writes int
	// Resets counts power changes, Wipes erasures of all disks, and Installs images written.
	Resets, Wipes, Installs    int
	FailedLogins, OpenSessions int
}

// Volume is a RAID volume.
type Volume struct {
	ID string
	// Level is in Redfish's words, such as "RAID1".
	Level    string
	Bytes    int64
	Software bool
}

// ironicLevel turns Redfish's RAID10 into Ironic's 1+0.
func (v Volume) ironicLevel() string {
	level := strings.TrimPrefix(v.Level, "RAID")
	if len(level) == 2 {
		return level[:1] + "+0"
	}
	return level
}

// HarmKind says what was lost.
type HarmKind string

// The kinds. A blank disk cannot be harmed, nor can a machine that runs nothing or the ramdisk.
const (
	RootDestroyed HarmKind = "root destroyed"
	DataDestroyed HarmKind = "data destroyed"
	PoweredOff    HarmKind = "powered off"
	Restarted     HarmKind = "restarted"
)

// Harm is one loss.
type Harm struct {
	At      time.Time
	Machine *Machine
	Kind    HarmKind
	// Lost is what the disk held or the machine ran.
	Lost string
}

// Faults are the ways in which a machine misbehaves. The zero value has none.
type Faults struct {
	// Down drops every connection.
	Down bool
	// The hangs last until they are switched off, and then the request takes effect.
	Hang, HangOnInsert, HangOnReset bool
	// These answer 500.
	FailInsert, FailEject, FailForceOff bool
	// NoProcessors makes inspection fail.
	NoProcessors bool
	// RefuseSecondInsert answers 500 to InsertMedia while the slot is in use.
	RefuseSecondInsert bool
	// MaxSessions caps open sessions. Zero means no cap.
	MaxSessions int
	// LockoutAfter locks the account after so many failed logins in a row, until Unlock.
	LockoutAfter           int
	IgnoreGracefulShutdown bool
	BIOSNeverApplies       bool
	// FailFlash ends every firmware update in an exception.
	FailFlash bool
	// StagesSecureBoot shows a change of SecureBootEnable only after the next boot.
	StagesSecureBoot bool
	// ReportsBootProgress adds BootProgress, on which Ironic 35 and later wait for BIOS settings for ever.
	ReportsBootProgress bool
	// HangInStep keeps the ramdisk's step running, with heartbeats, until it is switched off.
	HangInStep bool
	// FailRescue makes the rescue ramdisk refuse its password.
	FailRescue bool
	// NoCallback keeps the ramdisk silent.
	NoCallback bool
	// FailCleanStep fails before anything is erased. FailDeployStep fails after the root disk is.
	FailCleanStep, FailDeployStep bool
	// FailBurnIn makes stress-ng find a fault in the memory.
	FailBurnIn bool
	// These concern the last drive. One that is dead shows only at the BMC, and only to erase_devices is it gone.
	DeadDisk, ReadOnlyDisk, RefusesFormat bool
	// UnseenDisk keeps the last disk from the ramdisk, as for want of a driver. The BMC lists it as healthy.
	UnseenDisk bool
	// SwapDiskNames makes the kernel call the second drive /dev/sda, and the first /dev/sdb.
	SwapDiskNames bool
	// HideDiskSerials makes the BMC show no serial or WWN of a drive, and OtherDiskSerials other
	// ones than the ramdisk sees.
	HideDiskSerials, OtherDiskSerials bool
}

// Machine is one server, and as an http.Handler its BMC.
type Machine struct {
	fleet        *Fleet
	number       int
	scheme, host string
	ip           string
	ownListener  bool

	bmc     bmc
	storage storage

	// The maps and slices of state are replaced, never changed, so machines share the defaults.
	state  State
	faults Faults
	// netboot is what the network offers to a machine that boots from it.
	netboot string
	// offersRamdisk stands in for the DHCP server of a real Ironic, which does not set netboot.
	offersRamdisk bool
	boots         int
	tasks         []flashTask
	// lastID numbers sessions and volumes.
	lastID int
	// faultChanged releases the requests that hang. It is nil while there are none.
	faultChanged chan struct{}
	// waiters are the simulated Ironic's jobs that wait for this machine.
	waiters []*job
}

var defaultSpec = MachineSpec{
	Disks:    []int{480, 480},
	BIOS:     map[string]string{"ProcVirtualization": "Enabled", "LogicalProc": "Enabled", "SriovGlobalEnable": "Disabled"},
	Firmware: map[string]string{"bios": "1.0.0", "bmc": "1.0.0"},
}

func newMachine(f *Fleet, number int, spec MachineSpec) *Machine {
	m := &Machine{fleet: f, number: number, state: State{
		MachineSpec: spec.withDefaults(number),
		Health:      "OK", BootTarget: "None", BootEnabled: "Disabled", BootMode: "UEFI",
	}}
	m.bmc.machine, m.storage.machine = m, m
	if spec.Media != "" {
		m.state.BootTarget, m.state.BootEnabled = "Cd", "Continuous"
	}
	if spec.On {
		m.boot()
	}
	return m
}

func (s MachineSpec) withDefaults(number int) MachineSpec {
	s = s.clone()
	s.Name = cmp.Or(s.Name, fmt.Sprintf("host-%03d", number))
	s.Serial = cmp.Or(s.Serial, fmt.Sprintf("SIM%07d", number))
	s.UUID = cmp.Or(s.UUID, numberedUUID(machineUUIDs, number))
	s.Manufacturer = cmp.Or(s.Manufacturer, "Simulated")
	s.Model = cmp.Or(s.Model, "Sim 1000")
	s.Username = cmp.Or(s.Username, "admin")
	s.Password = cmp.Or(s.Password, "sim-bmc-secret")
	s.MemoryGiB = cmp.Or(s.MemoryGiB, 128)
	s.CPUs = cmp.Or(s.CPUs, 2)
	if s.MACs == nil {
		s.MACs = []string{fmt.Sprintf("52:54:00:%02x:%02x:%02x", byte(number>>16), byte(number>>8), byte(number))}
	}
	if s.Disks == nil {
		s.Disks = defaultSpec.Disks
	}
	if s.BIOS == nil {
		s.BIOS = defaultSpec.BIOS
	}
	if s.Firmware == nil {
		s.Firmware = defaultSpec.Firmware
	}
	return s.withDiskSerials(number)
}

// Each kind of thing has its own range of UUIDs.
const (
	machineUUIDs = 0x51a00000 + iota
	boardUUIDs
	recordUUIDs
	eventUUIDs
)

func numberedUUID(kind, number int) string {
	return fmt.Sprintf("%08x-0000-4000-8000-%012x", kind, number)
}

func (s MachineSpec) clone() MachineSpec {
	s.MACs, s.Disks, s.DiskSerials = slices.Clone(s.MACs), slices.Clone(s.Disks), slices.Clone(s.DiskSerials)
	s.BIOS, s.Firmware, s.Cables = maps.Clone(s.BIOS), maps.Clone(s.Firmware), maps.Clone(s.Cables)
	return s
}

func (s State) clone() State {
	s.MachineSpec = s.MachineSpec.clone()
	s.PendingBIOS, s.Volumes = maps.Clone(s.PendingBIOS), slices.Clone(s.Volumes)
	return s
}

// State returns a copy of the truth.
func (m *Machine) State() State {
	defer m.fleet.lock()()
	return m.state.clone()
}

// Name returns the machine's name.
func (m *Machine) Name() string {
	defer m.fleet.lock()()
	return m.state.Name
}

// Origin returns the BMC's scheme://host:port.
func (m *Machine) Origin() string {
	defer m.fleet.lock()()
	return m.scheme + "://" + m.host
}

// Address returns the inventory's bmc.address.
func (m *Machine) Address() string { return "redfish-virtualmedia+" + m.Origin() + SystemPath }

// IPMIAddress returns a bmc.address that only the simulated Ironic can drive.
func (m *Machine) IPMIAddress() string {
	defer m.fleet.lock()()
	return "ipmi://" + m.ip
}

func (m *Machine) moveTo(scheme, host string) {
	delete(m.fleet.byHost, m.host)
	m.scheme, m.host = scheme, host
	m.fleet.byHost[host] = m
}

// Requests returns the Redfish requests received, without the bodies of logins. The simulated
// Ironic sends none: what it does shows in Counts.
func (m *Machine) Requests() []Request {
	defer m.fleet.lock()()
	return slices.Clone(m.bmc.requests)
}

// Faults returns the faults that are on.
func (m *Machine) Faults() Faults {
	defer m.fleet.lock()()
	return m.faults
}

// SetFaults replaces all faults, and releases whatever hung on one that is now off.
func (m *Machine) SetFaults(faults Faults) {
	defer m.fleet.lock()()
	m.faults = faults
	if m.faultChanged != nil {
		close(m.faultChanged)
		m.faultChanged = nil
	}
	m.wakeWaiters()
}

func (m *Machine) wakeWaiters() {
	for _, j := range m.waiters {
		j.wake()
	}
	m.waiters = nil
}
