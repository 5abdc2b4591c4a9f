// Package limit is the planner's fifth stage. It says which authorised steps must wait for the
// limits of the whole site: hosts at once, wipes an hour, canaries and their soak, windows and labels. All that it
// counts is in the journal, so the limits hold across restarts.
package limit

import (
	"cmp"
	"slices"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/phrase"
	"github.com/metalsync/metalsync/internal/plan/action"
	"github.com/metalsync/metalsync/internal/plan/authorise"
	"github.com/metalsync/metalsync/internal/plan/facts"
	"github.com/metalsync/metalsync/internal/plan/reason"
)

// Result is what the limits come to.
type Result struct {
	Waits []Wait
	// Notices has one for each rollout that has halted.
	Notices []string
	// Rollouts are those whose hosts wait for a person or a soak.
	Rollouts []drift.Rollout
	// Followers index the hosts that are let through after a soak or a promotion.
	Followers []int
}

// Wait is a step that may not go yet.
type Wait struct {
	// Host is its index.
	Host int
	reason.Status
	// Validating is set if its turn has come, and it waits only for Ironic to validate the node.
	Validating bool
}

// RecentWipes returns the starts that still count against the hourly limit.
func RecentWipes(wipes []time.Time, now time.Time) []time.Time {
	return slices.DeleteFunc(slices.Clone(wipes), func(t time.Time) bool { return !t.Add(time.Hour).After(now) })
}

// Apply admits the hosts' steps in their order. wipes are the starts of recent granted operations.
func Apply(site *facts.Site, hosts []*facts.Facts, decisions []*authorise.Decision, wipes []time.Time) (result Result) {
	t := tally{
		site: site, wipes: RecentWipes(wipes, site.Now), aliases: aliasesOf(hosts),
		rollouts: map[string]*rollout{}, down: map[labelValue]int{}, parked: map[labelValue]int{},
	}
	for i := range hosts {
		t.count(hosts[i], decisions[i])
	}
	t.countGates(hosts, decisions)
	for i := range decisions {
		step := decisions[i].Step
		if step == nil {
			continue
		}
		if wait := t.admit(hosts[i], step); wait.Reason != "" {
			result.Waits = append(result.Waits, Wait{Host: i, Status: wait})
		} else if step.Unvalidated {
			// It keeps its place, so that only the hosts whose turn has come are validated.
			result.Waits = append(result.Waits, Wait{i, reason.Because(drift.ReasonInProgress, "Ironic is validating the node"), true})
		} else if step.BeginsOutage && t.rollout(step.Change).gated(site) {
			result.Followers = append(result.Followers, i)
		}
	}
	result.Rollouts, result.Notices = t.paused()
	return result
}

// tally counts what the limits bound.
type tally struct {
	site *facts.Site
	// busy counts the hosts that hold a slot, and stepsOut those of them with a risky step of ours under way.
	busy, stepsOut int
	// recovering counts the recover hooks apart, since hosts that hang hold their slots already.
	recovering int
	wipes      []time.Time
	aliases    aliases
	rollouts   map[string]*rollout
	// parked counts those of down that are off on purpose.
	down, parked map[labelValue]int
}

type labelValue struct{ label, value string }

type rollout struct {
	begun, completed int
	// failed hosts may still recover unaided. Stuck ones are out of attempts or blocked.
	failed []string
	stuck  int
	// waiting hosts wait for the reason pause.
	waiting []string
	pause   drift.Reason

	// gate is nil unless the site soaks or promotes. Of its canaries, the lapsed have failed since
	// they were back, the first for the cause lapse, and the unsure are not known to be well.
	gate                     *gate
	canaries, lapsed, unsure []string
	lapse                    string
	soakEnds                 time.Time
	unpromoted               bool
}

// gated reports whether the canaries are back, and the rest must pass the gate.
func (r *rollout) gated(site *facts.Site) bool { return r.gate != nil && r.completed >= site.Canary }

func (r *rollout) describeFailures() string {
	if len(r.lapsed) > 0 {
		return phrase.Plain.List(r.lapsed, 5) + " failed as a canary, after it was back (" + r.lapse + ")"
	}
	return phrase.Plain.List(r.failed, 5) + " failed or cannot go on"
}

func (t *tally) rollout(change string) *rollout {
	change = t.aliases.of(change)
	if t.rollouts[change] == nil {
		t.rollouts[change] = &rollout{}
	}
	return t.rollouts[change]
}

// count takes in a host as it stands before any step of this round.
func (t *tally) count(f *facts.Facts, d *authorise.Decision) {
	service := &f.Record.Service
	if holdsSlot(f) {
		t.busy++
	}
	if riskyStepOut(f) {
		t.stepsOut++
	}
	if recovering(f) {
		t.recovering++
	}
	if service.Completed != "" && service.Outage == nil {
		t.rollout(service.Completed).completed++
	}
	switch {
	case excused(f):
	case recovering(f) && service.Outage == nil && f.InService():
		t.countLabels(t.down, f)
	case service.Outage != nil:
		t.countOutage(f, d)
		t.countLabels(t.down, f)
	case len(t.site.PerLabel) > 0 && isDown(f, d):
		t.countLabels(t.down, f)
		if drift.WantedPower(f.Spec()) == "off" || f.WantsRescue() {
			t.countLabels(t.parked, f)
		}
	}
}

func (t *tally) countOutage(f *facts.Facts, d *authorise.Decision) {
	outage, verdict := f.Record.Service.Outage, d.Verdict()
	r := t.rollout(outage.Change)
	r.begun++
	if next := cmp.Or(d.Step, d.Withheld); next != nil && next.Change != "" && t.rollout(next.Change) != r && verdict != drift.Blocked {
		// A host that is down already is the canary of the change that corrects its own.
		t.rollout(next.Change).begun++
	}
	// A host that is down and waits for a person will not come back either.
	stuck := hasFailed(verdict) || facts.RescueOfCasualty(f)
	if outage.Failed || len(f.Record.Trouble.Failures) > 0 || stuck {
		r.failed = append(r.failed, f.Key)
	}
	if stuck {
		r.stuck++
	}
}

func (t *tally) countLabels(counts map[labelValue]int, f *facts.Facts) {
	var counted []string
	for _, limit := range t.site.PerLabel {
		if value, ok := labelsOf(f)[limit.Label]; ok && !slices.Contains(counted, limit.Label) {
			counts[labelValue{limit.Label, value}]++
			counted = append(counted, limit.Label)
		}
	}
}

// pauses are the reasons that hold up a whole rollout.
var pauses = []drift.Reason{drift.ReasonRolloutHalted, drift.ReasonSoaking, drift.ReasonWaitingPromotion}

// admit counts a step in, or returns why it must wait.
func (t *tally) admit(f *facts.Facts, step *action.Step) reason.Status {
	site := t.site
	if step.Action == drift.Recover {
		return t.admitRecovery(f)
	}
	if step.BeginsOutage {
		if wait := t.mayTakeDown(f, step.Change); wait.Reason != "" {
			if r := t.rollout(step.Change); slices.Contains(pauses, wait.Reason) {
				r.waiting, r.pause = append(r.waiting, f.Host.Name), wait.Reason
			}
			return wait
		}
	}
	needsSlot := (step.BeginsOutage || step.Risk != drift.Safe) && !holdsSlot(f)
	// A grant is not spent on an operation that would then have to wait.
	spendsEarly := step.Spends() && !holdsSlot(f)
	// Once a hold ends, more hosts may hold a slot than there are slots. They take turns.
	startsWork := step.Risk != drift.Safe && !atWork(f)
	if (needsSlot || spendsEarly) && t.busy >= site.AtOnce || startsWork && t.stepsOut >= site.AtOnce {
		return reason.Because(drift.ReasonWaitingTurn, "limits.atOnce lets %d hosts be worked on together", site.AtOnce)
	}
	if step.Wipes() {
		if len(t.wipes) >= site.WipesPerHour {
			wait := reason.Because(drift.ReasonWipeLimit, "limits.wipesPerHour lets %d granted operations start in an hour", site.WipesPerHour)
			if len(t.wipes) > 0 && site.WipesPerHour > 0 {
				wait.Wake = t.wipes[len(t.wipes)-site.WipesPerHour].Add(time.Hour)
			}
			return wait
		}
		t.wipes = append(t.wipes, site.Now)
	}
	if needsSlot {
		t.busy++
	}
	if startsWork {
		t.stepsOut++
	}
	if step.BeginsOutage {
		t.rollout(step.Change).begun++
		if !switchedOff(f) {
			t.countLabels(t.down, f)
		}
	}
	return reason.Status{}
}

// mayTakeDown returns why a host must stay in service for now, if it must.
func (t *tally) mayTakeDown(f *facts.Facts, change string) reason.Status {
	site, r := t.site, t.rollout(change)
	canariesOut := r.completed < site.Canary && r.begun+r.completed >= site.Canary
	allStuck := r.stuck > 0 && r.begun == r.stuck
	switch {
	case r.stuck >= site.MaxFailures || canariesOut && allStuck || len(r.lapsed) > 0:
		return reason.Because(drift.ReasonRolloutHalted, "the rollout %q has halted: %s", t.aliases.of(change), r.describeFailures())
	case len(r.failed) >= site.MaxFailures:
		return reason.Because(drift.ReasonWaitingTurn, "the rollout waits for another attempt: %s", r.describeFailures())
	case canariesOut:
		return reason.Status{Reason: drift.ReasonWaitingTurn, Message: "the canary goes first"}
	case r.gated(site):
		if wait := t.mayFollow(f, change, r); wait.Reason != "" {
			return wait
		}
	}
	return t.mayDisturb(f)
}

// mayDisturb is the part of mayTakeDown that holds outside any rollout: the windows and the labels.
func (t *tally) mayDisturb(f *facts.Facts) reason.Status {
	site := t.site
	if opens := nextWindow(site); !opens.IsZero() {
		return reason.Status{Reason: drift.ReasonWaitingWindow, Message: "the next maintenance window opens at " + opens.UTC().Format(time.RFC3339), Wake: opens}
	}
	for _, limit := range site.PerLabel {
		switch label, applies := limitedBy(f, limit); {
		case !applies || switchedOff(f) || t.down[label] < limit.AtOnce:
		case t.parked[label] >= limit.AtOnce:
			return reason.Because(drift.ReasonTooManyDown, "at most %d with %s=%s may be down together, and that many are switched off on purpose", limit.AtOnce, label.label, label.value)
		default:
			return reason.Because(drift.ReasonWaitingTurn, "at most %d with %s=%s may be down together", limit.AtOnce, label.label, label.value)
		}
	}
	return reason.Status{}
}

// nextWindow is zero if a maintenance window is open, or the site has none.
func nextWindow(site *facts.Site) (opens time.Time) {
	for _, window := range site.Windows {
		if window.Open(site.Now) {
			return time.Time{}
		}
		opens = journal.Earliest(opens, window.Next(site.Now))
	}
	return opens
}
