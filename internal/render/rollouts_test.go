package render

import (
	"strings"
	"testing"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/inventory"
)

// pausedFleet has a canary, and 13 hosts that wait behind it.
func pausedFleet(reason drift.Reason) *drift.Report {
	r := fleet(14, 14)
	rollout := drift.Rollout{Change: "reimage to debian-13.qcow2", Reason: reason, Canaries: []string{"r1-01"}}
	for _, h := range hostsOf(r)[1:] {
		reimaging(h)
		h.Verdict, h.Reason = reason.Verdict(), string(reason)
		rollout.Waiting = append(rollout.Waiting, h.Name)
	}
	if reason == drift.ReasonRolloutHalted {
		rollout.Failed = rollout.Canaries
	}
	r.Rollouts = []drift.Rollout{rollout}
	return r
}

func mergedComment(r *drift.Report) string {
	body, _ := Comment(Review{After: r, Touched: hostsOf(r).names(), Merged: true}, 0)
	return body
}

// expectWords takes a leading "!" for words that must be absent, and "^" for those that must come first.
func expectWords(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if words, absent := strings.CutPrefix(phrase, "!"); strings.Contains("^"+text, words) == absent {
			t.Errorf("%q does not hold of:\n%s", phrase, text)
		}
	}
}

func TestAHaltedRolloutBlamesOneHostAndShowsTheRestAsWaiting(t *testing.T) {
	r := pausedFleet(drift.ReasonRolloutHalted)
	stuck(&r.Hosts[0])
	expectWords(t, mergedComment(r), "^**Retry, hold or abandon `r1-01`", "halted because of `r1-01`", "1 stuck, 13 waiting", "!rolling out", "!blocked", "!Disks lost")
	if Followed(Review{After: r, Touched: hostsOf(r).names(), Merged: true}) {
		t.Error("the comment would not show the rollout resume")
	}
	title, body, _ := DriftPullRequest(r, Proposal{}, "", 0)
	expectWords(t, title+body, "1 host needs a person", "the rollout has halted", "!blocked")
	files := StatusFiles(r)
	expectWords(t, string(files["README.md"]), "the rollout has halted", "## Waiting", "!locked\n")
	expectWords(t, string(files["map.svg"]), "13 waiting", `!<path class="blocked"`)
	expectWords(t, string(files["hosts/rack-r1.md"]), "| `r1-02` | waiting | `active` with `"+newImage+"` | `active` | `on` | `CN00001` | `debian-12.qcow2` |", "`CN00000` |  |")
	expectWords(t, string(files["report.json"]), `"verdict":"blocked","reason":"rollout-halted"`, `"failed":["r1-01"]`)
}

func TestACanaryThatHasRecoveredStillNeedsAPerson(t *testing.T) {
	r := pausedFleet(drift.ReasonRolloutHalted)
	r.Hosts[0].URL, r.Hosts[0].Command = "https://git.example.com/r1.yaml#L1", "/metalsync retry r1-01"
	r.Rollouts[0].Cause = "it was found switched off"
	_, body, _ := DriftPullRequest(r, Proposal{}, "", 0)
	expectWords(t, body, "1 host needs a person", "failed as a canary")
	for _, text := range []string{body, mergedComment(r), string(StatusFiles(r)["README.md"])} {
		expectWords(t, text, "`/metalsync retry r1-01`", r.Hosts[0].URL, "has halted. Cause: it was found switched off.")
	}
}

func TestAStuckHostWithAGrantCountsAmongTheLosses(t *testing.T) {
	r := touchingAll(fleet(2, 2), fleet(2, 2))
	for _, h := range hostsOf(r.After) {
		reimaging(h)
	}
	stuck(&r.After.Hosts[1])
	r.Granted = r.Touched
	_, description := ReviewStatus(r)
	expectWords(t, description, "1 host loses", "1 host cannot be planned yet, and may lose disks")
}

func TestARolloutSaysWhatItWaitsFor(t *testing.T) {
	r := pausedFleet(drift.ReasonSoaking)
	r.Rollouts[0].SoakEnds = night
	expectWords(t, mergedComment(r), "The soak of `r1-01` lasts until 2026-03-07 02:41 UTC", "!promote")
	r = pausedFleet(drift.ReasonWaitingPromotion)
	r.Rollouts[0].Promotion = &inventory.Promotion{}
	expectWords(t, mergedComment(r), "^**Commit what `metalsync promote", "waiting to be promoted")
	if _, _, needed := DriftPullRequest(r, Proposal{}, "", 0); needed {
		t.Error("a promotion is taken for drift")
	}
}

func TestTwentyHostsThatShareAChangeAreToldOnce(t *testing.T) {
	after := fleet(20, 20)
	update := drift.Step{Action: drift.Update, Risk: drift.Safe}
	for i, h := range hostsOf(after) {
		ungranted(h)
		h.Steps, h.Wave = []drift.Step{update, h.Steps[0], update, h.Steps[1], update}, 1+min(i, 1)
	}
	body, _ := Comment(touchingAll(fleet(20, 20), after), 0)
	expectWords(t, body, "^**Commit ", "**Steps:** reimage (destructive)\n", "!undeploy", "!| Now |", "**20 hosts:**")
	if rows := strings.Count(body, "**missing**"); rows != 1 {
		t.Errorf("%d rows", rows)
	}
}

func TestACommandIsAskedForFirstWhereItWorks(t *testing.T) {
	r := touchingAll(fleet(1, 1), fleet(1, 1))
	ungranted(&r.After.Hosts[0])
	r.After.Hosts[0].Remedy, r.Commands = drift.ReasonWipeNotGranted.Remedy(), true
	body, _ := Comment(r, 0)
	expectWords(t, body, "^**Comment `/metalsync grant`", "the command commits", "!`metalsync grant")
	r.Merged = true
	body, _ = Comment(r, 0)
	expectWords(t, body, "!/metalsync grant")
	r.After = pausedFleet(drift.ReasonWaitingPromotion)
	r.After.Rollouts[0].Promotion, r.After.Hosts[1].Remedy = &inventory.Promotion{}, drift.ReasonWaitingPromotion.Remedy()
	r.Touched = hostsOf(r.After).names()
	body, _ = Comment(r, 0)
	expectWords(t, body, "^**Comment `/metalsync promote`", "!`metalsync promote")
}

func TestAHostIsToldInPlainWords(t *testing.T) {
	for name, tc := range map[string]struct {
		edit  func(*drift.HostReport)
		words []string
	}{
		"an error": {func(h *drift.HostReport) {
			stuck(h)
			h.Message = "attempt 3 of 3 failed: Deploy step deploy.write_image failed on node 6a1f: `dd` gave 1"
		}, []string{"failed: `Deploy step deploy.write_image failed on node 6a1f: 'dd' gave 1`\n", "metalsync goes on with manage"}},
		"desynced":  {func(h *drift.HostReport) { h.Verdict, h.Reason = drift.Drifted, "desynced" }, []string{"differs from the BMC", "!desynced"}},
		"hands-off": {func(h *drift.HostReport) { h.Verdict, h.Reason = drift.Blocked, "hands-off" }, []string{"not managed in this state", "!hands-off"}},
		"a spare that is off": {func(h *drift.HostReport) {
			ungranted(h)
			h.Loss, h.Node.ProvisionState, h.Machine.PowerState = drift.LosesSystem, "available", "Off"
		}, []string{"put to new use", "!running system"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := fleet(1, 1)
			tc.edit(&r.Hosts[0])
			expectWords(t, Markdown(r), tc.words...)
		})
	}
}
