//go:build e2e

// Command bench measures the built metalsync binary beside its baselines, and checks that the work
// was done. It needs Linux. docs/performance.md gives the method.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"time"
)

type row struct {
	name, about string
	measure     func(*bench)
}

// table is what runs when no row is named.
var table = []row{
	{"active", "100 hosts from nothing to active, five times, real Ironic", measureActive},
	{"manageable", "100 hosts with ports to manageable, real Ironic", measureManageable},
	{"quiet", "a full quiet pass over 1,000 nodes, real Ironic", measureQuiet},
	{"bmcs", "reading 200 BMCs, and the daemon's power sweep", measureBMCs},
	{"discover", "discovering 200 BMCs in a /22", measureDiscover},
	{"validate", "validating 10,000 files", measureValidate},
	{"templates", "validating 10,000 templated hosts", measureTemplatedValidate},
	{"templated", "the daemon's memory with and without templates, at 10,000 hosts", measureTemplatedDaemon},
	{"plan", "a cold plan of 10,000 hosts", measurePlan},
	{"hanging", "the same with 5% of the BMCs hanging", measureHanging},
	{"get", "a question to the status branch of 10,000 hosts, with a warm cache", measureGet},
	{"daemon", "the daemon's answer to a push and to a pull request, at 10,000 hosts", measureDaemon},
	{"command", "the daemon's answer to a command in a comment, at 10,000 hosts", measureCommand},
	{"busy", "100 pushes while full passes never stop, at 10,000 hosts", measureBusy},
	{"monorepo", "the daemon's memory beside other people's files, locally and on a real Gitea", measureMonorepo},
	{"unrelated", "a step amid one unrelated push a second, with 300 ms to the Git server", measureUnrelated},
	{"pushes", "the pushes of a rollout of 100 hosts, with 300 ms to the Git server", measurePushes},
	{"huge", "a cold plan and a push at 100,000 hosts", measureHuge},
}

var extras = []row{
	{"soak", "the daemon at 2,000 hosts, with churn and faults", soak},
	{"cluster", "a full pass, a quiet minute and a rollout of 100, at 3,500 nodes on MariaDB with two conductors", measureCluster},
	{"growth", "the status branch over a simulated year, and trimming it", measureGrowth},
}

// bench is one run of the program. Its scope is that of the row in hand.
type bench struct {
	*scope
	binary   string
	scale    float64
	duration time.Duration
	missed   int

	// shared lasts for the whole run, and holds what several rows use.
	shared    *scope
	large     *site
	largePlan *usage
	largePush time.Duration
}

func main() {
	if slices.Equal(os.Args[1:], []string{bareArgument}) {
		check(readBare(os.Stdin))
		return
	}
	debug.SetGCPercent(simulatorGCPercent)
	b := &bench{}
	flag.StringVar(&b.binary, "binary", "", "the metalsync to measure (default: build this checkout)")
	flag.Float64Var(&b.scale, "scale", 1, "multiply every number of hosts by this; targets are judged only at 1")
	flag.DurationVar(&b.duration, "duration", 20*time.Minute, "how long the soak lasts")
	flag.BoolVar(&withParts, "parts", true, "give each simulated machine 24 parts")
	keep := flag.Bool("keep", false, "keep the repositories, configurations and logs")
	flag.Usage = printUsage
	rows, err := parseArguments()
	if err == nil && (b.scale <= 0 || b.duration <= 0) {
		err = errors.New("-scale and -duration must be above zero")
	}
	if err == nil {
		err = (&scope{keep: *keep}).within(func(shared *scope) { b.run(shared, rows) })
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
	if b.missed > 0 {
		fmt.Printf("Targets missed: %d\n", b.missed)
		os.Exit(2)
	}
}

func printUsage() {
	out := flag.CommandLine.Output()
	fmt.Fprintln(out, "Usage: go run -tags e2e ./bench [flag...] [row...]\n\nRows (by default all but the last three):")
	for _, r := range slices.Concat(table, extras) {
		fmt.Fprintf(out, "  %-12s%s\n", r.name, r.about)
	}
	fmt.Fprintln(out, "\nFlags:")
	flag.PrintDefaults()
}

// parseArguments lets flags and rows come in any order.
func parseArguments() ([]row, error) {
	known := slices.Concat(table, extras)
	var rows []row
	flag.Parse()
	for flag.NArg() > 0 {
		i := slices.IndexFunc(known, func(r row) bool { return r.name == flag.Arg(0) })
		if i < 0 {
			return nil, fmt.Errorf("there is no row %q; -help lists them", flag.Arg(0))
		}
		rows = append(rows, known[i])
		if err := flag.CommandLine.Parse(flag.Args()[1:]); err != nil {
			return nil, err
		}
	}
	if rows == nil {
		return table, nil
	}
	return rows, nil
}

func (b *bench) run(shared *scope, rows []row) {
	b.shared = shared
	if b.binary == "" {
		b.binary = filepath.Join(shared.TempDir(), "metalsync")
		build := exec.Command("go", "build", "-trimpath", "-o", b.binary, "github.com/metalsync/metalsync/cmd/metalsync")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		output(build)
	}
	fmt.Printf("%d cores, %s, scale %g\n\n", runtime.NumCPU(), runtime.Version(), b.scale)
	var failed []string
	for _, r := range rows {
		fmt.Printf("%s: %s\n", r.name, r.about)
		began := time.Now()
		err := shared.within(func(s *scope) {
			b.scope = s
			r.measure(b)
		})
		if err != nil {
			fmt.Printf("  FAILED: %v\n", err)
			failed = append(failed, r.name)
		}
		// The next row's agent needs the memory of this one's simulator.
		b.scope = nil
		debug.FreeOSMemory()
		fmt.Printf("  (%.0f s with set-up)\n\n", time.Since(began).Seconds())
	}
	require(failed == nil, "these rows failed: %v", failed)
}

// scaled returns a number of hosts, and never so few that a row has none to change.
func (b *bench) scaled(hosts int) int { return max(int(float64(hosts)*b.scale), 2*repeats) }
