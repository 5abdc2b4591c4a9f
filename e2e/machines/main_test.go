//go:build e2e && machines && linux

package machines

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/lab/machines"
)

const (
	// patience is far more than anything takes, even on a crowded machine. Only a failing test waits that long.
	patience = 45 * time.Minute
	// noPowerSync keeps Ironic from undoing, at a time of its own, what a test does to a machine.
	noPowerSync = "[conductor]\nsync_power_state_interval = 0\n"
	// binaryVariable also hands the built metalsync to the copy of the tests in the namespace.
	binaryVariable = "METALSYNC_BIN"
)

// shared is the lab of the parallel tests. The first of them starts it, which is after the others have ended.
var shared struct {
	once sync.Once
	lab  *machines.Lab
	dir  string
	err  error
}

func TestMain(m *testing.M) {
	run := runTests
	if !machines.Isolated() {
		run = prepare
	}
	code, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// prepare does what needs the network, and then runs the tests where there is none.
func prepare(*testing.M) (int, error) {
	if err := machines.BuildImages(); err != nil {
		return 0, err
	}
	if os.Getenv(binaryVariable) != "" {
		return machines.Isolate()
	}
	dir, err := os.MkdirTemp("", "metalsync-machines-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "metalsync")
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", binary, "../../cmd/metalsync").CombinedOutput(); err != nil {
		return 0, fmt.Errorf("build metalsync: %w\n%s", err, out)
	}
	return machines.Isolate(binaryVariable + "=" + binary)
}

func runTests(m *testing.M) (int, error) {
	code := m.Run()
	if shared.lab == nil {
		return code, os.RemoveAll(shared.dir)
	}
	return code, errors.Join(shared.lab.Close(), os.RemoveAll(shared.dir))
}

// sharedLab makes the test a parallel one. By default, go test runs one of those for each core.
func sharedLab(t *testing.T) *machines.Lab {
	t.Helper()
	t.Parallel()
	shared.once.Do(func() {
		if shared.dir, shared.err = os.MkdirTemp("", "metalsync-machines-"); shared.err == nil {
			shared.lab, shared.err = machines.Start(shared.dir, noPowerSync)
		}
	})
	must(t, shared.err)
	return shared.lab
}

// ownLab is for a test that runs alone, because it changes Ironic's configuration or database.
func ownLab(t *testing.T, ironicConf string) *machines.Lab {
	t.Helper()
	lab, err := machines.Start(t.TempDir(), noPowerSync+ironicConf)
	must(t, err)
	t.Cleanup(func() { must(t, lab.Close()) })
	return lab
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually waits until a condition holds, and fails the test if it never does.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(500 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// flatten undoes the wrapping and aligning of text for people.
func flatten(text string) string { return strings.Join(strings.Fields(text), " ") }

func mentions(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(flatten(text), phrase) {
			t.Errorf("%q is missing from:\n%s", phrase, text)
		}
	}
}

func omits(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if strings.Contains(flatten(text), phrase) {
			t.Errorf("%q should not be in:\n%s", phrase, text)
		}
	}
}
