package drift

import (
	"slices"
	"time"

	"github.com/metalsync/metalsync/inventory"
)

// Rollout is a change whose remaining hosts may not start yet, whatever room the limits have.
type Rollout struct {
	// Change names what the hosts are taken down for.
	Change string `json:"change"`
	// Reason is ReasonRolloutHalted, ReasonSoaking or ReasonWaitingPromotion.
	Reason Reason `json:"reason"`
	// Failed are the hosts that have halted it, Canaries those that the rest wait on, and Waiting the rest.
	Failed   []string `json:"failed,omitempty"`
	Canaries []string `json:"canaries,omitempty"`
	Waiting  []string `json:"waiting"`
	// Cause says what has halted it.
	Cause string `json:"cause,omitempty"`
	// SoakEnds is set while it soaks.
	SoakEnds time.Time `json:"soakEnds,omitzero"`
	// Promotion is the one to commit, from when the canaries are back. It does not shorten the soak.
	Promotion *inventory.Promotion `json:"promotion,omitempty"`
}

// FailedCanaries returns the canaries that have halted it since they were back. They may be well again.
func (r Rollout) FailedCanaries() []string {
	return slices.DeleteFunc(slices.Clone(r.Canaries), func(name string) bool { return !slices.Contains(r.Failed, name) })
}

// Promotions returns those that the site's rollouts wait for.
func (r *Report) Promotions() []inventory.Promotion {
	var promotions []inventory.Promotion
	for _, rollout := range r.Rollouts {
		if rollout.Promotion != nil {
			promotions = append(promotions, *rollout.Promotion)
		}
	}
	return promotions
}
