package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/metalsync/metalsync/internal/sim"
)

func TestGrantNeedsNoBMCLogin(t *testing.T) {
	t.Parallel()
	s := newSite(t, sim.IronicOptions{})
	m, dir := s.deployed("a"), s.path("hosts")
	s.declare(m, "online: true", s.image("v2.qcow2"))
	withLogin := s.run("grant", "--dir", dir, "--all").exits(0).prints(`- host: "a"`).stdout
	s.run("grant", "--dir", dir, "--all", "--per-host").exits(0).prints(`- host: "a"`)

	s.settings["secrets"] = "{dir: " + t.TempDir() + "}"
	s.declare(s.machine(sim.MachineSpec{Name: "new"}), "online: true", s.image("v2.qcow2"))
	s.run("grant", "--dir", dir, "a").exits(0).prints(withLogin)
	s.run("grant", "--dir", dir, "--all").exits(0).prints(withLogin).logs("Skipped new, which is unknown (secret-unreadable)")
	s.write("hosts/grant.yaml", withLogin)
	s.run("grant", "--dir", dir, "--all").fails("Skipped new", "unknown whether")
}

func TestGrantPrintsOneLineAHostThatScriptsForRelease1StillRead(t *testing.T) {
	t.Parallel()
	s := newSite(t, sim.IronicOptions{})
	dir := s.path("hosts")
	for _, m := range []*sim.Machine{s.deployed("a"), s.deployed("b")} {
		s.declare(m, "online: true", s.image("v2.qcow2"))
	}
	printed := s.run("grant", "--dir", dir, "--all").exits(0).stdout
	var document struct {
		Spec struct{ Hosts []map[string]string }
	}
	if err := yaml.Unmarshal([]byte(printed), &document); err != nil || len(document.Spec.Hosts) != 2 || strings.Count(printed, "v2.qcow2") != 1 {
		t.Fatalf("%v:\n%s", err, printed)
	}
	for i, host := range s.run("plan", "--dir", dir, "-o", "json").exits(2).report().Hosts {
		got, want := document.Spec.Hosts[i], host.Grant
		if got["host"] != want.Host || got["token"] != want.Token || got["becomes"] != want.Becomes || got["contents"] != want.Contents ||
			got["loses"] == "" || got["machine"] == "" || !strings.HasPrefix(want.Machine, got["machine"]) {
			t.Errorf("the entry is %v, for %+v", got, want)
		}
	}
	s.write("hosts/grant.yaml", printed)
	s.commit()
	s.run("apply").exits(0)
}

func TestGrantWriteClearsAwayTheLast(t *testing.T) {
	t.Parallel()
	s := newSite(t, sim.IronicOptions{})
	m, dir := s.deployed("a"), s.path("hosts")
	s.run("grant", "--all", "--write").fails("--dir")
	s.declare(m, "online: true", s.image("v2.qcow2"))
	s.write("hosts/grant.yaml", s.run("grant", "--dir", dir, "--all").exits(0).stdout)
	s.commit()
	s.run("apply").exits(0)

	// The second is a respin, which leaves the first void.
	for _, image := range []string{"v3.qcow2", "v4.qcow2"} {
		s.declare(m, "online: true", s.image(image))
		s.run("grant", "--dir", dir, "--all", "--write").exits(0).logs("cleared away: 1")
		written, _ := filepath.Glob(s.path("hosts/grants/*"))
		if _, err := os.Stat(s.path("hosts/grant.yaml")); err == nil || len(written) != 1 || !strings.Contains(readFile(t, written[0]), image) {
			t.Fatalf("wrote %q; the spent grant: %v", written, err)
		}
		if report := s.run("plan", "--dir", dir, "-o", "json").exits(2).report(); report.Hosts[0].Grant != nil || len(report.StaleGrants) > 0 {
			t.Fatalf("the plan says %+v", report)
		}
	}
}
