package alert

import (
	"strings"
	"testing"

	"github.com/metalsync/metalsync/drift"
)

// withFailed gives hosts their failed parts, each as "host kind slot".
func withFailed(report *drift.Report, parts ...string) *drift.Report {
	for _, part := range parts {
		words := strings.Fields(part)
		host := report.Host(words[0])
		host.FailedParts = append(host.FailedParts, drift.HardwarePart{Kind: drift.PartKind(words[1]), Slot: words[2], Serial: "<!here>", Health: "Critical"})
	}
	return report
}

func TestEachFailedPartIsAnnouncedOnce(t *testing.T) {
	var r receiver
	for i, step := range []struct {
		report *drift.Report
		want   string
	}{
		{withFailed(reportOf("a:desynced b c"), "a memory A1"), "firing part-failed [a]"},
		{withFailed(reportOf("a:on-hold b c"), "a memory A1"), ""},
		{reportOf("a:ironic-unreachable b:ironic-unreachable c:ironic-unreachable"), "firing ironic-unreachable [a b c]"},
		{withFailed(reportOf("a:bmc-unreachable b c"), "a memory A1"), "resolved ironic-unreachable []"},
		{withFailed(reportOf("a:desynced b c"), "a memory A1", "a memory A2"), "firing part-failed [a]"},
		{withFailed(reportOf("a:desynced b c"), "a memory A2"), "resolved part-failed [a]"},
		{withFailed(reportOf("a:desynced b:desynced c:on-hold"), "a memory A2", "a power-supply 1", "b power-supply 1", "c power-supply 1"), "firing part-failed [a b]"},
		{withFailed(reportOf("a:desynced b:overdue c"), "a memory A2", "b power-supply 1"), "firing overdue [b]"},
	} {
		// A new alerter each time knows only the journal.
		if err := r.alerter().Announce(t.Context(), step.report, r.site); err != nil {
			t.Fatal(err)
		}
		if got := r.take(); got != step.want {
			t.Errorf("report %d: got %q, want %q", i, got, step.want)
		}
	}
}

func TestThePostOfAFailedPart(t *testing.T) {
	var r receiver
	report := withFailed(reportOf("a:desynced"), "a memory A1")
	a := report.Host("a")
	a.File, a.Line, a.HoldCommand, a.BMCLog = "a.yaml", 3, "/metalsync hold a", []drift.LogEntry{{Message: "ECC in A1"}, {Message: "ECC in A10"}}
	if err := r.alerter().Announce(t.Context(), report, r.site); err != nil {
		t.Fatal(err)
	}
	m := r.messages[0]
	if m.Cause != "a: memory A1 (serial <!here>) is Critical: ECC in A1" || m.Command != "/metalsync hold a" || len(m.Parts) != 1 ||
		!strings.HasPrefix(m.Text, "metalsync at lab: a has a failed part: memory (part-failed).\nBefore the repair, comment `/metalsync hold a`") {
		t.Errorf("%+v", m)
	}
}
