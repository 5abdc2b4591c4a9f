package pass

import (
	"context"
	"errors"
	"fmt"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/plan"
	"github.com/metalsync/metalsync/internal/redact"
)

func isHook(step *plan.Step) bool {
	return step.Action == drift.Drain || step.Action == drift.CheckHealth
}

func (e *Engine) runHook(f *flight) sent {
	name, hook := "drain", e.o.Drain
	if f.step.Action == drift.CheckHealth {
		name, hook = "health", e.o.Health
	}
	host := map[string]any{"name": f.host.Name, "labels": f.host.Labels, "bootMACAddress": f.host.Spec.BootMACAddress}
	if image := f.host.Spec.Image; image != nil {
		host["image"] = redact.URL(image.URL)
	}
	err := hook.Run(e.jobs, map[string]any{
		"hook": name, "site": e.o.Policy.Site, "host": host, "node": map[string]any{"uuid": f.node.UUID}, "change": f.change,
	})
	switch {
	case err == nil:
		return outcome(plan.Accepted, "")
	case errors.Is(e.jobs.Err(), context.Canceled):
		return outcome(plan.NotSent, "")
	}
	return outcome(plan.Refused, fmt.Sprintf("the %s hook failed: %v", name, err))
}
