package sim

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
)

// checkRescue does not look for the rescue ramdisk of virtual media, which Ironic misses only once the machine is off.
func (cfg *config) checkRescue(n *node) error {
	if n.Interfaces["rescue"] == "no-rescue" {
		return n.errUnsupported("rescue")
	}
	if err := cfg.checkBoot(n); err != nil {
		return err
	}
	switch absent := missing(n.DriverInfo, "rescue_kernel", "rescue_ramdisk"); {
	case n.usesVirtualMedia() && !cfg.has(sinceMediaRescue), n.Interfaces["boot"] == "fake":
		return n.errUnsupported("validate_rescue")
	case !n.usesVirtualMedia() && absent != "":
		return badRequest("Cannot validate PXE bootloader. Some parameters were missing in node's driver_info and configuration. Missing are: %s", absent)
	}
	return nil
}

func (n *node) checkRescuePassword() error {
	if !n.hasInstanceInfo("rescue_password") {
		return badRequest("Node %s is missing 'instance_info/rescue_password'. It is required for rescuing node.", n.UUID)
	}
	return nil
}

func (n *node) forgetRescuePassword() {
	n.InstanceInfo = maps.Clone(n.InstanceInfo)
	delete(n.InstanceInfo, "rescue_password")
	delete(n.InstanceInfo, "hashed_rescue_password")
}

// rescueImage is what the machine boots to be rescued, and empty if there is none.
func (n *node) rescueImage() string {
	if !n.usesVirtualMedia() {
		return Ramdisk
	}
	return cmp.Or(text(n.DriverInfo["rescue_iso"]), text(n.DriverInfo["rescue_ramdisk"]))
}

func (co *conductor) rescue(n *node, password string) error {
	if strings.TrimSpace(password) == "" {
		return badRequest(`A non-empty "rescue_password" is required when setting target provision state to rescue`)
	}
	if err := n.checkNoMaintenance("rescuing"); err != nil {
		return err
	}
	if err := cmp.Or(n.checkPowerInfo(), co.config.checkRescue(n)); err != nil {
		return refuse(http.StatusInternalServerError, "Failed to rescue instance %s for node %s: Validation failed: %v", cmp.Or(n.InstanceUUID, "None"), n.UUID, err)
	}
	n.forgetRamdisk()
	n.InstanceInfo = merged(n.InstanceInfo, object{"rescue_password": password, "hashed_rescue_password": "$6$simulated"})
	image := n.rescueImage()
	co.fleet.deployISOs[image] = image != ""
	j := co.begin(n, rescuing)
	j.fail = func(err error) {
		n.forgetRescuePassword()
		j.giveUp(rescueFailed, "Failed to rescue: "+err.Error())
	}
	if n.usesVirtualMedia() {
		j.then(j.bmc.powerOff) // whatever disable_power_off says
	}
	j.then(j.bmc.powerOffIfAllowed, j.bmc.eject, j.bmc.unsetSecureBoot, func() error {
		if image == "" {
			return failf("Error validating Redfish virtual media. Some parameters were missing in node's driver_info. Missing are: ['rescue_kernel', 'rescue_ramdisk']")
		}
		return nil
	}, j.bmc.bootFrom(image, "Once"), j.bmc.syncBootMode, j.bmc.startInstance, j.enter(rescueWait))
	j.do(func() { j.fail = j.failInRescueRamdisk })
	j.pause(co.config.options.Durations.Boot)
	j.then(j.heartbeat, func() error { return takeRescuePassword(j.bmc.machine) }, j.enter(rescuing))
	j.do(n.forgetRescuePassword)
	j.then(j.bmc.cleanUpRamdisk, j.finish(rescue))
	return nil
}

func takeRescuePassword(m *Machine) error {
	if m.faults.FailRescue {
		return errors.New("the password file cannot be written")
	}
	return nil
}

func (j *job) failInRescueRamdisk(err error) {
	message := fmt.Sprintf("Node failed to perform rescue operation: %v", err)
	if errors.Is(err, errCallbackTimeout) {
		message = "Timeout reached while waiting for rescue ramdisk callback for node"
	}
	j.node.forgetRescuePassword()
	j.giveUp(rescueFailed, message, j.bmc.powerOff, j.bmc.cleanUpRamdisk)
}

// abortRescue leaves no error on the node.
func (co *conductor) abortRescue(n *node) {
	n.forgetRescuePassword()
	j := co.begin(n, rescueFailed)
	j.fail = ignoreError
	j.then(j.bmc.cleanUpRamdisk)
	j.do(func() {
		co.db.noteEvent(n, "INFO", "rescue", "By request, the rescue operation was aborted.")
		n.forgetRamdisk()
		co.release(n)
	})
}

func (co *conductor) unrescue(n *node) error {
	if err := cmp.Or(n.checkNoMaintenance("unrescuing"), n.checkPowerInfo()); err != nil {
		return err
	}
	n.forgetRamdisk()
	j := co.begin(n, unrescuing)
	j.fail = func(err error) { j.giveUp(unrescueFailed, "Failed to unrescue: "+err.Error()) }
	if n.Interfaces["rescue"] == "no-rescue" {
		j.then(func() error { return n.errUnsupported("rescue") })
	}
	j.then(j.backToInstance()...)
	j.then(j.finish(active))
	return nil
}
