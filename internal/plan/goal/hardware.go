package goal

import (
	"maps"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/hostfield"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/redact"
	"github.com/metalsync/metalsync/inventory"
)

// RAIDDiffers reports whether the declared volumes are not those that were last built.
func RAIDDiffers(f *facts.Facts) bool {
	want := hostfield.RAID(f.Spec())
	return want != "" && want != f.Record.RAID
}

// Flashes returns a digest of each firmware URL by component, or nil if there is none.
func Flashes(firmware []inventory.Firmware) map[string]string {
	var flashes map[string]string
	for _, update := range firmware {
		if update.URL != "" {
			if flashes == nil {
				flashes = map[string]string{}
			}
			flashes[update.Component] = journal.Digest(update.URL)
		}
	}
	return flashes
}

// FirmwareUpdates returns the components that are still to be flashed.
func FirmwareUpdates(f *facts.Facts) []inventory.Firmware {
	if f.Machine == nil || f.Capabilities.Microversion < nodespec.FirmwareSince {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(f.Spec().FirmwareVersions), func(want inventory.Firmware) bool {
		if have := f.Machine.FirmwareVersion(want.Component); want.Version != "" && have != "" {
			return want.URL == "" || drift.SameVersion(want.Version, have)
		}
		if want.Version != "" && f.Machine.Unread[drift.PartFirmware] != "" {
			return true
		}
		return want.URL == "" || f.Record.Flashed[want.Component] == journal.Digest(want.URL)
	})
}

// ReadsBIOSBackSince is the microversion from which Ironic waits until each setting reads back as
// it was given, which a secret one never does.
const ReadsBIOSBackSince = 111

// BIOSChanges returns the settings to apply. Secret ones cannot be read back, so they go with any other.
func BIOSChanges(f *facts.Facts) map[string]string {
	wanted := f.Spec().BIOS
	if len(wanted) == 0 {
		return nil
	}
	changes, needed := map[string]string{}, false
	for _, finding := range drift.CompareMachine(f.Host, nil, f.Machine) {
		if finding.Code == drift.FindingBIOS || finding.Code == drift.FindingBIOSPending {
			changes[finding.Field] = wanted[finding.Field]
			// To withdraw a staged value takes a reboot, at which a BMC that keeps it would apply it.
			needed = needed || !OnlyStaged(f, finding) || !f.InService()
		}
	}
	if !needed {
		return nil
	}
	for name, value := range wanted {
		if len(changes) > 0 && f.Capabilities.Microversion < ReadsBIOSBackSince && redact.SecretAttribute(name) {
			changes[name] = value
		}
	}
	return changes
}

// OnlyStaged reports whether a finding is of a BIOS attribute that is right until the next boot.
func OnlyStaged(f *facts.Facts, finding drift.Finding) bool {
	return finding.Code == drift.FindingBIOSPending && f.Machine.HasSetting(finding.Field, f.Spec().BIOS[finding.Field])
}

// UnknownBIOS returns the declared attributes that the BMC does not have.
func UnknownBIOS(f *facts.Facts) []string {
	if f.Machine == nil || f.Machine.Unread[drift.PartBIOS] != "" {
		return nil
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f.Spec().BIOS)), func(name string) bool {
		_, listed := f.Machine.BIOS[name]
		return listed || redact.SecretAttribute(name)
	})
}
