package sim

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// order is the body of a request to change the provision state.
type order struct {
	Target         string
	ConfigDrive    any    `json:"configdrive"`
	CleanSteps     []step `json:"clean_steps"`
	DeploySteps    []step `json:"deploy_steps"`
	ServiceSteps   []step `json:"service_steps"`
	DisableRamdisk bool   `json:"disable_ramdisk"`
}

func (n *node) errWrongState(verb string) error {
	return badRequest(`The requested action "%s" can not be performed on node "%s" while it is in state "%s".`, verb, n.UUID, n.ProvisionState)
}

func (n *node) checkNoMaintenance(operation string) error {
	if n.Maintenance {
		return badRequest("The %s operation can't be performed on node %s because it's in maintenance mode.", operation, n.UUID)
	}
	return nil
}

func (i *Ironic) checkVerb(c *call, verb string) error {
	n := c.node
	if verb == "active" || verb == "rebuild" {
		if err := n.checkNoMaintenance("provisioning"); err != nil {
			return err
		}
	}
	if err := n.checkUnlocked(); err != nil {
		return err
	}
	since := map[string]int{"unhold": sinceHold, "service": sinceService}[verb]
	if verb == "abort" && n.ProvisionState == deployWait {
		since = sinceDeployAbort
	}
	switch {
	case verb == "abort" && n.ProvisionState == serviceFailed && i.options.Microversion < NewestMicroversion:
		// It came long after servicing did, and no microversion marks it.
		return n.errWrongState(verb)
	case since > i.options.Microversion || !slices.Contains(verbs[n.ProvisionState], verb):
		return n.errWrongState(verb)
	case since > c.version:
		return errNotAcceptable
	}
	return nil
}

func (i *Ironic) provision(c *call) (reply, error) {
	var o order
	if err := decode(c.body, &o); err != nil {
		return reply{}, err
	}
	n, verb := c.node, cmp.Or(map[string]string{"deploy": "active", "undeploy": "deleted"}[o.Target], o.Target)
	if err := i.checkVerb(c, verb); err != nil {
		return reply{}, err
	}
	switch verb {
	case "manage":
		i.manage(n)
	case "provide":
		i.begin(n, cleaning).cleanAutomatically()
	case "adopt":
		i.adopt(n)
	case "abort":
		i.abort(n)
	case "unhold":
		i.setState(n, map[string]string{cleanHold: cleanWait, deployHold: deployWait, serviceHold: serviceWait}[n.ProvisionState])
		n.job.wake()
	case "inspect":
		return accepted, i.inspect(n)
	case "clean":
		return accepted, i.cleanManually(n, o)
	case "service":
		return accepted, i.service(n, o)
	case "deleted":
		return accepted, i.undeploy(n)
	default:
		return accepted, i.deploy(n, o)
	}
	return accepted, nil
}

func (i *Ironic) manage(n *node) {
	if n.ProvisionState != enroll {
		i.setState(n, manageable)
		return
	}
	j := i.begin(n, verifying)
	j.fail = func(err error) {
		j.giveUp(enroll, fmt.Sprintf("Failed to get power state for node %s. Error: %v", n.UUID, err))
	}
	j.then(n.checkPowerInfo, j.onBMC(func(m *Machine) error {
		n.PowerState, n.Properties = powerState(m.state.On), merged(n.Properties, object{"vendor": m.state.Manufacturer})
		n.noteBootMode(m)
		return nil
	}), j.finish(manageable))
}

func (i *Ironic) adopt(n *node) {
	j := i.begin(n, adopting)
	n.noteImageType()
	j.fail = func(err error) {
		n.PowerState = ""
		j.giveUp(adoptFailed, fmt.Sprintf("Error while attempting to adopt node %s: %v.", n.UUID, err))
	}
	if n.Interfaces["deploy"] == "ramdisk" {
		j.then(n.checkDeployInfo)
	}
	j.then(j.finish(active))
}

func (i *Ironic) inspect(n *node) error {
	if n.Interfaces["inspect"] == "no-inspect" {
		return n.errUnsupported("inspect")
	}
	if err := n.checkPowerInfo(); err != nil {
		return err
	}
	j := i.begin(n, inspecting)
	n.InspectionStartedAt, n.InspectionFinishedAt = n.ProvisionUpdatedAt, time.Time{}
	j.fail = func(err error) { j.giveUp(inspectFailed, "Failed to inspect hardware. Reason: "+err.Error()) }
	inBand := n.Interfaces["inspect"] == "agent"
	if inBand {
		j.bootRamdisk(inspectWait)
		j.then(j.enter(inspecting), j.powerOff, j.eject)
	}
	j.then(j.onBMC(func(m *Machine) error {
		if m.faults.NoProcessors && !inBand {
			return failf("The attribute Processors/@odata.id is missing from the resource %s", SystemPath)
		}
		i.recordHardware(n, m)
		return nil
	}), j.finish(manageable))
	return nil
}

func (i *Ironic) recordHardware(n *node, m *Machine) {
	s := &m.state
	found := object{"cpus": s.CPUs * threadsPerCPU, "cpu_arch": "x86_64", "memory_mb": strconv.Itoa(s.MemoryGiB * 1024), "local_gb": "0"}
	if len(s.Disks) > 0 {
		found["local_gb"] = strconv.Itoa(slices.Min(s.Disks) - 1)
	}
	if capabilities := text(n.Properties["capabilities"]); !strings.Contains(capabilities, "boot_mode:") {
		n.noteBootMode(m)
		found["capabilities"] = strings.TrimSuffix("boot_mode:"+n.BootMode+","+capabilities, ",")
	}
	n.Properties = merged(n.Properties, found)
	n.InspectionStartedAt, n.InspectionFinishedAt = time.Time{}, i.stamp(n.InspectionStartedAt)
	for _, mac := range s.MACs {
		_ = i.insertPort(&port{node: n, address: strings.ToLower(mac), pxe: true}) // one that exists is left alone
	}
}

func (i *Ironic) abort(n *node) {
	if n.ProvisionState == cleanWait && n.job != nil && n.CleanStep["abortable"] == false {
		n.job.abortAfter = true
		return
	}
	if n.ProvisionState == serviceFailed {
		i.setState(n, active)
		return
	}
	state, message := cleanFailed, abortMessage("clean", n.CleanStep)
	switch n.ProvisionState {
	case inspectWait:
		state, message = inspectFailed, "Inspection was aborted by request."
	case deployWait, deployHold:
		state, message = deployFailed, abortMessage("deploy", n.DeployStep)
	case serviceWait, serviceHold:
		state, message = serviceFailed, abortMessage("service", n.ServiceStep)
	}
	j := i.begin(n, state)
	n.LastError, j.fail = message, func(error) {}
	if state != serviceFailed {
		j.then(j.powerOff, j.eject)
	}
	j.then(func() error { i.release(n); return nil })
}

func abortMessage(operation string, running object) string {
	message := "By request, the " + operation + " operation was aborted"
	if len(running) > 0 {
		message += fmt.Sprintf(` during or after the completion of step "%s.%s"`, running["interface"], running["step"])
	}
	return message
}

func (i *Ironic) checkCleaningLimit(task string) error {
	limit := i.options.MaxConcurrentClean
	if limit == 0 {
		return nil
	}
	for _, n := range i.nodes {
		if state := n.ProvisionState; state == deleting || state == cleaning || state == cleanWait {
			limit--
		}
	}
	if limit > 0 {
		return nil
	}
	status := http.StatusInternalServerError
	if i.options.Microversion == NewestMicroversion {
		status = http.StatusServiceUnavailable
	}
	return refuse(status, "Unable to process request at this time. The concurrent action limit for %s has been reached. "+
		"Please contact your administrator and try again later.", task)
}
