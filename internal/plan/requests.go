package plan

import (
	"slices"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/journal"
)

// servedKept bounds how far back a revert can go and still repeat nothing.
const servedKept = 64

// observeTokens notes which requests are new. Those that a host has when it is first seen, that it
// has had before, or that cannot apply to it, ask for nothing.
func (s *Situation) observeTokens() {
	r, spec := &s.Record, s.spec()
	if !r.Owned || !r.Primed {
		if !r.Primed && r.Reboot != spec.Reboot {
			// A restored journal still knows the value of its own time.
			s.serve("reboot", r.Reboot)
		}
		r.Primed, r.Inspection.Token, r.Reboot = true, spec.Reinspect, spec.Reboot
		if !r.Inspection.Owed {
			s.assumeHardware()
		}
	}
	if r.Reboot != spec.Reboot {
		s.serve("reboot", r.Reboot)
		cannotApply := !stateOf(s.Node).phase.holdsSystem() && !r.WasActive || drift.WantedPower(spec) == "off"
		if spec.Reboot == "" || cannotApply || s.served("reboot", spec.Reboot) {
			r.Reboot = spec.Reboot
		}
	}
	if r.Inspection.Token == spec.Reinspect || s.Node == nil {
		return
	}
	if !r.Inspection.Asked {
		s.serve("reinspect", r.Inspection.Token)
	}
	switch {
	case spec.Reinspect != "" && !s.served("reinspect", spec.Reinspect):
		r.Inspection = journal.Inspection{Owed: true, Asked: true, Token: spec.Reinspect, After: s.Node.InspectionFinishedAt}
	case r.Inspection.Asked:
		r.Inspection = journal.Inspection{Token: spec.Reinspect}
	default:
		r.Inspection.Token = spec.Reinspect
	}
}

func (s *Situation) served(field, token string) bool {
	return slices.Contains(s.Record.Served, digest(field, token)[:8])
}

func (s *Situation) serve(field, token string) {
	if r := &s.Record; token != "" && !s.served(field, token) {
		r.Served = append(slices.Clone(r.Served[max(0, len(r.Served)-servedKept+1):]), digest(field, token)[:8])
	}
}
