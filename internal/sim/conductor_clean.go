package sim

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
)

var errAborted = errors.New("aborted after the step")

func (j *job) cleanAutomatically() {
	n := j.node
	wanted := j.ironic.options.AutomatedClean
	if n.AutomatedClean != nil {
		wanted = *n.AutomatedClean
	}
	j.fail = j.failCleaning
	if wanted && n.Interfaces["deploy"] != "fake" {
		var steps []step
		if !j.ironic.options.NoEraseSteps {
			steps = append(steps, eraseMetadata)
		}
		j.clean(steps)
	}
	if n.Retired {
		j.then(j.finish(manageable))
	} else {
		j.then(j.finish(available))
	}
}

func (i *Ironic) cleanManually(n *node, o order) error {
	if len(o.CleanSteps) == 0 {
		return badRequest(`"clean_steps" is required when setting target provision state to clean`)
	}
	if err := cmp.Or(i.checkCleaningLimit("cleaning"), n.checkNoMaintenance("cleaning"), n.checkPowerInfo()); err != nil {
		return err
	}
	j := i.begin(n, cleaning)
	n.TargetProvisionState = manageable
	j.fail = j.failCleaning
	if o.DisableRamdisk {
		j.withoutRamdisk = true
		j.runSteps(cleanStepping, o.CleanSteps)
	} else {
		j.clean(o.CleanSteps)
	}
	j.then(j.finish(manageable))
	return nil
}

func (j *job) clean(steps []step) {
	j.bootRamdisk(cleanWait)
	j.runSteps(cleanStepping, steps)
	j.then(j.enter(cleaning))
	j.do(func() { j.node.CleanStep = nil })
	j.pause(j.ironic.options.Durations.BMC)
	j.then(j.powerOff, j.eject)
}

// failCleaning sets maintenance, and leaves the machine on, only if a step had begun.
func (j *job) failCleaning(err error) {
	n := j.node
	message := fmt.Sprintf("Failed to prepare node %s for cleaning: %v", n.UUID, err)
	switch {
	case errors.Is(err, errAborted):
		j.giveUp(cleanFailed, abortMessage("clean", n.CleanStep), j.powerOff, j.eject)
		return
	case errors.Is(err, errCallbackTimeout):
		message = "Timeout reached while cleaning the node. Please check if the ramdisk responsible for the cleaning " +
			"is running on the node. Failed on step {" + stepID(n.CleanStep) + "}."
	case n.CleanStep != nil:
		message = fmt.Sprintf("Clean step %s failed on node %s. %v", stepID(n.CleanStep), n.UUID, err)
	}
	if n.CleanStep == nil {
		j.giveUp(cleanFailed, message, j.powerOff, j.eject)
		return
	}
	n.setFault("clean failure", cmp.Or(n.MaintenanceReason, message))
	if errors.Is(err, errBIOSNotApplied) && j.ironic.options.Microversion <= DefaultMicroversion {
		// This release records the failure and then completes the cleaning all the same.
		j.giveUp(manageable, message, j.eject)
		return
	}
	j.giveUp(cleanFailed, message, j.eject)
}

func (i *Ironic) checkCleaningLimit(task string) error {
	limit := i.options.MaxConcurrentClean
	if limit == 0 {
		return nil
	}
	busy := 0
	for _, n := range i.nodes {
		if state := n.ProvisionState; state == deleting || state == cleaning || state == cleanWait {
			busy++
		}
	}
	if busy < limit {
		return nil
	}
	status := http.StatusInternalServerError
	if i.options.Microversion == NewestMicroversion {
		status = http.StatusServiceUnavailable
	}
	return refuse(status, "Unable to process request at this time. The concurrent action limit for %s has been reached. "+
		"Please contact your administrator and try again later.", task)
}
