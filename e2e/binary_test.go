//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
)

// process is a running metalsync. It is killed when the test ends.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr output
	exited         chan struct{}
}

// output can be read while the process writes it.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// startBinary runs metalsync with exactly these arguments.
func startBinary(t *testing.T, args ...string) *process {
	t.Helper()
	p := &process{t: t, cmd: exec.Command(binary, args...), exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.WaitDelay = &p.stdout, &p.stderr, time.Second
	must(t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		if p.kill(); t.Failed() || os.Getenv("METALSYNC_SHOW") != "" {
			t.Logf("metalsync %s: %s\n%s%s", strings.Join(args, " "), p.cmd.ProcessState, &p.stderr, unlessJSON(p.stdout.String()))
		}
	})
	return p
}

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
	r := result{t: p.t, code: p.cmd.ProcessState.ExitCode(), stdout: p.stdout.String(), stderr: p.stderr.String()}
	if strings.Contains(r.stdout+r.stderr, bmcPassword) {
		p.t.Errorf("%s printed a password", p.cmd)
	}
	return r
}

// result is one finished run. Its code is -1 if a signal ended it.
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

// start begins a command with the site's configuration. It commits nothing, and nor does run.
func (s *site) start(command string, args ...string) *process {
	s.t.Helper()
	return startBinary(s.t, append([]string{command, "-c", s.configFile()}, args...)...)
}

func (s *site) run(command string, args ...string) result {
	s.t.Helper()
	return s.start(command, args...).wait()
}

// plan commits, and plans.
func (s *site) plan() report {
	s.t.Helper()
	s.commit()
	return s.run("plan", "-o", "json").exits(0, 2).report()
}

// apply commits, and applies until nothing more can be done.
func (s *site) apply() report { s.t.Helper(); return s.applyFor(patience) }

func (s *site) applyFor(timeout time.Duration) report {
	s.t.Helper()
	s.commit()
	return s.run("apply", "-o", "json", "--timeout", timeout.String()).exits(0, 2).report()
}

// converge applies, and fails the test unless every host is then in sync.
func (s *site) converge() report {
	s.t.Helper()
	r := s.apply().expect("in-sync", s.hosts...)
	if r.code != 0 {
		s.t.Fatalf("every host is in sync, yet the exit code is %d: %+v", r.code, r.Report)
	}
	return r
}

// grant adds to the site's files a grant for these hosts as they are now declared, or with none
// for all that wait for one. It returns the document, which the next commit holds.
func (s *site) grant(hosts ...*host) string {
	s.t.Helper()
	args := []string{"--dir", s.writeInventory()}
	for _, h := range hosts {
		args = append(args, h.name)
	}
	if len(hosts) == 0 {
		args = append(args, "--all")
	}
	document := s.run("grant", args...).exits(0).stdout
	if document == "" {
		s.t.Fatal("no host waits for a grant")
	}
	s.files[fmt.Sprintf("hosts/grant-%d.yaml", len(s.files))] = document
	return document
}

// writesNothing fails the test if, during a call, the agent writes to Ironic or Git.
func (s *site) writesNothing(call func()) {
	s.t.Helper()
	writes, refs := len(s.proxy.writes()), s.refs()
	call()
	if extra := s.proxy.writes()[writes:]; len(extra) > 0 {
		s.t.Fatalf("Ironic was sent %q, the first being %s", extra, extra[0].body)
	}
	if s.refs() != refs {
		s.t.Fatalf("Git was written to:\n%s", s.git("show", s.fetchStatus()))
	}
}

// quiet ends a story: one more apply must write nothing.
func (s *site) quiet() report {
	s.t.Helper()
	s.commit()
	var last report
	s.writesNothing(func() { last = s.apply() })
	return last
}
