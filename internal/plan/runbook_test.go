package plan

import (
	"maps"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/metalsync/metalsync/drift"
)

func runbook(t *testing.T) string {
	text, err := os.ReadFile("../../docs/runbook.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTheRunbookListsEveryReasonUnderItsVerdict(t *testing.T) {
	listed, want := map[Reason]drift.Verdict{}, map[Reason]drift.Verdict{}
	for _, section := range strings.Split(runbook(t), "\n## ")[1:] {
		title, _, _ := strings.Cut(section, "\n")
		for _, row := range regexp.MustCompile("(?m)^\\| `([a-z-]+)` \\| \\S").FindAllStringSubmatch(section, -1) {
			listed[Reason(row[1])] = drift.Verdict(strings.ToLower(title))
		}
	}
	for reason := range maps.Keys(meanings) {
		want[reason] = reason.Verdict()
	}
	if diff := cmp.Diff(want, listed); diff != "" {
		t.Errorf("-code +runbook:\n%s", diff)
	}
}

func TestEveryReasonHasAMeaning(t *testing.T) {
	source, err := os.ReadFile("reasons.go")
	if err != nil {
		t.Fatal(err)
	}
	declared := regexp.MustCompile(`Reason = "([a-z-]+)"`).FindAllStringSubmatch(string(source), -1)
	if len(declared) != len(meanings) {
		t.Errorf("%d reasons are declared, and %d have a meaning", len(declared), len(meanings))
	}
	for reason, meaning := range meanings {
		if needsPerson := meaning.verdict == drift.Stuck || meaning.verdict == drift.Blocked || meaning.verdict == drift.Unknown; needsPerson && meaning.remedy == "" {
			t.Errorf("%s has no remedy", reason)
		}
	}
}

func TestTheRunbookGivesEveryDeadline(t *testing.T) {
	listed, want := map[string]time.Duration{}, map[string]time.Duration{}
	for _, row := range regexp.MustCompile(`(?m)^\| (\d+[mh]) \| (.*) \|$`).FindAllStringSubmatch(runbook(t), -1) {
		for state := range strings.SplitSeq(row[2], ", ") {
			listed[strings.Trim(state, "`")], _ = time.ParseDuration(row[1])
		}
	}
	for name, state := range states {
		if state.inTransition() {
			want[name] = state.overdue
		}
	}
	if diff := cmp.Diff(want, listed); diff != "" {
		t.Errorf("-code +runbook:\n%s", diff)
	}
}
