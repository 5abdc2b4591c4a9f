package journal

import (
	"strings"
	"time"
)

// Service says whether the host is out of service, and for what.
type Service struct {
	Outage *Outage
	// Labels keep a host that is down in its rack's limit while it is not declared.
	Labels map[string]string
	// Drained is set for a host that was drained and is out of service on purpose. When it runs
	// again, the health hook puts it back.
	Drained bool
	// Completed is the last change that the host came through, which proves it for the others.
	Completed string
	// Turns are kept only at a site that soaks or promotes.
	Turns Turns
	// StopNeedsGrant is set once the host's stop has been one of more than limits.stopsPerChange.
	StopNeedsGrant bool
	// Rescued is set from when a rescue that Git asked for is seen until it is seen to end. Any other
	// is left to the person who began it.
	Rescued bool
}

// Outage lasts from the first step that takes a host out of service until it is back.
type Outage struct {
	// Change names what is being rolled out.
	Change string
	Since  time.Time
	Hooks  Hooks
	// Acted is set once the change itself has begun, so that a withdrawn one proves nothing.
	Acted bool
	// Failed outlasts a renewal of the attempts: the host counts as failed until it is back.
	Failed bool
}

// Hooks is the last of the site's hooks that a host has passed in an outage.
type Hooks uint8

// The drain hook comes before the change, and the health hook after it.
const (
	NotDrained Hooks = iota
	Drained
	Healthy
)

// RescueChange names the rollout of the hosts that are to be rescued.
const RescueChange = "rescue"

const rebootChange = "reboot "

// RebootChange names the rollout of a reboot token.
func RebootChange(token string) string { return rebootChange + token }

// Rebooting reports whether the host is down for a reboot. The format keeps no more than the change's name.
func (s *Service) Rebooting() bool {
	return s.Outage != nil && strings.HasPrefix(s.Outage.Change, rebootChange)
}

// LeftDrained reports whether the host was drained, and has passed no health check since.
func (s *Service) LeftDrained() bool {
	return s.Drained || s.Outage != nil && s.Outage.Hooks == Drained
}

// BeginOutage takes the host out of service.
func (s *Service) BeginOutage(now time.Time, labels map[string]string) {
	s.Outage, s.Labels = &Outage{Since: Instant(now)}, labels
}

// amend changes a copy of the outage, if there is one.
func (s *Service) amend(change func(*Outage)) {
	if s.Outage != nil {
		s.Outage = new(*s.Outage)
		change(s.Outage)
	}
}

// Prepare is for a step towards a change. Another change starts unproven, and a host that has
// passed its health check is in service again.
func (s *Service) Prepare(change string) {
	if o := s.Outage; o != nil && o.Failed && o.Change != change {
		s.Turns = s.Turns.Without(func(t Turn) bool { return t.Change == o.Change })
	}
	s.amend(func(o *Outage) {
		if o.Change != change {
			o.Change, o.Acted, o.Failed = change, false, false
		}
		if o.Hooks == Healthy {
			o.Hooks = NotDrained
		}
	})
}

// Act is for a step that makes the change itself.
func (s *Service) Act() {
	s.amend(func(o *Outage) {
		o.Acted = true
		s.Turns = s.Turns.Amend(func(t *Turn) { t.Acted = t.Acted || t.Change == o.Change })
	})
}

// Pass is for a hook that has ended well.
func (s *Service) Pass(hook Hooks) {
	s.Drained = false
	s.amend(func(o *Outage) { o.Hooks = hook })
}

// DoubtDrain is for a drained host that may have been put back in service. It is drained again
// before it is next stopped, and the health hook is still owed.
func (s *Service) DoubtDrain() {
	s.Drained = s.LeftDrained()
	s.amend(func(o *Outage) { o.Hooks = NotDrained })
}

// EndOutage is for a host that has reached its goal.
func (s *Service) EndOutage() {
	if s.Outage != nil && s.Outage.Acted {
		s.Completed = s.Outage.Change
	}
	s.Drained = s.LeftDrained()
	s.DropOutage()
}

// DropOutage takes the host out of this site's limits.
func (s *Service) DropOutage() { s.Outage, s.Labels, s.Turns = nil, nil, s.Turns.Finished() }
