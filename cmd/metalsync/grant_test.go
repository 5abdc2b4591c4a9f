package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/sim"
)

func TestGrantNeedsNoBMCLogin(t *testing.T) {
	t.Parallel()
	s := newSite(t, sim.IronicOptions{})
	m, dir := s.deployed("a"), s.path("hosts")
	s.declare(m, "online: true", s.image("v2.qcow2"))
	withLogin := s.run("grant", "--dir", dir, "--all").exits(0).prints("changes:").stdout
	s.run("grant", "--dir", dir, "--all", "--per-host").exits(0).prints(`- host: "a"`)

	s.settings["secrets"] = "{dir: " + t.TempDir() + "}"
	s.declare(s.machine(sim.MachineSpec{Name: "new"}), "online: true", s.image("v2.qcow2"))
	s.run("grant", "--dir", dir, "a").exits(0).prints(withLogin)
	s.run("grant", "--dir", dir, "--all").exits(0).prints(withLogin).logs("Skipped new, which is unknown (secret-unreadable)")
	s.write("hosts/grant.yaml", withLogin)
	s.run("grant", "--dir", dir, "--all").fails("Skipped new", "unknown whether")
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
