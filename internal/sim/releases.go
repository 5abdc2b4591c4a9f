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
	sinceEnroll                = 11
	sinceHistory               = 78
	sinceInventory             = 81
	sinceChildren              = 83
	sinceAgentInspection       = 84
	sinceHold                  = 85
	sinceFirmware              = 86
	sinceService               = 87
	sinceVirtualMedia          = 89
	sinceDisablePowerOff       = 95
	sincePatchEscapes          = 98
	sinceServiceDisableRamdisk = 108
	sinceDeployAbort           = 110
)

// Changes of behaviour that no microversion marks. Each is given the newest microversion of the
// first release that has it.
const (
	sinceInspectionFastTrack   = 83  // after 21.4
	sinceRedfishInventory      = 86  // 22.1
	sinceSecureBootReset       = 87  // 23.0
	sinceBusyIs503             = 88  // 23.1
	sinceAdoptionPreparesBoot  = 89  // 24.0
	sinceRedfishDetach         = 90  // 24.1
	sinceFirmwareService       = 91  // 26.0
	sinceRebuildCrash          = 93  // 26.1
	sinceFamilyPower           = 95  // 28.0
	sinceOCI                   = 96  // 29.0
	sinceFullGroupRefused      = 96  // after 21.4, and by 29.0
	sinceTemporaryRedirects    = 96  // 29.0.5
	sinceSyncErasesError       = 99  // 31.0
	sinceStepsInHistory        = 99  // 31.0
	sinceRunbookCleaning       = 99  // 31.0
	sinceServiceWithoutRamdisk = 99  // 31.0
	sinceServiceAbort          = 101 // 32.0
	sinceNoCPUCount            = 101 // 32.0
	sinceAllRedirects          = 104 // 33.0
	sinceRegistryUser          = 109 // 34.0
	sinceFlashWithoutReboot    = 109 // 34.0
	sinceFileShares            = 111 // 35.0
	sinceAutodetect            = 111 // 35.0
	sinceBIOSWithoutRamdisk    = 111 // 35.0
	sinceServiceLookup         = 111 // 35.0
	sinceLiveImageSource       = 111 // 35.0
	sinceEjectPowersOff        = 113 // 38.0
	sinceMediaRescue           = 115 // after 29.0, and by 39.0
	sinceRedfishSerials        = 115 // 39.0
	sinceWaitForAgentURL       = 115 // 39.0
)

// config is how an Ironic is set up. Its methods are the rules that follow from that, and change no stored node.
type config struct {
	options IronicOptions
	drivers map[string]driver
}

// has reports whether the release that is imitated has what came with a microversion.
func (cfg *config) has(since int) bool { return cfg.options.Microversion >= since }
