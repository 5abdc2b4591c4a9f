package render

import (
	"io"
	"math"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/oneline"
	"github.com/metalsync/metalsync/internal/phrase"
	"github.com/metalsync/metalsync/inventory"
)

const (
	// maxRanges bounds a list of hosts on a terminal, unless they lose disks or reboot.
	maxRanges = 100
	maxWaves  = 10
	// aFew is how many items a list within a line shows.
	aFew = 3
)

// Plan writes what a report proposes, beginning with its cost.
func Plan(w io.Writer, r *drift.Report, s Style) error {
	out, hosts := &screen{Style: s}, hostsOf(r)
	out.heading(bold, hosts.cost()+".")
	out.site(r)
	for _, g := range toDescribe(r).groups() {
		out.group(g)
	}
	out.waves(hosts.waves())
	out.closing(r)
	return out.flush(w)
}

// Result writes how an apply ended: what remains, and a summary.
func Result(w io.Writer, r *drift.Report, s Style) error {
	out := &screen{Style: s}
	out.site(r)
	for _, g := range toDescribe(r).groupsByUrgency() {
		out.group(g)
	}
	out.closing(r)
	return out.flush(w)
}

// toDescribe leaves out the unknown hosts of which a large incident has said all that there is.
func toDescribe(r *drift.Report) hostList {
	covered := coveredBy(r.Incidents)
	return hostsOf(r).where(func(h *drift.HostReport) bool {
		allSaid := covered[h.Name] && h.Verdict == drift.Unknown && len(h.Findings) == 0 && len(standingFacts(h)) == 0
		return differs(h) && !allSaid
	})
}

// Problems writes one line for each problem, in the form that editors can follow.
func Problems(w io.Writer, problems []inventory.Problem, s Style) error {
	out := &screen{Style: s}
	out.problems("", problems)
	return out.flush(w)
}

// Notes writes each note above the hosts that it can touch.
func Notes(w io.Writer, notes []inventory.Note, s Style) error {
	out := &screen{Style: s}
	for _, note := range notes {
		out.say("note: ", plain, note.Message)
		out.names("      ", note.Hosts, maxRanges)
	}
	return out.flush(w)
}

// Progress is one line, without a newline, on how far an apply has come.
func Progress(r *drift.Report) string {
	hosts := hostsOf(r)
	text := number(len(hosts.with(drift.InSync))) + " of " + count(len(hosts), "host") + " in sync"
	var states []string
	inState := map[string]int{}
	for _, h := range hosts.with(drift.Working) {
		if h.Node == nil {
			continue
		}
		state := h.Node.ProvisionState
		if inState[state] == 0 {
			states = append(states, state)
		}
		inState[state]++
	}
	text = join(", ", text, hosts.where(differs).tally())
	if states != nil {
		const longestState = 20
		withCount := func(state string) string {
			return number(inState[state]) + " " + oneline.Fit(Line(state), longestState)
		}
		text += " (" + some(states, aFew, withCount) + ")"
	}
	return text
}

// site writes what concerns more than one host.
func (s *screen) site(r *drift.Report) {
	for _, notice := range r.Notices {
		s.heading(yellow, "Notice: "+notice)
	}
	for _, incident := range r.Incidents {
		s.heading(red, incidentTitle(incident, brief))
		s.facts(incidentFacts(incident))
		s.names("  Hosts   ", incident.Hosts, maxRanges)
	}
	if len(r.Problems) > 0 {
		s.heading(bold, "Problems in the inventory: "+problemTally(r.Problems))
		s.problems("  ", r.Problems)
	}
}

func incidentTitle(incident drift.Incident, escape func(string) string) string {
	n := len(incident.Hosts)
	return join(": ", "Incident", count(n, "host")+" "+predicate(n, incident.Verdict), escape(incident.Reason))
}

func incidentFacts(incident drift.Incident) []fact {
	return filled([]fact{{"Cause", incident.Cause}, {"Since", stamp(incident.Since)}, {"Remedy", incident.Remedy}})
}

func (s *screen) problems(indent string, problems []inventory.Problem) {
	for _, p := range problems {
		colour := yellow
		if p.Severity == inventory.Error {
			colour = red
		}
		s.line(indent + join(": ", Line(place(p.File, p.Line)), s.paint(colour, Line(string(p.Severity))), Line(p.Message)))
	}
}

func (s *screen) group(g group) {
	s.heading(verdictInk[shown(g[0])], g.title(brief))
	if len(g) > 1 {
		limit := maxRanges
		if effectOf(g[0]) <= powersOff {
			limit = math.MaxInt
		}
		s.names("  ", hostList(g).names(), limit)
	}
	s.table(g.rows())
	facts := g.facts()
	for i := range facts {
		facts[i].text = brief(facts[i].text)
	}
	s.facts(facts)
}

func (s *screen) waves(waves []wave) {
	if len(waves) == 0 {
		return
	}
	s.heading(bold, "Rollout in "+count(len(waves), "wave"))
	for _, w := range waves[:min(len(waves), maxWaves)] {
		s.names("  "+pad(w.label, len("1 (canary)  ")), w.hosts.names(), maxRanges)
	}
	if len(waves) > maxWaves {
		s.say("  ", plain, "and "+count(len(waves)-maxWaves, "more wave"))
	}
}

// closing writes warnings, what to do about grants, and the summary.
func (s *screen) closing(r *drift.Report) {
	hosts := hostsOf(r)
	if warnings := hosts.with(drift.InSync).warnings(); len(warnings) > 0 {
		s.heading(yellow, "Warnings on hosts that are in sync")
		for _, w := range warnings {
			s.say("  ", plain, some(w.hosts.names(), aFew, brief)+": "+brief(w.text))
		}
	}
	if waiting := hosts.where(needsGrant); len(waiting) > 0 {
		s.heading(red, grantsNeeded(len(waiting)))
		s.names("  ", waiting.names(), math.MaxInt)
		s.say("  ", plain, "To allow this, commit what `"+grantHint+"` prints.")
	}
	if n := len(r.StaleGrants); n > 0 {
		s.heading(bold, staleTitle(n))
		for _, g := range r.StaleGrants[:min(n, maxRanges)] {
			s.say("  ", plain, place(g.File, g.Line)+": "+g.Host+" ("+g.Status+")")
		}
		if n > maxRanges {
			s.say("  ", plain, phrase.Grouped.More(n-maxRanges))
		}
	}
	s.pools(r.Pools)
	s.heading(bold, hosts.summary()+".")
	if n := errorCount(r.Problems); n > 0 {
		s.say("", red, "The inventory has "+count(n, "error")+".")
	}
}

// warning is one text and the hosts that carry it.
type warning struct {
	text  string
	hosts hostList
}

func (l hostList) warnings() []warning {
	var warnings []warning
	index := map[string]int{}
	for _, h := range l {
		for _, text := range h.Warnings {
			i, seen := index[text]
			if !seen {
				i = len(warnings)
				index[text] = i
				warnings = append(warnings, warning{text: text})
			}
			warnings[i].hosts = append(warnings[i].hosts, h)
		}
	}
	return warnings
}
