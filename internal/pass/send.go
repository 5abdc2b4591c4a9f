package pass

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan"
	"github.com/metalsync/metalsync/internal/redact"
	"github.com/metalsync/metalsync/internal/redfish"
)

// sent is what came of a step.
type sent struct {
	plan.Outcome
	// node and port are Ironic's answer. port is set for every step on a port.
	node *drift.Node
	port *drift.Port
	// relist and reread say that Ironic or the BMC is not as we thought.
	relist, reread bool
	// refusals are the logins that the BMC refused to account.
	refusals int
	account  plan.Account
}

func isHook(step *plan.Step) bool {
	return step.Action == drift.Drain || step.Action == drift.CheckHealth
}

// send checks that what a step was decided on still holds, and sends it. It runs outside the loop.
func (e *Engine) send(f *flight) sent {
	result := e.attempt(f)
	result.At = e.o.Now()
	return result
}

func outcome(result plan.Result, message string) sent {
	return sent{Outcome: plan.Outcome{Result: result, Message: message}}
}

func (e *Engine) attempt(f *flight) sent {
	if isHook(f.step) {
		return e.runHook(f)
	}
	if f.step.Touches() && f.reading.machine != nil {
		if refusal := e.confirmMachine(f); refusal != nil {
			return *refusal
		}
	}
	if refusal := e.confirmPassword(f); refusal != nil {
		return *refusal
	}
	select {
	case e.writes <- struct{}{}:
		defer func() { <-e.writes }()
	case <-e.jobs.Done():
		return outcome(plan.NotSent, "")
	}
	if f.step.Guarded {
		if refusal := e.confirmNode(f); refusal != nil {
			return *refusal
		}
	}
	if e.jobs.Err() != nil {
		return outcome(plan.NotSent, "")
	}
	if !e.o.Now().Before(f.pending.Expires) {
		return outcome(plan.TurnedAway, "the step expired before it could be sent")
	}
	// A request that has begun is left to end, even when the agent is stopping.
	result, err := e.write(context.WithoutCancel(e.jobs), f)
	if err != nil {
		result.Outcome, result.relist = outcomeOf(err)
		if (f.step.Action == drift.Enrol || f.step.Action == drift.AddPort) && ironic.KindOf(err) == ironic.Duplicate {
			// Someone else was first. The next listing shows who.
			result.Result = plan.TurnedAway
		}
		if f.step.Action == drift.Abort && plan.AtRest(f.node) && ironic.KindOf(err) == ironic.WrongState {
			// No microversion tells whether an Ironic can leave "service failed" by this verb.
			result.Result = plan.Refused
		}
	}
	return result
}

func outcomeOf(err error) (outcome plan.Outcome, relist bool) {
	outcome.Message = err.Error()
	kind := ironic.KindOf(err)
	switch kind {
	case ironic.Busy, ironic.WrongState, ironic.Unreachable, ironic.NotFound:
		outcome.Result = plan.TurnedAway
	case ironic.Unsure:
		outcome.Result = plan.Unsure
	default:
		outcome.Result = plan.Refused
	}
	return outcome, kind == ironic.NotFound || kind == ironic.Duplicate
}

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
	refusal.reread, refusal.refusals, refusal.account = true, refusalsOf(err), f.reading.readAccount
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
	target.Username, target.Password, target.LastLogin = f.reading.described.Username, f.reading.password.Reveal(), true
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

// confirmNode reads the node once more, and returns nil if it is as the step was decided on.
func (e *Engine) confirmNode(f *flight) *sent {
	now, err := e.o.Ironic.Node(e.jobs, f.node.UUID)
	if err != nil {
		refusal := outcome(plan.TurnedAway, err.Error())
		refusal.relist = ironic.KindOf(err) == ironic.NotFound
		return &refusal
	}
	was := f.node
	sameStamp := now.ProvisionUpdatedAt.Equal(was.ProvisionUpdatedAt) || !plan.AtRest(was)
	if sameStamp && reflect.DeepEqual(decisive(journal.Decoded(now)), decisive(was)) {
		return nil
	}
	refusal := outcome(plan.NotSent, "")
	return &refusal
}

// decisive is what a guarded step depends on.
func decisive(node *drift.Node) []any {
	tag, _ := journal.ReadTag(node)
	return []any{
		node.ProvisionState, node.TargetPowerState, node.AutomatedClean, node.Maintenance, node.Protected, nodespec.NodeAddress(node),
		nodespec.NodeImage(node), nodespec.Text(node.InstanceInfo["root_device"]), tag != nil, tag != nil && tag.Site != "",
	}
}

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
