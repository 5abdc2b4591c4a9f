package main

import (
	"bytes"
	"testing"

	"github.com/metalsync/metalsync/drift"
)

func TestAStreamedReportIsTheSameJSON(t *testing.T) {
	hosts := []drift.HostReport{{Name: "a", Message: "<b>", Findings: []drift.Finding{{Code: "power"}}}, {Name: "b"}}
	for count := range len(hosts) + 1 {
		report := &drift.Report{Site: "lab", Notices: []string{"]"}, Hosts: hosts[:count]}
		var whole, streamed bytes.Buffer
		if writeJSON(&whole, report) != nil || writeReportJSON(&streamed, report) != nil || whole.String() != streamed.String() {
			t.Errorf("got:\n%s\nwant:\n%s", &streamed, &whole)
		}
	}
}
