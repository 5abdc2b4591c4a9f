package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/inventory"
)

// RecentWipes returns the starts that still count against the hourly limit.
func RecentWipes(wipes []time.Time, now time.Time) []time.Time {
	return slices.DeleteFunc(slices.Clone(wipes), func(t time.Time) bool { return !t.Add(time.Hour).After(now) })
}

// Admit withholds the steps that would pass a limit of the whole site. All that it counts is in
// the journal, so the limits hold across restarts. It returns a notice for each halted rollout.
func Admit(site *Site, situations []Situation, decisions []Decision, wipes []time.Time) []string {
	a := admission{
		Site: site, wipes: RecentWipes(wipes, site.Now), aliases: aliasesOf(situations),
		rollouts: map[string]*rollout{}, down: map[labelValue]int{}, parked: map[labelValue]int{},
	}
	for i := range situations {
		a.count(&situations[i], &decisions[i])
	}
	for i := range decisions {
		d := &decisions[i]
		if d.Step == nil {
			continue
		}
		wait := a.admit(&situations[i], d.Step)
		if wait == nil && d.Step.unchecked {
			// It keeps its place, so that only the hosts whose turn has come are validated.
			wait = &Decision{Reason: InProgress, Message: "Ironic is validating the node"}
			for n := range d.Questions {
				d.Questions[n].Optional = false
			}
		}
		if wait != nil {
			d.Step, d.Withheld, d.Wake = nil, d.Step, Earliest(d.Wake, wait.Wake)
			if d.Reason == StepsPlanned {
				d.Reason = wait.Reason
				d.Message = wait.Message
				d.Verdict = wait.Reason.Verdict()
				d.Remedy = wait.Reason.Remedy()
			}
		}
	}
	var notices []string
	for change, r := range a.rollouts {
		if r.halted {
			notices = append(notices, fmt.Sprintf("The rollout %q has halted: %s. %s", change, r.describeFailures(), RolloutHalted.Remedy()))
		}
	}
	slices.Sort(notices)
	return notices
}

type admission struct {
	*Site
	busy     int
	wipes    []time.Time
	aliases  aliases
	rollouts map[string]*rollout
	// parked counts those of down that are off on purpose.
	down, parked map[labelValue]int
}

type labelValue struct{ label, value string }

type rollout struct {
	begun, completed int
	// failed hosts may still recover unaided. Stuck ones are out of attempts or blocked.
	failed []string
	stuck  int
	halted bool
}

func (r *rollout) describeFailures() string {
	names := r.failed[:min(len(r.failed), 5)]
	if more := len(r.failed) - len(names); more > 0 {
		return fmt.Sprintf("%s and %d more failed or cannot go on", strings.Join(names, ", "), more)
	}
	return strings.Join(names, ", ") + " failed or cannot go on"
}

func (a *admission) rollout(change string) *rollout {
	change = a.aliases.of(change)
	if a.rollouts[change] == nil {
		a.rollouts[change] = &rollout{}
	}
	return a.rollouts[change]
}

// excused reports whether a person has taken a host out of the counts.
func (s *Situation) excused() bool {
	return s.Host != nil && (onHold(s.Host, s.Now) || s.Host.Spec.State == inventory.Abandoned || s.Host.Spec.State == inventory.Released)
}

func (s *Situation) holdsSlot() bool {
	r := s.Record
	// Work goes on after the step that was to end it has expired unsent, and under a hold.
	now := stateOf(s.Node)
	unrecorded := r.Pending == nil && r.Owned && now.inTransition() && (now.phase == cleaning || now.phase == deploying)
	atWork := unrecorded || r.Pending != nil && r.Pending.Risk != drift.Safe
	return atWork || r.Outage != nil && !s.excused()
}

func (s *Situation) labels() map[string]string {
	if s.Host != nil {
		return s.Host.Labels
	}
	return s.Record.Labels
}

func (a *admission) count(s *Situation, d *Decision) {
	r := s.Record
	if s.holdsSlot() {
		a.busy++
	}
	if r.Completed != "" && r.Outage == nil {
		a.rollout(r.Completed).completed++
	}
	if s.excused() {
		return
	}
	if r.Outage != nil {
		rollout := a.rollout(r.Outage.Change)
		rollout.begun++
		if next := cmp.Or(d.Step, d.Withheld); next != nil && next.Change != "" && a.rollout(next.Change) != rollout && d.Verdict != drift.Blocked {
			// A host that is down already is the canary of the change that corrects its own.
			a.rollout(next.Change).begun++
		}
		// A host that is down and waits for a person will not come back either.
		stuck := d.Verdict == drift.Stuck || d.Verdict == drift.Blocked || d.Verdict == drift.Orphan
		if r.Outage.Failed || len(r.Trouble.Failures) > 0 || stuck {
			rollout.failed = append(rollout.failed, s.Key)
		}
		if stuck {
			rollout.stuck++
		}
	}
	if r.Outage != nil || len(a.PerLabel) > 0 && s.down(d) {
		a.countIn(a.down, s)
		if r.Outage == nil && drift.WantedPower(s.spec()) == "off" {
			a.countIn(a.parked, s)
		}
	}
}

// down reports whether a host that is to be active is stuck or is off, on purpose or not.
func (s *Situation) down(d *Decision) bool {
	if !s.declared() || s.spec().State != inventory.Active || s.Node == nil {
		return false
	}
	if stateOf(s.Node).phase.holdsSystem() {
		return s.switchedOff()
	}
	return d.Verdict == drift.Stuck
}

// switchedOff reports whether a deployed host serves nothing. A machine that has lost its power
// has often lost its BMC too.
func (s *Situation) switchedOff() bool {
	off := s.power() == "off" || s.power() == "" && s.Node.Fault == powerFault
	return off && s.spec().State == inventory.Active && stateOf(s.Node).phase.holdsSystem()
}

func (a *admission) countIn(counts map[labelValue]int, s *Situation) {
	var counted []string
	for _, limit := range a.PerLabel {
		if value, ok := s.labels()[limit.Label]; ok && !slices.Contains(counted, limit.Label) {
			counts[labelValue{limit.Label, value}]++
			counted = append(counted, limit.Label)
		}
	}
}

// admit counts a step in and returns nil, or returns why it must wait.
func (a *admission) admit(s *Situation, step *Step) *Decision {
	if step.opens {
		if wait := a.mayTakeDown(s, step); wait != nil {
			return wait
		}
	}
	needsSlot := (step.opens || step.Risk != drift.Safe) && !s.holdsSlot()
	// A grant is not spent on an operation that would then have to wait.
	spendsEarly := step.Spends() && !s.holdsSlot()
	if (needsSlot || spendsEarly) && a.busy >= a.AtOnce {
		return &Decision{Reason: WaitingTurn, Message: fmt.Sprintf("limits.atOnce lets %d hosts be worked on together", a.AtOnce)}
	}
	if step.Wipes() {
		if len(a.wipes) >= a.WipesPerHour {
			d := because(WipeLimit, "limits.wipesPerHour lets %d granted operations start in an hour", a.WipesPerHour)
			if len(a.wipes) > 0 && a.WipesPerHour > 0 {
				d.Wake = a.wipes[len(a.wipes)-a.WipesPerHour].Add(time.Hour)
			}
			return &d
		}
		a.wipes = append(a.wipes, a.Now)
	}
	if needsSlot {
		a.busy++
	}
	if step.opens {
		a.rollout(step.Change).begun++
		if !s.switchedOff() {
			a.countIn(a.down, s)
		}
	}
	return nil
}

func (a *admission) mayTakeDown(s *Situation, step *Step) *Decision {
	r := a.rollout(step.Change)
	canariesOut := r.completed < a.Canary && r.begun+r.completed >= a.Canary
	allStuck := r.stuck > 0 && r.begun == r.stuck
	switch {
	case r.stuck >= a.MaxFailures || canariesOut && allStuck:
		r.halted = true
		return &Decision{Reason: RolloutHalted, Message: fmt.Sprintf("the rollout %q has halted: %s", a.aliases.of(step.Change), r.describeFailures())}
	case len(r.failed) >= a.MaxFailures:
		return &Decision{Reason: WaitingTurn, Message: "the rollout waits for another attempt: " + r.describeFailures()}
	case canariesOut:
		return &Decision{Reason: WaitingTurn, Message: "the canary goes first"}
	}
	var opens time.Time
	for _, window := range a.Windows {
		if window.Open(a.Now) {
			opens = time.Time{}
			break
		}
		opens = Earliest(opens, window.Next(a.Now))
	}
	if !opens.IsZero() {
		return &Decision{Reason: WaitingWindow, Message: "the next maintenance window opens at " + opens.UTC().Format(time.RFC3339), Wake: opens}
	}
	for _, limit := range a.PerLabel {
		value, applies := limit.applies(s)
		switch label := (labelValue{limit.Label, value}); {
		case !applies || s.switchedOff() || a.down[label] < limit.AtOnce:
		case a.parked[label] >= limit.AtOnce:
			return &Decision{Reason: TooManyDown, Message: fmt.Sprintf("at most %d with %s=%s may be down together, and that many are switched off on purpose", limit.AtOnce, limit.Label, value)}
		default:
			return &Decision{Reason: WaitingTurn, Message: fmt.Sprintf("at most %d with %s=%s may be down together", limit.AtOnce, limit.Label, value)}
		}
	}
	return nil
}

func (limit LabelLimit) applies(s *Situation) (string, bool) {
	value, ok := s.labels()[limit.Label]
	return value, ok && (limit.Value == "" || limit.Value == value)
}
