package alert

import (
	"testing"

	"github.com/metalsync/metalsync/drift"
)

func TestAnAlertSaysWhereItsHostsAreAndWhatFreesThem(t *testing.T) {
	report := &drift.Report{}
	for _, name := range []string{"a", "b"} {
		report.Hosts = append(report.Hosts, drift.HostReport{
			Name: name, File: name + ".yaml", Line: 3, URL: "https://git.example/" + name + ".yaml#L3", Command: "/metalsync retry " + name,
		})
	}
	m := Message{Status: firing, Hosts: []string{"a", "b"}, Text: "Stuck."}
	ended := m
	ended.Status = resolved
	m.point(report, "https://git.example/pulls")
	ended.point(report, "https://git.example/pulls")
	const want = "Stuck.\na: https://git.example/a.yaml#L3\nb: https://git.example/b.yaml#L3\n" +
		"Once the cause is fixed, comment `/metalsync retry a b` on the drift pull request or a merged one: https://git.example/pulls"
	if m.Text != want || m.Command != "/metalsync retry a b" || len(m.Places) != 2 || m.Places[1] != (Place{"b", "b.yaml", 3, report.Hosts[1].URL}) {
		t.Errorf("got %+v", m)
	}
	if ended.Text != "Stuck." || ended.Command != "" {
		t.Errorf("its end is %+v", ended)
	}
}
