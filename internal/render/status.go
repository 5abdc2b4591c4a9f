package render

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
)

const (
	// maxPage keeps a page well inside what forges will render.
	maxPage = 100_000
	// pageHosts is the largest rack that has a single page, and the mean size of a larger one's pages.
	pageHosts = 128
)

// StatusFiles gives the report's files on the status branch, by path: README.md, report.json,
// map.svg, ended.md, and everything under hosts/. Any other file under hosts/ is out of date.
// They do not depend on r.Commit.
func StatusFiles(r *drift.Report) map[string][]byte {
	hosts := hostsOf(r)
	for i, h := range hosts {
		hosts[i] = stored(h)
	}
	// Encoding the full records takes as long as all the rest.
	records := make(chan map[string][]byte, 1)
	go func() { records <- hostFiles(hosts) }()
	racks := hosts.racks()
	pages := pagesOf(racks)
	files := map[string][]byte{
		"README.md":       []byte(readme(r, hosts, pages)),
		reportFile:        reportJSON(r, hosts),
		"map.svg":         fleetMap(hosts, racks),
		"ended.md":        []byte(endedPage(r.Ended)),
		"hosts/README.md": []byte(indexPage(pages)),
	}
	for _, p := range pages {
		files["hosts/"+p.file] = []byte(p.markdown())
	}
	maps.Copy(files, <-records)
	return files
}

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
		noticeSection(r.Notices),
		mapAbove,
		paragraph("[Every host](hosts/README.md) · [Hosts that have left](ended.md) · [JSON](report.json)"),
		incidentSection("## Incidents", r.Incidents),
	}
	single := hosts.where(differs).outsideIncidents(r.Incidents)
	for _, verdict := range verdictOrder {
		alike := single.where(func(h *drift.HostReport) bool { return urgency(h.Verdict) == urgency(verdict) })
		d = append(d, linkedSection("## "+capital(verdictWord(verdict)), alike.groups(), pageOf))
		if verdict == drift.Blocked {
			d = append(d, problemSection("## Problems in the inventory", r.Problems), mapBelow)
		}
	}
	d = append(d, staleSection("##", r.StaleGrants),
		paragraph("metalsync writes this branch, and commits only when something changes. Each commit names the inventory commit that it compared."))
	body, _ := d.fit(maxPage, "This page is shortened. The [host pages](hosts/README.md) and [report.json](report.json) have the rest.")
	return body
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
			item += " and " + number(len(g)-namesInView) + " more"
		}
		s.items, size = append(s.items, item+".\n\n"), size+len(item)
	}
	return s
}

func endedPage(ended []drift.Ending) string {
	const title = "# Hosts that have left"
	if len(ended) == 0 {
		return title + "\n\nNo host has been retired, abandoned or released.\n"
	}
	s := tableSection(title, "When", "Host", "State", "Serial", "UUID", "Erased", "Power", "Reason", "Commit")
	for _, e := range slices.SortedStableFunc(slices.Values(ended), func(a, b drift.Ending) int { return b.At.Compare(a.At) }) {
		s.items = append(s.items, tableRow(stamp(e.At), code(e.Host), prose(string(e.State)), code(e.Serial), code(e.UUID),
			prose(e.Erased), prose(e.Power), prose(e.Reason), code(shortCommit(e.Commit))))
	}
	return document{s}.whole()
}

// rack is the hosts that share a value of the rack label, or that have none.
type rack struct {
	name  string
	hosts hostList
}

// racks are in natural order, with the hosts that have no rack last.
func (l hostList) racks() []rack {
	byName := map[string]hostList{}
	for _, h := range l {
		byName[h.Labels["rack"]] = append(byName[h.Labels["rack"]], h)
	}
	var racks []rack
	for _, name := range slices.SortedFunc(maps.Keys(byName), compareNaturally) {
		racks = append(racks, rack{name, byName[name]})
	}
	if len(racks) > 0 && racks[0].name == "" {
		racks = append(racks[1:], racks[0])
	}
	return racks
}

// page is a rack, or part of a large one.
type page struct {
	rack
	file string
}

// pagesOf divides a large rack at hosts chosen by their names' hashes, so that adding a host
// changes one page and does not shift all the later ones.
func pagesOf(racks []rack) []page {
	var pages []page
	for _, r := range racks {
		stem := fileStem(r.name)
		first, file := 0, stem+".md"
		for i, h := range r.hosts {
			if len(r.hosts) <= pageHosts || i == 0 || h.Name == r.hosts[i-1].Name {
				continue
			}
			if digest := sha256.Sum256([]byte(h.Name)); digest[0]%pageHosts == 0 {
				pages = append(pages, page{rack{r.name, r.hosts[first:i]}, file})
				first, file = i, stem+"."+hex.EncodeToString(digest[1:7])+".md"
			}
		}
		pages = append(pages, page{rack{r.name, r.hosts[first:]}, file})
	}
	return pages
}

var notInFileName = regexp.MustCompile(`[^a-z0-9-]`)

// fileStem is safe and unique on any file system, including those that ignore case.
func fileStem(rack string) string {
	if rack == "" {
		return "no-rack"
	}
	safe := notInFileName.ReplaceAllString(strings.ToLower(clip(rack, 40)), "-")
	if safe != rack {
		digest := sha256.Sum256([]byte(rack))
		safe += "_" + hex.EncodeToString(digest[:6])
	}
	return "rack-" + safe
}

// indexPage has no verdicts, so that it changes only when hosts come and go.
func indexPage(pages []page) string {
	s := tableSection("# Hosts by rack", "Rack", "Hosts", "First", "Last")
	for _, p := range pages {
		s.items = append(s.items, tableRow("["+cmp.Or(code(p.name), "No rack")+"]("+p.file+")",
			number(len(p.hosts)), code(p.hosts[0].Name), code(p.hosts[len(p.hosts)-1].Name)))
	}
	return cmp.Or(document{s}.whole(), "# Hosts by rack\n\nThere are no hosts.\n")
}

func (p page) markdown() string {
	title := "# Rack " + code(p.name)
	if p.name == "" {
		title = "# Hosts with no rack label"
	}
	table := tableSection(title+"\n\n"+p.hosts.summary()+". [Back to the site](../README.md).",
		"Host", "Verdict", "Git wants", "Ironic", "BMC power", "Serial", "Image")
	details := section{head: "## Details\n\n"}
	for _, h := range p.hosts {
		verdict := verdictWord(h.Verdict)
		if !h.Verdict.Settled() {
			verdict = "**" + verdict + "**"
		}
		if h.Watched {
			verdict += ", watched"
		}
		if h.Unverified {
			verdict += ", unverified"
		}
		var state, image, serial string
		if h.Wanted != nil {
			state, image = h.Wanted.State, h.Wanted.Image
		}
		if h.Machine != nil {
			serial = h.Machine.Serial
		}
		table.items = append(table.items, tableRow(code(h.Name), verdict, code(state), code(provisionState(h)), code(bmcPower(h)), code(serial), code(image)))
		if differs(h) || len(h.Warnings) > 0 {
			details.items = append(details.items, group{h}.markdown())
		}
	}
	return document{table, details}.whole()
}
