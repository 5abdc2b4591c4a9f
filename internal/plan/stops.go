package plan

import (
	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/plan/disks"
	"github.com/metalsync/metalsync/inventory"
)

// stopReason is what a grant under limits.stopsPerChange is for.
const stopReason = "stop"

// wantsStop reports whether a running host of ours is to be switched off or abandoned.
func (s *Situation) wantsStop() bool {
	if !s.declared() || !s.Record.Owned || !stateOf(s.Node).phase.holdsSystem() || s.power() == "off" {
		return false
	}
	spec := s.spec()
	return spec.State == inventory.Abandoned || spec.State == inventory.Active && drift.WantedPower(spec) == "off"
}

// tooManyStops counts the stops that are still to be made, since Git does not say which of them
// one person meant as one change.
func tooManyStops(site *Site, situations []Situation) bool {
	if site.StopsPerChange == nil {
		return false
	}
	stops := 0
	for i := range situations {
		if situations[i].wantsStop() {
			stops++
		}
	}
	return stops > *site.StopsPerChange
}

// observeStop keeps a host among too many, so that granting some does not free the rest.
func (s *Situation) observeStop() {
	r := &s.Record
	r.StopNeedsGrant = s.StopsPerChange != nil && s.wantsStop() && (r.StopNeedsGrant || s.tooManyStops && r.Outage == nil)
}

// asStop makes a step wait for the grant that its host's stop needs.
func (s *Situation) asStop(step *Step) *Step {
	if s.Record.StopNeedsGrant {
		step.needs = step.needs.And(disks.Cost{Scope: disks.Stop})
	}
	return step
}
