package render

import (
	"cmp"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
)

const (
	// groupFrom is the number of alike hosts from which they are shown as one.
	groupFrom = 4
	// varies stands in a group's table for a value that its hosts do not share.
	varies = "(varies)"
)

// group is one host, or many that are alike.
type group hostList

// groups puts lost disks and reboots first, then the most urgent verdicts.
func (l hostList) groups() []group {
	var alike []group
	index := map[string]int{}
	for _, h := range l {
		key := likeness(h)
		i, seen := index[key]
		if !seen {
			i = len(alike)
			index[key] = i
			alike = append(alike, nil)
		}
		alike[i] = append(alike[i], h)
	}
	var groups []group
	for _, g := range alike {
		if len(g) >= groupFrom || g.sharesAChange() {
			groups = append(groups, g)
		} else {
			groups = slices.AppendSeq(groups, slices.Chunk(g, 1))
		}
	}
	slices.SortStableFunc(groups, func(a, b group) int {
		return cmp.Or(cmp.Compare(a.gravity(), b.gravity()), byUrgency(a, b))
	})
	return groups
}

// sharesAChange reports whether the hosts are only on their way to the same thing. Two of those are a
// group already, while hosts in trouble each have a story of their own.
func (g group) sharesAChange() bool {
	first := g[0]
	planned := stepsPlanned(first) || needsGrant(first) || shown(first) == waiting
	return planned && !slices.ContainsFunc(g, func(h *drift.HostReport) bool { return !slices.Equal(h.Findings, first.Findings) })
}

// gravity ranks all the effects that disturb nothing alike.
func (g group) gravity() effect { return min(effectOf(g[0]), powersOff+1) }

func byUrgency(a, b group) int { return cmp.Compare(urgency(shown(a[0])), urgency(shown(b[0]))) }

// groupsByUrgency puts stuck and blocked hosts first.
func (l hostList) groupsByUrgency() []group {
	groups := l.groups()
	slices.SortStableFunc(groups, byUrgency)
	return groups
}

// likeness is equal for hosts whose stories differ only in names, numbers and addresses.
func likeness(h *drift.HostReport) string {
	parts := []string{string(h.Verdict), h.Reason, stepsText(h.Steps), lossText(h)}
	for _, f := range h.Findings {
		parts = append(parts, f.Code, f.Field)
	}
	for _, f := range append(standingFacts(h), fact{text: h.Message}, fact{text: h.LastError}, fact{text: h.Remedy}) {
		parts = append(parts, f.label)
		for word := range strings.FieldsSeq(f.text) {
			if !strings.ContainsAny(word, "0123456789") && strings.Trim(word, closers+"(`") != h.Name {
				parts = append(parts, word)
			}
		}
	}
	return strings.Join(parts, "\x00")
}

// title is "r1-07 is stuck: clean-failed" or "40 hosts are working".
func (g group) title(escape func(string) string) string {
	h := g[0]
	return join(": ", g.subject(escape)+" "+predicate(len(g), shown(h)), reasonText(h.Reason, escape))
}

func (g group) subject(escape func(string) string) string {
	if len(g) > 1 {
		return count(len(g), "host")
	}
	return escape(g[0].Name)
}

// rows shows a value only where every host of the group has it.
func (g group) rows() []row {
	rows := keyRows(g[0])
	for _, h := range g[1:] {
		others := keyRows(h)
		for i := range rows {
			theirs := cellsOf(others, rows[i].label, i)
			for c, cell := range rows[i].cells {
				if theirs[c] != cell {
					rows[i].cells[c] = varies
				}
			}
		}
	}
	return rows
}

// cellsOf returns the cells of the row with a label, which is likely to be at some place, or empty ones.
func cellsOf(rows []row, label string, likely int) [3]string {
	if likely < len(rows) && rows[likely].label == label {
		return rows[likely].cells
	}
	if i := slices.IndexFunc(rows, func(r row) bool { return r.label == label }); i >= 0 {
		return rows[i].cells
	}
	return [3]string{}
}

// facts are those of the first host, which is named in any that the others do not share.
func (g group) facts() []fact {
	facts := keyFacts(g[0])
	own := make([]bool, len(facts))
	for _, h := range g[1:] {
		others := keyFacts(h)
		for i, f := range facts {
			own[i] = own[i] || !slices.Contains(others, f)
		}
	}
	for i := range facts {
		if own[i] {
			facts[i].text += " (for " + g[0].Name + "; the others vary)"
		}
	}
	return facts
}
