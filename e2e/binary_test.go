//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
)

// process is a running metalsync. It is killed when the test ends.
type process struct {
	t      *testing.T
	cmd    *exec.Cmd
	exited chan struct{}
	// dir has the output, as files so that it can be read while the process writes it.
	dir string
}

// startBinary runs metalsync with exactly these arguments.
func startBinary(t *testing.T, args ...string) *process {
	t.Helper()
	p := &process{t: t, cmd: exec.Command(binary, args...), exited: make(chan struct{}), dir: t.TempDir()}
	p.cmd.Stdout, p.cmd.Stderr = p.create("stdout"), p.create("stderr")
	must(t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.kill()
		if t.Failed() || os.Getenv("METALSYNC_SHOW") != "" {
			t.Logf("metalsync %s: %s\n%s%s", strings.Join(args, " "), p.cmd.ProcessState, p.stderr(), unlessJSON(p.stdout()))
		}
	})
	return p
}

func (p *process) create(name string) *os.File {
	file, err := os.Create(filepath.Join(p.dir, name))
	must(p.t, err)
	p.t.Cleanup(func() { file.Close() })
	return file
}

func (p *process) stdout() string { return readFile(p.t, filepath.Join(p.dir, "stdout")) }
func (p *process) stderr() string { return readFile(p.t, filepath.Join(p.dir, "stderr")) }

func unlessJSON(text string) string {
	if strings.HasPrefix(text, "{") {
		return ""
	}
	return text
}

// signal may be called from any goroutine, and so may kill, which returns once the process is gone.
func (p *process) signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

func (p *process) kill() {
	p.signal(os.Kill)
	<-p.exited
}

// wait returns what the process left when it ended. No output may hold the BMCs' password.
func (p *process) wait() result {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience + time.Minute):
		p.t.Fatalf("%s did not end", p.cmd)
	}
	r := result{t: p.t, code: p.cmd.ProcessState.ExitCode(), stdout: p.stdout(), stderr: p.stderr()}
	if strings.Contains(r.stdout+r.stderr, bmcPassword) {
		p.t.Errorf("%s printed a password", p.cmd)
	}
	return r
}

// killed is the exit code of a run that a signal ended.
const killed = -1

// result is one finished run.
type result struct {
	t              *testing.T
	code           int
	stdout, stderr string
}

// exits fails the test unless the run ended with one of these codes.
func (r result) exits(codes ...int) result {
	r.t.Helper()
	if !slices.Contains(codes, r.code) {
		r.t.Fatalf("exit code %d, want %v\n%s%s", r.code, codes, r.stderr, r.stdout)
	}
	return r
}

// report parses the output of plan or apply with -o json.
func (r result) report() report {
	r.t.Helper()
	parsed := report{t: r.t, code: r.code}
	if err := json.Unmarshal([]byte(r.stdout), &parsed.Report); err != nil {
		r.t.Fatalf("the output is no report: %v\n%s%s", err, r.stderr, r.stdout)
	}
	return parsed
}

type report struct {
	drift.Report
	t    *testing.T
	code int
}

// of returns a host's entry.
func (r report) of(h *host) *drift.HostReport {
	r.t.Helper()
	entry := r.Host(h.name)
	if entry == nil {
		r.t.Fatalf("%s is not in the report", h.name)
	}
	return entry
}

// expect fails the test unless the hosts have a verdict and reason, as in "in-sync" or "stuck clean-failed".
func (r report) expect(want string, hosts ...*host) report {
	r.t.Helper()
	for _, h := range hosts {
		entry := r.of(h)
		if got := strings.TrimSpace(fmt.Sprint(entry.Verdict, " ", entry.Reason)); got != want {
			text, _ := json.Marshal(entry)
			r.t.Fatalf("%s is %q, want %q\n%s", h.name, got, want, text)
		}
	}
	return r
}
