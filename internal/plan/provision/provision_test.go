package provision

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func runbook(t *testing.T) string {
	text, err := os.ReadFile("../../../docs/runbook.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTheRunbookGivesEveryDeadline(t *testing.T) {
	listed, want := map[string]time.Duration{}, map[string]time.Duration{}
	for _, row := range regexp.MustCompile(`(?m)^\| (\d+[mh]) \| (.*) \|$`).FindAllStringSubmatch(runbook(t), -1) {
		for state := range strings.SplitSeq(row[2], ", ") {
			listed[strings.Trim(state, "`")], _ = time.ParseDuration(row[1])
		}
	}
	for name, state := range states {
		if state.InTransition() {
			want[name] = state.Deadline
		}
	}
	if diff := cmp.Diff(want, listed); diff != "" {
		t.Errorf("-code +runbook:\n%s", diff)
	}
}
