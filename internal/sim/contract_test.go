package sim_test

import (
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/sim"
)

// contract is what the simulated Ironic and the real one must both do. Each clause has machines
// and nodes of its own, so that all can run at once.
var contract = map[string]func(api){
	"live ISO":          liveISOLifecycle,
	"direct deploy":     directLifecycle,
	"custom deploy":     customDeploy,
	"inspection":        inspection,
	"adoption":          adoption,
	"BIOS":              biosSettings,
	"BIOS not applied":  biosNotApplied,
	"hardware RAID":     hardwareRAID,
	"software RAID":     softwareRAID,
	"power":             powerAndSecureBoot,
	"wrong password":    wrongPassword,
	"deploying":         stuckDeploying,
	"wait call-back":    stuckWaitingForCallback,
	"clean wait":        stuckCleaning,
	"clean step fails":  cleanStepFails,
	"bad images":        badImages,
	"insert fails":      insertFails,
	"error":             undeployFails,
	"discovery":         discovery,
	"paging":            paging,
	"masking":           masking,
	"records":           records,
	"ports":             ports,
	"deploy validation": deployValidation,
}

// impatientContract needs short callback timeouts and a power sync.
var impatientContract = map[string]func(api){
	"clean timeout":  cleanTimeout,
	"deploy timeout": deployTimeout,
	"power sync":     powerSync,
}

func TestContractOnTheSimulatedIronic(t *testing.T) {
	for name, clause := range contract {
		t.Run(name, func(t *testing.T) { clause(api{simulated(sim.IronicOptions{}), t}) })
	}
	for name, clause := range impatientContract {
		t.Run(name, func(t *testing.T) {
			clause(api{simulated(sim.IronicOptions{CallbackTimeout: 3 * time.Second, PowerSync: time.Second}), t})
		})
	}
}
