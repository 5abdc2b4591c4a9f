package plan

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/disks"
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
		if s.spec().State == inventory.Retired {
			// It may have been retired already, and be its next owner's.
			step.needs = s.routeCost()
		}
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
	if s.deployable() && s.contents().Kind == disks.Empty {
		// This saves an update before the deploy.
		deployment, _ := s.deployment()
		fields = append(deployment, fields...)
	}
	for _, field := range fields {
		set(field.Path, field.Value)
	}
	// Cleaning is on only for a machine with nothing to lose, whoever provides the node.
	set("/automated_clean", s.cleaningConfigured() && s.contents().Kind == disks.Empty && !r.Provided && !s.Capabilities.CleansManually())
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

func (s *Situation) owesInspection() bool {
	return s.Record.Inspection.Owed && s.spec().InspectionMode != inventory.InspectDisabled
}

func (s *Situation) inspect() (*Step, error) {
	if !s.owesInspection() {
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
	fields := []nodespec.Field{{Path: "/inspect_interface", Value: inspection.Interface}}
	if !inspection.Ramdisk {
		return s.after(fields, step), nil
	}
	if err := s.rendering().CannotBootRamdisk(); err != nil {
		return nil, err
	}
	step.Risk, step.Detail = drift.Disruptive, "boot the ramdisk"
	s.protectUse(step)
	return s.afterWithRamdisk(fields, step)
}

// ignoresRamdisk reports whether Ironic may read no ramdisk from a node, whatever the work. It takes
// a live ISO that is never cleaned to need none.
func ignoresRamdisk(node *drift.Node) bool {
	return node.Interfaces["deploy"] == "ramdisk" && !cleansItself(node)
}

// afterWithRamdisk is after, for a step that boots the ramdisk on an idle node. If Ironic would ignore the
// ramdisk, the node gets another deploy interface until its deployment.
func (s *Situation) afterWithRamdisk(fields []nodespec.Field, step *Step) (*Step, error) {
	named, cleans := s.spec().Ironic.Interfaces["deploy"], cleansItself(s.Node)
	if stateOf(s.Node).phase.holdsSystem() {
		// The step follows an undeploy, which sets this.
		cleans = s.cleansOnTheWay() && !s.Capabilities.CleansManually()
	}
	if cleans || cmp.Or(named, s.Node.Interfaces["deploy"]) != "ramdisk" {
		return s.after(fields, step), nil
	}
	if named != "" {
		return nil, errors.New("with the deploy interface ramdisk and cleaning off, Ironic boots no ramdisk to clean or inspect; remove ironic.interfaces.deploy")
	}
	direct, err := s.rendering().Interface("deploy", "direct")
	if err != nil {
		return nil, err
	}
	return s.after(append(fields, nodespec.Field{Path: "/deploy_interface", Value: direct}), step), nil
}

// protectUse makes a reboot or a power step wait for a grant on a machine that may be in use.
func (s *Situation) protectUse(step *Step) {
	if s.contents().InUse && !stateOf(s.Node).phase.holdsSystem() {
		step.needs = step.needs.And(disks.Cost{Scope: disks.Interruption})
		step.Change = s.change()
	}
}

// provide returns the next step from manageable to available, with cleaning where that is due.
func (s *Situation) provide() (*Step, error) {
	step := verb(drift.Provide, drift.Safe, CleanFailed, "without cleaning")
	cleans := s.cleansOnTheWay()
	if cleans {
		if err := s.rendering().CannotBootRamdisk(); err != nil {
			return nil, err
		}
		if s.contents().Unconfirmed || s.Node.Retired || s.Capabilities.CleansManually() {
			return s.erase()
		}
		step.Risk, step.Detail, step.Change = drift.Destructive, "clean every disk", s.change()
		step.effect.Erases = true
	} else if s.deployable() {
		// Until the deploy is granted the node stays manageable, from where it can be adopted.
		if cost := s.routeCost(); !s.Record.Disks.Free(cost) {
			step.needs, step.Change = cost, s.change()
		}
	}
	return s.after([]nodespec.Field{{Path: "/automated_clean", Value: cleans}, {Path: "/instance_uuid"}}, step), nil
}

// erase names the step itself, where automated cleaning cannot be had or was not seen to erase.
func (s *Situation) erase() (*Step, error) {
	step := verb(drift.Clean, drift.Destructive, CleanFailed, "erase the metadata of every disk")
	step.Steps = []nodespec.Step{{Interface: "deploy", Step: "erase_devices_metadata"}}
	step.Change, step.effect.Erases = s.change(), true
	return s.afterWithRamdisk(nil, step)
}

func (s *Situation) deployment() ([]nodespec.Field, error) {
	in := s.rendering()
	if err := cmp.Or(in.Unsupported(), in.CannotDeploy()); err != nil {
		return nil, err
	}
	hints, _ := s.target()
	return in.Deployment(hints)
}

func (s *Situation) deploy() (*Step, error) {
	fields, err := s.deployment()
	if err != nil {
		return nil, err
	}
	deployment := s.wantedDeployment()
	step := verb(drift.Deploy, drift.Destructive, DeployFailed, deployment.Image.String())
	if _, step.effect.Pin = s.target(); step.effect.Pin != "" {
		step.Detail += ", on the disk with " + step.effect.Pin
	}
	step.Change = s.change()
	step.Steps = nodespec.DeploySteps(s.spec())
	step.effect.Deployment = deployment
	if device := s.rootDevice(); len(device) > 0 && !nodespec.Live(s.spec()) {
		step.effect.RootDevice = nodespec.Text(device)
	}
	// The only way out of a stalled deploy is an undeploy, and by then the node cannot be changed.
	if s.contents().Kind != disks.Empty || s.Node.AutomatedClean == nil || !s.cleaningConfigured() {
		fields = append(fields, nodespec.Field{Path: "/automated_clean", Value: false})
	}
	return s.after(fields, step), nil
}

// undeploy takes a deployment down, with cleaning on or off as the goal needs.
func (s *Situation) undeploy(stage Reason) (*Step, error) {
	in, cleans := s.rendering(), s.cleansOnTheWay()
	if err := in.CannotUndeploy(); err != nil && stateOf(s.Node).phase.holdsSystem() {
		return nil, err
	}
	if err := in.CannotBootRamdisk(); err != nil && cleans {
		return nil, err
	}
	cleans = cleans && !s.Capabilities.CleansManually()
	step := s.undeployStep(stage, &cleans)
	if stateOf(s.Node).phase.holdsSystem() {
		// Nothing is taken down for a change that could not be finished.
		step.needs = s.routeCost()
	}
	return s.after([]nodespec.Field{{Path: "/protected", Value: false}, {Path: "/automated_clean", Value: cleans}}, step), nil
}

// undeployAsItIs is an undeploy of a node that cannot be changed first.
func (s *Situation) undeployAsItIs(stage Reason) *Step {
	return s.undeployStep(stage, s.Node.AutomatedClean)
}

func (s *Situation) undeployStep(stage Reason, cleans *bool) *Step {
	step := verb(drift.Undeploy, drift.Destructive, stage, "power off, without cleaning")
	step.Change = s.change()
	switch {
	case cleans == nil:
		step.Detail = "power off, and clean every disk if the conductor is set to"
	case *cleans:
		step.Detail = "power off and clean every disk"
		step.effect.Erases = true
	}
	return step
}

// ejectsAsItAdoptsSince is the microversion from which Ironic sets up a machine's boot as it adopts it.
const ejectsAsItAdoptsSince = 89

// adopt makes a running machine's node active, and leaves the machine running.
func (s *Situation) adopt() (*Step, error) {
	if s.contents().Unfinished > 0 {
		return nil, errDeployOwed
	}
	host := *s.Host
	if deployment := s.contents().Deployment; s.Record.WasActive && deployment != nil && !s.runsWantedImage() {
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
	fields, err := in.Deployment(hintsFor(s.Record.Pin, s.recordedRootDevice()))
	if err != nil {
		return nil, err
	}
	if host.Spec.BootMode == "" {
		// Nothing says how the running system boots.
		fields = slices.DeleteFunc(fields, func(f nodespec.Field) bool { return f.Path == "/properties/capabilities" })
	}
	// Ironic would reset the machine to give it secure boot. That is a step of its own, afterwards.
	fields = slices.DeleteFunc(fields, func(f nodespec.Field) bool { return f.Path == "/instance_info/capabilities" })
	fields = append(fields, nodespec.Field{Path: "/instance_info/capabilities"})
	step := verb(drift.Adopt, drift.Safe, AdoptFailed, "take the machine as it runs")
	if s.Capabilities.Microversion >= ejectsAsItAdoptsSince && !nodespec.Live(&host.Spec) && s.mayHaveMedia() {
		step.Risk, step.Change = drift.Disruptive, "adopt"
		step.Detail += ", but for its virtual media, which Ironic ejects"
	}
	// If the node ends active with another image, someone has deployed it since.
	step.effect.Deployment = &journal.Deployment{Image: imageOf(host.Spec.Image, nil)}
	return s.after(fields, step), nil
}

func (s *Situation) mayHaveMedia() bool {
	if s.Machine == nil || !strings.HasSuffix(s.Node.Interfaces["boot"], "virtual-media") {
		return false
	}
	return s.Machine.Unread[drift.PartMedia] != "" || slices.ContainsFunc(s.Machine.Media, func(m drift.Media) bool { return m.Inserted })
}
