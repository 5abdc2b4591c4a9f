package engine

import (
	"context"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan"
)

func (s *sender) write(ctx context.Context, job *stepJob) (result stepResult, err error) {
	client, step := s.o.Ironic, job.step
	if step.Action == drift.Enrol {
		result.node, err = client.Create(ctx, job.reveal(step.Changes))
		return result, err
	}
	uuid := job.node.UUID
	switch step.Action {
	case drift.Update, drift.Release:
		result.node, err = client.Patch(ctx, uuid, job.reveal(step.Changes))
	case drift.AddPort, drift.UpdatePort, drift.RemovePort:
		port, portErr := s.writePort(ctx, step, uuid)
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
		err = client.Provision(ctx, uuid, job.provision())
	}
	return result, err
}

func (s *sender) writePort(ctx context.Context, step *plan.Step, nodeUUID string) (drift.Port, error) {
	port := step.Port
	switch step.Action {
	case drift.AddPort:
		port.NodeUUID = nodeUUID
		return s.o.Ironic.CreatePort(ctx, port)
	case drift.UpdatePort:
		port.PXE = true
		return port, s.o.Ironic.SetPortPXE(ctx, port.UUID, true)
	}
	return port, s.o.Ironic.DeletePort(ctx, port.UUID)
}

func (job *stepJob) provision() ironic.Provision {
	request := ironic.Provision{Verb: job.step.Verb}
	for _, step := range job.step.Steps {
		request.Steps = append(request.Steps, ironic.Step(step))
	}
	if job.step.Action == drift.Deploy {
		request.ConfigDrive = job.reading.deployment.configDrive(job.host, job.node.UUID)
	}
	return request
}

// reveal fills in the secrets that a plan only names.
func (job *stepJob) reveal(changes []nodespec.Change) []nodespec.Change {
	changes = slices.Clone(changes)
	for i, change := range changes {
		switch hidden, _ := change.Value.(nodespec.Hidden); {
		case hidden == nodespec.Password:
			changes[i].Value = job.reading.password.Reveal()
		case hidden == nodespec.PullSecret && job.reading.deployment != nil && job.reading.deployment.pull != "":
			changes[i].Value = job.reading.deployment.pull
		case hidden != "":
			changes[i].Value = nil
		}
	}
	return changes
}
