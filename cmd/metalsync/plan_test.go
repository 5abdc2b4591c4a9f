package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/sim"
)

// wantShape fails the test unless a JSON text has every key and value of another. It may have more keys.
func wantShape(t *testing.T, got, want string) {
	t.Helper()
	var gotValue, wantValue any
	must(t, json.Unmarshal([]byte(got), &gotValue))
	must(t, json.Unmarshal([]byte(want), &wantValue))
	if !covers(gotValue, wantValue) {
		t.Errorf("got %s\nwant at least %s", got, want)
	}
}

func covers(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		object, ok := got.(map[string]any)
		for key, value := range want {
			ok = ok && covers(object[key], value)
		}
		return ok
	case []any:
		list, ok := got.([]any)
		ok = ok && len(list) == len(want)
		for i := range want {
			ok = ok && covers(list[i], want[i])
		}
		return ok
	}
	return got == want
}

func TestJSONKeepsItsDocumentedShape(t *testing.T) {
	t.Parallel()
	s := newSite(t, sim.IronicOptions{})
	m := s.deployed("r1-01")
	node, _ := s.ironic.Node("r1-01")
	state := m.State()
	host := func(power, rest string) string {
		return fmt.Sprintf(`{"name": "r1-01", %s, "node": {"uuid": %q, "provisionState": "active", "powerState": "power on"},
			"machine": {"manufacturer": %q, "model": %q, "serial": %q, "uuid": %q, "powerState": %q, "health": "OK", "biosVersion": "1.0.0", "macs": [%q]}}`,
			rest, node.UUID, state.Manufacturer, state.Model, state.Serial, state.UUID, power, state.MACs[0])
	}
	report := func(host string) string { return `{"site": "lab", "hosts": [` + host + `]}` }

	inSync := host("On", `"verdict": "in-sync", "findings": [], "steps": []`)
	wantShape(t, s.run("plan", "-o", "json").exits(0).stdout, report(inSync))
	wantShape(t, s.run("apply", "-o", "json").exits(0).stdout, report(inSync))
	wantShape(t, s.run("explain", "-o", "json", "r1-01").exits(0).stdout, inSync)

	m.PowerOff()
	wantShape(t, s.run("plan", "-o", "json").exits(2).stdout, report(host("Off", `"verdict": "drifted",
		"findings": [{"code": "power", "git": "on", "ironic": "on", "bmc": "off"}], "steps": [{"action": "power-on", "risk": "disruptive"}]`)))
	m.PowerOn()

	s.declare(m, "online: true", s.image("v2.qcow2"))
	s.commit()
	blocked := s.run("apply", "-o", "json").exits(2)
	entry := blocked.report().Hosts[0]
	if entry.Message == "" || entry.Remedy == "" {
		t.Errorf("no message or remedy: %+v", entry)
	}
	want := report(fmt.Sprintf(`{"name": "r1-01", "verdict": "blocked", "reason": "wipe-not-granted", "message": %q, "remedy": %q}`, entry.Message, entry.Remedy))
	wantShape(t, blocked.stdout, want)
	wantShape(t, s.statusFile("report.json"), want)
}

func (s *site) statusFile(name string) string {
	s.t.Helper()
	tip := s.refs()["refs/heads/metalsync/lab"]
	must(s.t, s.repo.Fetch(s.t.Context(), tip))
	tree, err := s.repo.Tree(tip)
	must(s.t, err)
	data, err := tree.ReadFile(name)
	must(s.t, err)
	return string(data)
}

func TestExitCodesFollowTheVerdicts(t *testing.T) {
	t.Parallel()
	s := newSite(t, sim.IronicOptions{})
	m := s.machine(sim.MachineSpec{Name: "a"})
	s.declare(m, "online: true", s.image("v1.qcow2"))
	s.commit()
	s.writesNothing(func() { s.run("plan").exits(2).prints("enrolled") })
	if applied := s.run("apply").exits(0).logs("a: deploy").prints("in sync"); strings.Contains(applied.stdout, "a: deploy") {
		t.Error("progress went to standard output")
	}
	s.writesNothing(func() { s.run("apply").exits(0) })
	s.run("explain", "b").fails(`no host or node "b"`)

	s.declare(m, "online: true", s.image("v2.qcow2"))
	s.commit()
	s.run("apply").exits(2)
	s.run("apply", "--exit-zero").exits(0).prints("wipe-not-granted")

	s.declare(m, "online: true", s.image("v2.qcow2"), "hold: {reason: a new fan}")
	s.commit()
	s.run("plan").exits(0).prints("a new fan")

	s.ironic.SetHooks(sim.Hooks{Before: func(sim.Request) sim.Interference {
		return sim.Interference{Status: http.StatusForbidden, Message: "not today"}
	}})
	s.run("plan").fails("not today")
	s.run("apply").exits(1).logs("not today")
	s.settings["git"] = "{url: absent.git}"
	s.run("plan").fails("absent.git")
	s.run("apply").fails("absent.git")
}

func TestAChangeAndItsGrantGoInOneCommit(t *testing.T) {
	t.Parallel()
	s := newSite(t, sim.IronicOptions{})
	m, dir := s.deployed("a"), s.path("hosts")
	s.declare(m, "online: true", s.image("v2.qcow2"))
	s.writesNothing(func() {
		s.run("plan").exits(0)
		s.run("grant", "a").fails("waits for no grant")
		s.run("plan", "--dir", dir).exits(2).prints("wipe-not-granted", "v2.qcow2")
		// A shell makes the file before the command reads the directory.
		s.write("hosts/grant.yaml", "")
		grant := s.run("grant", "--dir", dir, "--all").exits(0).prints("kind: Grant", `host: "a"`, m.State().Serial)
		s.write("hosts/grant.yaml", grant.stdout)
		if host := s.run("plan", "--dir", dir, "-o", "json").exits(2).report().Hosts[0]; host.Grant != nil || host.Loses != drift.RootDisk {
			t.Errorf("with its grant, the plan says %+v", host)
		}
	})
	s.commit()
	s.run("apply").exits(0)
	if running := m.State().Running; running != s.fleet.Images().URL("v2.qcow2") {
		t.Errorf("it runs %q", running)
	}
}

func TestOnePlanReadsABMCThatOffersBasicButTakesOnlySessions(t *testing.T) {
	t.Parallel()
	s := newSite(t, sim.IronicOptions{})
	m := s.machine(sim.MachineSpec{Name: "a"})
	bmc := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, _, basic := r.BasicAuth(); basic {
			r.SetBasicAuth(user, "no password is good enough")
		}
		m.ServeHTTP(w, r)
	}))
	t.Cleanup(bmc.Close)
	s.write("hosts/a.yaml", hostDocument("a", "redfish+"+bmc.URL+sim.SystemPath, "state: manageable"))
	s.commit()
	host := s.run("plan", "-o", "json").exits(2).report().Hosts[0]
	if state := m.State(); host.Machine == nil || host.Machine.Serial != state.Serial || state.OpenSessions != 0 {
		t.Errorf("read %+v, and left %d sessions", host, state.OpenSessions)
	}
}

func TestAWrongPasswordStaysWithinTheBudgetOfLogins(t *testing.T) {
	t.Parallel()
	for _, budget := range []int{1, 2, 3} {
		s := newSite(t, sim.IronicOptions{})
		s.settings["limits"] = fmt.Sprintf("{logins: %d}", budget)
		m := s.machine(sim.MachineSpec{Name: "a", Password: "another"})
		s.declare(m)
		s.commit()
		for _, command := range []string{"apply", "apply", "apply", "plan"} {
			s.run(command).exits(2).prints("bmc-login-refused")
		}
		if failed := m.State().FailedLogins; failed != budget {
			t.Errorf("%d failed logins, with a budget of %d", failed, budget)
		}
	}
}
