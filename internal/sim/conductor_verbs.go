package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// order is the body of a request to change the provision state.
type order struct {
	Target         string
	ConfigDrive    any    `json:"configdrive"`
	CleanSteps     []step `json:"clean_steps"`
	DeploySteps    []step `json:"deploy_steps"`
	ServiceSteps   []step `json:"service_steps"`
	DisableRamdisk bool   `json:"disable_ramdisk"`
	RescuePassword string `json:"rescue_password"`
}

var (
	// verbAliases gives the older name of a verb that has two.
	verbAliases = map[string]string{"deploy": "active", "undeploy": "deleted"}
	verbsSince  = map[string]int{"unhold": sinceHold, "service": sinceService}
)

func (n *node) errWrongState(verb string) error {
	return badRequest(`The requested action "%s" can not be performed on node "%s" while it is in state "%s".`,
		verb, n.UUID, n.ProvisionState)
}

func (n *node) checkNoMaintenance(operation string) error {
	if n.Maintenance {
		return badRequest("The %s operation can't be performed on node %s because it's in maintenance mode.", operation, n.UUID)
	}
	return nil
}

func (cfg *config) checkVerb(c *call, verb string) error {
	n := c.node
	if verb == "active" || verb == "rebuild" {
		if err := n.checkNoMaintenance("provisioning"); err != nil {
			return err
		}
	}
	if err := n.checkUnlocked(); err != nil {
		return err
	}
	since := verbsSince[verb]
	if verb == "abort" && n.ProvisionState == deployWait {
		since = sinceDeployAbort
	}
	switch {
	case verb == "abort" && n.ProvisionState == serviceFailed && !cfg.has(sinceServiceAbort):
		return n.errWrongState(verb)
	case since > cfg.options.Microversion || !slices.Contains(verbs[n.ProvisionState], verb):
		return n.errWrongState(verb)
	case since > c.version:
		return errNotAcceptable
	}
	return nil
}

func (cfg *config) checkDisableRamdisk(c *call, o order) error {
	switch {
	case !o.DisableRamdisk || o.Target == "clean":
		return nil
	case o.Target != "service" || !cfg.has(sinceServiceDisableRamdisk):
		return badRequest("disable_ramdisk is supported only with manual cleaning")
	case c.version < sinceServiceDisableRamdisk:
		return errNotAcceptable
	}
	return nil
}

func (a *restAPI) provision(c *call) (reply, error) {
	var o order
	if err := decode(c.body, &o); err != nil {
		return reply{}, err
	}
	n := c.node
	verb := cmp.Or(verbAliases[o.Target], o.Target)
	if err := cmp.Or(a.config.checkVerb(c, verb), a.config.checkDisableRamdisk(c, o)); err != nil {
		return reply{}, err
	}
	switch verb {
	case "manage":
		a.conductor.manage(n)
	case "provide":
		return accepted, a.conductor.provide(n)
	case "adopt":
		a.conductor.adopt(n)
	case "abort":
		if strings.HasPrefix(n.ProvisionState, "service") {
			return accepted, a.conductor.abortService(n)
		}
		if n.ProvisionState == rescueWait {
			a.conductor.abortRescue(n)
			break
		}
		a.conductor.abort(n)
	case "rescue":
		return accepted, a.conductor.rescue(n, o.RescuePassword)
	case "unrescue":
		return accepted, a.conductor.unrescue(n)
	case "unhold":
		a.db.setState(n, afterHold[n.ProvisionState])
	case "inspect":
		return accepted, a.conductor.inspect(n)
	case "clean":
		return accepted, a.conductor.cleanManually(n, o)
	case "service":
		return accepted, a.conductor.service(n, o)
	case "deleted":
		return accepted, a.conductor.undeploy(n)
	default:
		return accepted, a.conductor.deploy(n, o)
	}
	return accepted, nil
}

func (co *conductor) manage(n *node) {
	if n.ProvisionState != enroll {
		co.db.setState(n, manageable)
		return
	}
	j := co.begin(n, verifying)
	j.fail = func(err error) {
		j.giveUp(enroll, fmt.Sprintf("Failed to get power state for node %s. Error: %v", n.UUID, err))
	}
	j.then(n.checkPowerInfo, j.bmc.onBMC(func(m *Machine) error {
		n.notePower(m)
		n.Properties = merged(n.Properties, object{"vendor": m.state.Manufacturer})
		n.noteBootMode(m)
		return nil
	}), j.finish(manageable))
}

func (co *conductor) adopt(n *node) {
	j := co.begin(n, adopting)
	j.then(func() error {
		if err := co.probeImage(n); err != nil {
			return err
		}
		n.noteImageType()
		return nil
	})
	n.detectDeployInterface()
	j.fail = func(err error) {
		n.restoreDeployInterface()
		n.PowerState = ""
		j.giveUp(adoptFailed, fmt.Sprintf("Error while attempting to adopt node %s: %v.", n.UUID, err))
	}
	switch n.Interfaces["deploy"] {
	case "ramdisk":
		j.then(func() error { return co.config.checkBoot(n) })
	case "direct", "custom-agent":
		if co.config.has(sinceAdoptionPreparesBoot) {
			// Of all that goes with that, Ironic spares only the boot device and the boot mode.
			j.then(j.bmc.eject, j.bmc.ensureSecureBoot)
		}
	}
	j.then(j.finish(active))
}

func (co *conductor) abort(n *node) {
	if n.ProvisionState == cleanWait && n.job != nil && n.CleanStep["abortable"] == false {
		n.job.steps.abortAfter = true
		return
	}
	state, message := cleanFailed, abortMessage("clean", n.CleanStep)
	switch n.ProvisionState {
	case inspectWait:
		state, message = inspectFailed, "Inspection was aborted by request."
	case deployWait, deployHold:
		state, message = deployFailed, abortMessage("deploy", n.DeployStep)
	}
	j := co.begin(n, state)
	n.LastError = message
	n.forgetRamdisk()
	switch state {
	case inspectFailed:
		co.db.noteEvent(n, "ERROR", failureKinds[state], message)
	case cleanFailed:
		cleanStepping.forgetSteps(n)
	}
	j.fail = ignoreError
	j.then(j.leaveRamdisk)
	j.do(func() {
		n.LastError = message
		co.release(n)
	})
}

func abortMessage(operation string, running object) string {
	message := "By request, the " + operation + " operation was aborted"
	if len(running) > 0 {
		message += fmt.Sprintf(` during or after the completion of step "%s.%s"`, running["interface"], running["step"])
	}
	return message
}
