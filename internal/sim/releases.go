package sim

// The newest microversions of the real Ironics that the contract suite runs against.
const (
	// DefaultMicroversion is that of 21.4.
	DefaultMicroversion = 82
	// Ironic29Microversion is that of 29.0.
	Ironic29Microversion = 96
	// NewestMicroversion is that of 39.0.
	NewestMicroversion = 115
)

// The microversions that brought a part of the API.
const (
	// sinceEnroll: before it, a new node starts as available.
	sinceEnroll          = 11
	sinceHistory         = 78
	sinceInventory       = 81
	sinceChildren        = 83
	sinceAgentInspection = 84
	sinceHold            = 85
	sinceFirmware        = 86
	sinceService         = 87
	sinceVirtualMedia    = 89
	sinceDisablePowerOff = 95
	sincePatchEscapes    = 98
	sinceDeployAbort     = 110
)

// Changes of behaviour that no microversion marks. Each is given the newest microversion of the
// first release that has it.
const (
	sinceRedfishInventory = 86 // 22.1
	sinceSecureBootReset  = 87 // 23.0
	sinceBusyIs503        = 88 // 23.1
	sinceRedfishDetach    = 90 // 24.1
	sinceFamilyPower      = 95 // 28.0
	sinceSyncErasesError  = 99 // 31.0
	sinceStepsInHistory   = 99 // 31.0
)

// has reports whether the release that is imitated has what came with a microversion.
func (i *Ironic) has(since int) bool { return i.options.Microversion >= since }
