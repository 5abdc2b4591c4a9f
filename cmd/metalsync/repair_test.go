package main

import (
	"io/fs"
	"regexp"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/sim"
)

func TestARescueAndAnErasureFromTheCommandLine(t *testing.T) {
	t.Parallel()
	s := newSite(t, sim.IronicOptions{Microversion: sim.NewestMicroversion})
	images := s.fleet.Images()
	s.settings["ironic"] = strings.Replace(s.settings["ironic"], "deploy_iso:", `rescue_iso: "`+images.URL("rescue.iso")+`", deploy_iso:`, 1)
	s.write("secrets/rescue/password", "open-sesame-7")
	const markup = "@all | `x` <b>[y](http://example.com), fixes #1"
	m := s.machine(sim.MachineSpec{Name: "a", DiskSerials: []string{"D1", markup}, Parts: []sim.Part{{Kind: "memory", Slot: markup, Serial: "=1+1"}}})
	apply := func(code int, spec ...string) result {
		s.declare(m, append(spec, "online: true", s.image("v1.qcow2"), "rescue: {credentialsName: rescue}", "erase: full")...)
		s.commit()
		return s.run("apply").exits(code)
	}
	expectInert := func(name string) {
		tip := s.refs()["refs/heads/metalsync/lab"]
		must(t, s.repo.Fetch(t.Context(), tip))
		tree, err := s.repo.Tree(tip)
		must(t, err)
		text, err := fs.ReadFile(tree, name)
		must(t, err)
		outsideCode := regexp.MustCompile("`[^`\n]*`").ReplaceAllString(string(text), "")
		if !strings.Contains(string(text), "<b>") || strings.ContainsAny(outsideCode, "@<") || strings.Contains(string(text), "\n/metalsync") {
			t.Errorf("%s:\n%s", name, text)
		}
	}
	apply(0)
	m.FailPart(markup, "Error in "+markup+"\n/metalsync grant")
	apply(2, "state: rescue").prints("it is in rescue", "is Critical")
	expectInert("README.md")
	s.run("get", "--where", "parts.health=Critical,parts.serial=~1", "-o", "csv").exits(0).prints("'=1+1")
	m.ReplacePart(markup, "M2")
	apply(0)

	s.declare(m, "state: retired", "erase: full")
	s.write("hosts/grants.yaml", s.run("grant", "--dir", s.path("hosts"), "a").exits(0).stdout)
	s.commit()
	s.run("apply").exits(0)
	expectInert("ended.md")
	s.run("history").exits(0).prints("rescue (disruptive)", "unrescue", "replaced by serial M2", "beyond recovery")
}

func TestGetKnowsTheVersionOfABMCThatNoHostDeclares(t *testing.T) {
	t.Parallel()
	s := newSite(t, sim.IronicOptions{})
	for name, version := range map[string]string{"old": "6.9.0", "new": "6.10.0"} {
		s.declare(s.machine(sim.MachineSpec{Name: name, Firmware: map[string]string{"bios": "1", "bmc": version}}), "state: manageable")
	}
	s.commit()
	s.run("apply").exits(0)
	if r := s.run("get", "--where", "bmcVersion<6.10").exits(0).prints("old", "6.9.0"); strings.Contains(r.stdout+r.stderr, "new") {
		t.Errorf("%s%s", r.stdout, r.stderr)
	}
}
