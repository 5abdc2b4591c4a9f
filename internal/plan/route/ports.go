package route

import (
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/goal"
	"github.com/metalsync/metalsync/internal/plan/ports"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/internal/plan/reason"
	"github.com/metalsync/metalsync/internal/plan/track"
)

func portStep(a drift.Action, port drift.Port) *action.Step {
	step := action.New(a, drift.Safe, drift.ReasonUpdateFailed, port.MAC)
	step.Port = port
	return step
}

func reconcilePorts(f *facts.Facts, notes *track.Notes) *action.Step {
	known, mac := &f.Record.Node, f.Spec().BootMACAddress
	if missing := known.MissingPort(f.Node); missing != nil {
		return portStep(drift.AddPort, *missing)
	}
	// The ramdisk of a last cleaning finds its node by a port.
	if mac == "" || f.Spec().State.Ends() && (len(f.Node.Ports) > 0 || !goal.MustErase(f)) {
		return rewire(f)
	}
	if known.BootMAC != "" && known.BootMAC != mac {
		if old := oldBootPort(f); old != nil {
			return portStep(drift.RemovePort, *old)
		}
		notes.OldPortGone = true
	}
	if step := rewire(f); step != nil {
		return step
	}
	switch port := nodespec.PortOf(f.Node, mac); {
	case port == nil:
		step := portStep(drift.AddPort, drift.Port{MAC: mac, PXE: true})
		step.Effect.BootMAC = mac
		return asRepair(f, step)
	case changeable(f) && f.Node.ProvisionState != provision.Available:
		return enablePXE(f)
	}
	return nil
}

// oldBootPort returns the port that we made for an earlier boot MAC, if nothing speaks for it.
func oldBootPort(f *facts.Facts) *drift.Port {
	mac := f.Record.Node.BootMAC
	// Ironic keeps the ports of a node with an instance, unless it is in maintenance.
	if !changeable(f) && f.Node.InstanceUUID != "" || f.Machine != nil && f.Machine.HasMAC(mac) ||
		f.Spec().Network.NICWith(mac) != "" || !f.Spec().State.Ends() && ports.Replaces(f, mac) {
		return nil
	}
	return nodespec.PortOf(f.Node, mac)
}

// enablePXE returns the step that lets the boot port boot from the network, or nil. Ironic refuses it
// for an available node.
func enablePXE(f *facts.Facts) *action.Step {
	if port := nodespec.PortOf(f.Node, f.Spec().BootMACAddress); port != nil && !port.PXE {
		step := portStep(drift.UpdatePort, *port)
		step.Port.PXE = true
		return asRepair(f, step)
	}
	return nil
}

// rewire returns the next step that brings the ports and port groups to the host's network, or nil.
func rewire(f *facts.Facts) *action.Step {
	changes := ports.Changes(f)
	i := slices.IndexFunc(changes, func(c ports.Change) bool { return c.Action == drift.AddPort || c.Action != "" && !f.Tenant() })
	if i < 0 {
		return nil
	}
	change := changes[i]
	step := portStep(change.Action, change.Port)
	step.Group, step.Detail = change.Group, reason.Clip(change.Subject+": "+change.Want)
	if change.Action == drift.RemovePort || change.Action == drift.RemovePortGroup {
		step.Detail = reason.Clip(change.Subject)
	}
	if mac := f.Spec().BootMACAddress; change.Port.MAC == mac && nodespec.PortOf(f.Node, mac) == nil {
		step.Effect.BootMAC = mac
	}
	asRepair(f, step)
	// A login that may not make the change is told so before any maintenance is set.
	if needsMaintenance(f, step) && f.Capabilities.Access.May(action.Of(step.Action).Rule, f.Node) {
		return step.PreparedBy(setMaintenance("its ports are being changed"))
	}
	return step
}

// needsMaintenance reports whether Ironic would refuse a step as the node stands. Maintenance only pauses its power sync.
func needsMaintenance(f *facts.Facts, step *action.Step) bool {
	switch state, instance := f.Node.ProvisionState, f.Node.InstanceUUID != ""; {
	case f.Node.Maintenance:
		return false
	case step.Action == drift.UpdatePort:
		return instance || state != provision.Enroll && state != provision.Manageable
	default:
		return instance && step.Action == drift.RemovePort
	}
}

// rewireInMaintenance finishes with the ports before maintenance of ours ends.
func rewireInMaintenance(f *facts.Facts, next *action.Step) *action.Step {
	if f.Node.Maintenance && strings.HasPrefix(f.Node.MaintenanceReason, maintenancePrefix) && rewire(f) != nil {
		return next
	}
	return nil
}
