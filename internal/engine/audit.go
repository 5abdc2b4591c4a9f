package engine

import (
	"cmp"
	"fmt"
	"reflect"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/plan"
	"github.com/metalsync/metalsync/inventory"
)

// beginAudit matches the whole fleet, before a round's own match has changed anything. The function
// that it returns decides that too, and tells Options.Audit of any difference.
func (e *Engine) beginAudit(pair func(*plan.Resting) plan.Input) func(*plan.Output) {
	if e.o.Audit == nil {
		return func(*plan.Output) {}
	}
	unsaved := e.journal.working.Audit(e.journal.stored)
	if e.resting.Len() == 0 {
		return func(*plan.Output) { e.o.Audit(0, unsaved) }
	}
	whole := pair(&plan.Resting{})
	return func(out *plan.Output) {
		e.o.Audit(e.resting.Len(), cmp.Or(unsaved, out.Audit(new(e.decideMatched(whole)))))
	}
}

func (s *Snapshot) auditedPreview(inv *inventory.Inventory, probes Probes) (*drift.Report, map[string]inventory.Grant, []*inventory.Host) {
	defer s.bmcs.jobs.Hurry()()
	resting := s.resting.Clone()
	report, offers, unprobed := s.preview(inv, probes, resting)
	if s.o.Audit != nil && resting.Len() > 0 {
		var difference error
		if full, fullOffers, _ := s.preview(inv, probes, &plan.Resting{}); !reflect.DeepEqual(report, full) || !reflect.DeepEqual(offers, fullOffers) {
			difference = fmt.Errorf("a preview gives\n%+v\nbut a full one gives\n%+v", report, full)
		}
		s.o.Audit(resting.Len(), difference)
	}
	return report, offers, unprobed
}
