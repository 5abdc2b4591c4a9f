package alert

import (
	"strings"
	"testing"

	"github.com/metalsync/metalsync/drift"
)

func TestACanaryThatHasHaltedItsRolloutIsAnnouncedThoughItIsWell(t *testing.T) {
	// A story's "!" says that the canary a has halted the rollout.
	for name, story := range map[string][][2]string{
		"it recovers, and is retried": {
			{"!a b:rollout-halted", "firing rollout-halted [a]"},
			{"a:in-progress b:in-progress", ""},
			{"!a b:rollout-halted", ""},
			{"a b:soaking", "resolved rollout-halted [a]"},
		},
		"it is stuck first": {
			{"!a:health-failed b:rollout-halted", "firing health-failed [a]"},
			{"!a:in-progress b:rollout-halted", ""},
			{"!a b:rollout-halted", "resolved health-failed [a], firing rollout-halted [a]"},
		},
		"it gets stuck later": {
			{"!a b:rollout-halted", "firing rollout-halted [a]"},
			{"!a:overdue b:rollout-halted", "firing overdue [a]"},
		},
	} {
		r := &receiver{}
		for _, step := range story {
			hosts, halted := strings.CutPrefix(step[0], "!")
			report := reportOf(hosts)
			if halted {
				report.Rollouts = []drift.Rollout{{Change: "reboot 1", Reason: drift.ReasonRolloutHalted, Failed: []string{"a"}, Canaries: []string{"a"}}}
			}
			for _, want := range []string{step[1], ""} {
				err := r.alerter().Announce(t.Context(), report, r.site)
				if got := r.take(); got != want || err != nil {
					t.Fatalf("%s: %s gave %q and %v, want %q", name, step[0], got, err, want)
				}
			}
		}
	}
}
