package drift

import "slices"

// Machine is what a BMC reports about one system. Text is trimmed, and filler such as
// "To be filled by O.E.M." is left empty.
type Machine struct {
	Manufacturer string `json:"manufacturer,omitempty"`
	Model        string `json:"model,omitempty"`
	Serial       string `json:"serial,omitempty"`
	UUID         string `json:"uuid,omitempty"`
	// PowerState and Health are spelt as in Redfish: "On", "Off", "PoweringOn"; "OK", "Warning".
	PowerState  string `json:"powerState,omitempty"`
	Health      string `json:"health,omitempty"`
	BIOSVersion string `json:"biosVersion,omitempty"`
	// MACs are in lower case with colons, sorted.
	MACs []string `json:"macs,omitempty"`

	// LinkMACs are those of MACs that belong to the link between the host and its BMC.
	LinkMACs []string `json:"-"`
	// PermanentMACs are the factory addresses of NICs that now use another.
	PermanentMACs []string `json:"permanentMACs,omitempty"`
	// BlankNICs counts the NICs that are listed without an address.
	BlankNICs int `json:"-"`

	// SKU is a part number, on most makers' machines. ServiceTag is set where the maker gives each
	// machine a number beside its serial, as Dell does.
	SKU        string `json:"sku,omitempty"`
	ServiceTag string `json:"serviceTag,omitempty"`

	// System is the path that was read.
	System string `json:"system,omitempty"`
	// State is the system's Status.State, such as "Starting". It is empty for "Enabled".
	State string `json:"state,omitempty"`
	// HealthRollup is the worst health of the system's parts.
	HealthRollup string `json:"healthRollup,omitempty"`
	// Media lists the virtual media slots. It is nil when the BMC has none.
	Media []Media `json:"media,omitempty"`
	// BootOverride is the target of an enabled override, such as "Cd".
	BootOverride string `json:"bootOverride,omitempty"`
	// BootOverrideOnce is set when the override lasts for one boot.
	BootOverrideOnce bool `json:"bootOverrideOnce,omitempty"`
	// BootMode is "UEFI" or "Legacy": that of an enabled override, or else the BIOS's.
	BootMode   string `json:"bootMode,omitempty"`
	SecureBoot *bool  `json:"secureBoot,omitempty"`
	// BootedSecurely is whether secure boot was in force at the last start, where the BMC says.
	BootedSecurely *bool `json:"-"`

	MemoryGiB int `json:"memoryGiB,omitempty"`
	CPUs      int `json:"cpus,omitempty"`
	// Disks counts the drives that are present. It is nil when they were not counted.
	Disks *int `json:"disks,omitempty"`
	// Drives are those that were counted.
	Drives []Disk `json:"-"`
	// VolumeBytes has the size of each volume that hides one of them, by its path. It is read with PartVolumes.
	VolumeBytes map[string]int64 `json:"-"`

	// Parts are listed by kind and slot. A report has them only where docs/hardware.md says so.
	Parts []HardwarePart `json:"parts,omitempty"`
	// UnreadParts gives the error for each kind of which Parts may lack some, or hold old ones.
	UnreadParts map[PartKind]string `json:"unreadParts,omitempty"`
	// PartsHealth is the health of the system's summaries of processors and memory, where that is not "OK".
	PartsHealth string `json:"-"`
	// Log holds the BMC's latest entries, the oldest first. It and BootProgress are read with PartLog.
	Log          []LogEntry    `json:"-"`
	BootProgress *BootProgress `json:"-"`

	// BIOS and PendingBIOS hold the attributes that were asked for, as text. They may hold
	// secrets, so they are never marshalled.
	BIOS        map[string]string `json:"-"`
	PendingBIOS map[string]string `json:"-"`
	// TypedBIOS marks the attributes that are numbers or booleans, and take no text.
	TypedBIOS map[string]bool `json:"-"`
	// Firmware holds versions by component: "bios", "bmc", "nic:NAME", or an ID in the firmware inventory.
	Firmware map[string]string `json:"firmware,omitempty"`
	// UnlistedFirmware names the components whose version was asked for, and that the BMC does not have.
	UnlistedFirmware []string `json:"-"`

	// Unread gives the error for each part that was asked for and could not be read whole.
	Unread map[Part]string `json:"unread,omitempty"`
	// Refusals gives the cause for those of them for which the BMC named one.
	Refusals map[Part]Refusal `json:"refusals,omitempty"`
}

// HostMACs returns the addresses of the machine's own NICs, permanent ones too, sorted.
func (m *Machine) HostMACs() []string {
	macs := slices.DeleteFunc(slices.Concat(m.MACs, m.PermanentMACs), func(mac string) bool { return slices.Contains(m.LinkMACs, mac) })
	slices.Sort(macs)
	return macs
}

// HasMAC reports whether some NIC has an address, or had it from the factory.
func (m *Machine) HasMAC(mac string) bool {
	return slices.Contains(m.MACs, mac) || slices.Contains(m.PermanentMACs, mac)
}

// Unsettled reports whether the system is in a state that passes, such as its power-on self-test.
func (m *Machine) Unsettled() bool {
	return slices.Contains([]string{"Starting", "InTest", "Updating", "Deferring"}, m.State)
}

// Disk is one disk, as a BMC or a ramdisk lists it. What the source does not give is zero.
type Disk struct {
	Serial, WWN, Model, Vendor string
	// Name, ByPath and HCTL are the kernel's, for one boot.
	Name, ByPath, HCTL string
	Bytes              int64
	Rotational         *bool
	// InVolume marks a drive that a controller may hide from the system.
	InVolume bool
	// NVMe is set where the system is known to reach it by that protocol, and Failed where its health is critical.
	NVMe, Failed bool
	// OwnVolume marks a volume that only stands for the drive itself.
	OwnVolume bool
	// Withheld is set where the BMC says that a controller keeps the drive from the system, as it does a spare.
	// Unassigned marks one that is in no volume of a controller that has some, and so may be withheld.
	Withheld, Unassigned bool
	// Slot is as in the machine's parts. Volumes has the paths of those that hide it, with spaces between.
	Slot, Volumes string
	// Virtual marks the BMC's own virtual media, which some list among the drives.
	Virtual bool
}

// Media is one virtual media slot.
type Media struct {
	ID       string `json:"id"`
	Inserted bool   `json:"inserted"`
	// Image has no credentials or query in it.
	Image string `json:"image,omitempty"`
	// TakesNoISO marks a slot that is only for floppy or USB images.
	TakesNoISO bool `json:"-"`
}

// Part is a group of Redfish resources that costs requests beyond the system itself.
type Part string

// The parts of a machine.
const (
	PartNICs       Part = "nics"
	PartMedia      Part = "media"
	PartDisks      Part = "disks"
	PartBIOS       Part = "bios"
	PartFirmware   Part = "firmware"
	PartSecureBoot Part = "secure-boot"
	PartBootMode   Part = "boot-mode"

	// These fill Machine.Parts.
	PartProcessors    Part = "processors"
	PartMemory        Part = "memory"
	PartDrives        Part = "drives"
	PartAdapters      Part = "network-adapters"
	PartPowerSupplies Part = "power-supplies"

	PartLog Part = "log"
	// PartVolumes needs PartDisks.
	PartVolumes Part = "volumes"
)
