package lab

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
)

// IronicOptions adjusts an Ironic. The zero value gives one without authentication.
type IronicOptions struct {
	// ExtraConf is INI text that overrides ironic.conf.
	ExtraConf string
	// User and Password turn on HTTP basic authentication.
	User, Password string
	// ConductorGroups each get a conductor, beside that of the default group. They cannot be combined with User.
	ConductorGroups []string
}

// IronicServer is a real Ironic outside a test: in a TestMain or a benchmark program.
type IronicServer struct {
	// URL has no /v1 and no credentials.
	URL    string
	server *server
}

// NewIronic starts an Ironic with an empty database. The caller must Close it.
func NewIronic(opts IronicOptions) (*IronicServer, error) {
	const probe = `import importlib.util as u, sys; sys.exit(not (u.find_spec("ironic") and u.find_spec("bcrypt")))`
	if exec.Command("/usr/bin/python3", "-I", "-c", probe).Run() != nil {
		return nil, errors.New("this needs a real Ironic: apt-get install python3-ironic python3-bcrypt")
	}
	ports, err := freePorts(1)
	if err != nil {
		return nil, err
	}
	s, err := newServer("Ironic")
	if err != nil {
		return nil, err
	}
	url := fmt.Sprintf("http://127.0.0.1:%d", ports[0])
	s.ready = answersAt(url)
	if len(opts.ConductorGroups) > 0 {
		s.ready = hasConductors(url, 1+len(opts.ConductorGroups))
	}
	s.command = []string{"sh", s.path("ironic-up.sh"), s.path("state"), strconv.Itoa(ports[0])}
	s.env = []string{
		"IRONIC_USER=" + opts.User, "IRONIC_PASSWORD=" + opts.Password, "IRONIC_EXTRA_CONF=" + s.path("extra.conf"),
		"IRONIC_CONDUCTOR_GROUPS=" + strings.Join(opts.ConductorGroups, " "),
	}
	if err = os.WriteFile(s.path("extra.conf"), []byte(opts.ExtraConf), 0o600); err == nil {
		err = s.start()
	}
	if err != nil {
		return nil, errors.Join(err, s.close())
	}
	return &IronicServer{URL: url, server: s}, nil
}

// hasConductors makes the test of readiness for an Ironic whose API may answer before they register.
func hasConductors(url string, want int) func() error {
	return func() error {
		var driver struct{ Hosts []string }
		if err := callJSON(http.MethodGet, url+"/v1/drivers/redfish", nil, &driver, probeClient.Do); err != nil {
			return err
		}
		if len(driver.Hosts) != want {
			return fmt.Errorf("%d of %d conductors have registered", len(driver.Hosts), want)
		}
		return nil
	}
}

// Stop asks Ironic to stop, and kills it if it lingers.
func (i *IronicServer) Stop() { i.server.stop() }

// Kill ends Ironic as a crash would, leaving its reservations in the database.
func (i *IronicServer) Kill() { i.server.kill() }

// Start brings a stopped Ironic back, on the same port and database.
func (i *IronicServer) Start() error { return i.server.start() }

// EraseDatabase kills Ironic and starts it again with no nodes.
func (i *IronicServer) EraseDatabase() error {
	i.Kill()
	if err := os.RemoveAll(i.server.path("state")); err != nil {
		return err
	}
	return i.Start()
}

// DatabasePath names the SQLite file, so that a benchmark can clone rows instead of enrolling.
func (i *IronicServer) DatabasePath() string { return i.server.path("state", "ironic.sqlite") }

// Close kills Ironic and removes its files.
func (i *IronicServer) Close() error { return i.server.close() }

// Ironic is an IronicServer that lasts as long as one test, and fails it instead of returning errors.
type Ironic struct {
	*IronicServer
	t testing.TB
}

// StartIronic starts an Ironic with an empty database. If the test fails, it shows Ironic's log.
func StartIronic(t testing.TB, opts IronicOptions) *Ironic {
	t.Helper()
	i, err := NewIronic(opts)
	must(t, err)
	i.server.closeAfter(t)
	return &Ironic{IronicServer: i, t: t}
}

// Start brings a stopped Ironic back, on the same port and database.
func (i *Ironic) Start() {
	i.t.Helper()
	must(i.t, i.IronicServer.Start())
}

// EraseDatabase kills Ironic and starts it again with no nodes.
func (i *Ironic) EraseDatabase() {
	i.t.Helper()
	must(i.t, i.IronicServer.EraseDatabase())
}
