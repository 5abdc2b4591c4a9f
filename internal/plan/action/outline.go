package action

import (
	"slices"

	"github.com/metalsync/metalsync/drift"
)

// reimage is no step of Ironic's, but what a person calls an undeploy and the deploy that follows it.
const reimage drift.Action = "reimage"

// Outline is a host's steps as a person would list them. It leaves out the updates of the node that
// come with every deployment.
func Outline(steps []drift.Step) []drift.Step {
	find := func(a drift.Action) int {
		return slices.IndexFunc(steps, func(s drift.Step) bool { return s.Action == a })
	}
	down, up := find(drift.Undeploy), find(drift.Deploy)
	if down < 0 && up < 0 {
		return steps
	}
	steps = slices.Clone(steps)
	if 0 <= down && down < up {
		steps = slices.Replace(steps, down, up+1, drift.Step{Action: reimage, Risk: drift.Destructive})
	}
	return slices.DeleteFunc(steps, func(s drift.Step) bool { return s.Action == drift.Update && s.Risk == drift.Safe })
}
