package engine

import (
	"fmt"
	"testing"

	"github.com/metalsync/metalsync/drift"
)

func TestACanaryThatHasRecoveredGetsItsCommand(t *testing.T) {
	o := Options{Commands: true, LineURL: func(file string, _ int) string { return file }}
	report := &drift.Report{
		Hosts:    []drift.HostReport{{Name: "a", File: "a.yaml", Line: 7, Verdict: drift.InSync}, {Name: "b", File: "b.yaml", Line: 7, Verdict: drift.InSync}},
		Rollouts: []drift.Rollout{{Reason: drift.ReasonRolloutHalted, Failed: []string{"a"}, Canaries: []string{"a", "b"}}},
	}
	if o.point(report); report.Hosts[0].URL != "a.yaml" || report.Hosts[0].Command != "/metalsync retry a" || report.Hosts[1].Command != "" {
		t.Errorf("the hosts are %+v", report.Hosts)
	}
}

func TestAHostThatAlertsGetsItsLinkAndCommand(t *testing.T) {
	for _, c := range []struct {
		reason       drift.Reason
		commands     bool
		url, command string
	}{
		{drift.ReasonDeployFailed, true, "a.yaml#7", "/metalsync retry a"},
		{drift.ReasonDeployFailed, false, "a.yaml#7", ""},
		{drift.ReasonBMCLoginRefused, true, "a.yaml#7", "/metalsync retry a"},
		{drift.ReasonIronicBusy, true, "a.yaml#7", ""},
		{drift.ReasonBMCUnreachable, true, "a.yaml#7", ""},
		{drift.ReasonCameBack, true, "a.yaml#7", ""},
		{drift.ReasonInProgress, true, "", ""},
	} {
		o := Options{Commands: c.commands, LineURL: func(file string, line int) string { return fmt.Sprint(file, "#", line) }}
		report := &drift.Report{Hosts: []drift.HostReport{{Name: "a", File: "a.yaml", Line: 7, Verdict: c.reason.Verdict(), Reason: string(c.reason)}}}
		if o.point(report); report.Hosts[0].URL != c.url || report.Hosts[0].Command != c.command {
			t.Errorf("%s gives %+v", c.reason, report.Hosts[0])
		}
	}
}
