package pass

import (
	"context"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan"
)

func (e *Engine) write(ctx context.Context, f *flight) (result sent, err error) {
	client, step := e.o.Ironic, f.step
	if step.Action == drift.Enrol {
		result.node, err = client.Create(ctx, f.reveal(step.Changes))
		return result, err
	}
	uuid := f.node.UUID
	switch step.Action {
	case drift.Update, drift.Release:
		result.node, err = client.Patch(ctx, uuid, f.reveal(step.Changes))
	case drift.AddPort, drift.UpdatePort, drift.RemovePort:
		port, portErr := e.writePort(ctx, step, uuid)
		result.port, err = &port, portErr
	case drift.SetTraits:
		err = client.SetTraits(ctx, uuid, step.Traits)
	case drift.SetRAID:
		err = client.SetRAID(ctx, uuid, step.RAID)
	case drift.SetMaintenance:
		err = client.SetMaintenance(ctx, uuid, step.Text)
	case drift.ClearMaintenance:
		err = client.ClearMaintenance(ctx, uuid)
	case drift.CheckBMC:
		err = client.CheckBMC(ctx, uuid)
	case drift.SetSecureBoot:
		err = client.SetSecureBoot(ctx, uuid, step.On)
	case drift.PowerOn, drift.PowerOff, drift.ShutDown, drift.SoftReboot, drift.Reboot:
		err = client.Power(ctx, uuid, step.Verb)
	case drift.EjectMedia:
		err = client.EjectMedia(ctx, uuid)
	case drift.Delete:
		err = client.Delete(ctx, uuid)
	default:
		err = client.Provision(ctx, uuid, f.provision())
	}
	return result, err
}

func (e *Engine) writePort(ctx context.Context, step *plan.Step, nodeUUID string) (drift.Port, error) {
	port := step.Port
	switch step.Action {
	case drift.AddPort:
		port.NodeUUID = nodeUUID
		return e.o.Ironic.CreatePort(ctx, port)
	case drift.UpdatePort:
		port.PXE = true
		return port, e.o.Ironic.SetPortPXE(ctx, port.UUID, true)
	}
	return port, e.o.Ironic.DeletePort(ctx, port.UUID)
}

func (f *flight) provision() ironic.Provision {
	request := ironic.Provision{Verb: f.step.Verb}
	for _, step := range f.step.Steps {
		request.Steps = append(request.Steps, ironic.Step(step))
	}
	if f.step.Action == drift.Deploy {
		request.ConfigDrive = f.reading.deployment.configDrive(f.host, f.node.UUID)
	}
	return request
}

// reveal fills in the secrets that a plan only names.
func (f *flight) reveal(changes []nodespec.Change) []nodespec.Change {
	changes = slices.Clone(changes)
	for i, change := range changes {
		switch hidden, _ := change.Value.(nodespec.Hidden); {
		case hidden == nodespec.Password:
			changes[i].Value = f.reading.password.Reveal()
		case hidden == nodespec.PullSecret && f.reading.deployment != nil && f.reading.deployment.pull != "":
			changes[i].Value = f.reading.deployment.pull
		case hidden != "":
			changes[i].Value = nil
		}
	}
	return changes
}
