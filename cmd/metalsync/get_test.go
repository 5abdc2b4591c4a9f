package main

import (
	"encoding/csv"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/sim"
)

// oddModel is a formula to a spreadsheet, and a template to Ansible.
const oddModel = "=6*7;+1 {{ 6 * 7 }}"

// reportedSite has applied three hosts, and then lost all but Git.
func reportedSite(t *testing.T) *site {
	s := newSite(t, sim.IronicOptions{})
	s.run("get").fails("there is no report yet")
	for _, spec := range []sim.MachineSpec{
		{Name: "r1-01", Serial: "0123", Firmware: map[string]string{"bios": "2.9.4", "bmc": "1.0.0"}},
		{Name: "r1-02", Model: oddModel, Firmware: map[string]string{"bios": "2.10.0", "bmc": "1.0.0"}},
		{Name: "r2-01", Firmware: map[string]string{"bios": "A07", "bmc": "1.0.0"}},
	} {
		s.declare(s.machine(spec), "state: manageable", "inspectionMode: disabled")
		file := "hosts/" + spec.Name + ".yaml"
		s.write(file, strings.Replace(readFile(t, s.path(file)), "}", ", labels: {rack: "+spec.Name[:2]+", example.com/role: web-1}}", 1))
	}
	s.commit()
	s.run("apply").exits(0)
	must(t, os.RemoveAll(s.path("secrets")))
	s.settings["secrets"] = "{dir: secrets, versionKeyFile: secrets/key}"
	s.settings["git"] = "{url: fleet.git, path: hosts, signingKeyFile: secrets/signing}"
	s.settings["ironic"] = "{url: 'https://127.0.0.1:1', tls: {caFile: secrets/ca}}"
	s.settings["cacheDir"] = "cache"
	return s
}

func TestGetAnswersFromGitAlone(t *testing.T) {
	t.Parallel()
	s := reportedSite(t)
	requests := func() (n int) {
		for _, m := range s.fleet.Machines() {
			n += len(m.Requests())
		}
		return n
	}
	before := requests()
	s.writesNothing(func() {
		for args, want := range map[string]string{
			"":                                      "r1-01 r1-02 r2-01",
			"r2-01 r1-01 r2-01":                     "r1-01 r2-01",
			"-l rack=r1":                            "r1-01 r1-02",
			"-l rack=r1 -l rack!=r1":                "",
			"--where biosVersion<2.10.0":            "r1-01",
			"-l rack=r1 --where biosVersion>=2.9.5": "r1-02",
		} {
			var names []string
			for _, h := range s.run("get", append(strings.Fields(args), "-o", "json")...).exits(0).report().Hosts {
				names = append(names, h.Name)
			}
			if got := strings.Join(names, " "); got != want {
				t.Errorf("get %s gives %q, want %q", args, got, want)
			}
		}
	})
	if requests() != before {
		t.Error("a BMC was asked")
	}
	wantShape(t, s.run("get", "-o", "json", "r1-01").stdout,
		`{"hosts": [{"name": "r1-01", "verdict": "in-sync", "labels": {"rack": "r1"}, "machine": {"serial": "0123", "biosVersion": "2.9.4"}}]}`)
	wantShape(t, s.run("get", "-o", "json", "-l", "rack=r9").stdout, `{"hosts": []}`)

	table := s.run("get", "--where", "biosVersion<2.10.0").exits(0).logs("Left out 1 host whose value is unknown or cannot be compared: r2-01")
	if lines := strings.Split(table.stdout, "\n"); len(lines) != 3 || strings.Index(lines[0], "biosVersion") != strings.Index(lines[1], "2.9.4") {
		t.Errorf("the table is\n%s", table.stdout)
	}
	s.run("get", "-o", "wide").exits(0).prints("bmcVersion", "labels.rack", "manageable")

	rows, err := csv.NewReader(strings.NewReader(s.run("get", "-o", "csv").exits(0).stdout)).ReadAll()
	must(t, err)
	if len(rows) != 4 || rows[2][slices.Index(rows[0], "model")] != "'=6*7;'+1 {{ 6 * 7 }}" || rows[1][slices.Index(rows[0], "labels.rack")] != "r1" {
		t.Errorf("the sheet is %q", rows)
	}

	s.run("get", "r1-0l").fails(`there is no host or node "r1-0l"; did you mean r1-01?`)
	s.run("get", "--where", "biosVerison<2").fails(`did you mean "biosVersion"?`)
	s.run("get", "-l", "rack in r1").fails("label selector")
	s.run("get", "-o", "yaml").fails("table, wide, json, csv, ansible, prometheus")
}

func TestHistoryTellsEachChangeOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t, sim.IronicOptions{})
	s.run("history").fails("there is no history")
	web := s.deployed("web")
	web.Change(func(state *sim.State) { state.On = false })
	s.run("apply").exits(0)
	s.declare(web, "online: false", s.image("v1.qcow2"))
	s.declare(s.machine(sim.MachineSpec{Name: "db"}), "state: manageable", "inspectionMode: disabled")
	s.commit()
	s.run("apply").exits(0)
	must(t, os.RemoveAll(s.path("secrets")))

	var history struct{ Changes []drift.Change }
	s.run("history", "--since", "1h", "-o", "json", "web").exits(0).decode(&history)
	var got []string
	for _, c := range history.Changes {
		h := c.Hosts[0]
		if len(c.Hosts) != 1 || len(h.Steps) == 0 || h.Result == nil || h.Result.Verdict != drift.InSync {
			t.Fatalf("%+v has %+v", c, h)
		}
		got = append(got, string(c.Kind)+" "+string(h.Steps[len(h.Steps)-1].Action))
	}
	if want := []string{"edit deploy", "incident power-on", "edit power-off"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	s.run("history").exits(0).prints("UTC: Change the fleet\n", "Hosts     db\n  Changed   added\n", "Changed   online: true -> false\n")
	wantShape(t, s.run("history", "--until", "1d", "-o", "json").exits(0).stdout, `{"changes": []}`)
	s.run("history", "wbe1").fails(`there is no host or node "wbe1"`)
	s.run("history", "--since", "Tuesday").fails(`--since "Tuesday": expected a date`)
	s.run("history", "--since", "1h", "--until", "2h").fails("--until is before --since")
	s.run("history", "--ask-forge").fails("no forge")
}

func TestAReplacedPartShowsInHistoryAndInGet(t *testing.T) {
	t.Parallel()
	s := newSite(t, sim.IronicOptions{})
	m := s.machine(sim.MachineSpec{Name: "web"})
	m.Change(func(state *sim.State) { state.Parts = []sim.Part{{Kind: "memory", Slot: "DIMM A1", Serial: "OLD1"}} })
	s.declare(m, "online: true", s.image("v1.qcow2"))
	s.commit()
	s.run("apply").exits(0)
	m.FailPart("DIMM A1", "Uncorrectable ECC")
	s.run("apply").exits(2)
	s.run("get", "--where", "parts.kind=memory,parts.health!=OK").exits(0).prints("\nweb ", "Critical")
	m.ReplacePart("DIMM A1", "NEW1")
	s.run("apply").exits(0)

	s.run("history", "web").exits(0).prints("web: memory DIMM A1 (serial OLD1) failed", "web: memory DIMM A1 (serial OLD1) was replaced by serial NEW1")
	s.run("get", "-o", "json").exits(0).prints(`"serial": "NEW1"`)
	m.SetFaults(sim.Faults{Down: true})
	s.run("apply").exits(2)
	s.run("get", "--where", "parts.serial=NEW1,biosVersion<2", "--where", "power=").exits(0).prints("\nweb ", "unknown")
}

func TestAPeriodTakesDatesTimesAndAges(t *testing.T) {
	now := time.Date(2030, 1, 20, 12, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"2030-01-08":                "2030-01-08 00:00:00 2030-01-08 23:59:59",
		"2030-01-08T18:00:00+01:00": "2030-01-08 17:00:00 2030-01-08 17:00:00",
		"2030-01-08 18:30":          "2030-01-08 18:30:00 2030-01-08 18:30:00",
		"36h":                       "2030-01-19 00:00:00 2030-01-19 00:00:00",
		"7d":                        "2030-01-13 12:00:00 2030-01-13 12:00:00",
		"2w":                        "2030-01-06 12:00:00 2030-01-06 12:00:00",
	} {
		from, to, err := parsePeriod(text, text, now)
		if got := from.UTC().Format(time.DateTime) + " " + to.UTC().Format(time.DateTime); err != nil || got != want {
			t.Errorf("%s gives %s, %v", text, got, err)
		}
	}
}

func TestHistoryAsksTheForgeIfItCan(t *testing.T) {
	t.Parallel()
	s := newSite(t, sim.IronicOptions{})
	s.deployed("web")
	s.useForge()
	if r := s.run("history").exits(0).prints("Change the fleet"); r.stderr != "" {
		t.Error(r.stderr)
	}
	s.write("forge-token", "expired")
	s.run("history").exits(0).prints("Change the fleet").logs("The forge could not be asked")
	must(t, os.Remove(s.path("forge-token")))
	s.run("history").exits(0).prints("Change the fleet").logs("The forge could not be asked", "forge-token")
	s.run("history", "--ask-forge").fails("forge-token")
	if r := s.run("history", "--ask-forge=false").exits(0); r.stderr != "" {
		t.Error(r.stderr)
	}
}
