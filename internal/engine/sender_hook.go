package engine

import (
	"fmt"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/compare"
	"github.com/metalsync/metalsync/internal/redact"
)

func (s *sender) runHook(job *stepJob) stepResult {
	if job.step.Action == drift.Recover {
		return s.runRecoverHook(job)
	}
	name, hook := "drain", s.o.Drain
	if job.step.Request() == action.HealthHook {
		name, hook = "health", s.o.Health
	}
	switch err := hook.Run(s.jobs.ctx, s.hookInput(name, job)); {
	case err == nil:
		return outcome(action.Accepted, "")
	case s.jobs.closing():
		return outcome(action.NotSent, "")
	default:
		return outcome(action.Refused, fmt.Sprintf("the %s hook failed: %v", name, err))
	}
}

// runRecoverHook differs from the others in that it may not run twice, nor for a node that has come free.
func (s *sender) runRecoverHook(job *stepJob) stepResult {
	node, refusal := s.confirmNode(job)
	if s.jobs.closing() || refusal == nil && node.Reservation != job.node.Reservation {
		return outcome(action.NotSent, "")
	} else if refusal != nil {
		return *refusal
	}
	input := s.hookInput("recover", job)
	input["bmc"] = map[string]any{
		"address": compare.DescribeAddress(job.host.Address), "host": job.host.Address.Host, "credentialsName": job.host.Spec.BMC.CredentialsName,
	}
	input["node"] = map[string]any{
		"uuid": node.UUID, "provisionState": node.ProvisionState, "targetPowerState": node.TargetPowerState, "step": node.Step, "lockedBy": node.Reservation,
	}
	switch err := s.o.Recover.Run(s.jobs.ctx, input); {
	case err == nil:
		return outcome(action.Accepted, "")
	case s.jobs.closing():
		return outcome(action.Unsure, "the recover hook was cut off")
	default:
		return outcome(action.Refused, "the recover hook failed: "+err.Error())
	}
}

func (s *sender) hookInput(name string, job *stepJob) map[string]any {
	host := map[string]any{"name": job.host.Name, "labels": job.host.Labels, "bootMACAddress": job.host.Spec.BootMACAddress}
	if image := job.host.Spec.Image; image != nil {
		host["image"] = redact.URL(image.URL)
	}
	return map[string]any{"hook": name, "site": s.o.Policy.Site, "host": host, "node": map[string]any{"uuid": job.node.UUID}, "change": job.change}
}
