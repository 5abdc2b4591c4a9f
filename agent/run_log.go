package agent

import (
	"context"
	"log/slog"
	"maps"
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/engine"
	"github.com/metalsync/metalsync/internal/plan/action"
)

// linesPerVerdict keeps a change to a whole fleet from flooding the log, or from hiding a stuck host.
const linesPerVerdict = 100

var resultWords = map[action.Result]string{
	action.Accepted: "accepted", action.NotSent: "not-sent", action.TurnedAway: "turned-away", action.Unsure: "unsure", action.Refused: "refused",
}

func logStep(log *slog.Logger, host string, step drift.Step, outcome action.Outcome) {
	attrs := []any{"host", host, "action", step.Action, "risk", step.Risk, "result", resultWords[outcome.Result]}
	if step.Detail != "" {
		attrs = append(attrs, "detail", step.Detail)
	}
	if outcome.Result == action.Accepted {
		log.Info("step", attrs...)
	} else {
		log.Warn("step", append(attrs, "error", outcome.Message)...)
	}
}

// verdictLog logs how each report differs from the one before.
type verdictLog struct {
	log     *slog.Logger
	last    map[subject]standing
	notices []string
	outage  bool
}

// subject tells a host from an orphan that holds its name.
type subject struct {
	name   string
	orphan bool
}

type standing struct {
	verdict drift.Verdict
	reason  string
}

func (v *verdictLog) write(snapshot *engine.Snapshot) {
	report := snapshot.Report
	for _, notice := range report.Notices {
		if !slices.Contains(v.notices, notice) {
			v.log.Warn("notice", "text", notice)
		}
	}
	v.notices = report.Notices
	outage := snapshot.Nodes == nil
	if !outage {
		v.writeHosts(report)
	} else if !v.outage && len(report.Hosts) > 0 {
		v.log.Error("no host can be checked", "reason", report.Hosts[0].Reason, "message", report.Hosts[0].Message)
	}
	v.outage = outage
}

func (v *verdictLog) writeHosts(report *drift.Report) {
	first := v.last == nil
	now := make(map[subject]standing, len(report.Hosts))
	written := map[drift.Verdict]int{}
	for i := range report.Hosts {
		host := &report.Hosts[i]
		who := subject{host.Name, host.Verdict == drift.Orphan}
		now[who] = standing{host.Verdict, host.Reason}
		// That a host is in sync is no news at the start.
		news := v.last[who] != now[who] && (!first || host.Verdict != drift.InSync)
		if news && written[host.Verdict] < linesPerVerdict {
			written[host.Verdict]++
			v.writeHost(host, v.last[who].verdict)
		}
	}
	if first || !maps.Equal(v.last, now) {
		v.writeTotals(report)
	}
	v.last = now
}

func (v *verdictLog) writeTotals(report *drift.Report) {
	total := map[drift.Verdict]int{}
	for i := range report.Hosts {
		total[report.Hosts[i].Verdict]++
	}
	attrs := []any{"commit", report.Commit, "hosts", len(report.Hosts)}
	for _, verdict := range drift.Verdicts() {
		if total[verdict] > 0 {
			attrs = append(attrs, string(verdict), total[verdict])
		}
	}
	v.log.Info("fleet", attrs...)
}

func (v *verdictLog) writeHost(host *drift.HostReport, was drift.Verdict) {
	attrs := []any{"host", host.Name, "verdict", host.Verdict}
	if was != "" && was != host.Verdict {
		attrs = append(attrs, "was", was)
	}
	if host.Reason != "" {
		attrs = append(attrs, "reason", host.Reason, "message", host.Message)
	}
	level := slog.LevelInfo
	if slices.Contains([]drift.Verdict{drift.Stuck, drift.Blocked, drift.Unknown}, host.Verdict) {
		level = slog.LevelWarn
	}
	v.log.Log(context.Background(), level, "verdict", attrs...)
}
