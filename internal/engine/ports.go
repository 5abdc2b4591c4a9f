package engine

import (
	"context"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/plan/action"
)

// writeWiring sends a step on a port or a port group, and returns the step with Ironic's answer in it.
func writeWiring(ctx context.Context, client *ironic.Client, node *drift.Node, step action.Step) (_ *action.Step, err error) {
	step.Port.NodeUUID, step.Group.NodeUUID = node.UUID, node.UUID
	//exhaustive:ignore // The caller has chosen by the request.
	switch step.Action {
	case drift.AddPort:
		step.Port, err = client.CreatePort(ctx, step.Port)
	case drift.UpdatePort:
		was := node.Ports[slices.IndexFunc(node.Ports, func(p drift.Port) bool { return p.UUID == step.Port.UUID })]
		step.Port, err = client.UpdatePort(ctx, was, step.Port)
	case drift.RemovePort:
		err = client.DeletePort(ctx, step.Port.UUID)
	case drift.AddPortGroup:
		step.Group, err = client.PortGroups().Create(ctx, step.Group)
	case drift.UpdatePortGroup:
		was := node.PortGroups[slices.IndexFunc(node.PortGroups, func(g drift.PortGroup) bool { return g.UUID == step.Group.UUID })]
		step.Group, err = client.PortGroups().Update(ctx, was, step.Group)
	case drift.RemovePortGroup:
		err = client.PortGroups().Delete(ctx, step.Group.UUID)
	}
	return &step, err
}
