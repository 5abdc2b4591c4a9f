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

func (i *Ironic) deploy(n *node, o order) error {
	if o.Target == "rebuild" && n.Protected {
		return n.checkUnprotected()
	}
	n.noteImageType()
	if err := cmp.Or(n.checkPowerInfo(), i.checkDeploy(n)); err != nil {
		return badRequest("Failed to validate deploy or power info for node %s: %v", n.UUID, err)
	}
	j := i.begin(n, deploying)
	j.fail = j.failDeploy
	if o.ConfigDrive != nil {
		n.InstanceInfo = merged(n.InstanceInfo, object{"configdrive": o.ConfigDrive})
	}
	n.DeployStep = step{Interface: "deploy", Step: "deploy", Priority: 100}.document()
	switch n.Interfaces["deploy"] {
	case "ramdisk":
		j.then(j.powerOffIfAllowed)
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
	j.restoreInstance()
	return nil
}

func (j *job) failDeploy(err error) {
	n := j.node
	message := fmt.Sprintf("Deploy step %s failed on node %s. %v", cmp.Or(stepID(n.DeployStep), "deploy.deploy"), n.UUID, err)
	if errors.Is(err, errCallbackTimeout) {
		message = "Timeout reached while waiting for callback for node " + n.UUID
	}
	j.giveUp(deployFailed, message, j.cleanUpInstance)
}

func (j *job) resolveImage() error {
	n := j.node
	if n.Interfaces["deploy"] != "direct" {
		return nil
	}
	source := text(n.InstanceInfo["image_source"])
	if j.ironic.fleet.images.condition(source) == ImageMissing {
		return failf("Validation of image href %s failed, reason: Got HTTP code 404 instead of 200 in response to HEAD request.", source)
	}
	n.InstanceInfo = merged(n.InstanceInfo, object{"image_url": source})
	return nil
}

// install adds the stages in which the ramdisk runs the deploy steps.
func (j *job) install(steps []step) {
	n := j.node
	steps = slices.DeleteFunc(steps, func(s step) bool { return s.Priority == 0 })
	slices.SortStableFunc(steps, func(a, b step) int { return b.Priority - a.Priority })
	j.ifFastTrack(func() { j.then(j.resolveImage, j.enter(deployWait), j.heartbeat) }, func() {
		j.then(j.powerOffIfAllowed, j.resolveImage)
		j.bootRamdisk(deployWait)
	})
	j.then(func() error { return j.checkSteps("deploy", steps, ramdiskDeploySteps) })
	for _, s := range steps {
		j.do(func() { n.DeployStep = s.document() })
		switch {
		case s.Step == "hold":
			j.hold(deployHold)
		case s.Interface != "deploy":
			j.outOfBandStep(s, deploying, deployWait)
		default:
			// The disk is overwritten as the step starts, so leaving the wait does not save it.
			j.inBandStep(deployWait, func() error {
				m, before := j.machine, j.machine.state.Installs
				err := m.runDeployStep(s, n.assignment())
				if m.state.Installs > before {
					m.writingUntil = m.fleet.now.Add(j.ironic.options.Durations.Step)
				}
				return err
			})
		}
	}
	j.then(j.enter(deploying))
	j.pause(j.ironic.options.Durations.BMC)
}

// restoreInstance adds the stages that boot what the node is meant to run, and make it active.
func (j *job) restoreInstance() {
	n := j.node
	j.then(j.powerOffIfAllowed, j.eject, j.syncBootMode)
	if n.wantsSecureBoot() {
		j.then(j.setSecureBoot(true))
	}
	if n.Interfaces["deploy"] == "ramdisk" && !n.wholeDisk() {
		j.then(j.bootFrom(cmp.Or(text(n.InstanceInfo["boot_iso"]), text(n.InstanceInfo["ramdisk"])), "Continuous"))
	} else {
		j.then(j.bootFromDisk)
	}
	j.then(j.startInstance, j.finish(active))
}

func (j *job) bootFromDisk() error {
	return j.withBMC(func(m *Machine) error {
		m.setBoot("Hdd", "Continuous", "")
		return nil
	})
}

func (j *job) cleanUpInstance() error {
	if err := j.eject(); err != nil || !j.node.wantsSecureBoot() {
		return err
	}
	return j.setSecureBoot(false)()
}

func (i *Ironic) undeploy(n *node) error {
	if err := cmp.Or(i.checkCleaningLimit("unprovisioning"), n.checkUnprotected(), n.checkPowerInfo()); err != nil {
		return err
	}
	j := i.begin(n, deleting)
	n.forgetRamdisk()
	j.then(j.cleanUpInstance, j.powerOffIfAllowed, j.forgetInstance, j.enter(cleaning))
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
	delete(j.ironic.byInstance, n.InstanceUUID)
	n.InstanceUUID = ""
	n.InstanceInfo, n.DeployStep = nil, nil
	n.forget("is_whole_disk_image")
	return nil
}
