package agent

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/engine"
)

// logged returns what each of two equal reports adds to the log.
func logged(hosts []drift.HostReport) (first, second string) {
	var text strings.Builder
	verdicts := verdictLog{log: slog.New(slog.NewTextHandler(&text, nil))}
	snapshot := &engine.Snapshot{Report: &drift.Report{Hosts: hosts}, Nodes: []*drift.Node{}}
	verdicts.write(snapshot)
	first = text.String()
	verdicts.write(snapshot)
	return first, strings.TrimPrefix(text.String(), first)
}

func TestAHostAndAnOrphanOfOneNameAreLoggedOnce(t *testing.T) {
	first, second := logged([]drift.HostReport{
		{Name: "a", Verdict: drift.Blocked, Reason: "name-taken"},
		{Name: "a", Verdict: drift.Orphan, Reason: "undeclared"},
	})
	if strings.Count(first, "msg=verdict host=a") != 2 || second != "" {
		t.Errorf("it logged:\n%sand then:\n%s", first, second)
	}
}

func TestAFloodOfOneVerdictHidesNoStuckHost(t *testing.T) {
	var hosts []drift.HostReport
	for i := range 3 * linesPerVerdict {
		hosts = append(hosts, drift.HostReport{Name: fmt.Sprint("h", i), Verdict: drift.Unknown})
	}
	text, _ := logged(append(hosts, drift.HostReport{Name: "z", Verdict: drift.Stuck}))
	if strings.Count(text, "verdict=unknown") != linesPerVerdict || !strings.Contains(text, "host=z verdict=stuck") {
		t.Errorf("it logged:\n%s", text)
	}
}
