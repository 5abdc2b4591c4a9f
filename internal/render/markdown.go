package render

import (
	"regexp"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/inventory"
)

const (
	// namesInView is the longest list of hosts that is not folded away.
	namesInView = 40
	namesInFold = 250
)

func codeList(names []string) string { return some(names, len(names), code) }

// nameItems lists every name, in pieces that a document can be cut between.
func nameItems(names []string) []string {
	if len(names) <= namesInView {
		return []string{codeList(names) + "\n\n"}
	}
	var items []string
	for first := 0; first < len(names); first += namesInFold {
		last := min(first+namesInFold, len(names))
		summary := "Hosts " + number(first+1) + " to " + number(last)
		if len(names) <= namesInFold {
			summary = "All " + count(len(names), "host")
		}
		items = append(items, folded(summary, codeList(names[first:last])))
	}
	return items
}

func factList(facts []fact, reason string) string {
	var b strings.Builder
	for _, f := range facts {
		text := prose(f.text)
		if strings.HasSuffix(f.label, "error") || f.label == "Maintenance" || f.label == logLabel {
			text = code(f.text)
		} else if f.label == "Cause" && quotesAnError(drift.Reason(reason)) {
			text = quoting(f.text)
		}
		b.WriteString("- **" + f.label + ":** " + text + "\n")
	}
	return b.String()
}

// quotesAnError reports whether the message of a reason ends in the words of Ironic, a BMC or a hook.
func quotesAnError(reason drift.Reason) bool {
	return strings.HasSuffix(string(reason), "-failed") || slices.Contains([]drift.Reason{
		drift.ReasonRetrying, drift.ReasonInProgress, drift.ReasonIronicBusy, drift.ReasonDeployWouldFail, drift.ReasonMaintenance,
		drift.ReasonBMCUnreachable, drift.ReasonBMCLoginRefused, drift.ReasonBMCPartial, drift.ReasonIronicUnreachable,
	}, reason)
}

// quoting sets an error in one code span, where prose would give each odd word its own. The error
// follows a colon, if plain words lead up to that.
func quoting(text string) string {
	lead, quoted, found := strings.Cut(brief(text), ": ")
	switch {
	case found && lead != "" && prose(lead) == lead:
		return defuse(lead+": "+code(quoted), closingTriggers)
	case prose(text) == brief(text):
		return prose(text)
	}
	return code(text)
}

// withoutSharedDirectory shortens the URLs of one row, which would crush its table, if there are
// several and all lie in one directory. What differs between them is never left out.
func withoutSharedDirectory(cells ...string) []string {
	urls := slices.DeleteFunc(slices.Clone(cells), func(cell string) bool { return cell == "" })
	if len(urls) < 2 {
		return cells
	}
	directory := urlDirectory.FindString(urls[0])
	if directory == "" || slices.ContainsFunc(urls, func(url string) bool { return urlDirectory.FindString(url) != directory }) {
		return cells
	}
	short := make([]string, len(cells))
	for i, cell := range cells {
		if cell != "" {
			short[i] = "…/" + cell[len(directory):]
		}
	}
	return short
}

var urlDirectory = regexp.MustCompile(`^https?://[^\s?#]+/`)

// sideBySide shows findings in bold.
func sideBySide(rows []row) string {
	var b strings.Builder
	b.WriteString(tableHead("", sources[0], sources[1], sources[2]))
	for _, r := range rows {
		cells := []string{prose(r.label)}
		if r.finding {
			cells[0] += " **(differs)**"
		}
		for _, cell := range withoutSharedDirectory(r.cells[:]...) {
			if cell == varies {
				cells = append(cells, "_varies_")
			} else {
				cells = append(cells, code(cell))
			}
		}
		b.WriteString(tableRow(cells...))
	}
	return b.String()
}

func (g group) markdown() string { return g.headed(g.title(code)) }

func (g group) headed(heading string) string {
	table := ""
	// The table of a host that is well would only show three sources agreeing.
	if h := g[0]; len(h.Findings) > 0 || h.Verdict != drift.Drifted && h.Verdict != drift.InSync {
		table = sideBySide(g.rows())
	}
	return join("\n", "#### "+heading+"\n", factList(g.facts(), g[0].Reason), table) + "\n"
}

// groupSection describes each group and names all its hosts.
func groupSection(title string, groups []group) section {
	return headedGroups(title, groups, func(g group) string { return g.title(code) })
}

// outlook heads a group in a preview, where nothing has drifted and nothing is blocked yet.
func (g group) outlook() string {
	h := g[0]
	switch {
	case h.Verdict == drift.Drifted && correcting(h):
		return g.subject(code) + " would change"
	case needsGrant(h):
		return g.subject(code) + " would wait for a grant"
	case h.Verdict == drift.Drifted:
		return join(": ", g.subject(code)+" would differ", reasonText(h.Reason, code))
	}
	return join(": ", g.subject(code)+" would be "+verdictWord(shown(h)), reasonText(h.Reason, code))
}

func headedGroups(title string, groups []group, heading func(group) string) section {
	s := section{head: title + "\n\n"}
	for _, g := range groups {
		switch names := hostList(g).names(); {
		case len(g) == 1:
			s.items = append(s.items, g.headed(heading(g)))
		case len(g) <= namesInView:
			s.items = append(s.items, g.headed(heading(g)+"\n\n"+codeList(names)))
		default:
			s.items = slices.Concat(s.items, []string{g.headed(heading(g))}, nameItems(names))
		}
	}
	return s
}

func noticeSection(notices []string) section {
	var s section
	for _, notice := range notices {
		s.items = append(s.items, "> **Notice:** "+prose(notice)+"\n\n")
	}
	return s
}

func incidentSection(title string, incidents []drift.Incident) section {
	s := section{head: title + "\n\n"}
	for _, incident := range incidents {
		s.items = append(s.items, "#### "+incidentTitle(incident, code)+"\n\n"+factList(incidentFacts(incident), incident.Reason)+
			"- **Hosts:** "+some(incident.Hosts, namesInView, code)+"\n\n")
	}
	return s
}

// coveredBy returns the hosts that a large incident speaks for.
func coveredBy(incidents []drift.Incident) map[string]bool {
	covered := map[string]bool{}
	for _, incident := range incidents {
		for _, name := range incident.Hosts {
			covered[name] = covered[name] || len(incident.Hosts) >= groupFrom
		}
	}
	return covered
}

// problemSection puts errors first, so that they are the last to be cut.
func problemSection(title string, problems []inventory.Problem) section {
	s := tableSection(title+": "+problemTally(problems), "Where", "Severity", "Problem")
	var warnings []string
	for _, p := range problems {
		if p.Severity == inventory.Error {
			s.items = append(s.items, tableRow(code(place(p.File, p.Line)), "**error**", prose(p.Message)))
		} else {
			warnings = append(warnings, tableRow(code(place(p.File, p.Line)), "warning", prose(p.Message)))
		}
	}
	s.items = slices.Concat(s.items, warnings)
	return s
}

func staleSection(level string, grants []drift.StaleGrant) section {
	s := tableSection(level+" "+staleTitle(len(grants)), "Where", "Host", "Status")
	for _, g := range grants {
		s.items = append(s.items, tableRow(code(place(g.File, g.Line)), code(g.Host), prose(g.Status)))
	}
	return s
}

// plannedWaves says nothing of how the hosts stand, since nothing has begun.
func plannedWaves(waves []wave) section { return waveTable(waves, "Wave", "Hosts") }

func waveSection(waves []wave) section { return waveTable(waves, "Wave", "Hosts", "Now") }

func waveTable(waves []wave, columns ...string) section {
	if len(waves) < 2 {
		return section{}
	}
	title := "### Rollout in " + count(len(waves), "wave")
	tail := ""
	if len(waves) > maxWaves {
		title += "\n\n<details><summary>Every wave</summary>"
		tail = "</details>\n\n"
	}
	s := tableSection(title, columns...)
	s.tail += tail
	for _, w := range waves {
		cells := []string{w.label, some(w.hosts.names(), namesInView, code), w.hosts.tally()}
		s.items = append(s.items, tableRow(cells[:len(columns)]...))
	}
	return s
}
