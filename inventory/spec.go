package inventory

import "time"

// Spec is what a host should be. It has the fields of a Metal3 BareMetalHost, with the same
// names and meanings, and a few of its own, which are tagged metal3:"-". In a Host it is resolved:
// the profile is merged in, defaults are filled and values are normalised.
type Spec struct {
	Profile     string `json:"profile,omitempty" metal3:"-"`
	Description string `json:"description,omitempty"`

	BMC            BMC      `json:"bmc,omitzero"`
	BootMACAddress string   `json:"bootMACAddress,omitempty"`
	BootMode       BootMode `json:"bootMode,omitempty" enum:"UEFI,UEFISecureBoot,legacy"`
	Architecture   string   `json:"architecture,omitempty"`

	// Online is nil when the host leaves power alone.
	Online          *bool `json:"online,omitempty"`
	DisablePowerOff bool  `json:"disablePowerOff,omitempty"`

	Image                          *Image           `json:"image,omitempty"`
	CustomDeploy                   *CustomDeploy    `json:"customDeploy,omitempty"`
	DeploySteps                    []DeployStep     `json:"deploySteps,omitempty" metal3:"-"`
	RootDeviceHints                *RootDeviceHints `json:"rootDeviceHints,omitempty"`
	UserData                       *SecretRef       `json:"userData,omitempty"`
	NetworkData                    *SecretRef       `json:"networkData,omitempty"`
	MetaData                       *SecretRef       `json:"metaData,omitempty"`
	PreprovisioningNetworkDataName string           `json:"preprovisioningNetworkDataName,omitempty"`
	ExternallyProvisioned          bool             `json:"externallyProvisioned,omitempty"`

	Network *Network `json:"network,omitempty" metal3:"-"`

	AutomatedCleaningMode CleaningMode   `json:"automatedCleaningMode,omitempty" enum:"metadata,disabled"`
	InspectionMode        InspectionMode `json:"inspectionMode,omitempty" enum:"agent,fast,disabled"`
	Reimage               ReimageMode    `json:"reimage,omitempty" enum:"root,full" metal3:"-"`

	// Vars are for templates.
	Vars map[string]string `json:"vars,omitempty" metal3:"-"`

	Erase EraseMode `json:"erase,omitempty" enum:"metadata,full,secure" metal3:"-"`
	// UnconfirmedDrives names, by serial or slot, the drives whose full or secure erasure need not be
	// confirmed. It spares none of them.
	UnconfirmedDrives []string `json:"unconfirmedDrives,omitempty" metal3:"-"`
	BurnIn            BurnIn   `json:"burnIn,omitzero" metal3:"-"`

	RAID             *RAID             `json:"raid,omitempty"`
	BIOS             map[string]string `json:"bios,omitempty" metal3:"-"`
	FirmwareVersions []Firmware        `json:"firmwareVersions,omitempty" metal3:"-"`

	State State `json:"state,omitempty" enum:"manageable,available,active,rescue,pooled,retired,abandoned,released" metal3:"-"`
	// Reason says why a host is abandoned.
	Reason   string `json:"reason,omitempty" metal3:"-"`
	Expect   Expect `json:"expect,omitzero" metal3:"-"`
	TakeOver bool   `json:"takeOver,omitempty" metal3:"-"`
	Hold     *Hold  `json:"hold,omitempty" metal3:"-"`

	Rescue RescueLogin `json:"rescue,omitzero" metal3:"-"`

	// Retry, Reboot and Reinspect are tokens: a new value asks for the action once.
	Retry     string `json:"retry,omitempty" metal3:"-"`
	Reboot    string `json:"reboot,omitempty" metal3:"-"`
	Reinspect string `json:"reinspect,omitempty" metal3:"-"`

	Ironic NodeSettings `json:"ironic,omitzero" metal3:"-"`
}

// State is the goal of a host.
type State string

// The goals. The first four are Ironic's provision states.
const (
	Manageable State = "manageable"
	Available  State = "available"
	Active     State = "active"
	// Rescue is a deployed host that runs the rescue ramdisk, with its disks kept.
	Rescue State = "rescue"
	// Pooled is hardware that is ours, and that tenants deploy and give back.
	Pooled    State = "pooled"
	Retired   State = "retired"
	Abandoned State = "abandoned"
	Released  State = "released"
)

// Ends reports whether the goal takes the host out of management.
func (s State) Ends() bool { return s == Retired || s == Abandoned || s == Released }

// BootMode is how the firmware boots. Empty means UEFI for a new deployment, and is no drift.
type BootMode string

// The boot modes.
const (
	UEFI           BootMode = "UEFI"
	UEFISecureBoot BootMode = "UEFISecureBoot"
	Legacy         BootMode = "legacy"
)

// CleaningMode says whether Ironic cleans every disk when a node becomes available.
type CleaningMode string

// The cleaning modes.
const (
	CleanMetadata CleaningMode = "metadata"
	CleanDisabled CleaningMode = "disabled"
)

// InspectionMode says how Ironic learns a machine's hardware.
type InspectionMode string

// The inspection modes.
const (
	InspectAgent    InspectionMode = "agent"
	InspectFast     InspectionMode = "fast"
	InspectDisabled InspectionMode = "disabled"
)

// ReimageMode says which disks a new image costs.
type ReimageMode string

// The reimage modes.
const (
	ReimageRoot ReimageMode = "root"
	ReimageFull ReimageMode = "full"
)

// BMC says where a machine's management controller is, and names its credentials.
type BMC struct {
	Address                        string `json:"address,omitempty"`
	CredentialsName                string `json:"credentialsName,omitempty"`
	DisableCertificateVerification bool   `json:"disableCertificateVerification,omitempty"`
}

// LiveISO is the image format that is booted instead of written to a disk.
const LiveISO = "live-iso"

// Image is what a host runs.
type Image struct {
	URL string `json:"url,omitempty"`
	// Checksum is a digest in lower-case hex, or the URL of a checksum file.
	Checksum          string `json:"checksum,omitempty"`
	ChecksumType      string `json:"checksumType,omitempty" enum:"md5,sha256,sha512,auto"`
	Format            string `json:"format,omitempty" enum:"raw,qcow2,vdi,vmdk,live-iso"`
	OCIAuthSecretName string `json:"ociAuthSecretName,omitempty"`
}

// CustomDeploy names a deploy step of a custom ramdisk that installs the host.
type CustomDeploy struct {
	Method string `json:"method,omitempty"`
}

// DeployStep is an extra Ironic deploy step.
type DeployStep struct {
	Interface string         `json:"interface" enum:"bios,deploy,firmware,management,power,raid,vendor"`
	Step      string         `json:"step"`
	Priority  int            `json:"priority"`
	Args      map[string]any `json:"args,omitempty"`
}

// RootDeviceHints choose a disk.
type RootDeviceHints struct {
	DeviceName         string `json:"deviceName,omitempty"`
	HCTL               string `json:"hctl,omitempty"`
	Model              string `json:"model,omitempty"`
	Vendor             string `json:"vendor,omitempty"`
	SerialNumber       string `json:"serialNumber,omitempty"`
	MinSizeGigabytes   int    `json:"minSizeGigabytes,omitempty"`
	WWN                string `json:"wwn,omitempty"`
	WWNWithExtension   string `json:"wwnWithExtension,omitempty"`
	WWNVendorExtension string `json:"wwnVendorExtension,omitempty"`
	Rotational         *bool  `json:"rotational,omitempty"`
}

// SecretRef names a secret, or else a Template.
type SecretRef struct {
	Name      string `json:"name,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Template  string `json:"template,omitempty"`
}

// RAID declares volumes. A nil hardware list leaves hardware RAID alone; an empty one clears it.
type RAID struct {
	HardwareRAIDVolumes []HardwareVolume `json:"hardwareRAIDVolumes,omitzero"`
	SoftwareRAIDVolumes []SoftwareVolume `json:"softwareRAIDVolumes,omitzero"`
}

// HardwareVolume is a logical disk of a RAID controller.
type HardwareVolume struct {
	Level                 string   `json:"level" enum:"0,1,2,5,6,1+0,5+0,6+0"`
	SizeGibibytes         int      `json:"sizeGibibytes,omitempty"`
	Name                  string   `json:"name,omitempty"`
	Rotational            *bool    `json:"rotational,omitempty"`
	NumberOfPhysicalDisks int      `json:"numberOfPhysicalDisks,omitempty"`
	Controller            string   `json:"controller,omitempty"`
	PhysicalDisks         []string `json:"physicalDisks,omitempty"`
}

// SoftwareVolume is a RAID device that the ramdisk builds.
type SoftwareVolume struct {
	Level         string            `json:"level" enum:"0,1,1+0"`
	SizeGibibytes int               `json:"sizeGibibytes,omitempty"`
	PhysicalDisks []RootDeviceHints `json:"physicalDisks,omitempty"`
	RootVolume    bool              `json:"rootVolume,omitempty"`
}

// Firmware is the wanted firmware of one component: "bios", "bmc" or "nic:<id>".
// Without a URL the version is only compared. Without a version the URL is flashed once.
type Firmware struct {
	Component string `json:"component"`
	Version   string `json:"version,omitempty"`
	URL       string `json:"url,omitempty"`
}

// Expect says what the machine must be. Serial, ServiceTag and UUID are its identity, and a
// difference blocks the host. The rest are findings. Zero values expect nothing.
type Expect struct {
	Serial    string `json:"serial,omitempty"`
	UUID      string `json:"uuid,omitempty"`
	Model     string `json:"model,omitempty"`
	MemoryGiB int    `json:"memoryGiB,omitempty"`
	CPUs      int    `json:"cpus,omitempty"`
	Disks     int    `json:"disks,omitempty"`
	NICs      int    `json:"nics,omitempty"`

	// ServiceTag is the number on the machine's label: on a Dell, not its serial.
	ServiceTag string `json:"serviceTag,omitempty"`
}

// Hold pauses a host.
type Hold struct {
	Reason string    `json:"reason"`
	Owner  string    `json:"owner,omitempty"`
	Until  time.Time `json:"until,omitzero"`
	// Maintenance also stops Ironic's power sync, for a technician.
	Maintenance bool `json:"maintenance,omitempty"`
}

// NodeSettings are set on the Ironic node as they are. They win over what the BMC address implies.
type NodeSettings struct {
	Driver string `json:"driver,omitempty"`
	// Interfaces is keyed by kind: "boot", "deploy", "inspect" and so on.
	Interfaces     map[string]string `json:"interfaces,omitempty"`
	Properties     map[string]any    `json:"properties,omitempty"`
	ResourceClass  string            `json:"resourceClass,omitempty"`
	Traits         []string          `json:"traits,omitempty"`
	ConductorGroup string            `json:"conductorGroup,omitempty"`
	Shard          string            `json:"shard,omitempty"`
	// Owner and Lessee are the IDs of Keystone projects.
	Owner  string `json:"owner,omitempty"`
	Lessee string `json:"lessee,omitempty"`
}
