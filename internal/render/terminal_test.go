package render

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
)

func planText(t testing.TB, r *drift.Report, s Style) string {
	return written(t, func(w io.Writer) error { return Plan(w, r, s) })
}

func TestTerminalGolden(t *testing.T) {
	r := troubled()
	host := hostsOf(r).byName()["r1-07"]
	well := hostsOf(fleet(10, 10)).byName()["r1-07"]
	events := []Event{
		{Time: night.Add(time.Hour), Commit: someCommit, StatusCommit: "cccccccccccc", Host: host},
		{Time: night.Add(-2 * time.Hour), StatusCommit: "999999999999"},
		{Time: night.Add(-time.Hour), Commit: someCommit, StatusCommit: "aaaaaaaaaaaa", Host: well},
		{Time: night.Add(-time.Minute), Commit: someCommit, StatusCommit: "eeeeeeeeeeee", Host: well},
		{Time: night, Commit: someCommit, StatusCommit: "bbbbbbbbbbbb", Step: &drift.Step{Action: drift.Undeploy, Risk: drift.Destructive}},
		{Time: night.Add(2 * time.Hour), StatusCommit: "dddddddddddd"},
	}
	for name, write := range map[string]func(io.Writer) error{
		"plan.txt":    func(w io.Writer) error { return Plan(w, r, Style{}) },
		"explain.txt": func(w io.Writer) error { return Explain(w, host, night.Add(95*time.Minute), Style{Width: 80}) },
		"history.txt": func(w io.Writer) error { return History(w, "r1-07", events, Style{}) },
		"quiet.txt": func(w io.Writer) error {
			return errors.Join(Plan(w, fleet(20, 10), Style{}), Result(w, fleet(20, 10), Style{}), Result(w, fleet(0, 1), Style{}),
				Problems(w, r.Problems, Style{}), History(w, "r9", nil, Style{}))
		},
	} {
		golden(t, name, written(t, write))
	}
	if got, want := Progress(r), "5 of 20 hosts in sync, 1 stuck, 2 blocked, 2 unknown, 7 drifted, 1 orphaned, 1 waiting, 1 held (1 active)"; got != want {
		t.Errorf("Progress = %q, want %q", got, want)
	}
}

func TestCost(t *testing.T) {
	type edit = func(*drift.HostReport)
	steps := func(actions ...drift.Action) edit {
		return func(h *drift.HostReport) {
			for _, action := range actions {
				h.Steps = append(h.Steps, drift.Step{Action: action, Risk: drift.Destructive})
			}
		}
	}
	wiped := func(h *drift.HostReport) { reimaging(h); h.Loses = drift.AllDisks }
	for want, edits := range map[string][]edit{
		"No host is changed": {func(h *drift.HostReport) { wiped(h); stuck(h) }},
		"3 hosts lose their disks, 1 reboots, 2 will be enrolled":                     {wiped, wiped, wiped, steps(drift.Reboot), enrolling, enrolling},
		"1 host reboots, 1 will be taken over":                                        {steps(drift.ShutDown), claiming},
		"1 host loses its root disk (data disks kept)":                                {reimaging},
		"1 host loses its disks, 1 would lose its disks once granted":                 {ungranted, wiped},
		"1 host would lose its root disk once granted (data disks kept)":              {func(h *drift.HostReport) { ungranted(h); h.Loses = drift.RootDisk }},
		"1 host will be deployed, 1 will be prepared":                                 {steps(drift.Provide, drift.Deploy), steps(drift.Clean)},
		"1 host will be powered off, 1 will be enrolled":                              {steps(drift.Enrol, drift.Adopt, drift.PowerOff), steps(drift.Enrol, drift.PowerOff)},
		"1 host will be powered on, 1 leaves management, 1 will be updated in Ironic": {steps(drift.PowerOn), steps(drift.Release), steps(drift.Update)},
	} {
		r := fleet(10, 10)
		for i, edit := range edits {
			edit(&r.Hosts[i])
		}
		if got := hostsOf(r).cost(); got != want {
			t.Errorf("cost = %q, want %q", got, want)
		}
	}
}

func TestColourChangesNothingElse(t *testing.T) {
	coloured, bare := planText(t, troubled(), Style{Colour: true, Width: 80}), planText(t, troubled(), Style{Width: 80})
	if coloured == bare || regexp.MustCompile("\x1b\\[[0-9;]+m").ReplaceAllString(coloured, "") != bare {
		t.Errorf("the coloured plan is not the plain one with colour added:\n%s", coloured)
	}
	for line := range strings.Lines(bare) {
		if width(line) > 81 && !strings.Contains(line, ".yaml:") {
			t.Errorf("wider than the terminal: %q", line)
		}
	}
}

func TestTwoThousandEnrolmentsFitAScreen(t *testing.T) {
	r := fleet(2000, 40)
	for _, h := range hostsOf(r) {
		enrolling(h)
	}
	text := planText(t, r, Style{})
	if lines := strings.Count(text, "\n"); lines > 24 || !strings.Contains(text, "r50-01..r50-40") {
		t.Errorf("%d lines:\n%s", lines, text)
	}
}

func TestGroupsHideNoDifference(t *testing.T) {
	r := fleet(6, 6)
	for _, h := range hostsOf(r) {
		stuck(h)
	}
	r.Hosts[4].Attempts, r.Hosts[4].Machine.PowerState = 9, "Off"
	r.Hosts[5].LastError = "The disk is missing."
	text := planText(t, r, Style{})
	for _, want := range []string{"5 hosts are stuck", "(varies)", "3 (for r1-01; the others vary)", "r1-06 is stuck", "The disk is missing."} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func TestAnIncidentOfUnknownHostsIsToldOnce(t *testing.T) {
	r := fleet(6, 6)
	for _, h := range hostsOf(r) {
		unreachable(h)
	}
	r.Hosts[5].Findings = []drift.Finding{{Code: "power", Git: "on", Ironic: "off"}}
	r.Incidents = []drift.Incident{{Verdict: drift.Unknown, Reason: "bmc-unreachable", Hosts: hostsOf(r).names()}}
	text := planText(t, r, Style{})
	if strings.Count(text, "hosts are unknown") != 1 || !strings.Contains(text, "r1-01, r1-02") || !strings.Contains(text, "r1-06 is unknown") {
		t.Errorf("want the incident, and the host with a finding:\n%s", text)
	}
}

func TestRangesCoverOnlyWhatIsThere(t *testing.T) {
	items, sizes := ranges([]string{"a10", "a11", "a8", "a9", "a13", "b01", "b02", "c", "d08", "d9", "d10"})
	want := []string{"a8..a11", "a13", "b01", "b02", "c", "d9", "d08", "d10"}
	if !slices.Equal(items, want) || sum(sizes) != 11 {
		t.Errorf("ranges = %q, %v", items, sizes)
	}
}
