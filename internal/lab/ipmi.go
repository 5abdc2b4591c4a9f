package lab

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// IPMI is one BMC of OpenIPMI's simulator, which lasts as long as one test. Nothing boots behind it.
type IPMI struct {
	// Address is the host and UDP port.
	Address        string
	User, Password string

	server *server
	t      testing.TB
}

// StartIPMI starts a BMC whose machine is off. An Ironic needs EnableIPMI to drive it.
func StartIPMI(t testing.TB) *IPMI {
	t.Helper()
	s, err := newServer("IPMI")
	must(t, err)
	s.closeAfter(t)
	enter, err := s.enterTree("trixie")
	must(t, err)
	socket, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	port := strconv.Itoa(socket.LocalAddr().(*net.UDPAddr).Port)
	must(t, socket.Close())

	b := &IPMI{Address: "127.0.0.1:" + port, User: "operator", Password: "s3cret-Bmc-Pw", server: s, t: t}
	s.command = slices.Concat(enter, []string{"sh", s.path("ipmi-up.sh"), s.path("state"), port, b.User, b.Password})
	probe := slices.Concat(enter, strings.Fields("ipmitool -I lanplus -C 3 -N 1 -R 1 -H 127.0.0.1"),
		[]string{"-p", port, "-U", b.User, "-P", b.Password, "power", "status"})
	s.ready = func() error {
		if out, err := exec.Command(probe[0], probe[1:]...).CombinedOutput(); err != nil {
			return fmt.Errorf("ipmitool: %w: %s", err, out)
		}
		return nil
	}
	must(t, s.start())
	return b
}

// On reports whether the machine has power.
func (b *IPMI) On() bool {
	b.t.Helper()
	return readLine(b.t, b.server.path("state", "power")) == "1"
}

// Changes lists what has been set over IPMI, oldest first: "boot pxe", "power 1", "shutdown 1".
func (b *IPMI) Changes() []string {
	b.t.Helper()
	text, err := os.ReadFile(b.server.path("state", "changes"))
	must(b.t, err)
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
}
