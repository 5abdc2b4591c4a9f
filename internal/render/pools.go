package render

import (
	"cmp"
	"fmt"

	"github.com/metalsync/metalsync/drift"
)

// maxPools bounds the resource classes on a terminal.
const maxPools = 50

func poolSection(pools []drift.Pool) section {
	s := tableSection("## Pools", "Resource class", "Free", "Used", "Busy", "Broken")
	for _, p := range pools {
		s.items = append(s.items, tableRow(cmp.Or(code(p.ResourceClass), "none"), number(p.Free), number(p.Used), number(p.Busy), number(p.Broken)))
	}
	return s
}

func (s *screen) pools(pools []drift.Pool) {
	if len(pools) == 0 {
		return
	}
	s.heading(bold, "Pools, by resource class")
	var lines []fact
	for _, p := range pools[:min(len(pools), maxPools)] {
		counts := fmt.Sprintf("%s free, %s used, %s busy, %s broken", number(p.Free), number(p.Used), number(p.Busy), number(p.Broken))
		lines = append(lines, fact{cmp.Or(brief(Line(p.ResourceClass)), "(none)"), counts})
	}
	s.facts(lines)
	if len(pools) > maxPools {
		s.say("  ", plain, "and "+count(len(pools)-maxPools, "more pool"))
	}
}

// poolFact says what a pooled host is to its tenants. Its text is empty for any other.
func poolFact(h *drift.HostReport) fact {
	if h.Pool == nil {
		return fact{}
	}
	named := func(label, value string) string {
		if value == "" {
			return ""
		}
		return label + " " + value
	}
	return fact{"Pool", join(", ", string(h.Pool.Use), named("resource class", h.Pool.ResourceClass), named("instance", h.Pool.Instance), named("lessee", h.Pool.Lessee))}
}
