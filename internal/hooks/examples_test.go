//go:build e2e

package hooks

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// standInKubectl returns a way to list kubectl's runs. The examples use the real jq.
func standInKubectl(t *testing.T, body string) func() []string {
	dir := t.TempDir()
	path := filepath.Join(dir, "kubectl")
	if err := os.WriteFile(path, []byte("#!/bin/sh\necho \"$*\" >>\"$0.runs\"\n"+body), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	t.Setenv("POLL_SECONDS", "0")
	return func() []string {
		data, _ := os.ReadFile(path + ".runs")
		return strings.Split(strings.TrimSpace(string(data)), "\n")
	}
}

func payload(name string, labels map[string]string) any {
	return map[string]any{"host": map[string]any{"name": name, "labels": labels}}
}

func TestDrainExample(t *testing.T) {
	runs := standInKubectl(t, `[ "$2" != node/stuck ] || { echo "cannot evict pod" >&2; exit 1; }`)
	hook := Hook{Command: []string{"../../examples/hooks/drain-node.sh", "--force"}}
	wantError(t, hook.Run(t.Context(), payload("metal3~r1-01", nil)), "")
	wantError(t, hook.Run(t.Context(), payload("r1-02", map[string]string{"kubernetes.io/hostname": "--all"})), "")
	if got := strings.Join(runs(), "; "); got != "drain node/r1-01 --ignore-daemonsets --force; drain node/--all --ignore-daemonsets --force" {
		t.Errorf("ran %s", got)
	}
	wantError(t, hook.Run(t.Context(), payload("stuck", nil)), "cannot evict pod")
}

func TestHealthExampleUncordonsOnlyOnceReady(t *testing.T) {
	runs := standInKubectl(t, `case $(grep -c . "$0.runs") in 1) exit 1 ;; 2) printf Unknown ;; 3) printf False ;; 4) printf True ;; esac`)
	wantError(t, Hook{Command: []string{"../../examples/hooks/wait-ready.sh"}}.Run(t.Context(), payload("r1-01", nil)), "")
	if got := runs(); len(got) != 5 || !strings.HasPrefix(got[3], "get node/r1-01 ") || got[4] != "uncordon node/r1-01" {
		t.Errorf("ran %q", got)
	}
}
