package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/inventory"
)

// longestRoute is well above the steps of any route, a lost node's ports included.
const longestRoute = 64

// Forecast is the way to a host's goal if every step goes well.
type Forecast struct {
	Steps []drift.Step
	// Loses is what the steps cost, and Change the rollout that takes the host down.
	Loses  drift.Scope
	Loss   drift.Loss
	cost   disks.Cost
	Change string
	// Obstacle is the first decision on the way that a person must act on.
	Obstacle *Decision
	// Tokens are the grants that the steps use.
	Tokens []string
}

// Preview runs Decide over predicted observations, from a situation that has just been decided.
// It goes on past a missing grant, to show what the grant would allow.
func Preview(s Situation, d Decision) Forecast {
	var f Forecast
	if !s.declared() || d.Reason == "" {
		return f
	}
	site := *s.Site
	site.Unasked = true
	s.Earlier = nil
	s.forgetUnconsulted()
	s.Site, s.Sending, s.Image.Due = &site, false, false
	s.Awaited = s.Awaited && s.Machine == nil
	if d.Step == nil && d.Withheld == nil {
		if d.Verdict != drift.Working {
			return f
		}
		s.predictPending()
		d = Decide(&s)
	}
	for range longestRoute {
		step := cmp.Or(d.Step, d.Withheld)
		if f.Obstacle == nil && (d.Verdict == drift.Blocked || d.Reason == SecretUnreadable) {
			obstacle := d
			f.Obstacle = &obstacle
		}
		if step == nil {
			break
		}
		s.supposeDone(f.add(&s, step, d.Grant))
		d = Decide(&s)
		if d.Reason == Retrying || d.Verdict == drift.Stuck {
			break
		}
	}
	return f
}

// add notes a step, and returns it as it will be begun.
func (f *Forecast) add(s *Situation, step *Step, missing *inventory.Grant) *Step {
	f.Steps = append(f.Steps, step.Step)
	step = new(*step).need(s.Node)
	if missing != nil {
		step = s.supposeGranted(step, missing)
	}
	if step.Spends() {
		f.Tokens = append(f.Tokens, step.Permit.Token())
	}
	if step.needs.Scope > disks.Stop && !s.Record.Disks.Free(step.needs) && (step.Spends() || s.Record.Disks.Operating()) {
		if cost := f.cost.And(step.needs).And(s.routeCost()); cost.Scope > f.cost.Scope {
			f.cost = cost
			f.Loses, f.Loss = s.lossOf(cost)
		}
	}
	if step.opens {
		f.Change = step.Change
	}
	return step
}

// supposeGranted returns a step with the permit that a grant would give it.
func (s *Situation) supposeGranted(step *Step, grant *inventory.Grant) *Step {
	granted := *step
	s.supposed = append(slices.Clone(s.supposed), grant.Token)
	granted.Permit, _ = s.permit(step.needs)
	return &granted
}

// supposeDone takes a step that goes well.
func (s *Situation) supposeDone(step *Step) {
	s.Record.Trouble, s.Record.Busy = journal.Trouble{}, nil
	s.Record = Begin(s, step, s.Now)
	s.predict(step)
	s.Record, _ = Finish(s.Policy, s.Record, Outcome{Result: Accepted, At: s.Now})
}

// predictPending supposes that what is under way ends well.
func (s *Situation) predictPending() {
	if p := s.Record.Pending; p != nil && lasts(p.Action) && s.Node != nil {
		accepted := *p
		accepted.Accepted, s.Record.Pending = true, &accepted
		s.predict(&Step{Step: drift.Step{Action: p.Action}, On: s.spec().BootMode == inventory.UEFISecureBoot})
	} else if p != nil {
		s.Record.Pending = nil
	}
}

// predict replaces the node and the machine with what they will be after a step.
func (s *Situation) predict(step *Step) {
	var node drift.Node
	if s.Node != nil {
		node = *s.Node
	}
	node.Reservation, node.TargetPowerState = "", ""
	switch step.Action {
	case drift.Enrol:
		node = drift.Node{UUID: "predicted", ProvisionState: enroll, Owner: s.Capabilities.Access.Project}
		node = nodespec.Apply(node, step.Changes)
		node.Interfaces = withDefaults(node.Interfaces, s.Capabilities.Drivers[node.Driver].Default)
	case drift.Update, drift.Release:
		node = nodespec.Apply(node, step.Changes)
		s.nameHeld = false
	case drift.AddPort, drift.UpdatePort, drift.RemovePort:
		node.Ports = slices.DeleteFunc(slices.Clone(node.Ports), func(p drift.Port) bool { return p.MAC == step.Port.MAC })
		if port := step.Port; step.Action != drift.RemovePort {
			port.PXE = port.PXE || step.Action == drift.UpdatePort
			node.Ports = append(node.Ports, port)
		}
	case drift.SetTraits:
		node.Traits = step.Traits
	case drift.SetRAID:
		node.TargetRAIDConfig = step.RAID
	case drift.SetMaintenance, drift.ClearMaintenance:
		node.Maintenance = step.Action == drift.SetMaintenance
		node.MaintenanceReason = step.Text
		node.Fault = ""
	case drift.Delete:
		s.Node = nil
		return
	}
	if step.lasts() {
		s.predictWork(&node, step)
	}
	s.Node = &node
}

func withDefaults(interfaces, defaults map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, defaults)
	maps.Copy(all, interfaces)
	return all
}

func (s *Situation) predictWork(node *drift.Node, step *Step) {
	power := cmp.Or(s.power(), "off")
	node.LastError = ""
	if step.provisions() {
		from := stateOf(node).phase
		node.ProvisionState, node.Step = reach[step.Action].goals[0], ""
		if step.Action == drift.Abort {
			node.ProvisionState = map[phase]string{cleaning: cleanFailed, inspecting: inspectFailed, servicing: active}[from]
		}
		node.ProvisionUpdatedAt = node.ProvisionUpdatedAt.Add(time.Second)
		if p := *s.Record.Pending; p.Erases {
			p.Ran, s.Record.Pending = []string{disks.MetadataErase}, &p
		}
	}
	switch step.Action {
	case drift.Deploy, drift.PowerOn, drift.Reboot:
		power = "on"
	case drift.Undeploy:
		power, node.InstanceInfo, node.InstanceUUID = "off", nil, ""
	case drift.PowerOff, drift.Clean:
		power = "off"
	case drift.Provide, drift.Inspect:
		if s.Record.Pending.Risk != drift.Safe {
			power = "off"
		}
	}
	node.PowerState = "power " + power
	if s.Machine != nil {
		s.Machine = s.predictMachine(step, power)
	}
}

func (s *Situation) predictMachine(step *Step, power string) *drift.Machine {
	machine, spec := *s.Machine, s.spec()
	machine.PowerState = map[string]string{"on": "On", "off": "Off"}[power]
	switch step.Action {
	case drift.Deploy, drift.Undeploy:
		// Ironic sets these as it deploys.
		machine.Media = nil
		machine.BootOverride = ""
		machine.BootMode = ""
		machine.SecureBoot = nil
	case drift.EjectMedia:
		machine.Media = nil
	case drift.SetSecureBoot:
		machine.SecureBoot = &step.On
	case drift.Clean, drift.Service:
		if p := s.Record.Pending; len(p.Flashes) > 0 {
			machine.Firmware = withDefaults(nil, machine.Firmware)
			for _, update := range s.firmwareUpdates() {
				machine.Firmware[update.Component] = update.Version
			}
		} else if p.RAID == "" && !p.Erases {
			machine.BIOS, machine.PendingBIOS = spec.BIOS, nil
		}
	}
	return &machine
}
