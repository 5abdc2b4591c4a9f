package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/redact"
	"github.com/metalsync/metalsync/inventory"
)

// assumeHardware takes the word of a node that is not ours for what was built and flashed on it.
func (s *Situation) assumeHardware() {
	r, node := &s.Record, s.Node
	if node == nil {
		return
	}
	if raid := nodespec.RAIDOf(s.spec()); raid != nil && s.holdsRAID(raid) && (len(node.RAIDConfig) > 0 || len(raid.Target) == 0) {
		r.RAID = s.wantedRAID()
	}
	if flashes := flashesOf(s.spec().FirmwareVersions); !maps.Equal(flashes, r.Flashed) {
		r.Flashed = flashes
	}
}

func flashesOf(firmware []inventory.Firmware) map[string]string {
	var flashes map[string]string
	for _, f := range firmware {
		if f.URL != "" {
			if flashes == nil {
				flashes = map[string]string{}
			}
			flashes[f.Component] = digest(f.URL)
		}
	}
	return flashes
}

// readsBIOSBackSince is the microversion from which Ironic waits until each setting reads back as
// it was given, which a secret one never does.
const readsBIOSBackSince = 111

// biosChanges returns the settings to apply. Secret ones cannot be read back, so they go with any other.
func (s *Situation) biosChanges() map[string]string {
	if len(s.spec().BIOS) == 0 {
		return nil
	}
	changes := map[string]string{}
	for _, f := range drift.Compare(s.Host, nil, s.Machine) {
		if f.Code == drift.FindingBIOS || f.Code == drift.FindingBIOSPending {
			changes[f.Field] = s.spec().BIOS[f.Field]
		}
	}
	for name, value := range s.spec().BIOS {
		if len(changes) > 0 && s.Capabilities.Microversion < readsBIOSBackSince && redact.SecretAttribute(name) {
			changes[name] = value
		}
	}
	return changes
}

// unknownSettings returns the declared attributes that the BMC does not have.
func (s *Situation) unknownSettings() []string {
	if s.Machine == nil || s.Machine.Unread[drift.PartBIOS] != "" {
		return nil
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.spec().BIOS)), func(name string) bool {
		_, listed := s.Machine.BIOS[name]
		return listed || redact.SecretAttribute(name)
	})
}

func (s *Situation) firmwareUpdates() []inventory.Firmware {
	if s.Machine == nil || s.Capabilities.Microversion < nodespec.FirmwareSince {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.spec().FirmwareVersions), func(f inventory.Firmware) bool {
		if have := s.Machine.FirmwareVersion(f.Component); f.Version != "" && have != "" {
			return f.URL == "" || have == f.Version
		}
		return f.URL == "" || s.Record.Flashed[f.Component] == digest(f.URL)
	})
}

// configure returns the step that applies firmware, or else BIOS settings, by a verb.
func (s *Situation) configure(action drift.Action) (*Step, error) {
	if unknown := s.unknownSettings(); len(unknown) > 0 {
		return nil, fmt.Errorf("this BMC has no BIOS attribute %s", strings.Join(unknown, ", "))
	}
	step, kind := verb(action, drift.Disruptive, SettingsFailed, ""), "bios"
	if updates := s.firmwareUpdates(); len(updates) > 0 {
		if err := s.rendering().Needs(nodespec.FirmwareServicingSince, "flashing a running host"); err != nil && action == drift.Service {
			return nil, err
		}
		// New firmware may reset or rename settings.
		var names []string
		for _, update := range updates {
			if err := s.rendering().CannotFlash(update); err != nil {
				return nil, err
			}
			names = append(names, strings.TrimSpace(update.Component+" "+update.Version))
		}
		kind, step.Detail = "firmware", "flash "+strings.Join(names, ", ")
		step.Steps = []nodespec.Step{nodespec.FirmwareStep(updates)}
		step.effect.Flashes = flashesOf(updates)
	} else if settings := s.biosChanges(); len(settings) > 0 {
		step.Detail = "set " + strings.Join(slices.Sorted(maps.Keys(settings)), ", ") + " in the BIOS"
		step.Steps = []nodespec.Step{nodespec.BIOSStep(settings, s.Machine.TypedBIOS)}
	} else {
		return nil, nil
	}
	name, err := s.rendering().OutOfBand(kind)
	if err != nil {
		return nil, err
	}
	s.asRepair(step)
	if action == drift.Service {
		if name != s.Node.Interfaces[kind] {
			// The interfaces of an active node cannot be changed.
			return nil, nil
		}
		if s.lacksServiceRamdisk() {
			return nil, nil
		}
		return s.servicing(step)
	}
	s.protectUse(step)
	return s.afterWithRamdisk([]nodespec.Field{{Path: "/" + kind + "_interface", Value: name}}, step)
}

// openSettings leaves out the secret attributes, of which the journal must hold no plain hash.
func (s *Situation) openSettings() map[string]string {
	settings := maps.Clone(s.spec().BIOS)
	maps.DeleteFunc(settings, func(name, _ string) bool { return redact.SecretAttribute(name) })
	return settings
}

func (s *Situation) settingsDigest() string {
	return digest(s.openSettings(), s.spec().FirmwareVersions, s.spec().BootMode)[:8]
}

// configureIdle returns the manual cleaning that an idle node needs, or nil.
func (s *Situation) configureIdle() (*Step, error) {
	if step, err := s.configure(drift.Clean); step != nil || err != nil || !s.raidDiffers() {
		return step, err
	}
	return s.rebuildRAID()
}
