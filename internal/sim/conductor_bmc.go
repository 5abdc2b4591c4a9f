package sim

import (
	"errors"
	"slices"
	"strings"
)

// bmcWork is what a job does through the BMC.
type bmcWork struct {
	job *job
	// machine is the one last reached. A ramdisk calls back from it, wherever its BMC has moved.
	machine *Machine
}

var (
	// bmcPrefixes is keyed by power interface.
	bmcPrefixes = map[string]string{"redfish": "redfish_", "ipmitool": "ipmi_"}
	// bootModes gives Ironic's word for each of Redfish's.
	bootModes = map[string]string{"UEFI": "uefi", "Legacy": "bios"}
)

// bmcPrefix starts the node's driver_info keys. It is empty for fake hardware.
func (n *node) bmcPrefix() string { return bmcPrefixes[n.Interfaces["power"]] }

func (n *node) checkPowerInfo() error {
	if prefix := n.bmcPrefix(); prefix != "" && text(n.DriverInfo[prefix+"address"]) == "" {
		return badRequest("Missing the following parameters in node %s driver_info: ['%saddress']", n.UUID, prefix)
	}
	return nil
}

// connect logs in to the node's BMC with the stored password. With errPending it still returns the machine.
func (co *conductor) connect(n *node) (*Machine, error) {
	prefix := n.bmcPrefix()
	if prefix == "" {
		if n.phantom == nil {
			n.phantom = newMachine(co.fleet, 0, MachineSpec{MACs: []string{}})
		}
		return n.phantom, nil
	}
	info := func(key string) string { return text(n.DriverInfo[prefix+key]) }
	host := strings.TrimSuffix(info("address"), "/")
	if _, rest, hasScheme := strings.Cut(host, "://"); hasScheme {
		host = rest
	}
	m := co.fleet.byHost[host]
	switch {
	case m == nil || m.faults.Down:
		return nil, failf("Redfish connection failed for node %s: Unable to connect to %s%s/. Error: Connection refused",
			n.UUID, info("address"), rootPath)
	case m.faults.Hang:
		return m, errPending
	}
	if err := m.bmc.logIn(info("username"), info("password")); err != nil {
		return nil, redfishFailure(err)
	}
	if system := strings.TrimSuffix(info("system_id"), "/"); system != "" && system != SystemPath {
		return nil, failf("Redfish exception occurred. Error: Resource %s not found", system)
	}
	return m, nil
}

func redfishFailure(err error) error {
	if r, refused := errors.AsType[*refusal](err); refused {
		return failf("Redfish exception occurred. Error: HTTP request returned code %d. Base.1.8.GeneralError: %s",
			r.status, r.message)
	}
	return err
}

// withBMC logs in to the BMC and does something through it.
func (b *bmcWork) withBMC(do func(*Machine) error) error {
	m, err := b.job.conductor.connect(b.job.node)
	if m != nil {
		b.machine = m
	}
	if err != nil {
		return err
	}
	return redfishFailure(do(m))
}

// onBMC makes a stage of withBMC.
func (b *bmcWork) onBMC(do func(*Machine) error) func() error {
	return func() error { return b.withBMC(do) }
}

func (n *node) notePower(m *Machine) { n.PowerState = powerState(m.state.On) }

func (n *node) sendReset(m *Machine, kind string) error {
	if kind != "On" {
		n.forgetRamdisk()
	}
	if !slices.Contains(failedStates, n.ProvisionState) {
		n.LastError = ""
	}
	err := m.reset(kind)
	n.notePower(m)
	return err
}

// switchTo sends nothing to a machine that is already as wanted. That erases last_error in any state.
func (n *node) switchTo(m *Machine, on bool) error {
	n.notePower(m)
	switch {
	case on && !m.state.On:
		return n.sendReset(m, "On")
	case !on && m.state.On:
		return n.sendReset(m, "ForceOff")
	case !on:
		n.forgetRamdisk()
	}
	n.LastError = ""
	return nil
}

func (b *bmcWork) powerOff() error {
	if b.job.node.DisablePowerOff {
		return failf("Failed to set node power state to power off.")
	}
	return b.withBMC(func(m *Machine) error {
		if m.state.On {
			if err := b.job.conductor.powerOffChildren(b.job.node); err != nil {
				return err
			}
		}
		return b.job.node.switchTo(m, false)
	})
}

// powerOffIfAllowed is for the places at which Ironic heeds disable_power_off.
func (b *bmcWork) powerOffIfAllowed() error {
	if b.job.node.DisablePowerOff {
		return nil
	}
	return b.powerOff()
}

func (b *bmcWork) powerOn() error {
	return b.withBMC(func(m *Machine) error {
		if !m.state.On {
			if err := b.job.conductor.powerOnParent(b.job.node); err != nil {
				return err
			}
		}
		return b.job.node.switchTo(m, true)
	})
}

// reboot takes no notice of parents and children.
func (b *bmcWork) reboot() error {
	n := b.job.node
	return b.withBMC(func(m *Machine) error {
		if n.DisablePowerOff {
			return n.sendReset(m, "ForceRestart")
		}
		if err := n.switchTo(m, false); err != nil {
			return err
		}
		return n.switchTo(m, true)
	})
}

// startInstance boots a machine that powerOffIfAllowed has stopped.
func (b *bmcWork) startInstance() error {
	if b.job.node.DisablePowerOff {
		return b.reboot()
	}
	return b.powerOn()
}

func (n *node) usesVirtualMedia() bool {
	return strings.HasSuffix(n.Interfaces["boot"], "virtual-media")
}

// eject takes no notice of a BMC that refuses.
func (b *bmcWork) eject() error {
	return b.withBMC(func(m *Machine) error {
		m.netboot = ""
		if m.state.Media != "" && b.job.node.usesVirtualMedia() {
			_ = m.ejectMedia()
		}
		return nil
	})
}

// cleanUpRamdisk leaves the ISO to a ramdisk on the fast track.
func (b *bmcWork) cleanUpRamdisk() error {
	if b.job.onFastTrack() {
		return nil
	}
	if b.job.conductor.config.has(sinceEjectPowersOff) && b.job.node.usesVirtualMedia() {
		if err := b.powerOff(); err != nil {
			return err
		}
	}
	return b.eject()
}

// bootFrom makes the stage that points the next boot at an image.
func (b *bmcWork) bootFrom(image, enabled string) func() error {
	return b.onBMC(func(m *Machine) error {
		switch {
		case !b.job.node.usesVirtualMedia():
			m.netboot = image
			m.bmc.setBoot("Pxe", enabled, "")
			return nil
		case m.state.Media == "":
			if err := m.insertMedia(image); err != nil {
				return err
			}
		case m.state.Media != image:
			return failf("No suitable virtual media device found")
		}
		m.bmc.setBoot("Cd", enabled, "")
		return nil
	})
}

// syncBootMode gives the machine the mode that the node's capabilities ask for.
func (b *bmcWork) syncBootMode() error {
	return b.withBMC(func(m *Machine) error {
		capabilities := text(b.job.node.Properties["capabilities"])
		for mode, word := range bootModes {
			if strings.Contains(capabilities, "boot_mode:"+word) && m.state.BootMode != mode {
				m.bmc.setBoot("", "", mode)
			}
		}
		b.job.node.noteBootMode(m)
		return nil
	})
}

func (n *node) noteBootMode(m *Machine) {
	n.BootMode = bootModes[m.state.BootMode]
	n.SecureBoot = new(m.state.SecureBoot)
}

func (b *bmcWork) setSecureBoot(enabled bool) func() error {
	return b.onBMC(func(m *Machine) error {
		if m.state.SecureBoot != enabled {
			if m.state.BootMode != "UEFI" {
				return failf("Configuring secure boot requires UEFI for node %s", b.job.node.UUID)
			}
			if err := b.stageSecureBoot(m, enabled); err != nil {
				return err
			}
		}
		b.job.node.noteBootMode(m)
		return nil
	})
}

// stageSecureBoot reboots the machine, whatever it runs, if the BMC does not show the change at once.
func (b *bmcWork) stageSecureBoot(m *Machine, enabled bool) error {
	m.setSecureBoot(enabled)
	if m.state.SecureBoot == enabled || !b.job.conductor.config.has(sinceSecureBootReset) {
		return nil
	}
	wasOn := m.state.On
	if err := b.reboot(); err != nil || wasOn {
		return err
	}
	return b.powerOff()
}
