package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/disks"
)

// decideOwned is for a verified host whose node is ours and at rest, or is still to be made.
func (s *Situation) decideOwned() Decision {
	if d, stopped := s.decideObstacles(); stopped {
		return d
	}
	step, err := s.route()
	switch {
	case errors.Is(err, errOffline):
		s.settle()
		return because(Offline, "it has an image, but online is false")
	case errors.Is(err, errListingDisks):
		return because(InProgress, "%v", err)
	case errors.Is(err, errDeployOwed):
		return because(DeployOwed, "%v", err)
	case err != nil:
		return because(Unsupported, "%v", err)
	case step != nil:
		return s.gate(step)
	}
	if s.Machine != nil && s.Machine.Power() == "" {
		// A machine that falls back from here has not had its step take effect.
		return because(BMCPartial, "the machine is neither on nor off: the BMC says %s", clip(s.Machine.PowerState))
	}
	if s.owesHealthCheck() {
		return s.gate(newStep(drift.CheckHealth, drift.Safe, HealthFailed, "run the health hook"))
	}
	s.settle()
	return s.decideAtGoal()
}

// owesHealthCheck reports whether a running host has been out of service, and the hook has yet to pass it.
func (s *Situation) owesHealthCheck() bool {
	outage := s.Record.Outage
	unchecked := outage != nil && !outage.Healthy || s.Record.Drained
	return s.Health && unchecked && s.Node.ProvisionState == active && s.power() != "off"
}

// leftDrained reports whether the host was drained, and has passed no health check since.
func (s *Situation) leftDrained() bool {
	r := s.Record
	return r.Drained || r.Outage != nil && r.Outage.Drained && !r.Outage.Healthy
}

func (s *Situation) decideObstacles() (Decision, bool) {
	node, now := s.Node, stateOf(s.Node)
	switch {
	case node == nil:
	case now.pace == unlisted || now.pace == paused:
		return s.handsOff(), true
	case now.phase == rescuing:
		return Decision{Reason: RescueFailed, Message: "the node is in " + node.ProvisionState + ": " + s.lastError(), Since: s.Record.Clock.Since}, true
	case node.Maintenance && !s.ourMaintenance() && !s.ironicsMaintenance():
		d := because(Maintenance, "someone has put its node in maintenance: %s", cmp.Or(clip(node.MaintenanceReason), "no reason given"))
		if now.pace == failed {
			d.Message += "; it is in " + node.ProvisionState + ": " + s.lastError()
		}
		return d, true
	case s.Record.Disks.WipeOwed() && s.spec().ExternallyProvisioned && !s.spec().State.Ends() && !now.phase.holdsSystem():
		return because(WipeOwed, "its cleaning did not finish, so it cannot be adopted"), true
	}
	return Decision{}, false
}

// settle closes what was open on the way to the goal.
func (s *Situation) settle() {
	r := &s.Record
	if r.Outage != nil && r.Outage.Acted {
		r.Completed = r.Outage.Change
	}
	r.Drained = s.Health && s.leftDrained()
	r.Outage = nil
	r.Labels = nil
	s.tell(disks.Settled{})
	s.forgiveRepairs()
	r.Busy = nil
	r.Did, r.DidWork, r.SoftFailed = "", "", false
	r.Trouble = journal.Trouble{}
}

// decideAtGoal is for a host that needs no step, and may still differ.
func (s *Situation) decideAtGoal() Decision {
	if part := s.unreadPart(anyPart); part != "" {
		return because(BMCPartial, "%s", part)
	}
	if s.Secrets.Missing != "" && (s.Node.ProvisionState == active || s.Secrets.RamdiskLacks) {
		return because(SecretUnreadable, "%s", s.Secrets.Missing)
	}
	if s.needsShield() {
		return because(InUse, "the machine is on, and neither we nor Ironic switched it on; maintenance keeps Ironic from switching it off")
	}
	findings := s.findings()
	if len(findings) == 0 {
		return Decision{}
	}
	if waiting := s.awaitingReimage(findings); len(waiting) > 0 {
		d := because(NeedsReimage, "only a reimage can mend its %s", codesOf(waiting))
		if s.Capabilities.Microversion < nodespec.ServicingSince && slices.ContainsFunc(waiting, serviceable) {
			d.Message += fmt.Sprintf("; to change the settings of a running host needs Ironic API 1.%d", nodespec.ServicingSince)
		} else if s.lacksServiceRamdisk() && slices.ContainsFunc(waiting, serviceable) {
			d.Message += fmt.Sprintf("; before API 1.%d, Ironic cannot service a live ISO whose automated cleaning is off", servicesFreelySince)
		}
		switch {
		case s.deployable():
			_, d.Offer = s.permit(s.routeCost())
		case s.spec().ExternallyProvisioned:
			d.Remedy = "Revert the change. Or remove externallyProvisioned, which forbids any deployment, and grant the reimage."
		default:
			d.Remedy = "Revert the change, or leave it until the host is next deployed."
		}
		if len(waiting) == 1 && waiting[0].Code == drift.FindingMedia {
			d.Message = "its live ISO has been ejected, so it will not boot again"
			d.Remedy = "Insert the ISO at the BMC, or commit the output of `metalsync grant` for this host to deploy it afresh."
		}
		return d
	}
	return because(Desynced, "it differs in %s", codesOf(findings))
}

func serviceable(f drift.Finding) bool {
	return slices.Contains([]string{drift.FindingBIOS, drift.FindingBIOSPending, drift.FindingFirmware, drift.FindingSecureBoot}, f.Code)
}
