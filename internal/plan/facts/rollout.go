package facts

import (
	"slices"

	"github.com/metalsync/metalsync/internal/journal"
	"github.com/metalsync/metalsync/internal/plan/provision"
)

// Gated reports whether a rollout waits for more than the return of its canaries.
func (p *Policy) Gated() bool { return p.Canary > 0 && (p.Soak > 0 || p.PromoteManually) }

// InRollouts reports whether a change would take the host away from those who use it, or could.
func (f *Facts) InRollouts() bool {
	return f.InService() || f.InPool() && f.Node.ProvisionState == provision.Available
}

// OwesSoakCheck reports whether a canary has yet to pass the health hook at the end of its soak. Only
// the hook can tell that a system has died since it booted.
func OwesSoakCheck(f *Facts) bool {
	return slices.ContainsFunc(f.Record.Service.Turns, func(t journal.Turn) bool {
		return slices.Contains(f.CanaryOf, t.Change) && !f.Now.Before(t.Back.Add(f.Soak)) && SoakUnchecked(f, t)
	})
}

// SoakUnchecked reports whether a canary's soak is still to be closed by the health hook.
func SoakUnchecked(f *Facts, t journal.Turn) bool {
	runs := f.Node != nil && f.Node.ProvisionState == provision.Active && f.Power() != "off"
	return f.Health && f.Soak > 0 && runs && t.Done() && t.Failure == "" && t.Checked.Before(t.Back.Add(f.Soak))
}
