//go:build e2e

package main

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

const (
	megabyte = 1e6
	// repeats is how often a short measurement is taken, for its median.
	repeats = 5
	// debianPython has Debian's modules, which another Python on PATH would lack.
	debianPython = "/usr/bin/python3"
)

// usage is what one process cost.
type usage struct {
	wall, cpu time.Duration
	peakMB    float64
}

func (u usage) String() string {
	return fmt.Sprintf("%s (CPU %s, peak %.0f MB)", seconds(u.wall), seconds(u.cpu), u.peakMB)
}

func median(runs []usage) usage {
	return slices.SortedFunc(slices.Values(runs), func(a, b usage) int { return cmp.Compare(a.wall, b.wall) })[len(runs)/2]
}

// process is a child whose cost is being measured.
type process struct {
	*exec.Cmd
	// usage may be read once ended is closed.
	usage usage
	ended chan struct{}
}

func start(cmd *exec.Cmd) *process {
	p := &process{Cmd: cmd, ended: make(chan struct{})}
	began := time.Now()
	check(cmd.Start())
	waited := make(chan time.Duration)
	go func() {
		// Callers judge the exit code.
		_ = cmd.Wait()
		waited <- time.Since(began)
	}()
	go p.watch(waited)
	return p
}

// watch samples the process's memory until its wall time arrives.
func (p *process) watch(waited <-chan time.Duration) {
	defer close(p.ended)
	tick := time.Tick(20 * time.Millisecond)
	for {
		select {
		case <-tick:
			p.usage.peakMB = max(p.usage.peakMB, peakMB(p.Process.Pid))
		case p.usage.wall = <-waited:
			p.usage.cpu = p.ProcessState.UserTime() + p.ProcessState.SystemTime()
			return
		}
	}
}

// peakMB reads the high-water mark of resident memory, or 0 once the process has gone. The figure
// in a child's rusage will not do: it starts at its parent's.
func peakMB(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	_, _ = fmt.Sscan(rest, &kibibytes)
	return kibibytes * 1024 / megabyte
}

// measure runs a command to its end, which must come with one of these exit codes.
func measure(cmd *exec.Cmd, codes ...int) ([]byte, usage) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	p := start(cmd)
	<-p.ended
	require(slices.Contains(codes, cmd.ProcessState.ExitCode()), "%s: %s\n%s", cmd, cmd.ProcessState, tail(stderr.Bytes()))
	return stdout.Bytes(), p.usage
}

// output runs a command that must succeed.
func output(cmd *exec.Cmd) string {
	stdout, _ := measure(cmd, 0)
	return strings.TrimSpace(string(stdout))
}

// tail is as much of a log as a failure shows.
func tail(text []byte) []byte {
	const most = 2000
	return text[max(len(text)-most, 0):]
}
