package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/inventory"
)

// service returns the step that changes a running host's settings, where Ironic can do that.
func (s *Situation) service() (*Step, error) {
	if s.power() == "off" {
		return nil, nil
	}
	if s.Capabilities.Microversion < nodespec.ServicingSince && len(s.unknownSettings()) == 0 {
		// A deployment turns secure boot on and never off, so that is done before the host is in service.
		if s.justDeployed() {
			return s.setSecureBoot(), nil
		}
		return nil, nil
	}
	step, err := s.configure(drift.Service)
	return cmp.Or(step, s.setSecureBoot()), err
}

// leaveServiceFailed makes the node active again. Ironic power-cycles the machine as it does so.
func (s *Situation) leaveServiceFailed() (*Step, error) {
	step := verb(drift.Abort, drift.Disruptive, SettingsFailed, "leave service failed, which restarts the machine")
	if s.Capabilities.Microversion >= abortsServiceFailedSince {
		step.Change = "settings " + s.settingsDigest()
		return step, nil
	}
	// The only way out is a servicing that ends well.
	step = verb(drift.Service, step.Risk, step.stage, step.Detail)
	step.Steps = []nodespec.Step{{Interface: "power", Step: "power_on"}}
	return s.servicing(step)
}

// Before servicesFreelySince, Ironic boots its ramdisk for every servicing and then refuses to talk
// to it, unless the node has fast track. ourFastTrack is a way to write "true" that shows it as ours.
const (
	servicesFreelySince = 111
	fastTrackPath       = "/driver_info/fast_track"
	ourFastTrack        = "on"
)

// lacksServiceRamdisk reports whether a servicing would power the machine off, and then find no ramdisk.
func (s *Situation) lacksServiceRamdisk() bool {
	return s.Capabilities.Microversion < servicesFreelySince && ignoresRamdisk(s.Node)
}

// servicing completes a service step.
func (s *Situation) servicing(step *Step) (*Step, error) {
	step.Change = "settings " + s.settingsDigest()
	if s.Capabilities.Microversion >= servicesFreelySince {
		return step, nil
	}
	if err := s.rendering().CannotBootRamdisk(); err != nil {
		return nil, err
	}
	step.bootsRamdisk = true
	switch site := s.DriverInfo["fast_track"]; {
	case nodespec.Equal(true, s.Node.DriverInfo["fast_track"]):
		return step, nil
	case site != nil:
		return nil, fmt.Errorf("before API 1.%d, Ironic can service a node only with fast track, and ironic.driverInfo sets fast_track to %v", servicesFreelySince, site)
	}
	return s.after([]nodespec.Field{{Path: fastTrackPath, Value: ourFastTrack}}, step), nil
}

// abortsServiceFailedSince is the first microversion all of whose Ironics take abort there.
const abortsServiceFailedSince = 103

// justDeployed reports whether our deployment has yet to be tagged and protected.
func (s *Situation) justDeployed() bool {
	deployment := s.contents().Deployment
	return deployment != nil && deployment.Settings != nil && !s.Node.Protected && (s.tag.Contents != disks.Deployed || s.Record.Outage != nil)
}

// setSecureBoot ends with a reboot, since firmware reads the setting as it starts.
func (s *Situation) setSecureBoot() *Step {
	if m := s.Machine; m != nil && m.BootedSecurely != nil && *m.BootedSecurely == (s.spec().BootMode == inventory.UEFISecureBoot) {
		// Where the BMC stages the setting, Ironic has reset the machine already.
		s.Record.Staged = ""
	}
	if s.Record.Staged != "" {
		step := newStep(drift.Reboot, drift.Disruptive, SettingsFailed, "for the change of secure boot")
		step.Verb, step.Change = "rebooting", "settings "+s.settingsDigest()
		return step
	}
	if !s.secureBootDiffers() {
		return nil
	}
	step := s.asRepair(newStep(drift.SetSecureBoot, drift.Disruptive, SettingsFailed, ""))
	step.On = s.spec().BootMode == inventory.UEFISecureBoot
	step.Change = "settings " + s.settingsDigest()
	// Ironic follows this at the end of each servicing, and when it undeploys.
	var capabilities any
	if step.On {
		capabilities = map[string]any{"secure_boot": "true"}
	}
	return s.after([]nodespec.Field{{Path: "/instance_info/capabilities", Value: capabilities}}, step)
}

func (s *Situation) secureBootDiffers() bool {
	if s.spec().BootMode == "" || s.Machine == nil || s.Machine.SecureBoot == nil {
		return false
	}
	return slices.ContainsFunc(drift.Compare(s.Host, s.Node, s.Machine), func(f drift.Finding) bool { return f.Code == drift.FindingSecureBoot })
}
