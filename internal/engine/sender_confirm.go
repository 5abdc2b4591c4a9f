package engine

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/ironic"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/internal/plan/identity"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/internal/redfish"
	"github.com/metalsync/metalsync/inventory"
)

// drivesPatience is how long a destructive step waits for the drives of a machine that is off.
const drivesPatience = 2 * time.Minute

// confirmMachine asks the BMC once more, and returns nil if the step may go.
func (s *sender) confirmMachine(job *stepJob) *stepResult {
	target, spec := job.reading.target, &job.host.Spec
	// A setting can change with no sign on the node, and work on one restarts the machine.
	changesSettings := len(job.step.Steps) > 0 && len(spec.BIOS)+len(spec.FirmwareVersions) > 0 || job.step.Action == drift.SetSecureBoot
	if changesSettings {
		target = withParts(target, spec)
	}
	was := job.reading.machine
	// The nodes of a blade share a serial, so without a UUID only the NICs show which one answers.
	if was.UUID == "" && !changesSettings && len(was.MACs) > 0 {
		target.Parts = []drift.Part{drift.PartNICs}
	}
	if job.drives != "" {
		target.Parts = slices.Concat(target.Parts, driveSource)
	}
	machine, err := s.o.BMCs.Read(s.jobs.ctx, target)
	otherNICs := identity.Likeness(&machine, &journal.Record{MACs: identity.MACs(was)}).Other()
	var refusal stepResult
	switch {
	case err != nil && !s.jobs.closing():
		refusal = outcome(action.TurnedAway, "the BMC could not be read just before the step: "+err.Error())
	case err != nil, identity.Of(&machine) != identity.Of(was), otherNICs,
		(machine.PowerState != was.PowerState || machine.State == "Updating") && provision.AtRest(job.node),
		changesSettings && provision.AtRest(job.node) && !sameSettings(&machine, was, spec.FirmwareVersions):
		refusal = outcome(action.NotSent, "")
	case s.o.hasNewDrive(&machine, job.drives):
		refusal = outcome(action.NotSent, "")
		refusal.newDrives = &machine
	case job.needsDrives && hidesDrive(&machine, job.drives):
		refusal = outcome(action.TurnedAway, "the BMC could not list the drives just before the step: "+machine.Unread[drift.PartDrives])
	default:
		return nil
	}
	refusal.reread = true
	refusal.refusals, refusal.account = refusalsOf(err), job.reading.readAccount
	return &refusal
}

func sameSettings(a, b *drift.Machine, declared []inventory.Firmware) bool {
	differs := func(want inventory.Firmware) bool {
		return want.Version != "" && a.FirmwareVersion(want.Component) != b.FirmwareVersion(want.Component)
	}
	return maps.Equal(a.BIOS, b.BIOS) && !slices.ContainsFunc(declared, differs) && reflect.DeepEqual(a.SecureBoot, b.SecureBoot)
}

// confirmPassword tries a password that is to replace Ironic's, if our own reads use another
// account. It returns nil if the step may go.
func (s *sender) confirmPassword(job *stepJob) *stepResult {
	stores := slices.ContainsFunc(job.step.Changes, func(c nodespec.Change) bool { return c.Value == any(nodespec.Password) })
	if s.o.ReaderCredentials == "" || job.reading.machine == nil || job.node == nil || !stores {
		return nil
	}
	target := job.reading.target
	target.Username = job.reading.described.Username
	target.Password = job.reading.password.Reveal()
	target.LastLogin = true
	_, err := s.o.BMCs.Read(s.jobs.ctx, target)
	if err == nil {
		return nil
	}
	refusal := outcome(action.TurnedAway, "the new password could not be tried: "+err.Error())
	if redfish.KindOf(err) == redfish.LoginRefused {
		refusal = outcome(action.Refused, "the BMC refuses the credentials "+job.host.Spec.BMC.CredentialsName+", so Ironic keeps those that it has")
	}
	refusal.refusals, refusal.account = refusalsOf(err), job.reading.account
	return &refusal
}

// confirmNode reads the node once more. It returns a refusal unless that is as the step was decided on.
func (s *sender) confirmNode(job *stepJob) (*drift.Node, *stepResult) {
	now, err := s.o.Ironic.Node(s.jobs.ctx, job.node.UUID)
	if err != nil {
		refusal := outcome(action.TurnedAway, err.Error())
		refusal.relist = ironic.KindOf(err) == ironic.NotFound
		return nil, &refusal
	}
	was := job.node
	sameStamp := now.ProvisionUpdatedAt.Equal(was.ProvisionUpdatedAt) || !provision.AtRest(was)
	if sameStamp && reflect.DeepEqual(decisive(journal.Decoded(now)), decisive(was)) {
		return now, nil
	}
	return nil, new(outcome(action.NotSent, ""))
}

// decisive is what a guarded step depends on.
func decisive(node *drift.Node) []any {
	tag, _ := journal.ReadTag(node)
	return []any{
		node.ProvisionState, node.TargetPowerState, node.AutomatedClean, node.Maintenance, node.Protected, node.InstanceUUID, nodespec.NodeAddress(node),
		nodespec.NodeImage(node), nodespec.Text(disks.RootDevice(node)), tag != nil, tag != nil && tag.Site != "",
	}
}
