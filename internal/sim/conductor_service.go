package sim

import (
	"cmp"
	"fmt"
)

func (i *Ironic) service(n *node, o order) error {
	if len(o.ServiceSteps) == 0 {
		return badRequest(`"service_steps" is required when setting target provision state to service`)
	}
	if err := cmp.Or(n.checkNoMaintenance("service"), n.checkPowerInfo()); err != nil {
		return err
	}
	j := i.begin(n, servicing)
	j.fail = j.failService
	serviceStepping.noteSteps(n, o.ServiceSteps)
	if o.DisableRamdisk {
		j.withoutRamdisk = true
		j.runSteps(serviceStepping, o.ServiceSteps)
		j.then(j.finish(active))
		return nil
	}
	// Ironic's Redfish steps ask for the ramdisk, although they work through the BMC.
	j.bootRamdisk(serviceWait)
	j.runSteps(serviceStepping, o.ServiceSteps)
	j.restoreInstance()
	return nil
}

func (j *job) failService(err error) {
	n := j.node
	message := fmt.Sprintf("Cannot service node %s: %v", n.UUID, err)
	if n.ServiceStep != nil {
		message = fmt.Sprintf("Node %s failed step %s: %v", n.UUID, stepID(n.ServiceStep), err)
		n.setFault("service failure", message)
	}
	j.giveUp(serviceFailed, message, j.eject, j.reboot)
}
