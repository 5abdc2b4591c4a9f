package sim

import (
	"cmp"
	"errors"
	"fmt"
)

const serviceFailure = "service failure"

func (co *conductor) service(n *node, o order) error {
	if len(o.ServiceSteps) == 0 {
		return badRequest(`"service_steps" is required when setting target provision state to service`)
	}
	if err := cmp.Or(n.checkNoMaintenance("service"), n.checkPowerInfo()); err != nil {
		return err
	}
	j := co.begin(n, servicing)
	j.fail = j.failService
	j.steps.withoutRamdisk = o.DisableRamdisk || co.config.has(sinceServiceWithoutRamdisk) && !j.steps.needsRamdisk(serviceStepping, o.ServiceSteps)
	serviceStepping.noteSteps(n, o.ServiceSteps)
	if j.steps.withoutRamdisk {
		j.steps.runSteps(serviceStepping, o.ServiceSteps)
	} else {
		j.then(j.bmc.powerOffIfAllowed, j.bmc.unsetSecureBoot)
		j.bootRamdisk(serviceWait)
		j.steps.runSteps(serviceStepping, o.ServiceSteps)
		j.then(j.enter(servicing))
		j.do(func() { n.ServiceStep = nil })
		j.then(j.backToInstance()...)
	}
	j.then(j.finish(active))
	return nil
}

// backToInstance power-cycles the machine, also if no ramdisk was booted.
func (j *job) backToInstance() []func() error {
	return []func() error{j.bmc.powerOffIfAllowed, j.bmc.cleanUpRamdisk, j.bmc.prepareInstance, j.bmc.startInstance}
}

// failService brings the instance back only if no step had begun.
func (j *job) failService(err error) {
	n := j.node
	message := fmt.Sprintf("Cannot service node %s: %v", n.UUID, err)
	switch {
	case errors.Is(err, errAborted):
		j.giveUp(serviceFailed, abortMessage("service", n.ServiceStep), j.backToInstance()...)
		return
	case errors.Is(err, errCallbackTimeout):
		message = "Timeout reached while servicing the node. Please check if the ramdisk responsible for the servicing " +
			"is running on the node. Failed on step {" + stepID(n.ServiceStep) + "}."
	case n.ServiceStep != nil:
		message = fmt.Sprintf("Node %s failed step %s: %v", n.UUID, stepID(n.ServiceStep), err)
	}
	if n.ServiceStep == nil {
		j.giveUp(serviceFailed, message, j.backToInstance()...)
		return
	}
	n.setFault(serviceFailure, cmp.Or(n.MaintenanceReason, message))
	j.giveUp(serviceFailed, message, j.bmc.cleanUpRamdisk)
}

// abortService once only changed the state. Now it leads to active, through a power cycle.
func (co *conductor) abortService(n *node) error {
	switch {
	case !co.config.has(sinceServiceAbort):
		co.db.setState(n, serviceFailed)
		n.job = nil
	case n.ProvisionState == serviceFailed && n.Maintenance:
		return conflict(`Can not abort service on node "%s" while it is in maintenance mode. Please remove the node from `+
			"maintenance prior to issuing the request to abort the service operation.", n.UUID)
	case n.job != nil && n.ServiceStep["abortable"] == false:
		n.job.steps.abortAfter = true
	default:
		j := co.begin(n, active)
		j.fail = func(error) { j.giveUp(active, "Failed to tear down service after aborting the operation") }
		j.then(j.backToInstance()...)
		j.do(func() {
			n.LastError = abortMessage("service", n.ServiceStep)
			serviceStepping.forgetSteps(n)
			co.release(n)
		})
	}
	return nil
}
