package pass

import (
	"reflect"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/internal/redfish"
)

// confirmMachine asks the BMC once more who it is, and returns nil if the step may go.
func (e *Engine) confirmMachine(f *flight) *sent {
	machine, err := e.o.BMCs.Read(e.jobs, f.reading.target)
	var refusal sent
	switch was := f.reading.machine; {
	case err != nil && e.jobs.Err() == nil:
		refusal = outcome(plan.TurnedAway, "the BMC could not be read just before the step: "+err.Error())
	case err != nil, plan.IdentityOf(&machine) != plan.IdentityOf(was), machine.PowerState != was.PowerState && plan.AtRest(f.node):
		refusal = outcome(plan.NotSent, "")
	default:
		return nil
	}
	refusal.reread = true
	refusal.refusals = refusalsOf(err)
	refusal.account = f.reading.readAccount
	return &refusal
}

// confirmPassword tries a password that is to replace Ironic's, if our own reads use another
// account. It returns nil if the step may go.
func (e *Engine) confirmPassword(f *flight) *sent {
	stores := slices.ContainsFunc(f.step.Changes, func(c nodespec.Change) bool { return c.Value == any(nodespec.Password) })
	if e.o.ReaderCredentials == "" || f.reading.machine == nil || f.node == nil || !stores {
		return nil
	}
	target := f.reading.target
	target.Username = f.reading.described.Username
	target.Password = f.reading.password.Reveal()
	target.LastLogin = true
	_, err := e.o.BMCs.Read(e.jobs, target)
	if err == nil {
		return nil
	}
	refusal := outcome(plan.TurnedAway, "the new password could not be tried: "+err.Error())
	if redfish.KindOf(err) == redfish.LoginRefused {
		refusal = outcome(plan.Refused, "the BMC refuses the credentials "+f.host.Spec.BMC.CredentialsName+", so Ironic keeps those that it has")
	}
	refusal.refusals, refusal.account = refusalsOf(err), f.reading.account
	return &refusal
}

// confirmNode reads the node once more. It returns a refusal unless that is as the step was decided on.
func (e *Engine) confirmNode(f *flight) (*drift.Node, *sent) {
	now, err := e.o.Ironic.Node(e.jobs, f.node.UUID)
	if err != nil {
		refusal := outcome(plan.TurnedAway, err.Error())
		refusal.relist = ironic.KindOf(err) == ironic.NotFound
		return nil, &refusal
	}
	was := f.node
	sameStamp := now.ProvisionUpdatedAt.Equal(was.ProvisionUpdatedAt) || !plan.AtRest(was)
	if sameStamp && reflect.DeepEqual(decisive(journal.Decoded(now)), decisive(was)) {
		return now, nil
	}
	return nil, new(outcome(plan.NotSent, ""))
}

// decisive is what a guarded step depends on.
func decisive(node *drift.Node) []any {
	tag, _ := journal.ReadTag(node)
	return []any{
		node.ProvisionState, node.TargetPowerState, node.AutomatedClean, node.Maintenance, node.Protected, nodespec.NodeAddress(node),
		nodespec.NodeImage(node), nodespec.Text(disks.RootDevice(node)), tag != nil, tag != nil && tag.Site != "",
	}
}
