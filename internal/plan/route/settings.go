package route

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/hostfield"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/goal"
	"github.com/metalsync/metalsync/internal/plan/track"
	"github.com/metalsync/metalsync/inventory"
)

// configureIdle returns the manual cleaning that gives an idle node its firmware, BIOS settings or volumes, or nil.
func configureIdle(f *facts.Facts) (*action.Step, error) {
	if step, err := configure(f, drift.Clean); step != nil || err != nil || !goal.RebuildsRAID(f) {
		return step, err
	}
	return rebuildRAID(f)
}

// configureRunning returns the step that changes a running host's settings, where Ironic can do that.
func configureRunning(f *facts.Facts, notes *track.Notes) (*action.Step, error) {
	if f.Power() == "off" {
		return nil, nil
	}
	if f.Capabilities.Microversion < nodespec.ServicingSince && len(goal.UnknownBIOS(f)) == 0 {
		// A deployment turns secure boot on and never off, so that is done before the host is in service.
		if justDeployed(f) {
			return setSecureBoot(f, notes), nil
		}
		return nil, nil
	}
	step, err := configure(f, drift.Service)
	return cmp.Or(step, setSecureBoot(f, notes)), err
}

// configure returns the step that applies firmware, or else BIOS settings, by cleaning or by servicing.
func configure(f *facts.Facts, by drift.Action) (*action.Step, error) {
	bios, firmware, _ := goal.UpdatePolicies(f)
	now := func(policy inventory.UpdatePolicy) bool { return by != drift.Service || !goal.Waits(f, policy) }
	if unknown := goal.UnknownBIOS(f); len(unknown) > 0 && now(bios) {
		return nil, fmt.Errorf("this BMC has no BIOS attribute %s", strings.Join(unknown, ", "))
	}
	var step *action.Step
	// Firmware goes first, since it may reset or rename settings.
	if updates := goal.FirmwareUpdates(f); len(updates) > 0 && now(firmware) {
		var err error
		if step, err = flash(f.Rendering(), by, updates); err != nil {
			return nil, err
		}
	} else if settings := goal.BIOSChanges(f); len(settings) > 0 && now(bios) {
		step = action.New(by, drift.Disruptive, drift.ReasonSettingsFailed, "set "+strings.Join(slices.Sorted(maps.Keys(settings)), ", ")+" in the BIOS")
		step.Steps = []nodespec.Step{nodespec.BIOSStep(settings, f.Machine.TypedBIOS)}
	} else {
		return nil, nil
	}
	asRepair(f, step)
	kind := step.Steps[0].Interface
	name, err := f.Rendering().OutOfBand(kind)
	switch {
	case err != nil:
		return nil, err
	case by != drift.Service:
		protectUse(f, step)
		return inRamdisk(f, step, nodespec.Field{Path: "/" + kind + "_interface", Value: name})
	case name != f.Node.Interfaces[kind] || lacksServiceRamdisk(f):
		// Either would need another interface, and those of an active node cannot be changed.
		return nil, nil
	}
	return asServicing(f, step)
}

func flash(in nodespec.Input, by drift.Action, updates []inventory.Firmware) (*action.Step, error) {
	if err := in.Needs(nodespec.FirmwareServicingSince, "flashing a running host"); err != nil && by == drift.Service {
		return nil, err
	}
	var names []string
	for _, update := range updates {
		if err := in.CannotFlash(update); err != nil {
			return nil, err
		}
		names = append(names, strings.TrimSpace(update.Component+" "+update.Version))
	}
	step := action.New(by, drift.Disruptive, drift.ReasonSettingsFailed, "flash "+strings.Join(names, ", "))
	step.Steps, step.Effect.Flashes = []nodespec.Step{nodespec.FirmwareStep(updates)}, goal.Flashes(updates)
	return step, nil
}

// settingsChange names the rollout of a host's settings.
func settingsChange(spec *inventory.Spec) string {
	return "settings " + journal.Digest(hostfield.OpenBIOS(spec), spec.FirmwareVersions, spec.BootMode)[:8]
}

// Before servicesFreelySince, Ironic boots its ramdisk for every servicing and then refuses to talk
// to it, unless the node has fast track. ourFastTrack is a way to write "true" that shows it as ours.
const (
	servicesFreelySince = nodespec.SettingsWithoutRamdiskSince
	fastTrackPath       = "/driver_info/fast_track"
	ourFastTrack        = "on"
)

// lacksServiceRamdisk reports whether a servicing would power the machine off, and then find no ramdisk.
func lacksServiceRamdisk(f *facts.Facts) bool {
	return f.Capabilities.Microversion < servicesFreelySince && nodespec.IgnoresRamdisk(f.Node)
}

// asServicing completes a service step.
func asServicing(f *facts.Facts, step *action.Step) (*action.Step, error) {
	step.Change = settingsChange(f.Spec())
	if f.Capabilities.Microversion >= servicesFreelySince {
		return step, nil
	}
	if err := f.Rendering().CannotBootRamdisk(); err != nil {
		return nil, err
	}
	step.BootsRamdisk = true
	switch site := f.DriverInfo["fast_track"]; {
	case nodespec.Equal(true, f.Node.DriverInfo["fast_track"]):
		return step, nil
	case site != nil:
		return nil, fmt.Errorf("before API 1.%d, Ironic can service a node only with fast track, and ironic.driverInfo sets fast_track to %v", servicesFreelySince, site)
	}
	return step.Requiring(f.Node, nodespec.Field{Path: fastTrackPath, Value: ourFastTrack}), nil
}

// abortsServiceFailedSince is the first microversion all of whose Ironics take abort there.
const abortsServiceFailedSince = 103

// leaveServiceFailed makes the node active again. Ironic power-cycles the machine as it does so.
func leaveServiceFailed(f *facts.Facts) (*action.Step, error) {
	const detail = "leave service failed, which restarts the machine"
	if f.Capabilities.Microversion >= abortsServiceFailedSince {
		step := action.New(drift.Abort, drift.Disruptive, drift.ReasonSettingsFailed, detail)
		step.Change = settingsChange(f.Spec())
		return step, nil
	}
	// The only way out is a servicing that ends well.
	step := action.New(drift.Service, drift.Disruptive, drift.ReasonSettingsFailed, detail)
	step.Steps = []nodespec.Step{{Interface: "power", Step: "power_on"}}
	return asServicing(f, step)
}

// justDeployed reports whether our deployment has yet to be tagged and protected.
func justDeployed(f *facts.Facts) bool {
	deployment := f.Contents().Deployment
	return deployment != nil && deployment.Settings != nil && !f.Node.Protected && (f.Tag.Contents != disks.Deployed || f.Record.Service.Outage != nil)
}

// setSecureBoot ends with a reboot, since firmware reads the setting as it starts.
func setSecureBoot(f *facts.Facts, notes *track.Notes) *action.Step {
	spec, machine := f.Spec(), f.Machine
	wanted := spec.BootMode == inventory.UEFISecureBoot
	// Where the BMC stages the setting, Ironic has reset the machine already.
	notes.SecureBootInForce = machine != nil && machine.BootedSecurely != nil && *machine.BootedSecurely == wanted
	if f.Record.Restart.SecureBoot != "" && !notes.SecureBootInForce {
		step := action.New(drift.Reboot, drift.Disruptive, drift.ReasonSettingsFailed, "for the change of secure boot")
		step.Change = settingsChange(spec)
		return step
	}
	if _, _, policy := goal.UpdatePolicies(f); goal.Waits(f, policy) && !justDeployed(f) {
		return nil
	}
	differs := func(finding drift.Finding) bool {
		return finding.Code == drift.FindingSecureBoot && finding.Field == ""
	}
	if spec.BootMode == "" || machine == nil || machine.SecureBoot == nil || !slices.ContainsFunc(drift.CompareMachine(f.Host, f.Node, machine), differs) {
		return nil
	}
	step := asRepair(f, action.New(drift.SetSecureBoot, drift.Disruptive, drift.ReasonSettingsFailed, ""))
	step.On, step.Change = wanted, settingsChange(spec)
	// Ironic follows this at the end of each servicing, and when it undeploys.
	var capabilities any
	if wanted {
		capabilities = map[string]any{"secure_boot": "true"}
	}
	return step.Requiring(f.Node, nodespec.Field{Path: "/instance_info/capabilities", Value: capabilities})
}

// rebuildRAID returns the next step towards the declared volumes, which cost every disk.
func rebuildRAID(f *facts.Facts) (*action.Step, error) {
	in := f.Rendering()
	raid, digest := goal.RAIDWork(f)
	name, err := in.OutOfBand("raid")
	if raid.Software {
		name, err = in.Interface("raid", "agent")
		err = cmp.Or(err, in.CannotBootRamdisk())
	}
	if err != nil {
		return nil, err
	}
	step := action.New(drift.Clean, drift.Destructive, drift.ReasonSettingsFailed, "rebuild the RAID volumes")
	step.Steps, step.Change, step.Effect.RAID = raid.Steps(), goal.Change(f), digest
	prepared, err := inRamdisk(f, step, nodespec.Field{Path: "/raid_interface", Value: name})
	if err == nil && name == f.Node.Interfaces["raid"] && !raid.IsTargetOf(f.Node) {
		target := action.New(drift.SetRAID, drift.Safe, drift.ReasonSettingsFailed, "store the wanted volumes")
		target.RAID = raid.Target
		return step.PricedOn(f.Node).PreparedBy(target), nil
	}
	return prepared, err
}
