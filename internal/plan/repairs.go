package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/metalsync/metalsync/internal/journal"
)

// repairMemory is how long a repair must last for the next one to count as the first.
const repairMemory = 24 * time.Hour

// asRepair marks a step that puts right what has gone astray with no change in Git.
func (s *Situation) asRepair(step *Step) *Step {
	if r := &s.Record; !r.Lost && !r.Disks.Operating() {
		step.effect.Repair = digest(s.trying(), s.spec().Online)
	}
	return step
}

// repairLimit leaves room for the first such step, which is the one that Git asked for.
func (s *Situation) repairLimit() int { return max(s.Attempts, 2) }

func (s *Situation) countRepair(p *journal.Pending) {
	repairs, counts := &s.Record.Repairs, map[string]int{}
	if repairs.For == p.Repair && s.Now.Sub(repairs.Last) < repairMemory {
		maps.Copy(counts, repairs.Counts)
	}
	counts[p.Signature]++
	*repairs = journal.Repairs{For: p.Repair, Counts: counts, Last: instant(s.Now)}
}

// withholdRepair stops a repair that does not last, before its host is drained for it.
func (s *Situation) withholdRepair(step *Step) *Decision {
	step = cmp.Or(step.prepares, step)
	repairs := s.Record.Repairs
	if step.effect.Repair == "" || step.effect.Repair != repairs.For || repairs.Counts[step.signature()] < s.repairLimit() {
		return nil
	}
	return &Decision{Reason: RepairRepeats, Since: repairs.Last,
		Message: fmt.Sprintf("it needs %s again, after %d times that did not last", describeStep(step), s.repairLimit())}
}

func describeStep(step *Step) string {
	if step.Detail == "" {
		return string(step.Action)
	}
	return string(step.Action) + " (" + step.Detail + ")"
}

// forgiveRepairs is for a host that is as it should be.
func (s *Situation) forgiveRepairs() {
	repairs := &s.Record.Repairs
	if len(repairs.Counts) > 0 && s.Now.Sub(repairs.Last) >= repairMemory && slices.Max(slices.Collect(maps.Values(repairs.Counts))) >= s.repairLimit() {
		*repairs = journal.Repairs{}
	}
}
