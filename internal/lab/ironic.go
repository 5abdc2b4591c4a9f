package lab

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// EnableIPMI is ExtraConf that adds the ipmi driver and network boot. That makes ipxe the default
// boot interface of redfish too.
const EnableIPMI = `[DEFAULT]
enabled_hardware_types = fake-hardware,redfish,ipmi
enabled_boot_interfaces = fake,redfish-virtual-media,ipxe,pxe
enabled_management_interfaces = fake,redfish,ipmitool
enabled_power_interfaces = fake,redfish,ipmitool
`

// agentInspection is an interface that 21.4 lacks, and would not start with.
const agentInspection = "[DEFAULT]\nenabled_inspect_interfaces = no-inspect,fake,redfish,agent\n"

// IronicOptions adjusts an Ironic. The zero value gives one without authentication.
type IronicOptions struct {
	// Release is ChosenRelease if empty.
	Release Release
	// ExtraConf is INI text that overrides ironic.conf. In it, @DIR@ stands for StateDir.
	ExtraConf string
	// User and Password turn on HTTP basic authentication.
	User, Password string
	// ConductorGroups each get a conductor, beside that of the default group. They cannot be combined with User.
	ConductorGroups []string
	// SelfParentBug leaves Ironic 29 as Debian ships it: any PATCH makes a node its own parent, and no flash ends.
	SelfParentBug bool
	// Port is a free one if zero.
	Port int
}

// IronicServer is a real Ironic outside a test: in a TestMain or a benchmark program.
type IronicServer struct {
	// URL has no /v1 and no credentials.
	URL     string
	Release Release
	// Microversion is the newest that it serves: 96 stands for 1.96.
	Microversion int

	server *server
	// enter is put before a command, to run it where Ironic runs.
	enter []string
}

// NewIronic starts an Ironic with an empty database. The caller must Close it.
func NewIronic(opts IronicOptions) (*IronicServer, error) {
	i, err := prepareIronic(opts)
	if err != nil {
		return nil, err
	}
	if err := i.Start(); err != nil {
		return nil, errors.Join(err, i.Close())
	}
	return i, nil
}

func prepareIronic(opts IronicOptions) (*IronicServer, error) {
	opts.Release = cmp.Or(opts.Release, ChosenRelease())
	if opts.Port == 0 {
		ports, err := freePorts(1)
		if err != nil {
			return nil, err
		}
		opts.Port = ports[0]
	}
	s, err := newServer("Ironic")
	if err != nil {
		return nil, err
	}
	i := &IronicServer{URL: fmt.Sprintf("http://127.0.0.1:%d", opts.Port), Release: opts.Release, server: s}
	if err := i.configure(opts); err != nil {
		return nil, errors.Join(err, s.close())
	}
	return i, nil
}

func (i *IronicServer) configure(opts IronicOptions) (err error) {
	s := i.server
	if i.enter, err = s.enterRelease(opts.Release); err != nil {
		return err
	}
	s.ready = func() error { return i.probe(len(opts.ConductorGroups)) }
	s.command = slices.Concat(i.enter, []string{"sh", s.path("ironic-up.sh"), i.StateDir(), strconv.Itoa(opts.Port)})
	s.env = []string{
		"IRONIC_USER=" + opts.User, "IRONIC_PASSWORD=" + opts.Password, "IRONIC_EXTRA_CONF=" + s.path("extra.conf"),
		"IRONIC_CONDUCTOR_GROUPS=" + strings.Join(opts.ConductorGroups, " "),
	}
	if opts.Release == Ironic29 && !opts.SelfParentBug {
		s.env = append(s.env, "IRONIC_MEND_DEBIAN_13=1")
	}
	conf := strings.ReplaceAll(opts.ExtraConf, "@DIR@", i.StateDir())
	if opts.Release != Ironic21 {
		conf = agentInspection + conf
	}
	return os.WriteFile(s.path("extra.conf"), []byte(conf), 0o600)
}

// probe learns the microversion. It also waits for the groups' conductors, since the API may
// answer before they register.
func (i *IronicServer) probe(groups int) error {
	var root struct {
		Default struct{ Version string } `json:"default_version"`
	}
	if err := CallJSON(http.MethodGet, i.URL, nil, &root, probeClient.Do); err != nil {
		return err
	}
	// Tests may be reading it during a restart.
	if i.Microversion == 0 {
		if _, err := fmt.Sscanf(root.Default.Version, "1.%d", &i.Microversion); err != nil {
			return fmt.Errorf("API version %q: %w", root.Default.Version, err)
		}
	}
	if groups == 0 {
		return nil
	}
	var driver struct{ Hosts []string }
	if err := CallJSON(http.MethodGet, i.URL+"/v1/drivers/redfish", nil, &driver, probeClient.Do); err != nil {
		return err
	}
	if len(driver.Hosts) != 1+groups {
		return fmt.Errorf("%d of %d conductors have registered", len(driver.Hosts), 1+groups)
	}
	return nil
}

// Stop asks Ironic to stop, and kills it if it lingers.
func (i *IronicServer) Stop() { i.server.stop() }

// Kill ends Ironic as a crash would, leaving its reservations in the database.
func (i *IronicServer) Kill() { i.server.kill() }

// KillConductor ends the conductor of one of the ConductorGroups, as a crash would.
func (i *IronicServer) KillConductor(group string) error {
	text, err := os.ReadFile(i.server.path("state", "group-"+group+".pid"))
	if err != nil {
		return err
	}
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil {
		return err
	}
	return syscall.Kill(pid, syscall.SIGKILL)
}

// Start brings a stopped Ironic back, on the same port and database.
func (i *IronicServer) Start() error { return i.server.start() }

// EraseDatabase kills Ironic and starts it again with no nodes.
func (i *IronicServer) EraseDatabase() error {
	i.Kill()
	if err := os.RemoveAll(i.StateDir()); err != nil {
		return err
	}
	return i.Start()
}

// BackUpDatabase copies the database of a running or stopped Ironic, for RestoreDatabase.
func (i *IronicServer) BackUpDatabase() ([]byte, error) {
	const script = `import sqlite3, sys; sqlite3.connect(sys.argv[1]).backup(sqlite3.connect(sys.argv[2]))`
	backup := i.server.path("backup.sqlite")
	defer os.Remove(backup)
	command := slices.Concat(i.enter, []string{"/usr/bin/python3", "-c", script, i.DatabasePath(), backup})
	if out, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("back up Ironic's database: %w\n%s", err, out)
	}
	return os.ReadFile(backup)
}

// RestoreDatabase kills Ironic and starts it again with what BackUpDatabase returned.
func (i *IronicServer) RestoreDatabase(backup []byte) error {
	i.Kill()
	path := i.DatabasePath()
	if err := errors.Join(os.RemoveAll(path), os.RemoveAll(path+"-wal"), os.RemoveAll(path+"-shm")); err != nil {
		return err
	}
	if err := os.WriteFile(path, backup, 0o600); err != nil {
		return err
	}
	return i.Start()
}

// StateDir holds the database, and http/, where Ironic puts what it wants served.
func (i *IronicServer) StateDir() string { return i.server.path("state") }

// LogPath names the file that has all of Ironic's output.
func (i *IronicServer) LogPath() string { return i.server.path("log") }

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
