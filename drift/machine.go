package drift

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

	// SKU is a part number, on most makers' machines. ServiceTag is set where the maker gives each
	// machine a number beside its serial, as Dell does.
	SKU        string `json:"sku,omitempty"`
	ServiceTag string `json:"serviceTag,omitempty"`

	// System is the path that was read.
	System string `json:"system,omitempty"`
	// HealthRollup is the worst health of the system's parts.
	HealthRollup string `json:"healthRollup,omitempty"`
	// Media lists the virtual media slots. It is nil when the BMC has none.
	Media []Media `json:"media,omitempty"`
	// BootOverride is the target of an enabled override, such as "Cd".
	BootOverride string `json:"bootOverride,omitempty"`
	// BootOverrideOnce is set when the override lasts for one boot.
	BootOverrideOnce bool `json:"bootOverrideOnce,omitempty"`
	// BootMode is "UEFI" or "Legacy".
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

	// BIOS and PendingBIOS hold the attributes that were asked for, as text. They may hold
	// secrets, so they are never marshalled.
	BIOS        map[string]string `json:"-"`
	PendingBIOS map[string]string `json:"-"`
	// TypedBIOS marks the attributes that are numbers or booleans, and take no text.
	TypedBIOS map[string]bool `json:"-"`
	// Firmware holds versions by component: "bios", "bmc", or an ID in the firmware inventory.
	Firmware map[string]string `json:"firmware,omitempty"`

	// Unread gives the error for each part that was asked for and could not be read whole.
	Unread map[Part]string `json:"unread,omitempty"`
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
}

// Media is one virtual media slot.
type Media struct {
	ID       string `json:"id"`
	Inserted bool   `json:"inserted"`
	// Image has no credentials or query in it.
	Image string `json:"image,omitempty"`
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
)
