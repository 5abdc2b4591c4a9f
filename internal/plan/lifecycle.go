package plan

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/inventory"
)

// change names what the host is taken down for. Hosts with the same one form a rollout.
func (s *Situation) change() string {
	if spec := s.spec(); spec.State != inventory.Active {
		return "become " + string(spec.State)
	}
	return s.reimageTo(s.wantedImage())
}

func (s *Situation) reimageTo(image journal.Image) string {
	return "reimage to " + image.URL[strings.LastIndex(image.URL, "/")+1:] + " " + digest(image.Key(), s.wantedRAID())[:8]
}

func (s *Situation) enrol() (*Step, error) {
	in, r := s.rendering(), s.Record
	if err := in.Unsupported(); err != nil {
		return nil, err
	}
	step := newStep(drift.Enrol, drift.Safe, UpdateFailed, "create the node")
	set := func(path string, value any) {
		step.Changes = slices.DeleteFunc(step.Changes, func(c nodespec.Change) bool { return c.Path == path })
		if value != nil {
			step.Changes = append(step.Changes, nodespec.Change{Path: path, Value: value})
		}
	}
	if r.Lost {
		step.Detail = "create the lost node again"
		set("/uuid", r.Node)
		for _, key := range slices.Sorted(maps.Keys(r.Properties)) {
			set("/properties/"+key, restoredProperty(key, r.Properties[key]))
		}
	}
	set("/name", s.Host.Name)
	for _, change := range slices.Concat(in.Preferred(), s.login()) {
		set(change.Path, change.Value)
	}
	fields := slices.Concat(in.Declared(), in.Owned())
	if s.deployable() && r.Contents.Kind == journal.Empty {
		// This saves an update before the deploy.
		deployment, _ := s.deployment()
		fields = append(deployment, fields...)
	}
	for _, field := range fields {
		set(field.Path, field.Value)
	}
	// Cleaning is on only for a machine with nothing to lose, whoever provides the node.
	set("/automated_clean", s.cleaningConfigured() && r.Contents.Kind == journal.Empty && !r.Provided)
	set(journal.TagPath, s.wantedTag())
	return step, nil
}

func restoredProperty(key, text string) any {
	var hints map[string]any
	if key == "root_device" && json.Unmarshal([]byte(text), &hints) == nil {
		return hints
	}
	return text
}

func (s *Situation) inspect() (*Step, error) {
	if !s.Record.Inspection.Owed || s.spec().InspectionMode == inventory.InspectDisabled {
		return nil, nil
	}
	inspection, err := s.rendering().Inspection()
	if err != nil {
		if !s.Host.Address.Redfish() && !s.Record.Inspection.Asked {
			// There is no other way to inspect it, and the report warns of that.
			return nil, nil
		}
		return nil, err
	}
	step := verb(drift.Inspect, drift.Safe, InspectFailed, "through the BMC")
	if inspection.Ramdisk {
		step.Risk, step.Detail = drift.Disruptive, "boot the ramdisk"
		s.protectUse(step)
	}
	return s.after([]nodespec.Field{{Path: "/inspect_interface", Value: inspection.Interface}}, step), nil
}

// protectUse makes a reboot or a power step wait for a grant on a machine that may be in use.
func (s *Situation) protectUse(step *Step) {
	if s.Record.Contents.InUse && !stateOf(s.Node).phase.holdsSystem() {
		step.destroys = widest(step.destroys, drift.RootDisk)
		step.Change = s.change()
	}
}

func (s *Situation) provide() *Step {
	step := verb(drift.Provide, drift.Safe, CleanFailed, "without cleaning")
	cleans := s.cleansOnTheWay()
	if cleans {
		step.Risk = drift.Destructive
		step.Detail = "clean every disk"
		step.destroys = drift.AllDisks
		step.effect.Erases = true
	} else if s.deployable() && !s.expendable(drift.RootDisk) {
		// Until the deploy is granted the node stays manageable, from where it can be adopted.
		step.destroys = drift.RootDisk
	}
	if step.destroys != "" {
		step.Change = s.change()
	}
	return s.after([]nodespec.Field{{Path: "/automated_clean", Value: cleans}, {Path: "/instance_uuid"}}, step)
}

func (s *Situation) deployment() ([]nodespec.Field, error) {
	return s.rendering().Deployment(s.rootDevice())
}

func (s *Situation) deploy() (*Step, error) {
	fields, err := s.deployment()
	if err != nil {
		return nil, err
	}
	deployment := s.wantedDeployment()
	step := verb(drift.Deploy, drift.Destructive, DeployFailed, deployment.Image.String())
	step.destroys = drift.RootDisk
	step.Change = s.change()
	step.Steps = nodespec.DeploySteps(s.spec())
	step.effect.Deployment = deployment
	if device := s.rootDevice(); len(device) > 0 && !nodespec.Live(s.spec()) {
		step.effect.RootDevice = nodespec.Text(device)
	}
	// The only way out of a stalled deploy is an undeploy, and by then the node cannot be changed.
	if s.Record.Contents.Kind != journal.Empty || s.Node.AutomatedClean == nil || !s.cleaningConfigured() {
		fields = append(fields, nodespec.Field{Path: "/automated_clean", Value: false})
	}
	return s.after(fields, step), nil
}

// undeploy takes a deployment down, with cleaning on or off as the goal needs.
func (s *Situation) undeploy(stage Reason) *Step {
	cleans := s.cleansOnTheWay()
	return s.after([]nodespec.Field{{Path: "/protected", Value: false}, {Path: "/automated_clean", Value: cleans}}, s.undeployStep(stage, &cleans))
}

// undeployAsItIs is an undeploy of a node that cannot be changed first.
func (s *Situation) undeployAsItIs(stage Reason) *Step {
	return s.undeployStep(stage, s.Node.AutomatedClean)
}

func (s *Situation) undeployStep(stage Reason, cleans *bool) *Step {
	step := verb(drift.Undeploy, drift.Destructive, stage, "power off, without cleaning")
	step.destroys, step.Change = drift.RootDisk, s.change()
	switch {
	case cleans == nil:
		step.Detail = "power off, and clean every disk if the conductor is set to"
		step.destroys = drift.AllDisks
	case *cleans:
		step.Detail = "power off and clean every disk"
		step.destroys = drift.AllDisks
		step.effect.Erases = true
	}
	return step
}

// adopt makes a running machine's node active. It writes nothing to the BMC.
func (s *Situation) adopt() (*Step, error) {
	host := *s.Host
	if deployment := s.Record.Contents.Deployment; s.Record.WasActive && deployment != nil && !s.runsWantedImage() {
		// The node must name what runs, not what is to come.
		image := deployment.Image
		host.Spec.CustomDeploy = nil
		host.Spec.Image = &inventory.Image{URL: image.URL, Checksum: image.Digest, Format: image.Format}
		if image.URL == "" {
			host.Spec.Image = nil
		}
	} else if deployment == nil && !host.Spec.ExternallyProvisioned {
		host.Spec.CustomDeploy, host.Spec.Image = nil, nil
	}
	in := s.rendering()
	in.Host = &host
	fields, err := in.Deployment(recordedRootDevice(s.Record.Contents))
	if err != nil {
		return nil, err
	}
	if host.Spec.BootMode == "" {
		// Nothing says how the running system boots.
		fields = slices.DeleteFunc(fields, func(f nodespec.Field) bool { return f.Path == "/properties/capabilities" })
	}
	step := verb(drift.Adopt, drift.Safe, AdoptFailed, "take the machine as it runs")
	// If the node ends active with another image, someone has deployed it since.
	step.effect.Deployment = &journal.Deployment{Image: imageOf(host.Spec.Image, nil)}
	return s.after(fields, step), nil
}

// mendPower returns the power step that the host needs in its goal's state, or nil.
func (s *Situation) mendPower() *Step {
	r, spec := s.Record, s.spec()
	want, ironic, actual := drift.WantedPower(spec), s.Node.Power(), s.power()
	differs := want != "" && (ironic != "" && ironic != want || actual != "" && actual != want)
	// The machine's power shows a shutdown whose record went with its node.
	shutDown := r.SoftFailed || actual == "off" && r.Reboot != spec.Reboot
	midReboot := shutDown && r.Outage != nil && strings.HasPrefix(r.Outage.Change, rebootChange)
	switch {
	case differs && want == "off":
		return s.powerOff()
	case midReboot && want != "off" && (ironic == "off" || r.Reboot != spec.Reboot):
		return s.reboot()
	case differs:
		step := newStep(drift.PowerOn, drift.Disruptive, PowerFailed, "")
		step.Verb = "power on"
		if actual == "off" {
			// A machine that starts afresh needs no reboot as well.
			step.effect.Token = spec.Reboot
		}
		s.protectUse(step)
		return step
	case r.Reboot == spec.Reboot || actual == "off":
		s.Record.Reboot = spec.Reboot
		return nil
	}
	return s.reboot()
}

const rebootChange = "reboot "

// reboot asks the system to shut down, and then starts the machine whether or not it did. Ironic
// takes a soft reboot for done when the machine is on, even if the system ignored it.
func (s *Situation) reboot() *Step {
	step := newStep(drift.ShutDown, drift.Disruptive, PowerFailed, "ask the system to shut down")
	switch token := s.spec().Reboot; {
	case s.Record.SoftFailed || s.power() == "off":
		step = newStep(drift.Reboot, drift.Disruptive, PowerFailed, "start it again, by a reset if it has not shut down")
		step.Verb, step.effect.Token = "rebooting", token
	case s.spec().DisablePowerOff:
		step = newStep(drift.SoftReboot, drift.Disruptive, PowerFailed, "ask the system to restart")
		step.Verb = "soft rebooting"
		step.effect.Soft = true
		step.effect.Token = token
	default:
		step.Verb, step.effect.Soft = "soft power off", true
	}
	step.Change = rebootChange + clip(s.spec().Reboot)
	return step
}

func (s *Situation) powerOff() *Step {
	step := newStep(drift.PowerOff, drift.Disruptive, PowerFailed, "")
	step.Verb = "power off"
	if s.inService() && s.power() != "off" {
		step.Change = "power off"
		if !s.Record.SoftFailed {
			step.Verb = "soft power off"
			step.Detail = "ask the system to shut down"
			step.effect.Soft = true
		}
	}
	s.protectUse(step)
	return step
}
