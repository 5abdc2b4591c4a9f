package render

import (
	"cmp"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/metalsync/metalsync/drift"
)

// Explain writes all that is known of one host. Unlike a plan, it never shortens an error.
func Explain(w io.Writer, h *drift.HostReport, now time.Time, s Style) error {
	out := &screen{Style: s}
	out.heading(verdictInk[shown(h)], group{h}.title(brief))
	if h.Message != "" {
		out.say("", plain, h.Message)
	}
	out.line("")
	out.table(allRows(h))
	out.line("")
	out.facts(explainFacts(h, now))
	explainParts(out, h)
	out.timeline(h.Timeline)
	return out.flush(w)
}

func explainFacts(h *drift.HostReport, now time.Time) []fact {
	// A node's UUID is not its machine's, so side by side they would look like a mismatch.
	node := cmp.Or(h.Node, &drift.NodeSummary{})
	facts := []fact{{"Declared in", place(h.File, h.Line)}, {"Node", node.UUID}, {"Contents", h.Contents}, poolFact(h)}
	if !h.Since.IsZero() {
		facts = append(facts, fact{"Since", stamp(h.Since) + " (for " + duration(now.Sub(h.Since)) + ")"})
	}
	facts = append(facts, troubleFacts(h)...)
	if h.Machine != nil {
		for _, part := range slices.Sorted(maps.Keys(h.Machine.Unread)) {
			facts = append(facts, fact{"Not read", string(part) + ": " + h.Machine.Unread[part]})
		}
	}
	if h.Node != nil {
		facts = append(facts, fact{"Locked by", cmp.Or(h.Node.LockedBy, "nobody")})
	}
	facts = append(facts, nextStep(h))
	for _, step := range h.Steps[min(1, len(h.Steps)):] {
		facts = append(facts, fact{"Then", stepText(step)})
	}
	if h.Wave > 0 {
		facts = append(facts, fact{"Wave", hostList{h}.waves()[0].label})
	}
	return filled(facts, []fact{{"Loses", lossText(h)}}, standingFacts(h), []fact{{"Remedy", h.Remedy}}, editFacts(h))
}
