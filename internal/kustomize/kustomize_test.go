package kustomize

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/metalsync/metalsync/internal/yamldoc"
)

// This stands for a package of the importing program that prints before our init runs.
var _ = func() (err error) {
	if os.Getenv(childVariable) != "" {
		_, err = fmt.Print("starting\nstill starting")
	}
	return err
}()

func newRunner(t *testing.T) *Runner {
	r := &Runner{Timeout: time.Hour, Memory: 32 << 20}
	t.Cleanup(r.Close)
	return r
}

func input(settings string) Input {
	return Input{Dir: "/", Dirs: map[string]string{"/": "/"}, Files: map[string][]byte{
		"/kustomization.yaml": []byte("resources: [a.yaml]\n" + settings),
		"/a.yaml":             []byte("{apiVersion: v1, kind: Thing, metadata: {name: a}, spec: {b: c}}"),
	}}
}

// endless has two bases at each level, which takes hours and little memory.
func endless() Input {
	in := input("")
	in.Files["/a.yaml"] = nil
	dir := "/"
	for range 40 {
		in.Files[filepath.Join(dir, "kustomization.yaml")] = []byte("resources: [d, d]")
		dir = filepath.Join(dir, "d")
		in.Dirs[dir] = dir
	}
	in.Files[dir+"/kustomization.yaml"] = []byte("namePrefix: x")
	return in
}

func mustRender(t *testing.T, r *Runner) {
	t.Helper()
	documents, err := r.Build(input("namePrefix: p-"), new(Spent))
	if err != nil || len(documents) != 1 || yamldoc.Scalar(documents[0], "metadata", "name") != "p-a" {
		t.Fatalf("got %d documents, %v", len(documents), err)
	}
}

func TestBuildsShareOneChild(t *testing.T) {
	r := newRunner(t)
	mustRender(t, r)
	first := r.child
	if _, err := r.Build(input("patches: [{path: absent.yaml}]"), new(Spent)); err == nil {
		t.Error("an absent file was read")
	}
	mustRender(t, r)
	if r.child != first {
		t.Error("a second child was started")
	}
	r.Close()
	if first.cmd.ProcessState == nil {
		t.Error("the child was left running")
	}
}

func TestALimitEndsTheChildAndNotTheRunner(t *testing.T) {
	copies := "patches:\n"
	for i := range 40 {
		copies += fmt.Sprintf("- {target: {name: a}, patch: '[{\"op\": \"copy\", \"from\": \"/spec\", \"path\": \"/spec/k%d\"}]'}\n", i)
	}
	for want, c := range map[Stopped]struct {
		in    Input
		spent Spent
	}{
		"it needs more than 32 MiB of memory": {in: input(copies)},
		"it takes longer than 1h0m0s":         {endless(), Spent{time: time.Hour - time.Second/10}},
	} {
		r := newRunner(t)
		mustRender(t, r)
		child := r.child
		if _, err := r.Build(c.in, &c.spent); !errors.Is(err, want) || child.cmd.ProcessState == nil {
			t.Errorf("got %v and a child in state %v, want %q", err, child.cmd.ProcessState, want)
		}
		mustRender(t, r)
	}
}

func TestTheBuildsOfOneKustomizationShareItsLimits(t *testing.T) {
	r, spent := newRunner(t), Spent{output: maxOutput - 600}
	if _, err := r.Build(input(""), &spent); err != nil || spent.time == 0 {
		t.Fatalf("got %v after %s", err, spent.time)
	}
	if _, err := r.Build(input(""), &spent); !errors.Is(err, Stopped("it renders more than 128 MiB")) {
		t.Errorf("got %v", err)
	}
}

func TestAKilledChildIsNotTheFaultOfTheFiles(t *testing.T) {
	r := newRunner(t)
	mustRender(t, r)
	r.child.kill()
	if _, err := r.Build(input(""), new(Spent)); !errors.Is(err, ErrProcess) {
		t.Errorf("got %v", err)
	}
	mustRender(t, r)
}

func TestTheChildEndsWithItsParent(t *testing.T) {
	r := newRunner(t)
	mustRender(t, r)
	if err := r.child.requests.Encode(request{Input: endless()}); err != nil {
		t.Fatal(err)
	}
	r.child.input.Close() // as the system does when the parent dies
	if _ = r.child.cmd.Wait(); r.child.cmd.ProcessState.ExitCode() != 1 {
		t.Errorf("it ended with %s", r.child.cmd.ProcessState)
	}
}

func TestTheChildHasOnlyWhatItIsHanded(t *testing.T) {
	t.Setenv("TOKEN", "secret")
	onDisk := filepath.Join(t.TempDir(), "password")
	if err := os.WriteFile(onDisk, []byte("secret"), 0o600); err != nil {
		t.Fatal(err)
	}
	r := newRunner(t)
	_, err := r.Build(input(fmt.Sprintf("secretGenerator: [{name: s, files: [%q]}]", onDisk)), new(Spent))
	if err == nil || errors.Is(err, ErrProcess) {
		t.Fatalf("a file on disk gave %v", err)
	}
	if runtime.GOOS != "linux" {
		return
	}
	environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", r.child.cmd.Process.Pid))
	if got := string(environment); !strings.HasPrefix(got, childVariable) || strings.Count(got, "=") != 1 {
		t.Errorf("it has %d variables", strings.Count(got, "="))
	}
	limits, _ := os.ReadFile(fmt.Sprintf("/proc/%d/limits", r.child.cmd.Process.Pid))
	if !regexp.MustCompile(`Max open files +0 +0`).Match(limits) {
		t.Errorf("it may open files:\n%s", limits)
	}
}
