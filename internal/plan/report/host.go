package report

import (
	"cmp"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/nodespec"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/authorise"
	"github.com/metalsync/metalsync/internal/plan/compare"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/forecast"
	"github.com/metalsync/metalsync/internal/plan/provision"
	"github.com/metalsync/metalsync/internal/plan/reason"
	"github.com/metalsync/metalsync/internal/redact"
)

// Host describes one host.
func Host(f *facts.Facts, d authorise.Decision, way forecast.Forecast) drift.HostReport {
	if obstacle := way.Obstacle; obstacle != nil && (d.Verdict() == drift.Drifted || d.Verdict() == drift.Working && d.Withheld != nil) {
		// The steps before it change nothing that a person would call progress.
		d.Reason, d.Message, d.Remedy, d.Grant = obstacle.Reason, obstacle.Message, obstacle.Remedy, obstacle.Grant
	}
	r := &f.Record
	host := drift.HostReport{
		Name: name(f), Verdict: d.Verdict(), Reason: string(d.Reason), Message: d.Message, Remedy: cmp.Or(d.Remedy, d.Reason.Remedy()),
		Findings: append([]drift.Finding{}, compare.Findings(f)...), Steps: append([]drift.Step{}, way.Steps...),
		Node: summary(f), Machine: f.Machine, File: r.File, WipeOwed: r.Disks.WipeOwed(), Warnings: warnings(f),
		Watched: f.Node != nil && !f.Ours(), Since: d.Since, Loses: way.Loses, Loss: way.Loss, Grant: d.Grant, Edit: d.Edit,
		Attempts: r.Trouble.Failures[r.Trouble.Stage], FirstError: r.Trouble.First, LastError: r.Trouble.Last,
	}
	host.Pool, host.Approval = poolMember(f, host.Verdict), r.Approval
	if r.Parts != nil && f.Host != nil {
		host.FailedParts, host.BMCLog, host.BMCVersion = r.Parts.Failed, r.Parts.Log, r.Parts.BMC
	}
	if r.Ended != nil && f.SeenBefore {
		// What the BMC shows is now another host's.
		host.Machine = nil
	}
	if d.Reason == drift.ReasonStepsPlanned {
		host.Message = describeSteps(action.Outline(host.Steps))
	}
	if r.Busy != nil && host.Verdict != drift.InSync {
		host.LastError = cmp.Or(host.LastError, r.Busy.Message)
	}
	if d.Reason == drift.ReasonRetrying {
		host.RetryAt = journal.Instant(d.Wake)
	}
	if f.Unreadable != nil {
		host.BMCError = f.Unreadable.Message
	}
	if f.Contents().Kind != disks.Unseen {
		host.Contents = compare.DescribeContents(f.Contents())
	}
	if f.Host != nil {
		spec := f.Spec()
		host.File, host.Line, host.Labels = f.Host.File, f.Host.Line, f.Host.Labels
		host.Unverified = f.Declared() && !f.Witnessed()
		host.Wanted = &drift.Wanted{
			State: string(spec.State), Power: drift.WantedPower(spec), Image: f.WantedImage().String(),
			BMC: compare.DescribeAddress(f.Host.Address), BootMAC: spec.BootMACAddress, Serial: cmp.Or(spec.Expect.Serial, r.Identity.Serial),
		}
	}
	return host
}

func describeSteps(steps []drift.Step) string {
	names := make([]string, len(steps))
	for i, step := range steps {
		names[i] = string(step.Action)
	}
	return "to do: " + strings.Join(names, ", ")
}

func name(f *facts.Facts) string {
	switch {
	case f.Host != nil:
		return f.Host.Name
	case f.Node != nil && f.Removed():
		return cmp.Or(f.Node.Name, f.Node.UUID)
	}
	return f.Key
}

func summary(f *facts.Facts) *drift.NodeSummary {
	node := f.Node
	if node == nil {
		return nil
	}
	s := &drift.NodeSummary{
		UUID: node.UUID, Name: node.Name, ProvisionState: node.ProvisionState, PowerState: node.PowerState,
		BMC: compare.DescribeAddress(compare.NodeAddress(f)), MACs: nodespec.MACs(node), Protected: node.Protected,
		Maintenance: node.Maintenance, MaintenanceReason: reason.Clip(node.MaintenanceReason), Fault: node.Fault,
	}
	if image := nodespec.NodeImage(node); image != nil {
		s.Image = redact.URL(image.URL)
	}
	if f.State().InTransition() {
		s.Step = node.Step
	}
	// Heartbeats and power syncs take the lock for a moment, which is no news.
	if f.State().Kind == provision.Locked || node.TargetPowerState != "" {
		s.LockedBy = node.Reservation
	}
	return s
}
