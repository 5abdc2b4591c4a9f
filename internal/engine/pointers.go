package engine

import (
	"slices"

	"github.com/metalsync/metalsync/drift"
)

// point tells a person where each host that raises an alert is declared, and what would free it.
func (o *Options) point(report *drift.Report) {
	if o.LineURL == nil {
		return
	}
	var canaries []string
	for _, rollout := range report.Rollouts {
		canaries = append(canaries, rollout.FailedCanaries()...)
	}
	for i := range report.Hosts {
		host := &report.Hosts[i]
		halts := slices.Contains(canaries, host.Name)
		alerts := halts || len(host.FailedParts) > 0 || host.Verdict == drift.Stuck || host.Verdict == drift.Unknown || host.ReasonCode() == drift.ReasonCameBack
		if !alerts || host.File == "" || host.Line == 0 {
			continue
		}
		host.URL = o.LineURL(host.File, host.Line)
		recovered := halts && (host.Verdict == drift.InSync || host.Verdict == drift.Drifted || host.Verdict == drift.Working)
		if o.Commands && (recovered || retryHelps(host)) {
			host.Command = "/metalsync retry " + host.Name
		}
		if o.Commands && len(host.FailedParts) > 0 && host.ReasonCode() != drift.ReasonOnHold {
			host.HoldCommand = "/metalsync hold " + host.Name
		}
	}
}

// retryHelps is false where no attempt of ours has failed.
func retryHelps(host *drift.HostReport) bool {
	reason := host.ReasonCode()
	// A rescue that a person began has a remedy of its own.
	othersRescue := reason == drift.ReasonRescueFailed && host.Remedy != reason.Remedy()
	return reason == drift.ReasonBMCLoginRefused || host.Verdict == drift.Stuck && !othersRescue && reason != drift.ReasonIronicBusy
}
