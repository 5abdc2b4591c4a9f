package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// alone gives a test no other program, and a directory for temporary files that it must leave empty.
func alone(t *testing.T) {
	tmp := t.TempDir()
	t.Setenv("TMPDIR", tmp)
	t.Setenv("PATH", "")
	t.Cleanup(func() {
		if left, _ := os.ReadDir(tmp); len(left) > 0 {
			t.Errorf("left %v", left)
		}
	})
}

func TestDemoTellsItsStoryAndHandsOverAWorkingSite(t *testing.T) {
	alone(t)
	stdout, stop := start(t, "demo", "--keep")
	eventually(t, "the demo hands over", func() bool { return strings.Contains(stdout.String(), "Ironic is at") })
	clone := regexp.MustCompile(`\scd '?([^'\n]+)`).FindStringSubmatch(stdout.String())[1]
	config, host := filepath.Join(clone, "../metalsync.yaml"), filepath.Join(clone, "hosts/web-1.yaml")
	run(t, "plan", "-c", config).exits(0)
	writeFile(t, host, strings.Replace(readFile(t, host), "online: true", "online: false", 1))
	run(t, "plan", "-c", config, "--dir", clone).exits(2).prints("power-off")
	stop().exits(0).prints("web-1 has drifted", "DIMM A1 (serial 2E67A642)", "db-1 is blocked: wipe-not-granted", "edge-1 is stuck: overdue", "cp-1 is stuck: clean-failed", "not wiped")
}

func TestInterruptedDemoFailsAndCleansUp(t *testing.T) {
	alone(t)
	stdout, stop := start(t, "demo")
	eventually(t, "the demo has begun", func() bool { return strings.Contains(stdout.String(), "$ metalsync apply") })
	stop().exits(1).logs("interrupted")
}
