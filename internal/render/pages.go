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
	"github.com/metalsync/metalsync/internal/oneline"
)

// pageHosts is the largest rack that has a single page, and the mean size of a larger one's pages.
const pageHosts = 128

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
	safe := notInFileName.ReplaceAllString(strings.ToLower(oneline.Fit(rack, 40)), "-")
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
		"Host", "Verdict", "Git wants", "Ironic", "BMC power", "Serial", "Deployed image")
	details := section{head: "## Details\n\n"}
	for _, h := range p.hosts {
		table.items = append(table.items, hostRow(h))
		if differs(h) || len(h.Warnings) > 0 {
			details.items = append(details.items, group{h}.markdown())
		}
	}
	return document{table, details}.whole()
}

func hostRow(h *drift.HostReport) string {
	verdict := verdictWord(shown(h))
	if !h.Verdict.Settled() && shown(h) != waiting {
		verdict = "**" + verdict + "**"
	}
	if h.Watched {
		verdict += ", watched"
	}
	if h.Unverified {
		verdict += ", unverified"
	}
	wanted := cmp.Or(h.Wanted, &drift.Wanted{})
	machine := cmp.Or(h.Machine, &drift.Machine{})
	wants, image := code(wanted.State), deployedImage(h)
	if wanted.Image != "" && (image == "" || slices.ContainsFunc(h.Findings, func(f drift.Finding) bool { return f.Code == drift.FindingImage })) {
		wants += " with " + code(wanted.Image)
	}
	return tableRow(code(h.Name), verdict, wants, code(provisionState(h)), code(bmcPower(h)), code(machine.Serial), code(image))
}

// deployedImage prefers the journal's word, since a node's image can be edited without a deployment.
func deployedImage(h *drift.HostReport) string {
	if !deployedNow(h) {
		return ""
	}
	return cmp.Or(h.Contents, h.Node.Image)
}
