package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/action"
)

var errUnknownAction = errors.New("this metalsync has no request for the action")

// write makes the request that the action's row names.
func (s *sender) write(ctx context.Context, job *stepJob) (result stepResult, err error) {
	client, step, uuid := s.o.Ironic, job.step, uuidOf(job.node)
	switch step.Request() {
	case action.CreateNode:
		result.node, err = client.Create(ctx, job.reveal(step.Changes))
	case action.PatchNode:
		result.node, err = client.Patch(ctx, uuid, job.reveal(step.Changes))
	case action.DeleteNode:
		err = client.Delete(ctx, uuid)
	case action.WritePort, action.WritePortGroup:
		result.wired, err = writeWiring(ctx, client, job.node, *step)
	case action.SetTraits:
		err = client.SetTraits(ctx, uuid, step.Traits)
	case action.SetRAID:
		err = client.SetRAID(ctx, uuid, step.RAID)
	case action.SetMaintenance:
		err = client.SetMaintenance(ctx, uuid, step.Text)
	case action.ClearMaintenance:
		err = client.ClearMaintenance(ctx, uuid)
	case action.CheckBMC:
		err = client.CheckBMC(ctx, uuid)
	case action.Provision:
		var request ironic.Provision
		if request, err = job.provision(); err == nil {
			err = client.Provision(ctx, uuid, request)
		}
	case action.Power:
		err = client.Power(ctx, uuid, step.Verb)
	case action.SetSecureBoot:
		err = client.SetSecureBoot(ctx, uuid, step.On)
	case action.EjectMedia:
		err = client.EjectMedia(ctx, uuid)
	case action.DrainHook, action.HealthHook, action.RecoverHook, action.Unknown:
		err = errUnknownAction
	}
	return result, err
}

func (job *stepJob) provision() (request ironic.Provision, err error) {
	request = ironic.Provision{Verb: job.step.Verb}
	for _, step := range job.step.Steps {
		request.Steps = append(request.Steps, ironic.Step(step))
	}
	if job.step.Action == drift.Deploy {
		if request.ConfigDrive, err = job.reading.deployment.configDrive(job.host, job.node); err != nil {
			// Any other kind of error would mean that the request may have been sent.
			return request, &ironic.Error{Kind: ironic.Refused, Message: "the config drive cannot be made: " + err.Error()}
		}
	}
	if job.step.Action == drift.Rescue {
		request.RescuePassword = job.reading.rescue.Reveal()
	}
	return request, nil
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
