package engine

import (
	"time"

	"github.com/metalsync/metalsync/internal/plan/facts"
)

// readings gathers each host's inputs from the engine's parts, by its index in the inventory.
type readings struct {
	e   *Engine
	now time.Time
}

func (r readings) Inputs(host int) facts.Inputs {
	e, h := r.e, r.e.bmcs.inOrder[host]
	inputs := h.reading.inputs()
	inputs.Image, inputs.Answers, inputs.Earlier = e.images.input(h, e.nodes, r.now), e.questions.answers(h.host.Name), e.source.earlier[h.host.Name]
	inputs.Forgotten, inputs.Parts = e.source.forgotten[h.host.Name], e.parts.input(h)
	if h.reading != nil {
		inputs.Awaited, inputs.LoginsSpent = h.outdated, r.loginsSpent(h)
	}
	// Only the listing that is due can show that the host has no node elsewhere.
	inputs.Awaited = inputs.Awaited || !e.nodes.listed && h.node == "" && e.o.Ironic.Narrowed()
	return inputs
}

// Outdated covers the inputs that change without a part naming the host in its changes.
func (r readings) Outdated(host int, resting *facts.Facts) bool {
	h, src := r.e.bmcs.inOrder[host], r.e.source
	return h.outdated || h.reading == nil || len(r.e.journal.logins.byAccount) > 0 && r.loginsSpent(h) ||
		len(src.earlier[h.host.Name]) > 0 || len(src.forgotten) > 0 && len(src.forgotten[h.host.Name]) != len(resting.Forgotten)
}

func (r readings) loginsSpent(h *polledHost) bool {
	account := h.reading.account
	return !account.MayTry(r.e.journal.logins.byAccount[account.Key], r.e.o.Policy.Logins, r.now)
}
