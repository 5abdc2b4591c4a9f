//go:build e2e

package main

import (
	"fmt"
	"iter"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/forge/forgetest"
)

const (
	// storyPatience covers a full pass, an outage of Ironic, a pause and a place in the rollout's limits.
	storyPatience = 3 * time.Minute
	shortestRound = 30 * time.Second
)

// story is a person who uses some features over and over, on machines of their own, and fails the soak
// if one has no effect. Stories are coroutines, so only one at a time works on the repository.
type story struct {
	*busySite
	machines []machine
	round    int
	// used counts each time that a feature was seen to work. All stories share it.
	used  map[string]int
	pause func(struct{}) bool
}

// tell returns a function that goes on with a story until it must wait, and reports whether it has more
// to do. Once last is set, a story ends with its round, which leaves its hosts in sync.
func (s *story) tell(round func(*story), last *bool) (resume func() bool) {
	next, _ := iter.Pull(func(yield func(struct{}) bool) {
		for s.pause = yield; s.round == 0 || !*last; s.round++ {
			began := time.Now()
			round(s)
			s.await("the next round", func() bool { return *last || time.Since(began) > shortestRound })
		}
	})
	return func() bool { _, more := next(); return more }
}

func (s *story) await(what string, done func() bool) {
	for began := time.Now(); !done(); s.pause(struct{}{}) {
		if time.Since(began) > storyPatience {
			host := s.shown(s.machines[0].Name())
			require(false, "gave up on %q, while %s is %s: %s %s", what, host.Name, host.Verdict, host.Reason, host.Message)
		}
	}
}

// expect waits for a feature's effect, and counts it.
func (s *story) expect(feature string, done func() bool) {
	s.await(feature, done)
	s.used[feature]++
}

func (s *story) is(name string, verdict drift.Verdict) func() bool {
	return func() bool { return s.shown(name).Verdict == verdict }
}

// propose opens a pull request, and waits for a preview that names a host.
func (s *story) propose(host string, files map[string]string) (number int) {
	number = s.open(files)
	s.expect("preview", func() bool { return s.said(number, 0, host) != "" })
	return number
}

// command repeats one that is declined, as a person would when the plan has just changed.
func (s *story) command(number int, command, answer string) (reply string) {
	const tries = 5
	for range tries {
		id := s.comment(number, "/metalsync "+command)
		s.await("an answer to "+command, func() bool { reply = s.said(number, id, fmt.Sprint(" reply ", id)); return reply != "" })
		if strings.Contains(reply, answer) {
			return reply
		}
		for again := time.Now().Add(3 * churnInterval); time.Now().Before(again); {
			s.pause(struct{}{})
		}
	}
	require(false, "the answer to %s is:\n%s", command, reply)
	return ""
}

var offeredPull = regexp.MustCompile(`Merge \[pull request \D*(\d+)`)

// order gives a command on a merged pull request, and merges the one that the daemon opens for it.
func (s *story) order(number int, command string) {
	reply := s.command(number, command, "Merge [pull request")
	s.merge(must(strconv.Atoi(offeredPull.FindStringSubmatch(reply)[1])))
}

// destroy takes a change that loses disks through its review.
func (s *story) destroy(host string, files map[string]string) (number int) {
	number = s.propose(host, files)
	s.command(number, "grant", "Committed")
	s.publishHeads()
	s.forge.Review(number, approver, forgetest.Approved)
	s.merge(number)
	return number
}
