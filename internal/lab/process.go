// Package lab starts a real Ironic, MariaDB, Keystone, IPMI simulator, Gitea or Kubernetes API on free
// loopback ports, for tests and benchmarks. Each server has a directory of its own, and dies with the process
// that started it.
package lab

import (
	"embed"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

//go:embed *.sh *.py *.conf
var scripts embed.FS

const (
	startTimeout = 3 * time.Minute
	// stopGrace is short because Ironic takes a minute to stop while a BMC keeps a worker waiting.
	stopGrace    = 10 * time.Second
	pollInterval = 100 * time.Millisecond
	logTailLines = 60
)

// lifeline runs its arguments, and kills the process group when standard input closes. A test
// that panics or times out runs no cleanup, but the kernel still closes its end of the pipe.
const lifeline = `exec 3<&0; { read -r _ <&3; kill -s KILL 0; } & exec "$@" </dev/null 3<&-`

// server is a process that can be started again in the same directory.
type server struct {
	name    string
	dir     string
	command []string
	env     []string
	// ready returns nil once the server is fit for use.
	ready func() error

	process *os.Process
	exited  chan struct{}
}

// newServer makes the directory, with the scripts in it. Gitea may run as another user, who
// could not enter a testing.TB's TempDir.
func newServer(name string) (*server, error) {
	dir, err := os.MkdirTemp("", "metalsync-"+strings.ToLower(name)+"-")
	if err != nil {
		return nil, err
	}
	s := &server{name: name, dir: dir}
	if err := errors.Join(os.Chmod(dir, 0o711), os.CopyFS(dir, scripts)); err != nil {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

func (s *server) path(elem ...string) string {
	return filepath.Join(s.dir, filepath.Join(elem...))
}

// start returns once the server answers.
func (s *server) start() error {
	if s.process != nil {
		return fmt.Errorf("%s is already running", s.name)
	}
	log, err := os.OpenFile(s.path("log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()

	cmd := exec.Command("sh", append([]string{"-c", lifeline, "sh"}, s.command...)...)
	cmd.Env = append(os.Environ(), s.env...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err := cmd.StdinPipe(); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	s.process, s.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	if err := s.awaitReady(); err != nil {
		s.kill()
		return fmt.Errorf("%s did not start: %w\n%s", s.name, err, s.logTail())
	}
	return nil
}

func (s *server) awaitReady() error {
	deadline := time.After(startTimeout)
	for {
		err := s.ready()
		if err == nil {
			return nil
		}
		select {
		case <-s.exited:
			return errors.New("it exited")
		case <-deadline:
			return fmt.Errorf("it is not ready after %s: %w", startTimeout, err)
		case <-time.After(pollInterval):
		}
	}
}

var probeClient = &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

// answersAt makes the test of readiness for a server that needs no credentials.
func answersAt(url string) func() error {
	return func() error { return CallJSON(http.MethodGet, url, nil, nil, probeClient.Do) }
}

func (s *server) stop() {
	if s.process == nil {
		return
	}
	_ = s.process.Signal(syscall.SIGTERM)
	select {
	case <-s.exited:
	case <-time.After(stopGrace):
	}
	s.kill()
}

func (s *server) kill() {
	if s.process == nil {
		return
	}
	select {
	case <-s.exited: // The lifeline has killed the group, whose number may be another's by now.
	default:
		_ = syscall.Kill(-s.process.Pid, syscall.SIGKILL)
		<-s.exited
	}
	s.process = nil
}

func (s *server) close() error {
	s.kill()
	return os.RemoveAll(s.dir)
}

func (s *server) logTail() string {
	text, err := os.ReadFile(s.path("log"))
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return strings.Join(lines[max(0, len(lines)-logTailLines):], "\n")
}

// freePorts holds every port until it has them all, so that they differ.
func freePorts(count int) ([]int, error) {
	ports := make([]int, count)
	for i := range ports {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		ports[i] = listener.Addr().(*net.TCPAddr).Port
	}
	return ports, nil
}

// closeAfter ties the server's life to the test's.
func (s *server) closeAfter(t testing.TB) {
	t.Cleanup(func() {
		s.showLogIfFailed(t)
		must(t, s.close())
	})
}

func (s *server) showLogIfFailed(t testing.TB) {
	if t.Failed() {
		t.Logf("end of %s's log:\n%s", s.name, s.logTail())
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
