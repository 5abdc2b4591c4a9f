//go:build unix

package kustomize

import "syscall"

// forbidOpening leaves the process no descriptor for another file or a socket. It is the second
// guard, after the files in memory and the refusal of remote paths, so it may fail.
func forbidOpening() { _ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{}) }
