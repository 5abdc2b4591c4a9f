package configdrive

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/metalsync/metalsync/inventory"
)

// fleet has a host for each further line of a spec, named h0, h1 and so on.
func fleet(t *testing.T, template, profile string, specs ...string) []inventory.Host {
	t.Helper()
	text := fmt.Sprintf("{apiVersion: metalsync/v1, kind: Template, metadata: {name: t}, spec: {text: %q}}\n---\n", template)
	text += fmt.Sprintf("{apiVersion: metalsync/v1, kind: Profile, metadata: {name: p}, spec: {userData: {template: t}, %s}}\n", profile)
	for i, spec := range specs {
		text += fmt.Sprintf(`---
apiVersion: metalsync/v1
kind: Host
metadata: {name: h%d}
spec:
  profile: p
  bmc: {address: "redfish://192.0.2.1%[1]d", credentialsName: c}
  network: {ethernets: {eth0: {macAddress: "00:00:5e:00:53:0%[1]d", addresses: [198.51.100.1%[1]d/24]}}}
  %s
`, i, spec)
	}
	inv, err := inventory.Load(fstest.MapFS{"a.yaml": {Data: []byte(text)}})
	if err != nil || len(inv.Problems) > 0 {
		t.Fatal(err, inv.Problems)
	}
	return inv.Hosts
}

func changedLines(before, after []inventory.Host) (groups []string) {
	var changes []Change
	for i := range after {
		changes = append(changes, Change{After: &after[i]})
		if i < len(before) {
			changes[i].Before = &before[i]
		}
	}
	for _, d := range Differences(changes) {
		group := fmt.Sprint(d.File, d.Hosts)
		for _, line := range d.Lines {
			if line[0] != ' ' && (d.Field == "userData" || strings.Contains(line, ".53")) {
				group += " " + strings.Join(strings.Fields(line), "")
			}
		}
		groups = append(groups, group)
	}
	return groups
}

func TestHostsShareADifferenceUnlessAValueOfTheirOwnChanges(t *testing.T) {
	const text, zone, dns = "a: {{ .Name }}.{{ .Vars.zone }}\n", "vars: {zone: one}", ", network: {nameservers: [192.0.2.53]}"
	before := fleet(t, text, zone, "", "", "")
	for name, c := range map[string]struct {
		after []inventory.Host
		want  []string
	}{
		"nothing that shows": {fleet(t, "{{/* note */}}"+text, zone, "vars: {other: x}", "", ""), nil},
		"the template":       {fleet(t, text+"b: {{ .Name }}\n", zone, "", "", ""), []string{"user_data[h0 h1 h2] +b:h0"}},
		"a profile's value":  {fleet(t, text, "vars: {zone: two}", "", "", ""), []string{"user_data[h0 h1 h2] -a:h0.one +a:h0.two"}},
		"one host's among them": {fleet(t, text, "vars: {zone: two}", "", "vars: {zone: odd}", ""),
			[]string{"user_data[h0 h2] -a:h0.one +a:h0.two", "user_data[h1] -a:h1.one +a:h1.odd"}},
		"one host's branch": {fleet(t, text+`b: 1{{ if eq .Name "h2" }}2{{ end }}`, zone, "", "", ""), []string{"user_data[h0 h1] +b:1", "user_data[h2] +b:12"}},
		"a secret instead":  {fleet(t, text, zone, "userData: {name: s}", "", ""), []string{"user_data[h0] -a:h0.one +[secrets]"}},
		"the name servers":  {fleet(t, text, zone+dns, "", "", ""), []string{`network_data.json[h0 h1 h2] +"address":"192.0.2.53",`}},
		"new hosts":         {fleet(t, text, zone, "", "", "", "", ""), []string{"network_data.json[h3 h4]", "user_data[h3 h4] +a:h3.one"}},
		"a retirement":      {fleet(t, text, zone, "state: retired", "", ""), nil},
	} {
		if diff := cmp.Diff(c.want, changedLines(before, c.after)); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestUnifiedKeepsOnlyWhatIsNearAChange(t *testing.T) {
	lines, _ := unified("1\n2\n3\n4\n5\n6\n7\n8\n9\n10\n11\n12\n", "1\n2\n3\nx\n5\n6\n7\n8\n9\n10\ny\n11\n12\n")
	if got, want := strings.Join(lines, ","), " 2, 3,-4,+x, 5, 6,@@, 9, 10,+y, 11, 12"; got != want {
		t.Errorf("got %q", got)
	}
	if lines, pairs := unified(strings.Repeat("a\nb\n", 1000), strings.Repeat("b\na\n", 1000)); len(lines) != 4000 || pairs != 0 {
		t.Errorf("a large change gives %d lines, for %d pairs", len(lines), pairs)
	}
}
