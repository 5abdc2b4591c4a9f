package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/gitrepo"
	"github.com/metalsync/metalsync/internal/sim"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFile(t testing.TB, path, text string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// output can be read while a command writes it.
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

// result is one finished command.
type result struct {
	t              *testing.T
	args           []string
	code           int
	stdout, stderr string
}

func run(t *testing.T, args ...string) result {
	var stdout, stderr output
	code := runWith(t.Context(), &stdout, &stderr, args)
	return result{t, args, code, stdout.String(), stderr.String()}
}

// start runs a command until stop interrupts it.
func start(t *testing.T, args ...string) (stdout *output, stop func() result) {
	ctx, interrupt := context.WithCancel(t.Context())
	stdout, stderr, code := &output{}, &output{}, make(chan int, 1)
	go func() { code <- runWith(ctx, stdout, stderr, args) }()
	stop = sync.OnceValue(func() result {
		interrupt()
		exit := <-code
		return result{t, args, exit, stdout.String(), stderr.String()}
	})
	t.Cleanup(func() { stop() })
	return stdout, stop
}

func runWith(ctx context.Context, stdout, stderr *output, args []string) int {
	root := newRoot()
	// With nil, cobra would read the test binary's own arguments.
	root.SetArgs(append([]string{}, args...))
	root.SetOut(stdout)
	root.SetErr(stderr)
	return execute(ctx, root)
}

func (r result) exits(code int) result {
	r.t.Helper()
	if r.code != code {
		r.t.Fatalf("%q: exit code %d, want %d\n%s%s", r.args, r.code, code, r.stderr, r.stdout)
	}
	return r
}

func (r result) prints(texts ...string) result { r.t.Helper(); return r.holds(r.stdout, texts) }
func (r result) logs(texts ...string) result   { r.t.Helper(); return r.holds(r.stderr, texts) }

func (r result) holds(output string, texts []string) result {
	r.t.Helper()
	for _, text := range texts {
		if !strings.Contains(output, text) {
			r.t.Errorf("%q: no %q in\n%s", r.args, text, output)
		}
	}
	return r
}

// fails expects exit code 1, a message, and no result.
func (r result) fails(texts ...string) {
	r.t.Helper()
	r.exits(1).logs(texts...)
	if r.stdout != "" {
		r.t.Errorf("%q failed, yet printed\n%s", r.args, r.stdout)
	}
}

func (r result) decode(into any) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.stdout), into); err != nil {
		r.t.Fatalf("%q: %v\n%s%s", r.args, err, r.stderr, r.stdout)
	}
}

func (r result) report() *drift.Report {
	r.t.Helper()
	var report drift.Report
	r.decode(&report)
	return &report
}

// site is a configuration, a repository, and a simulator on loopback.
type site struct {
	t      *testing.T
	dir    string
	fleet  *sim.Fleet
	ironic *sim.Ironic
	repo   *gitrepo.Repo
	// settings are the configuration's values by top-level key, in YAML's flow style.
	settings map[string]string
	// pushed holds the text of every file that the operator has committed.
	pushed map[string]bool
}

func newSite(t *testing.T, options sim.IronicOptions) *site {
	s := &site{t: t, dir: t.TempDir(), fleet: sim.NewFleet(time.Now), pushed: map[string]bool{}}
	s.ironic = sim.NewIronic(s.fleet, options)
	t.Cleanup(s.fleet.Close)
	must(t, s.ironic.Listen())
	must(t, s.fleet.Images().Listen())
	must(t, gitrepo.InitBare(s.path("fleet.git"), "main"))
	var err error
	s.repo, err = gitrepo.Open(gitrepo.Options{URL: s.path("fleet.git")})
	must(t, err)
	s.write("secrets/bmc/username", "admin")
	s.write("secrets/bmc/password", "sim-bmc-secret")
	s.settings = map[string]string{
		"site": "lab", "git": "{url: fleet.git, path: hosts}", "secrets": "{dir: secrets}", "bmc": "{allow: [127.0.0.1]}",
		"ironic": fmt.Sprintf("{url: %q, driverInfo: {deploy_iso: %q}}", s.ironic.URL(), s.fleet.Images().DeployISO()),
	}
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) write(name, text string) string { return writeFile(s.t, s.path(name), text) }

// args writes the configuration, and returns a command line that names it.
func (s *site) args(command string, more ...string) []string {
	var text strings.Builder
	for key, value := range s.settings {
		fmt.Fprintf(&text, "%s: %s\n", key, value)
	}
	return append([]string{command, "-c", s.write("metalsync.yaml", text.String())}, more...)
}

func (s *site) run(command string, more ...string) result {
	return run(s.t, s.args(command, more...)...)
}

func (s *site) machine(spec sim.MachineSpec) *sim.Machine {
	m := s.fleet.Add(spec)
	must(s.t, m.Listen())
	return m
}

func hostDocument(name, address string, spec ...string) string {
	return fmt.Sprintf("apiVersion: metalsync/v1\nkind: Host\nmetadata: {name: %s}\nspec:\n  bmc: {address: %q, credentialsName: bmc}\n  %s\n",
		name, address, strings.Join(spec, "\n  "))
}

// declare writes a machine's host to the operator's directory, with some lines of its spec.
func (s *site) declare(m *sim.Machine, spec ...string) {
	spec = append([]string{fmt.Sprintf("bootMACAddress: %q", m.State().MACs[0])}, spec...)
	s.write("hosts/"+m.Name()+".yaml", hostDocument(m.Name(), m.Address(), spec...))
}

func (s *site) image(name string) string {
	images := s.fleet.Images()
	return fmt.Sprintf("image: {url: %q, checksum: %s}", images.URL(name), images.Checksum(name))
}

// deployed returns the machine of a host that an apply has made active.
func (s *site) deployed(name string) *sim.Machine {
	s.t.Helper()
	m := s.machine(sim.MachineSpec{Name: name})
	s.declare(m, "online: true", s.image("v1.qcow2"))
	s.commit()
	s.run("apply").exits(0)
	return m
}

func (s *site) refs() map[string]string {
	refs, err := s.repo.Refs(s.t.Context())
	must(s.t, err)
	return refs
}

func (s *site) commit() { s.push("refs/heads/main") }

// push commits the operator's directory on top of main, to a ref.
func (s *site) push(ref string) string {
	s.t.Helper()
	entries, err := os.ReadDir(s.path("hosts"))
	must(s.t, err)
	files := map[string][]byte{}
	for _, entry := range entries {
		name := "hosts/" + entry.Name()
		files[name] = []byte(readFile(s.t, s.path(name)))
		s.pushed[string(files[name])] = true
	}
	refs := s.refs()
	commit, err := s.repo.Commit(gitrepo.Commit{Parent: refs["refs/heads/main"], Files: files, Replace: []string{"."}, Message: "Change the fleet"})
	must(s.t, err)
	must(s.t, s.repo.Push(s.t.Context(), ref, refs[ref], commit))
	return commit
}

// writesNothing fails the test if a call changes Git, or asks Ironic or a BMC for a change.
func (s *site) writesNothing(call func()) {
	s.t.Helper()
	state := func() string {
		writes := len(s.ironic.Writes())
		for _, m := range s.fleet.Machines() {
			writes += m.State().Writes
		}
		return fmt.Sprint(writes, " writes, ", s.refs())
	}
	before := state()
	call()
	if state() != before {
		s.t.Errorf("it went from %s to %s", before, state())
	}
}
