// Package action is the table of everything that the agent can do to a node, and Step, one such
// write as data. An action that the table lacks is never sent.
package action

import (
	"cmp"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/internal/plan/provision"
)

// Request is how the engine sends an action.
type Request uint8

// The requests. Unknown is that of an action with no row.
const (
	Unknown Request = iota
	CreateNode
	PatchNode
	DeleteNode
	WritePort
	WritePortGroup
	SetTraits
	SetRAID
	SetMaintenance
	ClearMaintenance
	CheckBMC
	Provision
	Power
	SetSecureBoot
	EjectMedia
	DrainHook
	HealthHook
	RecoverHook
)

// Summary is what a preview says of a host that takes an action, where it does not name the action itself.
type Summary uint8

// The summaries.
const (
	Updates Summary = iota
	Restarts
	Prepares
	Leaves
)

// Row is all that the planner, the engine and the previews know of an action. What it can lose is
// not here: the kernel prices the request itself.
type Row struct {
	Request Request
	// Verb is the target of a provision or power request.
	Verb string
	// Rule is the one in Ironic's policy that it must pass. A patch has one for each field instead.
	Rule nodespec.Rule
	// Journaled is set if it is pushed to the journal first even where its risk is safe.
	Journaled bool

	// Through are the phases that a provision request passes, and Ends the states in which it has gone well.
	Through []provision.Phase
	Ends    []string
	// Done notes in the record what the action has achieved. The stamp is the node's provision_updated_at.
	Done func(r *journal.Record, p *journal.Pending, stamp time.Time)

	// Power, ResetsBoot and Configures predict the machine after a step that touches it: "on" or
	// "off", with its media and boot settings replaced, and with the declared BIOS or firmware.
	Power                  string
	ResetsBoot, Configures bool
	Summary                Summary
}

type (
	phases = []provision.Phase
	states = []string
)

var table = map[drift.Action]*Row{
	drift.Enrol:            {Request: CreateNode, Rule: nodespec.CreateNode},
	drift.Update:           {Request: PatchNode},
	drift.Release:          {Request: PatchNode, Journaled: true, Summary: Leaves},
	drift.Delete:           {Request: DeleteNode, Rule: nodespec.DeleteNode, Journaled: true, Summary: Leaves},
	drift.AddPort:          {Request: WritePort, Rule: nodespec.CreatePort},
	drift.UpdatePort:       {Request: WritePort, Rule: nodespec.UpdatePort},
	drift.RemovePort:       {Request: WritePort, Rule: nodespec.DeletePort},
	drift.AddPortGroup:     {Request: WritePortGroup, Rule: nodespec.CreatePortGroup},
	drift.UpdatePortGroup:  {Request: WritePortGroup, Rule: nodespec.UpdatePortGroup},
	drift.RemovePortGroup:  {Request: WritePortGroup, Rule: nodespec.DeletePortGroup},
	drift.SetTraits:        {Request: SetTraits, Rule: nodespec.SetTraits},
	drift.SetRAID:          {Request: SetRAID, Rule: nodespec.SetRAIDState},
	drift.SetMaintenance:   {Request: SetMaintenance, Rule: nodespec.SetMaintenance},
	drift.ClearMaintenance: {Request: ClearMaintenance, Rule: nodespec.ClearMaintenance},
	drift.CheckBMC:         {Request: CheckBMC, Rule: nodespec.GetBootDevice},

	drift.Manage:   verb("manage", Row{Through: phases{provision.Verifying}, Ends: states{provision.Manageable}, Summary: Prepares}),
	drift.Inspect:  verb("inspect", Row{Through: phases{provision.Inspecting}, Ends: states{provision.Manageable}, Done: inspected, Power: "off", Summary: Prepares}),
	drift.Provide:  verb("provide", Row{Through: phases{provision.Cleaning}, Ends: states{provision.Available}, Power: "off", Summary: Prepares}),
	drift.Clean:    verb("clean", Row{Through: phases{provision.Cleaning}, Ends: states{provision.Manageable}, Power: "off", Configures: true, Summary: Prepares}),
	drift.Deploy:   verb("active", Row{Through: phases{provision.Deploying}, Ends: states{provision.Active}, Done: deployed, Power: "on", ResetsBoot: true}),
	drift.Undeploy: verb("deleted", Row{Through: phases{provision.Deleting, provision.Cleaning}, Ends: states{provision.Available}, Power: "off", ResetsBoot: true, Summary: Prepares}),
	drift.Adopt:    verb("adopt", Row{Through: phases{provision.Adopting}, Ends: states{provision.Active}, Done: adopted, Journaled: true}),
	drift.Service:  verb("service", Row{Through: phases{provision.Servicing}, Ends: states{provision.Active}, Configures: true, Summary: Restarts}),
	drift.Rescue:   verb("rescue", Row{Through: phases{provision.Rescuing}, Ends: states{provision.Rescue}, Power: "on", ResetsBoot: true, Summary: Restarts}),
	drift.Unrescue: verb("unrescue", Row{Through: phases{provision.Rescuing}, Ends: states{provision.Active}, Done: unrescued, Power: "on", ResetsBoot: true, Summary: Restarts}),
	drift.Abort: verb("abort", Row{
		Through: phases{provision.Cleaning, provision.Inspecting, provision.Rescuing},
		Ends:    states{provision.CleanFailed, provision.InspectFailed, provision.Active, provision.RescueFailed}, Summary: Prepares,
	}),

	drift.PowerOn:       power("power on", Row{Done: poweredOn, Power: "on"}),
	drift.PowerOff:      power("power off", Row{Done: poweredOff, Power: "off"}),
	drift.ShutDown:      power(SoftPowerOff, Row{Done: shutDown, Summary: Restarts}),
	drift.SoftReboot:    power("soft rebooting", Row{Done: rebooted, Summary: Restarts}),
	drift.Reboot:        power("rebooting", Row{Done: rebooted, Power: "on", Summary: Restarts}),
	drift.SetSecureBoot: {Request: SetSecureBoot, Rule: nodespec.SetSecureBoot, Done: secureBootStaged, Summary: Restarts},
	drift.EjectMedia:    {Request: EjectMedia, Rule: nodespec.DetachMedia},

	drift.Drain:       {Request: DrainHook, Done: passed(journal.Drained)},
	drift.CheckHealth: {Request: HealthHook, Done: passed(journal.Healthy), Journaled: true},
	drift.Recover:     {Request: RecoverHook, Journaled: true},
}

// SoftPowerOff is the target that asks the system to shut down.
const SoftPowerOff = "soft power off"

func verb(target string, row Row) *Row {
	row.Request, row.Verb, row.Rule = Provision, target, nodespec.SetProvisionState
	return &row
}

func power(target string, row Row) *Row {
	row.Request, row.Verb, row.Rule = Power, target, nodespec.SetPowerState
	return &row
}

// Of returns the row of an action, or the zero Row.
func Of(a drift.Action) Row {
	if row := table[a]; row != nil {
		return *row
	}
	return Row{}
}

// OnBMC reports whether Ironic passes the request to the BMC, and leaves the provision state as it is.
func (r Request) OnBMC() bool { return r == Power || r == SetSecureBoot || r == EjectMedia }

// Lasts reports whether Ironic goes on working after it has accepted the request.
func (r Request) Lasts() bool { return r == Provision || r.OnBMC() }

// Hook reports whether the request goes to a hook of the site's, and not to Ironic.
func (r Request) Hook() bool { return r == DrainHook || r == HealthHook || r == RecoverHook }

func inspected(r *journal.Record, _ *journal.Pending, _ time.Time) { r.Inspection.End() }

func adopted(r *journal.Record, _ *journal.Pending, _ time.Time) { r.Tell(disks.Adopted{}) }

func deployed(r *journal.Record, p *journal.Pending, stamp time.Time) {
	r.Tell(disks.Installed{Origin: stamp, Deployment: p.Deployment, RootDevice: p.RootDevice, Root: p.Cost.Disk})
	r.Restart.SecureBoot = ""
	if !p.Deployment.Image.Live() {
		r.Pin = p.Pin
	}
}

// unrescued owes the health hook, even on a site that drains nothing.
func unrescued(r *journal.Record, _ *journal.Pending, _ time.Time) { r.Service.Drained = true }

func poweredOn(r *journal.Record, p *journal.Pending, _ time.Time) {
	r.Requests.Reboot, r.Watch.PowerUnsynced = cmp.Or(p.Token, r.Requests.Reboot), false
}

func poweredOff(r *journal.Record, p *journal.Pending, _ time.Time) {
	r.Restart.Shutdown = journal.Soft
	r.Tell(disks.Began{Cost: p.Cost})
}

func shutDown(r *journal.Record, p *journal.Pending, _ time.Time) {
	// The token has had its stop, even if another takes its place before the start.
	r.Requests.Serve("reboot", p.Token)
	r.Restart.Shutdown = journal.Hard
}

func rebooted(r *journal.Record, p *journal.Pending, _ time.Time) {
	if p.Stage == drift.ReasonSettingsFailed {
		// This completes a change of secure boot. If that is needed again now, it did not take effect.
		r.Succeeded.Work, r.Restart.SecureBoot = r.Restart.SecureBoot, ""
		return
	}
	r.Requests.Reboot, r.Restart.Shutdown = p.Token, journal.Soft
	r.Service.Rescued = r.Service.Rescued && !p.LeavesRescue()
}

func secureBootStaged(r *journal.Record, p *journal.Pending, _ time.Time) {
	r.Restart.SecureBoot = p.Signature
}

func passed(hook journal.Hooks) func(*journal.Record, *journal.Pending, time.Time) {
	return func(r *journal.Record, _ *journal.Pending, _ time.Time) { r.Service.Pass(hook) }
}
