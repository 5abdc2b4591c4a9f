//go:build !unix

package subprocess

import "os/exec"

// killAsGroup leaves the default, which kills the command alone: there are no process groups.
func killAsGroup(*exec.Cmd) {}
