package report

import (
	"maps"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/goal"
	"github.com/metalsync/metalsync/internal/plan/identity"
	"github.com/metalsync/metalsync/internal/plan/ports"
	"github.com/metalsync/metalsync/internal/plan/reason"
	"github.com/metalsync/metalsync/internal/redact"
	"github.com/metalsync/metalsync/inventory"
)

// warnings are worth knowing, and stop nothing.
func warnings(f *facts.Facts) []string {
	switch {
	case !f.Declared():
		return nil
	case f.Spec().State.Ends():
		return append(endingWarnings(f), recoveryWarnings(f)...)
	}
	var warnings []string
	spec := f.Spec()
	if past := f.Record.Past; len(past) > 0 && past[len(past)-1].State == inventory.Released && f.Node != nil && f.Tag == nil && !spec.TakeOver {
		// Its next owner may have the node by now, so a revert alone does not take it back.
		warnings = append(warnings, "it was released, so its node is only watched; set takeOver: true to manage it again")
	}
	if goal.SkipsBurnIn(f) && f.Record.BurnIn.Result == "" && f.Contents().Kind != disks.Unseen && (f.Node == nil || f.Ours()) {
		warnings = append(warnings, "it gets no burn-in, because it is not known to be empty and nothing will clean it")
	}
	if identity.LacksBootMAC(f) && identity.SerialVouches(f) {
		warnings = append(warnings, "the BMC does not list the boot MAC; expect.serial vouches for the machine")
	}
	if spec.InspectionMode == inventory.InspectAgent && (f.Node == nil || f.Ours()) && !spec.ExternallyProvisioned {
		if inspection, err := f.Rendering().Inspection(); inspection.Warning != "" {
			warnings = append(warnings, inspection.Warning)
		} else if err != nil && !f.Host.Address.Redfish() {
			warnings = append(warnings, "it is not inspected: "+err.Error())
		}
	}
	if !f.Witnessed() && len(spec.BIOS)+len(spec.FirmwareVersions) > 0 {
		warnings = append(warnings, "BIOS settings and firmware need a Redfish BMC, and are not acted on")
	}
	if len(goal.Flashes(spec.FirmwareVersions)) > 0 {
		if err := f.Rendering().Needs(nodespec.FirmwareSince, "updating firmware"); err != nil {
			warnings = append(warnings, err.Error())
		}
	}
	for _, name := range slices.Sorted(maps.Keys(spec.BIOS)) {
		if redact.SecretAttribute(name) && f.Machine != nil && strings.Trim(f.Machine.BIOS[name], "*") == "" {
			how := "so it is set only along with another"
			if f.Capabilities.Microversion >= goal.ReadsBIOSBackSince {
				how = "which this Ironic would wait for without end, so it is not set"
			}
			warnings = append(warnings, "the BIOS attribute "+name+" cannot be read back, "+how)
		}
	}
	return slices.Concat(warnings, bmcWarnings(f), nodeWarnings(f), networkWarnings(f), handOverWarnings(f), rescueWarnings(f), recoveryWarnings(f))
}

func nodeWarnings(f *facts.Facts) (warnings []string) {
	if f.Node == nil {
		return nil
	}
	if f.Node.Redacted {
		warnings = append(warnings, "Ironic hides its node's BMC address and errors from this login, so they are not compared")
	}
	if f.Node.Retired {
		warnings = append(warnings, "its node is marked as retired in Ironic, so it cannot be deployed again")
	}
	if len(f.Children) > 0 {
		warnings = append(warnings, "whenever Ironic powers it off, it powers off its child nodes too: "+reason.Clip(strings.Join(f.Children, ", ")))
	}
	// A mirror has the same path.
	pathOf := func(url string) string { return slices.Concat(strings.SplitN(url, "/", 4), make([]string, 4))[3] }
	if have, want := f.Contents().Deployment, f.WantedImage(); have != nil && have.Image.URL != want.URL && f.RunsWantedImage() && pathOf(have.Image.URL) != pathOf(want.URL) {
		warnings = append(warnings, "image.url has changed and its checksum has not, so it is not reimaged and still runs "+have.Image.URL+"; if that is a new image, give its checksum")
	}
	return warnings
}

func networkWarnings(f *facts.Facts) (warnings []string) {
	if f.Spec().Network == nil {
		return nil
	}
	if (f.Node == nil || f.Ours()) && f.Rendering().RamdiskLacksLACP() {
		warnings = append(warnings, "this Ironic may refuse the mode 802.3ad, so the ramdisk gets active-backup, which needs LACP fallback on the switch")
	}
	if failed := f.UsedAnswers()[facts.AboutCabling].Failed; failed != "" {
		warnings = append(warnings, "its cabling is not compared, because its inspection could not be read: "+reason.Clip(failed))
	}
	for _, finding := range ports.Miscabled(f) {
		if ports.Recabled(f) {
			warnings = append(warnings, "at its last inspection, "+finding.Field+" was cabled to "+finding.Ironic+"; retry has changed since, so it is taken to be in "+finding.Git)
		}
	}
	return warnings
}

// endingWarnings tell a reviewer that a machine is about to leave with its disks as they are.
func endingWarnings(f *facts.Facts) []string {
	switch state := f.Spec().State; {
	case f.Record.Ended != nil:
	case state == inventory.Abandoned:
		return []string{"it is neither wiped nor powered off"}
	case state == inventory.Retired && !goal.CleaningConfigured(f) && !goal.MustErase(f) && f.Contents().Erased == "":
		return []string{"nothing is erased, because automatedCleaningMode is disabled; set it to metadata to clean every disk"}
	}
	return nil
}
