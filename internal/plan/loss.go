package plan

import (
	"fmt"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/inventory"
)

// routeCost is the most that the way to the goal costs, so that one grant covers all of it. It
// prices the requests that are to come, on the node as it will be by then.
func (s *Situation) routeCost() disks.Cost {
	spec := s.spec()
	cost := disks.Cost{Scope: disks.System, Deployed: stateOf(s.Node).phase.holdsSystem()}
	var node drift.Node
	if s.Node != nil {
		node = *s.Node
	}
	if cost.Deployed {
		node.InstanceInfo = nil
	}
	node.ProvisionState, node.AutomatedClean = manageable, new(true)
	node = nodespec.Apply(node, changesFor(&node, s.rendering().Declared()))
	add := func(action drift.Action, steps []nodespec.Step) {
		cost = cost.And(disks.CostOf(disks.Request{Action: action, Verb: verbs[action], Steps: steps}, &node))
	}
	if s.mustErase() || spec.State != inventory.Active && s.cleansOnTheWay() {
		add(drift.Provide, nil)
	}
	if s.raidDiffers() {
		add(drift.Clean, nodespec.RAIDOf(spec).Steps())
	}
	if s.deployable() {
		// A deployment that cannot be rendered is refused before any grant is asked for.
		fields, _ := s.deployment()
		node = nodespec.Apply(node, changesFor(&node, fields))
		add(drift.Deploy, nodespec.DeploySteps(spec))
	}
	return cost
}

// lossOf classes a cost for the report.
func (s *Situation) lossOf(cost disks.Cost) (drift.Scope, drift.Loss) {
	switch root := s.contents().Root; {
	case cost.Scope == disks.EveryDisk:
		return drift.AllDisks, drift.LosesEveryDisk
	case cost.Scope == disks.AnyDisk:
		return drift.AllDisks, drift.LosesAnyDisk
	case cost.Scope == disks.OneDisk && root == "":
		return drift.RootDisk, drift.LosesNamedDisk
	case cost.Scope == disks.OneDisk && cost.Disk != root:
		return drift.AllDisks, drift.LosesNamedDisk
	case cost.Scope < disks.System:
		return "", ""
	case root == "":
		return drift.RootDisk, drift.LosesSystem
	}
	return drift.RootDisk, drift.LosesRootDisk
}

// describeLoss words a cost for a grant.
func (s *Situation) describeLoss(cost disks.Cost) string {
	root := s.contents().Root
	switch scope, loss := s.lossOf(cost); {
	case loss == drift.LosesEveryDisk && cost.Spares != "":
		return "every disk, data included, except " + disks.DescribeSpares(cost.Spares)
	case loss == drift.LosesEveryDisk:
		return "every disk, data included"
	case loss == drift.LosesAnyDisk:
		return "any disk, data included, since " + s.suggestHint()
	case loss == drift.LosesNamedDisk && scope == drift.RootDisk:
		return fmt.Sprintf("the root disk that the hints name, %s, whatever it holds now; other disks are kept", cost.Disk)
	case loss == drift.LosesNamedDisk:
		return fmt.Sprintf("the root disk, %s, and the disk that the hints name, %s, which may hold data; other disks are kept", root, cost.Disk)
	case loss == drift.LosesRootDisk:
		return fmt.Sprintf("the root disk, %s; data disks are kept", root)
	case loss == drift.LosesSystem:
		return "the running system; Ironic writes no disk"
	}
	return "no data, but it goes out of service"
}
