//go:build e2e

package e2e

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/lab"
)

const (
	// testsAtOnce is above go test's default, because these tests mostly wait.
	testsAtOnce = "8"
	// patience is far more than anything takes. Only a failing test waits that long.
	patience = 8 * time.Minute
	// noPowerSync keeps Ironic from undoing, at a time of its own, what a test does to a machine.
	noPowerSync = "[conductor]\nsync_power_state_interval = 0\n"
)

// binary is the path of the built metalsync.
var binary string

// shared is the Ironic of every site that does not ask for its own. The first such site starts it.
var shared struct {
	once   sync.Once
	ironic *lab.IronicServer
	err    error
}

func TestMain(m *testing.M) {
	if err := runTests(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runTests(m *testing.M) error {
	// The command line is parsed later, so -parallel still wins.
	if err := flag.Set("test.parallel", testsAtOnce); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "metalsync-e2e-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	binary = os.Getenv("METALSYNC_BIN")
	if binary == "" {
		binary = filepath.Join(dir, "metalsync")
		if out, err := exec.Command("go", "build", "-buildvcs=false", "-o", binary, "../cmd/metalsync").CombinedOutput(); err != nil {
			return fmt.Errorf("build metalsync: %w\n%s", err, out)
		}
	}
	// The testing package keeps the result, and exits with it when TestMain returns.
	m.Run()
	if shared.ironic != nil {
		return shared.ironic.Close()
	}
	return nil
}

func sharedIronic(t *testing.T) *lab.IronicServer {
	t.Helper()
	shared.once.Do(func() { shared.ironic, shared.err = lab.NewIronic(lab.IronicOptions{ExtraConf: noPowerSync}) })
	must(t, shared.err)
	return shared.ironic
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

// eventually waits until a condition holds, and fails the test if it never does.
func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(250 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
