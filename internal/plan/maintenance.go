package plan

import (
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/inventory"
)

const maintenancePrefix = "metalsync: "

func setMaintenance(why string) *Step {
	step := newStep(drift.SetMaintenance, drift.Safe, UpdateFailed, clip(why))
	step.Text = maintenancePrefix + step.Detail
	return step
}

func clearMaintenance(stage Reason) *Step {
	return newStep(drift.ClearMaintenance, drift.Safe, stage, "")
}

func (s *Situation) ourMaintenance() bool {
	return s.Node.Maintenance && strings.HasPrefix(s.Node.MaintenanceReason, maintenancePrefix)
}

// ironicsMaintenance reports whether maintenance comes from a fault alone. A person who sets it
// over a fault leaves the fault, and replaces the reason.
func (s *Situation) ironicsMaintenance() bool {
	node := s.Node
	reason := node.MaintenanceReason
	// These outlast last_error, and an Ironic may keep no history.
	ownWords := strings.HasPrefix(reason, "During sync_power_state") || strings.HasPrefix(reason, "Redfish BIOS apply_configuration step failed")
	return node.Fault != "" && reason != "" && (reason == node.LastError || clip(reason) == s.Record.Trouble.Last || ownWords)
}

func (s *Situation) mendMaintenance() *Step {
	switch {
	case !s.Node.Maintenance || s.needsShield():
		return nil
	case s.Node.Fault == powerFault:
		return clearMaintenance(PowerFailed)
	case s.Node.Fault != "" && s.Record.Trouble.Stage != "":
		// It is cleared only for another attempt.
		return clearMaintenance(Reason(s.Record.Trouble.Stage))
	}
	return clearMaintenance(UpdateFailed)
}

// onHold reports whether a host is paused now. The host may be nil.
func onHold(host *inventory.Host, now time.Time) bool {
	return host != nil && host.Spec.Hold != nil && (host.Spec.Hold.Until.IsZero() || now.Before(host.Spec.Hold.Until))
}

func (s *Situation) decideHold() (Decision, bool) {
	if !onHold(s.Host, s.Now) {
		return Decision{}, false
	}
	hold := s.spec().Hold
	d := Decision{Reason: OnHold, Message: hold.Reason, Wake: hold.Until}
	if hold.Owner != "" {
		d.Message += " (" + hold.Owner + ")"
	}
	if !hold.Until.IsZero() {
		d.Message += ", until " + hold.Until.UTC().Format(time.RFC3339)
	}
	if !s.ours() || hold.Maintenance == s.Node.Maintenance {
		return d, true
	}
	switch {
	case !hold.Maintenance:
		if strings.HasPrefix(s.Node.MaintenanceReason, maintenancePrefix+"held") && s.Record.Pending == nil && !s.needsShield() {
			return s.gate(clearMaintenance(UpdateFailed)), true
		}
	case s.Record.Pending != nil || !AtRest(s.Node):
		// Maintenance stops Ironic's timeouts, so work that has begun ends first.
		if moving, is := s.decideMoving(); is {
			moving.Step, moving.Message = nil, "maintenance waits: "+moving.Message
			return moving, true
		}
		d.Message += "; maintenance waits until the node leaves " + s.Node.ProvisionState
	default:
		return s.gate(setMaintenance("held: " + hold.Reason)), true
	}
	return d, true
}
