//go:build e2e

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
)

var machineNames = regexp.MustCompile(`r\d{4}-\d\d`)

// measureGet times each output for every host. The first run fills the cache.
func measureGet(b *bench) {
	s, dir := b.largeSite(), b.TempDir()
	config := s.configure("", fmt.Sprintf("cacheDir: %q", b.TempDir()))
	get := func(args ...string) usage {
		// Through a pipe, the time would include this program's gathering of tens of megabytes.
		answer := must(os.Create(filepath.Join(dir, "answer")))
		defer answer.Close()
		cmd := exec.Command(s.binary, append([]string{"get", "-c", config}, args...)...)
		cmd.Stdout, cmd.Stderr = answer, os.Stderr
		p := start(cmd)
		<-p.ended
		names := map[string]bool{}
		for _, name := range machineNames.FindAll(must(os.ReadFile(answer.Name())), -1) {
			names[string(name)] = true
		}
		require(p.ProcessState.Success() && len(names) == len(s.machines), "get %q: %s, with %d hosts", args, p.ProcessState, len(names))
		return p.usage
	}
	show("with a cold cache", get())
	var slowest float64
	for _, format := range []string{"table", "wide", "json", "csv", "ansible", "prometheus"} {
		var runs []usage
		for range repeats {
			runs = append(runs, get("--where", "biosVersion<999.0", "-o", format))
		}
		show("metalsync get -o "+format, median(runs))
		slowest = max(slowest, median(runs).wall.Seconds())
	}
	b.atMost("the slowest output", slowest, 1, " s")
}
