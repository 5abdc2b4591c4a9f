package query

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/metalsync/metalsync/drift"
)

var fleet = []drift.HostReport{
	{
		Name: "new", Verdict: drift.InSync, Labels: map[string]string{"rack": "r1", "example.com/role": "db"},
		Wanted: &drift.Wanted{State: "active"}, Node: &drift.NodeSummary{ProvisionState: "active"},
		Machine: &drift.Machine{
			Manufacturer: "Dell, Inc.", Model: "PowerEdge R650", BIOSVersion: "2.10.0", Health: "OK", PowerState: "On", MemoryGiB: 1024, Disks: new(0),
			MACs: []string{"00:00:5e:00:53:01", "00:00:5e:00:53:02"}, Firmware: map[string]string{"bmc": "iLO 5 v2.72", "nic:NIC.1": "22.5.7"},
			Parts: []drift.HardwarePart{{Kind: drift.KindDrive, Firmware: "3.0", Health: "OK"}, {Kind: drift.KindNIC, Firmware: "1.0"}},
		},
	},
	{
		Name: "old", Verdict: drift.Stuck, Labels: map[string]string{"rack": "r2"}, Since: time.Date(2030, 1, 7, 9, 0, 0, 0, time.UTC), Attempts: 3,
		Findings: []drift.Finding{{Code: "power"}, {Code: "bios"}}, Node: &drift.NodeSummary{Maintenance: true},
		Machine: &drift.Machine{
			BIOSVersion: "2.9.4", Health: "Warning", MemoryGiB: 256,
			Parts: []drift.HardwarePart{{Kind: drift.KindDrive, Firmware: "1.0", Health: "Critical"}},
		},
	},
	{Name: "dead", Verdict: drift.Unknown, LastKnown: &drift.LastKnown{Machine: &drift.Machine{BIOSVersion: "1.0", Health: "OK", PowerState: "On"}}},
	{Name: "ipmi", Verdict: drift.InSync, Unverified: true},
}

func entries(hosts []drift.HostReport) (all []*drift.HostReport) {
	for i := range hosts {
		all = append(all, &hosts[i])
	}
	return all
}

func TestConditions(t *testing.T) {
	// A name with ? is of a host that cannot be told.
	for text, want := range map[string]string{
		"biosVersion<2.10.0":                    "old dead ipmi?",
		"machine.biosVersion >= 2.10":           "new ipmi?",
		"biosVersion<=2.10.0,biosVersion>2":     "new old ipmi?",
		"biosVersion<2,power=,verdict=unknown":  "dead",
		"biosVersion<2,health=OK":               "",
		"biosVersion=2.10":                      "new",
		"biosVersion!=2.10.0":                   "old dead ipmi",
		"biosVersion<2.10.0 and labels.rack=r2": "old",
		"bmcVersion==2.72":                      "new",
		"firmware.nic:NIC.1>22.5":               "new old? dead? ipmi?",
		"memoryGiB<512":                         "old dead? ipmi?",
		"disks=0":                               "new",
		"attempts<3":                            "new dead ipmi",
		"health!=ok":                            "old dead ipmi",
		"power=on":                              "new",
		"manufacturer=Dell, Inc.":               "new",
		"model = 'PowerEdge R650'":              "new",
		"model=~r6[45]0|R750":                   "new",
		"name!~^(new|old)$":                     "dead ipmi",
		"model=":                                "old dead ipmi",
		"model!=":                               "new",
		"macs=00:00:5E:00:53:02":                "new",
		"labels.example.com/role=db":            "new",
		"labels.row=1":                          "",
		"state=active && verdict=in-sync":       "new",
		"maintenance=true":                      "old",
		"unverified=false":                      "new old dead",
		"since<2030-01-07T10:30:00+01:00":       "old new? dead? ipmi?",
		"findings.code=bios":                    "old",
		"parts.health!=OK":                      "old",
		"parts.kind=drive, parts.firmware<2":    "old",
	} {
		q, err := Parse([]string{text}, fleet)
		if err != nil {
			t.Error(err)
			continue
		}
		selected, undecided := q.Select(entries(fleet))
		var got []string
		for _, h := range selected {
			got = append(got, h.Name)
		}
		for _, name := range undecided {
			got = append(got, name+"?")
		}
		if strings.Join(got, " ") != want || q.AsksOfParts() != strings.HasPrefix(text, "parts") {
			t.Errorf("%s gives %q, want %q; it asks of parts: %t", text, got, want, q.AsksOfParts())
		}
	}
}

func TestAMistakeIsAnErrorAndNotAnEmptyAnswer(t *testing.T) {
	for text, want := range map[string]string{
		"biosVerison<2":      `unknown field "biosVerison"; did you mean "biosVersion"?`,
		"bios_version<2":     `did you mean "biosVersion"?`,
		"bios<2":             `did you mean "biosVersion"?`,
		"machine.modle=x":    `did you mean "machine.model"?`,
		"rack=r1":            `did you mean "labels.rack"?`,
		"label.rack=r1":      `did you mean "labels.rack"?`,
		"firmware<2":         `did you mean "firmware.NAME"?`,
		"labels.rakc=r1":     `no host has labels.rakc; did you mean "rack"?`,
		"colourOfTheBezel=x": "a field is a path in the JSON",
		"verdict=stuk":       `did you mean "stuck"?`,
		"watched=yes":        "one of true, false",
		"memoryGiB>lots":     "is a number",
		"biosVersion<latest": "not a version",
		"biosVersion<":       "not a version",
		"biosVersion=>2":     `unknown operator "=>"`,
		"since>Tuesday":      "is a time",
		"model<x":            "has no order",
		"model=~(":           "missing closing )",
		"model=a or model=b": `there is no "or"`,
		"model=a,serail=b":   `did you mean "serial"?`,
		"biosVersion":        "expected a field",
		"":                   "expected a field",
	} {
		if _, err := Parse([]string{text}, fleet); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %s", text, err, want)
		}
	}
}

func TestVersionsAreInTheirVendorsOrder(t *testing.T) {
	for _, rising := range [][]string{
		{"1.9", "2", "2.9.4", "2.10.0-rc1", "2.10.0-rc2", "2.10.0", "2.10.0.1", "10.0"},
		{"U30 v2.68 (07/14/2023)", "iLO 5 v2.72", "2.80 Sep 04 2022", "v3.00"},
		{"1.4", "BIOS Date: 01/06/2023 Ver 1.4a", "1.4b", "1.10"},
		{"TEE180H-3.41", "3.42", "TEE192E-4.11"},
		{"24.39.2048", "24.40.10.00", "24.40.1002"},
		{"A07", "A10"},
		{"0904", "1204", "99999999999999999999999"},
	} {
		for i, a := range rising {
			for j, b := range rising {
				if got, ok := compareVersions(a, b); !ok || got != max(-1, min(1, i-j)) {
					t.Errorf("%q against %q is %d, %t", a, b, got, ok)
				}
			}
		}
	}
	for _, given := range []string{"A07", "unknown", "07/14/2023"} {
		if _, ok := compareVersions(given, "2.1"); ok {
			t.Errorf("%q has an order against 2.1", given)
		}
	}
}

func TestRowsShowWhatWasAskedAbout(t *testing.T) {
	q, err := Parse([]string{"machine.biosVersion<3", "findings.code!=x"}, fleet)
	if err != nil {
		t.Fatal(err)
	}
	want := [][]string{{"name", "biosVersion", "health", "findings.code"}, {"old", "2.9.4", "Warning", "power,bios"}, {"dead", "1.0", "", ""}}
	if diff := cmp.Diff(want, q.Rows(entries(fleet[1:3]), want[0][:3])); diff != "" {
		t.Error(diff)
	}
	if got := new(Query).Rows(nil, Wide)[0]; !cmp.Equal(got, Wide) {
		t.Errorf("of the columns %q, only %q are fields", Wide, got)
	}
	for name, f := range exported {
		if f.path == "" {
			t.Errorf("%s is exported from no field", name)
		}
	}
}
