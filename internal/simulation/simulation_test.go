package simulation

import (
	"flag"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	seeds     = flag.Int("seeds", 100, "how many seeds to run")
	firstSeed = flag.Int("first", 1, "the first seed")
	onlySeed  = flag.Int("seed", 0, "replay this seed, cut it down to the events that its failure needs, and tell its story")
)

// traceLines is how much of its story a failure shows, unless its seed was asked for.
const traceLines = 25

func TestSeeds(t *testing.T) {
	// A seed keeps little and allocates much.
	defer debug.SetGCPercent(debug.SetGCPercent(1000))
	if *onlySeed != 0 {
		s := seed{number: *onlySeed}
		r := s.play(t)
		if r.oracle.broken != nil {
			r = s.shrink(t, r)
			t.Fail()
		}
		t.Log(r.trace(len(r.story)))
		return
	}
	var numbers []int
	for number := *firstSeed; number < *firstSeed+*seeds; number++ {
		// Every fifth has a twin below zero.
		if numbers = append(numbers, number); number > 0 && number%5 == 0 {
			numbers = append(numbers, -number/5)
		}
	}
	// A test holds on to its parallel subtests, and through their clean-ups to their worlds, until all have ended.
	const together = 120
	for batch := range slices.Chunk(numbers, together) {
		t.Run("seeds", func(t *testing.T) {
			for _, number := range batch {
				t.Run(fmt.Sprint(number), func(t *testing.T) {
					t.Parallel()
					if r := (seed{number: number}).play(t); r.oracle.broken != nil {
						t.Errorf("%s\nreplay it: go test ./internal/simulation -run TestSeeds -seed %d", r.trace(traceLines), number)
					}
				})
			}
		})
	}
}

// These need an order of crashes and lost replies that no script has. Each holds only while the injector stays as it is.
func TestRareSeeds(t *testing.T) {
	for name, number := range map[string]int{
		"a host that is abandoned during its cleaning keeps its slot": -1661,
		"an erasure under fast track follows a power fault":           -1310,
		"a twin leaves an ended host's new node to it":                644,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if r := (seed{number: number}).play(t); r.oracle.broken != nil {
				t.Error(r.trace(traceLines))
			}
		})
	}
}

func TestASeedReplays(t *testing.T) {
	for number := 1; number <= 3; number++ {
		a, b := seed{number: number}.play(t), seed{number: number}.play(t)
		if len(a.story) < steps || a.trace(len(a.story)) != b.trace(len(b.story)) {
			t.Errorf("two runs of seed %d differ, or tell too little: %d and %d lines", number, len(a.story), len(b.story))
		}
		if a.world.Rested.Load() == 0 {
			t.Errorf("no host rests in seed %d, so no round is checked against a full one", number)
		}
	}
}

// trace is the last lines of the story up to a violation, without the steps on other machines.
func (r *run) trace(lines int) string {
	var told []string
	broken := r.oracle.broken
	for _, l := range r.story {
		name := ""
		if l.about != nil {
			if broken != nil && broken.machine != nil && l.about != broken.machine && strings.HasPrefix(l.text, " ") {
				continue
			}
			name = l.about.Name()
		}
		told = append(told, fmt.Sprintf("%9s %-2s %s", l.at.Round(time.Second), name, l.text))
		if strings.HasPrefix(l.text, "BROKEN") {
			break
		}
	}
	return "\n" + strings.Join(slices.Delete(told, 0, max(0, len(told)-lines)), "\n")
}
