package sim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// wholeDisk is set by any deploy or adoption that sees an image_source, even a refused one, and only
// undeploy clears it. While it is set, a live ISO is never inserted.
func (n *node) wholeDisk() bool { return n.DriverInternalInfo["is_whole_disk_image"] == true }

func (n *node) noteImageType() {
	if text(n.InstanceInfo["image_source"]) != "" {
		n.remember(object{"is_whole_disk_image": true})
		n.InstanceInfo = merged(n.InstanceInfo, object{"image_type": "whole-disk"})
	}
}

func (n *node) wantsSecureBoot() bool {
	return isTrue(fmt.Sprint(child(n.InstanceInfo["capabilities"])["secure_boot"]))
}

func (co *conductor) deploy(n *node, o order) error {
	if o.Target == "rebuild" && n.Protected {
		return n.checkUnprotected()
	}
	if o.Target == "rebuild" && !n.hasInstanceInfo("image_source") && co.config.has(sinceRebuildCrash) {
		return errUnbound("auto_lessee")
	}
	if err := co.probeImage(n); err != nil {
		return err
	}
	n.noteImageType()
	n.detectDeployInterface()
	if err := cmp.Or(n.checkPowerInfo(), co.config.checkDeploy(n)); err != nil {
		return badRequest("Failed to validate deploy or power info for node %s: %v", n.UUID, err)
	}
	j := co.begin(n, deploying)
	j.fail = j.failDeploy
	if parts, isMapping := o.ConfigDrive.(object); isMapping && len(parts) == 0 {
		// Metal3 sends this with a live ISO, and Ironic takes it for none.
		o.ConfigDrive = nil
	}
	if o.ConfigDrive != nil {
		n.InstanceInfo = merged(n.InstanceInfo, object{"configdrive": o.ConfigDrive})
	}
	switch n.Interfaces["deploy"] {
	case "ramdisk":
		j.then(j.bmc.powerOff) // whatever disable_power_off says
		j.do(n.startDeploySteps)
		if o.ConfigDrive != nil && n.usesVirtualMedia() && !n.wholeDisk() {
			j.then(func() error {
				return failf("Cannot attach configdrive for node %s: no suitable virtual USB slot has been found", n.UUID)
			})
		}
	case "direct":
		j.install(append(o.DeploySteps, step{Interface: writeImage.Interface, Step: writeImage.Step, Priority: 80}))
	case "custom-agent":
		j.install(o.DeploySteps)
	}
	j.then(j.bmc.powerOffIfAllowed, j.bmc.prepareInstance, j.bmc.startInstance, j.finish(active))
	return nil
}

func (n *node) startDeploySteps() {
	n.DeployStep = step{Interface: "deploy", Step: "deploy", Priority: 100}.document()
}

// failDeploy records the error before it cleans up, and any power action on the way erases that.
func (j *job) failDeploy(err error) {
	n := j.node
	switch {
	case errors.Is(err, errCallbackTimeout):
		j.conductor.db.setState(n, deployFailed)
		n.Reservation = conductorName
		j.giveUp(deployFailed, "Timeout reached while waiting for callback for node "+n.UUID)
	case n.DeployStep == nil:
		j.giveUp(deployFailed, "Failed to prepare to deploy: "+err.Error())
		return
	default:
		j.giveUp(deployFailed, fmt.Sprintf("Deploy step %s failed on node %s. %v", stepID(n.DeployStep), n.UUID, err))
	}
	j.stages = slices.Insert(j.stages, len(j.stages)-1, stage{run: j.bmc.cleanUpInstance})
}

// install adds the stages in which the ramdisk runs the deploy steps.
func (j *job) install(steps []step) {
	n := j.node
	steps = slices.DeleteFunc(steps, func(s step) bool { return s.Priority == 0 || j.conductor.config.reserved(s) })
	slices.SortStableFunc(steps, func(a, b step) int { return b.Priority - a.Priority })
	j.ifFastTrack(func() {
		j.then(j.resolveImage)
		j.do(n.startDeploySteps)
		j.then(j.checkAgentURL, j.enter(deployWait), j.heartbeat)
	}, func() {
		j.then(j.bmc.powerOffIfAllowed, j.resolveImage)
		j.prepareRamdisk()
		j.do(n.startDeploySteps)
		j.startRamdisk(deployWait)
	})
	j.then(func() error { return j.steps.checkSteps(stepping{kind: "deploy", offered: ramdiskDeploySteps}, steps) })
	for _, s := range steps {
		j.do(func() { n.DeployStep = s.document() })
		switch {
		case s.Interface != "deploy":
			j.steps.outOfBandStep(s, deploying, deployWait)
		default:
			// The disk is overwritten as the step starts, so leaving the wait does not save it.
			j.steps.inBandStep(deployWait, 0, func() error {
				m, before := j.bmc.machine, j.bmc.machine.state.Installs
				err := inRamdisk{m}.runDeployStep(s, n.assignment())
				if m.state.Installs > before {
					m.storage.writingUntil = m.fleet.now.Add(j.conductor.config.options.Durations.Step)
				}
				return err
			})
		}
	}
	j.then(j.enter(deploying))
	j.pause(j.conductor.config.options.Durations.BMC)
}

// prepareInstance points the next boot at what the node is meant to run.
func (b *bmcWork) prepareInstance() error {
	n, boot := b.job.node, b.bootFromDisk
	if n.Interfaces["deploy"] == "ramdisk" && !n.wholeDisk() {
		boot = b.bootFrom(cmp.Or(text(n.InstanceInfo["boot_iso"]), text(n.InstanceInfo["ramdisk"])), "Continuous")
	}
	return inTurn(b.eject, b.syncBootMode, b.ensureSecureBoot, boot)
}

func (b *bmcWork) ensureSecureBoot() error {
	if !b.job.node.wantsSecureBoot() {
		return nil
	}
	return b.setSecureBoot(true)()
}

func (b *bmcWork) unsetSecureBoot() error {
	if !b.job.node.wantsSecureBoot() {
		return nil
	}
	return b.setSecureBoot(false)()
}

func (b *bmcWork) bootFromDisk() error {
	return b.withBMC(func(m *Machine) error {
		m.bmc.setBoot("Hdd", "Continuous", "")
		return nil
	})
}

// cleanUpInstance reboots a machine that may not be powered off, to get it out of the ramdisk.
func (b *bmcWork) cleanUpInstance() error {
	if err := inTurn(b.cleanUpRamdisk, b.eject, b.unsetSecureBoot); err != nil || !b.job.node.DisablePowerOff {
		return err
	}
	return b.reboot()
}

func (co *conductor) undeploy(n *node) error {
	if err := cmp.Or(co.db.checkCleaningLimit("unprovisioning"), n.checkUnprotected(), n.checkPowerInfo()); err != nil {
		return err
	}
	j := co.begin(n, deleting)
	n.forgetRamdisk()
	j.then(j.bmc.cleanUpInstance, j.bmc.powerOffIfAllowed, j.forgetInstance)
	j.do(func() {
		if err := co.config.checkRunbook(n); err != nil {
			// The worker dies of it, and leaves the node in deleting with no lock.
			n.LastError = "Async execution of _do_node_tear_down failed with error: " + err.Error()
			co.release(n)
		}
	})
	j.then(j.enter(cleaning))
	j.cleanAutomatically()
	j.fail = func(err error) {
		if n.ProvisionState == deleting {
			j.giveUp(errorState, "Failed to tear down: "+err.Error(), j.forgetInstance)
		} else {
			j.failCleaning(err)
		}
	}
	return nil
}

func (j *job) forgetInstance() error {
	n := j.node
	delete(j.conductor.db.byInstance, n.InstanceUUID)
	n.InstanceUUID = ""
	n.InstanceInfo, n.DeployStep = nil, nil
	n.forget("is_whole_disk_image")
	return nil
}
