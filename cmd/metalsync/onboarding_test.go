package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/metalsync/metalsync/internal/config"
	"github.com/metalsync/metalsync/internal/sim"
)

func TestInitWritesAnObserverAndNeverOverwrites(t *testing.T) {
	t.Chdir(t.TempDir())
	run(t, "init").exits(0).prints("Edit git.url", "Edit bmc.allow", "check -c metalsync.yaml")
	first := readFile(t, "metalsync.yaml")
	run(t, "init", "--site", "other").fails("metalsync.yaml exists")
	if printed := run(t, "init", "-c", "-").exits(0).stdout; readFile(t, "metalsync.yaml") != first || printed != first {
		t.Errorf("wrote %s\nand printed %s", first, printed)
	}

	must(t, os.Mkdir("etc", 0o700))
	run(t, "init", "-c", "etc/a.yaml", "--site", "0123", "--git", "my #1.git", "--ironic", "http://127.0.0.1:1/v1", "--allow", "10.1.0.0/16,*.bmc.example.com").exits(0)
	cfg, err := config.Load("etc/a.yaml")
	must(t, err)
	repository, err := filepath.Abs("my #1.git")
	must(t, err)
	if cfg.Mode != config.ModeObserve || cfg.Site != "0123" || cfg.Git.URL != repository || strings.Join(cfg.BMC.Allow, " ") != "10.1.0.0/16 *.bmc.example.com" {
		t.Errorf("loaded %+v", cfg)
	}
}

func TestInitRefusesWhatWouldNotLoadOrWouldStoreAPassword(t *testing.T) {
	t.Chdir(t.TempDir())
	run(t, "init", "--allow", "10.0.0.0/33").fails("metalsync: bmc.allow")
	run(t, "init", "--site", "a b").fails("metalsync: site")
	run(t, "init", "--ironic", "ironic:6385").fails("metalsync: ironic.url")
	run(t, "init", "--git", "https://me:token@git.example.com/a.git").fails("git.tokenFile")
	if left, _ := os.ReadDir("."); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestConvertKeepsPasswordsOutOfItsOutput(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "a.csv", "name;bmc;username;password;mac;colour\r\nr1-01;10.20.0.11;root;s3cret word;52-54-00-00-01-01;red\r\n")
	without := run(t, "convert", "a.csv").exits(0).prints("name: r1-01", "52:54:00:00:01:01").logs("colour", "Left out 1 login")
	with := run(t, "convert", "a.csv", "--secrets", "secrets").exits(0).logs("Wrote 1 login")
	if with.stdout != without.stdout || strings.Contains(with.stdout+with.stderr+without.stderr, "s3cret") {
		t.Errorf("%+v\n%+v", with, without)
	}
	if password := readFile(t, "secrets/r1-01-bmc/password"); password != "s3cret word" {
		t.Errorf("wrote %q", password)
	}
	run(t, "validate", writeFile(t, "hosts.yaml", with.stdout)).exits(0).prints("1 host, 0 errors")

	writeFile(t, "secrets/r1-01-bmc/password", "newer")
	run(t, "convert", "a.csv", "--secrets", "secrets").fails("exists with other contents")
	run(t, "convert", writeFile(t, "b.csv", "name,bmc,mac\nr1-01,10.20.0.11,52:54\n")).fails("b.csv:2")
}

func TestImportedHostsPlanWithNoSteps(t *testing.T) {
	t.Parallel()
	s := newSite(t, sim.IronicOptions{})
	dir := s.path("hosts")
	s.run("import", "--out", dir).exits(0).prints("no nodes")
	for name, state := range map[string]string{"a": "active", "b": "available", "c": "clean failed"} {
		node := sim.NodeFor(s.machine(sim.MachineSpec{Name: name, On: state == "active"}))
		node.ProvisionState = state
		_, err := s.ironic.Seed(node)
		must(t, err)
	}
	s.writesNothing(func() {
		s.run("import", "--out", dir).exits(0).prints(`bmc-admin: user "admin", 3 hosts`, "share one secret").logs("clean failed")
		must(t, os.Rename(s.path("secrets/bmc"), s.path("secrets/bmc-admin")))
		report := s.run("plan", "--dir", dir, "-o", "json").report()
		for _, name := range []string{"a", "b"} {
			if host := report.Host(name); len(host.Steps) > 0 || host.Verdict != "in-sync" || !host.Watched {
				t.Errorf("%+v", host)
			}
		}
	})
	edited := s.write("hosts/a.yaml", "# edited\n")
	s.run("import", "--out", dir).fails("exists with other contents")
	if readFile(t, edited) != "# edited\n" {
		t.Error("an edit was overwritten")
	}
}
