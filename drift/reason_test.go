package drift

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func runbook(t *testing.T) string {
	text, err := os.ReadFile("../docs/runbook.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTheRunbookListsEveryReasonUnderItsVerdict(t *testing.T) {
	listed, want := map[Reason]Verdict{}, map[Reason]Verdict{}
	for _, section := range strings.Split(runbook(t), "\n## ")[1:] {
		title, _, _ := strings.Cut(section, "\n")
		for _, row := range regexp.MustCompile("(?m)^\\| `([a-z-]+)` \\| \\S").FindAllStringSubmatch(section, -1) {
			listed[Reason(row[1])] = Verdict(strings.ToLower(title))
		}
	}
	for reason := range slices.Values(Reasons()) {
		want[reason] = reason.Verdict()
	}
	if diff := cmp.Diff(want, listed); diff != "" {
		t.Errorf("-code +runbook:\n%s", diff)
	}
}

func TestEveryReasonHasAMeaning(t *testing.T) {
	source, err := os.ReadFile("reason.go")
	if err != nil {
		t.Fatal(err)
	}
	declared := regexp.MustCompile(`Reason = "([a-z-]+)"`).FindAllStringSubmatch(string(source), -1)
	if len(declared) != len(meanings) {
		t.Errorf("%d reasons are declared, and %d have a meaning", len(declared), len(meanings))
	}
	for reason, meaning := range meanings {
		if needsPerson := meaning.verdict == Stuck || meaning.verdict == Blocked || meaning.verdict == Unknown; needsPerson && meaning.remedy == "" {
			t.Errorf("%s has no remedy", reason)
		}
	}
}

// The constants are untyped, so the linter cannot hold the list to them.
func TestEveryFindingCodeIsListed(t *testing.T) {
	source, err := os.ReadFile("compare.go")
	if err != nil {
		t.Fatal(err)
	}
	var declared []FindingCode
	for _, match := range regexp.MustCompile(`(?m)^\tFinding\w+ += "([a-z-]+)"`).FindAllStringSubmatch(string(source), -1) {
		declared = append(declared, Finding{Code: match[1]}.Kind())
	}
	if diff := cmp.Diff(declared, FindingCodes()); diff != "" {
		t.Errorf("-declared +listed:\n%s", diff)
	}
}
