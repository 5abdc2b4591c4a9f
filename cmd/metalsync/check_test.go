package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/agent"
	"github.com/metalsync/metalsync/internal/forge/forgetest"
	"github.com/metalsync/metalsync/internal/sim"
)

func (s *site) useForge() *forgetest.Forge {
	f := forgetest.Start(s.t, forgetest.Gitea)
	s.write("forge-token", forgetest.Token)
	s.settings["forge"] = fmt.Sprintf("{kind: gitea, url: %q, repo: %s, tokenFile: forge-token}", f.URL, forgetest.Repo)
	return f
}

// checkedSite passes every check.
func checkedSite(t *testing.T) (*site, *forgetest.Forge) {
	s := newSite(t, sim.IronicOptions{Username: "agent", Password: "ironic-secret"})
	s.write("ironic-password", "ironic-secret")
	s.settings["ironic"] = fmt.Sprintf("{url: %q, username: agent, passwordFile: ironic-password}", s.ironic.URL())
	s.write("secrets/cloud-init/userData", "#cloud-config\n")
	for _, name := range []string{"a", "b"} {
		s.declare(s.machine(sim.MachineSpec{Name: name}), "online: true", s.image("v1.qcow2"), "userData: {name: cloud-init}")
	}
	s.commit()
	return s, s.useForge()
}

func TestCheckChangesNothingAndLogsInToNoBMC(t *testing.T) {
	t.Parallel()
	s, forge := checkedSite(t)
	s.writesNothing(func() {
		if out := s.run("check").exits(0).prints("API 1.82", "2 hosts", "2 secrets read").stdout; strings.Count("\n"+out, "\nok ") != 7 {
			t.Error(out)
		}
	})
	if requests := s.fleet.Machines()[0].Requests(); forge.Writes() > 0 || len(requests) > 0 {
		t.Errorf("%d writes to the forge, and to a BMC %v", forge.Writes(), requests)
	}
}

func TestCheckNamesTheOneThingToFix(t *testing.T) {
	t.Parallel()
	set := func(key, value string) func(*site) { return func(s *site) { s.settings[key] = value } }
	write := func(name, text string) func(*site) { return func(s *site) { s.write(name, text); s.commit() } }
	for _, c := range []struct {
		spoil         func(*site)
		subject, says string
	}{
		{set("git", "{url: absent.git}"), "git", "git.url"},
		{set("git", "{url: fleet.git, branch: master}"), "git", "no branch master"},
		{set("git", "{url: fleet.git, path: host}"), "inventory", "git.path does not exist"},
		{write("hosts/c.yaml", hostDocument("c", "ipmi://127.0.0.1", "onlin: true")), "inventory", "hosts/c.yaml:6"},
		{write("ironic-password", "wrong"), "ironic", "ironic.passwordFile"},
		{write("forge-token", "wrong"), "forge", "forge.tokenFile"},
		{set("forge", "{kind: gitea, webhookSecretFile: absent}"), "forge", "forge.webhookSecretFile"},
		{write("secrets/bmc/password", ""), "secrets", "a, b: "},
		{write("hosts/c.yaml", hostDocument("c", "ipmi://127.0.0.1", `bootMACAddress: "52:54:00:ff:00:01"`, "preprovisioningNetworkDataName: net")), "secrets", "1 of 3 secrets"},
		{set("bmc", "{allow: [127.0.0.1], credentialsName: reader}"), "secrets", "reader"},
		{set("bmc", "{allow: [10.20.0.0/16]}"), "bmc.allow", "127.0.0.1"},
	} {
		s, _ := checkedSite(t)
		c.spoil(s)
		s.run("check").exits(1).prints("FAILED   "+c.subject+" ", c.says, "Fix: ")
		var got struct{ Checks []agent.CheckResult }
		s.run("check", "-o", "json").exits(1).decode(&got)
		for _, check := range got.Checks {
			if check.Failed() != (check.Subject == c.subject) {
				t.Errorf("with a fault in %s: %+v", c.subject, check)
			}
		}
	}
}

func TestCheckFindsARefInTheWay(t *testing.T) {
	t.Parallel()
	const status = "refs/heads/agents/east/lab"
	site := func(refs ...string) *site {
		s, _ := checkedSite(t)
		s.settings["git"] = "{url: fleet.git, statusBranch: agents/east/lab}"
		for _, ref := range refs {
			s.push(ref)
		}
		return s
	}
	forReviews := []string{status + "-drift/old", status + "-plan-7/old"}
	for _, ref := range append([]string{
		"refs/heads/agents", "refs/heads/agents/east", status + "/old", status + "/very/old", status + ".mark/old",
		"refs/tags/agents", "refs/tags/agents/east/lab-epoch-1/old",
	}, forReviews...) {
		site(ref).run("check").exits(1).prints("FAILED   git push ", ref+"\n", "git.statusBranch")
	}

	site("refs/heads/agent", "refs/heads/agents/west", status+"2/old", status+"-plan-b/old", "refs/tags/agents/east/lab").run("check").exits(0)
	withoutForge := site(forReviews...)
	delete(withoutForge.settings, "forge")
	withoutForge.run("check").exits(0)
}

func TestCheckAsksAnObserverOnlyForItsReadingAccount(t *testing.T) {
	t.Parallel()
	s, _ := checkedSite(t)
	s.write("secrets/bmc/password", "")
	s.write("secrets/reader/username", "reader")
	s.write("secrets/reader/password", "read-only")
	s.settings["bmc"] = "{allow: [127.0.0.1], credentialsName: reader}"
	s.run("check").exits(1)
	s.settings["mode"] = "observe"
	s.run("check").exits(0)
}
