package sim

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
)

var errAborted = errors.New("aborted after the step")

func (co *conductor) provide(n *node) error {
	if n.Retired {
		return badRequest("The providing operation can't be performed on node %s because it is retired.", n.UUID)
	}
	if err := co.config.checkRunbook(n); err != nil {
		return err
	}
	co.begin(n, cleaning).cleanAutomatically()
	return nil
}

func (cfg *config) checkRunbook(n *node) error {
	if name := cfg.options.CleaningRunbook; name != "" && cfg.has(sinceRunbookCleaning) && !slices.Contains(n.Traits, name) {
		return failf("Automated cleaning runbook %s is not valid for node %s. "+
			"None of the runbook's traits ['%[1]s'] match a node trait.", name, n.UUID)
	}
	return nil
}

func (cfg *config) cleansAutomatically(n *node) bool {
	if n.AutomatedClean != nil {
		return *n.AutomatedClean
	}
	return cfg.options.AutomatedClean
}

// cleanAutomatically leaves a retired node manageable, but available if it is not cleaned.
func (j *job) cleanAutomatically() {
	n, end := j.node, available
	j.fail = j.failCleaning
	if j.conductor.config.cleansAutomatically(n) {
		var steps []step
		if !j.conductor.config.options.NoEraseSteps {
			steps = append(steps, eraseMetadata)
		}
		if n.Interfaces["deploy"] != "fake" {
			j.do(func() { cleanStepping.forgetSteps(n) })
			j.clean(steps)
		}
		if n.Retired {
			end = manageable
		}
	}
	j.do(n.restoreDeployInterface)
	j.then(j.finish(end))
}

func (co *conductor) cleanManually(n *node, o order) error {
	if len(o.CleanSteps) == 0 {
		return badRequest(`"clean_steps" is required when setting target provision state to clean`)
	}
	if err := cmp.Or(co.db.checkCleaningLimit("cleaning"), n.checkNoMaintenance("cleaning"), n.checkPowerInfo()); err != nil {
		return err
	}
	j := co.begin(n, cleaning)
	n.TargetProvisionState = manageable
	j.fail = j.failCleaning
	cleanStepping.noteSteps(n, o.CleanSteps)
	j.steps.withoutRamdisk = o.DisableRamdisk || co.config.has(sinceBIOSWithoutRamdisk) && !j.steps.needsRamdisk(cleanStepping, o.CleanSteps)
	if j.steps.withoutRamdisk {
		j.steps.runSteps(cleanStepping, o.CleanSteps)
	} else {
		j.clean(o.CleanSteps)
	}
	j.then(j.finish(manageable))
	return nil
}

func (j *job) clean(steps []step) {
	j.do(func() { j.node.remember(j.conductor.config.options.Erase.forRamdisk()) })
	boot := func() { j.bootRamdisk(cleanWait) }
	j.ifFastTrack(func() {
		if j.node.usesVirtualMedia() && j.bmc.machine.state.Media == "" {
			boot()
		} else {
			j.then(j.enter(cleanWait), j.heartbeat)
		}
	}, boot)
	j.steps.runSteps(cleanStepping, steps)
	j.then(j.enter(cleaning))
	j.do(func() { j.node.CleanStep = nil })
	j.pause(j.conductor.config.options.Durations.BMC)
	j.then(j.leaveRamdisk)
}

// leaveRamdisk stops the ramdisk, unless it is on the fast track.
func (j *job) leaveRamdisk() error {
	if j.onFastTrack() {
		return nil
	}
	if err := inTurn(j.bmc.powerOffIfAllowed, j.bmc.cleanUpRamdisk); err != nil || !j.node.DisablePowerOff {
		return err
	}
	return j.bmc.reboot()
}

// failCleaning sets maintenance, and until Ironic 38 leaves the machine on, only if a step had begun.
func (j *job) failCleaning(err error) {
	n := j.node
	n.restoreDeployInterface()
	message := fmt.Sprintf("Failed to prepare node %s for cleaning: %v", n.UUID, err)
	switch {
	case errors.Is(err, errAborted):
		j.giveUp(cleanFailed, abortMessage("clean", n.CleanStep), j.leaveRamdisk)
		return
	case errors.Is(err, errCallbackTimeout):
		message = "Timeout reached while cleaning the node. Please check if the ramdisk responsible for the cleaning " +
			"is running on the node. Failed on step {" + stepID(n.CleanStep) + "}."
	case n.CleanStep != nil:
		message = fmt.Sprintf("Clean step %s failed on node %s. %v", stepID(n.CleanStep), n.UUID, err)
	}
	if n.CleanStep == nil {
		j.giveUp(cleanFailed, message, j.leaveRamdisk)
		return
	}
	n.setFault("clean failure", cmp.Or(n.MaintenanceReason, message))
	if errors.Is(err, errBIOSNotApplied) {
		// Ironic records the failure and then completes the cleaning all the same.
		j.giveUp(manageable, message, j.bmc.cleanUpRamdisk)
		return
	}
	j.giveUp(cleanFailed, message, j.bmc.cleanUpRamdisk)
}

func (db *store) checkCleaningLimit(task string) error {
	limit := db.config.options.MaxConcurrentClean
	if limit == 0 {
		return nil
	}
	busy := 0
	for _, n := range db.nodes {
		if state := n.ProvisionState; state == deleting || state == cleaning || state == cleanWait {
			busy++
		}
	}
	if busy < limit {
		return nil
	}
	status := http.StatusInternalServerError
	if db.config.has(sinceBusyIs503) {
		status = http.StatusServiceUnavailable
	}
	return refuse(status, "Unable to process request at this time. The concurrent action limit for %s has been reached. "+
		"Please contact your administrator and try again later.", task)
}
