package sim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

const softPowerTimeout = 10 * time.Minute

var (
	// endsOn says of each power target whether it leaves the machine on.
	endsOn = map[string]bool{
		"power on": true, "rebooting": true, "soft rebooting": true,
		"power off": false, "soft power off": false,
	}
	// bootDevices gives Ironic's word for each of Redfish's.
	bootDevices = map[string]string{"Cd": "cdrom", "Hdd": "disk", "Pxe": "pxe"}
)

func (a *restAPI) changePower(c *call) (reply, error) {
	n := c.node
	var body struct {
		Target  string
		Timeout int
	}
	if err := decode(c.body, &body); err != nil {
		return reply{}, err
	}
	on, known := endsOn[body.Target]
	switch {
	case !known || n.ProvisionState == cleaning || n.ProvisionState == cleanWait:
		return reply{}, n.errWrongState(body.Target)
	case !on && n.DisablePowerOff:
		return reply{}, conflict("Failed to set node power state to %s.", body.Target)
	}
	if err := cmp.Or(n.checkUnlocked(), n.checkPowerInfo()); err != nil {
		return reply{}, err
	}
	j := a.conductor.interject(n, fmt.Sprintf("Failed to change power state to '%s' by '%s'. Error: ", powerState(on), body.Target))
	n.TargetPowerState = powerState(on)
	switch body.Target {
	case "power on":
		j.then(j.bmc.powerOn)
	case "power off":
		j.then(j.bmc.powerOff)
	case "rebooting":
		j.then(j.bmc.reboot)
	case "soft rebooting":
		j.then(j.bmc.onBMC(func(m *Machine) error { return n.sendReset(m, "GracefulRestart") }))
	default:
		j.shutDown(cmp.Or(time.Duration(body.Timeout)*time.Second, softPowerTimeout))
	}
	j.then(j.endInterjection)
	return accepted, nil
}

func (j *job) shutDown(timeout time.Duration) {
	var deadline time.Time
	f := j.conductor.fleet
	j.then(j.bmc.onBMC(func(m *Machine) error {
		deadline = f.now.Add(timeout)
		j.node.forgetRamdisk()
		if !m.state.On {
			return nil
		}
		return m.reset("GracefulShutdown")
	}))
	j.then(func() error {
		j.node.notePower(j.bmc.machine)
		if !j.bmc.machine.state.On {
			return nil
		}
		if !f.now.Before(deadline) {
			return failf("Failed to set node power state to power off.")
		}
		f.schedule(deadline.Sub(f.now), j, j.wake)
		return errPending
	})
}

func (a *restAPI) changeSecureBoot(c *call) (reply, error) {
	n := c.node
	var body struct{ Target bool }
	if err := decode(c.body, &body); err != nil {
		return reply{}, err
	}
	if n.TargetProvisionState != "" && !strings.HasSuffix(n.ProvisionState, "failed") {
		return reply{}, conflict("Node is in %s state. Since node is transitioning, the boot mode will not be set as this "+
			"may interfere with ongoing changes and result in erroneous modification. Try again later.", n.ProvisionState)
	}
	if err := cmp.Or(n.checkUnlocked(), n.checkPowerInfo()); err != nil {
		return reply{}, err
	}
	j := a.conductor.interject(n, "Failed to change secure_boot state: ")
	// The node shows what was asked for, even while the BMC has only staged it.
	record := func() error { n.SecureBoot = &body.Target; return nil }
	j.then(j.bmc.setSecureBoot(body.Target), record, j.endInterjection)
	return accepted, nil
}

func (a *restAPI) getBootDevice(c *call) (reply, error) {
	if err := c.node.checkPowerInfo(); err != nil {
		return reply{}, err
	}
	m, err := a.conductor.connect(c.node)
	if errors.Is(err, errPending) {
		return reply{lost: errTimeout}, nil
	}
	if err != nil {
		return reply{}, err
	}
	device := bootDevices[m.state.BootTarget]
	return ok(object{"boot_device": nullable(device), "persistent": m.state.BootEnabled == "Continuous"}), nil
}

// detachMedia ejects whatever is inserted, in any provision state.
func (a *restAPI) detachMedia(c *call) (reply, error) {
	n := c.node
	kinds := strings.FieldsFunc(c.query.Get("device_types"), func(r rune) bool { return r == ',' })
	for _, kind := range kinds {
		if kind != "cdrom" && kind != "disk" && kind != "floppy" {
			return reply{}, badRequest("Invalid device type(s) %s (valid are disk, cdrom, floppy)", kind)
		}
	}
	if err := cmp.Or(n.checkUnlocked(), n.checkPowerInfo()); err != nil {
		return reply{}, err
	}
	named := "None"
	if len(kinds) > 0 {
		named = "['" + strings.Join(kinds, "', '") + "']"
	}
	j := a.conductor.interject(n, fmt.Sprintf("Could not detach device(s) %s from node %s: ", named, n.UUID))
	j.then(j.bmc.onBMC(func(m *Machine) error {
		if n.Interfaces["management"] != "redfish" || !a.config.has(sinceRedfishDetach) {
			return failf("%v", n.errUnsupported("detach_virtual_media"))
		}
		if m.state.Media != "" && (len(kinds) == 0 || slices.Contains(kinds, "cdrom")) {
			_ = m.ejectMedia() // sushy swallows a refusal
		}
		return nil
	}), j.endInterjection)
	return noContent, nil
}

// interject begins a job that leaves the provision state alone. A job that waits for a ramdisk
// is set aside, and goes on afterwards.
func (co *conductor) interject(n *node, failure string) *job {
	waiting := n.job
	j := co.begin(n, "")
	j.setAside = waiting
	j.fail = func(err error) {
		co.db.noteError(n, "", failure+err.Error())
		j.stages = nil
		j.then(j.endInterjection)
	}
	return j
}

func (j *job) endInterjection() error {
	n := j.node
	n.job = j.setAside
	n.Reservation, n.TargetPowerState = "", ""
	j.conductor.db.touch(n)
	if j.setAside != nil {
		j.setAside.resume()
	}
	return nil
}
