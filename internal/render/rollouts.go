package render

import (
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
)

// waiting is how a host is shown that is well, and only held back by a limit or by another host. It is
// no verdict: programs still read "working", or "blocked" for a rollout that has halted.
const waiting drift.Verdict = "waiting"

var waits = []drift.Reason{
	drift.ReasonRolloutHalted, drift.ReasonSoaking, drift.ReasonWaitingPromotion,
	drift.ReasonWaitingTurn, drift.ReasonWaitingWindow, drift.ReasonWipeLimit,
}

// shown is a host's verdict for people.
func shown(h *drift.HostReport) drift.Verdict {
	if slices.Contains(waits, h.ReasonCode()) {
		return waiting
	}
	return h.Verdict
}

func (l hostList) shownAs(v drift.Verdict) hostList {
	return l.where(func(h *drift.HostReport) bool { return urgency(shown(h)) == urgency(v) })
}

func halted(r drift.Rollout) bool { return r.Reason == drift.ReasonRolloutHalted }

// rolloutsOf returns those in which any of some hosts has a part.
func rolloutsOf(r *drift.Report, hosts []string) []drift.Rollout {
	own := setOf(hosts)
	return slices.DeleteFunc(slices.Clone(r.Rollouts), func(rollout drift.Rollout) bool {
		return !slices.ContainsFunc(slices.Concat(rollout.Failed, rollout.Canaries, rollout.Waiting), func(name string) bool { return own[name] })
	})
}

// haltedBy names the hosts that have halted some rollouts.
func haltedBy(rollouts []drift.Rollout) []string {
	var names []string
	for _, r := range rollouts {
		names = append(names, r.Failed...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// rolloutSection says what each rollout waits for, with what is wanted of the reader first.
// promote is how to promote one, as the start of a sentence.
func rolloutSection(rollouts []drift.Rollout, promote string) section {
	var s section
	for _, r := range rollouts {
		waits := count(len(r.Waiting), "host") + " " + predicate(len(r.Waiting), waiting) + " for " + code(r.Change) + "."
		var lead, soak, cause string
		if halted(r) {
			lead = "**Retry, hold or abandon " + some(r.Failed, aFew, code) + ", or correct the change:** the rollout has halted."
		} else if r.Promotion != nil {
			lead = "**" + promote + " if all is well with " + some(r.Canaries, aFew, code) + ".**"
		}
		if len(r.FailedCanaries()) > 0 && r.Cause != "" {
			// The canary's own entry may show nothing wrong.
			cause = "Cause: " + prose(r.Cause) + "."
		}
		if !r.SoakEnds.IsZero() {
			soak = "The soak of " + some(r.Canaries, aFew, code) + " lasts until " + stamp(r.SoakEnds) + "."
		}
		s.items = append(s.items, join(" ", lead, cause, waits, soak)+"\n\n")
	}
	return s
}

const (
	promoteByCommit  = "Commit what `metalsync promote -c FILE` prints"
	promoteByComment = "Comment `/metalsync promote`"
)

// withoutHalts leaves out the notices that a rolloutSection and its hosts' causes would repeat.
func withoutHalts(r *drift.Report) []string {
	return slices.DeleteFunc(slices.Clone(r.Notices), func(notice string) bool {
		return slices.ContainsFunc(r.Rollouts, halted) && strings.HasPrefix(notice, "The rollout ")
	})
}
