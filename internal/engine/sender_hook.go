package engine

import (
	"fmt"

	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/redact"
)

func (s *sender) runHook(job *stepJob) stepResult {
	name, hook := "drain", s.o.Drain
	if job.step.Request() == action.HealthHook {
		name, hook = "health", s.o.Health
	}
	host := map[string]any{"name": job.host.Name, "labels": job.host.Labels, "bootMACAddress": job.host.Spec.BootMACAddress}
	if image := job.host.Spec.Image; image != nil {
		host["image"] = redact.URL(image.URL)
	}
	err := hook.Run(s.jobs.ctx, map[string]any{
		"hook": name, "site": s.o.Policy.Site, "host": host, "node": map[string]any{"uuid": job.node.UUID}, "change": job.change,
	})
	switch {
	case err == nil:
		return outcome(action.Accepted, "")
	case s.jobs.closing():
		return outcome(action.NotSent, "")
	}
	return outcome(action.Refused, fmt.Sprintf("the %s hook failed: %v", name, err))
}
