package sim

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// raidDrives is how many drives each level needs.
var raidDrives = map[string]int{"JBOD": 1, "0": 1, "1": 2, "2": 3, "5": 3, "6": 4, "1+0": 4, "5+0": 6, "6+0": 8}

func (s step) document() object {
	return object{"interface": s.Interface, "step": s.Step, "priority": s.Priority, "abortable": s.Abortable, "args": orEmpty(s.Args)}
}

func stepID(doc object) string {
	if len(doc) == 0 {
		return ""
	}
	return text(doc["interface"]) + "." + text(doc["step"])
}

var redfishSteps = []string{
	"bios.apply_configuration", "raid.create_configuration", "raid.delete_configuration", "firmware.update",
}

// outOfBand reports whether a step works through the BMC, and not in the ramdisk.
func (n *node) outOfBand(s step) bool {
	return n.Interfaces[s.Interface] == "redfish" && slices.Contains(redfishSteps, s.id())
}

// reserved steps are the conductor's own, on any interface. Its validation accepts them and drops them.
func (i *Ironic) reserved(s step) bool {
	return i.has(sinceHold) && slices.Contains([]string{"hold", "wait", "power_on", "power_off", "reboot"}, s.Step)
}

// needsRamdisk reports whether any step asks for the ramdisk. Most that work through the BMC do too.
func (j *job) needsRamdisk(as stepping, steps []step) bool {
	i := j.ironic
	return slices.ContainsFunc(steps, func(s step) bool {
		switch {
		case i.reserved(s):
			return false
		case !j.node.outOfBand(s):
			return true
		case s.Interface == "bios":
			return !i.has(sinceBIOSWithoutRamdisk)
		}
		return s.Interface != "firmware" || as.kind != "service" || !i.has(sinceServiceWithoutRamdisk)
	})
}

// checkSteps refuses the whole list if the node's interfaces and the ramdisk lack any of it.
func (j *job) checkSteps(as stepping, steps []step) error {
	n := j.node
	for _, s := range steps {
		goesToRamdisk := s.Interface == "deploy" || n.Interfaces[s.Interface] == "agent"
		inBand := goesToRamdisk && slices.ContainsFunc(as.offered, func(o step) bool { return o.id() == s.id() })
		tooEarly := as.kind == "service" && s.Interface == "firmware" && !j.ironic.has(sinceFirmwareService)
		switch {
		case !inBand && !n.outOfBand(s) || tooEarly:
			return fmt.Errorf("node %s does not support this %s step: %s", n.UUID, as.kind, s.id())
		case j.withoutRamdisk && j.needsRamdisk(as, []step{s}):
			return fmt.Errorf("%s step %s requires booting a ramdisk", as.kind, s.id())
		}
	}
	return nil
}

// stepping is how a node shows that it is running clean steps, or service steps.
type stepping struct {
	kind             string
	working, waiting string
	// offered are the ramdisk's steps.
	offered []step
	// running is the field that shows the step in hand.
	running func(*node) *object
}

var (
	cleanStepping   = stepping{"clean", cleaning, cleanWait, ramdiskCleanSteps, func(n *node) *object { return &n.CleanStep }}
	serviceStepping = stepping{"service", servicing, serviceWait, ramdiskServiceSteps, func(n *node) *object { return &n.ServiceStep }}
)

// noteSteps shows the whole list in driver_internal_info. It stays there after a failure.
func (as stepping) noteSteps(n *node, steps []step) {
	list := make([]any, len(steps))
	for at, s := range steps {
		list[at] = s.document()
	}
	n.remember(object{as.kind + "_steps": list})
}

func (as stepping) forgetSteps(n *node) {
	n.remember(object{as.kind + "_steps": nil})
	n.forget(as.kind + "_step_index")
}

// noteProgress adds the stage that tells the history of the start or the end of the steps.
func (j *job) noteProgress(as stepping, steps []step, end, format string) {
	j.do(func() {
		flow := "servicing"
		if as.kind == "clean" {
			flow = map[string]string{manageable: "manual_cleaning", available: "automated_cleaning"}[j.node.TargetProvisionState]
		}
		if j.ironic.has(sinceStepsInHistory) {
			ids := make([]string, len(steps))
			for at, s := range steps {
				ids[at] = s.id()
			}
			j.ironic.noteEvent(j.node, "INFO", flow+"_"+end, fmt.Sprintf(format, strings.ReplaceAll(flow, "_", " "), ids))
		}
	})
}

// runSteps adds the stages of clean or service steps.
func (j *job) runSteps(as stepping, steps []step) {
	n := j.node
	steps = slices.DeleteFunc(slices.Clone(steps), j.ironic.reserved)
	j.then(func() error { return j.checkSteps(as, steps) })
	j.do(func() { as.noteSteps(n, steps) })
	j.noteProgress(as, steps, "start", "Starting %s with steps=%v")
	for at, s := range steps {
		s.Abortable = !n.outOfBand(s)
		j.then(func() error {
			if j.abortAfter {
				return errAborted
			}
			*as.running(n) = s.document()
			n.remember(object{as.kind + "_step_index": at})
			return nil
		})
		switch {
		case n.outOfBand(s):
			j.outOfBandStep(s, as.working, as.waiting)
		default:
			j.inBandStep(as.waiting, func() error {
				err := j.machine.runCleanStep(s, n.assignment())
				if s.Interface == "raid" && err == nil {
					j.recordRAID(j.machine)
				}
				return err
			})
		}
	}
	j.do(func() { as.forgetSteps(n) })
	j.noteProgress(as, steps, "end", "%s completed successfully with steps=%v")
}

// inBandStep has its effect at once, and Ironic hears how it went at a later heartbeat.
func (j *job) inBandStep(waiting string, run func() error) {
	var outcome error
	j.then(j.enter(waiting))
	j.do(func() { outcome = run() })
	j.pause(j.ironic.options.Durations.Step)
	j.then(func() error {
		if j.machine.faults.HangInStep && j.ironic.hearsRamdisk(j.node, j.machine) {
			return errPending
		}
		return j.heartbeat()
	}, func() error { return outcome })
}

func (j *job) outOfBandStep(s step, working, waiting string) {
	settings := objects(s.Args["settings"])
	j.then(j.enter(working))
	switch s.Interface {
	case "raid":
		j.pause(j.ironic.options.Durations.Step)
		j.then(j.onBMC(func(m *Machine) error { return j.configureRAID(m, s) }))
	case "firmware":
		for _, update := range settings {
			j.flash(text(update["component"]), text(update["url"]), working, waiting)
		}
	case "bios":
		wanted := object{}
		for _, setting := range settings {
			wanted[text(setting["name"])] = setting["value"]
		}
		j.then(j.onBMC(func(m *Machine) error { return m.stageBIOS(wanted) }))
		j.rebootToFinish(waiting)
		if j.withoutRamdisk {
			j.then(j.pollBIOS(wanted))
		}
		j.then(j.enter(working), j.onBMC(func(m *Machine) error { return checkBIOS(m, wanted) }))
	}
}

// pollBIOS makes the stage that waits until every setting reads back. Each look at a BMC that
// reports BootProgress restarts the timeout.
func (j *job) pollBIOS(wanted object) func() error {
	f := j.ironic.fleet
	return func() error {
		if j.deadline.IsZero() {
			j.deadline = f.now.Add(j.ironic.options.CallbackTimeout)
		}
		switch m := j.machine; {
		case checkBIOS(m, wanted) == nil:
			j.deadline = time.Time{}
			return nil
		case m.faults.ReportsBootProgress || j.node.Maintenance:
			return errPending
		case !f.now.Before(j.deadline):
			return errCallbackTimeout
		}
		f.schedule(j.deadline.Sub(f.now), j, j.wake)
		return errPending
	}
}

// flash adds the stages of one firmware update. Until Ironic 34 it reboots before it looks at the task.
func (j *job) flash(component, url, working, waiting string) {
	var task flashTask
	j.then(j.onBMC(func(m *Machine) error {
		task = m.startFlash(component, url)
		return nil
	}))
	j.later(func() {
		if !j.ironic.has(sinceFlashWithoutReboot) {
			j.rebootToFinish(waiting)
			return
		}
		j.then(j.enter(waiting))
		if task.state != "Exception" && component != "bmc" {
			j.then(j.reboot)
		}
		j.pause(j.ironic.options.Durations.Step)
	})
	j.then(j.enter(working), func() error {
		if task.state == "Exception" {
			return failf("Firmware update failed for node %s, firmware %s. Error: %s", j.node.UUID, url, task.message)
		}
		return nil
	})
}

func (j *job) rebootToFinish(waiting string) {
	if j.withoutRamdisk {
		j.then(j.reboot, j.enter(waiting))
	} else {
		j.bootRamdisk(waiting)
	}
	j.pause(j.ironic.options.Durations.Step)
}

func (j *job) configureRAID(m *Machine, s step) error {
	defer j.recordRAID(m)
	if s.Step == "delete_configuration" {
		before := len(m.state.Volumes)
		m.deleteVolumes(func(v Volume) bool { return !v.Software })
		m.state.Writes += before - len(m.state.Volumes)
		return nil
	}
	config, needed := j.node.TargetRAIDConfig, 0
	for _, disk := range objects(config["logical_disks"]) {
		needed += raidDrives[text(disk["raid_level"])]
	}
	if needed == 0 || needed > len(m.state.Disks) {
		return errors.New("failed to find matching physical disks for all logical disks")
	}
	for _, v := range m.logicalVolumes(config) {
		m.state.Writes++
		m.createVolume(v)
	}
	return nil
}

func (j *job) recordRAID(m *Machine) {
	n := j.node
	disks := []any{}
	for _, v := range m.state.Volumes {
		disks = append(disks, object{
			"id": v.ID, "name": v.ID, "controller": "1", "raid_level": v.ironicLevel(), "size_gb": v.Bytes / gibibyte,
		})
	}
	n.RAIDConfig = object{"logical_disks": disks}
	if n.Interfaces["raid"] == "agent" {
		// The ramdisk reports what it was asked for, and nothing once the volumes are gone.
		if len(disks) == 0 {
			n.RAIDConfig = nil
			return
		}
		n.RAIDConfig = merged(n.TargetRAIDConfig, nil)
	}
	n.RAIDConfig["last_updated"] = j.ironic.fleet.now.UTC().Format("2006-01-02 15:04:05.000000")
}
