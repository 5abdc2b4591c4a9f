package route

import (
	"fmt"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/phrase"
	"github.com/metalsync/metalsync/internal/plan/compare"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/goal"
	"github.com/metalsync/metalsync/internal/plan/grant"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/internal/plan/reason"
	"github.com/metalsync/metalsync/inventory"
)

// Remainder is what still differs on a host that needs no step.
type Remainder struct {
	reason.Status
	// Offer is the grant that would allow a reimage which no change of image asks for.
	Offer *inventory.Grant
	Asked facts.Asked
}

// Remaining is for a host whose Choice was AtGoal.
func Remaining(f facts.Facts) Remainder {
	status, offer := remaining(&f)
	return Remainder{status, offer, f.Asked}
}

func remaining(f *facts.Facts) (reason.Status, *inventory.Grant) {
	if doubt := compare.Doubt(f); doubt.Reason != "" {
		return doubt, nil
	}
	if f.Secrets.Missing != "" && (f.Node.ProvisionState == provision.Active || f.Secrets.RamdiskLacks) {
		return reason.Because(drift.ReasonSecretUnreadable, "%s", f.Secrets.Missing), nil
	}
	if needsShield(f) {
		return reason.Because(drift.ReasonInUse, "the machine is on, and neither we nor Ironic switched it on; maintenance keeps Ironic from switching it off"), nil
	}
	findings := compare.Findings(f)
	if len(findings) == 0 {
		return reason.Status{}, nil
	}
	if fixable := compare.FixedByReimage(f, findings); len(fixable) > 0 {
		return needsReimage(f, fixable)
	}
	status := reason.Because(drift.ReasonDesynced, "it differs in %s", compare.Subjects(findings))
	if slices.ContainsFunc(findings, isPart) {
		status = partsFailed(f, findings)
	}
	isFirmware := func(finding drift.Finding) bool { return finding.Kind() == drift.FindingFirmware }
	if f.Capabilities.Microversion < nodespec.FirmwareSince && slices.ContainsFunc(findings, isFirmware) {
		status.Message += fmt.Sprintf("; to flash firmware needs Ironic API 1.%d", nodespec.FirmwareSince)
	}
	for _, finding := range findings {
		if goal.OnlyStaged(f, finding) {
			status.Message += fmt.Sprintf("; at the next boot %s becomes %s", finding.Field, finding.BMC)
			status.Remedy = "Clear the pending BIOS settings, or their job, at the BMC. Or declare the staged value."
		} else if finding.Code == drift.FindingNIC {
			status.Remedy = compare.MissingNICRemedy
		} else if finding.Code == drift.FindingCabling {
			status.Message += fmt.Sprintf("; %s is cabled to %s, and should be to %s", finding.Field, finding.Ironic, finding.Git)
			status.Remedy = "Correct switch and port. Or move the cable, and change reinspect on an idle host, or retry on a running one."
		} else if finding.Field == drift.CurrentBoot {
			status.Remedy = "The setting of secure boot is right, and not in force. Reboot the host by spec.reboot; if that does not help, check that its keys are enrolled."
		}
	}
	return status, nil
}

func isPart(finding drift.Finding) bool { return finding.Kind() == drift.FindingPart }

// partsFailed names the parts in place of the health that they explain.
func partsFailed(f *facts.Facts, findings []drift.Finding) reason.Status {
	const named = 3
	var failures []string
	for _, p := range f.Record.Parts.Failed {
		failures = append(failures, p.String()+" is "+p.Health)
	}
	status := reason.Because(drift.ReasonDesynced, "its %s", phrase.Plain.List(failures, named))
	explained := func(finding drift.Finding) bool { return isPart(finding) || finding.Kind() == drift.FindingHealth }
	if others := slices.DeleteFunc(slices.Clone(findings), explained); len(others) > 0 {
		status.Message += "; it also differs in " + compare.Subjects(others)
	}
	status.Remedy = phrase.ReplaceThePart
	return status
}

func needsReimage(f *facts.Facts, findings []drift.Finding) (status reason.Status, offer *inventory.Grant) {
	status = reason.Because(drift.ReasonNeedsReimage, "only a reimage can correct its %s", compare.Subjects(findings))
	if f.Capabilities.Microversion < nodespec.ServicingSince && slices.ContainsFunc(findings, compare.FixedByServicing) {
		status.Message += fmt.Sprintf("; to change the settings of a running host needs Ironic API 1.%d", nodespec.ServicingSince)
	} else if lacksServiceRamdisk(f) && slices.ContainsFunc(findings, compare.FixedByServicing) {
		status.Message += fmt.Sprintf("; before API 1.%d, Ironic cannot service a live ISO whose automated cleaning is off", servicesFreelySince)
	}
	switch {
	case f.Deployable():
		_, offer = grant.Permit(f, goal.Cost(f))
	case f.Spec().ExternallyProvisioned:
		status.Remedy = "Revert the change. Or remove externallyProvisioned, which forbids any deployment, and grant the reimage."
	default:
		status.Remedy = "Revert the change, or leave it until the host is next deployed."
	}
	if f.Host.Metal3 != nil && slices.ContainsFunc(findings, compare.FixedByServicing) {
		status.Message += "; as under Metal3, a running BareMetalHost gets new settings only when metalsync.io/reboot changes, " +
			"and those of a HostFirmwareSettings or HostFirmwareComponents only if its HostUpdatePolicy says onReboot"
	}
	if facts.LiveISOLostToRescue(f) {
		status.Message = "Ironic has forgotten that it was in rescue, so it does not boot its live ISO"
		status.Remedy = "Declare state: rescue and then remove it again, or commit the output of `metalsync grant` for this host to deploy it afresh."
	} else if len(findings) == 1 && findings[0].Code == drift.FindingMedia {
		status.Message = "its live ISO has been ejected, so it will not boot again"
		status.Remedy = "Insert the ISO at the BMC, or commit the output of `metalsync grant` for this host to deploy it afresh."
	}
	return status, offer
}
