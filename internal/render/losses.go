package render

import (
	"cmp"
	"slices"
	"strings"

	"github.com/metalsync/metalsync/drift"
	"github.com/metalsync/metalsync/internal/phrase"
	"github.com/metalsync/metalsync/inventory"
)

// lossSection has a row for each distinct loss while the hosts are few, and otherwise lists their names.
func lossSection(title string, hosts hostList) section {
	const maxRows = 20
	losing := hosts.where(func(h *drift.HostReport) bool { return effectOf(h).destroys() })
	var rows [][4]string
	names := map[[4]string][]string{}
	for _, h := range losing[:min(len(losing), namesInView)] {
		row := lossRow(h)
		if names[row] == nil {
			rows = append(rows, row)
		}
		names[row] = append(names[row], h.Name)
	}
	if len(losing) > namesInView || len(rows) > maxRows {
		lists := losing.byEffect()
		return effectSection(title, lists[:], losesAll, losesAny, losesNamed, losesRoot, losesSystem, losesIdle,
			wouldLoseAll, wouldLoseAny, wouldLoseNamed, wouldLoseRoot, wouldLoseSystem, wouldLoseIdle)
	}
	s := tableSection(title, "Hosts", "Loses", "Holds now", "Becomes", "Grant")
	for _, row := range rows {
		// A long list would crush the table, and a forge breaks a line within a name.
		hosts := strings.ReplaceAll(codeList(names[row]), "`, `", "`<br>`")
		if len(names[row]) >= groupFrom {
			hosts = code(names[row][0]) + " " + phrase.Grouped.More(len(names[row])-1)
			s.tail += "**" + count(len(names[row]), "host") + ":** " + codeList(names[row]) + "\n\n"
		}
		s.items = append(s.items, tableRow(slices.Concat([]string{hosts}, row[:])...))
	}
	return s
}

func lossRow(h *drift.HostReport) [4]string {
	grant, becomes := "granted", ""
	if needsGrant(h) {
		grant = "**missing**"
	}
	if w := h.Wanted; w != nil {
		becomes = w.State
		if w.State == string(inventory.Active) {
			becomes = cmp.Or(w.Image, w.State)
		}
	}
	images := withoutSharedDirectory(h.Contents, becomes)
	return [4]string{lossWords[lossOf(h)][0], prose(images[0]), code(images[1]), grant}
}
