package lab

import (
	"context"
	"net"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// DialIn makes a dialler of IP addresses in a network namespace, such as /proc/PID/ns/net.
func DialIn(netns string) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (conn net.Conn, err error) {
		file, err := os.Open(netns)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		done := make(chan struct{})
		go func() {
			defer close(done)
			// Never unlocked, so that no other goroutine gets a thread that is in the namespace.
			runtime.LockOSThread()
			if err = unix.Setns(int(file.Fd()), unix.CLONE_NEWNET); err == nil {
				conn, err = new(net.Dialer).DialContext(ctx, network, address)
			}
		}()
		<-done
		return conn, err
	}
}
