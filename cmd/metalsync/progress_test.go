package main

import (
	"strings"
	"testing"

	"github.com/metalsync/metalsync/drift"
)

func TestProgressOnATerminalKeepsOneStatusLineBelowTheSteps(t *testing.T) {
	var out strings.Builder
	p := &progress{out: &out, width: 13}
	report := &drift.Report{Hosts: []drift.HostReport{{Verdict: drift.InSync}}}
	p.report(report)
	p.report(report)
	_, err := p.Write([]byte("a step\n"))
	must(t, err)
	p.clear()
	if got, want := strings.ReplaceAll(out.String(), "\r\x1b[K", "|"), "|1 of 1 host |a step\n1 of 1 host |"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
