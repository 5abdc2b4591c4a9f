package sim

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// stepWork runs a job's clean, deploy or service steps.
type stepWork struct {
	job *job
	// abortAfter defers an abort until a step that cannot be interrupted has ended.
	abortAfter     bool
	withoutRamdisk bool
}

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
func (cfg *config) reserved(s step) bool {
	return cfg.has(sinceHold) && slices.Contains([]string{"hold", "wait", "power_on", "power_off", "reboot"}, s.Step)
}

// needsRamdisk reports whether any step asks for the ramdisk. Most that work through the BMC do too.
func (w *stepWork) needsRamdisk(as stepping, steps []step) bool {
	co := w.job.conductor
	return slices.ContainsFunc(steps, func(s step) bool {
		switch {
		case co.config.reserved(s):
			return false
		case !w.job.node.outOfBand(s):
			return true
		case s.Interface == "bios":
			return !co.config.has(sinceBIOSWithoutRamdisk)
		}
		return s.Interface != "firmware" || as.kind != "service" || !co.config.has(sinceServiceWithoutRamdisk)
	})
}

// checkSteps refuses the whole list if the node's interfaces and the ramdisk lack any of it.
func (w *stepWork) checkSteps(as stepping, steps []step) error {
	n := w.job.node
	for _, s := range steps {
		goesToRamdisk := s.Interface == "deploy" || n.Interfaces[s.Interface] == "agent"
		inBand := goesToRamdisk && slices.ContainsFunc(as.offered, func(o step) bool { return o.id() == s.id() })
		tooEarly := as.kind == "service" && s.Interface == "firmware" && !w.job.conductor.config.has(sinceFirmwareService)
		switch {
		case !inBand && !n.outOfBand(s) || tooEarly:
			return fmt.Errorf("node %s does not support this %s step: %s", n.UUID, as.kind, s.id())
		case w.withoutRamdisk && w.needsRamdisk(as, []step{s}):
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
func (w *stepWork) noteProgress(as stepping, steps []step, end, format string) {
	w.job.do(func() {
		flow := "servicing"
		if as.kind == "clean" {
			flow = map[string]string{manageable: "manual_cleaning", available: "automated_cleaning"}[w.job.node.TargetProvisionState]
		}
		if w.job.conductor.config.has(sinceStepsInHistory) {
			ids := make([]string, len(steps))
			for at, s := range steps {
				ids[at] = s.id()
			}
			w.job.conductor.db.noteEvent(w.job.node, "INFO", flow+"_"+end, fmt.Sprintf(format, strings.ReplaceAll(flow, "_", " "), ids))
		}
	})
}

// runSteps adds the stages of clean or service steps.
func (w *stepWork) runSteps(as stepping, steps []step) {
	n := w.job.node
	steps = slices.DeleteFunc(slices.Clone(steps), w.job.conductor.config.reserved)
	w.job.then(func() error { return w.checkSteps(as, steps) })
	w.job.do(func() { as.noteSteps(n, steps) })
	w.noteProgress(as, steps, "start", "Starting %s with steps=%v")
	for at, s := range steps {
		s.Abortable = !n.outOfBand(s)
		w.job.then(func() error {
			if w.abortAfter {
				return errAborted
			}
			*as.running(n) = s.document()
			n.remember(object{as.kind + "_step_index": at})
			return nil
		})
		switch {
		case n.outOfBand(s):
			w.outOfBandStep(s, as.working, as.waiting)
		default:
			w.inBandStep(as.waiting, stressTime(s, n.DriverInfo), func() error {
				err := inRamdisk{w.job.bmc.machine}.runCleanStep(s, n.assignment())
				if s.Interface == "raid" && err == nil {
					w.recordRAID(w.job.bmc.machine)
					if s.Step == "delete_configuration" {
						n.forgetRAID()
					}
				}
				return err
			})
		}
	}
	w.job.do(func() { as.forgetSteps(n) })
	w.noteProgress(as, steps, "end", "%s completed successfully with steps=%v")
}

// inBandStep has its effect at once, and Ironic hears how it went at a later heartbeat.
func (w *stepWork) inBandStep(waiting string, longer time.Duration, run func() error) {
	var outcome error
	w.job.then(w.job.enter(waiting))
	w.job.do(func() { outcome = run() })
	w.job.pause(w.job.conductor.config.options.Durations.Step + longer)
	w.job.then(func() error {
		if w.job.bmc.machine.faults.HangInStep && w.job.conductor.config.hearsRamdisk(w.job.node, w.job.bmc.machine) {
			return errPending
		}
		return w.job.heartbeat()
	}, func() error { return outcome })
}

func (w *stepWork) outOfBandStep(s step, working, waiting string) {
	settings := objects(s.Args["settings"])
	w.job.then(w.job.enter(working))
	switch s.Interface {
	case "raid":
		w.job.pause(w.job.conductor.config.options.Durations.Step)
		w.job.then(w.job.bmc.onBMC(func(m *Machine) error { return w.configureRAID(m, s) }))
	case "firmware":
		for _, update := range settings {
			w.flash(text(update["component"]), text(update["url"]), working, waiting)
		}
	case "bios":
		wanted := object{}
		for _, setting := range settings {
			wanted[text(setting["name"])] = setting["value"]
		}
		w.job.then(w.job.bmc.onBMC(func(m *Machine) error { return m.bmc.stageBIOS(wanted) }))
		w.rebootToFinish(waiting)
		if w.withoutRamdisk {
			w.job.then(w.pollBIOS(wanted))
		}
		w.job.then(w.job.enter(working), w.job.bmc.onBMC(func(m *Machine) error { return checkBIOS(m, wanted) }))
	}
}

// pollBIOS makes the stage that waits until every setting reads back. Each look at a BMC that
// reports BootProgress restarts the timeout.
func (w *stepWork) pollBIOS(wanted object) func() error {
	f := w.job.conductor.fleet
	return func() error {
		if w.job.deadline.IsZero() {
			w.job.deadline = f.now.Add(w.job.conductor.config.options.CallbackTimeout)
		}
		switch m := w.job.bmc.machine; {
		case checkBIOS(m, wanted) == nil:
			w.job.deadline = time.Time{}
			return nil
		case m.faults.ReportsBootProgress || w.job.node.Maintenance:
			return errPending
		case !f.now.Before(w.job.deadline):
			return errCallbackTimeout
		}
		f.schedule(w.job.deadline.Sub(f.now), w.job, w.job.wake)
		return errPending
	}
}

// flash adds the stages of one firmware update. Until Ironic 34 it reboots before it looks at the task.
func (w *stepWork) flash(component, url, working, waiting string) {
	var task flashTask
	w.job.then(w.job.bmc.onBMC(func(m *Machine) error {
		task = m.startFlash(component, url)
		return nil
	}))
	w.job.later(func() {
		if !w.job.conductor.config.has(sinceFlashWithoutReboot) {
			w.rebootToFinish(waiting)
			return
		}
		w.job.then(w.job.enter(waiting))
		if task.state != "Exception" && component != "bmc" {
			w.job.then(w.job.bmc.reboot)
		}
		w.job.pause(w.job.conductor.config.options.Durations.Step)
	})
	w.job.then(w.job.enter(working), func() error {
		if task.state == "Exception" {
			return failf("Firmware update failed for node %s, firmware %s. Error: %s", w.job.node.UUID, url, task.message)
		}
		return nil
	})
}

func (w *stepWork) rebootToFinish(waiting string) {
	if w.withoutRamdisk {
		w.job.then(w.job.bmc.reboot, w.job.enter(waiting))
	} else {
		w.job.bootRamdisk(waiting)
	}
	w.job.pause(w.job.conductor.config.options.Durations.Step)
}

func (w *stepWork) configureRAID(m *Machine, s step) error {
	defer w.recordRAID(m)
	if s.Step == "delete_configuration" {
		before := len(m.state.Volumes)
		m.storage.deleteVolumes(func(v Volume) bool { return !v.Software })
		m.state.Writes += before - len(m.state.Volumes)
		return nil
	}
	config, needed := w.job.node.TargetRAIDConfig, 0
	for _, disk := range objects(config["logical_disks"]) {
		needed += raidDrives[text(disk["raid_level"])]
	}
	if needed == 0 || needed > len(m.state.Disks) {
		return errors.New("failed to find matching physical disks for all logical disks")
	}
	for _, v := range m.storage.logicalVolumes(config) {
		m.state.Writes++
		m.storage.createVolume(v)
	}
	return nil
}

func (w *stepWork) recordRAID(m *Machine) {
	n := w.job.node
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
	n.RAIDConfig["last_updated"] = w.job.conductor.fleet.now.UTC().Format("2006-01-02 15:04:05.000000")
}
