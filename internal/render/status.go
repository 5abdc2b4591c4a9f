package render

import (
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/phrase"
	"github.com/metalsync/metalsync/inventory"
)

// maxPage keeps a page well inside what forges will render.
const maxPage = 100_000

func readme(r *drift.Report, hosts hostList, pages []page) string {
	pageOf := map[*drift.HostReport]string{}
	for _, p := range pages {
		for _, h := range p.hosts.where(differs) {
			pageOf[h] = "hosts/" + p.file
		}
	}
	// A large fleet's map is several screens tall, and would bury the hosts that need a person.
	mapAbove, mapBelow := paragraph("![Map of the fleet, by rack](map.svg)"), section{}
	if len(hosts) > maxRoomy {
		mapAbove, mapBelow = section{}, section{head: "## Map\n\n", items: mapAbove.items}
	}
	d := document{
		paragraph("# Site " + code(r.Site)),
		paragraph("**" + hosts.summary() + ".**"),
		rolloutSection(r.Rollouts, promoteByCommit),
		noticeSection(withoutHalts(r)),
		freeSection("##", hosts),
		failedPartSection("##", hosts),
		abandonedSection(hosts),
		poolSection(r.Pools),
		mapAbove,
		paragraph("[Every host](hosts/README.md) · [Hosts that have left](ended.md) · [JSON](report.json)"),
		incidentSection("## Incidents", r.Incidents),
	}
	covered := coveredBy(r.Incidents)
	single := hosts.where(func(h *drift.HostReport) bool { return differs(h) && !covered[h.Name] })
	for _, verdict := range verdictOrder {
		d = append(d, linkedSection("## "+capital(verdictWord(verdict)), single.shownAs(verdict).groups(), pageOf))
		if verdict == drift.Blocked {
			d = append(d, problemSection("## Problems in the inventory", r.Problems), mapBelow)
		}
	}
	d = append(d, staleSection("##", r.StaleGrants),
		paragraph("metalsync writes this branch, and commits only when something changes. Each commit names the inventory commit that it compared."))
	body, _ := d.fit(maxPage, "This page is shortened. The [host pages](hosts/README.md) and [report.json](report.json) have the rest.")
	return body
}

// abandonedSection keeps unwiped machines in view for as long as their hosts are declared.
func abandonedSection(hosts hostList) section {
	abandoned := hosts.where(func(h *drift.HostReport) bool {
		return h.Wanted != nil && h.Wanted.State == string(inventory.Abandoned)
	})
	if len(abandoned) == 0 {
		return section{}
	}
	return paragraph("Abandoned without a wipe or a power-off: " + some(abandoned.names(), namesInView, code) + ".")
}

// linkedSection describes groups until the page is surely full, and links their hosts' pages.
func linkedSection(title string, groups []group, pageOf map[*drift.HostReport]string) section {
	s, size := section{head: title + "\n\n"}, 0
	for _, g := range groups {
		if size > maxPage {
			break
		}
		var links []string
		for _, h := range g[:min(len(g), namesInView)] {
			links = append(links, "["+code(h.Name)+"]("+pageOf[h]+")")
		}
		item := g.markdown() + "See " + strings.Join(links, ", ")
		if len(g) > namesInView {
			item += " " + phrase.Grouped.More(len(g)-namesInView)
		}
		s.items = append(s.items, item+".\n\n")
		size += len(item)
	}
	return s
}

func endedPage(ended []drift.Ending) string {
	const title = "# Hosts that have left"
	if len(ended) == 0 {
		return title + "\n\nNo host has been retired, abandoned or released.\n"
	}
	s := tableSection(title, "When", "Host", "State", "Serial", "UUID", "Erased", "Power", "Reason", "Commit", "Grant")
	for _, e := range slices.SortedStableFunc(slices.Values(ended), func(a, b drift.Ending) int { return b.At.Compare(a.At) }) {
		s.items = append(s.items, tableRow(stamp(e.At), code(e.Host), prose(string(e.State)), code(e.Serial), code(e.UUID),
			erasedText(e.Erased), prose(e.Power), prose(e.Reason), code(shortCommit(e.Commit)), approvalText(e.Approval, code)))
	}
	return document{s}.whole()
}

// erasedText is prose that is not cut short, since it may list a hundred drives.
func erasedText(erased string) string {
	parts := strings.Split(erased, ", ")
	for i := range parts {
		parts[i] = prose(parts[i])
	}
	return strings.Join(parts, ", ")
}
