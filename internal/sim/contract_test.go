package sim_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/sim"
)

// contract is what a simulated Ironic and a real one of the same release and settings must both
// do. Each clause has machines and nodes of its own, so that all can run at once.
type contract struct {
	// options and conf give the same settings to each.
	options sim.IronicOptions
	conf    string
	// from and until bound the microversions of the releases that have those settings.
	from, until int
	clauses     map[string]func(api)
}

func (c contract) covers(release int) bool {
	return release >= c.from && (c.until == 0 || release <= c.until)
}

var contracts = map[string]contract{
	"standard": {clauses: map[string]func(api){
		"live ISO":           liveISOLifecycle,
		"direct deploy":      directLifecycle,
		"custom deploy":      customDeploy,
		"inspection":         inspection,
		"agent inspection":   agentInspection,
		"adoption":           adoption,
		"adoption and boot":  adoptionPreparesBoot,
		"BIOS":               biosSettings,
		"BIOS not applied":   biosNotApplied,
		"hardware RAID":      hardwareRAID,
		"software RAID":      softwareRAID,
		"erase devices":      eraseDevices,
		"burn-in":            burnInFails,
		"power":              powerAndSecureBoot,
		"staged secure boot": stagedSecureBoot,
		"wrong password":     wrongPassword,
		"deploying":          stuckDeploying,
		"wait call-back":     stuckWaitingForCallback,
		"clean wait":         stuckCleaning,
		"clean step fails":   cleanStepFails,
		"bad images":         badImages,
		"unusable images":    unusableImages,
		"redirects":          redirects,
		"insert fails":       insertFails,
		"error":              undeployFails,
		"discovery":          discovery,
		"paging":             paging,
		"masking":            masking,
		"records":            records,
		"ports":              ports,
		"port groups":        portGroups,
		"deploy validation":  deployValidation,
		"validate":           validation,
		"heartbeats":         heartbeats,
		"history":            history,
		"retired":            retired,
		"projects":           projects,
		"children":           children,
		"family power":       familyPower,
		"detach media":       detachMedia,
		"fast track":         fastTrack,
		"fast inspection":    fastTrackInspection,
		"no power off":       disabledPowerOff,
		"reserved steps":     reservedSteps,
		"BIOS service":       biosService,
		"firmware service":   firmwareService,
		"flash fails":        flashFails,
		"service aborted":    serviceAborted,
	}},
	"impatient": {
		options: sim.IronicOptions{CallbackTimeout: 3 * time.Second, PowerSync: time.Second},
		conf: `[conductor]
check_provision_state_interval = 1
clean_callback_timeout = 3
deploy_callback_timeout = 3
sync_power_state_interval = 1
power_failure_recovery_interval = 1
`,
		clauses: map[string]func(api){
			"clean timeout":  cleanTimeout,
			"deploy timeout": deployTimeout,
			"power sync":     powerSync,
			"erased error":   erasedError,
		},
	},
	"quiet sync": {
		options: sim.IronicOptions{
			PowerSync: time.Second, PowerSyncOnlyRecords: true, NoHistory: true, CallbackTimeout: 40 * time.Second,
			Erase: sim.EraseOptions{SkipReadOnly: true, FallBack: true, NoNVMe: true, NoPasses: true},
		},
		conf: `[deploy]
erase_skip_read_only = true
continue_if_disk_secure_erase_fails = true
enable_nvme_secure_erase = false
shred_random_overwrite_iterations = 0
shred_final_overwrite_with_zeros = false
[conductor]
sync_power_state_interval = 1
force_power_state_during_sync = false
node_history = false
check_provision_state_interval = 1
service_callback_timeout = 40
`,
		clauses: map[string]func(api){
			"recorded power": recordedPower,
			"erases nothing": eraseDevicesErasesNothing,
			"no history":     noHistory,
			"power cut":      powerCut,
			"service lookup": serviceLookup,
			"BIOS password":  biosPassword,
		},
	},
	"network boot": {
		options: sim.IronicOptions{IPMI: true, CallbackTimeout: 20 * time.Second},
		conf: `[DEFAULT]
enabled_boot_interfaces = fake,redfish-virtual-media,ipxe
[conductor]
check_rescue_state_interval = 1
rescue_callback_timeout = 20
`,
		clauses: map[string]func(api){
			"rescue":          rescueAndBack,
			"rescue fails":    rescueFails,
			"rescue timeout":  rescueTimeout,
			"rescue by media": rescueByMedia,
		},
	},
	"runbook and autodetect": {
		options: sim.IronicOptions{Autodetect: true, CleaningRunbook: runbook, NoEraseSteps: true},
		conf: `[DEFAULT]
enabled_deploy_interfaces = fake,ramdisk,direct,custom-agent,autodetect
autodetect_deploy_interfaces = ramdisk,direct
[conductor]
automated_cleaning_step_source = runbook
automated_cleaning_runbook = ` + runbook + "\n",
		from:    ironic35,
		clauses: map[string]func(api){"both": runbookAndAutodetect},
	},
	"Debian's package": {
		options: sim.IronicOptions{SelfParentBug: true},
		from:    ironic29, until: ironic29,
		clauses: map[string]func(api){"own parent": ownParent},
	},
}

func TestContractOnTheSimulatedIronic(t *testing.T) {
	for _, release := range []int{sim.DefaultMicroversion, sim.Ironic29Microversion, sim.NewestMicroversion} {
		for settings, c := range contracts {
			if !c.covers(release) {
				continue
			}
			c.options.Microversion = release
			for name, clause := range c.clauses {
				t.Run(fmt.Sprintf("1.%d/%s/%s", release, settings, name), func(t *testing.T) { clause(api{simulated(c.options), t}) })
			}
		}
	}
}
