//go:build e2e

package main

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestAnsibleAndPrometheusReadWhatGetWrites(t *testing.T) {
	t.Parallel()
	s := reportedSite(t)
	// Both only warn of a file that they cannot use.
	tool := func(name string, args ...string) string {
		t.Helper()
		var stderr bytes.Buffer
		cmd := exec.CommandContext(t.Context(), name, args...)
		cmd.Dir, cmd.Stderr, cmd.Env = s.dir, &stderr, append(os.Environ(), "LC_ALL=C.UTF-8", "HOME="+s.dir)
		stdout, err := cmd.Output()
		if err != nil || strings.Contains(string(stdout)+stderr.String(), "WARNING") {
			t.Fatalf("%s: %v\n%s%s", cmd, err, stdout, &stderr)
		}
		return string(stdout)
	}

	inventory := s.write("inventory.json", s.run("get", "-o", "ansible").exits(0).stdout)
	wantShape(t, tool("ansible-inventory", "-i", inventory, "--list"), `{
		"rack_r1": {"hosts": ["r1-01", "r1-02"]}, "rack_r2": {"hosts": ["r2-01"]},
		"example_com_role_web_1": {"hosts": ["r1-01", "r1-02", "r2-01"]}, "metalsync_verdict_in_sync": {"hosts": ["r1-01", "r1-02", "r2-01"]},
		"_meta": {"hostvars": {"r1-01": {"metalsync_serial": "0123", "metalsync_bios_version": "2.9.4", "metalsync_labels": {"rack": "r1"}}}}}`)
	// The debug module connects to no host.
	if got := tool("ansible", "-i", inventory, "r1-02", "-c", "local", "-m", "debug", "-a", "msg={{metalsync_model}}"); !strings.Contains(got, oddModel) {
		t.Errorf("Ansible has worked out a BMC's text:\n%s", got)
	}

	targets := s.run("get", "-o", "prometheus").exits(0).stdout
	wantShape(t, targets, `[{"targets": ["r1-01"], "labels": {"host": "r1-01", "rack": "r1", "example_com_role": "web-1", "__meta_metalsync_serial": "0123"}},
		{"targets": ["r1-02"]}, {"targets": ["r2-01"]}]`)
	s.write("hosts.json", targets)
	s.write("none.json", s.run("get", "-o", "prometheus", "-l", "rack=r9").exits(0).stdout)
	config := s.write("prometheus.yml", "scrape_configs: [{job_name: hosts, file_sd_configs: [{files: [hosts.json, none.json]}]}]\n")
	tool("promtool", "check", "config", config)
	// This lists the targets, and scrapes none.
	if got := tool("promtool", "check", "service-discovery", "--timeout=2s", config, "hosts"); strings.Count(got, `"discoveredLabels"`) != 3 || !strings.Contains(got, `"instance": "r2-01`) {
		t.Errorf("Prometheus finds\n%s", got)
	}
}
