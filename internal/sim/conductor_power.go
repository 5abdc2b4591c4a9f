package sim

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
)

const (
	softPowerTimeout = 10 * time.Minute
	maxSyncFailures  = 3
	powerFailure     = "power failure"
)

var (
	// endsOn says of each power target whether it leaves the machine on.
	endsOn = map[string]bool{
		"power on": true, "rebooting": true, "soft rebooting": true,
		"power off": false, "soft power off": false,
	}
	// bootDevices gives Ironic's word for each of Redfish's.
	bootDevices = map[string]string{"Cd": "cdrom", "Hdd": "disk", "Pxe": "pxe"}
)

func (i *Ironic) changePower(c *call) (reply, error) {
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
		return reply{}, refuse(http.StatusInternalServerError, "Failed to set node power state to %s.", body.Target)
	}
	if err := cmp.Or(n.checkUnlocked(), n.checkPowerInfo()); err != nil {
		return reply{}, err
	}
	j := i.interject(n, fmt.Sprintf("Failed to change power state to '%s' by '%s'. Error: ", powerState(on), body.Target))
	n.TargetPowerState = powerState(on)
	switch body.Target {
	case "power on":
		j.then(j.powerOn)
	case "power off":
		j.then(j.powerOff)
	case "rebooting":
		j.then(j.reboot)
	case "soft rebooting":
		j.then(j.onBMC(func(m *Machine) error { return j.sendReset(m, "GracefulRestart") }))
	default:
		j.shutDown(cmp.Or(time.Duration(body.Timeout)*time.Second, softPowerTimeout))
	}
	j.then(j.endInterjection)
	return accepted, nil
}

func (j *job) shutDown(timeout time.Duration) {
	var deadline time.Time
	f := j.ironic.fleet
	j.then(j.onBMC(func(m *Machine) error {
		deadline = f.now.Add(timeout)
		if !m.state.On {
			return nil
		}
		return m.reset("GracefulShutdown")
	}))
	j.then(func() error {
		j.node.notePower(j.machine)
		if !j.machine.state.On {
			return nil
		}
		if !f.now.Before(deadline) {
			return failf("Failed to set node power state to power off.")
		}
		f.schedule(deadline.Sub(f.now), j, j.wake)
		return errPending
	})
}

func (i *Ironic) changeSecureBoot(c *call) (reply, error) {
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
	j := i.interject(n, "Failed to change secure_boot state: ")
	j.then(j.setSecureBoot(body.Target), j.endInterjection)
	return accepted, nil
}

func (i *Ironic) getBootDevice(c *call) (reply, error) {
	if err := c.node.checkPowerInfo(); err != nil {
		return reply{}, err
	}
	m, err := i.connect(c.node)
	if errors.Is(err, errPending) {
		return reply{lost: errTimeout}, nil
	}
	if err != nil {
		return reply{}, err
	}
	device := bootDevices[m.state.BootTarget]
	return ok(object{"boot_device": nullable(device), "persistent": m.state.BootEnabled == "Continuous"}), nil
}

// interject begins a job that leaves the provision state alone. A job that waits for a ramdisk
// is set aside, and goes on afterwards.
func (i *Ironic) interject(n *node, failure string) *job {
	waiting := n.job
	j := i.begin(n, "")
	j.setAside = waiting
	j.fail = func(err error) {
		n.LastError = failure + err.Error()
		j.stages = nil
		j.then(j.endInterjection)
	}
	return j
}

func (j *job) endInterjection() error {
	n := j.node
	n.job = j.setAside
	n.Reservation, n.TargetPowerState = "", ""
	j.ironic.touch(n)
	if j.setAside != nil {
		j.setAside.resume()
	}
	return nil
}

func (i *Ironic) syncPower() {
	for _, n := range i.nodes {
		idle := n.Reservation == "" && n.job == nil
		watched := n.ProvisionState != enroll && (!n.Maintenance || n.Fault == powerFailure)
		if idle && watched {
			i.syncNode(n)
		}
	}
	i.fleet.schedule(i.options.PowerSync, nil, i.syncPower)
}

func (i *Ironic) syncNode(n *node) {
	m, err := i.connect(n)
	if err != nil {
		i.failSync(n, err)
		return
	}
	n.syncFailures = 0
	switch actual := powerState(m.state.On); {
	case n.Maintenance:
		n.PowerState = actual
		n.clearMaintenance()
	case n.PowerState == actual:
		return
	case n.PowerState == "" || n.DisablePowerOff && m.state.On:
		n.PowerState = actual
	case m.state.On:
		_ = m.reset("ForceOff") // the next round tries again
	default:
		_ = m.reset("On")
	}
	i.touch(n)
}

func (i *Ironic) failSync(n *node, err error) {
	n.syncFailures++
	if n.syncFailures <= maxSyncFailures || n.Maintenance {
		return
	}
	n.LastError = fmt.Sprintf("During sync_power_state, max retries exceeded for node %s, node state None does not match "+
		"expected state '%s'. Updating DB state to 'None' Switching node to maintenance mode. Error: %v", n.UUID, n.PowerState, err)
	n.PowerState = ""
	n.setFault(powerFailure, n.LastError)
	i.touch(n)
}
