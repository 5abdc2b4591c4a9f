//go:build unix

package kustomize

import (
	"syscall"
	"time"
)

// forbidOpening leaves the process no descriptor for another file or a socket. It is the second
// guard, after the files in memory and the refusal of remote paths, so it may fail.
func forbidOpening() {
	time.Sleep(time.Nanosecond) // the runtime opens its poller at the first wait, and dies if it cannot
	_ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{})
}
