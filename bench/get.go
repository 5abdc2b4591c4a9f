//go:build e2e

package main

import (
	"bytes"
	"fmt"
	"os/exec"
)

// measureGet times each output for every host. The first run fills the cache.
func measureGet(b *bench) {
	s := b.largeSite()
	config := s.configure("", fmt.Sprintf("cacheDir: %q", b.TempDir()))
	get := func(args ...string) usage {
		stdout, cost := measure(exec.Command(s.binary, append([]string{"get", "-c", config}, args...)...), 0)
		first, last := s.machines[0].Name(), s.machines[len(s.machines)-1].Name()
		require(bytes.Contains(stdout, []byte(first)) && bytes.Contains(stdout, []byte(last)) && bytes.Count(stdout, []byte("\n")) > len(s.machines),
			"get %q lacks some hosts:\n%s", args, tail(stdout))
		return cost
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
