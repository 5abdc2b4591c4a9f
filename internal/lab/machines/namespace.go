//go:build linux

package machines

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
)

const (
	// hostIP is the lab's end of the bridge, from a range kept for documentation. images/agent-init knows the range.
	hostIP = "192.0.2.1"
	bridge = "lab"
	// isolated is set for the copy of the program that Isolate starts.
	isolated = "METALSYNC_LAB_ISOLATED"
)

// Isolated reports whether this process is in the namespace that Isolate made.
func Isolated() bool { return os.Getenv(isolated) != "" }

// Isolate runs this program again, with more variables, in a network namespace that leads nowhere,
// and returns its exit code.
func Isolate(env ...string) (int, error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	cmd := exec.Command(self, os.Args[1:]...)
	cmd.Env = append(append(os.Environ(), env...), isolated+"=1")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGTERM}
	// Pdeathsig follows the thread, not the process.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// The terminal interrupts the copy too, which decides what that means.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	if err := cmd.Run(); cmd.ProcessState == nil {
		return 0, fmt.Errorf("enter a network namespace: %w", err)
	}
	return cmd.ProcessState.ExitCode(), nil
}

// makeBridge refuses a namespace with any other link, since nothing in the lab asks for a login.
func (l *Lab) makeBridge() error {
	links, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, link := range links {
		// A loaded tunnel module puts a link in every namespace, which stays down.
		if link.Flags&net.FlagLoopback == 0 && link.Flags&net.FlagUp != 0 {
			return fmt.Errorf("the lab needs a network namespace to itself, and this one has the link %s", link.Name)
		}
	}
	if err := ip("link set lo up"); err != nil {
		return err
	}
	return l.addLink(bridge, "link add "+bridge+" type bridge", "address add "+hostIP+"/24 dev "+bridge)
}

func (l *Lab) makeTap(name string) error {
	return l.addLink(name, "tuntap add "+name+" mode tap", "link set "+name+" master "+bridge)
}

func (l *Lab) addLink(name string, commands ...string) error {
	l.onClose(func() error { return ip("link delete " + name) })
	return ip(append(commands, "link set "+name+" up")...)
}

func ip(commands ...string) error { return run(strings.Join(commands, "\n"), "ip", "-batch", "-") }

// run gives a program its input, and returns its output only as part of an error.
func run(input, program string, args ...string) error {
	cmd := exec.Command(program, args...)
	cmd.Stdin = strings.NewReader(input)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", cmd, err, out)
	}
	return nil
}
