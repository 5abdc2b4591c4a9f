package route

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
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/goal"
	"github.com/metalsync/metalsync/inventory"
)

func enrol(f *facts.Facts) (*action.Step, error) {
	in, known := f.Rendering(), &f.Record.Node
	if err := in.Unsupported(); err != nil {
		return nil, err
	}
	step := action.New(drift.Enrol, drift.Safe, drift.ReasonUpdateFailed, "create the node")
	set := func(path string, value any) {
		step.Changes = slices.DeleteFunc(step.Changes, func(c nodespec.Change) bool { return c.Path == path })
		if value != nil {
			step.Changes = append(step.Changes, nodespec.Change{Path: path, Value: value})
		}
	}
	if f.Spec().State == inventory.Retired && (known.Lost() || goal.OwesErasure(f)) {
		// It may have been retired already, and be its next owner's.
		step.Needs = goal.Cost(f)
	}
	if known.Lost() {
		step.Detail = "create the lost node again"
		set("/uuid", known.NextUUID())
		for _, key := range slices.Sorted(maps.Keys(known.Properties)) {
			set("/properties/"+key, restoredProperty(key, known.Properties[key]))
		}
	}
	set("/name", f.Host.Name)
	for _, change := range slices.Concat(in.Preferred(), login(f)) {
		set(change.Path, change.Value)
	}
	fields, empty := slices.Concat(in.Declared(), in.Owned()), f.Contents().Kind == disks.Empty
	if f.Host.Metal3 != nil && f.Spec().BootMode != "" {
		// Metal3 boots even the first ramdisk in the declared mode.
		fields = append(fields, in.BootMode())
	}
	if f.Deployable() && empty {
		// This saves an update before the deploy.
		deployment, _ := goal.DeploymentFields(f)
		fields = append(deployment, fields...)
	}
	for _, field := range fields {
		set(field.Path, field.Value)
	}
	// Ironic lets few logins create a node with an owner, and more of them set one.
	set("/owner", nil)
	// Cleaning is on only for a machine with nothing to lose, whoever provides the node.
	set("/automated_clean", goal.CleaningConfigured(f) && empty && !known.Provided && !f.Capabilities.CleansManually())
	set(journal.TagPath, wantedTag(f))
	return step, nil
}

func restoredProperty(key, text string) any {
	var hints map[string]any
	if key == "root_device" && json.Unmarshal([]byte(text), &hints) == nil {
		return hints
	}
	return text
}

func inspect(f *facts.Facts) (*action.Step, error) {
	if !goal.OwesInspection(f) {
		return nil, nil
	}
	inspection, err := f.Rendering().Inspection()
	if err != nil {
		if !f.Host.Address.Redfish() && !f.Record.Inspection.Requested() {
			// There is no other way to inspect it, and the report warns of that.
			return nil, nil
		}
		return nil, err
	}
	step := action.New(drift.Inspect, drift.Safe, drift.ReasonInspectFailed, "through the BMC")
	field := nodespec.Field{Path: "/inspect_interface", Value: inspection.Interface}
	if !inspection.Ramdisk {
		return step.Requiring(f.Node, field), nil
	}
	if err := f.Rendering().CannotBootRamdisk(); err != nil {
		return nil, err
	}
	step.Risk, step.Detail = drift.Disruptive, "boot the ramdisk"
	protectUse(f, step)
	return inRamdisk(f, step, field)
}

// inRamdisk is Step.Requiring for a step that boots the ramdisk on an idle node. If Ironic would
// ignore the ramdisk, the node gets another deploy interface until its deployment.
func inRamdisk(f *facts.Facts, step *action.Step, fields ...nodespec.Field) (*action.Step, error) {
	named, cleans := f.Spec().Ironic.Interfaces["deploy"], nodespec.CleansItself(f.Node)
	if f.HoldsSystem() {
		// The step follows an undeploy, which sets this.
		cleans = goal.CleansOnTheWay(f) && !f.Capabilities.CleansManually() && !goal.OwesErasure(f)
	}
	if cleans || cmp.Or(named, f.Node.Interfaces["deploy"]) != "ramdisk" {
		return step.Requiring(f.Node, fields...), nil
	}
	if named != "" {
		return nil, errors.New("with the deploy interface ramdisk and cleaning off, Ironic boots no ramdisk to clean or inspect; remove ironic.interfaces.deploy")
	}
	direct, err := f.Rendering().Interface("deploy", "direct")
	if err != nil {
		return nil, err
	}
	return step.Requiring(f.Node, append(fields, nodespec.Field{Path: "/deploy_interface", Value: direct})...), nil
}

// protectUse makes a reboot or a power step wait for a grant on a machine that may be in use.
func protectUse(f *facts.Facts, step *action.Step) {
	if f.Contents().InUse && !f.HoldsSystem() {
		step.Needs, step.Change = step.Needs.And(disks.Cost{Scope: disks.Interruption}), goal.Change(f)
	}
}

// provide returns the next step from manageable to available, with cleaning where that is due.
func provide(f *facts.Facts) (*action.Step, error) {
	if step, err := sanitise(f); step != nil || err != nil {
		return step, err
	}
	if step, err := burnIn(f); step != nil || err != nil {
		return step, err
	}
	if goal.CleanedUnasked(f) {
		return provideCleaned(f)
	}
	step := action.New(drift.Provide, drift.Safe, drift.ReasonCleanFailed, "without cleaning")
	cleans := goal.CleansOnTheWay(f)
	if cleans {
		if err := f.Rendering().CannotBootRamdisk(); err != nil {
			return nil, err
		}
		if f.Contents().Unconfirmed || f.Node.Retired || f.Capabilities.CleansManually() {
			return erase(f)
		}
		step.Risk, step.Detail, step.Change = drift.Destructive, "clean every disk", goal.Change(f)
		step.Effect.Erases = true
	} else if f.Deployable() || goal.JoinsPool(f) {
		// Until the deploy or the offer is granted the node stays manageable, from where it can be adopted.
		if cost := goal.Cost(f); !f.Record.Disks.Free(cost) {
			step.Needs, step.Change = cost, goal.Change(f)
		}
	}
	return step.Requiring(f.Node, append([]nodespec.Field{{Path: "/automated_clean", Value: cleans}}, providing(f)...)...), nil
}

// erase names the clean step itself, where automated cleaning cannot be had or was not seen to erase.
func erase(f *facts.Facts) (*action.Step, error) {
	step := action.New(drift.Clean, drift.Destructive, drift.ReasonCleanFailed, "erase the metadata of every disk")
	step.Steps = []nodespec.Step{{Interface: "deploy", Step: "erase_devices_metadata"}}
	step.Change, step.Effect.Erases = goal.Change(f), true
	return inRamdisk(f, step)
}

func deploy(f *facts.Facts) (*action.Step, error) {
	fields, err := goal.DeploymentFields(f)
	if err != nil {
		return nil, err
	}
	deployment := goal.Deployment(f)
	step := action.New(drift.Deploy, drift.Destructive, drift.ReasonDeployFailed, deployment.Image.String())
	if step.Effect.Pin = goal.Pin(f); step.Effect.Pin != "" {
		step.Detail += ", on the disk with " + step.Effect.Pin
	}
	step.Change, step.Steps, step.Effect.Deployment = goal.Change(f), nodespec.DeploySteps(f.Spec()), deployment
	if device := goal.RootDevice(f); len(device) > 0 && !nodespec.Live(f.Spec()) {
		step.Effect.RootDevice = nodespec.Text(device)
	}
	// The only way out of a stalled deploy is an undeploy, and by then the node cannot be changed.
	if f.Contents().Kind != disks.Empty || f.Node.AutomatedClean == nil || !goal.CleaningConfigured(f) {
		fields = append(fields, nodespec.Field{Path: "/automated_clean", Value: false})
	}
	if instance := f.Record.Node.Instance; instance != "" && f.Host.Metal3 != nil && !nodespec.Claimed(f.Node) {
		// The config drive gives it as the machine's ID, which stays the same under Metal3.
		fields = append(fields, nodespec.Field{Path: "/instance_uuid", Value: instance})
	}
	return step.Requiring(f.Node, fields...), nil
}

// undeploy takes a deployment down, with cleaning on or off as the goal needs.
func undeploy(f *facts.Facts, stage drift.Reason) (*action.Step, error) {
	in, cleans := f.Rendering(), goal.CleansOnTheWay(f)
	if err := in.CannotUndeploy(); err != nil && f.HoldsSystem() {
		return nil, err
	}
	if err := in.CannotBootRamdisk(); err != nil && cleans {
		return nil, err
	}
	if f.HoldsSystem() {
		if _, err := sanitise(f); err != nil {
			return nil, err
		}
	}
	// A tenant could take a pooled node before a cleaning that was a step of its own.
	cleans = cleans && (!f.Capabilities.CleansManually() || f.Pooled()) && !goal.OwesErasure(f)
	step := undeployStep(f, stage, &cleans)
	if f.HoldsSystem() {
		// Nothing is taken down for a change that could not be finished.
		step.Needs = goal.Cost(f)
	}
	fields := []nodespec.Field{{Path: "/protected", Value: false}, {Path: "/automated_clean", Value: cleans}}
	return step.Requiring(f.Node, append(fields, joining(f)...)...), nil
}

// undeployStep is the request alone, for a node whose automated_clean is as given.
func undeployStep(f *facts.Facts, stage drift.Reason, automatedClean *bool) *action.Step {
	step := action.New(drift.Undeploy, drift.Destructive, stage, "power off, without cleaning")
	step.Change = goal.Change(f)
	if goal.JoinsPool(f) {
		// It ends in available, where any tenant can take the node.
		step.Needs = goal.Cost(f)
	}
	if automatedClean == nil {
		step.Detail = "power off, and clean every disk if the conductor is set to"
	} else if *automatedClean {
		step.Detail, step.Effect.Erases = "power off and clean every disk", true
	}
	return step
}

// ejectsAsItAdoptsSince is the microversion from which Ironic sets up a machine's boot as it adopts it.
const ejectsAsItAdoptsSince = 89

// adopt makes a running machine's node active, and leaves the machine running.
func adopt(f *facts.Facts) (*action.Step, error) {
	if f.Contents().Unfinished > 0 {
		return nil, errDeployOwed
	}
	host := asItRuns(f)
	in := f.Rendering()
	in.Host = host
	fields, err := in.Deployment(goal.PinnedHints(f.Record.Pin, goal.LastRootDevice(f)))
	if err != nil {
		return nil, err
	}
	// Without a boot mode, nothing says how the running system boots. And Ironic would reset the
	// machine to give it secure boot: that is a step of its own, afterwards.
	fields = slices.DeleteFunc(fields, func(field nodespec.Field) bool {
		return field.Path == "/properties/capabilities" && host.Spec.BootMode == "" || field.Path == "/instance_info/capabilities"
	})
	fields = append(fields, nodespec.Field{Path: "/instance_info/capabilities"})
	step := action.New(drift.Adopt, drift.Safe, drift.ReasonAdoptFailed, "take the machine as it runs")
	if f.Capabilities.Microversion >= ejectsAsItAdoptsSince && !nodespec.Live(&host.Spec) && mayHaveMedia(f) {
		step.Risk, step.Change = drift.Disruptive, "adopt"
		step.Detail += ", but for its virtual media, which Ironic ejects"
	}
	// If the node ends active with another image, someone has deployed it since.
	step.Effect.Deployment = &journal.Deployment{Image: journal.ImageOf(host.Spec.Image, nil)}
	return step.Requiring(f.Node, fields...), nil
}

// asItRuns returns the host with the image that its machine runs, in place of one that is to come.
func asItRuns(f *facts.Facts) *inventory.Host {
	host, deployment := *f.Host, f.Contents().Deployment
	if deployment != nil && f.Record.Node.Presence == journal.LostRunning && !f.RunsWantedImage() {
		host.Spec.CustomDeploy, host.Spec.Image = nil, nil
		if image := deployment.Image; image.URL != "" {
			host.Spec.Image = &inventory.Image{URL: image.URL, Checksum: image.Digest, Format: image.Format}
		}
	} else if deployment == nil && !host.Spec.ExternallyProvisioned {
		host.Spec.CustomDeploy, host.Spec.Image = nil, nil
	}
	return &host
}

func mayHaveMedia(f *facts.Facts) bool {
	if f.Machine == nil || !strings.HasSuffix(f.Node.Interfaces["boot"], "virtual-media") {
		return false
	}
	unread := f.Machine.Unread[drift.PartMedia] != "" && !f.Machine.Refusals[drift.PartMedia].Absent()
	return unread || slices.ContainsFunc(f.Machine.Media, func(m drift.Media) bool { return m.Inserted })
}
